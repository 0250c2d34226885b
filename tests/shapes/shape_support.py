"""Reading the shapes that onnxfix writes, and holding them against what a runtime computes."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from graphs import fix, random_inputs, session

RUNTIME_ERRORS = tuple(
    getattr(onnxruntime.capi.onnxruntime_pybind11_state, name)
    for name in ("Fail", "InvalidArgument", "RuntimeException", "NotImplemented", "InvalidGraph")
)


def shape_of(type_proto):
    """Numbers, texts and None for unnamed dimensions; None if the rank is unknown."""
    if not type_proto.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
        for dim in type_proto.tensor_type.shape.dim
    ]


def types_of(model):
    graph = model.graph
    return {info.name: info.type for info in [*graph.input, *graph.value_info, *graph.output]}


def errors_of(fixed):
    return [finding for finding in fixed.report.findings if finding.severity == "error"]


def annotate(model):
    fixed = fix(model, simplify=False)
    assert errors_of(fixed) == []
    return fixed.model


def shapes(model):
    return {name: shape_of(type_proto) for name, type_proto in types_of(annotate(model)).items()}


def evaluate(dim, sizes):
    """The size that a written dimension stands for, or None if it has names beyond `sizes`."""
    if not isinstance(dim, str):
        return dim
    if dim in sizes:
        return sizes[dim]
    if set(re.findall(r"[A-Za-z_]\w*", dim)) - {"min", "max", *sizes}:
        return None
    return eval(dim, {"__builtins__": {}, "min": min, "max": max}, dict(sizes))


def assert_describes(type_proto, value, sizes, label=""):
    """Nothing that the type says is false. A name that `sizes` lacks is entered there."""
    if type_proto.HasField("optional_type"):
        if value is not None:
            assert_describes(type_proto.optional_type.elem_type, value, sizes, label)
    elif type_proto.HasField("sequence_type"):
        assert isinstance(value, list), label
        for item in value:
            assert_describes(type_proto.sequence_type.elem_type, item, sizes, label)
    elif type_proto.HasField("tensor_type"):
        dtype, actual = describe(value)
        assert type_proto.tensor_type.elem_type == dtype, label
        shape = shape_of(type_proto)
        if shape is not None:
            assert len(shape) == len(actual), (label, shape, actual)
            for dim, size in zip(shape, actual):
                if isinstance(dim, str) and evaluate(dim, sizes) is None:
                    sizes[dim] = size
                assert evaluate(dim, sizes) in (None, size), (label, shape, actual, sizes)


def describe(value):
    if isinstance(value, onnx.TensorProto):
        return value.data_type, list(value.dims)
    value = np.asarray(value)
    is_text = value.dtype.kind in "OUS"
    dtype = onnx.TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(value.dtype)
    return dtype, list(value.shape)


def with_every_value_as_output(model):
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:], exposed.graph.value_info[:]
    for node in model.graph.node:
        exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
    return exposed


def assert_true_shapes(model, sizes=({},), feeds=None, resolved=True, may_fail=False):
    """Every written type holds in onnxruntime at each of `sizes`. Returns the shapes by name.

    With `resolved`, every tensor's shape must follow from the input dimensions. With `may_fail`,
    sizes at which onnxruntime fails are passed over.
    """
    annotated = annotate(model)
    assert fix(annotated, simplify=False).model == annotated
    types = types_of(annotated)
    exposed = with_every_value_as_output(annotated)
    runtime, names = session(exposed), [info.name for info in exposed.graph.output]
    for size in sizes:
        inputs = {**random_inputs(model, size), **(feeds(size) if callable(feeds) else feeds or {})}
        try:
            results = runtime.run(None, inputs)
        except RUNTIME_ERRORS:
            if may_fail:
                continue
            raise
        known = {}
        for name, value in inputs.items():
            assert_describes(types[name], value, known, name)
        for name in names if resolved else ():
            if not types[name].HasField("sequence_type"):
                shape = shape_of(types[name])
                assert shape is not None, name
                assert None not in [evaluate(dim, known) for dim in shape], (name, shape)
        for name, value in zip(names, results):
            assert_describes(types.get(name, onnx.TypeProto()), value, known, name)
    return {name: shape_of(type_proto) for name, type_proto in types.items()}
