"""The QR factorisation by Householder's reflections, with the signs that LAPACK chooses."""

from __future__ import annotations

import torch

from onnxfix.torch._symbolics._common import narrow, rank, size, unsqueeze
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import nonzero, working
from onnxfix.torch._symbolics._matrices import (
    batched_like,
    column,
    fixed,
    identity,
    positions,
    rectangle,
    reduce,
    row,
    squeeze,
    stacked,
    transposed,
    triangle,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value


def _reflect(g: Builder, x: Value, vector: Value, tau: Value) -> Value:
    return x - tau * vector * reduce(g, "ReduceSum", vector * x, -2)


@symbolic("geqrf")
def geqrf(g: Builder, a: Value) -> tuple[Value, Value]:
    a, height, width = rectangle(g, a)
    # The reflections do not depend on a column's scale, and its squares could overflow.
    scales = nonzero(g, reduce(g, "ReduceMax", g.op("Abs", a), -2))
    a = a / scales
    rows = positions(g, height, -2)
    vectors, taus = [], []
    for k in range(min(height, width)):
        entries = column(g, a, k)
        head, tail = row(g, entries, k), where(g, rows > k, entries, 0)
        rest = reduce(g, "ReduceSumSquare", tail, -2)
        length = g.op("Sqrt", head * head + rest)
        length = where(g, head < 0, -length, length)
        is_clear = equals(g, rest, 0)
        lead = head + length
        taus.append(where(g, is_clear, 0, lead / length))
        vectors.append(where(g, equals(g, rows, k), 1, where(g, is_clear, 0, tail / lead)))
        a = _reflect(g, a, vectors[k], taus[k])
    below = triangle(g, stacked(g, vectors, -1), upper=False, strict=True)
    if width > height:
        below = g.op("Pad", below, [0] * (2 * rank(a) - 1) + [width - height])
    return triangle(g, a * scales, upper=True) + below, squeeze(g, stacked(g, taus, -1), -2)


def _apply(g: Builder, packed: Value, taus: Value, x: Value, transpose: bool = False) -> Value:
    """Multiply ``x`` from the left by the product of the reflections."""
    taus, count = fixed(g, taus, -1)
    taus = unsqueeze(g, taus, rank(taus) - 1)
    ones = identity(g, size(g, packed, -2), size(g, packed, -1), taus.dtype)
    vectors = triangle(g, working(g, packed), upper=False, strict=True) + ones
    x = batched_like(g, x, packed)
    for k in range(count) if transpose else reversed(range(count)):
        x = _reflect(g, x, column(g, vectors, k), column(g, taus, k))
    return x


@symbolic("linalg_householder_product", "orgqr")
def householder_product(g: Builder, packed: Value, taus: Value) -> Value:
    packed = working(g, packed)
    ones = identity(g, size(g, packed, -2), size(g, packed, -1), packed.dtype)
    return _apply(g, packed, taus, ones)


@symbolic("ormqr")
def ormqr(g: Builder, packed: Value, taus: Value, x: Value, left: bool, transpose: bool) -> Value:
    x = transposed(g, working(g, x), not left)
    return transposed(g, _apply(g, packed, taus, x, bool(transpose) == bool(left)), not left)


@symbolic("linalg_qr")
def qr(g: Builder, a: Value, mode: str) -> tuple[Value, Value]:
    a, height, width = rectangle(g, a)
    packed, taus = geqrf(g, a)
    kept = height if mode == "complete" else min(height, width)
    r = triangle(g, narrow(g, packed, -2, 0, kept), upper=True)
    if mode == "r":
        return g.constant(torch.empty(0), a.dtype), r
    return _apply(g, packed, taus, identity(g, height, kept, a.dtype)), r


@symbolic("qr")
def qr_legacy(g: Builder, a: Value, some: bool) -> tuple[Value, Value]:
    return qr(g, a, "reduced" if some else "complete")
