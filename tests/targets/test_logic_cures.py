"""Boolean operators, comparisons and Where."""

import numpy as np
import pytest

from graphs import parse
from target_support import cured, declined, only, without

TRUTH = {"x": np.array([[False], [True]]), "z": np.array([False, True])}
SPECIAL = np.float32([-np.inf, -1, -0.0, 0, 0.5, 1, 3e38, np.inf, np.nan])


@pytest.mark.parametrize("opset", [9, 18])
@pytest.mark.parametrize(
    ("call", "operators", "change"),
    [
        ("And(x, z)", "Cast Add Greater", "logic-to-arithmetic"),
        ("Or(x, z)", "Cast Add Less", "logic-to-arithmetic"),
        ("Xor(x, z)", "Cast Sub Mul Greater", "logic-to-arithmetic"),
        ("Not(x)", "Cast Less", "logic-to-arithmetic"),
        ("And(x, z)", "Or Not", "decompose"),
        ("Or(x, z)", "And Xor", "decompose"),
        ("Xor(x, z)", "And Or Not", "decompose"),
        ("Not(x)", "Equal", "decompose"),
        ("Equal(x, z)", "Xor Not", "decompose"),
    ],
)
def test_truth_tables(call, operators, change, opset):
    model = parse(f"(bool[n, 1] x, bool[m] z) => (bool[n, k] y) {{ y = {call} }}", opset)
    cured(model, only(operators), change, feeds=TRUTH)


@pytest.mark.parametrize(
    ("call", "operators", "change"),
    [
        ("Greater(x, z)", "Less", "swap-comparison"),
        ("LessOrEqual(x, z)", "GreaterOrEqual", "swap-comparison"),
        ("Less(x, z)", "LessOrEqual And Not", "decompose"),
        ("Greater(x, z)", "LessOrEqual And Not", "decompose"),
        ("Equal(x, z)", "LessOrEqual And", "decompose"),
        ("Equal(x, z)", "Less Greater Cast Add", "decompose"),
        ("GreaterOrEqual(x, z)", "Less Greater Cast Add", "decompose"),
        ("IsNaN(x)", "Equal Not", "decompose"),
        ("IsNaN(x)", "Less Greater Cast Add", "decompose"),
        ("IsInf(x)", "Less Greater Cast Add", "decompose"),
    ],
)
def test_comparisons_keep_nan_and_infinity(call, operators, change):
    model = parse(f"(float[n, 1] x, float[m] z) => (bool[n, k] y) {{ y = {call} }}")
    cured(model, only(operators), change, feeds={"x": SPECIAL[:, None], "z": SPECIAL})


def test_equal_integers_need_only_an_order():
    model = parse("(int64[n] x, int64[n] z) => (bool[n] y) { y = Equal(x, z) }")
    feeds = {"x": np.int64([2**60, 2**60, -1]), "z": np.int64([2**60, 2**60 + 1, -2])}
    cured(model, only("Less Or Not"), "decompose", feeds=feeds)


def test_strings_have_no_order():
    model = parse("(string[n] x, string[n] z) => (bool[n] y) { y = Equal(x, z) }", 19)
    declined(model, without("Equal"), "Equal")


@pytest.mark.parametrize("op", ["BitwiseAnd", "BitwiseOr", "BitwiseXor"])
def test_bitwise_operators_become_arithmetic(op):
    model = parse(f"(int32[n] x, int32[n] z) => (int32[n] y) {{ y = {op}(x, z) }}", 18)
    x, z = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 50), np.int32)
    cured(model, without(op), "decompose", feeds={"x": x, "z": z})


def test_where_on_integers_is_arithmetic():
    model = parse("(bool[n, 1] c, int64[3] x, int64 z) => (int64[n, 3] y) { y = Where(c, x, z) }")
    feeds = {"x": np.int64([2**63 - 1, -(2**63), 5]), "z": np.array(-(2**62))}
    cured(model, without("Where"), "where-to-arithmetic", feeds=feeds)


@pytest.mark.parametrize("opset", [11, 18])
def test_where_by_gather_keeps_every_float(opset):
    model = parse(
        "(bool[k, 1, 1] c, float[n, 1] x, float[m] z) => (float[k, n, m] y) { y = Where(c, x, z) }",
        opset,
    )
    feeds = {"c": np.array([True, False]).reshape(2, 1, 1), "x": SPECIAL[:, None], "z": SPECIAL}
    cured(model, without("Where"), "where-to-gather", feeds=feeds)
    cured(model, without("Where"), "where-to-gather", sizes=[{"n": 0}, {"m": 0}])


@pytest.mark.parametrize("filler", [-np.inf, np.nan, -3e38, [np.inf, 2.0, -np.inf]])
def test_a_mask_with_an_infinite_constant_makes_no_nan(filler):
    model = parse(
        "(bool[n, 3] c, float[n, 3] x) => (float[n, 3] y) { y = Where(c, f, x) }", f=filler
    )
    cured(model, without("Where Gather"), "where-to-arithmetic", sizes=[{"n": 9}])


@pytest.mark.parametrize(
    "steps",
    [
        "c = Greater(x, zero)  v = Log(x)",
        "c = Greater(x, zero)  v = ReduceLogSum(x)",
        "c = Greater(x, zero)  r = Div(x, x)  v = Neg(r)",
        "bad = IsNaN(x)  c = Not(bad)  v = Identity(x)",
    ],
)
def test_a_where_that_discards_nan_is_not_multiplied_out(steps):
    model = parse(f"(float[n] x) => (float[n] y) {{ {steps}  y = Where(c, v, zero) }}", zero=0.0)
    declined(model, only("Greater Less Log Div Neg Cast Add Sub Mul"), "Where")
