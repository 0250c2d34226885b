"""What an export leaves behind, and what it raises."""

from __future__ import annotations

import contextlib
import os
import pickle
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import onnxfix
from export_support import TORCHSCRIPT, Apply, export
from onnxfix.torch import _versions
from onnxfix.torch._symbolics._common import Unsupported


class Restless(nn.Module):
    """Changes all that it can as it runs."""

    steps: Tensor

    def __init__(self, fails: bool) -> None:
        super().__init__()
        self.fails = fails
        self.calls = 0
        self.history: list[int] = []
        self.register_buffer("steps", torch.zeros(1))
        self.norm = nn.BatchNorm1d(3).eval()
        self.linear = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> Any:
        self.calls += 1
        self.history.append(self.calls)
        self.steps += 1
        random.random(), np.random.rand(), torch.rand(1)
        if self.fails:
            raise ZeroDivisionError("on purpose")
        return self.linear(self.norm(x))


def snapshot(model: Restless) -> list[Any]:
    utils = _versions.torchscript_utils()
    return [
        (model.calls, list(model.history), [module.training for module in model.modules()]),
        {name: tensor.tolist() for name, tensor in model.state_dict().items()},
        (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        (utils._run_symbolic_function, utils._model_to_graph, torch.onnx.is_in_onnx_export()),
    ]


@pytest.mark.parametrize("fails", [False, True])
def test_state_is_restored(path: Path, exporter: dict[str, Any], fails: bool) -> None:
    model, x = Restless(fails), torch.randn(2, 3)
    before = snapshot(model)
    with pytest.raises(onnxfix.ExportError) if fails else contextlib.nullcontext():
        export(model, x, path, **exporter)
    assert snapshot(model) == before


def test_parameters_are_restored(path: Path) -> None:
    embedding = nn.Embedding(4, 8)
    model = Apply(lambda x, layer: (layer.weight.data.mul_(2), layer(x))[1], embedding)
    before = embedding.weight.tolist()
    export(model, torch.tensor([1]), path, validate="off", **TORCHSCRIPT)
    assert embedding.weight.tolist() == before


def test_stock_exporter_is_left_as_it_was(path: Path) -> None:
    model = Apply(lambda x, grid: nn.functional.grid_sample(x, grid, align_corners=False))
    inputs = torch.randn(1, 1, 3, 3), torch.randn(1, 2, 2, 2)
    export(model, inputs, path, opset_version=11, **TORCHSCRIPT)
    with pytest.raises(RuntimeError, match="grid_sampler"):
        torch.onnx.export(model, inputs, str(path), opset_version=11, **TORCHSCRIPT)


def test_failure_is_caught_like_the_stock_one(path: Path, exporter: dict[str, Any]) -> None:
    for model in (Apply(lambda x: torch.linalg.eig(x)[0].real), Restless(fails=True)):
        with pytest.raises((RuntimeError, ZeroDivisionError)) as stock:
            torch.onnx.export(model, (torch.eye(3),), str(path), **exporter)
        with pytest.raises(stock.type) as ours:
            export(model, torch.eye(3), path, **exporter)
        assert isinstance(ours.value, onnxfix.ExportError)
        assert type(ours.value.__cause__) in (stock.type, Unsupported)
        assert str(pickle.loads(pickle.dumps(ours.value))) == str(ours.value)


def test_opset_that_cannot_express_the_model(path: Path, exporter: dict[str, Any]) -> None:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Det", x))
    options = {**exporter, "opset_version": 9}
    with pytest.raises(onnxfix.OpsetError, match="Det") as caught:
        export(Apply(torch.erf), torch.eye(3), path, **options)
    assert isinstance(caught.value, RuntimeError)
    assert not path.exists()


@pytest.mark.parametrize("fails", [False, True])
def test_no_stray_files(
    tmp_path: Path, path: Path, monkeypatch: pytest.MonkeyPatch, fails: bool
) -> None:
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path.write_bytes(b"precious")
    with pytest.raises(onnxfix.ExportError) if fails else contextlib.nullcontext():
        export(Restless(fails).eval(), torch.randn(2, 3), path)
    assert (path.read_bytes() == b"precious") == fails
    assert [name for name in os.listdir(scratch) if not name.startswith("torch")] == []
    assert set(os.listdir(tmp_path)) <= {"scratch", "model.onnx", "model.onnx.data"}


@pytest.mark.parametrize(
    "options",
    [
        {"validate": "yes"},
        {"rtol": -1},
        {"atol": "1e-3"},
        {"grid_sample": "caffe"},
        {"target": "abacus"},
        {"opset_version": 0},
        {"opset_version": 6},
        {"opset_version": 99},
        {"on_report": 3},
    ],
    ids=str,
)
def test_bad_options_are_refused_before_the_model_runs(path: Path, options: dict[str, Any]) -> None:
    with pytest.raises(onnxfix.OptionError):
        onnxfix.export(Restless(fails=True), torch.randn(2, 3), path, **options)


def test_bad_destination(tmp_path: Path) -> None:
    model, x = Restless(fails=True), torch.randn(2, 3)
    with pytest.raises(FileNotFoundError, match="missing") as caught:
        export(model, x, tmp_path / "missing" / "model.onnx")
    assert isinstance(caught.value, onnxfix.SaveError)
    with pytest.raises(IsADirectoryError):
        export(model, x, tmp_path)
    with pytest.raises(onnxfix.OptionError, match="path or a binary file"):
        export(model, x, None, **TORCHSCRIPT)
