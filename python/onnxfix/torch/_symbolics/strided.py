"""Views of a tensor's storage, which ONNX sees as the tensor's elements in their stored order."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    along,
    arange,
    cast,
    narrow,
    permute,
    product,
    rank,
    reshape,
    size,
    sizes,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    as_sizes,
    flatten,
    replacement,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import DYNAMO


def _stored_order(g: Builder, x: Value) -> list[int]:
    """Return the axes from the outermost in memory to the innermost."""
    strides, order = g.operand_strides(), list(range(rank(x)))
    if strides is None or x.shape is None:
        return order
    # A stride that depends on a dynamic size spans at least one other axis.
    order.sort(key=lambda axis: (strides[axis] is not None, -(strides[axis] or 0)))
    span = 1
    for length, stride in ((x.shape[axis], strides[axis]) for axis in reversed(order)):
        if length is None or stride is None:
            break
        if length > 1 and stride != span:
            raise Unsupported(
                "as_strided reads the storage behind a sliced or expanded tensor; "
                "call .contiguous() first, or use Tensor.unfold"
            )
        span *= length
    return order


def _offsets(g: Builder, shape: Any, strides: Any, start: Size | None) -> Value:
    dims = as_sizes(g, shape)
    offsets = cast(g, as_size(g, start or 0), None)
    for axis, (length, stride) in enumerate(zip(dims, as_sizes(g, strides))):
        offsets = offsets + along(g, arange(g, length) * stride, axis, len(dims))
    return offsets


@replacement("as_strided", "as_strided_copy")
def as_strided(g: Builder, x: Value, shape: Any, strides: Any, start: Size | None) -> Value:
    stored = flatten(g, permute(g, x, _stored_order(g, x)))
    dims = as_sizes(g, shape)
    if not start and _is_dense(dims, as_sizes(g, strides), stored):
        return reshape(g, stored, dims)
    return g.op("Gather", stored, _offsets(g, shape, strides, start))


def _is_dense(dims: list[Size], strides: list[Size], stored: Value) -> bool:
    """Say whether a view certainly reads all of the storage, in order."""
    span = 1
    for length, stride in zip(reversed(dims), reversed(strides)):
        if not isinstance(length, int) or (length != 1 and stride != span):
            return False
        span *= length
    return stored.shape == (span,)


@symbolic("as_strided_scatter")
def as_strided_scatter(
    g: Builder, x: Value, src: Value, shape: Any, strides: Any, start: Size | None
) -> Value:
    order = _stored_order(g, x)
    stored = permute(g, x, order)
    targets = flatten(g, _offsets(g, shape, strides, start))
    written = g.op(
        "ScatterElements", flatten(g, stored), targets, flatten(g, cast(g, src, x.dtype))
    )
    return permute(
        g, reshape(g, written, sizes(g, stored)), [order.index(a) for a in sorted(order)]
    )


@symbolic("resize", only=DYNAMO)
def resize(g: Builder, x: Value, shape: Any, memory_format: None = None) -> Value:
    stored, dims = flatten(g, permute(g, x, _stored_order(g, x))), as_sizes(g, shape)
    held, needed = size(g, stored, 0), product(dims)
    if isinstance(held, int) and isinstance(needed, int) and needed > held:
        raise Unsupported("resize_ leaves the new elements undefined; use F.pad or torch.cat")
    return reshape(g, narrow(g, stored, 0, 0, needed), dims)
