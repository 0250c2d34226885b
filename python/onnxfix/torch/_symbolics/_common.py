"""What symbolics of every family need: types, sizes and changes of layout.

A size is a Python int where it is certain, and otherwise an int64 value of rank 0. Both take
``+ - *``, and a list of them is a shape wherever ``g.op`` wants one.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, Union

import torch

from onnxfix.torch._translating._builder import Builder, Value

Size = Union[int, Value]

END = 2**63 - 1


class Unsupported(Exception):
    """A symbolic has no exact form for these arguments. The message says what would work."""


def cast(g: Builder, item: Any, dtype: torch.dtype | None) -> Value:
    """Return a value or a Python number as a value, of ``dtype`` unless that is None."""
    if not isinstance(item, Value):
        return g.constant(item, dtype)
    return item if dtype in (None, item.dtype) else g.op("Cast", item, to=dtype)


def rank(x: Value) -> int:
    if x.rank is None:
        raise Unsupported("the rank of an operand is unknown; reshape it to a known rank first")
    return x.rank


def axis_of(x: Value, dim: int) -> int:
    """Count an axis from the front."""
    return dim if dim >= 0 else dim + max(rank(x), 1)


def size(g: Builder, x: Value, dim: int) -> Size:
    known = None if x.shape is None else x.shape[dim]
    if known is not None:
        return known
    return g.op("Gather", g.op("Shape", x), dim if x.rank is None else dim % x.rank)


def sizes(g: Builder, x: Value) -> list[Size]:
    return [size(g, x, dim) for dim in range(rank(x))]


def product(factors: Sequence[Size]) -> Size:
    return functools.reduce(operator.mul, factors) if factors else 1


def quotient(g: Builder, dividend: Size, divisor: Size) -> Size:
    """Divide sizes that are not negative, rounding down."""
    if isinstance(dividend, int) and isinstance(divisor, int):
        return dividend // divisor
    return g.op("Div", dividend, divisor)


def as_shape(g: Builder, dims: Sequence[Size]) -> Value:
    return g.op("Identity", list(dims))


def with_shape(value: Value, dims: Sequence[Size]) -> Value:
    """Tell later steps the sizes that ONNX's inference cannot see through computed operands."""
    return value.known_as(tuple(dim if isinstance(dim, int) else None for dim in dims))


def reshape(g: Builder, x: Value, dims: Sequence[Size]) -> Value:
    """Reshape to all of the sizes, written out: a 0 is an empty axis, and there is no -1."""
    return with_shape(g.op("Reshape", x, list(dims), allowzero=1), dims)


def expand(g: Builder, x: Value, dims: Sequence[Size]) -> Value:
    return with_shape(g.op("Expand", x, as_shape(g, dims)), dims)


def full(g: Builder, dims: Sequence[Size], fill: Any, dtype: torch.dtype | None) -> Value:
    return expand(g, cast(g, fill, dtype), dims)


def arange(g: Builder, count: Size, dtype: torch.dtype | None = None) -> Value:
    positions = g.op("Range", 0, cast(g, count, torch.int64), 1)
    return cast(g, with_shape(positions, [count]), dtype)


def unsqueeze(g: Builder, x: Value, *axes: int) -> Value:
    return g.op("Unsqueeze", x, list(axes)) if axes else x


def along(g: Builder, vector: Value, axis: int, target_rank: int) -> Value:
    """Lay a vector along one axis, so that it broadcasts against a tensor of ``target_rank``."""
    return unsqueeze(g, vector, *(a for a in range(target_rank) if a != axis % target_rank))


def permute(g: Builder, x: Value, order: Sequence[int]) -> Value:
    return x if list(order) == sorted(order) else g.op("Transpose", x, perm=list(order))


def move_axis(g: Builder, x: Value, source: int, destination: int) -> Value:
    order = list(range(rank(x)))
    order.insert(axis_of(x, destination), order.pop(source))
    return permute(g, x, order)


def narrow(g: Builder, x: Value, axis: int, start: Size, end: Size = END, step: int = 1) -> Value:
    """Return ``x[start:end:step]`` along an axis."""
    sliced = g.op("Slice", x, [start], [end], [axis], [step])
    if x.shape is None or not (isinstance(start, Value) or isinstance(end, Value)):
        return sliced
    axis %= len(x.shape)
    return sliced.known_as((*x.shape[:axis], None, *x.shape[axis + 1 :]))
