"""Products of vectors and matrices that the TorchScript exporter lacks."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._symbolics._common import cast, rank, reshape, sizes, unsqueeze
from onnxfix.torch._symbolics._elements import promoted
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


@symbolic("outer", "ger", only=TORCHSCRIPT)
def outer(g: Builder, x: Value, y: Value) -> Value:
    x, y = promoted(g, x, y)
    return unsqueeze(g, x, 1) * y


@symbolic("vdot", only=TORCHSCRIPT)
def vdot(g: Builder, x: Value, y: Value) -> Value:
    return g.op("ReduceSum", x * y, keepdims=0)


@symbolic("inner", only=TORCHSCRIPT)
def inner(g: Builder, x: Value, y: Value) -> Value:
    x, y = promoted(g, x, y)
    if 0 in (rank(x), rank(y)):
        return x * y
    rows, columns = (g.op("Flatten", item, axis=rank(item) - 1) for item in (x, y))
    table = g.op("MatMul", rows, g.op("Transpose", columns, perm=[1, 0]))
    return reshape(g, table, [*sizes(g, x)[:-1], *sizes(g, y)[:-1]])


@symbolic("kron", only=TORCHSCRIPT)
def kron(g: Builder, x: Value, y: Value) -> Value:
    count = max(rank(x), rank(y))
    x, y = (unsqueeze(g, item, *range(count - rank(item))) for item in promoted(g, x, y))
    pairs = unsqueeze(g, x, *range(1, 2 * count, 2)) * unsqueeze(g, y, *range(0, 2 * count, 2))
    return reshape(g, pairs, [a * b for a, b in zip(sizes(g, x), sizes(g, y))])


@symbolic("addr", only=TORCHSCRIPT)
def addr(g: Builder, base: Value, x: Value, y: Value, *, beta: Any, alpha: Any) -> Value:
    return _blend(g, base, outer(g, x, y), beta, alpha)


@symbolic("addmv", only=TORCHSCRIPT)
def addmv(g: Builder, base: Value, matrix: Value, x: Value, *, beta: Any, alpha: Any) -> Value:
    return _blend(g, base, g.op("MatMul", matrix, x), beta, alpha)


@symbolic("addbmm", only=TORCHSCRIPT)
def addbmm(g: Builder, base: Value, x: Value, y: Value, *, beta: Any, alpha: Any) -> Value:
    return _blend(g, base, g.op("ReduceSum", g.op("MatMul", x, y), [0], keepdims=0), beta, alpha)


@symbolic("baddbmm")
def baddbmm(g: Builder, base: Value, x: Value, y: Value, *, beta: Any, alpha: Any) -> Value:
    return _blend(g, base, g.op("MatMul", x, y), beta, alpha)


def _blend(g: Builder, base: Value, update: Value, beta: Any, alpha: Any) -> Value:
    scaled = update * g.cast_like(cast(g, alpha, update.dtype), update)
    # Attention code passes torch.empty here, whose NaN must not get through.
    if not isinstance(beta, Value) and beta == 0:
        return scaled
    return g.cast_like(base, update) * g.cast_like(cast(g, beta, update.dtype), update) + scaled
