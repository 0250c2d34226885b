"""Reductions, ArgMax, TopK and CumSum, and the placing of their axes."""

import numpy as np
import pytest

from graphs import fix, parse
from target_support import cured, declined, limit, only, refusing, target_file, without


def reduction(op, axes, keep=1, opset=13, shape="n, 3, 4, 5", dtype="float"):
    rank = shape.count(",") + 1
    rank -= 0 if keep else len(axes or range(rank))
    result = f"{dtype}[{', '.join('?' * rank)}]" if rank else dtype
    as_input = axes and opset >= (13 if op == "ReduceSum" else 18)
    listed = f", axes = {axes}" if axes and not as_input else ""
    call = f"{op}<keepdims = {keep}{listed}>(x{', axes' if as_input else ''})"
    weights = {"axes": axes} if as_input else {}
    return parse(f"({dtype}[{shape}] x) => ({result} y) {{ y = {call} }}", opset, **weights)


def ties(*shape, dtype=np.float32):
    return {"x": np.random.default_rng(0).integers(-2, 2, shape).astype(dtype)}


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize("name", ["L1", "L2", "SumSquare", "LogSum", "LogSumExp"])
def test_compound_reductions_become_sums(name, opset):
    op = f"Reduce{name}"
    for axes, keep in [([1, 3], 0), (None, 1)]:
        cured(reduction(op, axes, keep, opset), without(op), "decompose")


def test_log_sum_exp_neither_overflows_nor_loses_infinities():
    x = np.float32([[1e4, 1e4], [-1e4, -1e4], [-np.inf, -np.inf], [-np.inf, 0], [np.inf, 1]])
    model = reduction("ReduceLogSumExp", [1], 0, shape="n, 2")
    cured(model, without("ReduceLogSumExp"), "decompose", feeds={"x": x})


def test_axes_may_come_at_run_time():
    model = parse(
        "(float[n, 3] x, int64[1] a) => (float[k] y) { y = ReduceLogSumExp<keepdims = 0>(x, a) }",
        18,
    )
    cured(model, without("ReduceLogSumExp"), "decompose")


def test_squares_of_halves_do_not_overflow():
    model = reduction("ReduceL2", [1], shape="1, 2", dtype="float16")
    cured(model, without("ReduceL2"), "decompose", feeds={"x": np.float16([[3000, 4000]])})


@pytest.mark.parametrize(
    ("op", "operators", "change"),
    [
        ("ReduceMin", "ReduceMax Neg", "mirror-order"),
        ("ReduceMax", "ReduceMin Neg", "mirror-order"),
        ("ReduceMean", "ReduceSum Div", "swap-mean-and-sum"),
        ("ReduceSum", "ReduceMean Mul", "swap-mean-and-sum"),
        ("ReduceSum", "MatMul Transpose Squeeze", "reduce-to-matmul"),
        ("ReduceProd", "Slice Mul Squeeze", "reduce-by-halves"),
        ("ReduceMax", "Slice Max Squeeze", "reduce-by-halves"),
    ],
)
def test_a_missing_reduction(op, operators, change):
    for keep in (0, 1):
        cured(reduction(op, [1, 3], keep, shape="n, 7, 2, 6"), only(operators), change)


def test_mirroring_integers_does_not_overflow():
    model = reduction("ReduceMin", [0], shape="n", dtype="int32")
    cured(model, without("ReduceMin"), "mirror-order", feeds={"x": np.int32([-(2**31), 4])})


@pytest.mark.parametrize(
    ("op", "dtype", "operators"),
    [
        ("ReduceProd", "float", "Slice Mul"),
        ("ReduceSum", "float", "ReduceMean Mul Shape Gather Cast Squeeze"),
        ("ReduceMin", "uint64", "ReduceMax Sub Neg"),
        ("ReduceL2", "int64", "ReduceSum Mul Sqrt Cast"),
    ],
)
def test_reductions_without_an_exact_form(op, dtype, operators):
    declined(reduction(op, [0], dtype=dtype), only(operators), op)


@pytest.mark.parametrize(
    ("axes", "keep", "when", "change"),
    [
        (None, 1, "not has(axes)", "respell-axes"),
        ([-1, 1], 1, "axes < 0", "respell-axes"),
        ([1, 2], 0, "keepdims == 0", "toggle-keepdims"),
        ([1, 2], 1, "keepdims == 1", "toggle-keepdims"),
        ([0, 2, 3], 0, "len(axes) > 1", "reduce-axis-by-axis"),
        ([1], 0, "axes != 3", "transpose-axis"),
        ([3], 1, "axes != 1", "transpose-axis"),
        ([0, 2], 0, "rank(in0) > 2", "reshape-around-axis"),
    ],
)
def test_axes_as_the_target_wants_them(axes, keep, when, change):
    cured(reduction("ReduceMean", axes, keep), refusing("ReduceMean", when), change)


VIEWS = [
    "rank(in0) != 2",
    "rank(in0) != 3",
    "rank(in0) != 4",
    "rank(in0) != 4 or shape(in0)[0] != 1",
    "rank(in0) != 4 or shape(in0)[0] != 1 or shape(in0)[3] != 1",
]


@pytest.mark.parametrize("when", VIEWS)
@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("ReduceMax", "y = ReduceMax<axes = [{a}, 0], keepdims = {keep}>(x)"),
        ("ArgMin", "i = ArgMin<axis = {a}, keepdims = {keep}>(x)  y = Cast<to = 1>(i)"),
        ("TopK", "v, i = TopK<axis = {a}>(x, k)  f = Cast<to = 1>(i)  y = Add(v, f)"),
        ("CumSum", "y = CumSum<reverse = {keep}>(x, axis)"),
        ("Softmax", "y = Softmax<axis = {a}>(x)"),
        ("LpNormalization", "y = LpNormalization<axis = {a}>(x)"),
    ],
)
def test_every_view_of_every_operator(op, call, when):
    rng = np.random.default_rng(list((op + when).encode()))
    axis, keep, opset = int(rng.integers(1, 5)), rng.integers(2), int(rng.choice([11, 13, 17]))
    body = call.format(a=axis, keep=keep).replace("y =", "r =")
    model = parse(
        f"(float[2, 3, n, 2, 4] x) => (float[1, m] y) {{ {body}  y = Flatten<axis = 0>(r) }}",
        opset,
        k=[2],
        axis=axis,
    )
    cured(model, refusing(op, when), "reshape-around-axis", sizes=[{"n": 5}])


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(
    ("last", "missing", "change"),
    [
        (0, "", "mirror-order"),
        (1, "", "mirror-order"),
        (0, "ArgMax ArgMin", "position-to-topk"),
        (0, "ArgMax ArgMin TopK", "decompose"),
        (1, "ArgMax ArgMin TopK", "decompose"),
    ],
)
def test_positions_keep_their_ties(op, last, missing, change):
    for length in ("6", "m"):
        call = f"{op}<axis = 1, keepdims = 0, select_last_index = {last}>(x)"
        model = parse(f"(float[n, {length}, 3] x) => (int64[n, 3] y) {{ y = {call} }}")
        cured(model, without(missing or op), change, feeds=ties(4, 6, 3))


def test_the_last_index_is_the_first_from_the_end():
    model = parse(
        "(float[n, m] x) => (int64[n, 1] y) { y = ArgMax<axis = -1, select_last_index = 1>(x) }"
    )
    cured(model, refusing("ArgMax", "select_last_index == 1"), "reverse-axis", feeds=ties(5, 7))


def top(k, largest=1, length="7"):
    return parse(
        f"""(float[n, {length}] x) => (float[n, {k}] v, int64[n, {k}] i) {{
            v, i = TopK<largest = {largest}>(x, k) }}""",
        k=[k],
    )


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize(("k", "length"), [(1, "7"), (3, "m"), (7, "7")])
def test_top_k_without_the_operator(k, length, largest):
    x = ties(6, 7)["x"]
    x[0, 1:], x[1, :5] = -np.inf, np.inf
    cured(top(k, largest, length), without("TopK"), "decompose", feeds={"x": x})


def test_many_rounds_of_top_k_are_declined():
    declined(top(33, length="50"), without("TopK"), "TopK")


def test_forms_of_top_k():
    cured(top(3, 0), refusing("TopK", "largest == 0"), "mirror-order", feeds=ties(4, 7))
    text = "(float[n, {}] x, int64[1] k) => (float[n, c] v, int64[n, c] i) {{ v, i = TopK(x, k) }}"
    target = refusing("TopK", "not constant(in1)")
    cured(parse(text.format(7)), target, "sort-topk", feeds={"k": np.int64([3])})
    declined(parse(text.format("m")), target, "TopK")
    model = parse("(int64[5] x) => (int64[3] v, int64[3] i) { v, i = TopK(x, k) }", k=[3])
    feeds = {"x": np.int64([2**60, -7, 2**60 + 1, -7, -7])}
    cured(model, refusing("TopK", "type(in0) == int64"), "decompose", feeds=feeds)
    model = parse(
        "(float[7] x) => (float[1] y) { v, i = TopK<sorted = 0>(x, k)  y = ReduceSum(v) }", k=[3]
    )
    cured(model, refusing("TopK", "sorted == 0"), "sort-topk")


@pytest.mark.parametrize("opset", [11, 13])
def test_hardmax(opset):
    model = parse("(float[n, 3, 4] x) => (float[n, 3, 4] y) { y = Hardmax<axis = 1>(x) }", opset)
    cured(model, without("Hardmax"), "decompose", feeds=ties(5, 3, 4))


CONSTANT_AXIS = refusing("CumSum", "not constant(in1) or rank(in1) != 0")


@pytest.mark.parametrize("axis", range(-3, 3))
def test_a_run_time_axis_of_cumsum(axis):
    model = parse("(float[n, 3, 2] x, int32 a) => (float[n, 3, 2] y) { y = CumSum(x, a) }")
    cured(model, CONSTANT_AXIS, "cumsum-on-every-axis", feeds={"a": np.array(axis, np.int32)})


def test_the_axis_of_cumsum_is_pinned():
    model = parse("(float[n, 3] x) => (float[n, 3] y) { y = CumSum(x, a) }", a=[-1])
    assert cured(model, CONSTANT_AXIS, "pin-cumsum-axis").ops == ["CumSum"]
    model = parse("(float[n] x, int64 a) => (float[n] y) { y = CumSum(x, a) }")
    cured(model, CONSTANT_AXIS, "pin-cumsum-axis", feeds={"a": np.array(-1)})


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 1), (1, 0), (1, 1)])
def test_directions_of_cumsum(exclusive, reverse):
    call = f"y = CumSum<exclusive = {exclusive}, reverse = {reverse}>(x, a)"
    model = parse(f"(float[n, 2] x) => (float[n, 2] y) {{ {call} }}", a=0)
    feeds = {"x": np.float32([[1, 1], [1e20, 2], [3, np.inf], [4, 5]])}
    target = target_file(limit("CumSum", "exclusive == 1 or reverse == 1"))
    cured(model, target, "plain-cumsum", feeds=feeds)
    mask = parse(f"(bool[6, n] m) => (float[6, n] y) {{ x = Cast<to = 1>(m)  {call} }}", a=0)
    cured(mask, without("CumSum"), "cumsum-to-matmul")


def test_a_cumsum_that_may_meet_infinity_is_no_matmul():
    model = parse("(float[n, 5] x) => (float[n, 5] y) { y = CumSum(x, a) }", a=1)
    feeds = {"x": np.float32([[1, 2, np.inf, 3, 4]])}
    assert "MatMul" not in cured(model, without("CumSum"), "decompose", feeds=feeds).ops


def test_an_axis_out_of_range_is_left_alone():
    model = parse("(float[n, 5] x) => (float[n, 5] y) { y = CumSum(x, a) }", a=7)
    assert fix(model, target=without("CumSum")).ops == ["CumSum"]
