"""What operators on signals, images and volumes share: a batch axis, and arguments per axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._capturing._window_arguments import fixed_size
from onnxfix.torch._symbolics._common import Size, cast, narrow, rank, size, unsqueeze
from onnxfix.torch._translating._builder import Builder, Value


def per_axis(g: Builder, given: Any, count: int) -> list[Size]:
    """Read an argument that has an integer for each axis, or one for all of them."""
    if isinstance(given, Value) and given.rank != 0:
        length = given.shape[0] if given.shape else None
        given = [g.op("Gather", given, index) for index in range(length or count)]
    items = list(given) if isinstance(given, (list, tuple)) else [given]
    return [_as_size(g, item) for item in (items * count if len(items) == 1 else items)]


def _as_size(g: Builder, item: Any) -> Size:
    if not isinstance(item, Value):
        return int(item)
    if (fixed := fixed_size(item)) is not None:
        return fixed
    return cast(g, item if item.rank == 0 else g.op("Reshape", item, []), torch.int64)


def constants(*lists: Sequence[Size]) -> bool:
    return all(isinstance(item, int) for items in lists for item in items)


def spatial_sizes(g: Builder, x: Value, count: int) -> list[Size]:
    return [size(g, x, axis) for axis in range(-count, 0)]


def with_batch(g: Builder, x: Value, count: int) -> Value:
    """Give a lone sample with ``count`` spatial axes a batch axis."""
    return unsqueeze(g, x, 0) if x.rank == count + 1 else x


def batched_like(g: Builder, y: Value, x: Value, count: int) -> Value:
    """Take from a result the batch axis that ``with_batch`` gave to ``x``."""
    return g.op("Squeeze", y, [0]) if x.rank == count + 1 else y


def is_single_or_less(x: Value) -> bool:
    """Say whether runtimes have pools and resizes for the type. An unknown one is left to them."""
    return x.dtype in (None, torch.float32, torch.float16)


def widened(g: Builder, x: Value) -> Value:
    """Return ``x`` in a type that sums can be taken in."""
    return cast(g, x, torch.float32) if x.dtype in (torch.float16, torch.bfloat16) else x


def trailing(g: Builder, table: Value, count: int) -> Value:
    """Append ``count`` axes of size 1."""
    return unsqueeze(g, table, *range(rank(table), rank(table) + count))


def _is_zero(amount: Size) -> bool:
    return isinstance(amount, int) and amount == 0


def pad_last(
    g: Builder,
    x: Value,
    before: Sequence[Size],
    after: Sequence[Size],
    mode: str = "constant",
    fill: Value | None = None,
) -> Value:
    """Pad the last axes, one for each amount."""
    if all(map(_is_zero, (*before, *after))):
        return x
    kept = rank(x) - len(before)
    padded = g.op("Pad", x, [*[0] * kept, *before, *[0] * kept, *after], fill, mode=mode)
    if x.shape is None or constants(before, after):
        return padded
    return padded.known_as((*x.shape[:kept], *[None] * len(before)))


def crop_last(g: Builder, x: Value, before: Sequence[int], after: Sequence[int]) -> Value:
    """Cut elements off both ends of the last axes."""
    for axis, (start, rest) in enumerate(zip(before, after), rank(x) - len(before)):
        if start or rest:
            x = narrow(g, x, axis, start, -rest) if rest else narrow(g, x, axis, start)
    return x
