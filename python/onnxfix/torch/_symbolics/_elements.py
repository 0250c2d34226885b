"""What element-wise symbolics share: promotion, and tests that ONNX has no operator for."""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast
from onnxfix.torch._translating._builder import Builder, Value


def common_dtype(*operands: Any) -> torch.dtype | None:
    """Promote as PyTorch does, where numbers and tensors of rank 0 have the least say."""
    probes = []
    for operand in operands:
        item = operand
        if isinstance(item, Value):
            if item.dtype is None:
                return None
            item = torch.zeros(() if item.rank == 0 else (1,), dtype=item.dtype)
        probes.append(item)
    return torch.result_type(probes[0], probes[-1])


def promoted(g: Builder, *operands: Any) -> list[Value]:
    """Return the operands in the type of the operator's result."""
    dtype = g.result_dtype() or common_dtype(*operands)
    return [cast(g, item, dtype) for item in operands]


def as_floats(g: Builder, *operands: Any) -> list[Value]:
    """Like ``promoted``, for an operator that turns integers into floats."""
    dtype = g.result_dtype() or common_dtype(*operands)
    if dtype is not None and not dtype.is_floating_point:
        dtype = torch.get_default_dtype()
    return [cast(g, item, dtype) for item in operands]


def is_float(x: Value) -> bool:
    return x.dtype is None or x.dtype.is_floating_point


def where(g: Builder, condition: Value, chosen: Any, otherwise: Any) -> Value:
    return g.op("Where", condition, chosen, otherwise)


def equals(g: Builder, x: Value, other: Any) -> Value:
    return g.op("Equal", x, other)


def has_sign_bit(x: Value) -> Value:
    # The reciprocal tells -0.0 from 0.0.
    return (x < 0) | (1 / x < 0) if is_float(x) else x < 0


def truncated(g: Builder, x: Value) -> Value:
    return where(g, x < 0, g.op("Ceil", x), g.op("Floor", x)) if is_float(x) else x


def clamp_min(g: Builder, x: Value, lowest: Any) -> Value:
    """Unlike Max and Relu in some runtimes, this keeps a NaN."""
    return where(g, x < lowest, lowest, x)


def two_to_the(g: Builder, exponent: Value) -> Value:
    return g.op("Pow", cast(g, 2.0, exponent.dtype), exponent)


def log1p(g: Builder, x: Value) -> Value:
    whole = 1 + x
    # The quotient makes up for what the sum has rounded away.
    amends = where(g, equals(g, x, math.inf), 1, x / (whole - 1))
    return where(g, equals(g, whole, 1), x, g.op("Log", whole) * amends)


def expm1(g: Builder, x: Value) -> Value:
    return g.op("Tanh", x / 2) * (g.op("Exp", x) + 1)


def log_one_plus_exp(g: Builder, x: Value) -> Value:
    return clamp_min(g, x, 0) + log1p(g, g.op("Exp", -g.op("Abs", x)))
