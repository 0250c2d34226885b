"""Running products and extremes along an axis."""

from __future__ import annotations

import functools

import torch

from onnxfix.torch._symbolics._common import cast, narrow, size
from onnxfix.torch._symbolics._positions import (
    is_float,
    latest,
    like_operand,
    replacement,
    widened,
    with_axis,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import PINNED_DOMAIN, Builder, Value
from onnxfix.torch._translating._forms import schema_at

_LONGEST_AXIS = 2**31


def _recent(
    g: Builder, name: str, opset: int, x: Value, *inputs: Value, **attributes: int
) -> Value:
    """Add an operator that the core knows, though the installed onnx may not."""
    if schema_at(name, opset) is not None:
        return g.op(name, x, *inputs, opset=opset, **attributes)
    result = g.op(f"{PINNED_DOMAIN}{opset}::{name}", x, *inputs, **attributes)
    return Value(g.op("Cast", result, to=x.dtype)._handle, x.dtype, x.shape)


def _accumulated_as(g: Builder, x: Value, dtype: torch.dtype | None) -> torch.dtype | None:
    return dtype or g.result_dtype() or (x.dtype if is_float(x) else torch.int64)


@replacement("cumsum")
def cumsum(g: Builder, x: Value, dim: int, dtype: torch.dtype | None) -> Value:
    dtype = _accumulated_as(g, x, dtype)
    terms, axis = with_axis(g, widened(g, cast(g, x, dtype)), dim)
    return like_operand(g, cast(g, g.op("CumSum", terms, axis), dtype), x)


@symbolic("cumprod")
def cumprod(g: Builder, x: Value, dim: int, dtype: torch.dtype | None) -> Value:
    dtype = _accumulated_as(g, x, dtype)
    factors, axis = with_axis(g, widened(g, cast(g, x, dtype)), dim)
    return like_operand(g, cast(g, _recent(g, "CumProd", 26, factors, g.constant(axis)), dtype), x)


@symbolic("logcumsumexp", "_logcumsumexp")
def logcumsumexp(g: Builder, x: Value, dim: int) -> Value:
    terms, axis = with_axis(g, widened(g, x), dim)
    return like_operand(g, cast(g, _recent(g, "LogCumSumExp", 29, terms, axis=axis), x.dtype), x)


def _running_extreme(name: str, g: Builder, x: Value, dim: int) -> tuple[Value, Value]:
    data, axis = with_axis(g, widened(g, x), dim)
    length = size(g, data, axis)
    best, reach = data, 1
    # Each round looks twice as far back. Rounds beyond a dynamic length only copy.
    while reach < (length if isinstance(length, int) else _LONGEST_AXIS):
        later = g.op(name, narrow(g, best, axis, 0, -reach), narrow(g, best, axis, reach))
        best = g.op("Concat", narrow(g, best, axis, 0, reach), later, axis=axis)
        reach *= 2
    best = best.known_as(data.shape or ())
    is_record = g.op("Equal", data, best)
    if is_float(data):
        is_record = is_record | g.op("IsNaN", data)
    indices = latest(g, is_record, axis)
    return like_operand(g, cast(g, best, x.dtype), x), like_operand(g, indices, x)


symbolic("cummax")(functools.partial(_running_extreme, "Max"))
symbolic("cummin")(functools.partial(_running_extreme, "Min"))
