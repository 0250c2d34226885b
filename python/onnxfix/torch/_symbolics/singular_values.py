"""Singular values, symmetric eigenvalues, and what follows from them without a choice of signs."""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    cast,
    narrow,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._elements import where
from onnxfix.torch._symbolics._floats import narrowed, working
from onnxfix.torch._symbolics._jacobi import LARGEST_SIDE, orthogonal_rows
from onnxfix.torch._symbolics._matrices import (
    fixed,
    identity,
    known_size,
    likely_size,
    matmul,
    reduce,
    square,
    squeeze,
    symmetric,
    transposed,
    transposed_product,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.elimination import is_vectors
from onnxfix.torch._translating._builder import Builder, Value


def _extreme(g: Builder, name: str, first: Size, second: Size) -> Size:
    if isinstance(first, int) and isinstance(second, int):
        return min(first, second) if name == "Min" else max(first, second)
    return g.op(name, first, second)


def _sorted(g: Builder, values: Value, count: int, descending: bool) -> Value:
    """Sort a column into a vector."""
    vector = squeeze(g, values, -1)
    ordered = g.op("TopK", vector, [count], axis=rank(vector) - 1, largest=descending, outputs=2)
    return ordered[0].known_as(vector.shape)


class _Decomposition:
    """Only one side of the matrix has to be fixed, the shorter one if both are."""

    def __init__(self, g: Builder, a: Value, track: bool = False) -> None:
        def cost(axis: int) -> tuple[bool, float]:
            is_usable = (known_size(a, axis) or math.inf) <= LARGEST_SIDE
            return not is_usable, likely_size(a, axis) or math.inf

        self._g = g
        axis = min((-2, -1), key=cost)
        self._is_flipped = axis == -1
        a, n = fixed(g, a, axis, most=LARGEST_SIDE)
        self.count = _extreme(g, "Min", size(g, a, -2), size(g, a, -1))
        self.longer_side = _extreme(g, "Max", size(g, a, -2), size(g, a, -1))
        wide = transposed(g, a, self._is_flipped)
        self._rows, self._turn, self._scale = orthogonal_rows(g, wide, n, track)
        self._lengths = reduce(g, "ReduceL2", self._rows, -1)
        self._unsorted = self._lengths * self._scale
        self.values = narrow(g, _sorted(g, self._unsorted, n, True), -1, 0, self.count)

    def counted(self, atol: Any, rtol: Any) -> Value:
        """Return a column that says which singular values are above the tolerances."""
        g, dtype = self._g, self.values.dtype
        if rtol is None:
            default = cast(g, self.longer_side, dtype) * torch.finfo(dtype).eps
            rtol = default if atol is None else where(g, cast(g, atol, dtype) > 0, 0, default)
        largest = reduce(g, "ReduceMax", self.values, -1, keepdim=False)
        bound = g.op(
            "Max", cast(g, rtol, dtype) * largest, cast(g, 0 if atol is None else atol, dtype)
        )
        bound = unsqueeze(g, bound, rank(bound), rank(bound) + 1)
        # More rows than the other side is long leave rounding errors that are no singular values.
        smallest = unsqueeze(g, reduce(g, "ReduceMin", self.values, -1), rank(self.values))
        return (self._unsorted > bound) & ~(self._unsorted < smallest)

    def rank(self, counted: Value) -> Value:
        ones = cast(self._g, counted, torch.int64)
        return reduce(self._g, "ReduceSum", ones, -2, -1, keepdim=False)

    def pseudoinverse(self, counted: Value) -> Value:
        g = self._g
        rows = where(g, counted, self._rows / self._lengths / self._unsorted, self._rows * 0)
        return transposed_product(
            g, *((self._turn, rows) if self._is_flipped else (rows, self._turn))
        )


@symbolic("linalg_svdvals")
def svdvals(g: Builder, a: Value, **_: Any) -> Value:
    return _Decomposition(g, a).values


@symbolic("linalg_eigvalsh")
def eigvalsh(g: Builder, a: Value, triangle: str) -> Value:
    a, n = square(g, a, LARGEST_SIDE)
    a = symmetric(g, a, upper=triangle.upper() == "U")
    # Once no eigenvalue is negative, the singular vectors are eigenvectors.
    shift = reduce(g, "ReduceMax", reduce(g, "ReduceL1", a, -1), -2)
    vectors = orthogonal_rows(g, a + shift * identity(g, n, n, a.dtype), n, track=True)[1]
    images = reduce(g, "ReduceSum", matmul(g, vectors, a) * vectors, -1)
    return _sorted(g, images / reduce(g, "ReduceSumSquare", vectors, -1), n, descending=False)


def _without_vectors(g: Builder, values: Value, position: int, results: int) -> list[Any]:
    if any(g.is_used(other) for other in range(results) if other != position):
        raise Unsupported(
            "singular vectors and eigenvectors are unique only up to sign, and LAPACK's choice "
            "cannot be reproduced; svdvals, eigvalsh, pinv and lstsq export"
        )
    return [values if i == position else None for i in range(results)]


@symbolic("linalg_svd", "svd")
def svd(g: Builder, a: Value, *_: Any, **__: Any) -> list[Value]:
    return _without_vectors(g, svdvals(g, a), 1, 3)


@symbolic("linalg_eigh")
def eigh(g: Builder, a: Value, triangle: str) -> list[Value]:
    return _without_vectors(g, eigvalsh(g, a, triangle), 0, 2)


def _decomposed(g: Builder, a: Value, hermitian: bool, track: bool) -> _Decomposition:
    a = symmetric(g, square(g, a, LARGEST_SIDE)[0], upper=False) if hermitian else a
    return _Decomposition(g, a, track)


@symbolic("linalg_pinv", "pinverse")
@narrowed
def pinv(
    g: Builder, a: Value, rtol: Any = None, hermitian: bool = False, atol: Any = None
) -> Value:
    parts = _decomposed(g, a, hermitian, track=True)
    return parts.pseudoinverse(parts.counted(atol, rtol))


@symbolic("linalg_matrix_rank")
def matrix_rank(
    g: Builder,
    a: Value,
    tol: Any = None,
    hermitian: bool = False,
    atol: Any = None,
    rtol: Any = None,
) -> Value:
    parts = _decomposed(g, a, hermitian, track=False)
    return parts.rank(parts.counted(atol, rtol) if tol is None else parts.counted(tol, 0))


@symbolic("linalg_lstsq")
def lstsq(g: Builder, a: Value, b: Value, rcond: Any, driver: str | None) -> tuple[Value, ...]:
    driver = (driver or "gelsy").lower()
    has_vectors = is_vectors(g, a, b)
    b = working(g, unsqueeze(g, b, rank(b)) if has_vectors else b)
    parts = _Decomposition(g, a, track=True)
    if isinstance(rcond, float) and rcond < 0:
        rcond = torch.finfo(b.dtype).eps / 2
    counted = parts.counted(None, 0 if driver == "gels" else rcond)
    x = matmul(g, parts.pseudoinverse(counted), b)
    ranks, nothing = parts.rank(counted), g.constant([], b.dtype)
    residuals = nothing
    if driver != "gelsy" and g.is_used(1):
        residuals = _residuals(g, a, matmul(g, a, x) - b, None if driver == "gels" else ranks)
    return (
        squeeze(g, x, -1) if has_vectors else x,
        residuals,
        g.constant([], torch.int64) if driver == "gels" else ranks,
        parts.values if driver in ("gelsd", "gelss") else nothing,
    )


def _residuals(g: Builder, a: Value, errors: Value, ranks: Value | None) -> Value:
    """Torch returns them only for tall matrices that all have full rank."""
    height, width = known_size(a, -2), known_size(a, -1)
    if height is not None and width is not None and height <= width:
        return g.constant([], errors.dtype)
    sums = reduce(g, "ReduceSumSquare", errors, -2, keepdim=False)
    columns = cast(g, size(g, a, -1), torch.int64)
    exist = columns < size(g, a, -2)
    if ranks is not None:
        exist = exist & ~(g.op("ReduceMin", ranks, keepdims=0) < columns)
    first, *others = sizes(g, sums)
    count = cast(g, exist, torch.int64) * first
    return reshape(g, narrow(g, sums, 0, 0, count), [count, *others])
