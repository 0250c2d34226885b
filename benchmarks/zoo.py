"""Export real models with dynamic axes, and compare each with eager PyTorch at two sizes."""

from __future__ import annotations

import argparse
import logging
import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch.utils import _pytree

import onnxfix
from benchmarks import layout
from benchmarks.weights import randomise
from benchmarks.zoo_models import ZOO

# Of each output's largest magnitude.
TOLERANCE = 1e-3
_PRETRAINED = ("transformers/detr",)


def _error(session: Any, model: torch.nn.Module, inputs: tuple[Any, ...]) -> float:
    leaves = _pytree.tree_leaves(inputs)
    feeds = {item.name: leaves[int(item.name[1:])].numpy() for item in session.get_inputs()}
    with torch.no_grad():
        expected = [leaf.numpy() for leaf in _pytree.tree_leaves(model(*inputs))]
    worst = 0.0
    for got, want in zip(session.run(None, feeds), expected, strict=True):
        if got.shape != want.shape or got.dtype != want.dtype or not np.any(want):
            raise ValueError(
                f"got {got.dtype}{got.shape} for {want.dtype}{want.shape}, or no signal"
            )
        worst = np.max([worst, np.abs(got - want).max() / np.abs(want).max()])
    return float(worst)


def measure(name: str, opset: int, options: dict[str, Any]) -> layout.Record:
    entry = ZOO[name]
    torch.manual_seed(0)
    examples = [entry.draw(*size) for size in entry.sizes]
    model = entry.build().eval()
    if name not in _PRETRAINED:
        randomise(model, examples[0])
    axes = {f"x{i}": dict(axes) for i, axes in enumerate(entry.axes)}
    reports: list[onnxfix.Report] = []
    options = {"opset_version": opset, "input_names": list(axes), "dynamic_axes": axes, **options}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", onnxfix.OnnxfixWarning)
        path, record, start = Path(folder, "model.onnx"), {}, time.process_time()
        try:
            onnxfix.export(model, examples[0], path, on_report=reports.append, **options)
            record.update(exporter=reports[0].exporter, seconds=round(time.process_time() - start))
            written = onnx.load(path, load_external_data=False)
            record["opset"] = next(item.version for item in written.opset_import if not item.domain)
            record["nodes"] = len(written.graph.node)
            session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            record["errors"] = [_error(session, model, inputs) for inputs in examples]
        except Exception as error:
            record["failure"] = f"{type(error).__name__}: {error}"[:2000]
    record["warnings"] = [f"{item.category.__name__}: {item.message}"[:2000] for item in caught]
    errors = record.get("errors", [np.inf])
    record["right"] = record.get("opset") == opset and all(e <= TOLERANCE for e in errors)
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'timm/*'")
    parser.add_argument("--opsets", nargs="+", type=int, default=[11, 17])
    parser.add_argument("--exporter", choices=["dynamo", "torchscript"], help="by default, either")
    parser.add_argument("--results", type=Path, help="a folder; what was right there is not redone")
    args = parser.parse_args()
    options = {} if args.exporter is None else {"dynamo": args.exporter == "dynamo"}
    logging.disable(logging.CRITICAL)
    for name in layout.select(ZOO, args.patterns):
        for opset in args.opsets:
            file = ".".join(filter(None, (name, str(opset), args.exporter, "json")))
            if args.results and layout.read(args.results / file).get("right"):
                continue
            # A process for each, since torch.export keeps what it has traced.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                job = pool.submit(measure, name, opset, options)
            record = (
                {"right": False, "failure": repr(job.exception())}
                if job.exception()
                else job.result()
            )
            print(name, opset, record, flush=True)
            if args.results:
                layout.write(args.results / file, record)


if __name__ == "__main__":
    main()
