"""Build the corpus with PyTorch's stock exporters. What is built, or has failed, is not redone."""

from __future__ import annotations

import functools
import multiprocessing
import os
import re
import shutil
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import layout
from .hub import HUB_MODELS
from .models import MODELS

# Unoptimized dynamo graphs, or onnxscript would have had its turn before the others.
EXPORTERS: dict[str, dict[str, Any]] = {
    "torchscript": {"dynamo": False, "opset_version": 17},
    "dynamo": {"dynamo": True, "optimize": False},
}
EXPORTS = [
    f"{model}-{shapes}-{exporter}"
    for model in MODELS
    for shapes in ("dynamic", "static")
    for exporter in EXPORTERS
]


@functools.lru_cache(maxsize=1)
def _module(model: str) -> torch.nn.Module:
    return MODELS[model].module()


def _export(name: str, path: Path) -> list[dict[str, np.ndarray]]:
    key, shapes, exporter = name.split("-")
    model, options = MODELS[key], dict(EXPORTERS[exporter])
    sizes = ["static"] if shapes == "static" else ["example", "second"]
    if shapes == "dynamic" and exporter == "dynamo":
        options["dynamic_shapes"] = model.dynamic_shapes()
    elif shapes == "dynamic":
        options["dynamic_axes"] = model.dynamic_axes
    torch.onnx.export(
        _module(key),
        model.inputs(sizes[0]),
        str(path),
        input_names=model.input_names,
        output_names=model.output_names,
        **options,
    )
    return [model.feeds(size) for size in sizes]


def _download(name: str, path: Path) -> list[dict[str, np.ndarray]]:
    from huggingface_hub import hf_hub_download

    model = HUB_MODELS[name]
    shutil.copyfile(hf_hub_download(model.repository, model.file), path)
    return model.feeds()


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).strip()
    return f"{type(error).__name__}: {text.splitlines()[0][:200] if text else ''}"


def _build(corpus: layout.Corpus, name: str, staging: Path) -> None:
    make = _download if name in HUB_MODELS else _export
    log_path = corpus.result(name, "export", "log")
    log_path.parent.mkdir(parents=True, exist_ok=True)
    # By descriptor, because TorchScript prints whole graphs from C++.
    with log_path.open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    try:
        feeds = make(name, staging / f"{name}.onnx")
    except Exception as error:
        traceback.print_exc()
        layout.write(corpus.result(name, "export"), {"error": _root_cause(error)})
        return
    for path, arrays in zip(corpus.inputs(name).values(), feeds):
        np.savez(path, **arrays)
    # The model goes last, so that whoever sees it finds its data and inputs too.
    for path in sorted(staging.iterdir(), reverse=True):
        path.replace(corpus.folder / path.name)
    layout.write(corpus.result(name, "export"), {"torch": torch.__version__})


def _build_apart(corpus: layout.Corpus, name: str, timeout: float) -> None:
    """Build in a child, so that a crash, a hang or leftover state costs only this model."""
    if name in EXPORTS:
        _module(name.split("-")[0])
    with tempfile.TemporaryDirectory(dir=corpus.folder) as staging:
        context = multiprocessing.get_context("fork")
        child = context.Process(target=_build, args=(corpus, name, Path(staging)))
        child.start()
        child.join(timeout)
        status = child.exitcode
        child.kill()
        child.join()
    if status != 0:
        error = f"no result in {timeout:g} s" if status is None else f"exit status {status}"
        layout.write(corpus.result(name, "export"), {"error": error})


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--redo", action="store_true", help="build again what has a result")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds for each export")
    options = parser.parse_args()
    corpus = options.corpus
    corpus.folder.mkdir(parents=True, exist_ok=True)
    # A forked child cannot use its parent's thread pool.
    torch.set_num_threads(1)
    for name in layout.select([*EXPORTS, *HUB_MODELS], options.models):
        record = corpus.result(name, "export")
        # A download that failed says nothing about the model, so it is tried again.
        settled = corpus.model(name).exists() or (
            name in EXPORTS and "error" in layout.read(record)
        )
        if settled and not options.redo:
            continue
        for stale in [*corpus.files(name), *record.parent.glob("*")]:
            stale.unlink()
        start = time.monotonic()
        _build_apart(corpus, name, options.timeout)
        outcome = layout.read(record).get("error", "built")
        print(f"{name}: {outcome} ({time.monotonic() - start:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
