"""Window functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Size, Unsupported, arange, cast
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

# Applies the ONNX operator of that name. The formulas serve both values and tensors.
Apply = Callable[[str, Any], Any]


def _hamming(apply: Apply, position: Any, alpha: float = 0.54, beta: float = 0.46) -> Any:
    return alpha - apply("Cos", position * (2 * math.pi)) * beta


def _blackman(apply: Apply, position: Any) -> Any:
    return _hamming(apply, position, 0.42, 0.5) + apply("Cos", position * (4 * math.pi)) * 0.08


def _kaiser(apply: Apply, position: Any, beta: float = 12.0) -> Any:
    """The Bessel function is summed as its power series, which has no negative term."""
    quarter_square = position * (1 - position) * beta**2
    total, peak = 1.0, 1.0
    for k in range(int(abs(beta)) + 12, 0, -1):
        total, peak = quarter_square * total / k**2 + 1, peak * beta**2 / 4 / k**2 + 1
    return total / peak


# Each as a function of the position from 0 to 1, and the type to compute it in.
WINDOWS: dict[str, tuple[Callable[..., Any], torch.dtype]] = {
    "hann_window": (functools.partial(_hamming, alpha=0.5, beta=0.5), torch.float32),
    "hamming_window": (_hamming, torch.float32),
    "blackman_window": (_blackman, torch.float32),
    "bartlett_window": (lambda apply, position: 1 - apply("Abs", position * 2 - 1), torch.float32),
    "kaiser_window": (_kaiser, torch.float64),
}


def _window(name: str, g: Builder, length: Size, *args: Any, dtype: Any = None, **_: Any) -> Value:
    dtype = dtype or g.result_dtype() or torch.float32
    if any(isinstance(argument, Value) for argument in args):
        raise Unsupported(f"only the length of {name} may be computed; make the rest constants")
    if isinstance(length, int):
        return g.constant(getattr(torch, name)(length, *args, dtype=torch.float64), dtype)
    formula, working = WINDOWS[name]
    periodic, *parameters = args or (True,)
    span = cast(g, length if periodic else length - 1, working)
    window = formula(g.op, arange(g, length, working) / span, *parameters)
    return cast(g, g.op("Where", g.op("Equal", length, 1), 1, window), dtype)


for _name in WINDOWS:
    symbolic(_name)(functools.partial(_window, _name))
