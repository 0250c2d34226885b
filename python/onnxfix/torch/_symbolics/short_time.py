"""The short-time Fourier transform, its inverse, and windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._builder import Builder, Value
from onnxfix.torch._complex import Complex, from_pairs, to_pairs
from onnxfix.torch._symbolics import fourier
from onnxfix.torch._symbolics._common import (
    END,
    Size,
    Unsupported,
    arange,
    cast,
    expand,
    full,
    narrow,
    permute,
    quotient,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
    with_shape,
)
from onnxfix.torch._symbolics._table import complex_rule, symbolic
from onnxfix.torch._symbolics.fourier import pad_axis

_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "constant": "constant"}


def _frame_window(g: Builder, window: Any, length: Size | None, n_fft: Size, like: Value) -> Complex:
    """Return the window, by default of ones, in the middle of a frame."""
    length = n_fft if length is None else length
    if window is None:
        window = full(g, [length], 1, like.dtype or torch.float32)
    margin = n_fft - length
    before = quotient(g, margin, 2)

    def centred(part: Value) -> Value:
        vector = g.cast_like(part, like).known_as((length if isinstance(length, int) else None,))
        return pad_axis(g, vector, 0, before, margin - before)

    return (window if isinstance(window, Complex) else Complex(window)).map(centred)


def _swapped(g: Builder, z: Complex) -> Complex:
    return z.map(lambda part: permute(g, part, [0, 2, 1]))


def _squeezed(g: Builder, z: Complex) -> Complex:
    return z.map(lambda part: g.op("Squeeze", part, [0]))


@symbolic("stft")
@complex_rule("stft")
def stft(
    g: Builder, x: Any, n_fft: Size, hop: Any, win_length: Any, window: Any, *options: Any
) -> Complex | Value:
    center, pad_mode = options[:2] if isinstance(options[1], str) else (False, "")
    normalized, onesided, return_complex, *rest = options[2:] if pad_mode else options
    if rest and rest[0]:
        raise Unsupported("stft with align_to_window has no translation; pad the signal instead")
    is_complex = isinstance(x, Complex) or isinstance(window, Complex)
    z = fourier.as_signal(g, x)
    is_batched = rank(z.real) == 2
    z = z if is_batched else z.map(lambda part: unsqueeze(g, part, 0))
    if center:
        pads = [0, quotient(g, n_fft, 2)] * 2
        z = z.map(lambda part: g.op("Pad", part, pads, mode=_PAD_MODES[pad_mode]))
    hop = quotient(g, n_fft, 4) if hop is None else hop
    weights = _frame_window(g, window, win_length, n_fft, z.real)
    is_half = not is_complex if onesided is None else onesided
    spectrum = _spectra(g, z, weights, n_fft, hop, is_half)
    spectrum = _swapped(g, fourier.scaled(g, spectrum, n_fft, 0.5 if normalized else 0))
    spectrum = spectrum if is_batched else _squeezed(g, spectrum)
    gives_complex = is_complex if return_complex is None else return_complex
    return spectrum if gives_complex else to_pairs(g, spectrum)


def _spectra(
    g: Builder, z: Complex, window: Complex, n_fft: Size, hop: Size, is_half: bool
) -> Complex:
    """Return (batch, frames, bins)."""
    count = quotient(g, size(g, z.real, 1) - n_fft, hop) + 1
    if z.imag is None and window.imag is None and not fourier.is_inexact_as_operator(g, n_fft):
        signal = unsqueeze(g, z.real, 2)
        pairs = g.op("STFT", signal, hop, window.real, n_fft, onesided=int(is_half))
        bins = fourier.unique_bins(g, n_fft) if is_half else n_fft
        return from_pairs(g, with_shape(pairs, [size(g, z.real, 0), count, bins, 2]))
    positions = unsqueeze(g, arange(g, count) * hop, 1) + arange(g, n_fft)
    frames = z.map(lambda part: g.op("Gather", part, positions, axis=1)) * window
    return fourier.forward(g, frames, (2, n_fft), 1)


def _overlap_add(g: Builder, frames: Value, hop: Size) -> Value:
    """Sum (batch, count, length) with each frame a hop later than the one before.

    A frame is cut into pieces of one hop. Rows that are read back one shorter than they were
    written shift each piece to its place, so that no scatter is needed.
    """
    batch, count, length = sizes(g, frames)
    pieces = quotient(g, length + (hop - 1), hop)
    x = reshape(g, pad_axis(g, frames, 2, 0, pieces * hop - length), [batch, count, pieces, hop])
    x = pad_axis(g, permute(g, x, [0, 2, 1, 3]), 2, 0, pieces)
    row = (count + pieces - 1) * hop
    x = narrow(g, reshape(g, x, [batch, pieces * (row + hop)]), 1, 0, pieces * row)
    total = g.op("ReduceSum", reshape(g, x, [batch, pieces, row]), [1], keepdims=0)
    return narrow(g, total, 1, 0, (count - 1) * hop + length)


@symbolic("istft")
@complex_rule("istft")
def istft(
    g: Builder,
    x: Complex | Value,
    n_fft: Size,
    hop: Size | None,
    win_length: Size | None,
    window: Any,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: Size | None,
    return_complex: bool,
) -> Complex | Value:
    z = x if isinstance(x, Complex) else from_pairs(g, x)
    is_batched = rank(z.real) == 3
    z = _swapped(g, z if is_batched else z.map(lambda part: unsqueeze(g, part, 0)))
    hop = quotient(g, n_fft, 4) if hop is None else hop
    weights = _frame_window(g, window, win_length, n_fft, z.real)
    frames = _frames(g, z, n_fft, return_complex)
    frames = frames * fourier.scaled(g, weights, n_fft, 0.5 if normalized else 1)

    energy = (weights * weights.conjugate()).real
    envelope = _overlap_add(g, expand(g, energy, [1, size(g, z.real, 1), n_fft]), hop)
    start = quotient(g, n_fft, 2) if center else 0
    end = (-start if center else END) if length is None else start + length

    def restored(part: Value) -> Value:
        signal = narrow(g, _overlap_add(g, part, hop), 1, start, end)
        signal = signal / narrow(g, envelope, 1, start, end)
        return signal if length is None else fourier.fit(g, signal, 1, length)

    result = frames.map(restored) if is_batched else _squeezed(g, frames.map(restored))
    return result if return_complex else result.real


def _frames(g: Builder, z: Complex, n_fft: Size, is_complex: bool) -> Complex:
    """Invert each spectrum, without scaling. Of a real signal's, torch reads the first half."""
    if is_complex:
        return fourier.forward(g, z.conjugate(), (2, n_fft), 1).conjugate()
    bins = fourier.unique_bins(g, n_fft)
    half = z.map(lambda part: fourier.resized(narrow(g, part, 2, 0, bins), part, 2, bins))
    return fourier.from_half(g, half.conjugate(), (2, n_fft), 1)


# Windows, as functions of the position from 0 to 1.


def _cosine_sum(g: Builder, position: Value, *weights: float) -> Value:
    terms = [g.op("Cos", position * (2 * math.pi * k)) * w for k, w in enumerate(weights)]
    return functools.reduce(Value.__add__, terms)


def _hamming(g: Builder, position: Value, alpha: float = 0.54, beta: float = 0.46) -> Value:
    return _cosine_sum(g, position, alpha, -beta)


def _kaiser(g: Builder, position: Value, beta: float = 12.0) -> Value:
    """The Bessel function is summed as its power series, which has no negative term."""
    quarter_square = position * (1 - position) * beta**2
    total, peak = g.constant(1, position.dtype), 1.0
    for k in range(int(beta) + 12, 0, -1):
        total, peak = total * quarter_square / k**2 + 1, peak * beta**2 / 4 / k**2 + 1
    return total / peak


_WINDOWS: dict[str, Callable[..., Value]] = {
    "hann_window": lambda g, position: _cosine_sum(g, position, 0.5, -0.5),
    "hamming_window": _hamming,
    "blackman_window": lambda g, position: _cosine_sum(g, position, 0.42, -0.5, 0.08),
    "bartlett_window": lambda g, position: 1 - g.op("Abs", position * 2 - 1),
    "kaiser_window": _kaiser,
}


def _window(name: str, g: Builder, length: Size, *args: Any, dtype: Any = None, **_: Any) -> Value:
    dtype = dtype or g.result_dtype() or torch.float32
    if any(isinstance(argument, Value) for argument in args):
        raise Unsupported(f"only the length of {name} may be computed; make the rest constants")
    if isinstance(length, int):
        return g.constant(getattr(torch, name)(length, *args, dtype=torch.float64), dtype)
    periodic, *parameters = args or (True,)
    working = torch.float64 if name == "kaiser_window" else torch.float32
    span = cast(g, length if periodic else length - 1, working)
    window = _WINDOWS[name](g, arange(g, length, working) / span, *parameters)
    return cast(g, g.op("Where", g.op("Equal", length, 1), 1, window), dtype)


for _name in _WINDOWS:
    symbolic(_name)(functools.partial(_window, _name))
