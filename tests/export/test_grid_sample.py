from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor

from export_support import (
    STOCK_PARAMETERS,
    TORCHSCRIPT,
    Apply,
    assert_matches,
    export,
    needs_dynamo,
    operators,
)

MODES = ("bilinear", "nearest", "bicubic")
PADDINGS = ("zeros", "border", "reflection")
COMBINATIONS = list(itertools.product(MODES, PADDINGS, (False, True)))


def sample_every_way(x: Tensor, grid: Tensor) -> tuple[Tensor, ...]:
    return tuple(F.grid_sample(x, grid, *combination) for combination in COMBINATIONS)


def example() -> tuple[Tensor, Tensor]:
    return torch.randn(2, 3, 5, 6), 0.9 * torch.randn(2, 4, 7, 2)


@pytest.mark.parametrize("opset", [11, 13, 16, 20])
def test_every_mode(path: Path, opset: int) -> None:
    model = Apply(sample_every_way)
    export(model, example(), path, opset_version=opset, **TORCHSCRIPT)
    spelling = "com.microsoft::GridSample" if opset < 16 else "GridSample"
    assert operators(path) == [spelling] * len(COMBINATIONS)
    assert_matches(path, model, example())


@needs_dynamo
@pytest.mark.parametrize("opset", [11, 18, 20])
def test_every_mode_on_dynamo(path: Path, opset: int) -> None:
    model = Apply(sample_every_way)
    export(model, example(), path, opset_version=opset, dynamo=True)
    assert_matches(path, model, example())


def test_decomposed(path: Path) -> None:
    model = Apply(sample_every_way)
    export(model, example(), path, opset_version=11, grid_sample="decompose", **TORCHSCRIPT)
    assert not [op for op in operators(path) if "::" in op or op == "GridSample"]
    assert_matches(path, model, example())


@pytest.mark.parametrize("opset", [11, 16, 20])
def test_volumes(path: Path, exporter: dict[str, Any], opset: int) -> None:
    model = Apply(lambda x, grid: F.grid_sample(x, grid, align_corners=True))
    inputs = torch.randn(1, 2, 3, 4, 5), torch.randn(1, 3, 3, 3, 3)
    export(model, inputs, path, **{**exporter, "opset_version": opset})
    assert ("GridSample" in operators(path)) == (opset == 20)
    assert_matches(path, model, inputs)


@pytest.mark.parametrize("spelling", ["mmdeploy", "mmcv"])
def test_plugin_spelling_is_validated_first(path: Path, spelling: str) -> None:
    model = Apply(lambda x, grid: F.grid_sample(x, grid, "nearest", "reflection", True))
    options = {"opset_version": 11, "grid_sample": spelling, "validate": "error", **TORCHSCRIPT}
    report = export(model, example(), path, **options)

    assert report.max_error == 0
    remaining = [op for op, (_, after) in report.operators.items() if after]
    assert remaining == [f"{spelling}::grid_sampler"]
    assert operators(path) == [f"{spelling}::grid_sampler"]
    proto = onnx.load(path)
    attributes = {attribute.name: attribute.i for attribute in proto.graph.node[0].attribute}
    assert attributes == {"interpolation_mode": 1, "padding_mode": 2, "align_corners": 1}
    assert {entry.domain for entry in proto.opset_import} == {"", spelling}


class Warp(torch.nn.Module):
    def forward(self, x: Tensor, grid: Tensor) -> Tensor:
        return F.grid_sample(x, grid, align_corners=False)


@pytest.mark.skipif("export_modules_as_functions" not in STOCK_PARAMETERS, reason="too old")
@pytest.mark.parametrize(("opset", "functions"), [(15, []), (16, ["Warp"])])
def test_inside_local_functions(path: Path, opset: int, functions: list[str]) -> None:
    model = Apply(lambda x, grid, first, second: second(first(x, grid), grid), Warp(), Warp())
    options = {"export_modules_as_functions": {Warp}, **TORCHSCRIPT}
    export(model, example(), path, opset_version=opset, **options)

    proto = onnx.load(path)
    assert [function.name for function in proto.functions] == functions
    domains = {node.domain for body in (proto.graph, *proto.functions) for node in body.node}
    domains |= {entry.domain for body in (proto, *proto.functions) for entry in body.opset_import}
    assert not [domain for domain in domains if domain.startswith("onnxfix")]
    assert_matches(path, model, example())


class Repeated(torch.nn.Module):
    def forward(self, x: Tensor, grid: Tensor) -> Tensor:
        for _ in range(x.size(0)):
            x = F.grid_sample(F.instance_norm(x), grid, align_corners=False)
        return x


def test_inside_a_scripted_loop(path: Path) -> None:
    axes = {"x": {0: "batch"}, "grid": {0: "batch"}}
    options = {"input_names": ["x", "grid"], "dynamic_axes": axes, **TORCHSCRIPT}
    export(torch.jit.script(Repeated()), example(), path, opset_version=13, **options)
    assert "Loop" in operators(path)
    assert_matches(path, Repeated(), [torch.randn(3, 3, 5, 6), 0.5 * torch.randn(3, 4, 7, 2)])


def test_sizes_reach_later_operators(path: Path) -> None:
    model = Apply(lambda x, grid: F.grid_sample(x, grid, align_corners=False).unfold(3, 3, 2))
    axes = {"x": {0: "batch"}, "grid": {0: "batch"}}
    options = {"input_names": ["x", "grid"], "dynamic_axes": axes, **TORCHSCRIPT}
    export(model, example(), path, opset_version=11, **options)
    assert_matches(path, model, [torch.randn(3, 3, 5, 6), torch.randn(3, 4, 7, 2)])
