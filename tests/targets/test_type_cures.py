"""Computing in another element type, and constants past the range of int32."""

import numpy as np
import pytest
from onnx import numpy_helper

from graphs import assert_close, fix, parse, run
from target_support import cured, declined, limit, obstacles, refusing, target_file, without

INT64 = np.iinfo(np.int64)
NO_WIDE = target_file(
    *(limit("*", f"type(in{i}) == int64 and abs(values(in{i})) > 2147483648") for i in range(5)),
    unsupported=["ConstantOfShape"],
)


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    ("op", "call"),
    [
        ("Gather", "Gather<axis = 1>(x, picks)"),
        ("GatherElements", "GatherElements<axis = 1>(x, grid)"),
        ("GatherND", "GatherND(x, grid)"),
        ("Transpose", "Transpose(x)"),
        ("Concat", "Concat<axis = 0>(x, x)"),
        ("Tile", "Tile(x, picks)"),
    ],
)
def test_booleans_move_as_integers(op, call, opset):
    model = parse(
        f"(bool[n, 4] x) => (bool[a, b] y) {{ y = {call} }}",
        opset,
        picks=[3, 1],
        grid=[[2], [0]],
    )
    fixed = cured(model, refusing(op, "type(in0) == bool"), "change-type")
    assert fixed.ops == ["Cast", op, "Cast"]


def test_a_boolean_where_and_its_neighbours_share_their_casts():
    model = parse(
        """(bool[n, 4] c, bool[n, 4] x, bool[4] z) => (bool[n, 2] y) {
            chosen = Where(c, x, z)  y = Gather<axis = 1>(chosen, picks) }""",
        picks=[3, 1],
    )
    target = target_file(limit("Gather", "type(in0) == bool"), limit("Where", "type(in1) == bool"))
    fixed = fix(model, target=target)
    assert fixed.ops == ["Cast", "Cast", "Where", "Gather", "Cast"]
    c, x = np.random.default_rng(0).random((2, 5, 4)) < 0.5
    z = np.array([True, False, False, True])
    assert_close(run(fixed.model, {"c": c, "x": x, "z": z}), [np.where(c, x, z)[:, [3, 1]]])


@pytest.mark.parametrize(
    ("op", "formula"),
    [("Add", np.add), ("Mul", np.multiply), ("Sub", np.subtract), ("Max", np.maximum)],
)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32"])
def test_integers_keep_every_bit(op, formula, dtype):
    model = parse(f"({dtype}[n] x, {dtype}[n] z) => ({dtype}[n] y) {{ y = {op}(x, z) }}", 18)
    target = refusing(op, f"type(in0) == {dtype}")
    fixed = fix(model, target=target)
    assert fixed.fired["change-type"]
    info = np.iinfo(dtype)
    x, z = np.random.default_rng(0).integers(info.min, info.max, (2, 200), dtype, endpoint=True)
    assert_close(run(fixed.model, {"x": x, "z": z}), [formula(x, z)])


@pytest.mark.parametrize("op", ["Add", "Max", "Div"])
def test_an_int64_of_unknown_size_has_no_stand_in(op):
    model = parse(f"(int64[n] x, int64[n] z) => (int64[n] y) {{ y = {op}(x, z) }}")
    assert fix(model, target=refusing("*", "type(in0) == int64")).ops == [op]


def test_counts_of_a_mask_fit_a_float_only_on_a_short_axis():
    text = (
        """(bool[2, {}] m) => (int64[2, k] y) {{ x = Cast<to = 7>(m)  y = ReduceSum(x, axis) }}"""
    )
    target = target_file(limit("ReduceSum", "type(in0) != float32"), unsupported=["Add"])
    cured(parse(text.format(9), axis=[1]), target, "change-type")
    declined(parse(text.format("n"), axis=[1]), target, "ReduceSum")


def test_a_result_that_wraps_stays_out_of_floats():
    model = parse("(uint8[n] x) => (uint8[n] y) { y = Mul(x, x) }")
    declined(model, refusing("Mul", "type(in0) != float32"), "Mul")


def test_an_empty_reduction_keeps_the_extreme_of_its_type():
    model = parse("(int8[2, n] x) => (int8[2, 1] y) { y = ReduceMax<axes = [1]>(x) }", 13)
    fixed = fix(model, target=refusing("ReduceMax", "type(in0) == int8"))
    assert "Cast" in fixed.ops
    assert_close(run(fixed.model, {"x": np.zeros((2, 0), np.int8)})[0], np.int8([[-128], [-128]]))


def test_halves_stay_in_float32_between_neighbours():
    model = parse("(float16[n, 4] x) => (float16[n, 4] y) { s = Softmax(x)  y = Tanh(s) }")
    target = refusing("Softmax Tanh", "type(in0) == float16")
    fixed = cured(model, target, "change-type", atol=1e-3)
    assert fixed.ops == ["Cast", "Softmax", "Tanh", "Cast"]


def test_the_rounding_that_a_model_asks_for_stays():
    model = parse("(float[n] x) => (float16[n] y) { h = Cast<to = 10>(x)  y = Tanh(h) }")
    fixed = cured(model, refusing("Tanh", "type(in0) == float16"), "change-type", atol=1e-3)
    assert fixed.ops == ["Cast", "Cast", "Tanh", "Cast"]


def test_float64_is_not_narrowed():
    model = parse("(double[n, 3] x) => (double[3, n] y) { y = Transpose(x) }")
    declined(model, refusing("Transpose", "type(in0) == float64"), "Transpose")


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_indices_change_their_width(dtype):
    model = parse(f"(float[n, 3] x, {dtype}[k] i) => (float[k, 3] y) {{ y = Gather(x, i) }}")
    cured(model, refusing("Gather", f"type(in1) == {dtype}"), "change-index-type")


def test_indices_into_a_huge_axis_stay_wide():
    model = parse("(float[3000000000] x, int64[k] i) => (float[k] y) { y = Gather(x, i) }")
    fixed = fix(model, target=refusing("Gather", "type(in1) == int64"))
    assert not fixed.fired["change-index-type"]


def test_a_fill_is_made_in_another_type():
    model = parse(
        """(float[n, 3] x) => (bool[n, 3] y) {
            s = Shape(x)  y = ConstantOfShape<value = bool[1] {1}>(s) }"""
    )
    cured(model, refusing("ConstantOfShape", "type(out0) == bool"), "change-type")


def test_a_cast_takes_two_steps():
    model = parse("(uint8[n] x) => (float16[n] y) { y = Cast<to = 10>(x) }")
    target = refusing("Cast", "type(in0) == uint8 and type(out0) == float16")
    assert cured(model, target, "cast-in-two-steps").ops == ["Cast", "Cast"]


def test_a_cast_takes_no_step_that_loses_digits():
    model = parse("(int64[n] x) => (double[n] y) { y = Cast<to = 11>(x) }")
    declined(model, refusing("Cast", "type(in0) == int64 and type(out0) == float64"), "Cast")


def test_casts_to_and_from_bool():
    model = parse("(float[n] x) => (bool[n] y) { y = Cast<to = 9>(x) }")
    feeds = {"x": np.float32([0, -0.0, 0.25, -3, np.nan, np.inf])}
    cured(model, refusing("Cast", "type(out0) == bool"), "cast-to-comparison", feeds=feeds)
    model = parse("(bool[n] x) => (float[n] y) { y = Cast<to = 1>(x) }")
    assert cured(model, without("Cast"), "cast-to-where").ops == ["Where"]


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(1, INT64.max, 1), (-1, INT64.min + 1, -1), (2**40, 0, -2), (-(2**40), 2**40, 2**35)],
)
def test_slice_bounds_are_clamped(start, end, step):
    model = parse(
        "(float[n] x) => (float[k] y) { y = Slice(x, start, end, axis, step) }",
        start=[start],
        end=[end],
        axis=[0],
        step=[step],
    )
    fixed = cured(model, NO_WIDE, "clamp-to-int32", sizes=[{"n": 1}, {"n": 6}])
    assert all(abs(numpy_helper.to_array(t)).max() < 2**31 for t in fixed.model.graph.initializer)


def test_bounds_on_a_huge_axis_stay():
    model = parse(
        "(float[5000000000] x) => (float[k] y) { y = Slice(x, start, end) }", start=[1], end=[2**32]
    )
    assert not fix(model, target=NO_WIDE).fired["clamp-to-int32"]


@pytest.mark.parametrize(
    ("call", "result"),
    [("Min(w, big)", "int64"), ("Min(w, some)", "int64"), ("Less(w, big)", "bool")],
)
def test_a_bound_is_clamped_only_for_values_that_fit(call, result):
    text = f"({{}}[n, 2] x) => ({result}[n, 2] y) {{{{ w = Cast<to = 7>(x)  y = {call} }}}}"
    weights = {"big": 2**40, "some": [0, 2**40]}
    cured(parse(text.format("int16"), **weights), NO_WIDE, "clamp-to-int32")
    declined(parse(text.format("int64"), **weights), NO_WIDE, call.split("(")[0])


def test_a_comparison_that_the_largest_int32_would_change_stays():
    model = parse("(int32[n] x) => (bool[n] y) { w = Cast<to = 7>(x)  y = Less(w, b) }", b=2**40)
    assert obstacles(fix(model, target=NO_WIDE).model, NO_WIDE)


def test_the_largest_int64_is_no_bound():
    text = "(int64[n] x) => (int64[n] y) { y = Clip(x, low, high) }"
    feeds = {"x": np.int64([-5, 7, 2**50])}
    cured(parse(text, low=0, high=INT64.max), NO_WIDE, "clamp-to-int32", feeds=feeds)
    assert not fix(parse(text, low=0, high=2**40), target=NO_WIDE).fired["clamp-to-int32"]


def test_random_integer_formulas_move_to_floats_only_where_that_is_exact():
    rng = np.random.default_rng(0)
    target = refusing("Add Sub Mul Max Min Abs Neg", "type(in0) == int64")
    feeds = {name: np.int16(rng.choice([-32768, -32767, -1, 0, 3, 32767], 64)) for name in "xz"}
    moved = 0
    for _ in range(30):
        steps = ["v0 = Cast<to = 7>(x)", "v1 = Cast<to = 7>(z)", "v2 = Identity(c)"]
        for i in range(3, 8):
            op = rng.choice(["Add", "Sub", "Mul", "Max", "Min", "Abs", "Neg"])
            other = "" if op in ("Abs", "Neg") else f", v{rng.integers(i)}"
            steps.append(f"v{i} = {op}(v{i - 1 if i > 3 else 0}{other})")
        text = f"(int16[n] x, int16[n] z) => (int64[n] v7) {{ {'  '.join(steps)} }}"
        model = parse(text, c=int(rng.choice([3, 511, 513, 2**24 - 1])))
        fixed = fix(model, target=target)
        assert_close(run(fixed.model, feeds), run(model, feeds))
        moved += fixed.fired["change-type"]
    assert moved > 50
