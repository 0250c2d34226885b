"""Orthogonal polynomials, by their recurrences."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._symbolics._elements import where
from onnxfix.torch._symbolics._floats import checked, is_double, narrowed, working
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

_HIGHEST_DEGREE = 512
# A degree in a tensor may be any, so that the graph has to compute all up to a bound.
_HIGHEST_VARIABLE_DEGREE = 64


class _Family(NamedTuple):
    first: Callable[[Value], Value]
    # Gives degree k + 1 from x, k, and the polynomials of degree k and k - 1.
    following: Callable[[Value, int, Value, Value], Value]
    # The factor and the offset that turn the argument into the recurrence's x.
    factor: int = 1
    offset: int = 0
    # Above this degree torch returns NaN for float32.
    limit: float = math.inf


def _chebyshev(x: Value, _k: int, last: Value, before: Value) -> Value:
    return x * last - before


_CHEBYSHEV: dict[str, Callable[[Value], Value]] = {
    "t": lambda x: x / 2,
    "u": lambda x: x,
    "v": lambda x: x - 1,
    "w": lambda x: x + 1,
}
_FAMILIES = {
    **{
        f"chebyshev_polynomial_{kind}": _Family(first, _chebyshev, 2)
        for kind, first in _CHEBYSHEV.items()
    },
    **{
        f"shifted_chebyshev_polynomial_{kind}": _Family(first, _chebyshev, 4, -2)
        for kind, first in _CHEBYSHEV.items()
    },
    "hermite_polynomial_h": _Family(
        lambda x: x, lambda x, k, q, p: x * q - 2 * k * p, 2, limit=128
    ),
    "hermite_polynomial_he": _Family(lambda x: x, lambda x, k, q, p: x * q - k * p, limit=128),
    "laguerre_polynomial_l": _Family(
        lambda x: x, lambda x, k, q, p: ((2 * k + x) * q - k * p) / (k + 1), -1, 1
    ),
    "legendre_polynomial_p": _Family(
        lambda x: x, lambda x, k, q, p: ((2 * k + 1) * x * q - k * p) / (k + 1)
    ),
}


def _evaluate(g: Builder, x: Any, n: Any, *, family: _Family) -> Value:
    x = working(g, x) * family.factor + family.offset
    is_variable = isinstance(n, Value)
    degree = _HIGHEST_VARIABLE_DEGREE if is_variable else int(n)
    if degree > _HIGHEST_DEGREE:
        raise Unsupported(f"the degree is {degree}, and at most {_HIGHEST_DEGREE} is unrolled")
    polynomials = [g.constant(1, x.dtype), family.first(x)]
    for k in range(1, degree):
        polynomials.append(family.following(x, k, polynomials[k], polynomials[k - 1]))
    if not is_variable:
        is_over = degree > family.limit and not is_double(x)
        if degree > 0 and not is_over:
            return polynomials[degree]
        fill = math.nan if is_over else degree == 0
        return g.op("Expand", g.constant(fill, x.dtype), g.op("Shape", x))
    # A fractional degree is rounded toward 0.
    n = working(g, n)
    result = where(g, n > -1, polynomials[0], 0)
    whole = g.op("Floor", n)
    for k in range(degree):
        result = where(g, whole > k, polynomials[k + 1], result)
    return checked(g, result, whole > degree)


for _name, _family in _FAMILIES.items():
    symbolic(f"special_{_name}")(narrowed(functools.partial(_evaluate, family=_family)))
