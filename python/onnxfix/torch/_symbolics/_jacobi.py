"""Singular values and vectors by a fixed number of sweeps of one-sided Jacobi rotations."""

from __future__ import annotations

from collections.abc import Iterator

import torch

from onnxfix.torch._symbolics._common import narrow, rank
from onnxfix.torch._symbolics._floats import is_double, nonzero
from onnxfix.torch._symbolics._matrices import batched_like, identity, reduce, stacked
from onnxfix.torch._translating._builder import Builder, Value

# A sweep has a round of 22 nodes for each row.
LARGEST_SIDE = 64


def _rounds(n: int) -> Iterator[list[int]]:
    """Give each row its partner, so that all pairs meet once. A row that sits out has itself."""
    odd = n - 1 + n % 2
    for total in range(odd):
        partners = [(total - i) % odd for i in range(odd)]
        if odd < n:
            alone = next(i for i, partner in enumerate(partners) if i == partner)
            partners[alone] = odd
            partners.append(alone)
        yield partners


def _sweeps(n: int, double: bool) -> int:
    """Enough for the slowest matrices tried, whose singular values span the type's precision."""
    bits = (n - 1).bit_length()
    return n if n <= 2 else min(n + 4, 5 * bits) if double else min(n + 2, 3 * bits + 1)


def orthogonal_rows(g: Builder, a: Value, n: int, track: bool) -> tuple[Value, Value, Value]:
    """Turn the ``n`` rows of ``a`` until they are orthogonal.

    Return ``rows``, ``turn`` and ``scale``, with ``scale * rows = turn @ a``. The lengths of
    ``scale * rows`` are the singular values. ``turn`` is empty unless it is tracked.
    """
    scale = nonzero(g, reduce(g, "ReduceMax", g.op("Abs", a), -2, -1))
    length = nonzero(g, reduce(g, "ReduceL2", a / scale, -2, -1))
    rows, last = a / scale / length, rank(a) - 1
    if track:
        rows = stacked(g, [batched_like(g, identity(g, n, n, a.dtype), a), rows], -1)
    start = n if track else 0
    # Two rows of one length must turn in opposite senses. This decides which, and is far below
    # the square of any length that counts.
    tie = torch.finfo(a.dtype).eps ** 2 / 1e4
    plan = [
        (g.constant(p), g.constant([[tie if i < j else -tie] for i, j in enumerate(p)], a.dtype))
        for p in _rounds(n)
    ]
    moves = [g.constant([[2.0 * (i != j)] for i, j in enumerate(p)], a.dtype) for p in _rounds(n)]
    one, along_rows = g.constant(1, a.dtype), g.constant([last])
    bounds = [g.constant([bound]) for bound in (start, 2**62)]

    def own(x: Value) -> Value:
        return g.op("Slice", x, *bounds, along_rows) if track else x

    for _ in range(_sweeps(n, is_double(a)) if n > 1 else 0):
        for (partners, ties), twice in zip(plan, moves):
            others = g.op("Gather", rows, partners, axis=last - 1)
            mine = own(rows)
            squares = g.op("ReduceSumSquare", mine, along_rows)
            overlap = g.op("ReduceSum", mine * own(others), along_rows)
            gap = squares - g.op("Gather", squares, partners, axis=last - 1) + ties
            tan_double = twice * overlap / gap
            tan = tan_double / (one + g.op("Sqrt", one + tan_double * tan_double))
            rows = (rows + tan * others) / g.op("Sqrt", one + tan * tan)
    turned = narrow(g, rows, last, start)
    return turned, narrow(g, rows, last, 0, start), scale * length
