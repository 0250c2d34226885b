"""Pooling to a given size, which is also what area interpolation does."""

from __future__ import annotations

import functools
from typing import Any

import torch

from onnxfix.torch._symbolics import _windows, pooling
from onnxfix.torch._symbolics._common import (
    Size,
    along,
    arange,
    cast,
    product,
    rank,
    reshape,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._spatial import (
    batched_like,
    is_single_or_less,
    per_axis,
    spatial_sizes,
    trailing,
    with_batch,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def _windows_along(g: Builder, before: Size, after: Size) -> _windows.Windows:
    steps = arange(g, after) * before
    first, last = steps / after, (steps + (before - 1)) / after
    if isinstance(before, int) and isinstance(after, int):
        return _windows.Windows(first, last, max((n for _, n in _spans(before, after)), default=1))
    return _windows.Windows(first, last, g.op("ReduceMax", last - first, keepdims=0) + 1)


def _spans(before: int, after: int) -> list[tuple[int, int]]:
    """Return the start and the length of each window."""
    starts = [i * before // after for i in range(after)]
    return [(start, -(-(i + 1) * before // after) - start) for i, start in enumerate(starts)]


def _as_sliding(befores: list[Size], afters: list[Size]) -> tuple[list[int], list[int]] | None:
    """Return the kernel and the stride of a plain pool, if one has the same windows."""
    kernels, strides = [], []
    for before, after in zip(befores, afters):
        if not (isinstance(before, int) and isinstance(after, int) and 0 < after <= before):
            return None
        stride = before // after
        kernel = before - (after - 1) * stride
        if _spans(before, after) != [(i * stride, kernel) for i in range(after)]:
            return None
        kernels.append(kernel)
        strides.append(stride)
    return kernels, strides


def _is_global(x: Value, afters: list[Size]) -> bool:
    return afters == [1] * len(afters) and is_single_or_less(x)


def adaptive_avg_pool(count: int, g: Builder, x: Value, output_size: Any) -> Value:
    afters = per_axis(g, output_size, count)
    if _is_global(x, afters):
        return batched_like(g, g.op("GlobalAveragePool", with_batch(g, x, count)), x, count)
    befores = spatial_sizes(g, x, count)
    if sliding := _as_sliding(befores, afters):
        return pooling.avg_pool(count, g, x, *sliding, 0, False, False)
    axes = [_windows_along(g, *pair) for pair in zip(befores, afters)]
    return _windows.averages(g, x, axes, [windows.lengths() for windows in axes])


def adaptive_max_pool(count: int, g: Builder, x: Value, output_size: Any) -> tuple[Value, Any]:
    befores, afters = spatial_sizes(g, x, count), per_axis(g, output_size, count)
    if _is_global(x, afters) and not g.is_used(1):
        return batched_like(g, g.op("GlobalMaxPool", with_batch(g, x, count)), x, count), None
    if sliding := _as_sliding(befores, afters):
        return pooling.max_pool_with_indices(count, g, x, *sliding, 0, 1, False)
    axes = [_windows_along(g, *pair) for pair in zip(befores, afters)]
    return _windows.maxima(g, x, axes, g.is_used(1))


for _count in (1, 2, 3):
    symbolic(f"adaptive_avg_pool{_count}d", f"_adaptive_avg_pool{_count}d")(
        functools.partial(adaptive_avg_pool, _count)
    )
    symbolic(f"adaptive_max_pool{_count}d")(functools.partial(adaptive_max_pool, _count))


@symbolic("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(
    g: Builder, x: Value, kernel_size: Any, output_size: Any, samples: Value
) -> tuple[Value, Value]:
    """``samples`` shifts the windows of each channel: [batch, channels, axes]."""
    count = len(output_size)
    kernels, afters = per_axis(g, kernel_size, count), per_axis(g, output_size, count)
    batch = with_batch(g, x, count)
    leading, befores = sizes(g, batch)[:2], spatial_sizes(g, x, count)
    corners, taps = g.constant(0), g.constant(0)
    for axis, (before, kernel, after) in enumerate(zip(befores, kernels, afters)):
        # Only for images does PyTorch list the last axis first.
        shift = g.op("Gather", samples, [1 - axis if count == 2 else axis], axis=2)
        starts = _fractional_starts(g, shift, before - kernel, after)
        others = (2 + other for other in range(count) if other != axis)
        corners = corners * before + unsqueeze(g, starts, *others)
        taps = taps * before + along(g, arange(g, kernel), axis, count)
    places = trailing(g, corners, 1) + reshape(g, taps, [product(kernels)])
    planes, wanted = g.op("Reshape", batch, [0, 0, -1]), g.op("Reshape", places, [0, 0, -1])
    elements = g.op("GatherElements", planes, wanted, axis=2)
    elements = reshape(g, elements, [*leading, *afters, product(kernels)])
    last = rank(elements) - 1
    best = g.op("GatherElements", places, g.op("ArgMax", elements, axis=last), axis=last)
    y = g.op("ReduceMax", elements, [last], keepdims=0)
    return batched_like(g, y, x, count), batched_like(g, g.op("Squeeze", best, [last]), x, count)


def _fractional_starts(g: Builder, shift: Value, room: Size, count: Size) -> Value:
    steps = arange(g, count)
    gaps = g.op("Max", cast(g, count - 1, shift.dtype), 1)
    stride = cast(g, room, shift.dtype) / gaps
    starts = cast(g, (g.cast_like(steps, shift) + shift) * stride, torch.int64)
    return g.op("Where", steps < count - 1, starts - cast(g, shift * stride, torch.int64), room)
