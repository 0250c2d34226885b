"""Sampling at computed positions."""

from __future__ import annotations

from onnxfix.torch._symbolics._common import Size, with_shape
from onnxfix.torch._symbolics._spatial import per_axis
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

# In the order of PyTorch's enumerations.
_MODES = ("linear", "nearest", "cubic")
_MODES_16 = ("bilinear", "nearest", "bicubic")
_PADDINGS = ("zeros", "border", "reflection")


@symbolic("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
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


@symbolic("grid_sampler", only=TORCHSCRIPT, opsets=range(16, 20))
def grid_sampler_16(
    g: Builder, x: Value, grid: Value, mode: int, padding: int, align_corners: bool
) -> Value:
    """The form of opsets 16 to 19. Converting to it would inline the model's local functions."""
    if 4 not in (x.rank, grid.rank):
        return grid_sampler(g, x, grid, mode, padding, align_corners)
    return g.op(
        "GridSample",
        x,
        grid,
        mode=_MODES_16[mode],
        padding_mode=_PADDINGS[padding],
        align_corners=align_corners,
        opset=16,
    )


@symbolic("affine_grid_generator")
def affine_grid(g: Builder, theta: Value, size: list[Size] | Value, align_corners: bool) -> Value:
    if isinstance(size, Value):
        return g.op("AffineGrid", theta, size, align_corners=align_corners)
    batch, _, *lengths = sizes = per_axis(g, size, len(size))
    if align_corners and not all(isinstance(length, int) and length > 1 for length in lengths):
        # PyTorch puts a lone pixel at 0 and onnxruntime at -1, so its column is left out.
        counts = g.op("Identity", [*reversed(lengths), 2])
        theta *= g.cast_like(counts > 1, theta)
    grid = g.op("AffineGrid", theta, sizes, align_corners=align_corners)
    return with_shape(grid, [batch, *lengths, len(lengths)])
