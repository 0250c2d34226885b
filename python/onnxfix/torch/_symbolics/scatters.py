"""Scatters along one axis, where several updates may have the same target."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    along,
    axis_of,
    cast,
    expand,
    full,
    narrow,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._positions import (
    broadcast,
    choose,
    extended,
    extreme,
    flatten,
    from_front,
    is_float,
    like_operand,
    positions,
    replacement,
    resized,
    true_positions,
    widened,
    with_axis,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.searches import search
from onnxfix.torch._translating._builder import Builder, Value

_REDUCTIONS = {
    **dict.fromkeys(("add", "sum", "mean"), "add"),
    **dict.fromkeys(("multiply", "prod"), "mul"),
    **dict.fromkeys(("amax", "max"), "max"),
    **dict.fromkeys(("amin", "min"), "min"),
}
_NATIVE_EXTREMES_SINCE = 18


def _neutral(reduction: str, dtype: torch.dtype | None) -> float:
    if reduction in ("add", "mul"):
        return int(reduction == "mul")
    return extreme(dtype, highest=reduction == "min")


def _combine(g: Builder, x: Value, axis: int, index: Value, src: Value, reduction: str) -> Value:
    # Never ScatterND: onnxruntime shares its updates among threads, which race for a target.
    def scattered(data: Value, updates: Value, how: str) -> Value:
        return g.op("ScatterElements", data, index, updates, axis=axis, reduction=how)

    result = scattered(x, src, reduction)
    if reduction in ("max", "min") and is_float(x) and g.opset >= _NATIVE_EXTREMES_SINCE:
        # In onnxruntime's kernel a later number replaces a NaN. In a sum of magnitudes none does.
        total = scattered(g.op("Abs", x), g.op("Abs", src), "add")
        return g.op("Where", g.op("IsNaN", total), total, result)
    return result


def scatter_into(
    g: Builder,
    x: Value,
    axis: int,
    index: Value,
    src: Value,
    reduce: str | None,
    include_self: bool = True,
) -> Value:
    """Scatter ``src``, which has the shape of ``index``, with one of torch's reductions or none."""
    if reduce is None:
        return g.op("ScatterElements", x, index, src, axis=axis)
    reduction, data, src = _REDUCTIONS[reduce], widened(g, x), widened(g, src)
    if not include_self:
        neutral = full(g, sizes(g, index), _neutral(reduction, data.dtype), data.dtype)
        data = g.op("ScatterElements", data, index, neutral, axis=axis)
    result = _combine(g, data, axis, index, src, reduction)
    if reduce == "mean":
        counts = full(g, sizes(g, x), int(include_self), torch.int32)
        counts = _combine(g, counts, axis, index, full(g, sizes(g, index), 1, torch.int32), "add")
        counts = cast(g, counts if include_self else g.op("Max", counts, 1), data.dtype)
        # The mean of integers is rounded down.
        result = (result if is_float(x) else result - g.op("Mod", result, counts)) / counts
    return cast(g, result, x.dtype)


def scatter_slices(
    g: Builder,
    x: Value,
    axis: int,
    index: Value,
    src: Value,
    reduce: str | None,
    include_self: bool = True,
) -> Value:
    """Scatter slice ``i`` of ``src`` along an axis to slice ``index[i]``."""
    index = along(g, flatten(g, cast(g, index, torch.int64)), axis, rank(x))
    if rank(x) > 1:
        index = expand(g, index, sizes(g, src))
    return scatter_into(g, x, axis, index, src, reduce, include_self)


@replacement("scatter", "scatter_reduce")
def scatter(
    g: Builder,
    x: Value,
    dim: int,
    index: Value,
    src: Any,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    if 0 in (index.shape or ()):
        return x
    data, axis = with_axis(g, x, dim)
    index, _ = with_axis(g, cast(g, index, torch.int64), dim)
    src = cast(g, src, x.dtype)
    if src.rank == 0:
        src = expand(g, src, sizes(g, index))
    elif src.shape != index.shape or None in (src.shape or ()):
        # torch reads only the corner that the index covers.
        src = g.op("Slice", src, [0] * rank(index), g.op("Shape", index))
        src = src.known_as(index.shape or ())
    return like_operand(g, scatter_into(g, data, axis, index, src, reduce, include_self), x)


@replacement("scatter_add")
def scatter_add(g: Builder, x: Value, dim: int, index: Value, src: Value) -> Any:
    return scatter(g, x, dim, index, src, "add")


@replacement("index_reduce", "index_copy")
def index_reduce(
    g: Builder,
    x: Value,
    dim: int,
    index: Value,
    source: Value,
    reduce: str | None = None,
    include_self: bool = True,
) -> Value:
    data, axis = with_axis(g, x, dim)
    source, _ = with_axis(g, cast(g, source, x.dtype), dim)
    return like_operand(g, scatter_slices(g, data, axis, index, source, reduce, include_self), x)


@replacement("index_add")
def index_add(g: Builder, x: Value, dim: int, index: Value, source: Value, alpha: Any = 1) -> Any:
    if isinstance(alpha, Value) or alpha != 1:
        source = widened(g, source)
        source = source * cast(g, alpha, source.dtype)
    return index_reduce(g, x, dim, index, source, "add")


@replacement("index_fill")
def index_fill(g: Builder, x: Value, dim: int, index: Value, value: Any) -> Value:
    data, axis = with_axis(g, x, dim)
    index = flatten(g, index)
    nowhere = full(g, [size(g, data, axis)], False, torch.bool)
    chosen = g.op("ScatterElements", nowhere, index, full(g, sizes(g, index), True, torch.bool))
    return like_operand(g, choose(g, along(g, chosen, axis, rank(data)), value, data), x)


@symbolic("put")
def put(g: Builder, x: Value, index: Value, source: Value, accumulate: bool) -> Value:
    flat = flatten(g, x)
    index = cast(g, from_front(g, flatten(g, index), size(g, flat, 0)), torch.int64)
    result = scatter_into(g, flat, 0, index, flatten(g, source), "add" if accumulate else None)
    return reshape(g, result, sizes(g, x))


@replacement("masked_scatter")
def masked_scatter(g: Builder, x: Value, mask: Value, source: Value) -> Value:
    x, mask = broadcast(g, x, mask)
    targets = true_positions(g, mask)
    used = narrow(g, flatten(g, source), 0, 0, size(g, targets, 0))
    return reshape(g, g.op("ScatterElements", flatten(g, x), targets, used), sizes(g, x))


@symbolic("segment_reduce")
def segment_reduce(
    g: Builder,
    data: Value,
    reduce: str,
    lengths: Value | None,
    indices: Value | None,
    offsets: Value | None,
    axis: int,
    unsafe: bool,
    initial: Any,
) -> Value:
    axis, src = axis_of(data, axis), widened(g, data)
    if offsets is None:
        lengths = cast(g, lengths, torch.int64)
        starts = g.op("CumSum", extended(g, lengths, axis, 1), axis, exclusive=1)
    else:
        starts = cast(g, offsets, torch.int64)
        lengths = narrow(g, starts, axis, 1) - narrow(g, starts, axis, 0, -1)
    count, trailing = size(g, lengths, axis), list(range(axis + 1, rank(data)))
    each = expand(g, flatten(g, positions(g, data, axis)), sizes(g, data)[: axis + 1])
    # The first and the last slot take what lies outside every segment.
    slots = expand(g, unsqueeze(g, search(g, starts, each, right=True), *trailing), sizes(g, data))
    reduction = _REDUCTIONS[reduce]
    start = _neutral(reduction, src.dtype) if initial is None else initial
    totals = full(g, resized(g, src, axis, count + 2), start, src.dtype)
    totals = narrow(g, _combine(g, totals, axis, slots, src, reduction), axis, 1, -1)
    if reduce == "mean":
        divisor = unsqueeze(g, cast(g, lengths, src.dtype), *trailing)
        totals = totals / (divisor if initial is None else g.op("Max", divisor, 1))
    return cast(g, totals, data.dtype)
