"""The walk over subgraphs and functions, the IR version, and refusals."""

import numpy as np
import onnx
import pytest

from adapter_support import converts, refuses
from graphs import assert_close, fix, parse, random_inputs, run

BRANCHES = """(bool c, float[m,n] x) => (float[?,?] y) {
    y = If(c) <
        then_branch = yes () => (float[?,?] a) { a = Softmax<axis=0>(x) },
        else_branch = no () => (float[?,?] b) { %s }>
}"""
BOTH = {"c": np.array(True)}, {"c": np.array(False)}

FUNCTIONS = """(float[m,n] x) => (float[m,n] y) { t = local.Outer(x) y = local.Inner<along=1>(t) }
<domain: "local", opset_import: ["" : 18, "local" : 1]>
Outer (p) => (q) { q = local.Inner<along=0>(p) }
<domain: "local", opset_import: ["" : 18]>
Inner <along> (p) => (q) { q = Softmax<axis: int = @along>(p) }"""


@pytest.mark.parametrize(("source", "goal"), [(18, 9), (18, 11), (11, 18)])
def test_branches_are_converted(source, goal):
    converts(parse(BRANCHES % "b = LogSoftmax<axis=0>(x)", source), goal, *BOTH)


def test_branches_of_two_shapes_need_opset_11():
    model = parse(BRANCHES % "b = ReduceMax(x, axes)", 18, axes=[0])
    converts(model, 11, *BOTH)
    refuses(model, 9, "same shapes", lowest=11)


@pytest.mark.parametrize("goal", [9, 11, 21])
def test_nested_bodies_are_converted(goal):
    text = """(int64 count, float[2,3] x) => (float[2,3] y) {
        y = Loop(count, go, x) <
        body = body (int64 i, bool c, float[2,3] v) => (bool d, float[2,3] w) {
            d = GreaterOrEqual(three, i)
            w = If(d) <
                then_branch = yes () => (float[2,3] a) { a = Softmax<axis=0>(v) },
                else_branch = no () => (float[2,3] b) { r = ReduceSum(x, axes) b = Add(v, r) }>
        }>
    }"""
    model = parse(text, 18, go=True, three=3, axes=[-1])
    converts(model, goal, {"count": np.array(2)}, {"count": np.array(9)})


def test_scan_axes_count_from_the_front():
    text = """(float[2] s, float[2,n] x) => (float[2] t, float[2,n] y) {
        t, y = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[-1], scan_output_axes=[-1],
            body = body (float[2] a, float[2] e) => (float[2] b, float[2] o) {
                b = Add(a, e) o = Neg(b) }>
    }"""
    converts(parse(text, 16), 9)
    refuses(parse(text, 16), 8, "batch of sequences", lowest=9)


def test_sequences_stay_out_of_old_control_flow():
    text = """(bool c, float[2] x) => (float[?] y) {
        s = If(c) <
            then_branch = yes () => (seq(float[2]) a) { a = SequenceConstruct(x) },
            else_branch = no () => (seq(float[2]) b) { b = SequenceConstruct(x, x) }>
        t = Identity(s)
        y = ConcatFromSequence<axis=0>(t)
    }"""
    converts(parse(text, 16), 13, *BOTH)
    refuses(parse(text, 16), 11, "cannot give", lowest=13)


def test_optionals_that_are_read_at_once_disappear():
    text = """(float[n] x) => (float[n] y, bool full, bool plain, bool none) {
        o = Optional(x) e = OptionalGetElement(o) y = Neg(e)
        full = OptionalHasElement(o) plain = OptionalHasElement(x) none = OptionalHasElement()
    }"""
    assert converts(parse(text, 18), 11) == ["Neg"]
    text = "(float[n] x) => (optional(float[n]) o) { o = Optional(x) }"
    refuses(parse(text, 18), 11, "must be read", lowest=15)


@pytest.mark.parametrize("goal", [11, 17, 21])
def test_functions_are_inlined(goal):
    model = parse(FUNCTIONS, 18, ["local"])
    assert converts(model, goal).count("Softmax") == 2
    assert not fix(model, opset=goal).model.functions


def test_functions_stay_at_their_own_opset():
    assert len(fix(parse(FUNCTIONS, 18, ["local"]), opset=18, simplify=False).model.functions) == 2


def test_a_function_that_nothing_calls_does_not_keep_the_old_opset():
    model = parse(
        FUNCTIONS.replace("local.Outer(x) y = local.Inner<along=1>", "Neg(x) y = Abs"), 18
    )
    converts(model, 11)
    assert not fix(model, opset=11).model.functions


def test_a_recursive_function_is_refused():
    text = """(float[2] x) => (float[2] y) { y = local.Again(x) }
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Again (p) => (q) { q = local.Again(p) }"""
    refuses(parse(text, 18, ["local"]), 11, "recursive")


@pytest.mark.parametrize("options", [{}, {"simplify": False}, {"opset": 9}, {"opset": 18}])
def test_pinned_nodes_join_the_model(options):
    text = "(float[a,b,c] x) => (float[a,b,c] y) { y = %sSoftmax<axis=1>(x) }"
    fixed = fix(parse(text % "onnxfix.opset13.", 11, ["onnxfix.opset13"]), **options).model
    assert [(i.domain, i.version) for i in fixed.opset_import] == [("", options.get("opset", 11))]
    feeds = random_inputs(fixed)
    assert_close(run(fixed, feeds), run(parse(text % "", 13), feeds))


def test_a_pinned_node_may_need_more_than_the_model_has():
    text = "(string[2] x) => (string[2] y) { y = onnxfix.opset20.StringConcat(x, x) }"
    refuses(parse(text, 11, ["onnxfix.opset20"]), 11, "StringConcat", lowest=20)


@pytest.mark.parametrize(("goal", "version"), [(7, 4), (9, 4), (11, 6), (13, 7), (17, 8), (21, 10)])
def test_the_ir_version_is_the_lowest_for_the_opset(goal, version):
    model = parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", 18, ir_version=11, w=(2,))
    assert fix(model, opset=goal).model.ir_version == version


def test_old_initializers_stay_constant_on_the_way_up():
    model = parse("(float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", 7, (), 3, w=(2,))
    converts(model, 13)
    assert [value.name for value in fix(model, opset=13).model.graph.input] == ["x"]


@pytest.mark.parametrize("simplify", [False, True])
def test_every_refused_node_is_listed_once(simplify):
    text = """(bool c, float[m,n] x, int64[1] axes) => (float[?,?] y, float[?,?] first) {
        first = ReduceSum(x, axes)
        y = If(c) <
            then_branch = yes () => (float[?,?] second) { second = ReduceMax(x, axes) },
            else_branch = no () => (float[?,?] third) { third = Dropout(x, ratio, c) }>
    }"""
    model = parse(text, 21, ratio=0.5)
    message = refuses(model, 11, "cannot convert to opset 11", 18, simplify=simplify)
    assert sorted(line.split("'")[1] for line in message.splitlines()[1:-1]) == [
        "first",
        "second",
        "third",
    ]


def test_the_lowest_opset_may_be_that_of_the_whole():
    """Its parts would take bfloat16 only from opset 16."""
    text = "(bfloat16[3,3] x) => (bfloat16[3,3] y) { y = Trilu(x) }"
    message = refuses(parse(text, 21), 11, "Trilu", lowest=13)
    assert len(message.splitlines()) == 3


def test_unknown_operators():
    text = "(float[2] x) => (float[2] y) { y = %s(x) }"
    refuses(parse(text % "Novel", 18), 11, "does not know", lowest=18)
    refuses(parse(text % "Novel", 11), 18, "does not know")
    fixed = fix(parse(text % "custom.Novel", 18, ["custom"]), opset=11).model
    assert {(i.domain, i.version) for i in fixed.opset_import} == {("", 11), ("custom", 1)}
    onnx.checker.check_model(fixed)


@pytest.mark.parametrize("body", ["Softmax<axis=5>(x)", "Softmax<novel=1>(x)", "Split(x, x)"])
def test_a_broken_node_is_not_adapted(body):
    refuses(parse(f"(float[2,2] x) => (float[2,2] y) {{ y = {body} }}", 13), 11, "node 'y'", 13)
