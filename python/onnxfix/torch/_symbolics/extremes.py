"""Largest and smallest elements, and products.

What a NaN does is left to the runtime. Making it win, as in PyTorch, would turn every ArgMax into
eight nodes, some of which NPUs lack.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import axis_of, cast, rank, unsqueeze
from onnxfix.torch._symbolics._positions import (
    is_float,
    replacement,
    widened,
    with_axis,
)
from onnxfix.torch._translating._builder import Builder, Value


def _reduce(g: Builder, name: str, x: Value, dims: Sequence[int], keepdim: bool) -> Value:
    """Reduce over some axes, or over all if none is given."""
    if rank(x) == 0:
        return x
    return g.op(name, x, [axis_of(x, dim) for dim in dims] or None, keepdims=keepdim)


def _value(which: str, g: Builder, x: Value, dims: Sequence[int], keepdim: bool) -> Value:
    return cast(g, _reduce(g, f"Reduce{which}", widened(g, x), dims, keepdim), x.dtype)


def _position(which: str, g: Builder, x: Value, dim: int | None, keepdim: bool) -> Value:
    data, axis = with_axis(g, widened(g, x), dim)
    keeps_axis = keepdim and dim is not None and rank(x) > 0
    index = g.op(f"Arg{which}", data, axis=axis, keepdims=keeps_axis)
    return unsqueeze(g, index, *range(rank(x))) if keepdim and dim is None else index


def _of_two(which: str, g: Builder, x: Value, other: Value) -> Value:
    dtype = g.result_dtype() or x.dtype
    return cast(g, g.op(which, *(widened(g, cast(g, v, dtype)) for v in (x, other))), dtype)


def _register(which: str) -> None:
    name = which.lower()

    @replacement(f"a{name}")
    def value(g: Builder, x: Value, dims: Sequence[int], keepdim: bool) -> Value:
        return _value(which, g, x, dims, keepdim)

    @replacement(f"arg{name}")
    def position(g: Builder, x: Value, dim: int | None, keepdim: bool) -> Value:
        return _position(which, g, x, dim, keepdim)

    @replacement(name)
    def any_overload(g: Builder, x: Value, other: Any = None, keepdim: bool | None = None) -> Any:
        if other is None:
            return _value(which, g, x, [], False)
        if keepdim is None:
            return _of_two(which, g, x, other)
        if isinstance(other, Value):
            return NotImplemented
        return _value(which, g, x, [other], keepdim), _position(which, g, x, other, keepdim)


_register("Max")
_register("Min")


@replacement("aminmax", "_aminmax")
def aminmax(g: Builder, x: Value, dim: int | None = None, keepdim: bool = False) -> list[Value]:
    dims = [] if dim is None else [dim]
    return [_value(which, g, x, dims, keepdim) for which in ("Min", "Max")]


@replacement("prod")
def prod(
    g: Builder,
    x: Value,
    dim: int | None = None,
    keepdim: bool = False,
    dtype: torch.dtype | None = None,
) -> Value:
    dtype = dtype or (x.dtype if is_float(x) else torch.int64)
    factors = widened(g, cast(g, x, dtype))
    return cast(g, _reduce(g, "ReduceProd", factors, [] if dim is None else [dim], keepdim), dtype)
