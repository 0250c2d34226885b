"""torchvision's operators on regions, and its deformable convolution."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    arange,
    cast,
    narrow,
    permute,
    quotient,
    reshape,
    size,
    sizes,
    unsqueeze,
    with_shape,
)
from onnxfix.torch._symbolics._spatial import constants, pad_last, spatial_sizes
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


@symbolic("torchvision::deform_conv2d")
def deform_conv2d(
    g: Builder, x: Value, weight: Value, offset: Value, mask: Value, bias: Value, *numbers: Any
) -> Value:
    strides, paddings, dilations = numbers[:2], numbers[2:4], numbers[4:6]
    groups, offset_groups, has_mask = numbers[6:]
    kernels = spatial_sizes(g, weight, 2)
    if not constants([groups, offset_groups]):
        groups, offset_groups = _groups(x, weight, offset)
    return g.op(
        "DeformConv",
        x,
        weight,
        offset,
        bias,
        mask if has_mask else None,
        kernel_shape=kernels if constants(kernels) else None,
        strides=strides,
        pads=paddings * 2,
        dilations=dilations,
        group=groups,
        offset_group=offset_groups,
    )


def _groups(x: Value, weight: Value, offset: Value) -> tuple[int, int]:
    """torchvision finds both from channel counts, which makes them computed values in a trace.

    With other counts than the example's, the operator fails as it runs.
    """
    shapes: list[Any] = [value.example_shape or value.shape for value in (x, weight, offset)]
    if not all(shapes) or None in (shapes[0][1], *shapes[1], shapes[2][1]):
        raise Unsupported("the channel counts of its operands are unknown; trace it, do not script")
    _, each, height, width = shapes[1]
    return shapes[0][1] // each, shapes[2][1] // (2 * height * width)


def _images_of(g: Builder, rois: Value) -> Value:
    return cast(g, g.op("Gather", rois, 0, axis=1), torch.int64)


@symbolic("torchvision::roi_align")
def roi_align(
    g: Builder,
    x: Value,
    rois: Value,
    scale: float,
    height: int,
    width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Value:
    return g.op(
        "RoiAlign",
        x,
        g.cast_like(narrow(g, rois, 1, 1), x),
        _images_of(g, rois),
        spatial_scale=scale,
        output_height=height,
        output_width=width,
        sampling_ratio=max(sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )


@symbolic("torchvision::roi_pool")
def roi_pool(
    g: Builder, x: Value, rois: Value, scale: float, height: int, width: int
) -> tuple[Value, None]:
    return g.op("MaxRoiPool", x, rois, pooled_shape=[height, width], spatial_scale=scale), None


@symbolic("torchvision::ps_roi_align")
def ps_roi_align(
    g: Builder, x: Value, rois: Value, scale: float, height: int, width: int, sampling_ratio: int
) -> tuple[Value, None]:
    """Each bin reads a channel of its own."""
    every = roi_align(g, x, rois, scale, height, width, sampling_ratio, aligned=True)
    bins = height * width
    leading = [size(g, rois, 0), quotient(g, size(g, x, 1), bins)]
    diagonal = narrow(g, reshape(g, every, [*leading, bins * bins]), 2, 0, step=bins + 1)
    return reshape(g, diagonal, [*leading, height, width]), None


@symbolic("torchvision::ps_roi_pool")
def ps_roi_pool(
    g: Builder, x: Value, rois: Value, scale: float, height: int, width: int
) -> tuple[Value, None]:
    """Each bin is the mean of a rectangle of its own channel, read from a table of running sums."""
    batch, channels, rows, columns = sizes(g, x)
    bins = height * width
    features = quotient(g, channels, bins)
    # The differences of large sums would lose too many digits in float32.
    sums = g.op("CumSum", g.op("CumSum", cast(g, x, torch.float64), 2), 3)
    sums = pad_last(g, with_shape(sums, sizes(g, x)), [1, 1], [0, 0])
    area = bins * (rows + 1) * (columns + 1)
    sums = permute(g, reshape(g, sums, [batch, features, area]), [0, 2, 1])
    sums = reshape(g, sums, [batch * area, features])

    corners = narrow(g, rois, 1, 1) * scale
    corners = g.op("Sign", corners) * g.op("Floor", g.op("Abs", corners) + 0.5)
    top, bottom = (unsqueeze(g, edge, 2) for edge in _bin_edges(g, corners, 1, height, rows))
    left, right = (unsqueeze(g, edge, 1) for edge in _bin_edges(g, corners, 0, width, columns))
    own_channel = reshape(g, arange(g, bins), [height, width])
    planes = unsqueeze(g, _images_of(g, rois), 1, 2) * bins + own_channel

    def up_to(row: Value, column: Value) -> Value:
        return g.op("Gather", sums, (planes * (rows + 1) + row) * (columns + 1) + column)

    total = up_to(bottom, right) - up_to(top, right) - (up_to(bottom, left) - up_to(top, left))
    count = unsqueeze(g, g.op("Max", (bottom - top) * (right - left), 1), 3)
    return g.cast_like(permute(g, total / cast(g, count, torch.float64), [0, 3, 1, 2]), x), None


def _bin_edges(g: Builder, corners: Value, axis: int, bins: int, length: Size) -> list[Value]:
    """Return where the bins start and end: [regions, bins]."""
    start, end = (g.op("Gather", corners, [index], axis=1) for index in (axis, axis + 2))
    step = g.op("Max", end - start, 1) / bins
    steps, limit = (
        g.cast_like(arange(g, bins), corners),
        g.cast_like(cast(g, length - 1, None), corners),
    )
    edges = g.op("Floor", steps * step), g.op("Ceil", (steps + 1) * step)
    return [cast(g, g.op("Min", g.op("Max", e + start, 0), limit), torch.int64) for e in edges]
