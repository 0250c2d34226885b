"""Opsets that torch writes wrongly, or not at all."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor

import onnxfix
from export_support import TORCHSCRIPT, Apply, assert_matches, export, operators, opset_of


def resize_every_way(x: Tensor) -> tuple[Tensor, ...]:
    return (
        F.interpolate(x, size=(7, 3)),
        F.interpolate(x, scale_factor=1.7, mode="bilinear", align_corners=False),
        F.interpolate(x, size=(3, 9), mode="bilinear", align_corners=True),
        F.interpolate(x, scale_factor=(0.5, 2.0), mode="bicubic", align_corners=False),
        F.interpolate(x.flatten(2), size=9, mode="linear", align_corners=False),
        F.interpolate(x.flatten(2), size=9),
        F.interpolate(x.unsqueeze(2), scale_factor=2.0, mode="trilinear", align_corners=False),
        F.interpolate(x.unsqueeze(2), size=(2, 3, 7)),
    )


@pytest.mark.parametrize("opset", [8, 9, 10])
def test_resize_below_11(path: Path, exporter: dict[str, Any], opset: int) -> None:
    options = {**exporter, "opset_version": opset}
    export(Apply(resize_every_way), torch.randn(2, 2, 4, 5), path, **options)
    assert opset_of(path) == opset
    assert_matches(path, resize_every_way, [torch.randn(2, 2, 4, 5)])


def test_dynamic_resize_below_11(path: Path) -> None:
    model = Apply(lambda x, y: F.interpolate(x, y.shape[2:], mode="bilinear", align_corners=False))
    axes = {"x": {0: "batch", 2: "h", 3: "w"}, "y": {2: "rows", 3: "columns"}}
    options = {"input_names": ["x", "y"], "dynamic_axes": axes, **TORCHSCRIPT}
    inputs = torch.randn(1, 2, 4, 5), torch.randn(1, 1, 8, 3)
    export(model, inputs, path, opset_version=9, **options)
    assert_matches(path, model, [torch.randn(3, 2, 7, 4), torch.randn(1, 1, 5, 9)])


class Scripted(torch.nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        doubled = F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=False)
        return doubled, F.interpolate(x, size=[7, 3])


def test_scripted_resize_below_11(path: Path) -> None:
    model = torch.jit.script(Scripted())
    export(model, torch.randn(1, 2, 4, 5), path, opset_version=9, **TORCHSCRIPT)
    assert_matches(path, model, [torch.randn(1, 2, 4, 5)])


@pytest.mark.parametrize(("opset", "op"), [(7, "Upsample"), (9, "Upsample"), (10, "Resize")])
def test_nearest_enlargement_stays_one_operator(path: Path, opset: int, op: str) -> None:
    model = torch.nn.Upsample(scale_factor=2.0)
    export(model, torch.randn(1, 2, 4, 5), path, opset_version=opset, **TORCHSCRIPT)
    assert operators(path) == [op]
    assert_matches(path, model, [torch.randn(1, 2, 4, 5)])


def test_resize_that_the_opset_cannot_express(path: Path) -> None:
    model = torch.nn.Upsample(scale_factor=2.0, mode="bilinear", align_corners=False)
    options = {"input_names": ["x"], "dynamic_axes": {"x": {2: "height"}}, **TORCHSCRIPT}
    with pytest.raises(onnxfix.OpsetError, match="Resize"):
        export(model, torch.randn(1, 2, 4, 5), path, opset_version=7, **options)
    assert not path.exists()


def test_above_the_highest_of_the_exporter(path: Path, exporter: dict[str, Any]) -> None:
    model = Apply(lambda x: F.interpolate(x, scale_factor=2.0).mean(1).softmax(1))
    export(model, torch.randn(1, 2, 4, 5), path, **{**exporter, "opset_version": 21})
    assert opset_of(path) == 21
    assert_matches(path, model, [torch.randn(1, 2, 4, 5)])
