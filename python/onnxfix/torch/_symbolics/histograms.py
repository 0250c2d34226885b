"""Counting values into bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    along,
    arange,
    cast,
    full,
    narrow,
    product,
    quotient,
    rank,
    reshape,
    size,
    sizes,
)
from onnxfix.torch._symbolics._positions import as_size, extended, flatten, larger, widened
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.scatters import scatter_into
from onnxfix.torch._symbolics.searches import search
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


def _tally(g: Builder, bins: Value, count: Size, weights: Value | None) -> Value:
    """Return each bin's total weight, or without weights its int64 count."""
    weights = full(g, sizes(g, bins), 1, torch.int64) if weights is None else flatten(g, weights)
    return scatter_into(g, full(g, [count], 0, weights.dtype), 0, bins, weights, "add")


def _tally_inside(
    g: Builder, bins: Value, is_inside: Value, count: Size, weights: Value | None
) -> Value:
    bins = g.op("Where", is_inside, bins, count)
    return narrow(g, _tally(g, bins, count + 1, weights), 0, 0, -1)


@symbolic("bincount")
def bincount(g: Builder, x: Value, weights: Value | None, minlength: Size) -> Value:
    bins = cast(g, x, torch.int64)
    highest = g.op("ReduceMax", extended(g, bins, 0, 1, -1), keepdims=0)
    if weights is not None and weights.dtype != torch.float32:
        weights = cast(g, weights, torch.float64)
    return _tally(g, bins, larger(g, highest + 1, as_size(g, minlength)), weights)


def _limits(g: Builder, x: Value, given: Sequence[Any] | None, margin: float) -> list[Value]:
    """Return the outer edges, by default those of the data, moved apart if they are equal."""
    if given is None:
        low, high = (g.op(name, x, keepdims=0) for name in ("ReduceMin", "ReduceMax"))
    else:
        low, high = (cast(g, limit, x.dtype) for limit in given)
    widening = cast(g, g.op("Equal", low, high), x.dtype) * margin
    return [low - widening, high + widening]


@symbolic("histc")
def histc(g: Builder, x: Value, bins: Size, low: Any, high: Any) -> Value:
    values, bins = flatten(g, widened(g, x)), as_size(g, bins)
    low, high = cast(g, low, values.dtype), cast(g, high, values.dtype)
    # Equal limits ask for those of the data.
    is_open = g.op("Equal", low, high)
    least, most = _limits(g, values, None, margin=1)
    low, high = g.op("Where", is_open, least, low), g.op("Where", is_open, most, high)
    place = cast(g, (values - low) * cast(g, bins, values.dtype) / (high - low), torch.int64)
    place = g.op("Min", place, bins - 1)
    return cast(g, _tally_inside(g, place, (values >= low) & (values <= high), bins, None), x.dtype)


def _even_edges(g: Builder, x: Value, bins: Size, limits: Sequence[Any] | None) -> Value:
    low, high = _limits(g, x, limits, margin=0.5)
    step = (high - low) / cast(g, bins, x.dtype)
    each = arange(g, bins + 1)

    def moved(start: Value, steps: Value) -> Value:
        # Rounded once, as torch's fused multiply-add does, so that values on an edge fall alike.
        wide = [cast(g, term, torch.float64) for term in (start, step, steps)]
        return cast(g, wide[0] + wide[1] * wide[2], x.dtype)

    return g.op(
        "Where", each < quotient(g, bins + 1, 2), moved(low, each), moved(high, each - bins)
    )


def _histogram(
    g: Builder, columns: list[Value], edges: list[Value], weight: Value | None, density: bool
) -> Value:
    counts = [size(g, each, 0) - 1 for each in edges]
    cell, is_inside = g.constant(0), g.constant(True)
    for values, each, count in zip(columns, edges, counts):
        # The last bin includes its upper edge.
        cell = cell * count + g.op("Min", search(g, each, values, right=True), count) - 1
        is_inside &= (values >= narrow(g, each, 0, 0, 1)) & (values <= narrow(g, each, 0, -1))
    totals = _tally_inside(g, cell, is_inside, product(counts), weight)
    totals = reshape(g, cast(g, totals, columns[0].dtype), counts)
    if density:
        totals = totals / g.op("ReduceSum", totals, keepdims=0)
        for axis, each in enumerate(edges):
            widths = narrow(g, each, 0, 1) - narrow(g, each, 0, 0, -1)
            totals = totals / along(g, widths, axis, len(edges))
    return totals


def _edges(g: Builder, values: Value, bins: Any, limits: Sequence[Any] | None) -> Value:
    if isinstance(bins, Value) and bins.rank:
        return bins
    return _even_edges(g, values, as_size(g, bins), limits)


@symbolic("histogram")
def histogram(
    g: Builder, x: Value, bins: Any, weight: Value | None, density: bool, range: Any = None
) -> tuple[Value, Value]:
    values = flatten(g, x)
    edges = _edges(g, values, bins, range)
    return _histogram(g, [values], [edges], weight, density), edges


@symbolic("histogramdd", only=TORCHSCRIPT)
def histogramdd(
    g: Builder, x: Value, bins: Any, limits: Any, weight: Value | None, density: bool
) -> tuple[Value, list[Value]]:
    count = len(bins) if isinstance(bins, list) else size(g, x, -1)
    if not isinstance(count, int):
        raise Unsupported("the number of coordinates is dynamic; give a list of bins")
    columns = [flatten(g, g.op("Gather", x, i, axis=rank(x) - 1)) for i in range(count)]
    each_bins = bins if isinstance(bins, list) else [bins] * count
    edges = [
        _edges(g, columns[i], each_bins[i], limits and limits[2 * i : 2 * i + 2])
        for i in range(count)
    ]
    return _histogram(g, columns, edges, weight, density), edges
