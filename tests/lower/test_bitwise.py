import numpy as np
import pytest

from formula_support import Case

TYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
LOGIC = {"BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or, "BitwiseXor": np.bitwise_xor}


def numbers(dtype, count=40):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.min + 1, limits.max, limits.max // 2 + 1, 0, 1], dtype)
    rest = np.random.default_rng(count).integers(limits.min, limits.max, count, dtype)
    return np.concatenate([edges, ~edges, rest])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("op", LOGIC)
def test_logic_over_the_full_range(op, dtype):
    runs = [[numbers(dtype, n)[:, None], numbers(dtype, 30)] for n in (40, 1)]
    Case(op, 18, *runs, formula=LOGIC[op]).check(9, 13)


@pytest.mark.parametrize("dtype", TYPES)
def test_not(dtype):
    Case("BitwiseNot", 18, [numbers(dtype)], formula=np.invert).check(9, 13)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("side", [0, 1])
def test_constant_mask(dtype, side):
    largest = np.iinfo(dtype).max
    for mask in (0, 6, largest, largest // 2, 15):
        inputs = [np.array([[mask]], dtype), numbers(dtype)][:: -1 if side else 1]
        fixed = Case("BitwiseAnd", 18, inputs, constant=[side], formula=np.bitwise_and).check(11)
    assert set(fixed.ops) <= {"Cast", "Mod"}


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("direction", ["LEFT", "RIGHT"])
def test_shift_by_any_amount(dtype, direction):
    amounts = np.concatenate([np.arange(67).astype(dtype), numbers(dtype, 0)])
    Case("BitShift", 28, [numbers(dtype)[:, None], amounts], direction=direction).check(9, 13)


def test_unsigned_shift_within_range_stays_until_opset_11():
    case = Case("BitShift", 28, [numbers("u4"), np.uint32(31)], constant=[1], direction="RIGHT")
    case.check(11, kept=True)
    case.check(10)


def test_unknown_direction_is_refused():
    Case("BitShift", 28, [numbers("i4")] * 2, direction="UP").refuses("direction")
