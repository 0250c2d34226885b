"""Bessel functions of orders 0 and 1, and Airy's function.

Near 0 each is a polynomial, once its logarithm or pole is taken out. Farther out it is an
exponential or a wave, times a polynomial in 1 / x.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import torch

from onnxfix.torch._symbolics._approximation import Reference, fitted
from onnxfix.torch._symbolics._elements import equals, where
from onnxfix.torch._symbolics._floats import is_infinite, narrowed, patched, working
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

# Where the two forms meet, for I, for K, for J and Y, and for Ai.
_I_END, _K_END, _WAVE_END, _AIRY_END = 8.0, 2.0, 4.0, 2.0
_AIRY_PHASE = 2 / 3 * _AIRY_END**1.5


def _special(name: str, x: torch.Tensor) -> torch.Tensor:
    return getattr(torch.special, name)(x)


def _amplitude(inverse: torch.Tensor, order: float) -> torch.Tensor:
    """Return ``K(z) * exp(z) * sqrt(2 z / pi)`` for ``z = 1 / inverse``, which may be imaginary.

    This is Hankel's integral, by the trapezoidal rule in the logarithm of its variable.
    """
    step = 0.125
    t = torch.arange(-80, 4.5, step, dtype=torch.float64, device="cpu").exp()
    integrand = (-t).exp() * t ** (order + 0.5) * (1 + t * inverse[:, None] / 2) ** (order - 0.5)
    return integrand.sum(1) * step / math.gamma(order + 0.5)


def _series(square: torch.Tensor, order: int, sign: int, logarithmic: bool = False) -> torch.Tensor:
    """Return the power series of I (sign 1) or J (sign -1), divided by ``x**order``.

    With ``logarithmic`` it has the weights that it has in K and Y, beside ``log(x)`` times itself.
    """
    k = torch.arange(30, dtype=torch.float64, device="cpu")
    terms = (sign * square[:, None] / 4) ** k / ((k + 1).lgamma() + (k + order + 1).lgamma()).exp()
    weights = math.log(2) + ((k + 1).digamma() + (k + order + 1).digamma()) / 2
    return (terms * weights if logarithmic else terms).sum(1) / 2**order


def _near_i(x: torch.Tensor, order: int) -> torch.Tensor:
    return _special(f"i{order}e", x) * ((1 + x) / x) ** order


def _far_i(inverse: torch.Tensor, order: int) -> torch.Tensor:
    return _special(f"i{order}e", 1 / inverse) / inverse.sqrt()


def _wave_part(inverse: torch.Tensor, order: float, angle: float, of_sine: bool) -> torch.Tensor:
    turned = _amplitude(1j * inverse, order) * complex(math.cos(angle), -math.sin(angle))
    return -turned.imag if of_sine else turned.real


def _near_airy(x: torch.Tensor) -> torch.Tensor:
    """Sum the power series that ``y'' = x y`` gives."""
    terms = [3 ** (-2 / 3) / math.gamma(2 / 3), -(3 ** (-1 / 3)) / math.gamma(1 / 3), 0.0]
    for n in range(3, 45):
        terms.append(terms[n - 3] / (n * (n - 1)))
    return sum(term * x**n for n, term in enumerate(terms))


@functools.cache
def _given(function: Callable[..., torch.Tensor], *parameters: float) -> Reference:
    return lambda x: function(x, *parameters)


def _scaled_i(g: Builder, x: Value, order: int) -> Value:
    magnitude = g.op("Abs", x)
    near = fitted(magnitude, _given(_near_i, order), 0, _I_END)
    far = fitted(1 / magnitude, _given(_far_i, order), 0, 1 / _I_END) / g.op("Sqrt", magnitude)
    if order:
        near, far = near * x / (1 + magnitude), where(g, x < 0, -far, far)
    return where(g, magnitude < _I_END, near, far)


def _i(g: Builder, x: Value, order: int) -> Value:
    return _scaled_i(g, x, order) * g.op("Exp", g.op("Abs", x))


def _regular(x: Value, order: int, sign: int, end: float, logarithmic: bool = False) -> Value:
    series = fitted(x * x, _given(_series, order, sign, logarithmic), 0, end * end)
    return series * x if order else series


def _singular(g: Builder, x: Value, order: int, sign: int, end: float) -> Value:
    """Return what K and Y have in common, which is infinite at 0 and NaN below."""
    result = g.op("Log", x) * _regular(x, order, sign, end) - _regular(x, order, sign, end, True)
    if order == 0:
        return result
    return where(g, equals(g, x, 0), sign * math.inf, result + sign / x)


def _k(g: Builder, x: Value, order: int, scaled: bool = False) -> Value:
    near = _singular(g, x, order, 1, _K_END)
    near = near if order else -near
    far = fitted(1 / x, _given(_amplitude, order), 0, 1 / _K_END) * g.op("Sqrt", math.pi / 2 / x)
    if scaled:
        return where(g, x < _K_END, near * g.op("Exp", x), far)
    return where(g, x < _K_END, near, far * g.op("Exp", -x))


def _wave(g: Builder, x: Value, order: float, angle: float, start: float) -> Value:
    """Return ``cos(x - angle)`` with Hankel's corrections, without rounding that difference."""
    inverse = 1 / x
    parts = [fitted(inverse, _given(_wave_part, order, angle, k), 0, 1 / start) for k in (0, 1)]
    return parts[0] * g.op("Cos", x) + parts[1] * g.op("Sin", x)


def _far_wave(g: Builder, x: Value, order: int, quarter_turns: float) -> Value:
    angle = (order + 0.5 + quarter_turns) * math.pi / 2
    return _wave(g, x, order, angle, _WAVE_END) * g.op("Sqrt", 2 / math.pi / x)


def _j(g: Builder, x: Value, order: int) -> Value:
    magnitude = g.op("Abs", x)
    far = _far_wave(g, magnitude, order, 0)
    far = where(g, x < 0, -far, far) if order else far
    return where(g, magnitude < _WAVE_END, _regular(x, order, -1, _WAVE_END), far)


def _y(g: Builder, x: Value, order: int) -> Value:
    near = _singular(g, x, order, -1, _WAVE_END) * (2 / math.pi)
    return where(g, x < _WAVE_END, near, _far_wave(g, x, order, 1))


def _airy(g: Builder, x: Value) -> Value:
    magnitude = g.op("Abs", x)
    root = g.op("Sqrt", magnitude)
    phase = magnitude * 2 * root / 3
    decay = fitted(1 / phase, _given(_amplitude, 1 / 3), 0, 1 / _AIRY_PHASE) * g.op("Exp", -phase)
    far = where(g, x < 0, _wave(g, phase, 1 / 3, math.pi / 4, _AIRY_PHASE), decay * 0.5)
    return patched(
        g,
        far / g.op("Sqrt", root * math.pi),
        (magnitude < _AIRY_END, fitted(x, _near_airy, -_AIRY_END, _AIRY_END)),
        (is_infinite(g, x), math.nan),
    )


def _spherical_j0(g: Builder, x: Value) -> Value:
    return patched(g, g.op("Sin", x) / x, (equals(g, x, 0), 1), (is_infinite(g, x), 0))


def _register(function: Callable[..., Value], *names: str, **options: int) -> None:
    symbolic(*names)(narrowed(lambda g, x: function(g, working(g, x), **options)))


_register(_i, "i0", order=0)
_register(_airy, "special_airy_ai")
_register(_spherical_j0, "special_spherical_bessel_j0")
for _order in (0, 1):
    _register(_i, f"special_i{_order}", f"special_modified_bessel_i{_order}", order=_order)
    _register(_scaled_i, f"special_i{_order}e", order=_order)
    _register(_k, f"special_modified_bessel_k{_order}", order=_order)
    _register(_k, f"special_scaled_modified_bessel_k{_order}", order=_order, scaled=True)
    _register(_j, f"special_bessel_j{_order}", order=_order)
    _register(_y, f"special_bessel_y{_order}", order=_order)
