"""The Softmax family, reductions, and negative axes."""

import numpy as np
import pytest

from adapter_support import converts, refuses, unranked
from graphs import parse

SIZES = {"a": 2, "b": 3, "c": 4}, {"a": 1, "b": 5, "c": 1}
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def unary(body, opset, rank=3, **weights):
    dims = f"[{','.join('?' * rank)}]" if rank else ""
    return parse(f"(float[a,b,c] x) => (float{dims} y) {{ {body} }}", opset, **weights)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("axis", ["", "<axis=0>", "<axis=1>", "<axis=-1>", "<axis=-2>"])
@pytest.mark.parametrize(("source", "goal"), [(13, 11), (13, 9), (11, 13), (11, 18)])
def test_softmax_keeps_the_meaning_of_its_axis(op, axis, source, goal):
    ops = converts(unary(f"y = {op}{axis}(x)", source), goal, *SIZES)
    assert (ops == [op]) == (axis == "<axis=-1>" or (not axis and source == 13))


def test_softmax_goes_up_with_an_empty_axis():
    converts(unary("y = Softmax(x)", 11), 13, {"a": 2, "b": 3, "c": 0}, {"a": 0})


def test_softmax_needs_no_transpose_before_axes_of_size_one():
    model = parse("(float[n,5,1,1] x) => (float[n,5,1,1] y) { y = Softmax<axis=1>(x) }", 13)
    assert converts(model, 11) == ["Softmax"]


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax_needs_no_rank(op):
    model = unranked(unary(f"y = {op}<axis=1>(x)", 13))
    assert op not in converts(model, 11, {**SIZES[0], "s": [4, 2, 3]})


def test_hardmax_needs_a_rank():
    refuses(unranked(unary("y = Hardmax<axis=1>(x)", 13)), 11, "rank", lowest=13)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("goal", [9, 11, 13])
def test_reductions_take_their_axes_down_and_up(name, goal):
    body = f"p = Exp(x) y = Reduce{name}<keepdims=0>(p, axes)"
    assert converts(unary(body, 18, 1, axes=[-1, 0]), goal, *SIZES) == ["Exp", f"Reduce{name}"]
    body = f"p = Exp(x) y = Reduce{name}<axes=[1]>(p)"
    assert converts(unary(body, 11), goal + 9, *SIZES) == ["Exp", f"Reduce{name}"]


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("operands", ["p", "p, axes"])
@pytest.mark.parametrize("noop", [0, 1])
def test_reductions_over_no_axes(name, operands, noop):
    first = "Exp" if name == "LogSum" else "Neg"
    body = f"p = {first}(x) y = Reduce{name}<noop_with_empty_axes={noop}>({operands})"
    ops = converts(unary(body, 18, axes=np.zeros(0, np.int64)), 11, *SIZES)
    assert (f"Reduce{name}" in ops) != noop


@pytest.mark.parametrize(("op", "lowest"), [("ReduceMax", 18), ("ReduceSum", 13), ("Squeeze", 13)])
def test_run_time_axes_are_refused(op, lowest):
    model = parse(f"(float[m,n] x, int64[1] axes) => (float[] y) {{ y = {op}(x, axes) }}", 18)
    refuses(model, 11, "'axes' must be constant", lowest)


@pytest.mark.parametrize(
    ("body", "rank"),
    [
        ("y = Concat<axis=-2>(x, x)", 3),
        ("y = Flatten<axis=-1>(x)", 2),
        ("y = Unsqueeze(x, ends)", 5),
        ("u = Unsqueeze(x, ends) v = Exp(u) y = Squeeze(v, ends)", 3),
        ("i = ArgMin<axis=-1>(x) y = Cast<to=1>(i)", 3),
        ("y = Compress<axis=-3>(x, keep)", 3),
    ],
)
def test_negative_axes_count_from_the_front_before_opset_11(body, rank):
    converts(unary(body, 13, rank, ends=[-1, -5], keep=[True]), 10, *SIZES)


def test_a_negative_axis_needs_a_rank():
    refuses(unranked(unary("y = Flatten<axis=-1>(x)", 13, 2)), 9, "known rank", lowest=11)
