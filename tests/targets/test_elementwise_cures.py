"""Formulas for arithmetic, rounding, powers, trigonometry and activations."""

import math

import numpy as np
import pytest

from graphs import parse, run
from target_support import cured, declined, limit, only, refusing, without

POOR = "Add Sub Mul Div Relu Clip Sigmoid Tanh Exp Log Sqrt Floor"
CHOOSING = "Add Sub Mul Div Exp Sqrt Cast Where Greater Less Equal"
TYPES = {
    "float": "f4",
    "double": "f8",
    "float16": "f2",
    "int32": "i4",
    "int64": "i8",
    "uint8": "u1",
}


def samples(dtype="float", special=(np.inf, -np.inf, np.nan)):
    """Every magnitude of the type in both signs, ties and their neighbours, and special values."""
    kind = np.dtype(TYPES[dtype])
    rng = np.random.default_rng(0)
    if kind.kind != "f":
        info = np.iinfo(kind)
        edges = np.array([info.min, info.max, 0, 1, 2], kind)
        return np.concatenate([edges, rng.integers(info.min, info.max, 50, kind)])
    info = np.finfo(kind)
    spread = np.exp2(np.linspace(info.minexp, info.maxexp - 0.01, 400))
    ties = np.array([0.25, 0.5, 1, 1.5, 2, 2.5, 2.0**info.nmant - 0.5, 2.0**info.nmant + 1], kind)
    near = [np.nextafter(ties, kind.type(side)) for side in (0, np.inf)]
    sizes = np.concatenate([spread, ties, *near, rng.uniform(0, 4, 200), [0, 20, 89, info.max]])
    return np.concatenate([sizes, -sizes, special]).astype(kind)


def unary(body, opset=17, dtype="float", **weights):
    return parse(f"({dtype}[n] x) => ({dtype}[n] y) {{ y = {body} }}", opset, **weights)


def binary(body, opset=17, dtype="float"):
    return parse(f"({dtype}[n, 1] x, {dtype}[m] z) => ({dtype}[n, m] y) {{ y = {body} }}", opset)


def pairs(x):
    return {"x": x[::7, None], "z": x[::-5].copy()}


def keeps(model, target, feeds, change="decompose", rtol=0.0, atol=0.0):
    return cured(model, target, change, feeds=feeds, rtol=rtol, atol=atol)


@pytest.mark.parametrize("opset", [11, 19])
@pytest.mark.parametrize("operators", [POOR, CHOOSING])
@pytest.mark.parametrize("op", ["Abs", "Neg", "Ceil", "Round", "Sign", "Reciprocal", "LeakyRelu"])
def test_simple_functions_keep_every_bit(op, operators, opset):
    keeps(unary(f"{op}(x)", opset), only(operators), {"x": samples()})


@pytest.mark.parametrize(
    ("op", "operators", "dtype"),
    [
        ("Abs", "Max Mul", "int64"),
        ("Abs", "Where Less Mul", "int32"),
        ("Abs", "Identity", "uint8"),
        ("Abs", POOR, "float16"),
        ("Neg", "Mul", "int64"),
        ("Neg", "Sub", "int32"),
        ("Sign", "Clip", "int64"),
        ("Sign", "Clip", "uint8"),
        ("Sign", CHOOSING, "int32"),
        ("Floor", "Ceil Mul", "float"),
        ("Floor", CHOOSING, "float"),
        ("Floor", CHOOSING, "double"),
        ("Round", POOR, "float16"),
        ("Round", POOR, "double"),
        ("Relu", "Max", "float"),
        ("Relu", "Clip", "float"),
        ("Relu", CHOOSING, "int32"),
        ("LeakyRelu", "PRelu", "float"),
        ("Identity", "Mul", "float"),
        ("Identity", "Reshape", "uint8"),
        ("Identity", "Cast", "int64"),
    ],
)
def test_each_way_keeps_every_bit(op, operators, dtype):
    keeps(unary(f"{op}(x)", 18, dtype), only(operators), {"x": samples(dtype)})


def softplus(x):
    return np.logaddexp(x, 0)


@pytest.mark.parametrize("dtype", ["float", "float16"])
@pytest.mark.parametrize(
    ("op", "reference", "operators"),
    [
        ("Acos", np.arccos, POOR),
        ("Acosh", np.arccosh, POOR),
        ("Asin", np.arcsin, POOR),
        ("Asinh", np.arcsinh, POOR),
        ("Atan", np.arctan, POOR),
        ("Atanh", np.arctanh, POOR),
        ("Erf", np.vectorize(math.erf), POOR),
        ("Cosh", np.cosh, POOR),
        ("Sinh", np.sinh, POOR),
        ("Softplus", softplus, POOR),
        ("Tan", np.tan, "Sin Cos Div"),
        ("Tanh", np.tanh, CHOOSING + " Abs Clip"),
        ("Sigmoid", lambda x: np.exp(-softplus(-x)), CHOOSING),
    ],
)
def test_functions_are_accurate_at_every_magnitude(op, reference, operators, dtype):
    x = samples(dtype)
    fixed = cured(unary(f"{op}(x)", 13, dtype), only(operators + " Cast"), "decompose", rtol=2e-3)
    with np.errstate(all="ignore"):
        expected = reference(x.astype("f8")).astype(x.dtype)
    info = np.finfo(x.dtype)
    (actual,) = run(fixed.model, {"x": x})
    np.testing.assert_allclose(actual, expected, rtol=8 * info.eps, atol=info.tiny)


@pytest.mark.parametrize(
    ("body", "operators"),
    [
        ("Elu(x)", POOR),
        ("Selu(x)", POOR),
        ("Selu<alpha = 2.0, gamma = 0.5>(x)", "Elu Mul"),
        ("Celu<alpha = 2.0>(x)", POOR),
        ("HardSigmoid<alpha = 0.3>(x)", POOR),
        ("HardSwish(x)", POOR),
        ("Mish(x)", POOR),
        ("Softsign(x)", POOR),
        ('Gelu<approximate = "tanh">(x)', POOR),
        ("Sigmoid(x)", "Tanh Mul Add"),
        ("Tanh(x)", "Sigmoid Mul Add"),
        ("Cos(x)", "Sin Mul Add"),
        ("Sqrt(x)", "Pow"),
        ("Exp(x)", "Pow"),
        ("Reciprocal(x)", "Pow"),
    ],
)
def test_activations_keep_finite_results(body, operators):
    x = samples(special=())
    x = x[np.abs(x) < 1e38]
    keeps(unary(body, 20), only(operators), {"x": x}, rtol=1e-5, atol=1e-6)


def test_elu_gets_the_only_alpha_that_the_target_has():
    model = unary("Elu<alpha = 0.3>(x)", 7)
    fixed = keeps(model, refusing("Elu", "alpha != 1"), {"x": samples()}, atol=1e-7)
    assert "Elu" in fixed.ops


@pytest.mark.parametrize(("operators", "nan"), [(POOR, ()), (CHOOSING, (np.nan,))])
@pytest.mark.parametrize(
    "body",
    [
        "ThresholdedRelu<alpha = 1.5>(x)",
        "ThresholdedRelu<alpha = -0.5>(x)",
        "Shrink(x)",
        "Shrink<lambd = 1.5, bias = 1.5>(x)",
        "Shrink<lambd = 1.0, bias = 0.3>(x)",
    ],
)
def test_thresholds_fall_on_the_same_side(body, operators, nan):
    keeps(unary(body, 11), only(operators), {"x": samples(special=(np.inf, -np.inf, *nan))})


@pytest.mark.parametrize("opset", [8, 13])
@pytest.mark.parametrize("op", ["Sum", "Mean", "Max", "Min"])
def test_many_operands_become_pairs(op, opset):
    model = parse(
        f"(float[n, 3] x, float[3] z) => (float[n, 3] y) {{ y = {op}(x, z, w) }}", opset, w=(1,)
    )
    cured(model, refusing(op, "len(ins) > 2"), "decompose")


@pytest.mark.parametrize("op", ["Max", "Min"])
@pytest.mark.parametrize(
    ("operators", "dtype", "special"),
    [
        ("Max Min Mul", "float", (np.inf, -np.inf, np.nan)),
        (CHOOSING, "float", (np.nan, np.inf, -np.inf)),
        (CHOOSING, "float", (np.nan,)),
        (CHOOSING, "int64", ()),
        ("Shape Expand Unsqueeze Concat ReduceMax ReduceMin", "float", (np.inf,)),
        (POOR, "float", (np.nan,)),
    ],
)
def test_extremes_lose_no_small_operand(op, operators, dtype, special):
    target = only(" ".join(set(operators.split()) - {op}))
    keeps(binary(f"{op}(x, z)", 13, dtype), target, pairs(samples(dtype, special)))


@pytest.mark.parametrize("opset", [8, 13])
@pytest.mark.parametrize(
    ("body", "bound", "op"),
    [("Max(x, c)", 0.0, "Relu"), ("Max(c, x)", [-2.0], "Clip"), ("Min(x, c)", 1.5, "Clip")],
)
def test_an_extreme_with_a_number_is_one_node(body, bound, op, opset):
    assert keeps(unary(body, opset, c=bound), only(POOR), {"x": samples()}).ops == [op]


def test_a_number_that_adds_an_axis_is_no_bound():
    model = parse("(float[n] x) => (float[1, n] y) { y = Max(x, c) }", c=[[0.0]])
    declined(model, only("Relu Clip"), "Max")


@pytest.mark.parametrize("dtype", ["float", "int32", "int64", "uint8"])
@pytest.mark.parametrize("body", ["Clip(x, c)", "Clip(x, , c)"])
def test_clip_gets_its_missing_bound(body, dtype):
    model = unary(body, 18, dtype, c=np.array(2, TYPES[dtype]))
    target = refusing("Clip", "not present(in1) or not present(in2)")
    assert keeps(model, target, {"x": samples(dtype)}, "write-clip-bounds").ops == ["Clip"]


@pytest.mark.parametrize("operators", [POOR, "Clip Max Min"])
def test_clip_with_run_time_bounds(operators):
    model = parse("(float[n] x, float a, float b) => (float[n] y) { y = Clip(x, a, b) }")
    target = only(operators, limit("Clip", "not constant(in1)"))
    for a, b in [(-1, 2), (2, -1)]:
        bounds = {"a": np.array(a, "f4"), "b": np.array(b, "f4")}
        keeps(model, target, {"x": samples(special=()), **bounds})


def test_clip_with_attributes():
    keeps(unary("Clip<min = -1.0, max = 2.0>(x)", 9), only("Max Min"), {"x": samples()})


@pytest.mark.parametrize(("op", "dtype"), [("Sub", "float"), ("Sub", "int64"), ("Add", "float")])
def test_sums_and_differences(op, dtype):
    keeps(binary(f"{op}(x, z)", 13, dtype), without(op), pairs(samples(dtype)))


def test_division_by_a_constant():
    model = unary("Div(x, c)", c=3.0)
    assert keeps(model, only("Mul"), {"x": samples()}, rtol=2e-7, atol=1e-44).ops == ["Mul"]


def test_a_quotient_that_is_rounded_keeps_its_last_bit():
    text = "(float[n] x) => (float[n] y) { q = Div(x, c)  y = Floor(q) }"
    declined(parse(text, c=41.0), only("Mul Floor"), "Div")
    keeps(parse(text, c=8.0), only("Mul Floor"), {"x": samples()})


@pytest.mark.parametrize("exponent", [0.0, 2.0, 3.0, 7.0, -1.0, -2.0, 0.5, -0.5, 1.5, 0.75, 2.2])
def test_constant_exponents(exponent):
    feeds = {"x": samples(special=(np.inf, np.nan))[1:]}
    feeds["x"] += 0.0  # the sign of a zero is not kept
    target = only(POOR + " Shape Expand")
    keeps(unary("Pow(x, c)", c=exponent), target, feeds, rtol=2e-5, atol=1e-37)


def test_negative_exponents_become_positive():
    target = refusing("Pow", "values(in1) < 0")
    fixed = keeps(unary("Pow(x, c)", c=-1.3), target, {"x": samples()}, rtol=1e-6, atol=1e-37)
    assert fixed.ops == ["Pow", "Div"]


def test_a_constant_base():
    keeps(unary("Pow(c, x)", c=10.0), only(POOR), {"x": samples()}, rtol=2e-5, atol=1e-37)


@pytest.mark.parametrize("operands", ["c, x", "x, c", "x, x"])
def test_a_power_that_is_rounded_avoids_logarithms(operands):
    text = f"(float[n] x) => (float[n] y) {{ p = Pow({operands})  y = Floor(p) }}"
    declined(parse(text, c=0.2), without("Pow"), "Pow")


def test_an_integer_power_avoids_logarithms():
    declined(binary("Pow(x, z)", 15, "int32"), without("Pow"), "Pow")


def test_an_integer_power():
    model = unary("Pow(x, c)", 15, "int64", c=3)
    keeps(model, only("Mul"), {"x": np.arange(-2000, 2000, 7)})


def test_a_run_time_power_of_any_sign():
    x = np.array([0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, 10, np.inf, np.nan], "f4")
    keeps(binary("Pow(x, z)"), without("Pow"), {"x": x[:, None], "z": x}, rtol=1e-5)


@pytest.mark.parametrize("divisor", [1.0, 2.0, -8.0, 0.25])
def test_a_float_remainder_by_a_power_of_two(divisor):
    keeps(unary("Mod<fmod = 1>(x, c)", c=divisor), only(POOR), {"x": samples(special=(np.nan,))})


@pytest.mark.parametrize("dtype", ["int16", "int32"])
@pytest.mark.parametrize("fmod", [0, 1])
def test_an_integer_remainder(fmod, dtype):
    feeds = {"x": np.arange(-9, 9, dtype=dtype)[:, None], "z": np.array([-4, -1, 3, 7], dtype)}
    keeps(binary(f"Mod<fmod = {fmod}>(x, z)", 18, dtype), without("Mod"), feeds)


@pytest.mark.parametrize(
    ("body", "dtype", "c", "operators"),
    [
        ("Div(x, c)", "float", 1e-39, "Mul"),
        ("Div(x, c)", "float", 0.0, "Mul"),
        ("Div(x, c)", "float16", 60000, "Mul"),
        ("Div(x, c)", "int32", 3, "Mul"),
        ("Div(c, x)", "float", 3, "Mul Reciprocal"),
        ("Sub(x, c)", "uint8", 3, "Add Mul"),
        ("Mod<fmod = 1>(x, c)", "float", 3, POOR),
        ("Pow(x, c)", "float", 100, POOR),
        ("Pow(x, c)", "int32", -1, "Mul Div"),
        ("Pow(c, x)", "float", -2, POOR),
        ("Pow(c, x)", "float", 0, POOR),
        ("Max(x, c)", "float", np.nan, "Clip"),
        ("Min(x, c)", "int32", 3, "Max Mul"),
        ("Shrink<lambd = -1.0>(x)", "float", 0, POOR),
        ("Shrink(x)", "int32", 0, POOR),
        ("Erf(x)", "double", 0, POOR + " Cast"),
        ("Sin(x)", "float", 0, POOR + " Cos"),
    ],
)
def test_what_would_not_be_exact_stays(body, dtype, c, operators):
    model = unary(body, 17, dtype, c=np.array(c, TYPES[dtype]))
    declined(model, only(operators), body[: min(body.index("("), (body + "<").index("<"))])


@pytest.mark.parametrize(
    "masked",
    [
        "m = Add(x, mask)",
        "m = Log(x)",
        "p = Pad(x, pads, low) m = Slice(p, one, end)",
        "s = Shape(x) f = ConstantOfShape <value = float[1] {-inf}> (s) m = Add(f, x)",
    ],
)
def test_max_is_not_multiplied_out_where_the_model_makes_infinities(masked):
    weights = {"mask": [-np.inf], "low": -np.inf, "pads": [0, 1], "one": [1], "end": [99]}
    model = parse(f"(float[n] x) => (float[?] y) {{ {masked} y = Max(m, x) }}", **weights)
    declined(model, only(POOR + " Pad Slice Shape ConstantOfShape"), "Max", simplify=False)


DROPOUT = "(float[n, 3] x) => (float[n, 3] y, bool[n, 3] m) { y, m = Dropout(x, ratio, training) }"


@pytest.mark.parametrize(("ratio", "training"), [(0.5, False), (0.0, True)])
def test_dropout_that_drops_nothing(ratio, training):
    model = parse(DROPOUT, ratio=ratio, training=training)
    cured(model, without("Dropout Identity"), "remove-dropout")


def test_dropout_in_training_stays():
    declined(parse(DROPOUT, ratio=0.5, training=True), without("Dropout"), "Dropout")


def test_an_undefined_mask_stays():
    model = parse("(float[n] x) => (float[n] y, bool[n] m) { y, m = Dropout(x) }", 10)
    declined(model, without("Dropout"), "Dropout")
