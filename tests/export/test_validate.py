from __future__ import annotations

import os
import sys
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import onnxfix
from export_support import TORCHSCRIPT, Apply, export
from onnxfix import _validation
from onnxfix.torch._validating import _checks


@pytest.fixture
def off_by_a_half() -> Apply:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Add", g.op("Erf", x), 0.5))
    return Apply(torch.erf)


def test_mismatch_warns_and_writes(
    path: Path, exporter: dict[str, Any], off_by_a_half: Apply
) -> None:
    with pytest.warns(onnxfix.MismatchWarning, match="'y' differs in 3 of 3") as caught:
        report = export(off_by_a_half, torch.randn(3), path, output_names=["y"], **exporter)
    assert report.max_error == pytest.approx(0.5)
    assert path.exists()
    assert Path(caught.pop(onnxfix.MismatchWarning).filename).parent == Path(__file__).parent


def test_mismatch_as_an_error(path: Path, exporter: dict[str, Any], off_by_a_half: Apply) -> None:
    with pytest.raises(onnxfix.MismatchError) as caught:
        export(off_by_a_half, torch.randn(3), path, validate="error", **exporter)
    assert isinstance(caught.value, RuntimeError)
    assert os.listdir(path.parent) == []


def test_off_and_tolerances(path: Path, off_by_a_half: Apply) -> None:
    x = torch.full((3,), 3.0)
    assert export(off_by_a_half, x, path, validate="off", **TORCHSCRIPT).max_error is None
    assert export(off_by_a_half, x, path, atol=0.6, **TORCHSCRIPT).max_error > 0.4
    assert export(off_by_a_half, x, path, rtol=0.6, **TORCHSCRIPT).max_error > 0.4


def test_model_that_fails_in_the_runtime(path: Path) -> None:
    onnxfix.register_symbolic("aten::neg", lambda g, x: g.op("Gather", x, x))
    with pytest.raises(onnxfix.MismatchError, match="fails in onnxruntime"):
        export(Apply(torch.neg), torch.tensor([5, 6]), path, validate="error", **TORCHSCRIPT)


def test_random_model_is_no_mismatch(path: Path) -> None:
    model = Apply(lambda x: x + torch.randn_like(x))
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="random"):
        assert export(model, torch.ones(3), path, **TORCHSCRIPT).max_error is None
    with pytest.raises(onnxfix.ValidationError, match="random"):
        export(model, torch.ones(3), path, validate="error", **TORCHSCRIPT)


def test_missing_runtime_is_said_once(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.setattr(_checks, "_said_runtime_is_missing", threading.Event())
    model, x = Apply(torch.relu), torch.ones(3)
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="onnxruntime is not installed"):
        export(model, x, path, **TORCHSCRIPT)
    assert export(model, x, path, **TORCHSCRIPT).max_error is None
    with pytest.raises(onnxfix.ValidationError):
        export(model, x, path, validate="error", **TORCHSCRIPT)


def test_dynamic_axis_of_no_value(path: Path, exporter: dict[str, Any]) -> None:
    options = {"input_names": ["x"], "dynamic_axes": {"typo": {0: "batch"}}, **exporter}
    with pytest.warns(onnxfix.DynamicAxisWarning, match="'typo'"):
        export(Apply(torch.relu), torch.ones(3), path, **options)
    with pytest.raises(onnxfix.ValidationError, match="'typo'"):
        export(Apply(torch.relu), torch.ones(3), path, validate="error", **options)


NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("actual", "expected", "error", "differs"),
    [
        ([NAN, INF, 1.0], [NAN, INF, 1.0], 0, False),
        ([NAN], [1.0], INF, True),
        ([1.0], [NAN], INF, True),
        ([1.0], [INF], INF, True),
        ([-INF], [INF], INF, True),
        ([[1.0]], [1.0], INF, True),
        ([1], [1.0], INF, True),
        (2.0, 1.0, 1, True),
        ([], [], 0, False),
        ([True], [False], 1, True),
        ([2**62], [2**62 + 1], 1, True),
        (["a"], ["b"], INF, True),
        (np.float32([1000.5]), np.float32([1000]), 0.5, False),
        (np.float64([1000.5]), np.float64([1000]), 0.5, True),
    ],
)
def test_compare(actual: Any, expected: Any, error: float, differs: bool) -> None:
    comparison = _validation.compare([("y", np.array(actual))], [np.array(expected)])
    assert (comparison.max_error, bool(comparison.mismatches)) == (error, differs)


def test_compare_counts_outputs() -> None:
    assert _validation.compare([], [np.ones(1)]).mismatches == ["there are 0 outputs, not 1"]
