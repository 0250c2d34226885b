"""Export the benchmark's models with dynamo at old opsets, and compare them with eager PyTorch."""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from examples import renderer
from torch.utils import _pytree as pytree

import onnxfix

from .models import MODELS, TorchModel
from .runtime import TOLERANCE, difference

_RUNNER = Path(__file__).with_name("old_runtime.py")
_IMAGE = {0: "batch", 2: "height", 3: "width"}
_RENDERER = TorchModel(
    renderer.build,
    renderer.example_inputs,
    ((1, 128, 128), (2, 128, 128), (3, 96, 160)),
    {"image": _IMAGE, "sketch": _IMAGE},
    ["frame"],
)
ALL_MODELS = {"renderer": _RENDERER, **MODELS}
OLDEST = 11


def _error(python: str, path: Path, model: TorchModel, module: torch.nn.Module, size: str) -> float:
    inputs, outputs = path.with_name("inputs.npz"), path.with_name("outputs.npz")
    np.savez(inputs, **model.feeds(size))
    subprocess.run([python, _RUNNER, path, inputs, outputs], check=True, capture_output=True)
    with torch.no_grad():
        eager = pytree.tree_leaves(module(*model.inputs(size)))
    expected = {f"arr_{i}": tensor.numpy() for i, tensor in enumerate(eager)}
    return difference(expected, dict(np.load(outputs)))


def _measure(
    model: TorchModel, module: torch.nn.Module, shapes: str, opset: int, pythons: list[str]
) -> list[float]:
    """The largest error over the sizes, for each runtime."""
    sizes = ["example", "second"] if shapes == "dynamic" else ["static"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnxfix.export(
            module,
            model.inputs(sizes[0]),
            path,
            dynamo=True,
            opset_version=opset,
            input_names=model.input_names,
            dynamic_shapes=model.dynamic_shapes() if shapes == "dynamic" else None,
            validate="off",
        )
        with onnxfix.load(path) as written:
            if written.opset != opset:
                raise RuntimeError(f"the file has opset {written.opset}")
        return [max(_error(p, path, model, module, size) for size in sizes) for p in pythons]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(ALL_MODELS), choices=ALL_MODELS)
    parser.add_argument("--shapes", nargs="+", default=["static", "dynamic"])
    parser.add_argument("--opsets", nargs="+", type=int, default=[OLDEST, 13, 17])
    parser.add_argument("--old-python", help=f"also run opset {OLDEST} in this one's onnxruntime")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    failures = 0
    for name in options.models:
        model = ALL_MODELS[name]
        module = model.module()
        for shapes, opset in itertools.product(options.shapes, options.opsets):
            old = [options.old_python] if options.old_python and opset == OLDEST else []
            try:
                errors = _measure(model, module, shapes, opset, [sys.executable, *old])
                result = "  ".join(f"{error:.1e}" for error in errors)
                passed = max(errors) <= TOLERANCE
            except subprocess.CalledProcessError as error:
                passed, result = False, error.stderr.decode().strip().splitlines()[-1]
            except (onnxfix.Error, RuntimeError) as error:
                passed, result = False, " ".join(str(error).split())[:200]
            failures += not passed
            print(
                f"{name} {shapes} opset {opset}: {'ok' if passed else 'FAILED'}  {result}",
                flush=True,
            )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
