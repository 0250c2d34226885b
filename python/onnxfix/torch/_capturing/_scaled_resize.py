"""F.interpolate with a scale factor that is computed from a size.

The operators take the factor as a constant. It also places the samples, so that giving them the
output's size instead would move these.
"""

from __future__ import annotations

import functools
import inspect
import math
import operator
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F

if TYPE_CHECKING:
    from onnxfix.torch._capturing._numbers import Numbers

_SIGNATURE = inspect.signature(F.interpolate)
_NEAREST_OFFSETS = {"nearest": 0.0, "nearest-exact": 0.5}


def interpolate(numbers: Numbers, stock: Any, *args: Any, **keywords: Any) -> Any:
    given = _SIGNATURE.bind(*args, **keywords).arguments
    x, asked, mode = given["input"], given.get("scale_factor"), given.get("mode", "nearest")
    asked = asked if isinstance(asked, (list, tuple)) else [asked] * (x.dim() - 2)
    factors = [numbers.lift(factor) for factor in asked]
    if not any(map(numbers.kind, factors)):
        is_unchanged = all(map(operator.is_, asked, factors))
        return NotImplemented if is_unchanged else stock(**{**given, "scale_factor": factors})

    factors = [numbers.apply("float", factor) for factor in factors]
    sizes = [math.trunc(f * numbers.lift(n)) for f, n in zip(factors, x.shape[2:])]
    if mode == "area" or given.get("align_corners") or given.get("recompute_scale_factor"):
        return stock(
            **{**given, "size": sizes, "scale_factor": None, "recompute_scale_factor": None}
        )
    if given.get("antialias") or not x.is_floating_point():
        return NotImplemented
    y = x.to(torch.promote_types(x.dtype, torch.float32))
    for axis, (factor, size) in enumerate(zip(factors, sizes), 2):
        step = numbers.as_tensor(1 / factor, y.dtype) if numbers.kind(factor) else 1 / factor
        y = _resample(y, axis, torch.arange(size, device=x.device).to(y.dtype), step, mode)
    return y.to(x.dtype)


def _resample(x: torch.Tensor, axis: int, targets: torch.Tensor, step: Any, mode: str) -> Any:
    last = torch.arange(x.size(axis), device=x.device)[-1]

    def at(places: torch.Tensor) -> torch.Tensor:
        return x.index_select(axis, torch.min(places.clamp(min=0).long(), last))

    if mode in _NEAREST_OFFSETS:
        return at((targets + _NEAREST_OFFSETS[mode]) * step)
    places = (targets + 0.5) * step - 0.5
    before = places.floor()
    fraction = (places - before)[(..., *[None] * (x.dim() - 1 - axis))]
    if mode != "bicubic":
        return at(before) * (1 - fraction) + at(before + 1) * fraction
    terms = (at(before + tap) * _cubic((fraction - tap).abs()) for tap in (-1, 0, 1, 2))
    return functools.reduce(operator.add, terms)


def _cubic(distance: torch.Tensor) -> torch.Tensor:
    """Keys' kernel with a = -0.75."""
    near = (1.25 * distance - 2.25) * distance * distance + 1
    far = -0.75 * (distance - 1) * (distance - 2) * (distance - 2)
    return torch.where(distance <= 1, near, far)
