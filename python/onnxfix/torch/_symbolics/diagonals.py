"""Diagonals and triangles of matrices."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    arange,
    cast,
    full,
    permute,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    choose,
    extended,
    flatten,
    larger,
    replacement,
    smaller,
    widened,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.indexing import nonzero
from onnxfix.torch._translating._builder import Builder, Value

# Older onnxruntime has Trilu for float32, float64 and int64 only.
_FOR_TRILU: dict[torch.dtype | None, torch.dtype] = {
    **dict.fromkeys((torch.bool, torch.uint8, torch.int8, torch.int16), torch.float32),
    torch.int32: torch.int64,
}


def _matrices_last(axes: int, first: int, second: int) -> list[int]:
    matrix = [first % axes, second % axes]
    return [*(axis for axis in range(axes) if axis not in matrix), *matrix]


def _back(g: Builder, x: Value, order: list[int]) -> Value:
    return permute(g, x, [order.index(axis) for axis in sorted(order)])


@replacement("diagonal", "diagonal_copy")
def diagonal(g: Builder, x: Value, offset: Size, first: int, second: int) -> Value:
    x, offset = permute(g, x, _matrices_last(rank(x), first, second)), as_size(g, offset)
    *batch, rows, columns = sizes(g, x)
    top, left = larger(g, -offset, 0), larger(g, offset, 0)
    length = larger(g, smaller(g, rows - top, columns - left), 0)
    sources = arange(g, length) * (columns + 1) + (top * columns + left)
    return g.op("Gather", reshape(g, x, [*batch, rows * columns]), sources, axis=len(batch))


@symbolic("linalg_diagonal")
def linalg_diagonal(g: Builder, x: Value, offset: Size, dim1: int, dim2: int) -> Value:
    return diagonal(g, x, offset, dim1, dim2)


def _with_diagonal(
    g: Builder, matrices: Value, line: Value, offset: int, dims: list[Size]
) -> Value:
    """Write ``line`` on a diagonal of matrices that broadcast to the two ``dims``."""
    rows, columns = dims
    last = rank(line) - 1
    # Above the main diagonal, element i is in row i. Below, it is in column i.
    line = extended(g, line, last, (rows if offset >= 0 else columns) - size(g, line, last))
    line = unsqueeze(g, line, last + (offset >= 0))
    is_on_it = g.op("Equal", unsqueeze(g, arange(g, rows) + offset, 1), arange(g, columns))
    return choose(g, is_on_it, line, matrices)


@symbolic("diag_embed")
def diag_embed(g: Builder, x: Value, offset: int, first: int, second: int) -> Value:
    side = size(g, x, -1) + abs(offset)
    matrices = _with_diagonal(g, cast(g, 0, x.dtype), x, offset, [side, side])
    return _back(g, matrices, _matrices_last(rank(x) + 1, first, second))


@symbolic("diagonal_scatter")
def diagonal_scatter(
    g: Builder, x: Value, src: Value, offset: int, first: int, second: int
) -> Value:
    order = _matrices_last(rank(x), first, second)
    matrices = permute(g, x, order)
    return _back(g, _with_diagonal(g, matrices, src, offset, sizes(g, matrices)[-2:]), order)


@symbolic("diag")
def diag(g: Builder, x: Value, offset: int) -> Value:
    return (diag_embed if rank(x) == 1 else diagonal)(g, x, offset, 0, 1)


@symbolic("diagflat")
def diagflat(g: Builder, x: Value, offset: int) -> Value:
    return diag_embed(g, flatten(g, x), offset, 0, 1)


@symbolic("trace")
def trace(g: Builder, x: Value) -> Value:
    dtype = x.dtype if x.dtype is None or x.dtype.is_floating_point else torch.int64
    terms = widened(g, cast(g, diagonal(g, x, 0, 0, 1), dtype))
    return cast(g, g.op("ReduceSum", terms, keepdims=0), dtype)


@symbolic("block_diag")
def block_diag(g: Builder, tensors: Sequence[Value]) -> Value:
    dtype = functools.reduce(torch.promote_types, [x.dtype or torch.float32 for x in tensors])
    blocks = [unsqueeze(g, cast(g, x, dtype), *range(2 - rank(x))) for x in tensors]
    widths = [size(g, block, 1) for block in blocks]
    bands = []
    for i, block in enumerate(blocks):
        left, right = (
            full(g, [size(g, block, 0), sum(others)], 0, dtype)
            for others in (widths[:i], widths[i + 1 :])
        )
        bands.append(g.op("Concat", left, block, right, axis=1))
    return g.op("Concat", *bands, axis=0)


def _triangle(upper: bool, g: Builder, x: Value, offset: Size) -> Value:
    data = cast(g, x, _FOR_TRILU.get(x.dtype))
    return cast(g, g.op("Trilu", data, as_size(g, offset), upper=upper), x.dtype)


def _triangle_indices(
    upper: bool,
    g: Builder,
    rows: Size,
    columns: Size,
    offset: Size,
    dtype: torch.dtype | None,
    **_storage: None,
) -> Value:
    ones = full(g, [as_size(g, rows), as_size(g, columns)], True, torch.bool)
    indices = permute(g, nonzero(g, _triangle(upper, g, ones, offset)), [1, 0])
    return cast(g, indices, dtype or torch.int64)


for _name, _upper in (("triu", True), ("tril", False)):
    symbolic(_name)(functools.partial(_triangle, _upper))
    symbolic(f"{_name}_indices")(functools.partial(_triangle_indices, _upper))
