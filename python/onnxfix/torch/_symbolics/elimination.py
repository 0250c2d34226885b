"""Gaussian elimination with partial pivoting: inverses, linear systems, determinants and LU."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from onnxfix.torch._symbolics._common import (
    cast,
    narrow,
    permute,
    product,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import checked, narrowed, nonzero, symbolic_if_typed, working
from onnxfix.torch._symbolics._matrices import (
    MOST_STEPS,
    batched_like,
    column,
    first_failure,
    fixed,
    identity,
    known_size,
    likely_size,
    matmul,
    positions,
    rectangle,
    reduce,
    row,
    square,
    squeeze,
    stacked,
    transposed,
    transposed_product,
    triangle,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.triangular import substitute
from onnxfix.torch._translating._builder import Builder, Value


class _Factors(NamedTuple):
    packed: Value
    # Rows with an entry for each step: the row that it swapped with, and its pivot.
    swaps: Value
    pivots: Value


def _largest(g: Builder, entries: Value) -> Value:
    return g.op("ArgMax", g.op("Abs", entries), axis=rank(entries) - 2, keepdims=1)


def _exchange(g: Builder, a: Value, is_chosen: Value, k: int) -> tuple[Value, Value]:
    """Return the chosen row, and the matrix with row ``k`` in its place."""
    chosen = reduce(g, "ReduceSum", where(g, is_chosen, a, 0), -2)
    return chosen, where(g, is_chosen, row(g, a, k), a)


def eliminate(g: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    """Solve ``a x = b`` by Gauss and Jordan's method. Return ``x`` and ``info``."""
    a, n = square(g, a)
    b = working(g, b)
    system = stacked(g, [batched_like(g, a, b), batched_like(g, b, a)], -1)
    rows = positions(g, n, -2)
    pivots = []
    for k in range(n):
        if k < n - 1:
            best = _largest(g, narrow(g, column(g, system, k), rank(system) - 2, k))
            chosen, system = _exchange(g, system, equals(g, rows - k, best), k)
        else:
            chosen = row(g, system, k)
        pivots.append(column(g, chosen, k))
        cleared = system - column(g, system, k) / pivots[k] * chosen
        system = where(g, equals(g, rows, k), chosen, cleared)
    x = narrow(g, system, rank(system) - 1, n) / stacked(g, pivots, -2)
    return x, first_failure(g, equals(g, stacked(g, pivots, -1), 0))


def _factor(g: Builder, a: Value, height: int, width: int, pivoting: bool = True) -> _Factors:
    columns = positions(g, width, -1)
    done, swaps, pivots = [], [], []
    for k in range(min(height, width)):
        candidates = column(g, a, k)
        best = _largest(g, candidates if pivoting else row(g, candidates, 0))
        chosen, a = _exchange(g, a, equals(g, positions(g, height - k, -2), best), 0)
        done.append(chosen)
        swaps.append(best + k)
        pivots.append(column(g, chosen, k))
        if k < height - 1:
            a = narrow(g, a, rank(a) - 2, 1)
            factors = column(g, a, k) / nonzero(g, pivots[k])
            cleared = a - factors * where(g, columns > k, chosen, 0)
            a = where(g, equals(g, columns, k), factors, cleared)
    packed = stacked(g, [*done, a] if height > width else done, -2)
    return _Factors(packed, stacked(g, swaps, -1), stacked(g, pivots, -1))


@symbolic("linalg_inv_ex")
def inverse_ex(g: Builder, a: Value, **_: Any) -> tuple[Value, Value]:
    a, n = square(g, a)
    return eliminate(g, a, identity(g, n, n, a.dtype))


@symbolic("linalg_inv", "inverse")
@narrowed
def inverse(g: Builder, a: Value) -> Value:
    return inverse_ex(g, a)[0]


def is_vectors(g: Builder, a: Value, b: Value) -> bool:
    """Say whether ``b`` holds vectors, which torch tells from its having ``a.shape[:-1]``."""
    if rank(b) == 1 or rank(b) != rank(a) - 1:
        return rank(b) == 1
    if (solution := g.result_shape()) is not None:
        return len(solution) == rank(b)
    pairs = [(likely_size(a, axis), likely_size(b, axis)) for axis in range(rank(b))]
    return all(first == second for first, second in pairs)


@symbolic("linalg_solve")
@narrowed
def solve(g: Builder, a: Value, b: Value, left: bool = True) -> Value:
    has_vectors = is_vectors(g, a, b)
    a = transposed(g, square(g, a)[0], not left)
    b = unsqueeze(g, b, rank(b)) if has_vectors else b
    x = transposed(g, eliminate(g, a, transposed(g, b, not left))[0], not left)
    return squeeze(g, x, -1) if has_vectors else x


@symbolic("_linalg_solve_ex")
def solve_with_factors(g: Builder, a: Value, b: Value, left: bool, **_: Any) -> tuple[Value, ...]:
    return solve(g, a, b, left), *lu_factor_ex(g, square(g, a)[0])


@symbolic("linalg_solve_ex")
def solve_ex(g: Builder, a: Value, b: Value, left: bool, **_: Any) -> tuple[Value, Value]:
    return solve(g, a, b, left), lu_factor_ex(g, square(g, a)[0])[2]


def _all_fixed(g: Builder, x: Value) -> Value:
    for axis in range(rank(x)):
        x = fixed(g, x, axis)[0]
    return x


@symbolic("linalg_tensorinv")
def tensorinv(g: Builder, a: Value, ind: int) -> Value:
    a = _all_fixed(g, a)
    dims = sizes(g, a)
    n = product(dims[ind:])
    return reshape(g, inverse(g, reshape(g, a, [n, n])), [*dims[ind:], *dims[:ind]])


@symbolic("linalg_tensorsolve")
def tensorsolve(g: Builder, a: Value, b: Value, dims: list[int] | None) -> Value:
    moved = [dim % rank(a) for dim in dims or ()]
    kept = [axis for axis in range(rank(a)) if axis not in moved]
    a = permute(g, _all_fixed(g, a), [*kept, *moved])
    unknowns = sizes(g, a)[rank(b) :]
    n = product(unknowns)
    return reshape(g, solve(g, reshape(g, a, [n, n]), reshape(g, b, [n])), unknowns)


def _signed_pivots(g: Builder, a: Value) -> Value:
    """Return numbers whose product is the determinant."""
    a, n = square(g, a)
    _, swaps, pivots = _factor(g, a, n, n)
    return where(g, equals(g, swaps, positions(g, n, -1)), pivots, -pivots)


@symbolic_if_typed("linalg_det", "det")
@narrowed
def det(g: Builder, a: Value) -> Value:
    if a.dtype != torch.float64:  # onnxruntime has Det for float32 alone
        return g.op("Det", working(g, a))
    return reduce(g, "ReduceProd", _signed_pivots(g, a), -2, -1, keepdim=False)


@symbolic("linalg_slogdet", "slogdet")
def slogdet(g: Builder, a: Value) -> tuple[Value, Value]:
    n = known_size(a, -1) or known_size(a, -2)
    if a.dtype == torch.float64 or (n is not None and n <= MOST_STEPS):
        factors = _signed_pivots(g, a)
    else:
        factors = _rescaled_det(g, working(g, a))
    sign = reduce(g, "ReduceProd", g.op("Sign", factors), -2, -1, keepdim=False)
    return sign, reduce(g, "ReduceSum", g.op("Log", g.op("Abs", factors)), -2, -1, keepdim=False)


def _rescaled_det(g: Builder, a: Value) -> Value:
    """Factors of the determinant at any size. Rows of length 1 keep Det from overflowing."""
    lengths = nonzero(g, reduce(g, "ReduceL2", a, -1))
    rest = unsqueeze(g, g.op("Det", a / lengths), rank(a) - 2, rank(a) - 1)
    # A few hundred such rows may make it underflow, which must not pass for a singular matrix.
    is_large = cast(g, size(g, a, -1), torch.int64) > 32
    has_underflowed = (g.op("Abs", rest) < torch.finfo(torch.float32).tiny) & is_large
    return stacked(g, [lengths, checked(g, rest, has_underflowed)], -2)


@symbolic_if_typed("logdet")
def logdet(g: Builder, a: Value) -> Value:
    sign, logarithm = slogdet(g, a)
    return where(g, sign < 0, float("nan"), logarithm)


@symbolic("linalg_lu_factor_ex", "_lu_with_info")
def lu_factor_ex(
    g: Builder, a: Value, pivot: bool = True, check_errors: bool = False
) -> tuple[Value, Value, Value]:
    packed, swaps, pivots = _factor(g, *rectangle(g, a), pivot)
    counted_from_1 = cast(g, squeeze(g, swaps, -2) + 1, torch.int32)
    return packed, counted_from_1, first_failure(g, equals(g, pivots, 0))


@symbolic("linalg_lu_factor")
def lu_factor(g: Builder, a: Value, pivot: bool) -> tuple[Value, Value]:
    return lu_factor_ex(g, a, pivot)[:2]


def _permutation(g: Builder, swaps: Value, height: int, steps: int, dtype: Any) -> Value:
    """Return the ``P`` of ``A = P L U``, by following each row through the swaps."""
    targets = unsqueeze(g, cast(g, swaps, torch.int64) - 1, rank(swaps) - 1)
    places = positions(g, height, -2)
    for k in range(steps):
        target = column(g, targets, k)
        others = where(g, equals(g, places, target), k, places)
        places = where(g, equals(g, places, k), target, others)
    return cast(g, equals(g, places, positions(g, height, -1)), dtype)


@symbolic("lu_unpack")
def lu_unpack(
    g: Builder, packed: Value, swaps: Value, unpack_data: bool, unpack_pivots: bool
) -> tuple[Value, Value, Value]:
    packed, height, width = rectangle(g, packed)
    steps = min(height, width)
    p = lower = upper = g.constant([], packed.dtype)
    if unpack_pivots:
        p = _permutation(g, swaps, height, steps, packed.dtype)
    if unpack_data:
        lower = triangle(g, narrow(g, packed, -1, 0, steps), upper=False, strict=True)
        lower = lower + identity(g, height, steps, packed.dtype)
        upper = triangle(g, narrow(g, packed, -2, 0, steps), upper=True)
    return p, lower, upper


@symbolic("linalg_lu")
def lu(g: Builder, a: Value, pivot: bool) -> tuple[Value, Value, Value]:
    return lu_unpack(g, *lu_factor(g, a, pivot), True, pivot)


@symbolic("linalg_lu_solve")
def lu_solve(
    g: Builder, packed: Value, swaps: Value, b: Value, left: bool = True, adjoint: bool = False
) -> Value:
    packed, n = square(g, packed)
    p = _permutation(g, swaps, n, n, packed.dtype)
    b = transposed(g, working(g, b), not left)
    if bool(left) != bool(adjoint):
        half = substitute(g, packed, transposed_product(g, p, b), upper=False, unit=True)
        x = substitute(g, packed, half, upper=True)
    else:
        packed = transposed(g, packed)
        half = substitute(g, packed, b, upper=False)
        x = matmul(g, p, substitute(g, packed, half, upper=True, unit=True))
    return transposed(g, x, not left)


@symbolic("lu_solve")
def lu_solve_legacy(g: Builder, b: Value, packed: Value, swaps: Value) -> Value:
    return lu_solve(g, packed, swaps, b)
