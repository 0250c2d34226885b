"""What `check` says of OpenCV's releases, and the cures for OpenCV 4."""

import re

import numpy as np
import pytest

from graphs import fix, parse
from target_support import cured, declined, verdicts

IMAGE, BATCH = "float[2, 4, 6, 6] x", "float[n, 4, 6, 6] x"
RELEASES = ("4.5.4", *(f"4.{minor}" for minor in range(6, 15)), "5.0", "5.1")
OPERANDS = {
    "zero": 0.0,
    "six": 6.0,
    "half": 0.5,
    "three": 3,
    "one": [1],
    "last": [-1],
    "first": [0],
    "far": [-99],
    "means": (1, 4, 1, 1),
    "plane": (2, 1, 6, 6),
    "kernel": (2, 4, 2, 2),
    "twice": [1.0, 1.0, 2.0, 2.0],
    "odd": [1.0, 1.0, 1.7, 1.7],
    "repeats": [1, 2, 1, 1],
    "mask": np.tri(6, dtype=bool),
}


def model_of(body, inputs=IMAGE, opset=12, output="float[a, b, c, d] y"):
    used = {name: value for name, value in OPERANDS.items() if name in re.findall(r"\w+", body)}
    return parse(f"({inputs}) => ({output}) {{ {body} }}", opset, **used)


def failing(model):
    """The first and the last release with an obstacle, which all between them have too."""
    found = [each for each in RELEASES if set(verdicts(model, f"opencv:{each}")) - {"opset"}]
    if found:
        assert found == list(RELEASES[RELEASES.index(found[0]) : RELEASES.index(found[-1]) + 1])
    return f"{found[0]} {found[-1]}" if found else ""


NEAREST = 'mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor"'


@pytest.mark.parametrize(
    ("body", "releases"),
    [
        ("y = Relu(x)", ""),
        ("y = Sqrt(x)", "4.5.4 4.5.4"),
        ("y = Clip(x, zero, six)", "4.6 4.6"),
        ("y = Clip(x, half, six)", "4.5.4 4.6"),
        ("y = Sub(x, means)", "4.5.4 4.6"),
        ("y = Mul(x, half)", ""),
        ("p = MatMul(x, x) y = Mul(p, half)", "4.5.4 4.6"),
        ("y = Softmax<axis=1>(x)", "4.5.4 5.0"),
        ("y = Softmax<axis=3>(x)", ""),
        ("y = Tile(x, repeats)", "4.5.4 4.13"),
        ("y = Slice(x, last, far, one, last)", "4.5.4 4.14"),
        ("y = Where(mask, x, zero)", "4.5.4 4.14"),
        ("p = Concat<axis=1>(x, plane) y = Concat<axis=1>(p, plane)", "4.5.4 4.14"),
        ("y = Conv(x, kernel)", "4.5.4 4.12"),
        ('y = Conv<kernel_shape=[2, 2], auto_pad="SAME_LOWER">(x, kernel)', "4.5.4 5.0"),
        ('y = Conv<kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_LOWER">(x, kernel)', ""),
        ("y = MaxPool<kernel_shape=[2, 2], dilations=[2, 2]>(x)", "4.5.4 4.14"),
        (f"y = Resize<{NEAREST}>(x, twice, twice)", ""),
        (f"y = Resize<{NEAREST}>(x, twice, odd)", "4.5.4 5.0"),
        ("i = Cast<to=7>(x) y = Cast<to=1>(i)", "4.5.4 4.14"),
        ("f = Floor(x) g = Add(f, six) i = Cast<to=7>(g) y = Cast<to=1>(i)", "4.5.4 4.5.4"),
        ("f = Floor(x) g = Add(f, half) i = Cast<to=7>(g) y = Cast<to=1>(i)", "4.5.4 4.14"),
        ("c = Relu(plane) y = Concat<axis=1>(x, c)", "4.5.4 4.14"),
    ],
)
def test_releases_that_fail(body, releases):
    assert failing(model_of(body)) == releases


def test_three_reduced_axes_are_miscounted_from_a_size_of_three():
    def reduction(channels):
        return model_of("y = ReduceMean<axes=[1, 2, 3]>(x)", f"float[2, {channels}, 4, 4] x")

    assert verdicts(reduction(3), "opencv:4.14") == ["wrong-result ReduceMean"]
    assert verdicts(reduction(2), "opencv:4.14") == []
    assert verdicts(reduction(3), "opencv:5.1") == []


@pytest.mark.parametrize(("producer", "counts"), [("pytorch", 0), ("other", 1)])
def test_the_producer_decides_whether_a_pool_counts_its_padding(producer, counts):
    for value, expected in ((counts, ["wrong-result AveragePool"]), (1 - counts, [])):
        attributes = f"kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad={value}"
        model = model_of(f"y = AveragePool<{attributes}>(x)")
        model.producer_name = producer
        assert verdicts(model, "opencv:4.14") == expected


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [(IMAGE, []), (BATCH, ["wrong-result Reshape"]), ("float[2, 4, h, w] x", ["refuses Shape"])],
)
def test_shape_is_read_when_the_model_is_loaded(inputs, expected):
    body = "s = Shape(x) n = Slice(s, first, one) t = Concat<axis=0>(n, last) y = Reshape(x, t)"
    assert verdicts(model_of(body, inputs, output="float[a, b] y"), "opencv:4.14") == expected


def test_a_computed_vector_is_broadcast_wrongly():
    model = model_of("y = Add(x, v)", "float[4, 4] x, float[4] v", output="float[4, 4] y")
    assert verdicts(model, "opencv:4.14") == ["wrong-result Add"]


EXTREMES = np.resize(np.float32([-np.inf, np.inf, -3e38, 6, 0, 5.5, -0.5]), (2, 4, 6, 6))


@pytest.mark.parametrize("opset", [9, 13, 18])
def test_cast_truncates(opset):
    model = model_of("y = Cast<to=7>(x)", BATCH, opset, "int64[n, 4, 6, 6] y")
    numbers = np.linspace(-3.5, 3.5, 144, dtype=np.float32).reshape(1, 4, 6, 6)
    cured(model, "opencv:4.14", "truncate-before-cast", feeds={"x": numbers})


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_loses_its_remainder(dtype):
    model = parse(f"({dtype}[n, 2] x, {dtype}[n, 2] d) => ({dtype}[n, 2] y) {{ y = Div(x, d) }}")
    feeds = {"x": np.array([[7, -7], [7, -7]], dtype), "d": np.array([[2, 2], [-3, -7]], dtype)}
    cured(model, "opencv:4.14", "subtract-remainder", feeds=feeds)


def test_integer_division_stays_without_mod():
    model = parse("(int64[2, 2] x, int64[2, 2] d) => (int64[2, 2] y) { y = Div(x, d) }", 9)
    declined(model, "opencv:4.14", "Div", opset=9)


def test_boolean_mask_is_computed():
    numbers = np.where(EXTREMES == 6, np.float32("nan"), EXTREMES)
    model = model_of("y = Where(mask, x, zero)", BATCH)
    cured(model, "opencv:4.14", "compute-constant", feeds={"x": numbers})


def test_relu6_keeps_infinities():
    model = model_of("y = Clip(x, zero, six)", BATCH)
    cured(model, "opencv:4.6", "compute-constant", feeds={"x": EXTREMES})


def test_bound_that_is_no_single_number_is_not_computed():
    assert not fix(model_of("y = Max(x, means)"), target="opencv:4.6").fired["compute-constant"]


def test_each_concat_gets_its_own_constant():
    joins = "p = Concat<axis=1>(x, c) y = Concat<axis=1>(p, c)"
    constant = "c = Constant<value=float[1, 1] {7}>()"
    model = model_of(f"{constant} {joins}", "float[1, 2] x", output="float[1, 4] y")
    cured(model, "opencv:4.14", "copy-constant", simplify=False)
    simplified = cured(model, "opencv:4.14", "merge-concats").model
    assert len(set(simplified.graph.node[-1].input)) == 3


@pytest.mark.parametrize("scaling", ["Mul(p, half)", "Mul(half, p)", "Div(p, six)"])
def test_scale_moves_before_the_product(scaling):
    cured(model_of(f"p = MatMul(x, x) y = {scaling}"), "opencv:4.6", "scale-before-product")


def test_scale_that_could_overflow_does_not_move():
    fixed = fix(model_of("p = MatMul(x, x) y = Mul(p, six)"), target="opencv:4.6")
    assert not fixed.fired["scale-before-product"]


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize(
    ("table", "indices", "result"),
    [((5,), "2, 3", "2, 3"), ((5,), "3", "3"), ((5, 4), "3", "3, 4")],
)
def test_gather_avoids_vectors(table, indices, result, opset):
    text = f"(int64[{indices}] i) => (float[{result}] y) {{ g = Gather(table, i) y = Tanh(g) }}"
    cured(parse(text, opset, table=table), "opencv:4.14", "change-rank")


def test_old_pad_gets_its_value():
    model = parse(f"({IMAGE}) => (float[2, 4, 8, 8] y) {{ y = Pad(x, p) }}", 11, p=[0, 0, 1, 1] * 2)
    model.graph.node[0].input.append("")
    cured(model, "opencv:4.7", "write-defaults", simplify=False)


def test_gate_after_gelu_is_kept_apart():
    gelu = "d = Div(x, six) e = Erf(d) a = Add(e, half) g = Mul(x, a)"
    cured(model_of(f"{gelu} y = Mul(g, x)"), "opencv:5.1", "negate-factors")
    assert verdicts(model_of(f"{gelu} y = Mul(g, half)"), "opencv:5.1") == []


def test_simplification_does_not_merge_the_constants_of_two_concats_again():
    model = model_of("p = Concat<axis=1>(x, plane) y = Concat<axis=1>(p, plane)")
    assert verdicts(fix(model, target="opencv:4.14").model, "opencv:4.14") == []
