"""Symmetric indefinite matrices: LDL with Bunch and Kaufman's pivoting, stored as LAPACK does.

The data decide whether a pivot is a block of one row or of two. The graph has a step for each
row regardless, and the one for the second row of a block changes nothing.
"""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast, rank, unsqueeze
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import nonzero, working
from onnxfix.torch._symbolics._matrices import (
    column,
    first_failure,
    matmul,
    positions,
    reduce,
    row,
    square,
    squeeze,
    stacked,
    symmetric,
    transposed,
    triangle,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.elimination import eliminate
from onnxfix.torch._translating._builder import Builder, Value

# A step has some 80 nodes.
_LARGEST_SIDE = 64
# The threshold that makes the entries grow least.
_ALPHA = (1 + math.sqrt(17)) / 8


def _swap(g: Builder, n: int, first: Value, second: Value, dtype: Any) -> Value:
    """Return the matrix that exchanges two rows."""
    rows = positions(g, n, -2)
    order = where(g, equals(g, rows, first), second, where(g, equals(g, rows, second), first, rows))
    return cast(g, equals(g, order, positions(g, n, -1)), dtype)


def _choose(g: Builder, rest: Value, rows: Value, k: int) -> tuple[Value, Value]:
    """Return the row to bring forward, and whether the block has two rows."""
    magnitudes = g.op("Abs", rest)
    entries = column(g, magnitudes, k)
    own, below = row(g, entries, k), where(g, rows > k, entries, 0)
    largest = reduce(g, "ReduceMax", below, -2)
    rival = g.op("ArgMax", below, axis=rank(below) - 2, keepdims=1)
    is_rival = equals(g, rows, rival)
    its_entries = matmul(g, magnitudes, cast(g, is_rival, rest.dtype))
    its_own = reduce(g, "ReduceSum", where(g, is_rival, its_entries, 0), -2)
    its_largest = reduce(g, "ReduceMax", where(g, is_rival, 0, its_entries), -2)
    is_weak = (own < _ALPHA * largest) & (own < _ALPHA * largest * (largest / its_largest))
    return where(g, is_weak, rival, k), is_weak & (its_own < _ALPHA * its_largest)


@symbolic("linalg_ldl_factor_ex")
def ldl_factor_ex(g: Builder, a: Value, **_: Any) -> tuple[Value, Value, Value]:
    a, n = square(g, a, _LARGEST_SIDE)
    rest, rows = symmetric(g, a, upper=False), positions(g, n, -2)
    columns, pivots, failures = [], [], []
    is_second, second_column, second_pivot = (
        g.constant(False),
        g.constant(0, a.dtype),
        g.constant(0),
    )
    for k in range(n):
        chosen, is_pair = _choose(g, rest, rows, k)
        last = cast(g, is_pair, torch.int64) + k
        swap = _swap(g, n, last, chosen, a.dtype)
        rest = matmul(g, matmul(g, swap, rest), swap)
        following = min(k + 1, n - 1)
        first, second = column(g, rest, k), column(g, rest, following)
        # A single pivot is a block whose second row is that of the identity.
        corner, side = row(g, first, k), where(g, is_pair, row(g, first, following), 0)
        end = where(g, is_pair, row(g, second, following), 1)
        determinant = nonzero(g, corner * end - side * side)
        left = (end * first - side * second) / determinant
        right = where(g, is_pair, (corner * second - side * first) / determinant, 0)
        is_below = rows > last
        rest = rest - left * transposed(g, first) - right * transposed(g, second)
        rest = where(g, is_below & transposed(g, is_below), rest, 0)
        columns.append(where(g, is_second, second_column, where(g, is_below, left, first)))
        pivots.append(where(g, is_second, second_pivot, where(g, is_pair, -1 - chosen, chosen + 1)))
        failures.append(equals(g, corner, 0) & ~(is_pair | is_second))
        is_second, second_pivot = is_pair, pivots[k]
        second_column = where(g, is_below, right, second)
    return (
        triangle(g, stacked(g, columns, -1), upper=False),
        cast(g, squeeze(g, stacked(g, pivots, -1), -2), torch.int32),
        first_failure(g, stacked(g, failures, -1)),
    )


@symbolic("linalg_ldl_factor")
def ldl_factor(g: Builder, a: Value, **_: Any) -> tuple[Value, Value]:
    return ldl_factor_ex(g, a)[:2]


@symbolic("linalg_ldl_solve")
def ldl_solve(g: Builder, packed: Value, pivots: Value, b: Value, **_: Any) -> Value:
    packed, n = square(g, packed, _LARGEST_SIDE)
    pivots = unsqueeze(g, cast(g, pivots, torch.int64), rank(pivots) - 1)
    x, rows = working(g, b), positions(g, n, -2)
    steps, blocks = [], []
    is_second = g.constant(False)
    for k in range(n):
        pivot, entries = column(g, pivots, k), column(g, packed, k)
        is_pair = (pivot < 0) & ~is_second
        last = cast(g, is_pair, torch.int64) + k
        swap = _swap(g, n, last, where(g, is_second, k, g.op("Abs", pivot) - 1), packed.dtype)
        factors = where(g, rows > last, entries, 0)
        blocks.append(entries - factors)
        steps.append((swap, factors))
        x = matmul(g, swap, x)
        x = x - factors * row(g, x, k)
        is_second = is_pair
    x = eliminate(g, symmetric(g, stacked(g, blocks, -1), upper=False), x)[0]
    for k, (swap, factors) in reversed(list(enumerate(steps))):
        x = where(g, equals(g, rows, k), x - reduce(g, "ReduceSum", factors * x, -2), x)
        x = matmul(g, swap, x)
    return x
