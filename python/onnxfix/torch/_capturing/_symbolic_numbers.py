"""Live numbers for torch.export, which has symbolic ones of its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._capturing._numbers import Numbers

_FUNCTIONS = {
    "float": "sym_float",
    "min": "sym_min",
    "max": "sym_max",
    "sqrt": "_sym_sqrt",
    "log2": "_sym_log2",
}


class SymbolicNumbers(Numbers):
    def kind(self, value: Any) -> type | None:
        return {torch.SymInt: int, torch.SymFloat: float}.get(type(value))

    def lift(self, value: Any, elements: bool = True) -> Any:
        if isinstance(value, torch.SymBool) and elements:
            return torch.sym_ite(value, 1, 0)
        if not elements or not isinstance(value, torch.Tensor) or value.is_complex():
            return value
        if not all(isinstance(size, int) and size == 1 for size in value.shape):
            return value
        return (value.long() if value.dtype == torch.bool else value).item()

    def apply(self, name: str, *numbers: Any) -> Any:
        return getattr(torch, _FUNCTIONS[name])(*numbers)

    def methods(self) -> dict[str, Callable[..., Any]]:
        return {**super().methods(), "unfold": _unfold}

    def is_computed(self, tensor: torch.Tensor) -> bool:
        return type(tensor) is not torch.Tensor and not isinstance(tensor, torch.nn.Parameter)

    def as_tensor(self, number: Any, dtype: torch.dtype) -> torch.Tensor:
        return torch.scalar_tensor(number, dtype=dtype)


def _unfold(_original: Any, x: torch.Tensor, dimension: int, size: Any, step: Any) -> Any:
    """The operator takes plain ints, so that a width or a step would become a constant."""
    if torch.SymInt not in (type(size), type(step)):
        return NotImplemented
    axis = dimension % x.dim()
    starts = torch.arange((x.size(axis) - size) // step + 1, device=x.device) * step
    sources = starts[:, None] + torch.arange(size, device=x.device)
    return x[(*[slice(None)] * axis, sources)].movedim(axis + 1, -1)
