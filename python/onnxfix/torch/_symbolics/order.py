"""Sorting, and the statistics that are read from a sorted axis."""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    cast,
    move_axis,
    narrow,
    quotient,
    rank,
    size,
    unsqueeze,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    ascending,
    flatten,
    is_float,
    latest,
    like_operand,
    nan_as_infinity,
    positions,
    replacement,
    squeeze,
    top,
    widened,
    with_axis,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.distinct import starts_a_run
from onnxfix.torch._translating._builder import Builder, Value

Pair = tuple[Value, Value]

_ROUNDINGS = {"lower": "Floor", "higher": "Ceil", "nearest": "Round"}
_RANKS_ARE_DOUBLE = torch.__version__ >= "2.14"


@replacement("topk")
def topk(g: Builder, x: Value, k: Size | None, dim: int, largest: bool, _sorted: bool) -> Pair:
    data, axis = with_axis(g, x, dim)
    count = size(g, data, axis) if k is None else as_size(g, k)
    values, indices = top(g, data, axis, count, largest)
    return like_operand(g, values, x), like_operand(g, indices, x)


@replacement("sort")
def sort(g: Builder, x: Value, dim: int, descending: bool, stable: bool | None = None) -> Any:
    return topk(g, x, None, dim, descending, True)


@replacement("argsort")
def argsort(g: Builder, x: Value, dim: int, descending: bool, stable: bool | None = None) -> Any:
    return sort(g, x, dim, descending)[1]


@symbolic("msort")
def msort(g: Builder, x: Value) -> Value:
    data, axis = with_axis(g, x, 0)
    return like_operand(g, ascending(g, data, axis)[0], x)


def _picked(g: Builder, x: Value, dim: int | None, index: Value, keepdim: bool) -> Pair:
    """Return the elements at ``index``, which has size 1 along the axis, and the index."""
    data, axis = with_axis(g, x, dim)
    values = g.op("GatherElements", data, index, axis=axis)
    dropped = () if keepdim and x.rank else (axis,)
    return squeeze(g, values, *dropped), squeeze(g, index, *dropped)


def _kth_position(g: Builder, keys: Value, axis: int, k: Size) -> Value:
    return narrow(g, top(g, keys, axis, k, largest=False)[1], axis, -1)


def _numbers(g: Builder, data: Value, axis: int) -> Value:
    """Count what is not NaN."""
    return g.op("ReduceSum", cast(g, ~g.op("IsNaN", data), torch.int64), [axis])


def _first(g: Builder, flags: Value, axis: int) -> Value:
    return g.op("ArgMax", cast(g, flags, torch.float32), axis=axis)


def _order_with_nan_last(g: Builder, data: Value, axis: int) -> Value:
    _, order = ascending(g, nan_as_infinity(g, data), axis)
    if not is_float(data):
        return order
    # A second, stable sort moves NaN behind the true infinities.
    is_nan = g.op("GatherElements", g.op("IsNaN", data), order, axis=axis)
    return g.op("GatherElements", order, ascending(g, is_nan, axis)[1], axis=axis)


@symbolic("kthvalue")
def kthvalue(g: Builder, x: Value, k: Size, dim: int, keepdim: bool) -> Pair:
    data, axis = with_axis(g, x, dim)
    return _picked(g, x, dim, _kth_position(g, data, axis, as_size(g, k)), keepdim)


@symbolic("median")
def median(g: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    data, axis = with_axis(g, widened(g, x), dim)
    length = size(g, data, axis)
    index = _kth_position(g, nan_as_infinity(g, data), axis, quotient(g, length + 1, 2))
    if is_float(data):
        first_nan = _first(g, g.op("IsNaN", data), axis)
        index = g.op("Where", _numbers(g, data, axis) < length, first_nan, index)
    results = _picked(g, x, dim, index, keepdim)
    return results[0] if dim is None else results


@symbolic("nanmedian")
def nanmedian(g: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> Any:
    if not is_float(x):
        return median(g, x, dim, keepdim)
    data, axis = with_axis(g, widened(g, x), dim)
    # Division truncates, so this is 0 where all is NaN.
    middle = (_numbers(g, data, axis) - 1) / 2
    index = g.op("GatherElements", _order_with_nan_last(g, data, axis), middle, axis=axis)
    results = _picked(g, x, dim, index, keepdim)
    return results[0] if dim is None else results


@symbolic("mode")
def mode(g: Builder, x: Value, dim: int, keepdim: bool) -> Pair:
    data, axis = with_axis(g, widened(g, x), dim)
    values, order = ascending(g, data, axis)
    repeats = positions(g, values, axis) - latest(g, starts_a_run(g, values, axis), axis)
    # The first of the longest runs holds the smallest value, and ends at its last occurrence.
    end = g.op("ArgMax", cast(g, repeats, torch.int32), axis=axis)
    return _picked(g, x, dim, g.op("GatherElements", order, end, axis=axis), keepdim)


def _interpolated(g: Builder, ordered: Value, ranks: Value, interpolation: str) -> Value:
    def at(rounding: str) -> Value:
        index = cast(g, g.op(_ROUNDINGS[rounding], ranks), torch.int64)
        return g.op("GatherElements", ordered, index, axis=rank(ordered) - 1)

    if interpolation in _ROUNDINGS:
        return at(interpolation)
    low, high = at("lower"), at("higher")
    if interpolation == "midpoint":
        return high - (high - low) * 0.5
    weight = ranks - g.op("Floor", ranks)
    gap = high - low
    return g.op("Where", weight < 0.5, low + gap * weight, high - gap * (1 - weight))


def _quantile(
    g: Builder, x: Value, q: Any, dim: int | None, keepdim: bool, interpolation: str, skip_nan: bool
) -> Value:
    data, axis = with_axis(g, x, dim)
    last = rank(data) - 1
    data, q = move_axis(g, data, axis, last), cast(g, q, x.dtype)
    count = _numbers(g, data, last)
    # The type decides which way a rank such as 0.1 * 10 is rounded. Only "linear" does not care.
    dtype = torch.float64 if _RANKS_ARE_DOUBLE and interpolation != "linear" else x.dtype
    ranks = cast(g, flatten(g, q), dtype) * cast(g, g.op("Max", count - 1, 0), dtype)
    ordered, _ = ascending(g, nan_as_infinity(g, data), last)
    is_undefined = count < (1 if skip_nan else size(g, data, last))
    result = g.op("Where", is_undefined, math.nan, _interpolated(g, ordered, ranks, interpolation))
    result = move_axis(g, result, last, 0)
    if keepdim and x.rank:
        result = unsqueeze(g, result, *(range(1, rank(x) + 1) if dim is None else [axis + 1]))
    return result if q.rank else squeeze(g, result, 0)


@symbolic("quantile")
def quantile(
    g: Builder, x: Value, q: Any, dim: int | None, keepdim: bool, interpolation: str = "linear"
) -> Value:
    return _quantile(g, x, q, dim, keepdim, interpolation, skip_nan=False)


@symbolic("nanquantile")
def nanquantile(
    g: Builder, x: Value, q: Any, dim: int | None, keepdim: bool, interpolation: str = "linear"
) -> Value:
    return _quantile(g, x, q, dim, keepdim, interpolation, skip_nan=True)
