"""Names of dimensions, what the file declares, and contradictions."""

import onnx
import pytest
from onnx import helper

from graphs import fix, fix_and_compare, parse
from shape_support import annotate, assert_true_shapes, errors_of, evaluate, shapes


def declare(model, name, shape):
    model.graph.value_info.append(
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
    )
    return model


def joined(first, second):
    """`v` is two vectors joined, whose sizes are declared as given."""
    model = parse(
        "(float[a] x, float[b] z) => (float[?] y) { v = Concat <axis=0> (x, z) y = Neg (v) }"
    )
    for info, size in zip(model.graph.input, (first, second)):
        info.CopyFrom(helper.make_tensor_value_info(info.name, onnx.TensorProto.FLOAT, [size]))
    return model


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("n", "n", "2 * n"),
        ("batch size", "n", "batch_size + n"),
        ("batch size", "batch_size", "batch_size_2 + batch_size"),
        ("h + 1", "h", "h___1 + h"),
        ("min", "2d", "_min + _2d"),
        (None, None, "x_dim0 + z_dim0"),
        ("?", "?", "x_dim0 + z_dim0"),
        (-1, -1, "x_dim0 + z_dim0"),
        (None, "x_dim0", "x_dim0_2 + x_dim0"),
    ],
)
def test_input_names_are_opaque(first, second, expected):
    model = joined(first, second)
    annotated = annotate(model)
    assert shapes(model)["v"] == [expected]
    assert annotated.graph.input == model.graph.input
    assert annotate(annotated) == annotated


def test_an_expression_never_spells_the_name_of_another_dimension():
    model = joined("h", 1)
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, ["h + 1"]))
    assert shapes(model)["v"] == ["(h + 1)"]


def test_sizes_that_depend_on_data_have_names_of_their_own():
    model = parse(
        """(float[unk__0] x, float[n] z) => (int64[?, ?] y) {
            a = NonZero (x) b = NonZero (z) c = Neg (a) y = Concat <axis=1> (a, b) }"""
    )
    found = shapes(model)
    assert len({found["x"][0], found["a"][1], found["b"][1]}) == 3
    assert found["c"] == found["a"]
    assert found["y"][1] == f"{found['a'][1]} + {found['b'][1]}"


def test_an_old_fresh_name_does_not_meet_a_new_one():
    model = parse(
        "(float[n, m] x) => (float[unk__0] y, int64[?, ?] z) { y = Squeeze (x) z = NonZero (x) }"
    )
    found = shapes(model)
    assert (found["y"], found["z"]) == ([None], [2, "unk__0"])


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ("tokens", "tokens"),
        ("past + 1", "past + 1"),
        ("Concaty_dim_0", "2 * n"),
        ("2*s17", "2 * n"),
        ("unk__4", "2 * n"),
        ("n", "2 * n"),
        (8, "2 * n"),
    ],
)
def test_only_the_users_names_stay_on_outputs(declared, expected):
    model = joined("n", "n")
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [declared])
    )
    assert shapes(model)["y"] == [expected]


@pytest.mark.parametrize("stale", [[5], ["n"], [2, 3], []])
def test_stale_value_info_is_replaced(stale):
    assert shapes(declare(joined("n", 2), "v", stale))["v"] == ["n + 2"]


def test_either_side_of_a_broadcast_may_be_one():
    model = parse("(float[n] x, float[m] z) => (float[?] y) { y = Add (x, z) }")
    found = assert_true_shapes(model, [{"n": 1, "m": 4}, {"n": 4, "m": 1}])
    assert found["y"] == ["max(n, m)"]


def test_a_broadcast_size_as_a_divisor():
    model = parse(
        """(float[n] x, float[m] z) => (float[?] y) {
            a = Slice (x, one, end) b = Slice (z, one, end) both = Add (a, b)
            size = Shape (both) part = Div (total, size) y = ConstantOfShape (part) }""",
        one=[1],
        end=[2**63 - 1],
        total=[60],
    )
    (size,) = shapes(model)["y"]
    assert evaluate(size, {"n": 2, "m": 6}) == 12
    assert size.startswith("60 // (")


CUSTOM = """(float[n, 4] x) => (float[?, ?] y) {
    a = Relu (x) b = acme.Mystery (a) c = Concat <axis=1> (b, b) y = MatMul (c, w) }"""


def test_inference_resumes_after_a_declared_custom_operator():
    found = shapes(declare(parse(CUSTOM, domains=["acme"], w=(6, 2)), "b", ["n", 3]))
    assert (found["c"], found["y"]) == (["n", 6], ["n", 2])


def test_an_undeclared_custom_operator_is_one_note():
    fixed = fix(parse(CUSTOM, domains=["acme"], w=(6, 2)))
    assert fixed.ops == ["Relu", "Mystery", "Concat", "MatMul"]
    assert [(f.code, f.severity) for f in fixed.report.findings] == [("unknown-shape", "note")]


def test_declared_numbers_are_dropped_once_one_proves_stale():
    model = declare(declare(parse(CUSTOM, domains=["acme"], w=(6, 2)), "a", [1, 4]), "b", [1, 3])
    assert all(size.startswith("unk__") for size in shapes(model)["b"])


@pytest.mark.parametrize(
    ("text", "opset", "domains"),
    [
        ("y = Add <broadcast=1, axis=0> (x, z)", 6, []),
        ("v = Reshape <shape=[2, 3]> (x) y = Relu (v)", 4, []),
        ("v = ai.onnx.ml.Scaler <scale=[2.0], offset=[0.0]> (x) y = Relu (v)", 17, ["ai.onnx.ml"]),
    ],
)
def test_old_opsets_and_other_domains_pass_through(text, opset, domains):
    graph = f"(float[2, 3] x, float[2] z) => (float[2, 3] y) {{ {text} }}"
    model = parse(graph, opset, domains, ir_version=8)
    fixed = fix(model)
    assert errors_of(fixed) == []
    assert fixed.model.graph.node == model.graph.node
    assert fixed.model.graph.output == model.graph.output


@pytest.mark.parametrize(
    "node",
    [
        "Add (a, b)",
        "MatMul (a, b)",
        "Gemm (a, b)",
        "Concat <axis=0> (a, b)",
        'Einsum <equation="ij,jk"> (a, b)',
    ],
)
def test_a_contradiction_is_one_finding_with_both_shapes(node):
    text = f"(float[n, 3] a, float[4, 5] b) => (float[?, ?] y) {{ v = {node} y = Add (v, a) }}"
    (finding,) = errors_of(fix(parse(text)))
    assert finding.code == "shape-conflict"
    assert "float32[n, 3]" in finding.message
    assert "float32[4, 5]" in finding.message


def test_written_shapes_hold_for_an_empty_cache():
    text = """(float[past, 2] cache, float[1, 2] x) => (float[rows, 2] y) {
        last = Slice(cache, start, end) scaled = Exp(last) new = Exp(x)
        both = Concat<axis = 0>(last, new) y = Concat<axis = 0>(scaled, both) }"""
    fixed = fix_and_compare(parse(text, start=[-1], end=[2**62]), [{"past": 0}, {"past": 3}])
    (info,) = (info for info in fixed.model.graph.value_info if info.name == "scaled")
    rows = info.type.tensor_type.shape.dim[0].dim_param
    assert [evaluate(rows, {"past": past}) for past in (0, 1, 5)] == [0, 1, 1]
