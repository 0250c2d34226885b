"""Division with Python's rounding. ONNX's Div truncates, and PyTorch's exporters forget that."""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._elements import (
    as_floats,
    equals,
    is_float,
    promoted,
    truncated,
    where,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

# Despite its name, floor_divide rounded towards zero before torch 1.13.
_TRUNCATES = tuple(map(int, torch.__version__.split(".")[:2])) < (1, 13)


@symbolic("div")
def div(g: Builder, x: Any, y: Any, *, rounding_mode: str | None = None) -> Any:
    return NotImplemented if rounding_mode is None else divide(g, x, y, rounding_mode=rounding_mode)


@symbolic("divide", "true_divide")
def divide(g: Builder, x: Any, y: Any, *, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return _floored(g, x, y)
    if rounding_mode is None:
        return g.op("Div", *as_floats(g, x, y))
    return truncated(g, g.op("Div", *promoted(g, x, y)))


@symbolic("floor_divide")
def floor_divide(g: Builder, x: Any, y: Any) -> Value:
    return divide(g, x, y, rounding_mode="trunc" if _TRUNCATES else "floor")


@symbolic("floordiv", only=TORCHSCRIPT)
def _floored(g: Builder, dividend: Any, divisor: Any) -> Value:
    x, y = promoted(g, dividend, divisor)
    if not is_float(x):
        return floor_of_integers(g, x, y)
    if _divides_exactly(divisor):
        return g.op("Floor", x / y)
    # Floor(x / y) is one too high where the quotient was rounded up to a whole, as in 1 // 0.1.
    rest = g.op("Mod", x, y, fmod=1)
    whole = g.op("Round", (x - rest) / y)
    floored = where(g, _is_short(g, rest, y), whole - 1, whole)
    return where(g, equals(g, y, 0), x / y, floored)


def floor_of_integers(g: Builder, x: Value, y: Value) -> Value:
    """The core drops the remainder where it proves that no operand is negative."""
    return (x - g.op("Mod", x, y)) / y


@symbolic("remainder")
def remainder(g: Builder, dividend: Any, divisor: Any) -> Value:
    x, y = promoted(g, dividend, divisor)
    if not is_float(x):
        return g.op("Mod", x, y)
    if _divides_exactly(divisor):
        return x - g.op("Floor", x / y) * y
    rest = g.op("Mod", x, y, fmod=1)
    return where(g, _is_short(g, rest, y), rest + y, rest)


@symbolic("fmod")
def fmod(g: Builder, dividend: Any, divisor: Any) -> Value:
    x, y = promoted(g, dividend, divisor)
    # With fmod, onnxruntime takes integers through floating point.
    return g.op("Mod", x, y, fmod=1) if is_float(x) else x - x / y * y


@symbolic("trunc", "fix")
def trunc(g: Builder, x: Value) -> Value:
    return truncated(g, x)


@symbolic("frac")
def frac(g: Builder, x: Value) -> Value:
    return x - truncated(g, x)


def _divides_exactly(divisor: Any) -> bool:
    return not isinstance(divisor, Value) and abs(math.frexp(divisor)[0]) == 0.5


def _is_short(g: Builder, rest: Value, divisor: Value) -> Value:
    """Say whether truncation left a remainder of the other sign than the divisor's."""
    return g.op("Sign", rest) * divisor < 0
