"""Finite differences and the trapezoid rule."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import along, axis_of, cast, narrow, rank, unsqueeze
from onnxfix.torch._symbolics._positions import is_float, widened
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


def _steps(g: Builder, x: Value, axis: int) -> Value:
    return narrow(g, x, axis, 1) - narrow(g, x, axis, 0, -1)


@symbolic("diff")
def diff(
    g: Builder, x: Value, n: int, dim: int, prepend: Value | None, append: Value | None
) -> Value:
    if n == 0:
        return x
    axis, dtype = axis_of(x, dim), g.result_dtype() or x.dtype
    parts = [cast(g, part, dtype) for part in (prepend, x, append) if part is not None]
    x = g.op("Concat", *parts, axis=axis) if len(parts) > 1 else parts[0]
    for _ in range(n):
        # For truth values, a difference that is not zero is their exclusive or.
        x = cast(g, _steps(g, widened(g, x), axis), dtype)
    return x


def _floating(g: Builder, x: Value) -> torch.dtype | None:
    return g.result_dtype() or (x.dtype if is_float(x) else torch.float32)


def _slope(g: Builder, y: Value, axis: int, spacing: Any, edge_order: int) -> Value:
    """Differentiate the parabola through each three neighbouring points."""

    def ends(x: Value) -> tuple[Value, Value]:
        return narrow(g, x, axis, 0, 1), narrow(g, x, axis, -1)

    spacing = cast(g, spacing, y.dtype)
    if spacing.rank:
        gaps = along(g, _steps(g, spacing, 0), axis, rank(y))
        before, after = narrow(g, gaps, axis, 0, -1), narrow(g, gaps, axis, 1)
        first_gap, last_gap = ends(gaps)
    else:
        gaps = before = after = first_gap = last_gap = spacing
    secants = _steps(g, y, axis) / gaps
    bends = _steps(g, secants, axis) / (before + after)
    inner = narrow(g, secants, axis, 0, -1) + bends * before
    first, last = ends(secants)
    if edge_order == 2:
        first_bend, last_bend = ends(bends)
        first, last = first - first_bend * first_gap, last + last_bend * last_gap
    return g.op("Concat", first, inner, last, axis=axis)


@symbolic("gradient", only=TORCHSCRIPT)
def gradient(g: Builder, y: Value, dim: Any, edge_order: int, spacing: Any = None) -> list[Value]:
    dims = range(rank(y)) if dim is None else dim if isinstance(dim, list) else [dim]
    spacings = (
        spacing if isinstance(spacing, list) else [1 if spacing is None else spacing] * len(dims)
    )
    y = cast(g, y, _floating(g, y))
    return [_slope(g, y, axis_of(y, d), each, edge_order) for d, each in zip(dims, spacings)]


def _trapezoids(g: Builder, y: Value, x: Any, dim: int) -> tuple[Value, int]:
    """Return the area over each interval, and the axis of the intervals."""
    y = cast(g, y, _floating(g, y))
    axis, widths = axis_of(y, dim), cast(g, x, y.dtype)
    if widths.rank:
        if widths.rank == 1:
            widths = along(g, widths, axis, rank(y))
        widths = _steps(g, unsqueeze(g, widths, *range(rank(y) - rank(widths))), axis)
    return (narrow(g, y, axis, 1) + narrow(g, y, axis, 0, -1)) * widths / 2, axis


@symbolic("cumulative_trapezoid", only=TORCHSCRIPT)
def cumulative_trapezoid(
    g: Builder, y: Value, x: Value | None = None, dx: Any = 1, dim: int = -1
) -> Value:
    return g.op("CumSum", *_trapezoids(g, y, dx if x is None else x, dim))


@symbolic("trapezoid", "trapz", only=TORCHSCRIPT)
def trapezoid(g: Builder, y: Value, x: Value | None = None, dx: Any = 1, dim: int = -1) -> Value:
    areas, axis = _trapezoids(g, y, dx if x is None else x, dim)
    return g.op("ReduceSum", areas, [axis], keepdims=0)
