"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics import fourier
from onnxfix.torch._symbolics._common import (
    END,
    Size,
    Unsupported,
    arange,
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
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._translating._complex import Complex, from_pairs, to_pairs

_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap", "constant": "constant"}


def _frame_window(
    g: Builder, window: Any, length: Size | None, n_fft: Size, like: Value
) -> Complex:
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
    return fourier.forward(g, frames, (2, n_fft), 1, is_half)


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
