"""Complex tensors, for which ONNX has no arithmetic.

Between operators, and as an input, output or weight, one is a real tensor with a last axis of 2.
A complex rule gets it as its two parts. Each result's parts are remembered for the next rule, so
that in a chain of rules the pairs are left unused, and dropped.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._translating._builder import ACTIVE, Builder, Example, Value

_PART_TYPES = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def part_type(dtype: Any) -> Any:
    """Return the type of a complex type's parts. Any other comes back as it is."""
    return _PART_TYPES.get(dtype, dtype)


def of_parts(example: Example) -> Example:
    return dataclasses.replace(example, result_dtypes=[*map(part_type, example.result_dtypes)])


def is_complex_type(dtype: object) -> bool:
    return isinstance(dtype, torch.dtype) and dtype.is_complex


@dataclasses.dataclass(frozen=True, eq=False)
class Complex:
    """Two parts of one shape and type. ``imag`` is None where it is known to be zero."""

    real: Value
    imag: Value | None = None
    pairs: Value | None = None

    @property
    def imag_or_zeros(self) -> Value:
        return zeros_like(self.real) if self.imag is None else self.imag

    def map(self, linear: Callable[[Value], Value]) -> Complex:
        return Complex(linear(self.real), None if self.imag is None else linear(self.imag))

    def conjugate(self) -> Complex:
        return self if self.imag is None else Complex(self.real, -self.imag)

    def __neg__(self) -> Complex:
        return self.map(Value.__neg__)

    def __add__(self, other: Complex) -> Complex:
        real = self.real + other.real
        if self.imag is None:
            return Complex(real, other.imag and _spread(other.imag, real, self.real))
        if other.imag is None:
            return Complex(real, _spread(self.imag, real, other.real))
        return Complex(real, self.imag + other.imag)

    def __sub__(self, other: Complex) -> Complex:
        if self.imag is None or other.imag is None:
            return self + -other
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Complex) -> Complex:
        if other.imag is None:
            return self.map(lambda part: part * other.real)
        if self.imag is None:
            return other * self
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)


def zeros_like(x: Value) -> Value:
    g = ACTIVE.get()
    zeros = g.op("Expand", g.cast_like(g.constant(0, x.dtype), x), g.op("Shape", x))
    return dataclasses.replace(zeros, dtype=x.dtype, shape=x.shape)


def _spread(part: Value, total: Value, other: Value) -> Value:
    """Broadcast one addend's part to the shape of the sum."""
    if other.rank == 0 or (part.shape == other.shape and None not in (part.shape or [None])):
        return part
    g = ACTIVE.get()
    return dataclasses.replace(g.op("Expand", part, g.op("Shape", total)), shape=total.shape)


def from_pairs(g: Builder, pairs: Value) -> Complex:
    last = -1 if pairs.rank is None else pairs.rank - 1
    real, imag = (g.op("Gather", pairs, position, axis=last) for position in (0, 1))
    return Complex(real, imag, pairs)


def to_pairs(g: Builder, z: Complex) -> Value:
    if z.pairs is not None:
        return z.pairs
    last = -1 if z.real.rank is None else z.real.rank
    parts = (g.op("Unsqueeze", part, [last]) for part in (z.real, z.imag_or_zeros))
    return g.op("Concat", *parts, axis=last)


def nested(function: Callable[[Any], Any], item: Any) -> Any:
    """Apply a function to an argument or a result, or to each of its items if it is a list."""
    if isinstance(item, (list, tuple)):
        return [nested(function, element) for element in item]
    return function(item)


def with_pairs(symbolic: Callable[..., Any]) -> Callable[..., Any]:
    """Make a rule of a user's symbolic, which takes and gives complex tensors as pairs."""

    def rule(g: Builder, *args: Any, **kwargs: Any) -> Any:
        def pack(item: Any) -> Any:
            return to_pairs(g, item) if isinstance(item, Complex) else item

        named = {name: nested(pack, item) for name, item in kwargs.items()}
        return symbolic(g, *nested(pack, args), **named)

    return rule
