"""The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function."""

from __future__ import annotations

import functools
import math
import operator
from fractions import Fraction
from typing import Any

import torch

from onnxfix.torch._symbolics._approximation import fitted, horner
from onnxfix.torch._symbolics._common import Unsupported, rank, unsqueeze
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import is_double, narrowed, patched, working
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

# From here on, the asymptotic series reach the precision of float64.
LARGE = 10


@functools.cache
def _bernoulli(n: int) -> Fraction:
    earlier = sum((math.comb(n + 1, k) * _bernoulli(k) for k in range(n)), Fraction(0))
    return -earlier / (n + 1) if n else Fraction(1)


def _even_bernoulli(like: Value) -> list[tuple[int, float]]:
    """Return as many of the numbers B2, B4, ... as the series need, with their indices."""
    return [(n, float(_bernoulli(n))) for n in range(2, 16 if is_double(like) else 8, 2)]


def _shifts(like: Value) -> int:
    """Return how far an argument is raised by recurrence before a series takes over."""
    return LARGE if is_double(like) else 6


def stirling_remainder(x: Value) -> Value:
    """Return ``lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2`` for a large ``x``."""
    return horner(1 / (x * x), [b / (n * (n - 1)) for n, b in _even_bernoulli(x)]) / x


def _lgamma_without_zeros(log_x: torch.Tensor) -> torch.Tensor:
    x = log_x.exp()
    return torch.lgamma(x) / ((x - 1) * (x - 2))


def lgamma_above_1(g: Builder, excess: Value) -> Value:
    """Return ``lgamma(1 + excess)`` up to LARGE, keeping the digits near its zeros at 1 and 2."""
    rest = fitted(g.op("Log", excess + 1), _lgamma_without_zeros, 0, math.log(LARGE))
    return excess * (excess - 1) * rest


def lgamma_of_positive(g: Builder, x: Value) -> Value:
    log_x, is_small = g.op("Log", x), x < 1
    near = lgamma_above_1(g, where(g, is_small, x, x - 1)) - where(g, is_small, log_x, 0)
    far = (x - 0.5) * (log_x - 1) + (stirling_remainder(x) + (math.log(2 * math.pi) - 1) / 2)
    return where(g, x < LARGE, near, far)


def _from_whole(g: Builder, x: Value) -> Value:
    return x - g.op("Round", x)


def _lgamma(g: Builder, x: Value) -> Value:
    magnitude, offset = g.op("Abs", x), g.op("Abs", _from_whole(g, x))
    positive = lgamma_of_positive(g, magnitude)
    log_sine = g.op("Log", g.op("Sin", offset * math.pi))
    reflected = math.log(math.pi) - log_sine - g.op("Log", magnitude) - positive
    return where(g, x < 0, where(g, offset > 0, reflected, math.inf), positive)


@symbolic("lgamma", "special_gammaln")
@narrowed
def lgamma(g: Builder, x: Value) -> Value:
    return _lgamma(g, working(g, x))


@symbolic("mvlgamma", "special_multigammaln")
@narrowed
def mvlgamma(g: Builder, x: Value, p: int) -> Value:
    last = rank(x)
    terms = _lgamma(g, unsqueeze(g, working(g, x), last) - [k / 2 for k in range(p)])
    return g.op("ReduceSum", terms, [last], keepdims=0) + p * (p - 1) * math.log(math.pi) / 4


@symbolic("digamma", "special_digamma", "special_psi")
@narrowed
def digamma(g: Builder, x: Value) -> Value:
    x = working(g, x)
    start = where(g, x < 0, 1 - x, x)
    far = start + _shifts(x)
    inverse_square = 1 / (far * far)
    series = inverse_square * horner(inverse_square, [b / n for n, b in _even_bernoulli(x)])
    steps = (1 / (start + k) for k in reversed(range(_shifts(x))))
    positive = g.op("Log", far) - functools.reduce(operator.add, steps, 0.5 / far + series)
    offset = _from_whole(g, x)
    cosine = g.op("Sin", (0.5 - g.op("Abs", offset)) * math.pi)
    reflected = positive - math.pi * cosine / g.op("Sin", offset * math.pi)
    negative = where(g, equals(g, offset, 0), math.nan, reflected)
    return patched(g, positive, (x < 0, negative), (equals(g, x, 0), -1 / x))


def _zeta_of_positive(g: Builder, s: Value, q: Value) -> Value:
    """Sum the first terms, and the rest by Euler and Maclaurin's formula."""
    minus_s, far = -s, q + _shifts(q)
    rising, series = s / far, far / (s - 1) + 0.5
    for n, b in _even_bernoulli(q):
        series = series + rising * (b / math.factorial(n))
        rising = rising * ((s + (n - 1)) / far) * ((s + n) / far)
    # The power is taken in halves, since the whole may underflow where the sum does not.
    root = g.op("Pow", far, minus_s * 0.5)
    rest = where(g, equals(g, root, 0), 0, root * series * root)
    terms = (g.op("Pow", q + k, minus_s) for k in reversed(range(_shifts(q))))
    return functools.reduce(operator.add, terms, rest)


def _zeta(g: Builder, s: Value, q: Value) -> Value:
    is_negative, floor = q < 0, g.op("Floor", q)
    above = _zeta_of_positive(g, s, where(g, is_negative, q - floor, q))
    # The terms with negative bases are the difference of two more such sums.
    sign = where(g, equals(g, g.op("Floor", s / 2) * 2, s), g.constant(1, s.dtype), -1)
    nearest, beyond = (_zeta_of_positive(g, s, start) for start in (floor + 1 - q, 1 - q))
    is_whole = equals(g, g.op("Floor", s), s)
    negative = where(g, is_whole, above + sign * nearest - sign * beyond, math.nan)
    return patched(
        g,
        above,
        (is_negative, negative),
        (~(q > 0) & equals(g, q, floor), math.inf),
        ((s < 1) | ((q > 1) & (equals(g, q, math.inf) | equals(g, s, math.inf))), math.nan),
        (equals(g, s, 1), math.inf),
    )


@symbolic("special_zeta")
@narrowed
def zeta(g: Builder, s: Any, q: Any) -> Value:
    return _zeta(g, working(g, s), working(g, q))


@symbolic("polygamma", "special_polygamma")
@narrowed
def polygamma(g: Builder, n: Any, x: Value) -> Value:
    if not isinstance(n, int):
        raise Unsupported("the order is computed as the model runs; make it a constant")
    if n == 0:
        return digamma(g, x)
    x = working(g, x)
    order = g.constant(n + 1, x.dtype)
    if n > 1:
        factorial = torch.tensor(n + 1, dtype=torch.float64).lgamma().exp().item()
        return _zeta(g, order, x) * (factorial if n % 2 else -factorial)
    is_reflected = x < 0.5
    positive = _zeta_of_positive(g, order, where(g, is_reflected, 1 - x, x))
    # Like torch, this rounds pi * x, which leaves the poles below 0 finite.
    sine = g.op("Sin", x * math.pi)
    return where(g, is_reflected, math.pi**2 / (sine * sine) - positive, positive)
