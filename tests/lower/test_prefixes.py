"""CumProd, LogCumSumExp and Bernoulli."""

import numpy as np
import pytest

from formula_support import Case, normal
from graphs import fix, parse, run


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
@pytest.mark.parametrize("lengths", [[1], [8], [9], [2, 37]])
def test_cumulative_product(exclusive, reverse, lengths):
    runs = [[normal(2, n, 3), -2] for n in lengths]
    case = Case("CumProd", 26, *runs, constant=[1], exclusive=exclusive, reverse=reverse)
    case.check(9, 11, atol=0)


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f2", "f8"])
def test_cumulative_product_types(dtype):
    inputs = [np.arange(2, 8).astype(dtype), 0]
    Case(
        "CumProd",
        26,
        inputs,
        constant=[1],
        exclusive=1,
        formula=lambda x, _: np.cumprod([1, *x[:-1]]).astype(dtype),
    ).check()


@pytest.mark.parametrize("reverse", [0, 1])
def test_product_stays_zero_however_large_the_later_factors(reverse):
    x = np.float32([3, 0, *[1e20] * 9, np.inf, 1])[:: -1 if reverse else 1]
    Case("CumProd", 26, [x, 0], constant=[1], reverse=reverse).check(9, 11)


def test_axis_chosen_at_run_time_is_refused():
    Case("CumProd", 26, [normal(2, 3), 0]).refuses("axis must be constant")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_log_cumulative_sum_is_stable(dtype):
    inf = np.inf
    special = [[-inf, -inf, -900, -901, 900], [1, inf, inf, -inf, np.nan], [np.nan, inf, 0, 0, 0]]
    runs = [[np.array(special, dtype)], [normal(3, 70, dtype=dtype)], [normal(3, 0, dtype=dtype)]]
    case = Case(
        "LogCumSumExp", 29, *runs, axis=-1, formula=lambda x: np.logaddexp.accumulate(x, -1)
    )
    case.check(9, 11)


@pytest.mark.parametrize("goal", [9, 13])
def test_bernoulli_draws_one_with_the_given_chance(goal):
    model = parse("(float[n, 3] p) => (bool[n, 3] y) { y = Bernoulli<dtype=9, seed=1.0>(p) }", 22)
    fixed = fix(model, opset=goal)
    assert "Bernoulli" not in fixed.ops
    (draws,) = run(fixed.model, {"p": np.tile(np.float32([0, 0.2, 1]), (10000, 1))})
    assert list(draws.mean(0)) == [0, pytest.approx(0.2, abs=0.02), 1]
