"""Cutting a tensor into parts, without ONNX's sequences wherever their number is known."""

from __future__ import annotations

import functools
from typing import Any

from onnxfix.torch._symbolics._common import (
    END,
    Size,
    Unsupported,
    axis_of,
    narrow,
    quotient,
    rank,
    size,
)
from onnxfix.torch._symbolics._positions import (
    as_size,
    as_sizes,
    replacement,
    smaller,
    squeeze,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


def _parts(g: Builder, x: Value, axis: int, lengths: list[Size]) -> list[Value]:
    parts = g.op("Split", x, lengths, axis=axis, outputs=len(lengths))
    shape = x.shape or ()
    return [
        part.known_as((*shape[:axis], n if isinstance(n, int) else None, *shape[axis + 1 :]))
        for part, n in zip([parts] if len(lengths) == 1 else parts, lengths)
    ]


def _is_list(item: Any) -> bool:
    return isinstance(item, list) or (isinstance(item, Value) and bool(item.rank))


@replacement(
    "split",
    "split_copy",
    "split_with_sizes",
    "split_with_sizes_copy",
    "unsafe_split",
    "unsafe_split_with_sizes",
)
def split(g: Builder, x: Value, each: Any, dim: int) -> Any:
    axis = axis_of(x, dim)
    if isinstance(each, Value) and each.shape == (None,):
        return NotImplemented
    if _is_list(each):
        return _parts(g, x, axis, as_sizes(g, each))
    each, length, count = as_size(g, each), size(g, x, axis), g.result_count()
    if isinstance(each, int) and isinstance(length, int):
        count = -(-length // each) if length else 1
    if count is None:
        return NotImplemented
    # With a length that makes more parts, Split fails rather than lengthen the last.
    return _parts(
        g, x, axis, [*[each] * (count - 1), smaller(g, length - each * (count - 1), each)]
    )


@symbolic("unbind_copy", only=TORCHSCRIPT)
def unbind_copy(g: Builder, x: Value, dim: int) -> list[Value]:
    axis = axis_of(x, dim)
    length = size(g, x, axis)
    count = length if isinstance(length, int) else g.result_count()
    if count is None:
        raise Unsupported("the number of parts is dynamic; use unbind")
    return [squeeze(g, part, axis) for part in _parts(g, x, axis, [1] * count)]


@replacement("tensor_split", only=TORCHSCRIPT)
def tensor_split(g: Builder, x: Value, cuts: Any, dim: int) -> Any:
    axis = axis_of(x, dim)
    if _is_list(cuts):
        bounds = [0, *as_sizes(g, cuts), END]
        return [narrow(g, x, axis, start, end) for start, end in zip(bounds, bounds[1:])]
    count = cuts if isinstance(cuts, int) else g.result_count()
    if count is None:
        return NotImplemented
    # The first parts take one element of the remainder each.
    length, cuts = size(g, x, axis), as_size(g, cuts)
    return _parts(g, x, axis, [quotient(g, length + cuts - 1 - i, cuts) for i in range(count)])


def _split_along(axis: int, g: Builder, x: Value, cuts: Any) -> Any:
    return tensor_split(g, x, cuts, min(axis, rank(x) - 1))


for _axis, _name in enumerate(("vsplit", "hsplit", "dsplit")):
    symbolic(_name, only=TORCHSCRIPT)(functools.partial(_split_along, _axis))
