"""Reading and writing with tensors as indices."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    arange,
    as_shape,
    cast,
    expand,
    full,
    move_axis,
    narrow,
    permute,
    product,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
    with_shape,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    broadcast,
    choose,
    count_along,
    extended,
    flatten,
    from_front,
    larger,
    like_operand,
    replacement,
    resized,
    smaller,
    squeeze,
    true_positions,
    with_axis,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.scatters import scatter_slices
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

Indices = Sequence["Value | None"]


def _is_mask(index: Value) -> bool:
    return index.dtype in (torch.bool, torch.uint8)


def _spans(indices: Indices) -> list[tuple[Value, range]]:
    """Return each index with the axes that it picks from."""
    spans, axis = [], 0
    for index in indices:
        width = rank(index) if index is not None and _is_mask(index) else 1
        if index is not None:
            spans.append((index, range(axis, axis + width)))
        axis += width
    return spans


@dataclasses.dataclass
class _Merged:
    """A tensor whose indexed axes have become one, which ``offsets`` picks from."""

    data: Value
    axis: int
    offsets: Value
    order: list[int]  # of the original axes, before they were merged
    unmerged: list[Size] | None


def _merge(g: Builder, x: Value, indices: Indices) -> _Merged:
    spans = _spans(indices)
    picked = [axis for _, axes in spans for axis in axes]
    first = spans[0][1].start
    # Indices that a slice separates put their axes first.
    axis = first if picked == list(range(first, first + len(picked))) else 0
    others = [other for other in range(rank(x)) if other not in picked]
    order = [*others[:axis], *picked, *others[axis:]]
    offsets = None
    for index, axes in spans:
        length = product([size(g, x, each) for each in axes]) if len(spans) > 1 else 0
        if _is_mask(index):
            step = true_positions(g, index)
        else:
            step = cast(g, from_front(g, index, length) if len(spans) > 1 else index, torch.int64)
        offsets = step if offsets is None else offsets * length + step
    assert offsets is not None
    data = permute(g, x, order)
    if len(picked) == 1:
        return _Merged(data, axis, offsets, order, None)
    dims, end = sizes(g, data), axis + len(picked)
    data = reshape(g, data, [*dims[:axis], product(dims[axis:end]), *dims[end:]])
    return _Merged(data, axis, offsets, order, dims)


@replacement("index", "_unsafe_index")
def index(g: Builder, x: Value, indices: Indices) -> Value:
    if not _spans(indices):
        return x
    merged = _merge(g, x, indices)
    return g.op("Gather", merged.data, merged.offsets, axis=merged.axis)


def _of_rank(g: Builder, values: Value, target: int) -> Value:
    """Add or drop leading axes of size 1."""
    surplus = rank(values) - target
    return unsqueeze(g, squeeze(g, values, *range(surplus)), *range(-surplus))


def _filled(g: Builder, x: Value, indices: Indices, values: Value) -> Value | None:
    """Return ``x`` after ``x[mask] = values``, if every place in the mask gets the same."""
    (mask, axes), *others = _spans(indices)
    trailing = rank(x) - axes.stop
    leading = (values.shape or ())[: max(rank(values) - trailing, 0)]
    if others or not _is_mask(mask) or any(length != 1 for length in leading):
        return None
    mask = unsqueeze(g, cast(g, mask, torch.bool), *range(len(axes), len(axes) + trailing))
    return choose(g, mask, squeeze(g, values, *range(len(leading))), x)


def _aligned(g: Builder, values: Value, shape: list[Size]) -> Value:
    """Give ``values`` as many axes as the places that they are written to."""
    padded = _of_rank(g, values, len(shape))
    if not 0 < rank(values) < len(shape):
        return padded
    # For ``y[:, 0] = values`` TorchScript leaves an axis for the 0, which the values lack.
    needed, given = product(shape), product(sizes(g, values))
    if isinstance(needed, int) and isinstance(given, int):
        return reshape(g, values, shape) if needed == given else padded
    dims = g.op("Where", g.op("Equal", needed, given), as_shape(g, shape), g.op("Shape", padded))
    return g.op("Reshape", values, dims, allowzero=1).known_as((None,) * len(shape))


@replacement("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(
    g: Builder, x: Value, indices: Indices, values: Value, accumulate: bool, _unsafe: bool = False
) -> Value:
    values = cast(g, values, x.dtype)
    if not _spans(indices):
        values = expand(g, _of_rank(g, values, rank(x)), sizes(g, x))
        return x + values if accumulate else values
    filled = None if accumulate else _filled(g, x, indices, values)
    if filled is not None:
        return filled
    merged = _merge(g, x, indices)
    data, axis, offsets = merged.data, merged.axis, merged.offsets
    dims = sizes(g, data)
    before, after = dims[:axis], dims[axis + 1 :]
    shape = [*before, *sizes(g, offsets), *after]
    values = _aligned(g, values, shape) if rank(offsets) > 1 else _of_rank(g, values, len(shape))
    values = expand(g, values, shape)
    if axis == 0 and not accumulate:
        result = g.op("ScatterND", data, unsqueeze(g, offsets, rank(offsets)), values)
    else:
        if offsets.rank != 1:
            values = reshape(g, values, [*before, product(sizes(g, offsets)), *after])
        result = scatter_slices(g, data, axis, offsets, values, "add" if accumulate else None)
    if merged.unmerged is not None:
        result = reshape(g, result, merged.unmerged)
    return permute(g, result, [merged.order.index(each) for each in range(rank(x))])


def _clamped(g: Builder, x: Value, indices: Indices) -> Indices:
    return [
        None if each is None else _within(g, cast(g, each, torch.int64), size(g, x, axis))
        for axis, each in enumerate(indices)
    ]


def _within(g: Builder, each: Value, length: Size) -> Value:
    return cast(g, smaller(g, larger(g, each, -length), length - 1), torch.int64)


@symbolic("_unsafe_masked_index", only=TORCHSCRIPT)
def masked_index(g: Builder, x: Value, mask: Value, indices: Indices, fill: Any) -> Value:
    return choose(g, ~mask, fill, index(g, x, _clamped(g, x, indices)))


@symbolic("_unsafe_masked_index_put_accumulate", only=TORCHSCRIPT)
def masked_index_add(g: Builder, x: Value, mask: Value, indices: Indices, values: Value) -> Any:
    return index_put(g, x, _clamped(g, x, indices), choose(g, ~mask, 0, values), True)


@replacement("masked_select")
def masked_select(g: Builder, x: Value, mask: Value) -> Value:
    x, mask = broadcast(g, x, mask)
    return g.op("Gather", flatten(g, x), true_positions(g, mask))


@symbolic("take")
def take(g: Builder, x: Value, indices: Value) -> Value:
    return g.op("Gather", flatten(g, x), indices)


@symbolic("take_along_dim")
def take_along_dim(g: Builder, x: Value, indices: Value, dim: int | None) -> Value:
    if dim is None:
        return take(g, x, flatten(g, indices))
    (data, axis), (indices, _) = with_axis(g, x, dim), with_axis(g, indices, dim)
    ranked = (None,) * rank(data)
    spread = g.op("Expand", data, resized(g, indices, axis, 1)).known_as(ranked)
    indices = g.op("Expand", indices, resized(g, data, axis, 1)).known_as(ranked)
    return like_operand(g, g.op("GatherElements", spread, indices, axis=axis), x)


def _sources(g: Builder, repeats: Value, total: Size | None) -> Value:
    """Return each position of ``repeats`` as many times as it says."""
    repeats = cast(g, repeats, torch.int64)
    total = g.op("ReduceSum", repeats, keepdims=0) if total is None else as_size(g, total)
    present = true_positions(g, repeats)
    starts = g.op("Gather", g.op("CumSum", repeats, 0) - repeats, present)
    marks = full(g, sizes(g, starts), 1, torch.int64)
    marks = g.op("ScatterElements", full(g, [total], 0, torch.int64), starts, marks)
    return g.op("Gather", present, count_along(g, marks, 0) - 1)


@replacement("repeat_interleave")
def repeat_interleave(
    g: Builder,
    x: Value,
    repeats: Size | None = None,
    dim: int | None = None,
    output_size: Size | None = None,
) -> Value:
    if repeats is None:
        return cast(g, _sources(g, x, output_size), x.dtype)
    x, axis = with_axis(g, x, dim)
    length = size(g, x, axis)
    if isinstance(repeats, Value) and repeats.shape not in ((), (1,)):
        return g.op("Gather", x, _sources(g, expand(g, repeats, [length]), output_size), axis=axis)
    count, dims = as_size(g, repeats), sizes(g, x)
    copies = expand(g, unsqueeze(g, x, axis + 1), [*dims[: axis + 1], count, *dims[axis + 1 :]])
    return reshape(g, copies, resized(g, x, axis, length * count))


@replacement("one_hot")
def one_hot(g: Builder, x: Value, num_classes: Size) -> Value:
    if isinstance(num_classes, int) and num_classes < 0:
        num_classes = g.op("ReduceMax", x, keepdims=0) + 1
    classes = arange(g, as_size(g, num_classes), x.dtype)
    return cast(g, g.op("Equal", unsqueeze(g, x, rank(x)), classes), torch.int64)


@replacement("nonzero", "argwhere")
def nonzero(g: Builder, x: Value) -> Value:
    found = g.op("NonZero", with_axis(g, cast(g, x, torch.bool), 0)[0])
    found = move_axis(g, found.known_as((max(rank(x), 1), None)), 0, 1)
    return found if x.rank else narrow(g, found, 1, 0, 0)


@symbolic("nonzero_static")
def nonzero_static(g: Builder, x: Value, size: Size, fill_value: int) -> Value:
    count = as_size(g, size)
    found = narrow(g, extended(g, nonzero(g, x), 0, count, fill_value), 0, 0, count)
    return with_shape(found, [count, rank(x)])


@symbolic("combinations", only=TORCHSCRIPT)
def combinations(g: Builder, x: Value, r: int, with_replacement: bool) -> Value:
    if r == 0:
        return narrow(g, x, 0, 0, 0)
    each = arange(g, size(g, x, 0))
    # Extend each combination so far by every later element.
    chosen = unsqueeze(g, each, 1)
    for _ in range(r - 1):
        last = narrow(g, chosen, 1, -1)
        pairs = nonzero(g, last <= each if with_replacement else last < each)
        earlier = g.op("Gather", chosen, g.op("Gather", pairs, 0, axis=1))
        chosen = g.op("Concat", earlier, narrow(g, pairs, 1, 1), axis=1)
    return g.op("Gather", x, chosen)
