"""Writing small models, running them, and comparing them before and after a fix."""

import functools
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import onnxfix


def parse(text, opset=17, domains=(), ir_version=None, **weights):
    """A model from ONNX's text syntax: `(float[n, 3] x) => (float[n, 3] y) { y = Add(x, w) }`.

    Each keyword is an initializer. A tuple stands for random float32 numbers of that shape; Python
    numbers and lists become int64 or float32. Local functions may follow the graph.
    """
    imports = ", ".join(f'"{name}" : {n}' for name, n in [("", opset), *((d, 1) for d in domains)])
    ir_version = ir_version or max(
        helper.find_min_ir_version_for([helper.make_opsetid("", opset)]), 4
    )
    model = onnx.parser.parse_model(
        f"<ir_version: {ir_version}, opset_import: [{imports}]> g {text}"
    )
    rng = np.random.default_rng(1)
    for name, value in weights.items():
        array = rng.standard_normal(value) if isinstance(value, tuple) else np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, (np.ndarray, np.generic)):
            array = np.asarray(array, np.float32)
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def random_inputs(model, sizes=None, seed=0):
    """Seeded inputs. Named dimensions take their size from `sizes`, or else 3, 4, 5 and so on."""
    rng = np.random.default_rng(seed)
    sizes = dict(sizes or {})
    given = {tensor.name for tensor in model.graph.initializer}
    feeds = {}
    for info in model.graph.input:
        if info.name in given:
            continue
        shape = [
            dim.dim_value
            if dim.HasField("dim_value")
            else sizes.setdefault(dim.dim_param, 3 + len(sizes))
            for dim in info.type.tensor_type.shape.dim
        ]
        dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
        numbers = rng.integers(0, 2, shape) if dtype.kind in "iub" else rng.standard_normal(shape)
        feeds[info.name] = np.asarray(numbers).astype(dtype)
    return feeds


def session(model):
    """onnxruntime without its own rewrites, which would hide ours or add their errors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


def run(model, feeds):
    return session(model).run(None, feeds)


def assert_close(actual, expected, rtol=1e-4, atol=1e-5):
    """Equal in shape and type; floats within the tolerance, and everything else exactly."""
    if isinstance(expected, (list, tuple)):
        assert len(actual) == len(expected)
        for a, b in zip(actual, expected):
            assert_close(a, b, rtol, atol)
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol)
    else:
        np.testing.assert_array_equal(actual, expected)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for subgraph in [attribute.g, *attribute.graphs]:
                yield from all_nodes(subgraph)


class Fixed(NamedTuple):
    model: onnx.ModelProto
    report: onnxfix.Report

    @property
    def ops(self):
        """Operator names in order, subgraphs included and Constant left out."""
        return [node.op_type for node in all_nodes(self.model.graph) if node.op_type != "Constant"]

    @property
    def fired(self):
        return Counter({change.name: change.count for change in self.report.changes})


def fix(model, **options):
    with onnxfix.load(model) as loaded:
        report = loaded.fix(**options)
        return Fixed(onnx.load_from_string(loaded.to_bytes()), report)


def fix_and_compare(model, sizes=({},), feeds=None, rtol=1e-4, atol=1e-5, **options):
    """Fix, and assert a valid model with the same interface and results that a second fix keeps."""
    fixed = fix(model, **options)
    assert [f for f in fixed.report.findings if f.severity == "error"] == []
    onnx.checker.check_model(fixed.model)
    assert [v.name for v in fixed.model.graph.output] == [v.name for v in model.graph.output]
    before, after = session(model), session(fixed.model)
    assert [v.name for v in after.get_inputs()] == [v.name for v in before.get_inputs()]
    for size in sizes:
        inputs = {**random_inputs(model, size), **(feeds or {})}
        assert_close(after.run(None, inputs), before.run(None, inputs), rtol, atol)
    again = fix(fixed.model, **options)
    assert again.report.changes == []
    assert again.model == fixed.model
    return fixed


@functools.cache
def node_cases():
    """ONNX's node tests by name. Each has `model`, `data_sets`, `rtol` and `atol`; copy to edit."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in collect_testcases(None)}
