"""Elementary functions and activations, right at zeros, infinities and NaN too."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast
from onnxfix.torch._symbolics._elements import (
    as_floats,
    equals,
    expm1,
    has_sign_bit,
    log1p,
    log_one_plus_exp,
    promoted,
    two_to_the,
    where,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_ONLY_TORCHSCRIPT_LACKS = ("Acosh", "Asinh", "Atanh", "Cosh", "Sinh")
# Beyond this, softplus and the identity agree in float32.
_SOFTPLUS_IS_LINEAR = 17


def _unary(name: str, g: Builder, x: Value) -> Value:
    return g.op(name, *as_floats(g, x))


for _name in _ONLY_TORCHSCRIPT_LACKS:
    symbolic(_name.lower(), only=TORCHSCRIPT)(functools.partial(_unary, _name))
for _name in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh"):
    symbolic(f"arc{_name[1:]}", only=TORCHSCRIPT)(functools.partial(_unary, _name))
# Torch writes Log(1 + x) and Exp(x) - 1, which lose a small x.
symbolic("log1p", "special_log1p")(lambda g, x: log1p(g, *as_floats(g, x)))
symbolic("expm1", "special_expm1")(lambda g, x: expm1(g, *as_floats(g, x)))
symbolic("special_expit", only=TORCHSCRIPT)(functools.partial(_unary, "Sigmoid"))


@symbolic("exp2", "special_exp2")
def exp2(g: Builder, x: Value) -> Value:
    return two_to_the(g, *as_floats(g, x))


@symbolic("deg2rad", only=TORCHSCRIPT)
def deg2rad(g: Builder, x: Value) -> Value:
    return as_floats(g, x)[0] * (math.pi / 180)


@symbolic("rad2deg", only=TORCHSCRIPT)
def rad2deg(g: Builder, x: Value) -> Value:
    return as_floats(g, x)[0] * (180 / math.pi)


@symbolic("sinc", "special_sinc")
def sinc(g: Builder, x: Value) -> Value:
    angle = as_floats(g, x)[0] * math.pi
    return where(g, equals(g, angle, 0), 1, g.op("Sin", angle) / angle)


@symbolic("atan2", "arctan2")
def atan2(g: Builder, y: Any, x: Any) -> Value:
    return angle_of(g, *as_floats(g, y, x))


def angle_of(g: Builder, y: Value, x: Value) -> Value:
    height, width = g.op("Abs", y), g.op("Abs", x)
    # The two cases without a quotient are 0 / 0 and inf / inf.
    slope = where(g, equals(g, height, width), g.op("Sign", height), height / width)
    acute = g.op("Atan", slope)
    upper = where(g, has_sign_bit(x), math.pi - acute, acute)
    return where(g, has_sign_bit(y), -upper, upper)


@symbolic("hypot")
def hypot(g: Builder, x: Any, y: Any) -> Value:
    a, b = (g.op("Abs", side) for side in as_floats(g, x, y))
    larger, smaller = where(g, a < b, b, a), where(g, a < b, a, b)
    # Squaring the sides themselves would overflow or vanish.
    ratio = smaller / where(g, equals(g, larger, 0), 1, larger)
    length = larger * g.op("Sqrt", 1 + ratio * ratio)
    return where(g, equals(g, a, math.inf) | equals(g, b, math.inf), math.inf, length)


def _logaddexp(log_of_base: float, g: Builder, x: Any, y: Any) -> Value:
    a, b = as_floats(g, x, y)
    # Equal infinities have no difference.
    gap = where(g, equals(g, a, b), 0, g.op("Abs", a - b))
    return where(g, a < b, b, a) + log1p(g, g.op("Exp", gap * -log_of_base)) / log_of_base


symbolic("logaddexp")(functools.partial(_logaddexp, 1.0))
symbolic("logaddexp2")(functools.partial(_logaddexp, math.log(2)))


@symbolic("xlogy", "special_xlogy")
def xlogy(g: Builder, x: Any, y: Any) -> Value:
    x, y = as_floats(g, x, y)
    return where(g, equals(g, x, 0) & equals(g, y, y), 0, x * g.op("Log", y))


@symbolic("special_xlog1py")
def xlog1py(g: Builder, x: Any, y: Any) -> Value:
    x, y = as_floats(g, x, y)
    return where(g, equals(g, x, 0) & equals(g, y, y), 0, x * log1p(g, y))


@symbolic("special_entr")
def entr(g: Builder, x: Value) -> Value:
    (p,) = as_floats(g, x)
    return where(g, p < 0, -math.inf, -xlogy(g, p, p))


@symbolic("float_power")
def float_power(g: Builder, x: Any, y: Any) -> Value:
    return g.op("Pow", cast(g, x, torch.float64), cast(g, y, torch.float64))


@symbolic("addcdiv", only=TORCHSCRIPT)
def addcdiv(g: Builder, x: Value, above: Value, below: Value, *, value: Any) -> Value:
    x, above, below, value = promoted(g, x, above, below, value)
    return x + value * above / below


@symbolic("softplus")
def softplus(g: Builder, x: Value, beta: Any, threshold: Any) -> Value:
    is_plain = not isinstance(beta, Value) and beta == 1
    scaled = x if is_plain else x * cast(g, beta, x.dtype)
    smooth = g.op("Softplus", scaled)
    if not is_plain:
        smooth = smooth / cast(g, beta, x.dtype)
    if not isinstance(threshold, Value) and threshold >= _SOFTPLUS_IS_LINEAR:
        return smooth
    return where(g, scaled > cast(g, threshold, x.dtype), x, smooth)


@symbolic("log_sigmoid")
def log_sigmoid(g: Builder, x: Value) -> Value:
    # Log(Sigmoid(x)) is -inf for a large negative x.
    return -log_one_plus_exp(g, -x)


@symbolic("threshold", only=TORCHSCRIPT)
def threshold(g: Builder, x: Value, limit: Any, value: Any) -> Value:
    return where(g, x <= cast(g, limit, x.dtype), cast(g, value, x.dtype), x)


@symbolic("celu", only=TORCHSCRIPT)
def celu(g: Builder, x: Value, alpha: Any) -> Value:
    alpha = cast(g, alpha, x.dtype)
    return where(g, x > 0, x, alpha * expm1(g, x / alpha))


@symbolic("_softmax_backward_data", only=TORCHSCRIPT)
def softmax_backward(g: Builder, gradient: Value, output: Value, dim: int, _type: Any) -> Value:
    weighted = gradient * output
    return weighted - output * g.op("ReduceSum", weighted, [dim])
