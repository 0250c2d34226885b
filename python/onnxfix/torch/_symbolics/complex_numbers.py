"""Making complex tensors, taking them apart, and their elementwise arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Unsupported, cast
from onnxfix.torch._symbolics._table import complex_rule, symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._translating._complex import (
    Complex,
    from_pairs,
    is_complex_type,
    part_type,
    to_pairs,
)

_LARGEST_UNROLLED_POWER = 64


def working_type(g: Builder, *args: Any) -> torch.dtype | None:
    """Return the type of the result's parts, or else of the widest complex argument's."""
    if is_complex_type(g.result_dtype()):
        return part_type(g.result_dtype())
    items = [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
    asked = [part_type(item) for item in items if is_complex_type(item)]
    found = asked or [item.real.dtype for item in items if isinstance(item, Complex)]
    return torch.float64 if torch.float64 in found else torch.float32


def as_complex(g: Builder, item: Any, dtype: torch.dtype | None) -> Complex:
    if isinstance(item, Complex):
        return item if item.real.dtype == dtype else item.map(lambda part: cast(g, part, dtype))
    if isinstance(item, complex):
        return Complex(cast(g, item.real, dtype), cast(g, item.imag, dtype) if item.imag else None)
    return Complex(cast(g, item, dtype))


def _operands(g: Builder, *items: Any) -> list[Complex]:
    dtype = working_type(g, *items)
    return [as_complex(g, item, dtype) for item in items]


def _in_single_precision(g: Builder, name: str, x: Value) -> Value:
    """onnxruntime has these functions for float32 only."""
    return g.cast_like(g.op(name, cast(g, x, torch.float32)), x)


# Conversions


@symbolic("complex")
@complex_rule("complex")
def from_parts(g: Builder, real: Value, imag: Value) -> Complex:
    if real.shape == imag.shape and None not in (real.shape or [None]):
        return Complex(real, imag)
    real = g.op("Expand", real, g.op("Shape", imag)).known_as(_broadcast(real, imag))
    return Complex(real, g.op("Expand", imag, g.op("Shape", real)).known_as(real.shape))


def _broadcast(x: Value, y: Value) -> Any:
    if x.shape is None or y.shape is None:
        return None
    rank = max(len(x.shape), len(y.shape))
    left, right = ((1,) * (rank - len(shape)) + shape for shape in (x.shape, y.shape))
    return tuple(b if a == 1 or (a is None and b != 1) else a for a, b in zip(left, right))


@symbolic("polar")
@complex_rule("polar")
def polar(g: Builder, radius: Value, angle: Value) -> Complex:
    return Complex(radius * g.op("Cos", angle), radius * g.op("Sin", angle))


@symbolic("view_as_complex", "view_as_complex_copy")
@complex_rule("view_as_complex", "view_as_complex_copy")
def view_as_complex(g: Builder, pairs: Value) -> Complex:
    return from_pairs(g, pairs)


@complex_rule("view_as_real", "view_as_real_copy")
def view_as_real(g: Builder, z: Complex) -> Value:
    return to_pairs(g, z)


@complex_rule("to", "_to_copy", "type_as", "prims::convert_element_type")
def convert(g: Builder, x: Any, *args: Any, **kwargs: Any) -> Complex | Value:
    options = (*args, *kwargs.values())
    dtype = g.result_dtype() or next((o for o in options if isinstance(o, torch.dtype)), None)
    if dtype is None and args and isinstance(args[0], Value):
        raise Unsupported("the type that a complex tensor is converted to is unknown; name it")
    if dtype is None or dtype.is_complex:
        return as_complex(g, x, working_type(g, *options, x))
    if dtype == torch.bool:
        return ~equal(g, x, 0)
    return cast(g, x.real, dtype)


@symbolic("real")
@complex_rule("real", "prims::real")
def real_part(g: Builder, z: Complex | Value) -> Value:
    return z.real if isinstance(z, Complex) else z


@symbolic("imag")
@complex_rule("imag", "prims::imag")
def imaginary_part(g: Builder, z: Complex) -> Value:
    return z.imag_or_zeros


_CONJUGATES = ("conj", "_conj", "conj_physical", "_conj_physical")


@symbolic(*_CONJUGATES)
@complex_rule(*_CONJUGATES, "prims::conj", "prims::conj_physical")
def conjugate(g: Builder, z: Complex | Value) -> Complex | Value:
    return z.conjugate() if isinstance(z, Complex) else z


@symbolic("resolve_conj", "resolve_neg")
def resolve(g: Builder, x: Value) -> Value:
    return x


@symbolic("_neg_view")
@complex_rule("neg", "negative", "_neg_view", "prims::neg")
def negative(g: Builder, z: Complex | Value) -> Complex | Value:
    return -z


# Modulus and argument


def _squared_modulus(z: Complex) -> Value:
    return z.real * z.real if z.imag is None else z.real * z.real + z.imag * z.imag


@complex_rule("abs", "absolute", "prims::abs")
def modulus(g: Builder, z: Complex) -> Value:
    return g.op("Abs", z.real) if z.imag is None else g.op("Sqrt", _squared_modulus(z))


def _is_negative(g: Builder, x: Value) -> Value:
    """Count -0.0 too: its sign chooses the side of a branch cut."""
    return (x < 0) | (1 / x < 0)


@complex_rule("angle")
def argument(g: Builder, z: Complex) -> Value:
    x, y = z.real, z.imag_or_zeros
    slope = g.op("Where", g.op("Equal", y, 0), y, y / x)
    half_turn = cast(g, _is_negative(g, y), x.dtype) * (-2 * math.pi) + math.pi
    return _in_single_precision(g, "Atan", slope) + cast(g, _is_negative(g, x), x.dtype) * half_turn


@symbolic("angle")
def angle_of_real(g: Builder, x: Value) -> Value:
    x = cast(g, x, g.result_dtype())
    return g.op("Where", g.op("IsNaN", x), x, g.cast_like(x < 0, x) * math.pi)


@complex_rule("sgn")
def direction(g: Builder, z: Complex) -> Complex:
    length = modulus(g, z)
    length = g.op("Where", g.op("Equal", length, 0), 1, length)
    return z.map(lambda part: part / length)


# Comparisons


@complex_rule("eq")
def equal(g: Builder, first: Any, second: Any) -> Value:
    x, y = _operands(g, first, second)
    return g.op("Equal", x.real, y.real) & g.op("Equal", x.imag_or_zeros, y.imag_or_zeros)


@complex_rule("ne")
def unequal(g: Builder, first: Any, second: Any) -> Value:
    return ~equal(g, first, second)


@complex_rule("isnan", "isinf")
def in_either_part(g: Builder, z: Complex) -> Any:
    return g.on_reals(z.real) | g.on_reals(z.imag_or_zeros)


@complex_rule("isfinite")
def is_finite(g: Builder, z: Complex) -> Value:
    return g.op("Equal", (z.real - z.real) + (z.imag_or_zeros - z.imag_or_zeros), 0)


@symbolic("isreal")
@complex_rule("isreal")
def is_real(g: Builder, z: Complex | Value) -> Value:
    if isinstance(z, Complex):
        return g.op("Equal", z.imag_or_zeros, 0)
    return g.op("Expand", g.constant(True), g.op("Shape", z))


# Arithmetic


def _scaled(g: Builder, first: Any, second: Any, alpha: Any) -> tuple[Complex, Complex]:
    x, y = _operands(g, first, second)
    return x, y if alpha == 1 else y * as_complex(g, alpha, x.real.dtype)


@complex_rule("add", "prims::add")
def add(g: Builder, first: Any, second: Any, alpha: Any = 1) -> Complex:
    x, y = _scaled(g, first, second, alpha)
    return x + y


@complex_rule("sub", "subtract", "prims::sub")
def subtract(g: Builder, first: Any, second: Any, alpha: Any = 1) -> Complex:
    x, y = _scaled(g, first, second, alpha)
    return x - y


@complex_rule("rsub")
def subtract_from(g: Builder, first: Any, second: Any, alpha: Any = 1) -> Complex:
    return subtract(g, second, first, alpha)


@complex_rule("mul", "multiply", "prims::mul")
def multiply(g: Builder, first: Any, second: Any) -> Complex:
    x, y = _operands(g, first, second)
    return x * y


@complex_rule("div", "divide", "true_divide", "prims::div")
def divide(g: Builder, first: Any, second: Any, rounding_mode: None = None) -> Complex:
    x, y = _operands(g, first, second)
    if y.imag is None:
        return x.map(lambda part: part / y.real)
    # Scaled first, or the square of a small divisor would vanish.
    scale = g.op("Abs", y.real) + g.op("Abs", y.imag)
    unit = y.map(lambda part: part / scale)
    divisor = _squared_modulus(unit) * scale
    return (x * unit.conjugate()).map(lambda part: part / divisor)


@complex_rule("reciprocal", "prims::reciprocal")
def reciprocal(g: Builder, z: Complex) -> Complex:
    return divide(g, 1, z)


@complex_rule("exp", "prims::exp")
def exponential(g: Builder, z: Complex) -> Complex:
    radius = g.op("Exp", z.real)
    return Complex(radius) if z.imag is None else polar(g, radius, z.imag)


@complex_rule("log", "prims::log")
def logarithm(g: Builder, z: Complex) -> Complex:
    return Complex(g.op("Log", modulus(g, z)), argument(g, z))


@complex_rule("sqrt", "prims::sqrt")
def square_root(g: Builder, z: Complex) -> Complex:
    return polar(g, g.op("Sqrt", modulus(g, z)), argument(g, z) * 0.5)


@complex_rule("pow", "prims::pow")
def power(g: Builder, base: Any, exponent: Any) -> Complex:
    z, w = _operands(g, base, exponent)
    number = exponent if isinstance(exponent, (int, float)) else 0.5
    if 0 < abs(number) <= _LARGEST_UNROLLED_POWER and number == int(number):
        result = _whole_power(z, int(abs(number)))
        return result if number > 0 else reciprocal(g, result)
    length, angle = modulus(g, z), argument(g, z)
    radius = g.op("Pow", length, w.real)
    if w.imag is None:
        return polar(g, radius, angle * w.real)
    log_length = g.op("Log", g.op("Where", g.op("Equal", length, 0), 1, length))
    return polar(g, radius * g.op("Exp", -angle * w.imag), angle * w.real + log_length * w.imag)


def _whole_power(z: Complex, count: int) -> Complex:
    if count == 1:
        return z
    half = _whole_power(z, count // 2)
    return half * half * z if count % 2 else half * half


def _hyperbolic(g: Builder, x: Value) -> tuple[Value, Value]:
    growing, decaying = g.op("Exp", x) * 0.5, g.op("Exp", -x) * 0.5
    return growing + decaying, growing - decaying


def _cosh(g: Builder, z: Complex) -> Complex:
    (cosh, sinh), y = _hyperbolic(g, z.real), z.imag_or_zeros
    return Complex(cosh * g.op("Cos", y), sinh * g.op("Sin", y))


def _sinh(g: Builder, z: Complex) -> Complex:
    (cosh, sinh), y = _hyperbolic(g, z.real), z.imag_or_zeros
    return Complex(sinh * g.op("Cos", y), cosh * g.op("Sin", y))


def _tanh(g: Builder, z: Complex) -> Complex:
    """By the addition theorem, which cannot overflow."""
    t, cos, sin = g.op("Tanh", z.real), g.op("Cos", z.imag_or_zeros), g.op("Sin", z.imag_or_zeros)
    return divide(g, Complex(t * cos, sin), Complex(cos, t * sin))


def _times_i(z: Complex) -> Complex:
    return Complex(-z.imag_or_zeros, z.real)


_FORMULAS: dict[str, Callable[[Builder, Complex], Complex]] = {
    "square": lambda g, z: z * z,
    "rsqrt": lambda g, z: reciprocal(g, square_root(g, z)),
    "log2": lambda g, z: logarithm(g, z).map(lambda part: part / math.log(2)),
    "log10": lambda g, z: logarithm(g, z).map(lambda part: part / math.log(10)),
    "cosh": _cosh,
    "sinh": _sinh,
    "tanh": _tanh,
    "cos": lambda g, z: _cosh(g, _times_i(z)),
    "sin": lambda g, z: -_times_i(_sinh(g, _times_i(z))),
}
for _name, _formula in _FORMULAS.items():
    complex_rule(_name, f"prims::{_name}")(_formula)
