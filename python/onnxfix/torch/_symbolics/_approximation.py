"""Polynomials that stand in for smooth functions.

There are no tables of coefficients. A function is interpolated at Chebyshev's points in float64
when it is first exported, and the series is cut where the element type stops resolving it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import is_double
from onnxfix.torch._translating._builder import Builder, Value

# It maps float64 tensors, and is defined once, so that its coefficients are found again.
Reference = Callable[[torch.Tensor], torch.Tensor]

_POINTS = 64
_HIGHEST_DEGREE = 36


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate a polynomial of at least two terms, given from the constant one up."""
    result = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        result = result * x + coefficient
    return result


@functools.cache
def _coefficients(reference: Reference, low: float, high: float, double: bool) -> list[float]:
    def sample(u: np.ndarray) -> np.ndarray:
        return reference(torch.from_numpy((u * (high - low) + high + low) / 2)).numpy()

    series = np.polynomial.chebyshev.chebinterpolate(sample, _POINTS - 1)[: _HIGHEST_DEGREE + 1]
    sizes = np.abs(series)
    is_small = sizes < sizes.max() * (3e-15 if double else 1.5e-8)
    end = next((k for k in range(2, len(series)) if is_small[k : k + 2].all()), len(series))
    return [float(c) for c in np.polynomial.chebyshev.cheb2poly(series[:end])]


def fitted(x: Value, reference: Reference, low: float, high: float) -> Value:
    """Evaluate a function that is smooth between the bounds. Outside them the result is garbage."""
    centred = (x - (high + low) / 2) * (2 / (high - low))
    return horner(centred, _coefficients(reference, low, high, is_double(x)))


def log1p(g: Builder, x: Value) -> Value:
    """For a finite ``x``. The quotient makes up for what was rounded off in ``1 + x``."""
    rounded = x + 1
    return where(g, equals(g, rounded, 1), x, g.op("Log", rounded) * (x / (rounded - 1)))


def exp_excess(g: Builder, x: Value) -> Value:
    """Return ``exp(x) - 1 - x``, without its cancellation near 0."""
    series = horner(x, [1 / math.factorial(k) for k in range(2, 16 if is_double(x) else 10)])
    return where(g, g.op("Abs", x) < 0.5, x * x * series, g.op("Exp", x) - 1 - x)
