"""If, Loop and Scan on targets that lack them."""

import numpy as np
import pytest

from graphs import assert_close, fix, parse, run
from target_support import cured, declined, limit, target_file, without

NO_IF, NO_LOOPS = without("If"), without("Loop Scan")


def squeeze_if_one(source, result, axis):
    """As the TorchScript exporter writes `squeeze(axis)` of a size that it does not know."""
    return f"""{result}_shape = Shape({source})
        {result}_axis = Constant <value = int64[1] {{{axis}}}> ()
        {result}_size = Gather({result}_shape, {result}_axis)
        {result}_is_one = Equal({result}_size, one)
        {result} = If({result}_is_one) <
            then_branch = a () => ({result}_a) {{ {result}_a = Squeeze({source}, {result}_axis) }},
            else_branch = b () => ({result}_b) {{ {result}_b = Identity({source}) }}>"""


def squeezing(shape, body, **weights):
    return parse(f"(float[{shape}] x) => (float[?, ?] y) {{ {body} }}", one=[1], **weights)


@pytest.mark.parametrize("simplify", [True, False])
def test_a_squeeze_of_a_known_size_loses_its_if(simplify):
    model = squeezing("n, 4, 1", squeeze_if_one("x", "s", 2) + "y = Relu(s)")
    assert "If" not in cured(model, NO_IF, "inline-branch", simplify=simplify).ops


def test_only_the_squeezing_branches_suit_a_gemm():
    steps = squeeze_if_one("x", "s", 3) + squeeze_if_one("s", "t", 2) + "y = Gemm(t, w)"
    model = squeezing("n, 4, h, w", steps, w=(4, 5))
    fixed = cured(model, NO_IF, "drop-failing-branch", sizes=[{"h": 1, "w": 1}])
    assert fixed.fired["drop-failing-branch"] == 2


def test_only_the_other_branch_suits_a_transpose():
    steps = squeeze_if_one("x", "s", 0) + "y = Transpose <perm = [1, 0]> (s)"
    assert cured(squeezing("n, 4", steps), NO_IF, "drop-failing-branch").ops == ["Transpose"]


def test_a_reshape_needs_neither_branch():
    model = squeezing("n, 4", squeeze_if_one("x", "s", 0) + "y = Reshape(s, to)", to=[-1, 2])
    fixed = cured(model, NO_IF, "drop-needless-branch", sizes=[{"n": 1}, {"n": 3}])
    assert fixed.ops == ["Reshape"]


@pytest.mark.parametrize("reader", ["y = Relu(s)", "y = Reshape(s, to)", "y = MatMul(s, w)"])
def test_a_rank_that_really_varies_is_kept(reader):
    model = squeezing("n, 4", squeeze_if_one("x", "s", 0) + reader, to=[0, -1], w=(4, 2))
    declined(model, NO_IF, "If")


def branching(yes, no="b = Neg(x)", opset=17, kind="float[n, 4]"):
    text = f"""({kind} x, bool[1] c, int64[2] i) => ({kind} y) {{
        y = If(c) <then_branch = p () => (a) {{ {yes} }},
                   else_branch = q () => (b) {{ {no} }}> }}"""
    return parse(text, opset, w=(4, 4), shape=[3, 4])


@pytest.mark.parametrize("condition", [True, False])
@pytest.mark.parametrize("opset", [11, 17])
def test_both_branches_run_and_where_chooses(condition, opset):
    model = branching("m = MatMul(x, w) l = Log(m) a = Add(l, x)", opset=opset)
    fixed = cured(model, NO_IF, "branch-to-where", feeds={"c": np.array([condition])})
    assert fixed.ops.count("Where") == 1


@pytest.mark.parametrize(
    "model",
    [
        branching("g = Gather(x, i) r = ReduceSum(g) a = Add(x, r)"),
        branching("a = RandomNormalLike(x)"),
        branching("a = Reshape(x, shape)"),
        branching("a = Add(x, w)"),
        branching("a = Concat <axis = 0> (x, x)"),
        branching("a = Div(x, x)", kind="int64[n, 4]"),
        branching("a = Relu(x)", opset=8),
    ],
    ids=["index", "random", "reshape", "broadcast", "other shape", "divisor", "no Where"],
)
def test_a_branch_that_may_need_its_guard_stays(model):
    declined(model, NO_IF, "If")


def test_an_if_that_is_merely_slow_stays():
    declined(branching("a = Relu(x)"), target_file(limit("If", effect="cpu")), "If")


def looping(count="three", keep="Identity(go)", step="Tanh(m)", opset=17):
    text = f"""(float[n, 4] x, int64 k) => (float[n, 4] y, float[?, n, 4] all) {{
        y, all = Loop({count}, yes, x) <body = b (int64 i, bool go, float[n, 4] h) =>
            (bool on, float[n, 4] next, float[n, 4] item) <float[4] bias = {{1, 2, 3, 4}}> {{
            on = {keep} f = Cast <to = 1> (i) p = MatMul(h, w) m = Add(p, bias) next = {step}
            item = Mul(next, f) }}> }}"""
    counts = {"zero": 0, "three": 3, "many": 10**6}
    return parse(text, opset, w=(4, 4), yes=np.array(True), **counts)


@pytest.mark.parametrize("opset", [9, 11, 17])
@pytest.mark.parametrize("simplify", [True, False])
def test_a_counted_loop_is_written_out(opset, simplify):
    fixed = cured(looping(opset=opset), NO_LOOPS, "unroll-loop", simplify=simplify)
    assert fixed.ops.count("Tanh") == 3
    assert [list(t.dims) for t in fixed.model.graph.initializer].count([4]) == 1


def test_a_branch_inside_a_loop_goes_first():
    step = """If(first) <then_branch = t () => (a) { a = Relu(m) },
                         else_branch = e () => (z) { z = Tanh(m) }>"""
    model = looping(keep="Identity(go) first = Less(i, k)", step=step)
    cured(model, without("Loop If"), "unroll-loop", feeds={"k": np.array(2)})


@pytest.mark.parametrize(
    "options", [{"count": "k"}, {"count": "many"}, {"count": "zero"}, {"keep": "Less(i, k)"}]
)
def test_other_loops_stay(options):
    declined(looping(**options), NO_LOOPS, "Loop")


def scanning(shape, attributes=""):
    return parse(f"""(float[2] h, float[{shape}] x) => (float[2] y, float[?, ?] all) {{
        y, all = Scan(h, x) <num_scan_inputs = 1, {attributes}
            body = b (float[2] s, float[2] e) => (float[2] n, float[2] o) {{
                t = Tanh(s) n = Add(t, e) o = Neg(n) }}> }}""")


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(("reads", "writes"), [(0, 0), (1, 0), (0, 1)])
def test_a_scan_of_a_fixed_length_is_written_out(axis, reads, writes):
    attributes = f"""scan_input_axes = [{axis}], scan_output_axes = [{axis}],
        scan_input_directions = [{reads}], scan_output_directions = [{writes}],"""
    cured(scanning("2, 3" if axis else "3, 2", attributes), NO_LOOPS, "unroll-loop")


def test_a_scan_of_a_dynamic_length_stays():
    model = scanning("t, 2")
    declined(model, NO_LOOPS, "Scan")
    pinned = fix(model, target=NO_LOOPS, input_shapes={"x": [3, 2]})
    feeds = {"h": np.ones(2, np.float32), "x": np.ones((3, 2), np.float32)}
    assert "Scan" not in pinned.ops
    assert_close(run(pinned.model, feeds), run(model, feeds))


@pytest.mark.parametrize("condition", [False, True])
def test_a_branch_may_split_a_tensor_of_fixed_size(condition):
    model = parse("""(float[2, 4] x, bool c) => (float[2, 2] y) {
        y = If(c) <then_branch = a() => (float[2, 2] p) { p, r = Split<axis = 1>(x) },
                   else_branch = b() => (float[2, 2] q) { s, q = Split<axis = 1>(x) }> }""")
    cured(model, without("If"), "branch-to-where", feeds={"c": np.array(condition)})
