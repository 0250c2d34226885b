"""Putting pooled values back where they came from."""

from __future__ import annotations

import functools
from typing import Any

from onnxfix.torch._symbolics._common import Size, full, product, reshape, sizes
from onnxfix.torch._symbolics._spatial import per_axis, spatial_sizes
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def _scatter_into(g: Builder, x: Value, indices: Value, plane: list[Size], **how: Any) -> Value:
    leading = sizes(g, x)[: -len(plane)]
    rows = [product(leading), product(spatial_sizes(g, x, len(plane)))]
    zeros = g.cast_like(full(g, [rows[0], product(plane)], 0, x.dtype), x)
    y = g.op(
        "ScatterElements", zeros, reshape(g, indices, rows), reshape(g, x, rows), axis=1, **how
    )
    return reshape(g, y, [*leading, *plane])


def max_unpool(count: int, g: Builder, x: Value, indices: Value, size: Any, *_window: Any) -> Value:
    return _scatter_into(g, x, indices, per_axis(g, size, count))


for _count in (2, 3):
    symbolic(f"max_unpool{_count}d")(functools.partial(max_unpool, _count))


@symbolic("max_pool2d_with_indices_backward")
def max_pool_gradient(g: Builder, gradient: Value, x: Value, *rest: Any) -> Value:
    return _scatter_into(g, gradient, rest[-1], spatial_sizes(g, x, 2), reduction="add")
