"""Models of one image operator, and the check that a conversion keeps their results."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import onnxfix
from graphs import assert_close, fix, session


def one_node(op, opset, inputs, outputs=1, dynamic=False, rank=None, domain="", **attributes):
    """`inputs` holds, by name, examples of graph inputs, `Const`s, and None for an omitted one.

    `dynamic` names every size of the graph inputs but the last one of those with a capital name.
    """
    infos, constants = [], []
    for name, value in inputs.items():
        if isinstance(value, Const):
            constants.append(numpy_helper.from_array(value.array, name))
        elif value is not None:
            shape = [f"{name}{i}" if dynamic else size for i, size in enumerate(value.shape)]
            if name[0].isupper():
                shape[-1] = value.shape[-1]
            dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
            infos.append(helper.make_tensor_value_info(name, dtype, shape))
    names = ["" if value is None else name for name, value in inputs.items()]
    results = ["y", "indices"][:outputs]
    shape = [None] * (rank or len(infos[0].type.tensor_type.shape.dim))
    types = [infos[0].type.tensor_type.elem_type, onnx.TensorProto.INT64]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        "g",
        infos,
        [helper.make_tensor_value_info(n, t, shape) for n, t in zip(results, types)],
        constants,
    )
    imports = [helper.make_opsetid("", opset)]
    ir_version = max(helper.find_min_ir_version_for(imports), 4)
    imports += [helper.make_opsetid(domain, 1)] if domain else []
    return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


class Const:
    def __init__(self, numbers, dtype=np.int64):
        self.array = np.asarray(numbers, dtype)


def floats(*numbers):
    return Const(numbers, np.float32)


def noise(*shape, dtype=np.float32):
    return (4 * np.random.default_rng(shape).standard_normal(shape)).astype(dtype)


def by_reference(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def by_runtime(model, feeds):
    return session(model).run(None, feeds)


def convert(model, opset, *feeds, oracle=by_runtime, rtol=1e-4, atol=1e-4, **options):
    """Checks the conversion with and without simplification, and returns the simplified one."""
    expected = [oracle(model, inputs) for inputs in feeds]
    for simplify in (False, True):
        fixed = fix(model, opset=opset, simplify=simplify, **options)
        assert [f for f in fixed.report.findings if f.severity == "error"] == []
        assert {i.version for i in fixed.model.opset_import if not i.domain} == {opset}
        onnx.checker.check_model(fixed.model, full_check=True)
        for inputs, outputs in zip(feeds, expected):
            assert_close(by_runtime(fixed.model, inputs), outputs, rtol, atol)
    return fixed


def assert_refused(model, opset, reason, **options):
    with pytest.raises(onnxfix.OpsetError, match=reason):
        fix(model, opset=opset, **options)
