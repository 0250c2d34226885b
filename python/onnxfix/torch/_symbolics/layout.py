"""Moving elements about without changing them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnxfix.torch._capturing._window_arguments import is_dynamic_axis
from onnxfix.torch._symbolics import _positions
from onnxfix.torch._symbolics._common import (
    END,
    Size,
    arange,
    axis_of,
    cast,
    expand,
    move_axis,
    narrow,
    permute,
    product,
    quotient,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    as_sizes,
    extended,
    flatten,
    from_front,
    larger,
    replacement,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.scatters import scatter_slices
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


def _roll_axis(g: Builder, x: Value, axis: int, shift: Size) -> Value:
    length = size(g, x, axis)
    if isinstance(length, int) and isinstance(shift, int):
        cut = -shift % max(length, 1)
        if cut == 0:
            return x
        return g.op("Concat", narrow(g, x, axis, cut), narrow(g, x, axis, 0, cut), axis=axis)
    sources = g.op("Mod", arange(g, length) - shift, larger(g, length, 1))
    return g.op("Gather", x, sources, axis=axis)


@replacement("roll")
def roll(g: Builder, x: Value, shifts: Any, dims: Sequence[int]) -> Value:
    shifts = as_sizes(g, shifts)
    if not dims or rank(x) == 0:
        return reshape(g, _roll_axis(g, flatten(g, x), 0, shifts[0]), sizes(g, x))
    for shift, dim in zip(shifts, dims):
        x = _roll_axis(g, x, axis_of(x, dim), shift)
    return x


@replacement("unfold", "unfold_copy")
def unfold(g: Builder, x: Value, dim: int, width: Size, step: Size) -> Value:
    width, step = as_size(g, width), as_size(g, step)
    if rank(x) == 0:
        return narrow(g, flatten(g, x), 0, 0, width)
    axis = axis_of(x, dim)
    count = quotient(g, size(g, x, axis) - width, step) + 1
    sources = unsqueeze(g, arange(g, count) * step, 1) + arange(g, width)
    return move_axis(g, g.op("Gather", x, sources, axis=axis), axis + 1, -1)


@replacement("flip", only=TORCHSCRIPT)
def flip(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    if not dims or rank(x) == 0:
        return x
    axes, each = [axis_of(x, dim) for dim in dims], len(dims)
    return g.op("Slice", x, [-1] * each, [-END] * each, axes, [-1] * each)


@symbolic("fliplr", only=TORCHSCRIPT)
def fliplr(g: Builder, x: Value) -> Any:
    return flip(g, x, [1])


@symbolic("flipud", only=TORCHSCRIPT)
def flipud(g: Builder, x: Value) -> Any:
    return flip(g, x, [0])


@symbolic("transpose_copy", only=TORCHSCRIPT)
def transpose(g: Builder, x: Value, first: int, second: int) -> Value:
    swapped = {axis_of(x, first): axis_of(x, second), axis_of(x, second): axis_of(x, first)}
    return permute(g, x, [swapped.get(axis, axis) for axis in range(rank(x))])


@symbolic("rot90", only=TORCHSCRIPT)
def rot90(g: Builder, x: Value, k: int, dims: Sequence[int]) -> Any:
    turned = flip(g, x, ([], dims[1:], dims, dims[:1])[k % 4])
    return transpose(g, turned, *dims) if k % 2 else turned


@replacement("squeeze", "squeeze_copy")
def squeeze(g: Builder, x: Value, dims: Any = None) -> Any:
    """A dynamic axis goes if it went in the example: the rest of the graph has that rank.

    An axis that the user has made dynamic may stay, so that the graph has to look at its size.
    """
    shape, result = x.shape or (), g.result_shape()
    named = range(len(shape)) if dims is None else dims if isinstance(dims, list) else [dims]
    axes = sorted({axis_of(x, dim) for dim in named}) if shape else []
    certain = [axis for axis in axes if shape[axis] == 1]
    possible = [axis for axis in axes if shape[axis] in (1, None)]
    is_traced = x.example_shape is not None
    if is_traced and result is not None and len(result) < len(shape) - len(certain):
        if dims is None:
            return g.op("Squeeze", x)
        if not isinstance(dims, list) and is_dynamic_axis(x, axes[0]):
            return NotImplemented
    for gone in (certain, possible):
        if certain == possible or (result is not None and len(result) == len(shape) - len(gone)):
            return _positions.squeeze(g, x, *gone)
    if result is None or dims is None:
        return g.op("Squeeze", x) if dims is None else NotImplemented
    # Some of the dynamic axes went, and the graph finds out which.
    lengths = g.op("Shape", x)
    is_unnamed = g.constant([axis not in axes for axis in range(len(shape))])
    kept = g.op("Compress", lengths, is_unnamed | ~g.op("Equal", lengths, 1), axis=0)
    return g.op("Reshape", x, g.op("Reshape", kept, [len(result)]), allowzero=1)


@symbolic("slice_scatter")
def slice_scatter(
    g: Builder, x: Value, src: Value, dim: int, start: Size | None, end: Size | None, step: Size
) -> Value:
    axis, src = axis_of(x, dim), cast(g, src, x.dtype)
    length = size(g, x, axis)
    bounds = [as_size(g, bound) for bound in (start or 0, END if end is None else end, step)]
    if not any(isinstance(item, Value) for item in (length, *bounds)):
        first, last, stride = slice(*bounds).indices(length)  # type: ignore[arg-type]
        if stride == 1:
            parts = [narrow(g, x, axis, 0, first), src, narrow(g, x, axis, max(first, last))]
            return g.op("Concat", *parts, axis=axis)
    elif bounds == [0, END, 1]:
        return src
    targets = g.op("Slice", arange(g, length), *([bound] for bound in bounds[:2]), [0], bounds[2:])
    return scatter_slices(g, x, axis, targets.known_as((None,)), src, None)


@symbolic("select_scatter")
def select_scatter(g: Builder, x: Value, src: Value, dim: int, index: Size) -> Value:
    axis = axis_of(x, dim)
    start = from_front(g, as_size(g, index), size(g, x, axis))
    return slice_scatter(g, x, unsqueeze(g, src, axis), axis, start, start + 1, 1)


@symbolic("_chunk_cat", only=TORCHSCRIPT)
def chunk_cat(g: Builder, tensors: Sequence[Value], dim: int, chunks: int) -> Value:
    axis, parts = axis_of(tensors[0], dim), []
    for x in tensors:
        dims = sizes(g, x)
        each = quotient(g, dims[axis] + chunks - 1, chunks)
        padded = extended(g, x, axis, each * chunks - dims[axis])
        parts.append(reshape(g, padded, [*dims[:axis], chunks, each * product(dims[axis + 1 :])]))
    return g.op("Concat", *parts, axis=axis + 1)


@symbolic("alias_copy", "detach_copy", only=TORCHSCRIPT)
def alias_copy(g: Builder, x: Value) -> Value:
    return g.op("Identity", x)


@symbolic("t_copy", only=TORCHSCRIPT)
def t_copy(g: Builder, x: Value) -> Value:
    return transpose(g, x, 0, -1)


@replacement("permute", "permute_copy", only=TORCHSCRIPT)
def permute_copy(g: Builder, x: Value, dims: Sequence[int]) -> Value:
    return permute(g, x, [axis_of(x, dim) for dim in dims])


@replacement("numpy_T", only=TORCHSCRIPT)
def reverse_axes(g: Builder, x: Value) -> Value:
    return permute(g, x, range(rank(x))[::-1])


@symbolic("unsqueeze_copy", only=TORCHSCRIPT)
def unsqueeze_copy(g: Builder, x: Value, dim: int) -> Value:
    return unsqueeze(g, x, dim % (rank(x) + 1))


@symbolic("view_copy", only=TORCHSCRIPT)
def view_copy(g: Builder, x: Value, shape: Any) -> Any:
    if not isinstance(shape, list):
        return NotImplemented
    dims = as_sizes(g, shape)
    return g.op("Reshape", x, dims, allowzero=-1 not in dims)


@symbolic("expand_copy", only=TORCHSCRIPT)
def expand_copy(g: Builder, x: Value, shape: Any, implicit: bool) -> Value:
    dims = as_sizes(g, shape)
    return expand(g, x, [size(g, x, i - len(dims)) if n == -1 else n for i, n in enumerate(dims)])


@replacement("narrow", "narrow_copy", only=TORCHSCRIPT)
def narrow_copy(g: Builder, x: Value, dim: int, start: Size, length: Size) -> Value:
    axis = axis_of(x, dim)
    start = from_front(g, as_size(g, start), size(g, x, axis))
    return narrow(g, x, axis, start, start + as_size(g, length))


@symbolic("select_copy", only=TORCHSCRIPT)
def select_copy(g: Builder, x: Value, dim: int, index: Size) -> Value:
    return g.op("Gather", x, as_size(g, index), axis=axis_of(x, dim))


@symbolic("slice_copy", only=TORCHSCRIPT)
def slice_copy(
    g: Builder, x: Value, dim: int, start: Size | None, end: Size | None, step: int
) -> Value:
    return narrow(g, x, axis_of(x, dim), start or 0, END if end is None else end, step)
