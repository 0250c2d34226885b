"""Norms of vectors and matrices, and distances between points."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Unsupported,
    cast,
    narrow,
    permute,
    rank,
    reshape,
    size,
    unsqueeze,
)
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import narrowed, power, symbolic_if_typed, working
from onnxfix.torch._symbolics._matrices import (
    known_size,
    matmul,
    positions,
    reduce,
    squeeze,
    stacked,
    transposed,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.elimination import inverse
from onnxfix.torch._symbolics.singular_values import svdvals
from onnxfix.torch._translating._builder import Builder, Value

# Up to this many points on both sides, torch subtracts them; above, it expands the square.
_FEW_POINTS = 25
# The differences of all pairs are formed for one part of the features at a time.
_PARTS = 16


def _order(p: Any) -> float:
    if isinstance(p, Value):
        raise Unsupported("the norm's order is computed as the model runs; make it a constant")
    return 2.0 if p is None else float(p)


def p_norm(g: Builder, x: Value, p: float, axes: Sequence[int], keepdim: bool) -> Value:
    """No axes mean all of them."""

    def over(name: str, operand: Value) -> Value:
        if not axes or x.rank == 0:
            return g.op(name, operand, keepdims=keepdim)
        return reduce(g, name, operand, *axes, keepdim=keepdim)

    if p in (1, 2):
        return over(f"ReduceL{int(p)}", x)
    if p == 0:
        return over("ReduceSum", cast(g, ~equals(g, x, 0), x.dtype))
    magnitudes = g.op("Abs", x)
    if math.isinf(p):
        # The runtimes' extremes may pass over a NaN.
        total = over("ReduceSum", magnitudes)
        extreme = over("ReduceMax" if p > 0 else "ReduceMin", magnitudes)
        return where(g, equals(g, total, total), extreme, total)
    return power(g, over("ReduceSum", power(g, magnitudes, p)), 1 / p)


def _axes(dim: Any) -> list[int]:
    return [dim] if isinstance(dim, int) else list(dim or ())


@symbolic_if_typed("linalg_vector_norm", "norm")
@narrowed
def vector_norm(
    g: Builder, x: Value, p: Any, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Value:
    return p_norm(g, working(g, x), _order(p), _axes(dim), keepdim)


@symbolic_if_typed("frobenius_norm")
def frobenius_norm(g: Builder, x: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return vector_norm(g, x, 2, dim, keepdim)


@symbolic("dist")
@narrowed
def dist(g: Builder, x: Value, y: Value, p: Any) -> Value:
    return p_norm(g, working(g, x) - working(g, y), _order(p), (), keepdim=False)


@symbolic_if_typed("linalg_matrix_norm")
@narrowed
def matrix_norm(
    g: Builder, a: Value, p: Any, dim: Any = (-2, -1), keepdim: bool = False, dtype: Any = None
) -> Value:
    if p == "fro":
        return vector_norm(g, a, 2, dim, keepdim, dtype)
    rows, columns = axes = [axis % rank(a) for axis in dim]
    if p == "nuc" or abs(_order(p)) == 2:
        order = [*(axis for axis in range(rank(a)) if axis not in axes), *axes]
        values = svdvals(g, permute(g, a, order))
        result = p_norm(g, values, 1 if p == "nuc" else p * math.inf, [-1], keepdim=False)
        return unsqueeze(g, result, *sorted(axes)) if keepdim else result
    sums = reduce(g, "ReduceL1", working(g, a), rows if abs(p) == 1 else columns)
    return p_norm(g, sums, p * math.inf, axes, keepdim)


@symbolic("nuclear_norm")
def nuclear_norm(g: Builder, a: Value, *options: Any) -> Value:
    *dim, keepdim = options
    return matrix_norm(g, a, "nuc", dim[0] if dim else (-2, -1), keepdim)


@symbolic_if_typed("linalg_norm")
def norm(g: Builder, x: Value, p: Any, dim: Any, keepdim: bool, dtype: Any) -> Value:
    axes = _axes(dim)
    if p is not None and (len(axes) or rank(x)) == 2:
        return matrix_norm(g, x, p, axes or (0, 1), keepdim, dtype)
    return vector_norm(g, x, p, axes, keepdim, dtype)


@symbolic("linalg_cond")
def cond(g: Builder, a: Value, p: Any) -> Value:
    if isinstance(p, str) or abs(_order(p)) != 2:
        result = matrix_norm(g, a, p) * matrix_norm(g, inverse(g, a), p)
        return where(g, equals(g, result, result), result, math.inf)
    values = svdvals(g, a)
    largest, smallest = (
        reduce(g, f"Reduce{end}", values, -1, keepdim=False) for end in ("Max", "Min")
    )
    return smallest / largest if p == -2 else largest / smallest


def _by_differences(g: Builder, x: Value, y: Value, p: float) -> Value:
    features = known_size(x, -1) or known_size(y, -1)
    x, y = unsqueeze(g, x, rank(x) - 1), unsqueeze(g, y, rank(y) - 2)
    if features is not None and features <= 4:
        return p_norm(g, x - y, p, [-1], keepdim=False)
    step = _PARTS if features is None else min(_PARTS, math.ceil(features / 4))
    parts = [narrow(g, x, -1, i, step=step) - narrow(g, y, -1, i, step=step) for i in range(step)]
    if p == math.inf:
        # A part may be empty, and then has no maximum.
        pads = [0] * (2 * rank(parts[0]) - 1) + [1]
        maxima = [p_norm(g, g.op("Pad", part, pads), p, [-1], keepdim=True) for part in parts]
        return p_norm(g, stacked(g, maxima, -1), p, [-1], keepdim=False)
    if p in (0, 1):
        return functools.reduce(operator.add, (p_norm(g, part, p, [-1], False) for part in parts))
    powers = (part * part if p == 2 else power(g, g.op("Abs", part), p) for part in parts)
    total = functools.reduce(operator.add, (reduce(g, "ReduceSum", terms, -1) for terms in powers))
    return squeeze(g, g.op("Sqrt", total) if p == 2 else power(g, total, 1 / p), -1)


@symbolic("_euclidean_dist")
def _by_product(g: Builder, x: Value, y: Value) -> Value:
    """Sum the terms of the expanded square in torch's order, since much of them cancels."""
    own, other = (reduce(g, "ReduceSumSquare", points, -1) for points in (x, y))
    left = stacked(g, [x * -2, own, g.op("Expand", g.constant(1, x.dtype), g.op("Shape", own))], -1)
    right = stacked(g, [y, g.op("Expand", g.constant(1, x.dtype), g.op("Shape", other)), other], -1)
    squares = matmul(g, left, transposed(g, right))
    return g.op("Sqrt", where(g, squares < 0, 0, squares))


@symbolic_if_typed("cdist", "_cdist_forward")
@narrowed
def cdist(g: Builder, x: Value, y: Value, p: float, compute_mode: int | None) -> Value:
    x, y, p = working(g, x), working(g, y), _order(p)
    counts = [size(g, points, -2) for points in (x, y)]
    known = [count for count in counts if isinstance(count, int)]
    if p != 2 or compute_mode == 2:
        return _by_differences(g, x, y, p)
    if compute_mode == 1 or any(count > _FEW_POINTS for count in known):
        return _by_product(g, x, y)
    if len(known) == 2:
        return _by_differences(g, x, y, p)
    # Torch chooses as it runs. Here the formula that it does not choose gets none of the rows.
    are_many = [cast(g, count, torch.int64) > _FEW_POINTS for count in counts]
    cut = cast(g, ~(are_many[0] | are_many[1]), torch.int64) * _FEW_POINTS
    few = unsqueeze(g, narrow(g, x, -2, 0, cut), rank(x) - 1) - unsqueeze(g, y, rank(y) - 2)
    near = p_norm(g, few, p, [-1], keepdim=False)
    return stacked(g, [near, _by_product(g, narrow(g, x, -2, cut), y)], -2)


@symbolic("pdist", "_pdist_forward")
@narrowed
def pdist(g: Builder, x: Value, p: float) -> Value:
    x, n = working(g, x), size(g, x, 0)
    distances = reshape(g, _by_differences(g, x, x, _order(p)), [n * n])
    is_pair = reshape(g, positions(g, n, -2) < positions(g, n, -1), [n * n])
    pairs = g.op("Compress", distances, is_pair, axis=0)
    count = n * (n - 1) // 2 if isinstance(n, int) else n * (n - 1) / 2
    return reshape(g, pairs, [count])
