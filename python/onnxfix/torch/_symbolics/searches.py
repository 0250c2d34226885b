"""Finding values in sorted tensors."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    cast,
    full,
    narrow,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._positions import (
    ascending,
    count_along,
    extended,
    flatten,
    is_float,
    nan_as_infinity,
    widened,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

# Up to this many candidates, each value is compared with them all.
_FEW = 16


def _count(g: Builder, flags: Value) -> Value:
    return g.op("ReduceSum", cast(g, flags, torch.int64), [rank(flags) - 1], keepdims=0)


def _lies_after(values: Value, edges: Value, right: bool) -> Value:
    """Written so that NaN lies after everything."""
    return ~(edges > values) if right else ~(edges >= values)


def _bisect(g: Builder, edges: Value, values: Value, length: int, right: bool) -> Value:
    pick = "Gather" if edges.rank == 1 else "GatherElements"
    found = full(g, sizes(g, values), 0, torch.int64)
    # The answer is one of the `length + 1` positions from `found` on.
    while length:
        step = (length + 1) // 2
        edge = g.op(pick, edges, found + (step - 1), axis=rank(edges) - 1)
        found = g.op("Where", _lies_after(values, edge, right), found + step, found)
        length -= step
    return found


def _merge(g: Builder, edges: Value, values: Value, right: bool) -> Value:
    """Sort the values in among the edges, and count the edges before each."""
    axis = rank(edges) - 1
    length, count = size(g, edges, axis), size(g, values, axis)
    # The sort is stable, so whichever comes first here wins a tie.
    both = g.op("Concat", *((edges, values) if right else (values, edges)), axis=axis)
    _, order = ascending(g, nan_as_infinity(g, both), axis)
    passed = count_along(g, order < length if right else order >= count, axis)
    passed = g.op("ScatterElements", passed, order, passed, axis=axis)
    found = narrow(g, passed, axis, length) if right else narrow(g, passed, axis, 0, count)
    if is_float(values) and not right:
        return g.op("Where", g.op("IsNaN", values), cast(g, length, torch.int64), found)
    return found


def search(g: Builder, edges: Value, values: Value, right: bool) -> Value:
    """Return where each value goes among the edges, which are sorted along their last axis."""
    length = size(g, edges, -1)
    if not isinstance(length, int):
        found = _merge(g, edges, flatten(g, values) if edges.rank == 1 else values, right)
        return reshape(g, found, sizes(g, values))
    if not 0 < length <= _FEW:
        return _bisect(g, edges, values, length, right)
    edges = edges if edges.rank == 1 else unsqueeze(g, edges, rank(edges) - 1)
    return _count(g, _lies_after(unsqueeze(g, values, rank(values)), edges, right))


def _promoted(g: Builder, *operands: Any) -> list[Value]:
    """Give two tensors or numbers the type that torch compares them in."""
    probes = [
        torch.empty((1,) * min(rank(x), 1), dtype=x.dtype) if isinstance(x, Value) else x
        for x in operands
    ]
    dtype = torch.result_type(*probes)
    return [widened(g, cast(g, x, dtype)) for x in operands]


@symbolic("searchsorted")
def searchsorted(
    g: Builder,
    edges: Value,
    values: Any,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    if sorter is not None:
        edges = g.op("GatherElements", edges, sorter, axis=rank(edges) - 1)
    edges, values = _promoted(g, edges, values)
    found = search(g, edges, values, right or side == "right")
    return cast(g, found, torch.int32 if out_int32 else torch.int64)


@symbolic("bucketize")
def bucketize(g: Builder, values: Any, edges: Value, out_int32: bool, right: bool) -> Value:
    return searchsorted(g, edges, values, out_int32, right)


@symbolic("isin")
def isin(g: Builder, values: Any, members: Any, assume_unique: bool, invert: bool) -> Value:
    values, members = _promoted(g, values, members)
    members = flatten(g, members)
    length = size(g, members, 0)
    if isinstance(length, int) and length <= _FEW:
        found = _count(g, g.op("Equal", unsqueeze(g, values, rank(values)), members)) > 0
    else:
        # NaN equals nothing, and neither does the spare member that keeps the search in range.
        if is_float(members):
            members = g.op("Compress", members, g.op("Equal", members, members), axis=0)
            members = members.known_as((None,))
        members, _ = ascending(g, members, 0)
        place = search(g, members, values, right=False)
        nearest = g.op("Gather", extended(g, members, 0, 1), place)
        found = g.op("Equal", nearest, values) & (place < size(g, members, 0))
    return ~found if invert else found
