"""Image operators that are decomposed at opset 11, against eager PyTorch."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor

from export_support import Apply, assert_matches, export, needs_dynamo, operators

PADDINGS = ("zeros", "border", "reflection")


def sample_every_way(x: Tensor, grid: Tensor) -> tuple[Tensor, ...]:
    modes = ("bilinear", "nearest", "bicubic")[: 3 if x.dim() == 4 else 2]
    ways = itertools.product(modes, PADDINGS, (False, True))
    return tuple(F.grid_sample(x, grid, *way) for way in ways)


def rounds_volume_ties_to_even() -> bool:
    """As ONNX does. torch 1.x does so for images, but rounds a tie in a volume upward."""
    pair, middle = torch.tensor([0.0, 1.0]).view(1, 1, 1, 1, 2), torch.zeros(1, 1, 1, 1, 3)
    return F.grid_sample(pair, middle, "nearest", align_corners=False).item() == 0


def example(*size: int) -> tuple[Tensor, Tensor]:
    """Every pairing of sixteenths out to beyond a second reflection, and as many random points.

    Where a size, or with align_corners a size less one, is 2, 4 or 8, the sixteenths hit every
    pixel's center and every tie exactly.
    """
    steps = torch.arange(-88, 89) / 16
    places = [*torch.meshgrid(steps, steps, indexing="ij"), steps.repeat(177).roll(5).view(177, -1)]
    regular = torch.stack(places[: len(size)], -1)
    if len(size) == 3 and not rounds_volume_ties_to_even():
        regular += 1 / 128
    grid = torch.stack([regular, 1.5 * torch.randn_like(regular)])
    return torch.randn(2, 2, *size), grid if len(size) == 2 else grid[:, None]


@pytest.mark.parametrize(
    "sizes", [[(4, 8), (5, 9), (1, 3), (2, 1)], [(2, 4, 8), (3, 5, 9), (1, 1, 4)]], ids=["4d", "5d"]
)
def test_grid_sample(path: Path, exporter: dict[str, Any], sizes: list[tuple[int, ...]]) -> None:
    model = Apply(sample_every_way)
    axes = {"x": {axis + 2: f"size{axis}" for axis in range(len(sizes[0]))}}
    options = {**exporter, "opset_version": 11, "input_names": ["x", "grid"], "dynamic_axes": axes}
    export(model, example(*sizes[0]), path, grid_sample="decompose", **options)
    assert not any("GridSample" in op for op in operators(path))
    for size in sizes:
        assert_matches(path, model, example(*size))


def reshape_images(x: Tensor) -> tuple[Tensor, ...]:
    return (
        F.interpolate(x, scale_factor=2.0),
        F.interpolate(x, (5, 7), mode="bilinear"),
        F.interpolate(x, (5, 7), mode="bicubic", align_corners=True),
        F.pad(x, (1, 2, 3, 0), "circular"),
        F.pad(x, (1, 2, 3, 0), "reflect"),
        F.max_pool2d(x, 2, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 2, 2, 1, ceil_mode=True, count_include_pad=False),
        F.pixel_shuffle(x, 2),
        F.fold(F.unfold(x[:, :, :9, :8], 3, stride=2), (9, 8), 3, stride=2),
        F.affine_grid(x[:, 0, :2, :3], [2, 1, 3, 4], align_corners=False),
    )


@needs_dynamo
def test_what_dynamo_writes_for_images(path: Path) -> None:
    model = Apply(reshape_images)
    export(model, (torch.randn(2, 4, 11, 12),), path, opset_version=11, dynamo=True)
    assert_matches(path, model, [torch.randn(2, 4, 11, 12)])
