"""Helpers of the export tests. They compare results without onnxfix's own validation."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import onnxfix

STOCK_PARAMETERS = inspect.signature(torch.onnx.export).parameters
# Torch 2.5 has an early dynamo=True, which onnxfix does not use.
HAS_DYNAMO = "custom_translation_table" in STOCK_PARAMETERS
DYNAMO_IS_DEFAULT = HAS_DYNAMO and STOCK_PARAMETERS["dynamo"].default

TORCHSCRIPT: dict[str, Any] = {"dynamo": False} if HAS_DYNAMO else {}
EXPORTERS = {"torchscript": {**TORCHSCRIPT, "opset_version": 13}}
if HAS_DYNAMO:
    EXPORTERS["dynamo"] = {"dynamo": True, "opset_version": 13}

needs_dynamo = pytest.mark.skipif(not DYNAMO_IS_DEFAULT, reason="dynamo is not the default here")


def release(package: Any) -> tuple[int, ...]:
    return tuple(map(int, package.__version__.split(".")[:2]))


BEFORE_TORCH_1_12 = release(torch) < (1, 12)
BEFORE_RUNTIME_1_20 = release(onnxruntime) < (1, 20)

# A test that fails with one of these messages is skipped, but only on releases before that given.
_TOO_OLD = [
    (torch, (1, 12), r"the model fails in PyTorch too, on these inputs: (.*)"),
    (torch, (1, 12), r"(cannot export bfloat16)"),
    (onnxruntime, (1, 20), r"NOT_IMPLEMENTED : (Could not find an implementation for \S+)"),
    (onnxruntime, (1, 20), r"(Current official support for domain ai.onnx is till opset \d+)"),
]


def limit_of_old_release(error: BaseException) -> str | None:
    """Return why this torch cannot run a test's model, or this onnxruntime cannot load its file."""
    for package, first_able, pattern in _TOO_OLD:
        if release(package) < first_able and (found := re.search(pattern, str(error))):
            return f"{package.__name__} {package.__version__} is too old: {found[1]}"
    return None


class Apply(torch.nn.Module):
    """A model that calls a function with its inputs, followed by its layers."""

    def __init__(self, function: Callable[..., Any], *layers: torch.nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = torch.nn.ModuleList(layers)
        self.eval()

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs, *self.layers)


def export(*args: Any, **kwargs: Any) -> Any:
    """Export, and return the report."""
    reports: list[Any] = []
    onnxfix.export(*args, on_report=reports.append, **kwargs)
    (report,) = reports
    return report


def opset_of(path: Path) -> int:
    return next(int(entry.version) for entry in onnx.load(path).opset_import if not entry.domain)


def operators(path: Path) -> list[str]:
    nodes = onnx.load(path).graph.node
    return [f"{node.domain}::{node.op_type}" if node.domain else node.op_type for node in nodes]


def shapes(values: Sequence[onnx.ValueInfoProto]) -> dict[str, list[int | str]]:
    return {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in values
    }


def input_shapes(path: Path) -> dict[str, list[int | str]]:
    return shapes(onnx.load(path).graph.input)


def run(path: Path, inputs: Sequence[torch.Tensor]) -> list[Any]:
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    names = [declared.name for declared in session.get_inputs()]
    assert len(names) == len(inputs)
    return list(session.run(None, {name: x.detach().numpy() for name, x in zip(names, inputs)}))


def assert_matches(path: Path, model: Callable[..., Any], inputs: Sequence[torch.Tensor]) -> None:
    onnx.checker.check_model(str(path), full_check=True)
    actual = run(path, inputs)
    eager = model(*inputs)
    expected = [eager] if isinstance(eager, torch.Tensor) else eager
    assert [got.shape for got in actual] == [tuple(want.shape) for want in expected]
    for got, want in zip(actual, expected):
        assert got.dtype == want.detach().numpy().dtype
        np.testing.assert_allclose(got, want.detach().numpy(), rtol=1e-3, atol=1e-4)


def assert_exports(
    function: Callable[..., Any],
    example: Sequence[torch.Tensor],
    *others: Sequence[torch.Tensor],
    path: Path,
    **options: Any,
) -> None:
    """Export at opset 11, and compare on each set of inputs. Axes that differ are dynamic."""
    model = function if isinstance(function, torch.nn.Module) else Apply(function)
    axes: dict[str, dict[int, str]] = {}
    for i, first in enumerate(example):
        for axis, size in enumerate(first.shape):
            if any(other[i].shape[axis] != size for other in others):
                axes.setdefault(f"x{i}", {})[axis] = f"x{i}_{axis}"
    names = [f"x{i}" for i in range(len(example))]
    options = {"opset_version": 11, "validate": "off", **options}
    onnxfix.export(model, tuple(example), path, input_names=names, dynamic_axes=axes, **options)
    for inputs in (example, *others):
        assert_matches(path, model, inputs)
