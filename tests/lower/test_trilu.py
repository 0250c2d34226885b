import numpy as np
import pytest

from formula_support import Case, normal


def triangle(upper):
    return lambda x, k=0: (np.triu if upper else np.tril)(x, int(np.clip(k, -99, 99)))


@pytest.mark.parametrize("upper", [0, 1])
def test_diagonal_chosen_at_run_time(upper):
    shapes = [(2, 3, 4), (1, 5, 1), (2, 0, 3)]
    runs = [[normal(*shape), k] for shape in shapes for k in (-(2**63), -1, 0, 2, 2**63 - 1)]
    Case("Trilu", 14, *runs, upper=upper, formula=triangle(upper)).check()


@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("filler", [np.inf, -np.inf, np.nan])
def test_masked_part_is_zero_whatever_it_held(upper, filler):
    x = np.full((3, 4), filler, np.float32)
    Case("Trilu", 14, [x], upper=upper, formula=triangle(upper)).check(9, 11)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f8"])
def test_element_types(dtype):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, (4, 4))
    x = (x % 2 if dtype[0] in "?f" else x).astype(dtype)
    Case("Trilu", 14, [x, 1], constant=[1], formula=triangle(1)).check()


def test_strings_are_refused():
    Case("Trilu", 14, [np.array([["a"]], object)]).refuses("string")
