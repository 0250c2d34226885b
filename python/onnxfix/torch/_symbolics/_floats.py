"""The floating-point types that matrix algorithms and special functions compute in."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Unsupported, cast
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def working(g: Builder, x: Any) -> Value:
    """Return an operand as float64 if the operator's result is that, and otherwise as float32."""
    own = getattr(x, "dtype", None)
    if own is not None and own.is_complex:
        raise Unsupported("the operand is complex; compute with its real and imaginary parts")
    result = g.result_dtype()
    dtype = result if result is not None and result.is_floating_point else own
    if dtype is None and isinstance(x, Value):
        raise Unsupported("the type of an operand is unknown; convert it with .float() first")
    return cast(g, x, torch.float64 if dtype == torch.float64 else torch.float32)


def narrowed(function: Callable[..., Value]) -> Callable[..., Value]:
    """Give the one result of a symbolic the type that it has in PyTorch."""

    @functools.wraps(function)
    def translate(g: Builder, *args: Any, **kwargs: Any) -> Value:
        result = function(g, *args, **kwargs)
        return result if result is NotImplemented else cast(g, result, g.result_dtype())

    return translate


def symbolic_if_typed(*ops: str) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Add a row that leaves operands of unknown type or rank, as in a script, to torch."""

    def add(function: Callable[..., Value]) -> Callable[..., Value]:
        @symbolic(*ops)
        @functools.wraps(function)
        def translate(g: Builder, *args: Any, **kwargs: Any) -> Any:
            if any(isinstance(x, Value) and None in (x.dtype, x.rank) for x in args):
                return NotImplemented
            return function(g, *args, **kwargs)

        return function

    return add


def is_double(x: Value) -> bool:
    return bool(x.dtype == torch.float64)


def power(g: Builder, base: Value, exponent: Any) -> Value:
    """Pow would take a Python exponent as float32, whatever the base."""
    return g.op("Pow", base, cast(g, exponent, base.dtype))


def patched(g: Builder, result: Value, *cases: tuple[Value, Any]) -> Value:
    """Replace the result where a condition holds. Of several that hold, the last one counts."""
    for condition, replacement in cases:
        result = where(g, condition, replacement, result)
    return result


def nonzero(g: Builder, divisor: Value) -> Value:
    """Replace 0 by 1, for a division whose dividend is then 0 too."""
    return where(g, equals(g, divisor, 0), 1, divisor)


def is_infinite(g: Builder, x: Value) -> Value:
    return equals(g, g.op("Abs", x), math.inf)


def checked(g: Builder, x: Value, is_violated: Value) -> Value:
    """Return ``x`` in a graph that fails as it runs, on a bad index, where the condition holds."""
    return x + g.op("Gather", g.constant([0], x.dtype), cast(g, is_violated, torch.int64))
