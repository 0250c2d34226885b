"""Inference and folding against ONNX's node tests. Run with -s to see the figures."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import onnxfix
from graphs import fix, node_cases
from shape_support import assert_describes, errors_of, evaluate, shape_of

ROOT = Path(__file__).parents[2]


def is_standard(model):
    versions = {entry.domain: entry.version for entry in model.opset_import}
    return set(versions) == {""} and versions[""] >= 7


def as_tensor(value, name):
    tensor = onnx.TensorProto()
    is_proto = isinstance(value, onnx.TensorProto)
    tensor.CopyFrom(value if is_proto else numpy_helper.from_array(np.asarray(value)))
    tensor.name = name
    return tensor


def prepare(case, is_constant=lambda info: False):
    """The case's model without declared outputs, and with the chosen inputs as initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.ir_version = max(model.ir_version, 4)
    del model.graph.input[:], model.graph.value_info[:]
    for info, value in zip(case.model.graph.input, case.data_sets[0][0]):
        if info.type.HasField("tensor_type") and is_constant(info):
            model.graph.initializer.append(as_tensor(value, info.name))
        else:
            model.graph.input.append(info)
    for info in model.graph.output:
        info.ClearField("type")
    return model


def is_operand(info):
    """A scalar or a list: sizes, axes, scales and the like."""
    return len(shape_of(info.type) or ()) <= 1


def is_integer_operand(info):
    integers = (onnx.TensorProto.INT64, onnx.TensorProto.INT32)
    return is_operand(info) and info.type.tensor_type.elem_type in integers


def facts(type_proto, sizes):
    """What a type resolves, as a set."""
    for container in ("sequence_type", "optional_type"):
        if type_proto.HasField(container):
            return {(container, f) for f in facts(getattr(type_proto, container).elem_type, sizes)}
    shape = shape_of(type_proto)
    known = {axis for axis, dim in enumerate(shape or ()) if evaluate(dim, sizes) is not None}
    return (
        known
        | ({"type"} if type_proto.tensor_type.elem_type else set())
        | ({"rank"} if shape is not None else set())
    )


def is_complete(type_proto, sizes):
    shape = shape_of(type_proto)
    return shape is not None and len(facts(type_proto, sizes)) == len(shape) + 2


def for_each_case(check):
    failures, totals = [], Counter()
    for name, case in node_cases().items():
        try:
            check(case, totals)
        except AssertionError as error:
            failures.append(f"{name}: {str(error)[:300]}")
        totals["cases"] += 1
    print(dict(totals))
    assert not failures, "\n".join(failures)
    return totals


def is_true(type_proto, value, sizes):
    try:
        assert_describes(type_proto, value, dict(sizes))
    except AssertionError:
        return False
    return True


def check_outputs(case, model, sizes, totals):
    fixed = fix(model, simplify=False)
    assert errors_of(fixed) == []
    theirs = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.output
    for ours, other, value in zip(fixed.model.graph.output, theirs, case.data_sets[0][1]):
        assert_describes(ours.type, value, dict(sizes), ours.name)
        if not is_standard(model):
            continue
        totals["outputs"] += 1
        totals["resolved by onnxfix"] += is_complete(ours.type, sizes)
        if not is_true(other.type, value, sizes):
            totals["wrong in onnx"] += 1
            continue
        totals["resolved by onnx"] += is_complete(other.type, sizes)
        assert facts(other.type, sizes) <= facts(ours.type, sizes), (ours.type, other.type)


@pytest.mark.parametrize("is_constant", [lambda info: False, is_integer_operand, is_operand])
def test_shapes_are_true_and_at_least_as_complete_as_those_of_onnx(is_constant):
    for_each_case(lambda case, totals: check_outputs(case, prepare(case, is_constant), {}, totals))


def test_expressions_give_the_true_sizes():
    def check(case, totals):
        model, sizes = prepare(case, is_integer_operand), {}
        for info in model.graph.input:
            for dim in info.type.tensor_type.shape.dim:
                if dim.dim_value > 0:
                    sizes[f"d{len(sizes)}"] = dim.dim_value
                    dim.dim_param = f"d{len(sizes) - 1}"
        check_outputs(case, model, sizes, totals)

    for_each_case(check)


def assert_same_tensor(tensor, expected, case):
    expected = as_tensor(expected, "")
    assert (tensor.data_type, tensor.dims) == (expected.data_type, expected.dims)
    actual, expected = numpy_helper.to_array(tensor), numpy_helper.to_array(expected)
    if expected.dtype.kind in "iubO":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), case.rtol, case.atol
        )


def expected_outputs(case):
    inputs, outputs = case.data_sets[0]
    # These expect log(1 + 3e-8) from a graph that has rounded the sum to 1, which no runtime gives.
    if re.match("test_logsoftmax_small_log_probability.*expanded", case.name):
        return ReferenceEvaluator(case.model).run(None, {"x": inputs[0]})
    return outputs


def test_folded_results_are_the_expected_ones():
    def check(case, totals):
        fixed = fix(prepare(case, lambda info: True))
        assert errors_of(fixed) == []
        graph = fixed.model.graph
        constants = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            if node.op_type == "Identity" and node.input[0] in constants:
                constants[node.output[0]] = constants[node.input[0]]
            elif node.op_type == "Constant" and node.attribute[0].name == "value":
                constants[node.output[0]] = node.attribute[0].t
        for info, expected in zip(graph.output, expected_outputs(case)):
            assert_describes(info.type, expected, {}, info.name)
            if info.name in constants:
                totals["folded"] += 1
                assert_same_tensor(constants[info.name], expected, case)

    assert for_each_case(check)["folded"] > 1000


def test_valid_cases_have_no_errors():
    def check(case, totals):
        with onnxfix.load(case.model) as model:
            assert [f for f in model.check() if f.severity == "error"] == []

    for_each_case(check)


def test_every_operator_has_one_rule():
    tables = "".join((ROOT / "csrc/ir" / n).read_text() for n in ("opcodes.def", "contrib.def"))
    sources = "".join(path.read_text() for path in (ROOT / "csrc/ops").glob("*.c"))
    rows = Counter(
        re.findall(r"(?:\{OP_|\b[A-Z]+\()(\w+)(?:\)|, (?:0|RULE_)[\w |]*, infer)", sources)
    )
    names = re.findall(r"^(?:OPCODE|CONTRIB)\((\w+)", tables, re.MULTILINE)
    assert len(names) > 250
    assert [name for name in names if rows[name] != 1] == []
