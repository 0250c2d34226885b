"""Count how often `compare` names the node at which a fault was planted, and its false alarms.

In every second trial the names of the faulty model's values are shuffled. A fault that leaves the
outputs within tolerance, by numpy.allclose too, is counted apart and another is drawn.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime

import onnxfix

from . import layout
from .faults import Planter, shuffle_names


class Trial(NamedTuple):
    outcome: str  # "located", "missed" or "harmless"
    description: str


def _outputs(path: Path, inputs: list[dict[str, Any]]) -> list[Any]:
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    return [output for feeds in inputs for output in session.run(None, feeds)]


def trials(original: Path, inputs: list[dict[str, Any]], count: int, seed: int) -> Iterator[Trial]:
    """The faulty models are written beside `original`, whose external data they share."""
    rng = np.random.default_rng(seed)
    planter = Planter(onnx.load(original, load_external_data=False), str(original.parent), rng)
    expected, faulty = _outputs(original, inputs), original.with_name("faulty.onnx")
    while count:
        fault = planter.plant()
        if count % 2:
            shuffle_names(fault.model, rng)
        faulty.write_bytes(fault.model.SerializeToString())
        result = onnxfix.compare(original, faulty, inputs=inputs)
        first = result.first
        outcome = "located" if first and first.name == fault.value else "missed"
        if result.matches:
            pairs = zip(_outputs(faulty, inputs), expected)
            outcome = "harmless" if all(np.allclose(*p, 1e-3, 1e-4) for p in pairs) else "missed"
        count -= outcome != "harmless"
        found = f"{first.kind} at '{first.name}'" if first else "no divergence"
        yield Trial(outcome, f"{fault.op} '{fault.value}', {fault.kind}: {found}")


def false_alarms(original: Path, inputs: Any) -> dict[str, bool]:
    """For each pair of equal models, whether `compare` says that they differ."""
    with onnxfix.load(original) as fixed:
        fixed.fix()
        pairs = {
            "same file": {"b": original},
            "fixed": {"b": fixed},
            "optimized": {"runtime": "onnxruntime:optimized"},
        }
        return {
            name: not onnxfix.compare(original, inputs=inputs, **pair).matches
            for name, pair in pairs.items()
        }


def _memory(original: Path, inputs: dict[str, Any], batch: int) -> str:
    """The peak of a command that compares every value, against what those values take."""
    path = original.with_name("batch.npz")
    feeds = {name: np.repeat(array[:1], batch, axis=0) for name, array in inputs.items()}
    np.savez(path, **feeds)
    script = (
        "import math, onnxfix, sys, numpy\n"
        "rows = onnxfix.compare(sys.argv[1], sys.argv[1], inputs=sys.argv[2], trace=True).values\n"
        "print(2 * sum(math.prod(r.shape) * numpy.dtype(r.dtype).itemsize for r in rows))"
    )
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")), "600"]
    command = [*launcher, sys.executable, "-c", script, str(original), str(path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    peak, values = int(done.stdout.split()[3]), int(done.stderr.split()[-1])
    return f"peak {peak / 1e6:.0f} MB, where the values of both models take {values / 1e6:.0f} MB"


def main() -> None:
    parser = layout.parser(__doc__)
    parser.set_defaults(models=["resnet50-dynamic-torchscript", "bert-dynamic-dynamo"])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--batch", type=int, default=16, help="for peak memory; 0 skips that")
    options = parser.parse_args()
    for name in layout.select(options.corpus.names(), options.models):
        inputs = [dict(np.load(p)) for p in options.corpus.inputs(name).values() if p.exists()]
        with tempfile.TemporaryDirectory() as folder:
            original = Path(folder, "original.onnx")
            with onnxfix.load(options.corpus.model(name)) as model:
                model.save(original, external_data=True)
            outcomes, start = [], sum(os.times()[:2])
            for trial in trials(original, inputs, options.trials, options.seed):
                outcomes.append(trial.outcome)
                print(f"  {trial.outcome:9}{trial.description}", flush=True)
            print(
                f"{name}: {outcomes.count('located')} of {options.trials} located,"
                f" {outcomes.count('harmless')} more were harmless,"
                f" {sum(os.times()[:2]) - start:.0f} CPU seconds"
            )
            print(f"{name}: false alarms: {false_alarms(original, None)}", flush=True)
            if options.batch:
                print(f"{name}: {_memory(original, inputs[0], options.batch)}", flush=True)


if __name__ == "__main__":
    main()
