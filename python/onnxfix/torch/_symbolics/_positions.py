"""What the symbolics that index, order and scan have in common."""

from __future__ import annotations

import functools
import inspect
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    along,
    arange,
    axis_of,
    cast,
    full,
    rank,
    size,
    sizes,
    with_shape,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

_Function = TypeVar("_Function", bound=Callable[..., Any])
_WITH_WHERE = range(9, sys.maxsize)

# The types that hold these exactly, and that onnxruntime can order, add and scatter.
_WIDER: dict[torch.dtype | None, torch.dtype] = {
    **dict.fromkeys((torch.bool, torch.uint8, torch.int8, torch.int16), torch.int32),
    **dict.fromkeys((torch.float16, torch.bfloat16), torch.float32),
}
_MUST_BE_CONSTANT = ("dim", "dims", "keepdim", "descending", "largest", "accumulate")


def _unless_scripted_loosely(function: Callable[..., Any]) -> Callable[..., Any]:
    """Leave a node to torch where a script has lost a rank or a type, or computes an axis."""
    names = list(inspect.signature(function).parameters)[1:]

    @functools.wraps(function)
    def checked(g: Builder, *args: Any, **kwargs: Any) -> Any:
        for name, argument in (*zip(names, args), *kwargs.items()):
            for item in argument if isinstance(argument, list) else [argument]:
                if isinstance(item, Value) and (
                    None in (item.dtype, item.rank) or name in _MUST_BE_CONSTANT
                ):
                    return NotImplemented
        return function(g, *args, **kwargs)

    return checked


def replacement(*ops: str, only: str | None = None) -> Callable[[_Function], _Function]:
    """Add rows for operators that torch translates too, and leave it the nodes that only it can."""

    def add(function: _Function) -> _Function:
        symbolic(*ops, only=only, opsets=_WITH_WHERE)(_unless_scripted_loosely(function))
        return function

    return add


def is_float(x: Value) -> bool:
    return x.dtype is not None and x.dtype.is_floating_point


def widened(g: Builder, x: Value) -> Value:
    return cast(g, x, _WIDER.get(x.dtype))


def extreme(dtype: torch.dtype | None, highest: bool) -> float:
    """Return the number that no other of the type lies beyond."""
    if dtype is None or dtype.is_floating_point:
        return math.inf if highest else -math.inf
    return torch.iinfo(dtype).max if highest else torch.iinfo(dtype).min


def choose(g: Builder, condition: Value, chosen: Any, otherwise: Value) -> Value:
    """Where, in the type of ``otherwise``, whether or not onnxruntime has a kernel for it."""
    chosen = cast(g, chosen, otherwise.dtype)
    if otherwise.dtype not in (torch.bool, torch.int8, torch.int16, torch.bfloat16):
        return g.op("Where", condition, chosen, otherwise)
    result = g.op("Where", condition, widened(g, chosen), widened(g, otherwise))
    return cast(g, result, otherwise.dtype)


def flatten(g: Builder, x: Value) -> Value:
    if x.rank == 1:
        return x
    is_fixed = x.shape is not None and None not in x.shape
    return g.op("Reshape", x, [-1]).known_as((math.prod(x.shape) if is_fixed else None,))  # type: ignore[arg-type]


def broadcast(g: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    if a.shape == b.shape and None not in (a.shape or ()):
        return a, b
    ranked = (None,) * max(rank(a), rank(b))
    a = g.op("Expand", a, g.op("Shape", b)).known_as(ranked)
    return a, g.op("Expand", b, g.op("Shape", a)).known_as(ranked)


def with_axis(g: Builder, x: Value, dim: int | None) -> tuple[Value, int]:
    """Return a tensor that has the axis, and the axis. No ``dim`` means all the elements."""
    if dim is None or rank(x) == 0:
        return flatten(g, x), 0
    return x, axis_of(x, dim)


def squeeze(g: Builder, x: Value, *axes: int) -> Value:
    return g.op("Squeeze", x, list(axes)) if axes else x


def like_operand(g: Builder, result: Value, x: Value) -> Value:
    """Drop the axis that ``with_axis`` gave a 0-d operand."""
    return result if x.rank else squeeze(g, result, 0)


def resized(g: Builder, x: Value, axis: int, length: Size) -> list[Size]:
    """Return the sizes of ``x`` with another length along an axis."""
    return [length if dim == axis else size(g, x, dim) for dim in range(rank(x))]


def positions(g: Builder, x: Value, axis: int) -> Value:
    """Return each element's position along an axis, with size 1 on the other axes."""
    return along(g, arange(g, size(g, x, axis)), axis, rank(x))


def from_front(g: Builder, index: Size, length: Size) -> Size:
    """Make indices that count from the end count from the front."""
    if isinstance(index, int):
        return index if index >= 0 else length + index
    index = cast(g, index, torch.int64)
    return g.op("Where", index < 0, index + length, index)


def larger(g: Builder, a: Size, b: Size) -> Size:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else g.op("Max", a, b)


def smaller(g: Builder, a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else g.op("Min", a, b)


def as_size(g: Builder, item: Size) -> Size:
    """Return a number that a model has computed, in whichever type and rank, as a size."""
    if not isinstance(item, Value):
        return int(item)
    item = cast(g, item, torch.int64)
    return item if item.rank == 0 else g.op("Reshape", item, []).known_as(())


def as_sizes(g: Builder, items: Sequence[Size] | Value) -> list[Size]:
    if isinstance(items, Value):
        return [g.op("Gather", items, i) for i in range(len_of(items))]
    return [as_size(g, item) for item in items]


def len_of(vector: Value) -> int:
    if vector.shape is None or vector.shape[0] is None:
        raise Unsupported("the length of a list of sizes is unknown; write the list out")
    return vector.shape[0]


def count_along(g: Builder, flags: Value, axis: int) -> Value:
    """Return how many flags are set up to and including each position."""
    return g.op("CumSum", cast(g, flags, torch.int64), axis)


def true_positions(g: Builder, mask: Value) -> Value:
    """Return the offsets of a mask's true elements among all its elements."""
    found = g.op("NonZero", flatten(g, cast(g, mask, torch.bool)))
    return squeeze(g, found.known_as((1, None)), 0)


def extended(g: Builder, x: Value, axis: int, count: Size, fill: Any = 0) -> Value:
    """Append ``count`` elements along an axis."""
    if isinstance(count, int) and count == 0:
        return x
    return g.op("Concat", x, full(g, resized(g, x, axis, count), fill, x.dtype), axis=axis)


def latest(g: Builder, flags: Value, axis: int) -> Value:
    """Return the last flagged position at or before each. The first position is flagged."""
    counts = count_along(g, flags, axis)
    table = full(g, resized(g, flags, axis, size(g, flags, axis) + 1), 0, torch.int64)
    each = with_shape(
        g.op("Expand", positions(g, flags, axis), g.op("Shape", flags)), sizes(g, flags)
    )
    # Slot 0 takes the positions that are not flagged.
    table = g.op("ScatterElements", table, g.op("Where", flags, counts, 0), each, axis=axis)
    return g.op("GatherElements", table, counts, axis=axis)


def top(g: Builder, x: Value, axis: int, count: Size, largest: bool) -> tuple[Value, Value]:
    """Return the first values in sorted order, and their positions. Ties keep their order."""
    results = g.op("TopK", widened(g, x), [count], axis=axis, largest=largest, outputs=2)
    if x.shape is not None:
        length = count if isinstance(count, int) else None
        shape = (*x.shape[:axis], length, *x.shape[axis + 1 :])
        results = [result.known_as(shape) for result in results]
    return cast(g, results[0], x.dtype), results[1]


def ascending(g: Builder, x: Value, axis: int) -> tuple[Value, Value]:
    return top(g, x, axis, size(g, x, axis), largest=False)


def nan_as_infinity(g: Builder, x: Value) -> Value:
    """Runtimes do not agree on where NaN sorts."""
    return g.op("Where", g.op("IsNaN", x), math.inf, x) if is_float(x) else x
