"""Pooling by Gather, for windows that ONNX's pools cannot describe.

The axes are pooled one after another, so memory grows with the overlap along one axis only.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from onnxfix.torch._symbolics._common import (
    Size,
    arange,
    cast,
    expand,
    product,
    rank,
    reshape,
    sizes,
)
from onnxfix.torch._symbolics._spatial import spatial_sizes, trailing, widened
from onnxfix.torch._translating._builder import Builder, Value


class Windows(NamedTuple):
    """Along one axis. Each window takes every ``step``-th element from its first to its last."""

    first: Value
    last: Value
    most_elements: Size
    step: Size = 1

    def lengths(self) -> Value:
        return self.last - self.first + 1

    def positions(self, g: Builder) -> tuple[Value, Value]:
        """Return [windows, most_elements] positions, and which only repeat a window's last."""
        wanted = trailing(g, self.first, 1) + arange(g, self.most_elements) * self.step
        last = trailing(g, self.last, 1)
        is_surplus = wanted > last
        return g.op("Where", is_surplus, last, wanted), is_surplus


def averages(g: Builder, x: Value, axes: Sequence[Windows], divisors: Sequence[Value]) -> Value:
    """Sum the windows of the last axes. Each axis has a divisor, or one for each window."""
    total, count = widened(g, x), None
    for axis, (windows, divisor) in enumerate(zip(axes, divisors), rank(x) - len(axes)):
        positions, is_surplus = windows.positions(g)
        later = rank(x) - 1 - axis
        elements = g.op("Gather", total, positions, axis=axis)
        elements = g.op("Where", trailing(g, is_surplus, later), 0, elements)
        total = g.op("ReduceSum", elements, [axis + 1], keepdims=0)
        count = (
            trailing(g, divisor, later) if count is None else count * trailing(g, divisor, later)
        )
    return g.cast_like(total / g.cast_like(cast(g, count, None), total), x)


def maxima(
    g: Builder, x: Value, axes: Sequence[Windows], with_places: bool
) -> tuple[Value, Value | None]:
    """Return each window's maximum, and its position among the flattened last axes."""
    places = None
    if with_places:
        plane = spatial_sizes(g, x, len(axes))
        places = expand(g, reshape(g, arange(g, product(plane)), plane), sizes(g, x))
    # From the last axis on, so that of equal elements the first in memory is taken.
    for axis, windows in reversed(list(enumerate(axes, rank(x) - len(axes)))):
        positions = windows.positions(g)[0]
        elements = g.op("Gather", x, positions, axis=axis)
        x = g.op("ReduceMax", elements, [axis + 1], keepdims=0)
        if places is not None:
            places = g.op("Gather", places, positions, axis=axis)
            best = g.op("ArgMax", elements, axis=axis + 1)
            places = g.op("GatherElements", places, best, axis=axis + 1)
            places = g.op("Squeeze", places, [axis + 1])
    return x, places
