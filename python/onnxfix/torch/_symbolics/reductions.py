"""Sums, moments and truth over axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    cast,
    product,
    rank,
    reshape,
    size,
)
from onnxfix.torch._symbolics._elements import (
    as_floats,
    clamp_min,
    equals,
    is_float,
    promoted,
    where,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.distances import p_norm
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


def _axes(x: Value, dim: int | Sequence[int] | None) -> list[int]:
    """No axes mean all of them, and a scalar has none whatever is asked."""
    dims = [dim] if isinstance(dim, int) else list(dim or range(rank(x)))
    return [] if x.rank == 0 else dims


def _reduce(g: Builder, name: str, x: Value, axes: list[int], keepdim: bool = False) -> Value:
    return g.op(name, x, axes, keepdims=keepdim) if axes else x


def _moments(
    root: bool, with_mean: bool, g: Builder, x: Value, *args: Any, **keywords: Any
) -> Value | tuple[Value, Value]:
    # The overloads are (unbiased), (dim, unbiased, keepdim) and (dim, *, correction, keepdim).
    if len(args) == 3:
        dim, correction, keepdim = args
    elif keywords:
        dim, correction, keepdim = args[0], keywords["correction"], keywords["keepdim"]
    else:
        dim, correction, keepdim = None, args[0], False
    if correction is None:
        correction = 1
    # Squares overflow in float16, and so may the count.
    wide = cast(g, x, torch.float32) if x.dtype == torch.float16 else x
    axes = _axes(x, dim)
    centred = wide - _reduce(g, "ReduceMean", wide, axes, keepdim=True)
    spread = _reduce(g, "ReduceMean", centred * centred, axes, keepdim)
    if isinstance(correction, Value) or correction:
        count = g.cast_like(cast(g, product([size(g, x, a) for a in axes]), None), wide)
        spread = spread * (count / clamp_min(g, count - cast(g, correction, wide.dtype), 0))
    spread = cast(g, g.op("Sqrt", spread) if root else spread, x.dtype)
    return (spread, _reduce(g, "ReduceMean", x, axes, keepdim)) if with_mean else spread


for _name in ("var", "std", "var_mean", "std_mean"):
    symbolic(_name, only=TORCHSCRIPT)(
        functools.partial(_moments, _name.startswith("std"), _name.endswith("mean"))
    )


def _truth(is_all: bool, g: Builder, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
    if not isinstance(x, Value) or x.rank is None:
        return NotImplemented
    axes = [] if dim == [] else _axes(x, dim)
    flags = cast(g, x, torch.bool)
    # A sum, unlike a maximum, is defined over no elements.
    count = _reduce(
        g, "ReduceSum", cast(g, ~flags if is_all else flags, torch.int64), axes, keepdim
    )
    return cast(g, equals(g, count, 0) if is_all else count > 0, g.result_dtype())


symbolic("all")(functools.partial(_truth, True))
symbolic("any")(functools.partial(_truth, False))


@symbolic("count_nonzero", only=TORCHSCRIPT)
def count_nonzero(g: Builder, x: Value, dim: Any) -> Value:
    return _reduce(g, "ReduceSum", cast(g, cast(g, x, torch.bool), torch.int64), _axes(x, dim))


@symbolic("nansum", only=TORCHSCRIPT)
def nansum(g: Builder, x: Value, dim: Any = None, keepdim: bool = False, *, dtype: Any) -> Value:
    numbers = where(g, equals(g, x, x), x, 0) if is_float(x) else x
    return _reduce(
        g, "ReduceSum", cast(g, numbers, dtype or g.result_dtype()), _axes(x, dim), keepdim
    )


@symbolic("nanmean", only=TORCHSCRIPT)
def nanmean(g: Builder, x: Value, dim: Any, keepdim: bool, *, dtype: Any) -> Value:
    total = nansum(g, x, dim, keepdim, dtype=dtype)
    counted = g.cast_like(equals(g, x, x), total)
    return total / _reduce(g, "ReduceSum", counted, _axes(x, dim), keepdim)


@symbolic("sum_to_size", only=TORCHSCRIPT)
def sum_to_size(g: Builder, x: Value, target: list[Size]) -> Value:
    extra = rank(x) - len(target)
    ones = [extra + i for i, n in enumerate(target) if isinstance(n, int) and n == 1]
    return reshape(g, _reduce(g, "ReduceSum", promoted(g, x)[0], [*range(extra), *ones]), target)


@symbolic("pairwise_distance", only=TORCHSCRIPT)
def pairwise_distance(g: Builder, x: Value, y: Value, p: float, eps: float, keep: bool) -> Value:
    gap = g.op("Sub", *as_floats(g, x, y)) + eps
    return p_norm(g, gap, p, _axes(gap, -1), keep)


@symbolic("renorm", only=TORCHSCRIPT)
def renorm(g: Builder, x: Value, p: float, dim: int, most: float) -> Value:
    others = [axis for axis in range(rank(x)) if axis != dim % rank(x)]
    length = p_norm(g, x, p, others, keepdim=True)
    return x * where(g, length > most, most / (length + 1e-7), 1)
