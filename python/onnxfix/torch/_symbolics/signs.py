"""Signs, comparisons and the parts of a floating-point number."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Unsupported, cast
from onnxfix.torch._symbolics._elements import (
    as_floats,
    common_dtype,
    equals,
    has_sign_bit,
    is_float,
    promoted,
    two_to_the,
    where,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_LOGICAL = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}


@symbolic("positive", only=TORCHSCRIPT)
def positive(g: Builder, x: Value) -> Value:
    return g.op("Identity", x)


@symbolic("sgn", only=TORCHSCRIPT)
def sgn(g: Builder, x: Value) -> Value:
    return x if x.dtype == torch.bool else g.op("Sign", x)


@symbolic("signbit")
def signbit(g: Builder, x: Value) -> Value:
    return x ^ x if x.dtype == torch.bool else has_sign_bit(x)


@symbolic("copysign")
def copysign(g: Builder, x: Any, y: Any) -> Value:
    x, y = as_floats(g, x, y)
    return g.op("Abs", x) * where(g, has_sign_bit(y), cast(g, -1.0, x.dtype), 1)


@symbolic("heaviside")
def heaviside(g: Builder, x: Value, at_zero: Value) -> Value:
    return where(g, equals(g, x, 0), at_zero, g.cast_like(x > 0, x))


@symbolic("fmax")
def fmax(g: Builder, x: Value, y: Value) -> Value:
    x, y = promoted(g, x, y)
    return x | y if x.dtype == torch.bool else where(g, (x < y) | ~equals(g, x, x), y, x)


@symbolic("fmin")
def fmin(g: Builder, x: Value, y: Value) -> Value:
    x, y = promoted(g, x, y)
    return x & y if x.dtype == torch.bool else where(g, (y < x) | ~equals(g, x, x), y, x)


def _is_infinity(infinity: float, g: Builder, x: Value) -> Value:
    return equals(g, x, infinity) if is_float(x) else ~equals(g, x, x)


symbolic("isposinf")(functools.partial(_is_infinity, math.inf))
symbolic("isneginf")(functools.partial(_is_infinity, -math.inf))


@symbolic("isclose")
def isclose(g: Builder, x: Value, y: Value, rtol: float, atol: float, equal_nan: bool) -> Value:
    dtype = common_dtype(x, y) if is_float(x) else torch.float32
    x, y = cast(g, x, dtype), cast(g, y, dtype)
    gap = g.op("Abs", x - y)
    close = equals(g, x, y) | ((gap <= atol + rtol * g.op("Abs", y)) & (gap < math.inf))
    return close | ~(equals(g, x, x) | equals(g, y, y)) if equal_nan else close


def _bitwise(logical: str, g: Builder, *operands: Any) -> Value:
    values = promoted(g, *operands)
    is_logical = values[0].dtype in (torch.bool, None)
    return g.op(logical if is_logical else f"Bitwise{logical}", *values)


for _word, _operator in _LOGICAL.items():
    _spellings = (f"bitwise_{_word}", f"__{_word}__", f"__i{_word}__")
    symbolic(*_spellings[: 1 if _word == "not" else 3], only=TORCHSCRIPT)(
        functools.partial(_bitwise, _operator)
    )


@symbolic("ldexp")
def ldexp(g: Builder, x: Value, exponent: Value) -> Value:
    x, exponent = as_floats(g, x, exponent)
    return x * two_to_the(g, exponent)


@symbolic("frexp")
def frexp(g: Builder, x: Value) -> tuple[Value, Value]:
    wide = _widened(g, x)
    exponent = _exponent(g, wide)
    return cast(g, wide / two_to_the(g, exponent), x.dtype), cast(g, exponent, torch.int32)


@symbolic("nextafter")
def nextafter(g: Builder, x: Value, y: Value) -> Value:
    x, y = as_floats(g, x, y)
    start, goal, kind = _widened(g, x), _widened(g, y), torch.finfo(x.dtype)
    # An infinity counts as the number after the largest.
    beyond = 2.0 ** math.frexp(kind.max)[1]
    start = where(g, start > beyond, beyond, where(g, start < -beyond, -beyond, start))
    direction = cast(g, y > x, torch.float64) - cast(g, y < x, torch.float64)
    # The spacing halves at a power of two, so look at it a little way along.
    ahead = start + direction * g.op("Abs", start) * (kind.eps / 8)
    ahead = where(g, g.op("Abs", ahead) < kind.tiny, kind.tiny, ahead)
    spacing = two_to_the(g, _exponent(g, ahead) - 1) * kind.eps
    return cast(g, where(g, equals(g, goal, goal), start + direction * spacing, goal), x.dtype)


def _widened(g: Builder, x: Value) -> Value:
    if x.dtype == torch.float64:
        raise Unsupported("taking a float64 apart needs a wider type; convert it to float32")
    return cast(g, x, torch.float64)


def _exponent(g: Builder, x: Value) -> Value:
    """Return e with 2**(e - 1) <= abs(x) < 2**e, or 0. ``x`` is a narrower float, in float64."""
    size = g.op("Abs", x)
    size = where(g, (size > 0) & (size < math.inf), size, 0.5)
    # The margin is above the logarithm's rounding, and below the spacing of float32.
    return g.op("Floor", g.op("Log", size) / math.log(2) + (1 + 1e-10))
