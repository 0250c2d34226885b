"""Average and max pooling with a sliding window."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch

from onnxfix.torch._symbolics import _windows
from onnxfix.torch._symbolics._common import Size, arange, product, quotient
from onnxfix.torch._symbolics._spatial import (
    batched_like,
    constants,
    is_single_or_less,
    pad_last,
    per_axis,
    spatial_sizes,
    with_batch,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


class Slide(NamedTuple):
    """How the window moves along one axis."""

    kernel: Any
    stride: Any
    padding: Any
    dilation: Any
    ceil_mode: bool

    @property
    def extent(self) -> Any:
        return (self.kernel - 1) * self.dilation + 1

    def end_padding(self, g: Builder) -> Any:
        """Return the padding that gives the same windows without ``ceil_mode``.

        No window starts in the padding, which is why there is less of it than a window's extent.
        """
        if not self.ceil_mode:
            return self.padding
        return _least(g, self.padding + self.stride, self.extent) - 1

    @property
    def rounds_plainly(self) -> bool:
        """Say whether all versions of ONNX agree with PyTorch on the number of windows."""
        return not self.ceil_mode or bool(self.padding + self.stride <= self.extent)

    def starts(self, g: Builder, length: Size) -> Value:
        room = length + self.padding + self.end_padding(g) - self.extent
        return arange(g, quotient(g, room, self.stride) + 1) * self.stride - self.padding

    def windows(self, g: Builder, length: Size) -> _windows.Windows:
        starts = self.starts(g, length)
        skipped = (g.op("Max", -starts, 0) + self.dilation - 1) / self.dilation
        last_tap = g.op("Min", (length - 1 - starts) / self.dilation, self.kernel - 1)
        first, last = (starts + tap * self.dilation for tap in (skipped, last_tap))
        return _windows.Windows(first, last, self.kernel, self.dilation)

    def padded_lengths(self, g: Builder, length: Size) -> Value:
        return g.op("Min", length + self.padding - self.starts(g, length), self.kernel)


def _least(g: Builder, a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else g.op("Min", a, b)


def _slides(
    g: Builder, count: int, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> list[Slide]:
    lists = [per_axis(g, given, count) for given in (kernel, stride or kernel, padding, dilation)]
    return [Slide(k, s, p, d, ceil_mode) for k, s, p, d in zip(*lists)]


def _attributes(g: Builder, slides: list[Slide]) -> dict[str, Any]:
    is_plain = all(slide.rounds_plainly for slide in slides)
    ends = [slide.padding if is_plain else slide.end_padding(g) for slide in slides]
    is_dilated = any(slide.dilation != 1 for slide in slides)
    return {
        "kernel_shape": [slide.kernel for slide in slides],
        "strides": [slide.stride for slide in slides],
        "pads": [slide.padding for slide in slides] + ends,
        "dilations": [slide.dilation for slide in slides] if is_dilated else None,
        "ceil_mode": 1 if is_plain and slides[0].ceil_mode else None,
    }


def _all_windows(g: Builder, x: Value, slides: list[Slide]) -> list[_windows.Windows]:
    return [slide.windows(g, n) for slide, n in zip(slides, spatial_sizes(g, x, len(slides)))]


def avg_pool(
    count: int,
    g: Builder,
    x: Value,
    kernel: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    counts_padding: bool,
    divisor: Size | None = None,
) -> Value:
    slides = _slides(g, count, kernel, stride, padding, 1, ceil_mode)
    # A divisor needs windows of one size, and runtimes disagree on uneven padding that counts.
    has_equal_windows = divisor is None or (isinstance(divisor, int) and not ceil_mode)
    if constants(*slides) and is_single_or_less(x) and has_equal_windows:
        y = _average_pool(g, with_batch(g, x, count), slides, counts_padding, divisor)
        return batched_like(g, y, x, count)
    axes = _all_windows(g, x, slides)
    if divisor is not None:
        divisors = [g.op("Identity", [factor]) for factor in (divisor, 1, 1)]
    elif counts_padding:
        divisors = [s.padded_lengths(g, n) for s, n in zip(slides, spatial_sizes(g, x, count))]
    else:
        divisors = [windows.lengths() for windows in axes]
    return _windows.averages(g, x, axes, divisors)


def _average_pool(
    g: Builder, x: Value, slides: list[Slide], counts_padding: bool, divisor: Any
) -> Value:
    if divisor is not None:
        y = g.op("AveragePool", x, **_attributes(g, slides), count_include_pad=1)
        return y * (product([slide.kernel for slide in slides]) / divisor)
    paddings = [slide.padding for slide in slides]
    counts_padding = counts_padding and any(paddings)
    if not (counts_padding and slides[0].ceil_mode):
        return g.op("AveragePool", x, **_attributes(g, slides), count_include_pad=counts_padding)
    # The padding counts, but what the last window overhangs it by does not.
    attributes = _attributes(g, [slide._replace(ceil_mode=False) for slide in slides])
    attributes["pads"] = [0] * len(slides) + [s.end_padding(g) - s.padding for s in slides]
    return g.op("AveragePool", pad_last(g, x, paddings, paddings), **attributes)


def _suits_max_pool(g: Builder, x: Value, slides: list[Slide]) -> bool:
    if not constants(*slides) or not (is_single_or_less(x) or x.dtype == torch.uint8):
        return False
    # Runtimes refuse padding as large as the kernel, which rounding up a dilated one may need.
    return all(slide.end_padding(g) < slide.kernel for slide in slides)


def max_pool(count: int, g: Builder, x: Value, *arguments: Any) -> Value:
    slides = _slides(g, count, *arguments)
    if not _suits_max_pool(g, x, slides):
        return _windows.maxima(g, x, _all_windows(g, x, slides), with_places=False)[0]
    y = g.op("MaxPool", with_batch(g, x, count), **_attributes(g, slides))
    return batched_like(g, y, x, count)


def max_pool_with_indices(count: int, g: Builder, x: Value, *arguments: Any) -> tuple[Value, Any]:
    if not g.is_used(1):
        return max_pool(count, g, x, *arguments), None
    slides = _slides(g, count, *arguments)
    if not _suits_max_pool(g, x, slides):
        return _windows.maxima(g, x, _all_windows(g, x, slides), with_places=True)
    y, places = g.op("MaxPool", with_batch(g, x, count), **_attributes(g, slides), outputs=2)
    # ONNX counts through the whole tensor, and PyTorch through each channel.
    plane = product(spatial_sizes(g, x, count))
    places -= places / plane * plane
    return batched_like(g, y, x, count), batched_like(g, places, x, count)


for _count in (1, 2, 3):
    symbolic(f"avg_pool{_count}d")(functools.partial(avg_pool, _count))
    symbolic(f"max_pool{_count}d")(functools.partial(max_pool, _count))
    symbolic(f"max_pool{_count}d_with_indices")(functools.partial(max_pool_with_indices, _count))
