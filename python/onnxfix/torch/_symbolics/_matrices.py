"""Batches of matrices, for algorithms that are unrolled into a step for each row or column."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    arange,
    as_shape,
    cast,
    move_axis,
    narrow,
    rank,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import checked, is_double, working
from onnxfix.torch._translating._builder import Builder, Value

# The graph grows by 6 to 25 nodes with each step.
MOST_STEPS = 256


def known_size(x: Value, axis: int) -> int | None:
    return None if x.shape is None else x.shape[axis]


def likely_size(x: Value, axis: int) -> int | None:
    """Return the certain size, or else the example's if the exporter may merely have lost it."""
    example = x.example_shape
    known = known_size(x, axis)
    return example[axis] if known is None and example is not None else known


def fixed(g: Builder, x: Value, *axes: int, most: int = MOST_STEPS) -> tuple[Value, int]:
    """Return ``x`` in the working type, and the one size that these axes have.

    A size that is taken from the example is checked as the graph runs. The check disappears once
    the core has proved the size constant.
    """
    certain = next((n for axis in axes if (n := known_size(x, axis)) is not None), None)
    count = likely_size(x, axes[0]) if certain is None else certain
    if count is None:
        raise Unsupported(
            "the size of the matrix is dynamic, and the algorithm takes a step for each row; "
            "keep only the batch axes dynamic"
        )
    if not 0 < count <= most:
        raise Unsupported(
            f"the matrix has a side of {count}, and the algorithm is unrolled for 1 to {most}; "
            "compute the result outside the model, and pass it in or keep it as a buffer"
        )
    example, x = x.example_shape, working(g, x)
    if certain is None:
        differs = ~equals(g, cast(g, size(g, x, axes[0]), torch.int64), count)
        x = narrow(g, x, axes[0] % rank(x), 0, checked(g, g.constant(count), differs))
    shape: list[int | None] = [known_size(x, axis) for axis in range(rank(x))]
    for axis in axes:
        shape[axis] = count
    return dataclasses.replace(x, shape=tuple(shape), example_shape=example), count


def square(g: Builder, a: Value, most: int = MOST_STEPS) -> tuple[Value, int]:
    return fixed(g, a, -1, -2, most=most)


def rectangle(g: Builder, a: Value) -> tuple[Value, int, int]:
    """Fix both sizes. Only the smaller one counts steps."""
    sides = [likely_size(a, axis) or 0 for axis in (-2, -1)]
    bounds = [MOST_STEPS if side == min(sides) else side for side in sides]
    result, height = fixed(g, a, -2, most=bounds[0])
    result, width = fixed(g, result, -1, most=bounds[1])
    return result, height, width


def row(g: Builder, a: Value, index: int) -> Value:
    return g.op("Gather", a, [index], axis=rank(a) - 2)


def column(g: Builder, a: Value, index: int) -> Value:
    return g.op("Gather", a, [index], axis=rank(a) - 1)


def stacked(g: Builder, parts: Sequence[Value], axis: int) -> Value:
    return g.op("Concat", *parts, axis=axis % rank(parts[0]))


def squeeze(g: Builder, x: Value, *axes: int) -> Value:
    return g.op("Squeeze", x, [axis % rank(x) for axis in axes])


def reduce(g: Builder, name: str, x: Value, *axes: int, keepdim: bool = True) -> Value:
    # onnxruntime 1.19 has no norms of float64.
    if x.dtype == torch.float64 and name == "ReduceL1":
        return reduce(g, "ReduceSum", g.op("Abs", x), *axes, keepdim=keepdim)
    if x.dtype == torch.float64 and name == "ReduceL2":
        return g.op("Sqrt", reduce(g, "ReduceSum", x * x, *axes, keepdim=keepdim))
    # onnxruntime does not reduce an empty tensor along a negative axis.
    return g.op(name, x, [axis % rank(x) for axis in axes], keepdims=keepdim)


def transposed(g: Builder, a: Value, condition: Any = True) -> Value:
    return move_axis(g, a, -1, -2) if condition else a


def matmul(g: Builder, a: Value, b: Value) -> Value:
    return g.op("MatMul", a, b)


def transposed_product(g: Builder, a: Value, b: Value) -> Value:
    """Return ``a.mT @ b`` for small matrices."""
    if not is_double(a):
        return matmul(g, transposed(g, a), b)
    # onnxruntime 1.23 would fuse the two into an operator that it has for float32 alone.
    terms = unsqueeze(g, a, rank(a)) * unsqueeze(g, b, rank(b) - 1)
    return reduce(g, "ReduceSum", terms, -3, keepdim=False)


def positions(g: Builder, count: Size, axis: int) -> Value:
    """Return the numbers of the rows, for axis -2, or of the columns."""
    numbers = g.constant(list(range(count))) if isinstance(count, int) else arange(g, count)
    return unsqueeze(g, numbers, 1) if axis == -2 else numbers


def identity(g: Builder, height: Size, width: Size, dtype: torch.dtype | None) -> Value:
    return cast(g, equals(g, positions(g, height, -2), positions(g, width, -1)), dtype)


def triangle(g: Builder, a: Value, upper: bool, strict: bool = False) -> Value:
    rows, columns = (positions(g, size(g, a, axis), axis) for axis in (-2, -1))
    smaller, larger = (rows, columns) if upper else (columns, rows)
    return where(g, smaller < larger, a, 0) if strict else where(g, larger < smaller, 0, a)


def symmetric(g: Builder, a: Value, upper: bool) -> Value:
    """Return the symmetric matrix of which only one triangle is given."""
    return triangle(g, a, upper) + transposed(g, triangle(g, a, upper, strict=True))


def batched_like(g: Builder, x: Value, other: Value) -> Value:
    """Broadcast the batch axes of ``x`` against those of another matrix."""
    if rank(other) == 2:
        return x
    wide = g.op("Expand", x, as_shape(g, [*sizes(g, other)[:-2], 1, 1]))
    batch = (None,) * (max(rank(x), rank(other)) - 2)
    return wide.known_as((*batch, known_size(x, -2), known_size(x, -1)))


def first_failure(g: Builder, failed: Value) -> Value:
    """Return LAPACK's ``info`` for a row of conditions: the first step that failed, or 0."""
    flags = cast(g, squeeze(g, failed, -2), torch.float32)
    first = g.op("ArgMax", flags, axis=rank(flags) - 1, keepdims=0)
    anywhere = reduce(g, "ReduceMax", flags, -1, keepdim=False)
    return cast(g, first + 1, torch.int32) * cast(g, anywhere, torch.int32)
