"""Moving pixels between space and channels: unfold, fold and the shuffles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    arange,
    expand,
    full,
    permute,
    product,
    quotient,
    reshape,
    size,
    sizes,
)
from onnxfix.torch._symbolics._spatial import (
    batched_like,
    constants,
    is_single_or_less,
    pad_last,
    per_axis,
    spatial_sizes,
    trailing,
    with_batch,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def patches(
    g: Builder,
    x: Value,
    kernels: Sequence[Size],
    dilations: Sequence[Size],
    strides: Sequence[Size],
) -> tuple[Value, list[Size]]:
    """Return [batch, channels, taps..., places...], and the number of places along each axis."""
    count, places = len(kernels), []
    for axis, length in enumerate(spatial_sizes(g, x, count)):
        kernel, dilation, stride = kernels[axis], dilations[axis], strides[axis]
        places.append(quotient(g, length - 1 - (kernel - 1) * dilation, stride) + 1)
        taps = trailing(g, arange(g, kernel) * dilation, 1)
        x = g.op("Gather", x, taps + arange(g, places[-1]) * stride, axis=2 + 2 * axis)
    end = 2 + 2 * count
    return permute(g, x, [0, 1, *range(2, end, 2), *range(3, end, 2)]), places


@symbolic("im2col")
def unfold(g: Builder, x: Value, *window: Any) -> Value:
    kernels, dilations, paddings, strides = (per_axis(g, given, 2) for given in window)
    images = with_batch(g, x, 2) if x.rank else x.known_as((None,) * 4)
    batch, channels = sizes(g, images)[:2]
    y, places = patches(g, pad_last(g, images, paddings, paddings), kernels, dilations, strides)
    y = reshape(g, y, [batch, channels * product(kernels), product(places)])
    return batched_like(g, y, x, 2)


@symbolic("col2im")
def fold(g: Builder, x: Value, output_size: Any, *window: Any) -> Value:
    kernels, dilations, paddings, strides = (per_axis(g, given, 2) for given in window)
    y = sum_patches(
        g, with_batch(g, x, 1), per_axis(g, output_size, 2), kernels, dilations, paddings, strides
    )
    return batched_like(g, y, x, 1)


def sum_patches(
    g: Builder,
    columns: Value,
    image: list[Size],
    kernels: list[Size],
    dilations: list[Size],
    paddings: list[Size],
    strides: list[Size],
) -> Value:
    """Add up [batch, channels * taps, places] into [batch, channels, image...]."""
    if not constants(kernels, dilations, paddings, strides):
        padded = [length + 2 * padding for length, padding in zip(image, paddings)]
        y = _scatter_patches(g, columns, padded, kernels, dilations, strides)
        cuts = [-padding for padding in paddings]
        return pad_last(g, y, cuts, cuts)
    y = g.op(
        "Col2Im", columns, image, kernels, dilations=dilations, pads=paddings * 2, strides=strides
    )
    batch, rows, _ = columns.shape or (None,) * 3
    taps = product(kernels)
    channels = rows // taps if rows is not None and isinstance(taps, int) else None
    return y.known_as((batch, channels, *(n if isinstance(n, int) else None for n in image)))


def _scatter_patches(
    g: Builder, columns: Value, image: list[Size], kernels: list[Size], *steps: list[Size]
) -> Value:
    """The patches of an image that holds each pixel's position say where the entries go."""
    pixels = reshape(g, arange(g, product(image)), [1, 1, *image])
    targets, places = patches(g, pixels, kernels, *steps)
    leading = [size(g, columns, 0), quotient(g, size(g, columns, 1), product(kernels))]
    entries = [*leading, product([*kernels, *places])]
    targets = expand(g, reshape(g, targets, entries[2:]), entries)
    zeros = g.cast_like(full(g, [*leading, product(image)], 0, columns.dtype), columns)
    y = g.op(
        "ScatterElements", zeros, targets, reshape(g, columns, entries), axis=2, reduction="add"
    )
    return reshape(g, y, [*leading, *image])


@symbolic("pixel_shuffle")
def pixel_shuffle(g: Builder, x: Value, factor: Size) -> Any:
    if x.rank is None:
        return NotImplemented
    has_kernel = is_single_or_less(x) or x.dtype == torch.float64
    if x.rank == 4 and isinstance(factor, int) and has_kernel:
        return g.op("DepthToSpace", x, blocksize=factor, mode="CRD")
    *leading, channels, height, width = sizes(g, x)
    leading.append(quotient(g, channels, factor * factor))
    blocks = reshape(g, x, [product(leading), factor, factor, height, width])
    return reshape(
        g, permute(g, blocks, [0, 3, 1, 4, 2]), [*leading, height * factor, width * factor]
    )


@symbolic("pixel_unshuffle")
def pixel_unshuffle(g: Builder, x: Value, factor: Size) -> Any:
    if x.rank is None:
        return NotImplemented
    *leading, channels, height, width = sizes(g, x)
    rows, columns = quotient(g, height, factor), quotient(g, width, factor)
    blocks = reshape(g, x, [product([*leading, channels]), rows, factor, columns, factor])
    shape = [*leading, channels * factor * factor, rows, columns]
    return reshape(g, permute(g, blocks, [0, 2, 4, 1, 3]), shape)


@symbolic("channel_shuffle", "native_channel_shuffle")
def channel_shuffle(g: Builder, x: Value, groups: Size) -> Value:
    batch, channels, *rest = shape = sizes(g, x)
    grouped = reshape(g, x, [batch, groups, quotient(g, channels, groups), product(rest)])
    return reshape(g, permute(g, grouped, [0, 2, 1, 3]), shape)
