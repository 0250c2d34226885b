"""The driver that tries cures, the cures for any operator, and what a target does to the rest."""

import numpy as np
import pytest

import onnxfix
from graphs import assert_close, fix, fix_and_compare, parse, random_inputs, run
from target_support import (
    cured,
    declined,
    limit,
    obstacles,
    only,
    refusing,
    target_file,
    verdicts,
    without,
)


def unary(node, opset=17, **weights):
    return parse(f"(float[n, 4] x) => (float[?, ?] y) {{ {node} }}", opset, **weights)


def test_a_newer_operator_takes_its_older_form():
    assert (
        "HardSwish" not in cured(unary("y = HardSwish(x)"), without("HardSwish"), "decompose").ops
    )


def test_a_failed_search_leaves_no_trace():
    model = unary("y = LayerNormalization(x, w)", w=(4,))
    assert declined(model, only("Mul Add"), "LayerNormalization").model == fix(model).model


@pytest.mark.parametrize("simplify", [True, False])
def test_a_large_weight_is_really_transposed_in_the_end(simplify):
    text = "(int64[n] i) => (float[8, 9, n] y) { y = Gather <axis = 2> (w, i) }"
    model = parse(text, w=(8, 9, 300))
    target = only("Gather Transpose", limit("Gather", "front_axis() != 0"))
    fixed = fix_and_compare(model, target=target, simplify=simplify)
    assert [weight.dims[0] for weight in fixed.model.graph.initializer] == [300]


def test_no_name_is_another_with_a_number_as_rknn_would_make_it():
    fixed = fix(unary("y = Erf(x)"), target=without("Erf"))
    names = {name for node in fixed.model.graph.node for name in node.output}
    assert len(names) > 10
    assert not names & {f"{name}_1" for name in names}


def test_check_changes_nothing():
    with onnxfix.load(unary("y = HardSwish(x)")) as model:
        before = model.to_bytes()
        assert model.check(without("HardSwish"))
        assert model.to_bytes() == before


def test_what_the_target_takes_is_left_alone():
    model = unary("y = HardSwish(x)")
    assert fix(model, target=without("Gelu")).model == fix(model).model


def test_a_node_in_the_way_is_simplified_though_the_rest_is_not():
    model = unary("a = Identity(x) b = Transpose <perm = [0, 1]> (a) y = Relu(b)")
    fixed = cured(model, without("Identity"), "remove-identity", simplify=False)
    assert fixed.ops == ["Transpose", "Relu"]


def test_a_default_is_omitted_or_written():
    cured(unary("y = Elu <alpha = 1.0> (x)"), refusing("Elu", "has(alpha)"), "omit-default")
    cured(unary("y = Elu(x)"), refusing("Elu", "not has(alpha)"), "write-defaults")
    declined(unary("y = Elu <alpha = 2.0> (x)"), only("Elu", limit("Elu", "has(alpha)")), "Elu")


def test_an_axis_is_counted_from_the_front():
    target = only("Concat", limit("Concat", "axis < 0"))
    cured(unary("y = Concat <axis = -1> (x, x)"), target, "count-axis-from-front")
    unranked = parse("(float[] x) => (float[] y) { y = Concat <axis = -1> (x, x) }")
    declined(unranked, target, "Concat")


def test_a_computed_operand_is_pinned():
    model = unary("s = Shape <start = 1> (x) r = Concat <axis = 0> (s, s) y = Tile(x, r)")
    target = only("Tile Shape Concat", limit("Tile", "not constant(in1)"))
    cured(model, target, "pin-operand", simplify=False)
    declined(unary("r = Shape(x) y = Tile(x, r)"), target, "Tile")


def test_an_initializer_becomes_a_constant_node():
    target = only("Tile", limit("Tile", "initializer(in1)"))
    model = unary("y = Tile(x, r)", r=[2, 2])
    assert not cured(model, target, "initializer-to-constant").model.graph.initializer
    text = "(float[n, 4] x, int64[2] r) => (float[?, ?] y) { y = Tile(x, r) }"
    declined(parse(text, r=[2, 2]), target, "Tile")  # A caller may override it.


def test_constant_nodes_are_not_shared_with_an_initializer():
    body = "z = Reshape(w, r) y = Tile(x, r)"
    model = parse(
        f"(float[n, 2] x, float[4] w) => (float[?, ?] y, float[2, 2] z) {{ {body} }}", r=[2, 2]
    )
    cured(model, refusing("Tile", "initializer(in1)"), "initializer-to-constant")


def test_simplification_does_not_introduce_what_the_target_lacks():
    model = unary("m = MatMul(x, w) y = Add(m, b)", w=(4, 4), b=(4,))
    assert fix(model).ops == ["Gemm"]
    for target in without("Gemm"), target_file(limit("Gemm", effect="cpu")):
        fixed = fix_and_compare(model, target=target)
        assert (fixed.ops, set(fixed.fired) - {"write-shapes"}) == (["MatMul", "Add"], set())


def test_simplification_may_replace_the_nodes_beside_its_own():
    body = "a = Slice(x, zero, two, one) b = Slice(x, two, four, one) y = Mul(a, b)"
    model = unary(body, zero=[0], one=[1], two=[2], four=[4])
    assert fix_and_compare(model, target=without("Erf")).ops == ["Split", "Mul"]
    assert fix_and_compare(model, target=without("Split")).ops == ["Slice", "Slice", "Mul"]


def test_a_refusal_may_be_traded_for_the_cpu():
    target = only("HardSigmoid Mul", limit("HardSigmoid", effect="cpu"))
    fixed = fix_and_compare(unary("y = HardSwish(x)"), target=target)
    assert verdicts(fixed.model, target) == ["cpu-fallback HardSigmoid"]


@pytest.mark.parametrize("effect", ["cpu", "risk"])
def test_a_node_that_works_fails_a_check_only_if_it_can_be_improved(effect):
    slow = limit("HardSwish NonZero", effect=effect)
    cured(unary("y = HardSwish(x)"), target_file(slow), "decompose")
    assert obstacles(unary("y = HardSwish(x)"), target_file(slow))[0].severity == "warning"
    model = parse("(float[n] x) => (int64[1, k] y) { y = NonZero(x) }")
    assert obstacles(model, target_file(slow))[0].severity == "note"


def test_a_subgraph_is_cured_where_it_lies():
    model = parse("""(float[n] x, bool c) => (float[n] y) { y = If(c) <
        then_branch = a () => (float[n] p) { p = HardSwish(x) },
        else_branch = b () => (float[n] q) { q = Neg(x) }> }""")
    assert "If" in cured(model, without("HardSwish"), "decompose", feeds={"c": np.array(True)}).ops


def calling():
    text = """(float[n] x) => (float[n] y) { y = local.Act(x) }
        <domain: "local", opset_import: ["" : 17]> Act (a) => (b) { b = HardSwish(a) }"""
    return parse(text, 17, ["local"])


@pytest.mark.parametrize("target", [without("HardSwish"), target_file(limit("function"))])
def test_a_function_is_opened_if_it_is_in_the_way(target):
    assert not cured(calling(), target, "inline-function", simplify=False).model.functions


def test_a_function_that_is_a_plugin_stays_closed():
    target = target_file(unsupported=["HardSwish"], plugins=["local::Act"])
    assert obstacles(calling(), target) == []
    assert fix_and_compare(calling(), target=target).ops == ["Act"]


@pytest.mark.parametrize(("own", "chosen"), [(9, 11), (12, 12), (18, 13)])
def test_the_opset_moves_into_the_range_of_the_target(own, chosen):
    model, target = unary("y = Softmax <axis = 1> (x)", own), target_file(opsets=[11, 13])
    assert verdicts(model, target) == ([] if own == chosen else ["opset"])
    assert fix_and_compare(model, target=target).model.opset_import[0].version == chosen


def test_the_users_opset_stands():
    fixed = fix(unary("y = Relu(x)"), target=target_file(opsets=11), opset=13)
    assert fixed.model.opset_import[0].version == 13
    assert [f.code for f in fixed.report.findings] == ["target-opset"]


def test_an_opset_that_cannot_express_the_model_is_not_forced():
    model = parse("(float[3, 3] x) => (float y) { h = HardSwish(x) y = Det(h) }")
    target = target_file(opsets=9, unsupported=["HardSwish"])
    assert [(f.code, f.fixable) for f in obstacles(model, target) if not f.op] == [
        ("target-opset", False)
    ]
    fixed = fix(model, target=target)
    assert "HardSwish" not in fixed.ops
    assert [f.code for f in fixed.report.findings] == ["target-opset"]


def test_a_cure_may_open_the_way_to_the_opset():
    model = parse(
        "(float[2, 3] x, float v) => (float[2, 5] y) { y = Pad(x, p, v) }", p=[0, 1, 0, 1]
    )
    fixed = fix_and_compare(model, target=target_file(opsets=9, unsupported=["Pad"]))
    assert fixed.model.opset_import[0].version == 9


@pytest.mark.parametrize(("opset", "version"), [(13, 7), (12, 6), (9, 3)])
def test_the_ir_version_is_lowered(opset, version):
    model = parse("(float[n] x) => (float[n] y) { y = Add(x, w) }", opset, ir_version=10, w=(1,))
    assert verdicts(model, target_file(ir_version=version)) == ["opset"]
    assert (
        fix_and_compare(model, target=target_file(ir_version=version)).model.ir_version == version
    )


def test_ir_version_3_cannot_say_that_a_weight_may_be_overridden():
    model = parse("(float[n] x, float[1] w) => (float[n] y) { y = Add(x, w) }", 9, w=(1,))
    assert fix(model, target=target_file(ir_version=3)).model.ir_version == 4


@pytest.mark.parametrize("simplify", [False, True])
def test_ir_version_3_gets_constant_nodes_in_a_subgraph(simplify):
    model = parse("""(float[2, 4] x, bool c) => (float[2, 4] y) {
        y = If(c) <then_branch = a() => (float[2, 4] p) <int64 axis = {1}> { p = CumSum(x, axis) },
                   else_branch = b() => (float[2, 4] q) { q = Relu(x) }> }""")
    target = target_file(ir_version=3)
    fixed = cured(model, target, "set-ir-version", feeds={"c": np.array(True)}, simplify=simplify)
    assert fixed.model.ir_version == 3


def test_the_ir_version_is_lowered_once_a_cure_allows_it():
    model = parse(
        """(float[4] x) => (float[4] y) {
        s = Optional(x) y = OptionalGetElement(s) }""",
        15,
    )
    target = target_file(unsupported=["Optional", "OptionalGetElement"], ir_version=7)
    assert cured(model, target, "set-ir-version", simplify=False).model.ir_version == 7


def test_simplification_does_not_make_an_output_that_the_target_refuses():
    model = unary("a, b = Split<axis = 1>(x) y = Identity(b)")
    assert fix(model).ops == ["Split"]
    target = refusing("output", "made_by(in0) == 'Split'")
    assert fix_and_compare(model, target=target).ops == ["Split", "Identity"]


@pytest.mark.parametrize(
    ("ending", "is_typed"),
    [
        ("y = Relu(b)", True),
        ("c = Greater(b, zero) y = Cast<to = 1>(c)", True),
        ("y = Cast<to = 1>(b)", False),
    ],
)
def test_the_readers_of_a_plugin_tell_its_element_type(ending, is_typed):
    text = f"(float[4] x) => (float[4] y) {{ a = my.Op(x) b = HardSwish(a) {ending} }}"
    model = parse(text, domains=["my"], zero=0.0)
    target = target_file(plugins=["my::Op"], unsupported=["HardSwish", "HardSigmoid"])
    assert [f.fixable for f in obstacles(model, target)] == [is_typed]
    fixed = fix(model, target=target)
    assert ("HardSwish" not in fixed.ops) == is_typed
    assert fix(fixed.model, target=target).report.changes == []
    for each in (model, fixed.model):
        each.graph.node[0].op_type, each.graph.node[0].domain = "Sinh", ""
    feeds = {"x": np.float32([-3, -1, 0.5, 2])}
    assert_close(run(fixed.model, feeds), run(model, feeds))


@pytest.mark.parametrize(
    "reader", ["y = OptionalGetElement(s)", "h = OptionalHasElement(s) y = Where(h, x, z)"]
)
def test_an_optional_is_unpacked_by_the_reader_next_to_it(reader):
    model = unary(f"s = Optional(x) {reader}", z=0.0)
    assert "Optional" not in cured(model, without("Optional"), "decompose", simplify=False).ops


def test_cures_that_undo_each_other_come_to_an_end():
    """Each cure of the attention mask passes part by part, and is in the way again as a whole."""
    text = """(float[b, s, 8] x, int64[b, s] mask) => (float[?, ?, ?, ?] y) {
        wide = Unsqueeze<axes = [1]>(mask)  wider = Unsqueeze<axes = [2]>(wide)
        kept = Cast<to = 1>(wider)  hidden = Sub(one, kept)  bias = Mul(hidden, low)
        sizes = Shape(x)  batch = Gather(sizes, first)  length = Gather(sizes, second)
        rows = Unsqueeze<axes = [0]>(batch)  columns = Unsqueeze<axes = [0]>(length)
        shape = Concat<axis = 0>(rows, columns, heads, depth)  r = Reshape(x, shape)
        q = Transpose<perm = [0, 2, 1, 3]>(r)  k = Transpose<perm = [0, 2, 3, 1]>(r)
        p = MatMul(q, k)  d = Div(p, low)  e = Add(d, bias)  y = Softmax<axis = 3>(e) }"""
    model = parse(text, 11, first=0, second=1, heads=[2], depth=[4], one=1.0, low=-8.0)
    fixed = fix(model, target="opencv:4.5.4")
    feeds = random_inputs(model)
    assert_close(run(fixed.model, feeds), run(model, feeds))
    assert fix(fixed.model, target="opencv:4.5.4").report.changes == []
