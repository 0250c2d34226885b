"""Functions whose length torch.export would freeze, because their schema takes a plain int."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn import functional

from onnxfix.torch._state import replaced
from onnxfix.torch._symbolics.windows import WINDOWS


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    """Each stand-in serves only calls with a symbolic size."""
    table: list[tuple[Any, str, Callable[..., Any]]] = [
        (torch.fft, "fftfreq", _frequencies),
        (torch.fft, "rfftfreq", _half_of_frequencies),
        (torch, "istft", _istft),
        *((torch, name, functools.partial(_window, name)) for name in WINDOWS),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, stand_in in table:
            stack.enter_context(replaced(owner, name, _if_symbolic(stand_in, getattr(owner, name))))
        yield


def _if_symbolic(stand_in: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_symbolic = any(isinstance(x, torch.SymInt) for x in (*args, *kwargs.values()))
        return (stand_in if is_symbolic else stock)(*args, **kwargs)

    return call


def _frequencies(n: Any, d: Any = 1.0, *, dtype: Any = None, device: Any = None, **_: Any) -> Any:
    bins = torch.arange(n, device=device)
    return torch.where(bins * 2 < n, bins, bins - n).to(dtype or torch.get_default_dtype()) / n / d


def _half_of_frequencies(
    n: Any, d: Any = 1.0, *, dtype: Any = None, device: Any = None, **_: Any
) -> Any:
    return torch.arange(n // 2 + 1, dtype=dtype or torch.get_default_dtype(), device=device) / n / d


def _window(
    name: str, window_length: Any, periodic: bool = True, *args: Any, **options: Any
) -> Any:
    formula, working = WINDOWS[name]
    parameters = {key: options[key] for key in ("alpha", "beta") if key in options}
    steps = torch.arange(window_length, dtype=working, device=options.get("device"))
    length = torch.ones_like(steps) * window_length
    position = steps / (length if periodic else length - 1)
    window = formula(lambda op, x: getattr(torch, op.lower())(x), position, *args, **parameters)
    return torch.where(length == 1, 1, window).to(options.get("dtype") or torch.get_default_dtype())


def _istft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Any:
    hop, margin = hop_length or n_fft // 4, n_fft - (win_length or n_fft)
    window = input.real.new_ones(n_fft - margin) if window is None else window
    window = functional.pad(window, (margin // 2, margin - margin // 2))
    invert = torch.fft.ifft if return_complex else torch.fft.irfft
    spectra = input if input.dim() == 3 else input[None]
    frames = invert(spectra, n_fft, 1, "ortho" if normalized else None) * window[:, None]
    total = (spectra.shape[2] - 1) * hop + n_fft
    start = n_fft // 2 if center else 0
    length = total - 2 * start if length is None else length
    # Slicing to a computed end would be decided by the example.
    positions = torch.arange(length, device=input.device) + start

    def added(columns: Any) -> Any:
        signal = functional.fold(columns, (1, total), (1, n_fft), stride=(1, hop))[:, 0, 0]
        return signal.index_select(1, positions.clamp(max=total - 1))

    energy = (window * window.conj()).real[None, :, None].expand(1, n_fft, spectra.shape[2])
    signal = torch.where(positions < total, added(frames) / added(energy), 0)
    return signal if input.dim() == 3 else signal[0]
