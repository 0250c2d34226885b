"""The distinct values of a tensor."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast, full, narrow, rank, reshape, size, sizes
from onnxfix.torch._symbolics._positions import (
    ascending,
    count_along,
    extended,
    flatten,
    is_float,
    replacement,
    true_positions,
    widened,
    with_axis,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

Triple = tuple[Value, Value, Value]


def starts_a_run(g: Builder, x: Value, axis: int) -> Value:
    """Say of each element whether it is the first along the axis, or unlike the one before."""
    changes = ~g.op("Equal", narrow(g, x, axis, 1), narrow(g, x, axis, 0, -1))
    first = full(g, sizes(g, narrow(g, x, axis, 0, 1)), True, torch.bool)
    return g.op("Concat", first, changes, axis=axis).known_as(x.shape or ())


def _runs(g: Builder, x: Value, axis: int) -> Triple:
    """Return one slice of each run of equal slices, each slice's run, and the runs' lengths."""
    flags = starts_a_run(g, widened(g, x), axis)
    others = [other for other in range(rank(x)) if other != axis]
    if others:
        flags = g.op("ReduceSum", cast(g, flags, torch.int64), others, keepdims=0) > 0
    starts = true_positions(g, flags)
    ends = narrow(g, extended(g, starts, 0, 1, size(g, x, axis)), 0, 1)
    return g.op("Gather", x, starts, axis=axis), count_along(g, flags, 0) - 1, ends - starts


@symbolic("unique_consecutive")
def unique_consecutive(
    g: Builder, x: Value, _inverse: bool, _counts: bool, dim: int | None
) -> Triple:
    values, inverse, counts = _runs(g, *with_axis(g, x, dim))
    return values, reshape(g, inverse, sizes(g, x)) if dim is None else inverse, counts


@symbolic("unique_dim_consecutive")
def unique_dim_consecutive(g: Builder, x: Value, dim: int, *_wanted: bool) -> Triple:
    return _runs(g, *with_axis(g, x, dim))


@replacement("_unique2")
def unique(g: Builder, x: Value, *_options: bool) -> Triple:
    # ONNX's Unique takes few types, and has no rule for NaN, of which torch keeps each.
    ordered, order = ascending(g, flatten(g, x), 0)
    values, inverse, counts = _runs(g, ordered, 0)
    return values, reshape(g, g.op("ScatterElements", inverse, order, inverse), sizes(g, x)), counts


@replacement("_unique")
def unique_without_counts(g: Builder, x: Value, *_options: bool) -> Any:
    return unique(g, x)[:2]


@replacement("unique_dim")
def unique_dim(g: Builder, x: Value, dim: int, *_options: bool) -> Triple:
    data, axis = with_axis(g, widened(g, x) if is_float(x) else cast(g, x, torch.int64), dim)
    _, first, inverse, counts = g.op("Unique", data, axis=axis, sorted=1, outputs=4)
    return g.op("Gather", x, first.known_as((None,)), axis=axis), inverse, counts
