"""Export the renderer with stock PyTorch, then with onnxfix.

Usage: python examples/demo.py [OUTPUT.onnx]
"""

from __future__ import annotations

import contextlib
import inspect
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

import onnxfix
import renderer

OPSET = 11
OPTIONS: dict[str, Any] = {
    "input_names": renderer.INPUT_NAMES,
    "output_names": renderer.OUTPUT_NAMES,
    "dynamic_axes": renderer.DYNAMIC_AXES,
}


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """Hide the graph dumps that torch prints, partly from C++, when an export fails."""
    sys.stdout.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with open(os.devnull, "w") as nowhere:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        sys.stdout.flush()
        for descriptor, original in saved.items():
            os.dup2(original, descriptor)
            os.close(original)


def opset_of(path: Path) -> int:
    imports = onnx.load(path, load_external_data=False).opset_import
    return next(int(entry.version) for entry in imports if entry.domain == "")


def stock_outcome(model: torch.nn.Module, opset: int, choice: dict[str, Any]) -> str:
    with tempfile.TemporaryDirectory() as folder, silenced():
        path = Path(folder, "stock.onnx")
        try:
            inputs = renderer.example_inputs()
            torch.onnx.export(model, inputs, str(path), opset_version=opset, **OPTIONS, **choice)
        except Exception as error:
            return "fails: " + str(error).splitlines()[0].partition("  [")[0]
        return f"writes opset {opset_of(path)}"


def show_stock_exports() -> None:
    print(f"torch.onnx.export, torch {torch.__version__}, asked for opset {OPSET}")
    has_dynamo = "dynamo" in inspect.signature(torch.onnx.export).parameters
    torchscript = {"dynamo": False} if has_dynamo else {}
    attempts = [
        ("TorchScript", False, torchscript),
        ("TorchScript, norm after resize", True, torchscript),
        *([("dynamo", False, {"dynamo": True})] if has_dynamo else []),
    ]
    for label, norm_after_resize, choice in attempts:
        print(f"  {label}: {stock_outcome(renderer.build(norm_after_resize), OPSET, choice)}")


def show_onnxfix_export(path: Path) -> None:
    print(f"\nonnxfix.export, norm after resize, asked for opset {OPSET}")
    model = renderer.build(norm_after_resize=True)
    reports: list[Any] = []
    onnxfix.export(
        model,
        renderer.example_inputs(),
        path,
        opset_version=OPSET,
        validate="error",
        on_report=reports.append,
        **OPTIONS,
    )
    onnx.checker.check_model(path, full_check=True)
    print(f"  writes opset {opset_of(path)} to {path}, by the {reports[0].exporter} exporter")
    print(f"  largest error against PyTorch at 1x128x128: {reports[0].max_error:.1e}")

    inputs = renderer.example_inputs(2, 96, 160)
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    results = session.run(None, {name: x.numpy() for name, x in zip(renderer.INPUT_NAMES, inputs)})
    pairs = [(result, eager.detach().numpy()) for result, eager in zip(results, model(*inputs))]
    error = max(np.abs(result - eager).max() for result, eager in pairs)
    print(f"  largest error against PyTorch at 2x96x160:  {error:.1e}")
    for result, eager in pairs:
        np.testing.assert_allclose(result, eager, rtol=1e-3, atol=1e-4)


def main() -> None:
    path = Path(sys.argv[1] if len(sys.argv) > 1 else "build/renderer.onnx")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Torch's notices about tracing and optional packages would bury the comparison.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore")
    show_stock_exports()
    show_onnxfix_export(path)


if __name__ == "__main__":
    main()
