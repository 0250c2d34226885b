"""The error function's relatives, and the normal distribution's."""

from __future__ import annotations

import math

import torch

from onnxfix.torch._symbolics._approximation import fitted, log1p
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import is_double, narrowed, working
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

_ROOT_HALF = math.sqrt(0.5)
# x in [0, inf] is mapped to 1 / (x + this), where the scaled function is close to a polynomial.
_BEND = 4.0
# In terms of w = -log(1 - x * x): where erfinv's centre ends, and the last w of a normal number.
_CENTRE, _LAST_SINGLE, _LAST_DOUBLE = 4.0, 104.0, 700.0


def _flattened_erfcx(t: torch.Tensor) -> torch.Tensor:
    x = 1 / t - _BEND
    return torch.special.erfcx(x) * (x + 0.5)


def _scaled_tail(magnitude: Value) -> Value:
    return fitted(1 / (magnitude + _BEND), _flattened_erfcx, 0, 1 / _BEND) / (magnitude + 0.5)


@symbolic("special_erfcx")
@narrowed
def erfcx(g: Builder, x: Value) -> Value:
    x = working(g, x)
    tail = _scaled_tail(g.op("Abs", x))
    return where(g, x < 0, 2 * g.op("Exp", x * x) - tail, tail)


def _erfc(g: Builder, x: Value) -> Value:
    tail = _scaled_tail(g.op("Abs", x)) * g.op("Exp", -(x * x))
    return where(g, x < 0, 2 - tail, tail)


@symbolic("erfc", "special_erfc")
@narrowed
def erfc(g: Builder, x: Value) -> Value:
    return _erfc(g, working(g, x))


@symbolic("special_ndtr")
@narrowed
def ndtr(g: Builder, x: Value) -> Value:
    return _erfc(g, working(g, x) * -_ROOT_HALF) * 0.5


@symbolic("special_log_ndtr")
@narrowed
def log_ndtr(g: Builder, x: Value) -> Value:
    x = working(g, x)
    scaled = _scaled_tail(g.op("Abs", x) * _ROOT_HALF) * 0.5
    exponent = x * -0.5 * x
    return where(
        g, x < 0, g.op("Log", scaled) + exponent, log1p(g, -scaled * g.op("Exp", exponent))
    )


def _inverse_ratio(w: torch.Tensor) -> torch.Tensor:
    x = torch.sqrt(-torch.expm1(-w))
    return -torch.special.ndtri(torch.exp(-w) / (2 + 2 * x)) * _ROOT_HALF / x


def _outer_inverse_ratio(log_w: torch.Tensor) -> torch.Tensor:
    return _inverse_ratio(log_w.exp()) / (log_w / 2).exp()


def _inverse(g: Builder, x: Value, complement: Value) -> Value:
    """Return erfinv(x). The caller has ``1 - x * x`` more exactly than it follows from ``x``."""
    w = -g.op("Log", complement)
    ends = math.log(_CENTRE), math.log(_LAST_DOUBLE if is_double(x) else _LAST_SINGLE)
    outer = fitted(g.op("Log", w), _outer_inverse_ratio, *ends) * g.op("Sqrt", w)
    ratio = where(g, w < _CENTRE, fitted(w, _inverse_ratio, 0, _CENTRE), outer)
    return x * where(g, equals(g, complement, 0), math.inf, ratio)


@symbolic("erfinv", "special_erfinv")
@narrowed
def erfinv(g: Builder, x: Value) -> Value:
    x = working(g, x)
    return _inverse(g, x, (1 - x) * (1 + x))


@symbolic("special_ndtri")
@narrowed
def ndtri(g: Builder, p: Value) -> Value:
    p = working(g, p)
    return _inverse(g, 2 * p - 1, 4 * p * (1 - p)) * math.sqrt(2)
