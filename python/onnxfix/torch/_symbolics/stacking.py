"""Shorthands for changes of rank and layout.

dynamo writes most of them with SequenceMap, which no opset below 17 has.
"""

from __future__ import annotations

import functools
from typing import Any

from onnxfix.torch._symbolics._common import (
    Size,
    along,
    axis_of,
    expand,
    permute,
    rank,
    size,
    sizes,
    unsqueeze,
    with_shape,
)
from onnxfix.torch._symbolics._elements import promoted
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

# For each operator, the axes that it adds to an operand of rank 0, 1 and 2.
_NEW_AXES: dict[str, list[tuple[int, ...]]] = {
    "atleast_1d": [(0,)],
    "atleast_2d": [(0, 1), (0,)],
    "atleast_3d": [(0, 1, 2), (0, 2), (2,)],
    "column": [(0, 1), (1,)],
}
_STACKS = {
    "hstack": ("atleast_1d", 1),
    "vstack": ("atleast_2d", 0),
    "row_stack": ("atleast_2d", 0),
    "dstack": ("atleast_3d", 2),
    "column_stack": ("column", 1),
}


def _raised(kind: str, g: Builder, x: Any) -> Any:
    if isinstance(x, list):
        return [_raised(kind, g, item) for item in x]
    new_axes = _NEW_AXES[kind]
    return unsqueeze(g, x, *new_axes[rank(x)]) if rank(x) < len(new_axes) else g.op("Identity", x)


def _stack(kind: str, axis: int, g: Builder, tensors: Any) -> Any:
    if not isinstance(tensors, list):
        return NotImplemented
    parts = _raised(kind, g, promoted(g, *tensors))
    return g.op("Concat", *parts, axis=min(axis, rank(parts[0]) - 1))


for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    symbolic(_name)(functools.partial(_raised, _name))
for _name, _how in _STACKS.items():
    symbolic(_name)(functools.partial(_stack, *_how))


@symbolic("meshgrid", only=TORCHSCRIPT)
def meshgrid(g: Builder, vectors: Any, *, indexing: str = "ij") -> Any:
    if not isinstance(vectors, list):
        return NotImplemented
    vectors = [v if v.rank == 1 else g.op("Reshape", v, [-1]) for v in vectors]
    axes = list(range(len(vectors)))
    if indexing == "xy" and len(axes) > 1:
        axes[:2] = 1, 0
    shape = [size(g, vectors[axis], 0) for axis in axes]
    return [expand(g, along(g, v, axis, len(axes)), shape) for v, axis in zip(vectors, axes)]


@symbolic("movedim", "moveaxis", only=TORCHSCRIPT)
def movedim(g: Builder, x: Value, source: Any, destination: Any) -> Value:
    sources, destinations = (
        [axis_of(x, axis) for axis in (axes if isinstance(axes, list) else [axes])]
        for axes in (source, destination)
    )
    moved = dict(zip(destinations, sources))
    rest = (axis for axis in range(rank(x)) if axis not in sources)
    order = [moved[axis] if axis in moved else next(rest) for axis in range(rank(x))]
    return g.op("Identity", permute(g, x, order))


@symbolic("mT", "mH", "matrix_H", "adjoint", only=TORCHSCRIPT)
def matrix_transpose(g: Builder, x: Value) -> Value:
    return movedim(g, x, -1, -2) if rank(x) > 1 else g.op("Identity", x)


@symbolic("swapaxes", "swapdims", only=TORCHSCRIPT)
def swapaxes(g: Builder, x: Value, first: int, second: int) -> Value:
    return movedim(g, x, [first, second], [second, first])


@symbolic("ravel", only=TORCHSCRIPT)
def ravel(g: Builder, x: Value) -> Value:
    return g.op("Reshape", x, [-1])


@symbolic("unflatten", only=TORCHSCRIPT)
def unflatten(g: Builder, x: Value, dim: int, parts: Any, _names: Any = None) -> Any:
    if not isinstance(parts, list):
        return NotImplemented
    axis, shape = axis_of(x, dim), sizes(g, x)
    target: list[Size] = [*shape[:axis], *parts, *shape[axis + 1 :]]
    unflattened = g.op("Reshape", x, target)
    return unflattened if unflattened.shape else _of_rank(unflattened, target)


def _of_rank(x: Value, target: list[Size]) -> Value:
    return with_shape(x, [x if isinstance(n, int) and n < 0 else n for n in target])


@symbolic("tile", only=TORCHSCRIPT)
def tile(g: Builder, x: Value, repeats: Any) -> Any:
    if not isinstance(repeats, list):
        return NotImplemented
    x = unsqueeze(g, x, *range(len(repeats) - rank(x)))
    counts = [1] * (rank(x) - len(repeats)) + repeats
    return g.op("Tile", x, counts) if counts else g.op("Identity", x)
