"""What onnxfix.export with validate="off" costs beside torch.onnx.export.

    python -m benchmarks.export_cost [--models vit large] [--exporters dynamo torchscript]

Each export runs in a fresh process. Its time counts from the call, with whatever that imports; its
peak memory is that of the whole process. ViT-B/16 needs torchvision.
"""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import machine

TOOLS = ("stock", "onnxfix")
EXPORTERS = ("dynamo", "torchscript")
FIGURES = {"wall": "Wall s", "cpu": "CPU s", "peak": "Peak MB", "written": "Files MB"}


def vit() -> tuple[Any, Any]:
    import torch
    import torchvision

    model = torchvision.models.vit_b_16()
    # Its zeros and ones would be dropped or merged, which no trained model allows.
    for weight in model.parameters():
        if weight.min() == weight.max():
            weight.data.add_(torch.randn_like(weight), alpha=0.02)
    return model, torch.randn(1, 3, 224, 224)


def large() -> tuple[Any, Any]:
    """3 GiB of distinct float32 matrices, each of which has to be transposed."""
    import torch

    layers = []
    for _ in range(48):
        layer = torch.nn.utils.skip_init(torch.nn.Linear, 4096, 4096)
        torch.outer(torch.randn(4096) / 64, torch.randn(4096), out=layer.weight.data)
        layer.bias.data.normal_()
        layers += [layer, torch.nn.Tanh()]
    return torch.nn.Sequential(*layers), torch.randn(1, 2, 4096)


MODELS = {"vit": vit, "large": large}


def export_once(name: str, exporter: str, tool: str, folder: Path) -> dict[str, float]:
    import torch

    torch.manual_seed(0)
    model, example = MODELS[name]()
    arguments = model.eval(), (example,), str(folder / "model.onnx")
    options = {"dynamo": exporter == "dynamo", "opset_version": 18, "verbose": False}
    wall, cpu = time.perf_counter(), time.process_time()
    if tool == "stock":
        torch.onnx.export(*arguments, **options)
    else:
        import onnxfix

        onnxfix.export(*arguments, validate="off", **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "wall": wall,
        "cpu": cpu,
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6,
        "written": sum(file.stat().st_size for file in folder.iterdir()) / 1e6,
    }


def in_fresh_process(*case: str) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.export_cost", "--once", *case]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(case)} failed with status {done.returncode}:\n{done.stderr}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def compare(name: str, exporter: str, repeats: int) -> dict[str, dict[str, float]]:
    """Return each tool's medians. The tools take turns, so that a drift hits both alike."""
    rounds = [{t: in_fresh_process(name, exporter, t) for t in TOOLS} for _ in range(repeats)]
    return {
        tool: {key: statistics.median(runs[tool][key] for runs in rounds) for key in FIGURES}
        for tool in TOOLS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--exporters", nargs="+", choices=EXPORTERS, default=EXPORTERS)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    parser.add_argument("--once", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.once:
        name, exporter, tool = options.once
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(export_once(name, exporter, tool, Path(folder))))
        return

    print(f"{machine.describe()}. Stock, onnxfix and their ratio; medians of {options.repeats}.\n")
    print("| Model | Exporter | " + " | ".join(FIGURES.values()) + " |")
    print("|---" * (2 + len(FIGURES)) + "|")
    rows = []
    for name in options.models:
        for exporter in options.exporters:
            figures = compare(name, exporter, options.repeats)
            rows.append({"model": name, "exporter": exporter, **figures})
            pairs = [(figures["stock"][key], figures["onnxfix"][key]) for key in FIGURES]
            cells = [f"{stock:.4g}, {ours:.4g} ({ours / stock:.2f}x)" for stock, ours in pairs]
            print(f"| {name} | {exporter} | " + " | ".join(cells) + " |", flush=True)
    if options.json:
        options.json.write_text(json.dumps({"machine": machine.describe(), "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
