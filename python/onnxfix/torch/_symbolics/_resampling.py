"""PyTorch's interpolation by Gather, for what ONNX's Resize computes differently.

Positions are found with PyTorch's own sequence of float operations, because a rounding error
decides which pixel is the nearest.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from onnxfix.torch._symbolics._common import Size, arange, cast, rank
from onnxfix.torch._symbolics._spatial import trailing
from onnxfix.torch._translating._builder import Builder, Value


class Stretch(NamedTuple):
    """One axis. A given scale places the pixels, even if the size had to be rounded."""

    before: Size
    after: Size
    scale: float | Value | None

    def ratio(self, g: Builder, dtype: torch.dtype, align_corners: bool = False) -> Value:
        """Return the distance between two pixels of the output, in pixels of the input."""
        before, after = cast(g, self.before, dtype), cast(g, self.after, dtype)
        if align_corners:
            return (before - 1) / g.op("Max", after - 1, 1) * g.op("Min", after - 1, 1)
        return before / after if self.scale is None else cast(g, 1 / self.scale, dtype)

    def snapped(self, g: Builder, ratio: Value, multiple: int) -> Value:
        """PyTorch has shortcuts that ignore the scale where the size is a small multiple."""
        if self.scale is None:
            return ratio
        is_multiple = g.op("Equal", self.after, cast(g, self.before * multiple, torch.int64))
        return g.op("Where", is_multiple, 1 / multiple, ratio)


class Filter(NamedTuple):
    radius: int
    weights: Callable[[Builder, Value], Value]
    is_antialiased: bool = False
    keeps_equal_size: bool = True


def _triangle(g: Builder, distance: Value) -> Value:
    return g.op("Max", 1 - distance, 0)


def _cubic(a: float) -> Callable[[Builder, Value], Value]:
    def weights(g: Builder, distance: Value) -> Value:
        # Each piece is 0 where the other applies.
        near, far = g.op("Min", distance, 1), g.op("Max", g.op("Min", distance, 2), 1)
        return ((a + 2) * near - (a + 3)) * near * near + 1 + a * (far - 1) * (far - 2) * (far - 2)

    return weights


def _lanczos(g: Builder, distance: Value) -> Value:
    angle = g.op("Max", g.op("Min", distance, 3), 1e-9) * math.pi
    return g.op("Sin", angle) * g.op("Sin", angle / 3) / (angle * angle / 3)


FILTERS = {
    "linear": Filter(1, _triangle),
    "cubic": Filter(2, _cubic(-0.75), keeps_equal_size=False),
    "linear_aa": Filter(1, _triangle, is_antialiased=True),
    "cubic_aa": Filter(2, _cubic(-0.5), is_antialiased=True),
    "lanczos_aa": Filter(3, _lanczos, is_antialiased=True),
}
# Up to this height plus width, PyTorch resizes an image with the kernel that has the shortcuts.
SMALL_IMAGE = 128


def nearest(g: Builder, x: Value, stretches: list[Stretch], offset: float) -> Value:
    for axis, stretch in enumerate(stretches, 2):
        ratio = stretch.ratio(g, torch.float32)
        if len(stretches) == 2 and not offset and stretch.scale is not None:
            outline = cast(g, stretches[0].after + stretches[1].after, torch.int64)
            snapped = stretch.snapped(g, stretch.snapped(g, ratio, 1), 2)
            ratio = g.op("Where", outline > SMALL_IMAGE, ratio, snapped)
        sources = (arange(g, stretch.after, torch.float32) + offset) * ratio
        sources = g.op("Min", sources, cast(g, stretch.before - 1, torch.float32))
        x = g.op("Gather", x, cast(g, sources, torch.int64), axis=axis)
    return x


def filtered(
    g: Builder, x: Value, stretches: list[Stretch], kind: Filter, align_corners: bool
) -> Value:
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    y = cast(g, x, dtype)
    for axis, stretch in reversed(list(enumerate(stretches, 2))):
        pixels, weights = _taps(g, stretch, kind, align_corners, dtype)
        terms = g.op("Gather", y, pixels, axis=axis) * trailing(g, weights, rank(x) - 1 - axis)
        y = g.op("ReduceSum", terms, [axis + 1], keepdims=0)
        if x.dtype == torch.uint8:  # PyTorch goes back to bytes after each axis.
            y = g.op("Floor", g.op("Clip", y + 0.5, 0, 255))
    return g.cast_like(y, x)


def _taps(
    g: Builder, stretch: Stretch, kind: Filter, align_corners: bool, dtype: torch.dtype
) -> tuple[Value, Value]:
    """Return the pixels that each one of the output mixes, and their weights."""
    ratio = stretch.ratio(g, dtype, align_corners)
    if kind.keeps_equal_size:
        ratio = stretch.snapped(g, ratio, 1)
    targets = trailing(g, arange(g, stretch.after, dtype), 1)
    is_cornered = align_corners and not kind.is_antialiased
    sources = targets * ratio if is_cornered else (targets + 0.5) * ratio - 0.5
    width = g.op("Max", ratio, 1) if kind.is_antialiased else g.constant(1, dtype)
    reach: Size = kind.radius
    if kind.is_antialiased:
        reach = cast(g, g.op("Ceil", width * kind.radius), torch.int64)
    pixels = g.op("Floor", sources) + cast(g, arange(g, 2 * reach) + (1 - reach), dtype)
    weights = kind.weights(g, g.op("Abs", pixels - sources) / width)
    inside = g.op("Max", g.op("Min", pixels, cast(g, stretch.before - 1, dtype)), 0)
    if kind.is_antialiased:
        weights = g.op("Where", g.op("Abs", pixels - inside) < 0.5, weights, 0)
        weights /= g.op("ReduceSum", weights, [1])
    return cast(g, inside, torch.int64), weights
