"""Convolution with kernels, padding and groups that may be computed as the graph runs."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from onnxfix.torch._symbolics._common import (
    Size,
    permute,
    product,
    quotient,
    rank,
    reshape,
    size,
    sizes,
)
from onnxfix.torch._symbolics._spatial import (
    batched_like,
    constants,
    pad_last,
    per_axis,
    spatial_sizes,
    with_batch,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.patches import patches, sum_patches
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


class Geometry(NamedTuple):
    """For each spatial axis. A transposed convolution cuts its padding off the result."""

    kernels: list[Size]
    strides: list[Size]
    dilations: list[Size]
    before: list[Size]
    after: list[Size]

    def attributes(self) -> dict[str, Any]:
        return {
            "kernel_shape": self.kernels if constants(self.kernels) else None,
            "strides": self.strides,
            "dilations": self.dilations,
        }


def _geometry(
    g: Builder, count: int, weight: Value, stride: Any, padding: Any, dilation: Any
) -> Geometry:
    kernels, dilations = spatial_sizes(g, weight, count), per_axis(g, dilation, count)
    if padding == "same":
        totals = [(kernel - 1) * step for kernel, step in zip(kernels, dilations)]
        before = [quotient(g, total, 2) for total in totals]
        after = [total - first for total, first in zip(totals, before)]
    else:
        before = after = per_axis(g, 0 if padding == "valid" else padding, count)
    return Geometry(kernels, per_axis(g, stride, count), dilations, before, after)


def _ranked(x: Value, count: int) -> Value:
    return x.known_as((None,) * (count + 2)) if x.shape is None else x


def _known_groups(g: Builder, x: Value, weight: Value, groups: Size) -> Size:
    channels, each = (x.shape or ())[1], (weight.shape or ())[1]
    return channels // each if channels and each else per_axis(g, groups, 1)[0]


def _plus_bias(g: Builder, y: Value, bias: Value | None) -> Value:
    return y if bias is None else y + g.op("Reshape", bias, [-1, *[1] * (rank(y) - 2)])


def conv(
    count: int,
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Size,
) -> Value:
    images, weight = _ranked(with_batch(g, x, count), count), _ranked(weight, count)
    geometry = _geometry(g, count, weight, stride, padding, dilation)
    groups = _known_groups(g, images, weight, groups)
    is_plain = constants(geometry.strides, geometry.dilations, [groups])
    pads = geometry.before + geometry.after
    if not (is_plain and constants(pads)):
        images, pads = pad_last(g, images, geometry.before, geometry.after), [0] * len(pads)
    if is_plain:
        y = g.op("Conv", images, weight, bias, **geometry.attributes(), pads=pads, group=groups)
    else:
        y = _plus_bias(g, _conv_by_product(g, images, weight, geometry, groups), bias)
    return batched_like(g, y, x, count)


def _conv_by_product(
    g: Builder, x: Value, weight: Value, geometry: Geometry, groups: Size
) -> Value:
    """Conv takes its groups as an attribute, but for MatMul they are one more batch axis."""
    batch, (filters, *each) = size(g, x, 0), sizes(g, weight)
    columns, places = patches(g, x, geometry.kernels, geometry.dilations, geometry.strides)
    columns = reshape(g, columns, [batch, groups, product(each), product(places)])
    rows = reshape(g, weight, [groups, quotient(g, filters, groups), product(each)])
    return reshape(g, g.op("MatMul", rows, columns), [batch, filters, *places])


def conv_transpose(
    count: int,
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    groups: Size,
    dilation: Any,
) -> Value:
    images, weight = _ranked(with_batch(g, x, count), count), _ranked(weight, count)
    geometry = _geometry(g, count, weight, stride, padding, dilation)
    extra, (groups,) = per_axis(g, output_padding, count), per_axis(g, groups, 1)
    is_plain = constants(geometry.strides, geometry.dilations, [groups])
    attributes = {**geometry.attributes(), "group": groups}
    # Runtimes want less output padding than stride, where PyTorch also allows less than dilation.
    if is_plain and constants(geometry.before, extra) and all(map(_less, extra, geometry.strides)):
        pads = geometry.before + geometry.after
        y = g.op(
            "ConvTranspose", images, weight, bias, **attributes, pads=pads, output_padding=extra
        )
        return batched_like(g, y, x, count)
    if is_plain:
        whole = g.op("ConvTranspose", images, weight, **attributes)
    else:
        whole = _conv_transpose_by_product(g, images, weight, geometry, groups)
    after = [more - cut for more, cut in zip(extra, geometry.after)]
    y = pad_last(g, _ranked(whole, count), [-cut for cut in geometry.before], after)
    return batched_like(g, _plus_bias(g, y, bias), x, count)


def _less(a: Any, b: Any) -> bool:
    return bool(a < b)


def _conv_transpose_by_product(
    g: Builder, x: Value, weight: Value, geometry: Geometry, groups: Size
) -> Value:
    (batch, channels, *places), each = sizes(g, x), product(sizes(g, weight)[1:])
    grouped = [groups, quotient(g, channels, groups)]
    rows = permute(g, reshape(g, weight, [*grouped, each]), [0, 2, 1])
    columns = g.op("MatMul", rows, reshape(g, x, [batch, *grouped, product(places)]))
    columns = reshape(g, columns, [batch, groups * each, product(places)])
    kernels, strides, dilations = geometry[:3]
    image = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in zip(places, *geometry[:3])]
    return sum_patches(g, columns, image, kernels, dilations, [0] * len(places), strides)


for _count in (1, 2, 3):
    symbolic(f"conv{_count}d")(functools.partial(conv, _count))
    symbolic(f"conv_transpose{_count}d")(functools.partial(conv_transpose, _count))


def _spatial_axes(x: Value, weight: Value, stride: Any) -> int:
    known = weight.rank or x.rank
    return known - 2 if known else len(stride)


@symbolic("convolution")
def convolution(
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    is_transposed: bool,
    output_padding: Any,
    groups: Size,
    *_backend: Any,
) -> Value:
    operands = (_spatial_axes(x, weight, stride), g, x, weight, bias, stride, padding)
    if is_transposed:
        return conv_transpose(*operands, output_padding, groups, dilation)
    return conv(*operands, dilation, groups)


@symbolic("_convolution", only=TORCHSCRIPT)
def traced_convolution(g: Builder, x: Value, weight: Value, bias: Value | None, *rest: Any) -> Any:
    stride, padding, dilation, is_transposed, _, groups = rest[:6]
    lists: list[Any] = [stride, padding, dilation, [groups], weight.shape]
    is_usual = all(isinstance(items, (list, tuple)) and constants(items) for items in lists)
    if is_usual and not is_transposed and len(padding) == rank(weight) - 2:
        return NotImplemented  # Torch's own is right, and quicker for the many that a model has.
    return convolution(g, x, weight, bias, *rest)


@symbolic("_convolution_mode", only=TORCHSCRIPT)
def convolution_mode(g: Builder, x: Value, weight: Value, bias: Value | None, *rest: Any) -> Value:
    return conv(_spatial_axes(x, weight, rest[0]), g, x, weight, bias, *rest)
