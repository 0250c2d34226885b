"""What is made of matrix products: powers, the exponential, chains and covariances."""

from __future__ import annotations

import functools
import math

import torch

from onnxfix.torch._symbolics._common import Unsupported, cast, rank, reshape, size, unsqueeze
from onnxfix.torch._symbolics._elements import where
from onnxfix.torch._symbolics._floats import (
    checked,
    is_double,
    narrowed,
    power,
    symbolic_if_typed,
    working,
)
from onnxfix.torch._symbolics._matrices import (
    batched_like,
    identity,
    likely_size,
    matmul,
    positions,
    reduce,
    squeeze,
    transposed,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.elimination import inverse
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_MOST_SQUARINGS = 32


def _identity_like(g: Builder, a: Value) -> Value:
    return identity(g, size(g, a, -1), size(g, a, -1), a.dtype)


@symbolic("linalg_matrix_power", "matrix_power")
def matrix_power(g: Builder, a: Value, n: int) -> Value:
    if isinstance(n, Value):
        raise Unsupported("the exponent is computed as the model runs; make it a constant")
    if n == 0:
        return batched_like(g, _identity_like(g, a), a)
    result = base = inverse(g, a) if n < 0 else a
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(g, result, result)
        result = matmul(g, result, base) if bit == "1" else result
    return result


@symbolic("linalg_matrix_exp", "matrix_exp")
@narrowed
def matrix_exp(g: Builder, a: Value) -> Value:
    """Halve the matrix until its norm is at most 2, sum Taylor's series, and square back."""
    a = working(g, a)
    norm = reduce(g, "ReduceMax", reduce(g, "ReduceL1", a, -2), -1)
    halvings = where(g, norm > 2, g.op("Ceil", g.op("Log", norm) / math.log(2)) - 1, 0)
    halvings = checked(g, halvings, (halvings > _MOST_SQUARINGS) & (norm < math.inf))
    small = a / power(g, g.constant(2, a.dtype), halvings)
    result = one = _identity_like(g, a)
    for k in range(24 if is_double(a) else 14, 0, -1):
        # A scalar here would be fused into the product as a float32 attribute by onnxruntime.
        result = one + matmul(g, small, result) / g.constant([[k]], a.dtype)
    for k in range(_MOST_SQUARINGS):
        result = where(g, halvings > k, matmul(g, result, result), result)
    return result


@symbolic("linalg_multi_dot", "chain_matmul", only=TORCHSCRIPT)
def multi_dot(g: Builder, factors: list[Value]) -> Value:
    """Multiply in the order that was cheapest for the example."""
    sides = [likely_size(x, -1) or 1 for x in factors]
    sides.insert(0, 1 if rank(factors[0]) == 1 else likely_size(factors[0], 0) or 1)
    if rank(factors[-1]) == 1:
        sides[-1] = 1

    @functools.cache
    def cheapest(start: int, end: int) -> tuple[int, int]:
        outer = sides[start] * sides[end]
        costs = (
            (cheapest(start, cut)[0] + cheapest(cut, end)[0] + outer * sides[cut], cut)
            for cut in range(start + 1, end)
        )
        return min(costs, default=(0, start))

    def chain(start: int, end: int) -> Value:
        cut = cheapest(start, end)[1]
        return factors[start] if cut == start else matmul(g, chain(start, cut), chain(cut, end))

    return chain(0, len(factors))


@symbolic("linalg_vecdot", only=TORCHSCRIPT)
def vecdot(g: Builder, x: Value, y: Value, dim: int) -> Value:
    return reduce(g, "ReduceSum", x * y, dim, keepdim=False)


@symbolic_if_typed("linalg_cross", "cross")
def cross(g: Builder, x: Value, y: Value, dim: int | None) -> Value:
    if dim is None:
        dim = next((axis for axis in range(rank(x)) if likely_size(x, axis) == 3), None)
    if dim is None:
        raise Unsupported("no axis is known to have 3 elements; pass dim")
    axis = dim % max(rank(x), rank(y)) - max(rank(x), rank(y))

    def turned(vectors: Value) -> Value:
        return g.op("Gather", vectors, [1, 2, 0], axis=axis % rank(vectors))

    return turned(x * turned(y) - turned(x) * y)


@symbolic("vander")
@narrowed
def vander(g: Builder, x: Value, count: int | None, increasing: bool) -> Value:
    columns = size(g, x, -1) if count is None else count
    exponents = positions(g, columns, -1)
    exponents = exponents if increasing else columns - 1 - exponents
    bases = unsqueeze(g, x, rank(x))
    if x.dtype is None or x.dtype.is_floating_point:
        bases = working(g, bases)
        return power(g, bases, exponents)
    # Pow rounds integers through float64. Above 63, only the powers of -1, 0 and 1 fit.
    bases, result = cast(g, bases, torch.int64), g.constant(1)
    for _ in range((columns - 1).bit_length() or 1 if isinstance(columns, int) else 31):
        halves = exponents / 2
        result = result * where(g, halves * 2 < exponents, bases, 1)
        bases, exponents = bases * bases, halves
    return result


@symbolic("linalg_vander")
def linalg_vander(g: Builder, x: Value, **options: int | None) -> Value:
    return vander(g, x, options["N"], increasing=True)


def _covariance(
    g: Builder, x: Value, correction: int, counts: Value | None, weights: Value | None
) -> Value:
    x = working(g, x)
    x = x if rank(x) == 2 else reshape(g, x, [1, size(g, x, 0) if rank(x) else 1])
    given = [cast(g, w, x.dtype) for w in (counts, weights) if w is not None]
    if given:
        weight = given[0] * given[1] if len(given) == 2 else given[0]
        total = g.op("ReduceSum", weight, keepdims=0)
        centred = x - reduce(g, "ReduceSum", x * weight, -1) / total
        weighted = centred * weight
    else:
        total = cast(g, size(g, x, 1), x.dtype)
        centred = weighted = x - reduce(g, "ReduceMean", x, -1)
    lost = cast(g, correction, x.dtype)
    if weights is not None:
        lost = lost * g.op("ReduceSum", weight * given[-1], keepdims=0) / total
    return matmul(g, centred, transposed(g, weighted)) / g.op("Max", total - lost, 0)


def _as_torch_shapes_it(g: Builder, matrix: Value, x: Value) -> Value:
    """The result for a single variable is a number."""
    if rank(x) == 2 and likely_size(x, 0) != 1:
        return matrix
    return squeeze(g, matrix, 0, 1)


@symbolic("cov")
@narrowed
def cov(
    g: Builder, x: Value, *, correction: int, fweights: Value | None, aweights: Value | None
) -> Value:
    return _as_torch_shapes_it(g, _covariance(g, x, correction, fweights, aweights), x)


@symbolic("corrcoef")
@narrowed
def corrcoef(g: Builder, x: Value) -> Value:
    c = _covariance(g, x, 1, None, None)
    diagonal = where(g, _identity_like(g, c) > 0, c, 0)
    deviations = g.op("Sqrt", reduce(g, "ReduceSum", diagonal, -1))
    c = c / deviations / transposed(g, deviations)
    return _as_torch_shapes_it(g, where(g, c > 1, 1, where(g, c < -1, -1, c)), x)
