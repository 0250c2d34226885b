"""What the tests of adapters assert of every conversion."""

import numpy as np
import onnx
import pytest

import onnxfix
from graphs import all_nodes, assert_close, fix, random_inputs, run, session
from old_runtime import NEWEST_OPSET, OLD_PYTHON, run_old


def converts(model, goal, *cases, expected=None, old=True, tolerance=1e-5):
    """Assert a valid, stable model with the same results, with and without simplifying.

    A case maps names of inputs to arrays and names of dimensions to sizes; the rest is random.
    `expected` computes the outputs from the inputs where onnxruntime cannot run the original.
    `old=False` is for what the old onnxruntime has no kernel for in any form.
    Returns the operators of the simplified result.
    """
    feeds = []
    for case in cases or [{}]:
        sizes = {name: size for name, size in case.items() if isinstance(size, int)}
        arrays = {name: np.asarray(array) for name, array in case.items() if name not in sizes}
        feeds.append({**random_inputs(model, sizes), **arrays})
    wanted = [expected(**feed) if expected else run(model, feed) for feed in feeds]
    for simplify in (False, True):
        fixed = fix(model, opset=goal, simplify=simplify)
        assert [(i.domain, i.version) for i in fixed.model.opset_import] == [("", goal)]
        assert [f for f in fixed.report.findings if f.severity == "error"] == []
        onnx.checker.check_model(fixed.model)
        converted = session(fixed.model)
        for feed, outputs in zip(feeds, wanted):
            assert_close(converted.run(None, feed), outputs, tolerance, tolerance)
            if old and OLD_PYTHON and goal <= NEWEST_OPSET:
                assert_close(run_old(fixed.model, feed), outputs, tolerance, tolerance)
        assert fix(fixed.model, opset=goal, simplify=simplify).model == fixed.model
        if goal < 11:
            assert_no_negative_axes(fixed.model)
    return fixed.ops


def assert_no_negative_axes(model):
    """onnxruntime takes them at any opset, so running would not show them."""
    for node in all_nodes(model.graph):
        for attribute in node.attribute:
            if attribute.name.endswith(("axis", "axes")) and node.op_type not in (
                "Gather",
                "Scatter",
            ):
                least = -1 if node.op_type in ("TopK", "OneHot") else 0
                assert min(attribute.ints, default=attribute.i) >= least, node


def refuses(model, goal, reason, lowest=None, **options):
    """Assert a refusal that changes nothing, and that `lowest` is the first opset to work."""
    with onnxfix.load(model) as loaded:
        before = loaded.to_bytes()
        with pytest.raises(onnxfix.OpsetError, match=reason) as caught:
            loaded.fix(opset=goal, **options)
        assert loaded.to_bytes() == before
        message = str(caught.value)
        if lowest is None:
            assert "lowest opset" not in message
            return message
        assert message.endswith(f"The lowest opset that would work is {lowest}.")
        for opset in range(goal + 1, lowest):
            with pytest.raises(onnxfix.OpsetError):
                loaded.fix(opset=opset, **options)
        loaded.fix(opset=lowest, **options)
    return message


def unranked(model):
    """The model with no rank for its first input, which a Reshape to `s` hides."""
    name = model.graph.input[0].name
    for node in model.graph.node:
        node.input[:] = ["hidden" if operand == name else operand for operand in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("Reshape", [name, "s"], ["hidden"]))
    model.graph.input.append(onnx.helper.make_tensor_value_info("s", onnx.TensorProto.INT64, ["r"]))
    return model
