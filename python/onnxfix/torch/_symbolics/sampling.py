"""Sampling at computed positions."""

from __future__ import annotations

from onnxfix.torch._builder import Builder, Value

# In the order of PyTorch's enumerations.
_MODES = ("linear", "nearest", "cubic")
_PADDINGS = ("zeros", "border", "reflection")


def grid_sampler(
    g: Builder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value:
    return g.op(
        "GridSample",
        x,
        grid,
        mode=_MODES[mode],
        padding_mode=_PADDINGS[padding],
        align_corners=align_corners,
    )
