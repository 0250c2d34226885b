"""Triangular systems, and the Cholesky factorisation."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._symbolics._floats import narrowed, working
from onnxfix.torch._symbolics._matrices import (
    batched_like,
    column,
    first_failure,
    identity,
    row,
    square,
    stacked,
    transposed,
    transposed_product,
    triangle,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def substitute(g: Builder, a: Value, b: Value, upper: bool, unit: bool = False) -> Value:
    """Solve ``a x = b``. The other triangle of ``a`` only reaches rows that are done with."""
    a, n = square(g, a)
    rest = batched_like(g, working(g, b), a)
    solved = {}
    for k in reversed(range(n)) if upper else range(n):
        factors = column(g, a, k)
        solved[k] = row(g, rest, k) if unit else row(g, rest, k) / row(g, factors, k)
        if len(solved) < n:
            rest = rest - factors * solved[k]
    return stacked(g, [solved[k] for k in range(n)], -2)


@symbolic("linalg_solve_triangular")
@narrowed
def solve_triangular(
    g: Builder, a: Value, b: Value, *, upper: bool, left: bool, unitriangular: bool
) -> Value:
    a, b = (transposed(g, x, not left) for x in (square(g, a)[0], b))
    return transposed(g, substitute(g, a, b, bool(upper) == bool(left), unitriangular), not left)


@symbolic("triangular_solve")
def triangular_solve(
    g: Builder, b: Value, a: Value, upper: bool, transpose: bool, unitriangular: bool
) -> tuple[Value, Value]:
    system = transposed(g, square(g, a)[0], transpose)
    x = substitute(g, system, b, bool(upper) != bool(transpose), unitriangular)
    return x, batched_like(g, a, b)


@symbolic("linalg_cholesky_ex")
def cholesky_ex(g: Builder, a: Value, upper: bool, **_: Any) -> tuple[Value, Value]:
    a, n = square(g, a)
    rest = transposed(g, a, upper)
    columns, pivots = [], []
    for k in range(n):
        entries = column(g, rest, k)
        pivots.append(row(g, entries, k))
        columns.append(entries / g.op("Sqrt", pivots[k]))
        rest = rest - columns[k] * transposed(g, columns[k])
    lower = triangle(g, stacked(g, columns, -1), upper=False)
    return transposed(g, lower, upper), first_failure(g, ~(stacked(g, pivots, -1) > 0))


@symbolic("linalg_cholesky", "cholesky")
def cholesky(g: Builder, a: Value, upper: bool) -> Value:
    return cholesky_ex(g, a, upper)[0]


@symbolic("cholesky_solve")
def cholesky_solve(g: Builder, b: Value, factor: Value, upper: bool) -> Value:
    lower = transposed(g, square(g, factor)[0], upper)
    return substitute(g, transposed(g, lower), substitute(g, lower, b, upper=False), upper=True)


@symbolic("cholesky_inverse")
def cholesky_inverse(g: Builder, factor: Value, upper: bool) -> Value:
    factor, n = square(g, factor)
    half = substitute(g, transposed(g, factor, upper), identity(g, n, n, factor.dtype), upper=False)
    return transposed_product(g, half, half)
