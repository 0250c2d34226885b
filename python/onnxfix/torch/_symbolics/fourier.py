"""Discrete Fourier transforms, and the helpers of ``torch.fft``."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    along,
    arange,
    axis_of,
    cast,
    move_axis,
    narrow,
    product,
    quotient,
    rank,
    size,
    unsqueeze,
)
from onnxfix.torch._symbolics._table import complex_rule, symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._translating._complex import Complex, from_pairs, to_pairs

# An axis, and the length of the signal along it.
Extent = tuple[int, Size]

# The power of the number of points that a transform is divided by: forward, then inverse.
_NORMS = {None: (0, 1), "backward": (0, 1), "ortho": (0.5, 0.5), "forward": (1, 0)}
_POWER_OF_MODE = (0, 0.5, 1)
_DFT_SINCE = 17
_LARGEST_MATRIX = 512


def as_signal(g: Builder, x: Complex | Value) -> Complex:
    if isinstance(x, Complex):
        return x
    return Complex(x if x.dtype in (None, torch.float64) else cast(g, x, torch.float32))


def unique_bins(g: Builder, length: Size) -> Size:
    return quotient(g, length, 2) + 1


def pad_axis(g: Builder, x: Value, axis: int, before: Size, after: Size) -> Value:
    """Add zeros at the ends of an axis."""
    if before == 0 and after == 0:
        return x
    pads: list[Size] = [0] * (2 * rank(x))
    pads[axis], pads[rank(x) + axis] = before, after
    return resized(g.op("Pad", x, pads), x, axis, _sum_if_certain(x, axis, before, after))


def _sum_if_certain(x: Value, axis: int, *added: Size) -> int | None:
    terms = [None if x.shape is None else x.shape[axis], *added]
    numbers = [term for term in terms if isinstance(term, int)]
    return sum(numbers) if len(numbers) == len(terms) else None


def resized(result: Value, x: Value, axis: int, length: Size | None) -> Value:
    shape = list(x.shape or ())
    shape[axis] = length if isinstance(length, int) else None
    return result.known_as(tuple(shape))


def fit(g: Builder, x: Value, axis: int, length: Size) -> Value:
    """Cut an axis to ``length``, or fill it up with zeros."""
    missing = length - size(g, x, axis)
    if isinstance(missing, int):
        return narrow(g, x, axis, 0, length) if missing < 0 else pad_axis(g, x, axis, 0, missing)
    kept = narrow(g, x, axis, 0, length)
    return resized(pad_axis(g, kept, axis, 0, length - size(g, kept, axis)), x, axis, length)


def scaled(g: Builder, z: Complex, points: Size, power: float) -> Complex:
    """Divide by a power of the number of points."""
    if power == 0:
        return z
    if isinstance(points, int):
        return z.map(lambda part: part * points**-power)
    factor = g.op("Pow", g.cast_like(points, z.real), -power)
    return z.map(lambda part: part * factor)


def is_inexact_as_operator(g: Builder, length: Size) -> bool:
    """onnxruntime's DFT and STFT lose up to four digits unless the length is a power of two."""
    is_power_of_two = isinstance(length, int) and length & (length - 1) == 0
    return g.opset >= _DFT_SINCE and not is_power_of_two


def _by_operator(g: Builder, z: Complex, extent: Extent, is_half: bool) -> Complex:
    axis, length = extent
    signal = unsqueeze(g, z.real, rank(z.real)) if z.imag is None else to_pairs(g, z)
    signal = cast(g, signal, torch.float64 if is_inexact_as_operator(g, length) else None)
    pairs = g.cast_like(g.op("DFT", signal, None, axis, onesided=int(is_half)), z.real)
    bins = length // 2 + 1 if is_half and isinstance(length, int) else length
    return from_pairs(g, resized(pairs, z.real.known_as((*(z.real.shape or ()), 2)), axis, bins))


def _basis(g: Builder, rows: Size, columns: Size, period: Size, like: Value) -> Complex:
    """exp(-2 pi i * row * column / period). Whole turns are removed in integers."""
    if isinstance(rows, int) and isinstance(columns, int) and isinstance(period, int):
        steps = torch.outer(torch.arange(rows), torch.arange(columns)) % period
        angles = steps.double() * (-2 * math.pi / period)
        # Exact zeros keep the phase of a bin that is real.
        parts = (part * (part.abs() > 1e-12) for part in (angles.cos(), angles.sin()))
        return Complex(*(g.cast_like(g.constant(part, like.dtype), like) for part in parts))
    part = g.op("Mod", unsqueeze(g, arange(g, rows), 1) * arange(g, columns), period)
    angle = g.cast_like(part, like) / cast(g, period, like.dtype) * (-2 * math.pi)
    is_real = g.op("Equal", part, 0) | g.op("Equal", part * 2, period)
    return Complex(g.op("Cos", angle), g.op("Where", is_real, 0, g.op("Sin", angle)))


def _by_matrix(
    g: Builder, z: Complex, extent: Extent, bins: Size, only_real: bool = False
) -> Complex:
    axis, length = extent
    points, last = size(g, z.real, axis), rank(z.real) - 1
    from_left = axis == last - 1
    basis = _basis(g, *((bins, points) if from_left else (points, bins)), length, z.real)

    def times(x: Value, matrix: Value) -> Value:
        if from_left:
            return g.op("MatMul", matrix, x)
        return move_axis(g, g.op("MatMul", move_axis(g, x, axis, last), matrix), last, axis)

    real = times(z.real, basis.real)
    if z.imag is not None:
        real = real - times(z.imag, basis.imag_or_zeros)
    if only_real:
        return Complex(real)
    imag = times(z.real, basis.imag_or_zeros)
    return Complex(real, imag if z.imag is None else imag + times(z.imag, basis.real))


def _suits_matrix(g: Builder, length: Size, axes: int) -> bool:
    """A matrix for one side of an image is about as large as the image, and the fastest form."""
    if isinstance(length, Value):
        return axes > 1
    return length <= _LARGEST_MATRIX and (axes > 1 or is_inexact_as_operator(g, length))


def forward(g: Builder, z: Complex, extent: Extent, axes: int, is_half: bool = False) -> Complex:
    """Transform along one of ``axes`` axes, which has the extent's length."""
    if _suits_matrix(g, extent[1], axes):
        return _by_matrix(g, z, extent, unique_bins(g, extent[1]) if is_half else extent[1])
    return _by_operator(g, z, extent, is_half)


def from_half(g: Builder, z: Complex, extent: Extent, axes: int) -> Complex:
    """Transform half a Hermitian signal: each bin but the first and the middle stands for two."""
    axis, length = extent
    doubled = arange(g, size(g, z.real, axis)) * 2
    is_mirrored = (doubled > 0) & (doubled < length)
    weights = along(g, g.cast_like(is_mirrored, z.real) + 1, axis, rank(z.real))
    z = z.map(lambda part: (part * weights).known_as(part.shape))
    if _suits_matrix(g, length, axes):
        return _by_matrix(g, z, extent, length, only_real=True)
    return Complex(_by_operator(g, z.map(lambda p: fit(g, p, axis, length)), extent, False).real)


def _transform(
    g: Builder, z: Complex, extents: Sequence[Extent], half: str | None, is_inverse: bool
) -> Complex:
    """Sum without scaling. ``half`` is "in" or "out" where the last axis holds half a spectrum."""
    # An inverse is the conjugate of the forward transform of the conjugate.
    z = z.conjugate() if is_inverse else z
    for position in range(len(extents))[:: 1 if half == "in" else -1]:
        is_last = position == len(extents) - 1
        if is_last and half == "in":
            return from_half(g, z, extents[position], len(extents))
        z = forward(g, z, extents[position], len(extents), is_last and half == "out")
    return z.conjugate() if is_inverse else z


def _as_list(item: Any) -> Any:
    return item if item is None or isinstance(item, list) else [item]


def _fft(
    half: str | None,
    is_inverse: bool,
    g: Builder,
    x: Complex | Value,
    lengths: Any = None,
    dims: Any = None,
    norm: str | None = None,
) -> Complex | Value:
    z = as_signal(g, x)
    lengths, dims = _as_list(lengths), _as_list(dims)
    if dims is None:
        dims = list(range(-len(lengths or range(rank(z.real))), 0))
    if not all(isinstance(dim, int) for dim in dims):
        raise Unsupported("the axes of a Fourier transform must be constants")
    extents = []
    for position, (dim, asked) in enumerate(zip(dims, lengths or [-1] * len(dims))):
        axis, is_half = axis_of(z.real, dim), half == "in" and position == len(dims) - 1
        if asked == -1:
            present = size(g, z.real, axis)
            extents.append((axis, (present - 1) * 2 if is_half else present))
            continue
        length = asked if isinstance(asked, int) else _as_size(g, asked)
        kept = unique_bins(g, length) if is_half else length
        z = z.map(functools.partial(fit, g, axis=axis, length=kept))
        extents.append((axis, length))
    z = _transform(g, z, extents, half, is_inverse)
    z = scaled(g, z, product([length for _, length in extents]), _NORMS[norm][is_inverse])
    return z.real if half == "in" else z


def _as_size(g: Builder, number: Value) -> Value:
    scalar = number if number.rank == 0 else g.op("Reshape", number, [])
    return cast(g, scalar, torch.int64).known_as(())


for _name, _half, _is_inverse in (
    ("fft", None, False),
    ("ifft", None, True),
    ("rfft", "out", False),
    ("ihfft", "out", True),
    ("hfft", "in", False),
    ("irfft", "in", True),
):
    _ops = [f"fft_{_name}{suffix}" for suffix in ("", "2", "n")]
    symbolic(*_ops)(complex_rule(*_ops)(functools.partial(_fft, _half, _is_inverse)))


# What a program that is already decomposed calls. ``mode`` says how to scale.


def _primitive(
    g: Builder, z: Complex, dims: list[int], mode: int, half: str | None, is_inverse: bool
) -> Complex:
    extents = [(axis_of(z.real, dim), size(g, z.real, dim)) for dim in dims]
    z = _transform(g, z, extents, half, is_inverse)
    return scaled(g, z, product([length for _, length in extents]), _POWER_OF_MODE[mode])


@complex_rule("_fft_c2c")
def complex_to_complex(g: Builder, z: Complex, dims: list[int], mode: int, forward: bool) -> Any:
    return _primitive(g, z, dims, mode, None, not forward)


@complex_rule("_fft_r2c")
def real_to_complex(g: Builder, x: Value, dims: list[int], mode: int, onesided: bool) -> Complex:
    return _primitive(g, Complex(x), dims, mode, "out" if onesided else None, False)


@complex_rule("_fft_c2r")
def complex_to_real(g: Builder, z: Complex, dims: list[int], mode: int, length: Size) -> Any:
    norm = ("forward", "ortho", "backward")[mode]
    return _fft("in", True, g, z, [*[-1] * (len(dims) - 1), length], dims, norm)


def _shift(is_inverse: bool, g: Builder, x: Value, dims: Any = None) -> Value:
    for dim in range(rank(x)) if dims is None else _as_list(dims):
        cut = quotient(g, size(g, x, dim) + (0 if is_inverse else 1), 2)
        halves = narrow(g, x, dim, cut), narrow(g, x, dim, 0, cut)
        x = g.op("Concat", *halves, axis=axis_of(x, dim)).known_as(x.shape)
    return x


symbolic("fft_fftshift")(functools.partial(_shift, False))
symbolic("fft_ifftshift")(functools.partial(_shift, True))


def _frequencies(
    g: Builder, bins: Value, n: Size, spacing: Any, dtype: torch.dtype | None
) -> Value:
    dtype = dtype or g.result_dtype() or torch.float32
    return cast(g, bins, dtype) / (cast(g, n, dtype) * cast(g, spacing, dtype))


@symbolic("fft_fftfreq")
def frequencies(g: Builder, n: Size, d: Any = 1.0, *, dtype: Any = None, **_: Any) -> Value:
    bins = arange(g, n)
    return _frequencies(g, g.op("Where", bins * 2 < n, bins, bins - n), n, d, dtype)


@symbolic("fft_rfftfreq")
def half_of_frequencies(g: Builder, n: Size, d: Any = 1.0, *, dtype: Any = None, **_: Any) -> Value:
    return _frequencies(g, arange(g, unique_bins(g, n)), n, d, dtype)
