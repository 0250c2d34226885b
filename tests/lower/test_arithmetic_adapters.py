"""Elementwise operators, and the element types that old opsets lack."""

import numpy as np
import pytest

from adapter_support import converts, refuses
from graphs import parse

NAMES = {"float32": "float", "float64": "double"}
INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
SPECIAL = [0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 7, np.inf, -np.inf, np.nan]


def samples(dtype):
    if dtype in FLOATS:
        return np.array(SPECIAL, dtype)
    if dtype == "bool":
        return np.array([False, True])
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([least, least + 1, 0, 1, 2, 7, most - 1, most], dtype)


def binary(body, dtype, opset=21, result=None, **weights):
    name = NAMES.get(dtype, dtype)
    text = f"({name}[m,1] x, {name}[n] z) => ({result or name}[?,?] y) {{ {body} }}"
    return parse(text, opset, **weights)


def all_pairs(dtype):
    return {"x": samples(dtype)[:, None], "z": samples(dtype)}


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
@pytest.mark.parametrize("goal", [9, 11, 13])
@pytest.mark.parametrize(
    ("op", "compare"),
    [("GreaterOrEqual", np.greater_equal), ("LessOrEqual", np.less_equal), ("Equal", np.equal)],
)
def test_comparisons(op, compare, dtype, goal):
    model = binary(f"y = {op}(x, z)", dtype, result="bool")
    converts(model, goal, all_pairs(dtype), expected=lambda x, z: [compare(x, z)])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("goal", [11, 13])
@pytest.mark.parametrize(
    ("body", "compute"),
    [
        ("y = Add(x, z)", np.add),
        ("y = Sub(x, z)", np.subtract),
        ("y = Mul(x, z)", np.multiply),
        ("y = Max(x, z, x)", np.maximum),
        ("y = Min(x, z)", np.minimum),
        ("c = Less(x, z) y = Where(c, z, x)", np.maximum),
        ("y = Clip(x, two, seven)", lambda x, z: np.clip(x, 2, 7)),
        ("y = Clip(x, seven, two)", lambda x, z: np.full_like(x, 2)),
        ('y = Clip(x, "", two)', lambda x, z: np.minimum(x, 2)),
    ],
)
def test_integers_keep_every_bit(body, compute, dtype, goal):
    model = binary(body, dtype, two=np.array(2, dtype), seven=np.array(7, dtype))
    converts(model, goal, all_pairs(dtype), expected=lambda x, z: [compute(x, z)])


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64"])
@pytest.mark.parametrize("goal", [11, 14])
def test_relu_of_integers(dtype, goal):
    model = binary("y = Relu(x)", dtype)
    converts(model, goal, all_pairs(dtype), expected=lambda x, z: [np.maximum(x, 0)])


def test_truth_values_are_split():
    text = "(bool[4] x) => (bool[2] p, bool[2] q) { p, q = Split<num_outputs=2>(x) }"
    assert converts(parse(text, 18), 11).count("Cast") == 3


def test_where_on_truth_values():
    model = binary("c = Xor(x, z) y = Where(c, x, z)", "bool")
    converts(model, 11, all_pairs("bool"), expected=lambda x, z: [np.where(x ^ z, x, z)])


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8"])
def test_extremes_of_small_types(op, dtype):
    model = binary(f"y = {op}(x, axes)", dtype, axes=[0])
    converts(model, 11, all_pairs(dtype), {"x": samples(dtype)[:1, None]})
    if dtype != "bool":
        identity = samples(dtype)[None, [0 if op == "ReduceMax" else -1]]
        converts(model, 11, {"m": 0}, expected=lambda x, z: [identity], old=False)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("goal", [9, 11])
def test_clip_of_floats(dtype, goal):
    bounds = {"low": np.array(-1, dtype), "high": np.array(2, dtype)}
    converts(binary("y = Clip(x, low, high)", dtype, **bounds), goal, {"m": 50})
    converts(binary("y = Clip(x, high, low)", dtype, **bounds), goal, {"m": 50})
    converts(binary("low = ReduceMin<keepdims=0>(z) y = Clip(x, low)", dtype), goal, {"m": 50})


def test_clip_goes_up():
    assert converts(binary("y = Clip<max=0.5>(x)", "float32", 9), 13, {"m": 50}) == ["Clip"]


@pytest.mark.parametrize("base", ["float", "int32", "int64"])
@pytest.mark.parametrize("exponent", ["float", "double", "int64"])
def test_pow_of_mixed_types(base, exponent):
    dtypes = {"float": "f4", "double": "f8", "int32": "i4", "int64": "i8"}
    x, z = np.array([-3, 1, 2, 7], dtypes[base]), np.array([2, 5, 0, 3], dtypes[exponent])
    text = f"({base}[4] x %s) => ({base}[4] y) {{ y = Pow(x, z) }}"
    converts(parse(text % f", {exponent}[4] z", 15), 11, {"x": x, "z": z})
    ops = converts(parse(text % "", 15, z=z[1]), 11, {"x": x})
    assert set(ops) == {"Pow" if base == "float" else "Mul"}


def test_pow_keeps_the_parity_of_a_large_exponent():
    model = parse("(float[1] x) => (float[1] y) { y = Pow(x, z) }", 15, z=2**24 + 1)
    converts(model, 11, {"x": np.float32([-1])})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floored_remainder_of_floats(dtype):
    with np.errstate(all="ignore"):
        model = binary("y = Mod(x, z)", dtype, 28)
        converts(model, 11, all_pairs(dtype), expected=lambda x, z: [np.mod(x, z)])


@pytest.mark.parametrize("fmod", [0, 1])
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
def test_remainder_of_integers_at_opset_9(dtype, fmod):
    case = {"x": np.arange(-7, 8, dtype=dtype)[:, None], "z": np.array([-3, -1, 2, 5], dtype)}
    assert "Mod" not in converts(binary(f"y = Mod<fmod={fmod}>(x, z)", dtype), 9, case)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_round_to_even(dtype):
    model = binary("y = Round(x)", dtype)
    halves = {"x": (np.arange(-20, 20) / 4).astype(dtype)[:, None]}
    assert "Round" not in converts(model, 9, all_pairs(dtype), halves, tolerance=0)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    "op", ["IsNaN", "IsInf", "IsInf<detect_positive=0>", "IsInf<detect_negative=0>"]
)
def test_special_values_are_found(op, dtype):
    for goal in (9, 11):
        converts(binary(f"y = {op}(x)", dtype, result="bool"), goal, all_pairs(dtype))


@pytest.mark.parametrize("mode", ["", "<exclusive=1>", "<reverse=1>", "<exclusive=1,reverse=1>"])
def test_cum_sum_before_opset_11(mode):
    text = f"(float[2,n] x) => (float[2,?] y) {{ y = CumSum{mode}(x, axis) }}"
    infinite = {"x": np.float32([[1, 2, np.inf, 4, 5]] * 2)}
    assert "CumSum" not in converts(parse(text, 14, axis=-1), 9, {"n": 1}, {"n": 70}, infinite)


def test_cum_sum_of_a_fixed_length_takes_few_steps():
    model = parse("(float[8] x) => (float[8] y) { y = CumSum(x, axis) }", 14, axis=0)
    assert converts(model, 9).count("Add") == 3


def test_cum_sum_of_half_floats():
    model = binary("y = CumSum(x, axis)", "float16", axis=0)
    assert converts(model, 11, tolerance=1e-3) == ["Cast", "CumSum", "Cast"]


def test_gemm_gets_a_bias():
    text = "(float[n,3] x) => (float[n,2] y) { y = Gemm<alpha=2.0,transB=1>(x, w) }"
    assert converts(parse(text, 13, w=(2, 3)), 9) == ["Gemm"]


@pytest.mark.parametrize("shape", ["3", "3,4", "2,3,4"])
def test_gemm_of_any_rank(shape):
    body = "y = Gemm<alpha=2.0,beta=0.5,transA=1,transB=1>(x, w, c)"
    result = shape.replace("3,4", "4,5").replace("3", "5")
    model = parse(
        f"(float[{shape}] x, float[5,3] w, float[5] c) => (float[{result}] y) {{{body}}}", 29
    )

    def product(x, w, c):
        return [2 * (x.swapaxes(-1, -2) if x.ndim > 1 else x) @ w.T + c / 2]

    converts(model, 11, expected=product)


def test_casts():
    text = "(float[n] x, int32[1] z) => (int32[n] y) { y = %s }"
    for call in ("CastLike<saturate=0>(x, z)", 'Cast<to=6,round_mode="down">(x)'):
        ops = converts(parse(text % call, 24), 11, expected=lambda x, z: [x.astype(np.int32)])
        assert ops == ["Cast"]
    model = binary("y = BitCast<to=12>(x)", "int32", 26, result="uint32")
    assert converts(model, 11, all_pairs("int32")) == ["Cast"]


def test_infinity_saturates_in_float8():
    model = binary("e = Cast<to=18>(x) y = Cast<to=1>(e)", "float32", 24)
    assert converts(model, 21, all_pairs("float32")) == ["Clip", "Cast", "Cast"]


@pytest.mark.parametrize(
    ("model", "goal", "reason", "lowest"),
    [
        (binary("y = Mod<fmod=1>(x, z)", "float32"), 9, "only integers", 10),
        (binary("y = Equal(x, z)", "string", result="bool"), 11, "string", 19),
        (binary("y = Add(x, z)", "bfloat16"), 11, "bfloat16", 13),
        (binary("y = Cast<to=17>(x)", "float32", result="float8e4m3fn"), 11, "float8", 19),
        (binary("y = BitCast<to=6>(x)", "float32", 26, "int32"), 13, "only integers", 26),
        (binary("y = Max(x, z)", "float32"), 7, "one shape", 8),
        (binary("a = ArgMax(z) y = CumSum(x, a)", "float32"), 10, "'axis' must be constant", 11),
        (binary("y = Erf(x)", "int32", 9), 13, "int32", None),
    ],
)
def test_refusals(model, goal, reason, lowest):
    refuses(model, goal, reason, lowest)
