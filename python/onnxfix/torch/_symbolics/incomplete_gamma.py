"""The regularised incomplete gamma functions, P and Q, in a fixed number of steps."""

from __future__ import annotations

import math

import numpy as np

from onnxfix.torch._symbolics._approximation import exp_excess, log1p
from onnxfix.torch._symbolics._common import rank, unsqueeze
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import is_double, narrowed, patched, power, working
from onnxfix.torch._symbolics._matrices import reduce, squeeze
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.gamma import (
    LARGE,
    lgamma_above_1,
    lgamma_of_positive,
    stirling_remainder,
)
from onnxfix.torch._translating._builder import Builder, Value


def _by_series(g: Builder, a: Value, x: Value, log_gamma: Value) -> tuple[Value, Value]:
    """Return P and Q for x up to 1, from the power series of the integrand."""
    powers = [float(n) for n in range(1, 19 if is_double(x) else 11)]
    factors = [(-1) ** n / math.factorial(int(n)) for n in powers]
    series = a * reduce(g, "ReduceSum", power(g, x, powers) * factors / (a + powers), -1)
    log_factorial = where(g, a < 1, lgamma_above_1(g, a), log_gamma + g.op("Log", a))
    exponent = a * g.op("Log", x) - log_factorial
    leading = g.op("Exp", exponent)
    lower = leading * (1 + series)
    # Q is small where a is, and must not be left over from 1.
    upper = -(exp_excess(g, exponent) + exponent) - leading * series
    return lower, where(g, exponent < -1, 1 - lower, upper)


def _density(g: Builder, a: Value, x: Value, log_gamma: Value) -> Value:
    """Return ``x**a * exp(-x) / gamma(a)``, whose three logarithms cancel for a large ``a``."""
    direct = g.op("Exp", a * g.op("Log", x) - x - log_gamma)
    log_ratio = where(g, x < a * 0.5, g.op("Log", x / a), log1p(g, (x - a) / a))
    exponent = a * exp_excess(g, log_ratio) + stirling_remainder(a)
    return where(g, a < LARGE, direct, g.op("Exp", -exponent) * g.op("Sqrt", a / (2 * math.pi)))


def _tail(g: Builder, a: Value, x: Value, log_gamma: Value) -> Value:
    """Return P if x < a, and otherwise Q, for x above 1.

    With t = x * exp(v), the integrand falls from 1 at v = 0. It is integrated by Gauss and
    Legendre's rule, up to a bound on where it has fallen by a factor of exp(-depth).
    """
    depth, count = (37, 56) if is_double(x) else (18, 24)
    gap, is_lower = x - a, x < a
    width = g.op("Sqrt", 2 * depth / x)
    wide = width + depth / x
    reach = where(g, is_lower, wide, log1p(g, wide))
    reach = g.op("Min", reach, depth / g.op("Abs", gap))
    points, weights = np.polynomial.legendre.leggauss(count)
    v = where(g, is_lower, -reach, reach) * ((points + 1) / 2).tolist()
    integrand = g.op("Exp", -(gap * v + x * exp_excess(g, v)))
    integral = reach * reduce(g, "ReduceSum", integrand * (weights / 2).tolist(), -1)
    return integral * _density(g, a, x, log_gamma)


def _incomplete(g: Builder, a: Value, x: Value, upper: bool) -> Value:
    # The terms of the sums lie along a new last axis.
    a, x = (unsqueeze(g, working(g, operand), rank(operand)) for operand in (a, x))
    log_gamma = lgamma_of_positive(g, a)
    tail = _tail(g, a, x, log_gamma)
    far = where(g, x < a, *((1 - tail, tail) if upper else (tail, 1 - tail)))
    is_at_start = equals(g, x, 0) | equals(g, a, math.inf)
    is_at_end = equals(g, a, 0) | equals(g, x, math.inf)
    is_undefined = (a < 0) | (x < 0) | (equals(g, a, 0) & ~(x > 0)) | (is_at_start & is_at_end)
    result = patched(
        g,
        far,
        (x < 1, _by_series(g, a, x, log_gamma)[upper]),
        (is_at_start, int(upper)),
        (is_at_end, int(not upper)),
        (is_undefined, math.nan),
    )
    return squeeze(g, result, -1)


@symbolic("igamma", "special_gammainc")
@narrowed
def igamma(g: Builder, a: Value, x: Value) -> Value:
    return _incomplete(g, a, x, upper=False)


@symbolic("igammac", "special_gammaincc")
@narrowed
def igammac(g: Builder, a: Value, x: Value) -> Value:
    return _incomplete(g, a, x, upper=True)
