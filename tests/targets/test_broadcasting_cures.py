"""PRelu's slope, and operands of other shapes for runtimes that broadcast badly."""

import numpy as np
import pytest

from graphs import parse
from target_support import cured, declined, limit, only, refusing, without


def prelu(slope, shape="n, 3, h, 3", opset=11, dtype="float"):
    text = f"({dtype}[{shape}] x) => ({dtype}[{shape}] y) {{ y = PRelu(x, s) }}"
    return parse(text, opset, s=slope)


def constant_shapes(fixed):
    return [list(tensor.dims) for tensor in fixed.model.graph.initializer]


@pytest.mark.parametrize("opset", [7, 16])
@pytest.mark.parametrize(
    ("slope", "when", "shape"),
    [
        ((1,), "count(in1) != 3", [3, 1, 1]),
        ((), "count(in1) != 3 or rank(in1) != 4", [1, 3, 1, 1]),
        ((3, 1, 1), "rank(in1) != 4", [1, 3, 1, 1]),
        ((1, 3, 1, 1), "rank(in1) != 3", [3, 1, 1]),
        ([[[0.2]]] * 3, "rank(in1) != 1", [1]),
        ((1,), "rank(in1) != 0", []),
    ],
)
def test_the_slope_takes_the_shape_that_the_target_wants(slope, when, shape, opset):
    fixed = cured(prelu(slope, opset=opset), refusing("PRelu", when), "reshape-slope")
    assert (fixed.ops, constant_shapes(fixed)) == (["PRelu"], [shape])


def test_a_run_time_slope_is_reshaped():
    model = parse("(float[n, 3, 2] x, float[1] s) => (float[n, 3, 2] y) { y = PRelu(x, s) }")
    cured(model, refusing("PRelu", "count(in1) != 3"), "reshape-slope")


def test_a_uniform_slope_makes_a_leaky_relu():
    target = refusing("PRelu", "rank(in1) != 1 or count(in1) != 3")
    assert cured(prelu((1,)), target, "prelu-to-leaky-relu").ops == ["LeakyRelu"]


@pytest.mark.parametrize(
    ("slope", "when"), [((3, 1, 1), "rank(in1) != 1"), ((3,), "shape(in1)[-1] != 1")]
)
def test_a_slope_never_moves_to_another_axis(slope, when):
    assert "PRelu" not in cured(prelu(slope), refusing("PRelu", when), "decompose").ops


def test_a_slope_that_an_attribute_cannot_hold_stays():
    declined(prelu(np.array([0.1]), dtype="double"), only("LeakyRelu"), "PRelu")


def test_an_integer_prelu():
    model = prelu(np.array([3], "i4"), "n", 16, "int32")
    cured(model, without("PRelu"), "decompose", feeds={"x": np.arange(-4, 4, dtype="i4")})


@pytest.mark.parametrize(
    ("shape", "slope"), [("n, 3", (3,)), ("n, 3, w", (3, 1)), ("n, 3, d, 2, 4", (3, 1, 1, 1))]
)
def test_prelu_becomes_four_dimensional(shape, slope):
    target = only(
        "PRelu Reshape Squeeze Unsqueeze Shape Gather Concat Mul Cast Expand",
        limit("PRelu", "rank(in0) != 4"),
    )
    assert "PRelu" in cured(prelu(slope, shape), target, "change-rank").ops


def pair(op, left, right, opset=13):
    rank = max(len(left), len(right))
    x, z, y = (
        f"float[{', '.join(map(str, s))}]" if s else "float" for s in (left, right, "?" * rank)
    )
    return parse(f"({x} x, {z} z) => ({y} y) {{ y = {op}(x, z) }}", opset)


@pytest.mark.parametrize(
    ("left", "right", "when", "change"),
    [
        ([3], ["n", 3], "rank(in0) < rank(in1)", "swap-operands"),
        (["n", 2, 3], [3], "rank(in0) != rank(in1)", "align-ranks"),
        (["n", 3], [], "rank(in0) != rank(in1)", "align-ranks"),
        (["n", 3], [], "rank(ins) == 0 or rank(in1) == 2 or rank(in0) == 1", "align-ranks"),
        (["n", 3], [1, 1], "rank(in1) > 0", "shrink-operand"),
        ([], [], "rank(out0) == 0", "change-rank"),
        ([2, 1], [3], "broadcasts()", "expand-operand"),
        (["n", 3], [], "broadcasts()", "expand-operand"),
        (["n", 1], [1, "m"], "shape(in0) == 1 or shape(in1) == 1", "expand-operand"),
    ],
)
@pytest.mark.parametrize("opset", [9, 18])
def test_operands_take_other_shapes(left, right, when, change, opset):
    assert "Mul" in cured(pair("Mul", left, right, opset), refusing("Mul", when), change).ops


def test_a_constant_is_expanded_in_the_file():
    model = parse("(float[2, 3] x) => (float[2, 3] y) { y = Mul(x, w) }", w=(3,))
    fixed = cured(model, refusing("Mul", "broadcasts()"), "expand-operand")
    assert (fixed.ops, constant_shapes(fixed)) == (["Mul"], [[2, 3]])


def test_a_constant_does_not_blow_up():
    model = parse("(float[9999, 9999] x) => (float[9999, 9999] y) { y = Mul(x, w) }", w=(9999,))
    declined(model, only("Mul", limit("Mul", "broadcasts()")), "Mul")


@pytest.mark.parametrize(
    ("op", "left", "right", "when"),
    [
        ("Div", [3], ["n", 3], "rank(in0) == 1"),
        ("Mul", [2, 1, 2, 1, 2], [1, 2, 1, 2, 1], "rank(out0) > 4"),
        ("Mul", [3], [1, 1], "rank(ins) > 1"),
    ],
)
def test_what_would_change_the_result_stays(op, left, right, when):
    others = " Reshape" if len(left) == 5 else ""
    declined(pair(op, left, right), only(op + others, limit(op, when)), op)


@pytest.mark.parametrize("seed", range(25))
def test_random_shapes_come_down_to_four_axes(seed):
    rng = np.random.default_rng(seed)
    whole = [str(rng.choice(["1", "2", "3", name])) for name in "abcdef"[: rng.integers(5, 7)]]
    left = [size if rng.random() < 0.8 else "1" for size in whole]
    right = [size if rng.random() < 0.5 else "1" for size in whole][rng.integers(0, 6) :]
    model = pair("Mul", left, right, int(rng.choice([9, 13, 18])))
    target = refusing("Mul", "rank(out0) > 4")
    sizes = [{}, {"a": 1, "c": 1}, {"b": 0, "e": 0}]
    assert cured(model, target, "change-rank", sizes=sizes).ops
