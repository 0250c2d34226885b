"""Time `onnxfix check` on the ViT models against an interpreter that does nothing."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from pathlib import Path

from . import layout, machine

_RUNS = 41
_FACTOR, _GRACE, _MEMORY = 3, 0.020, 50e6


def _run(command: list[str]) -> tuple[float, float]:
    """Wall time and peak memory."""
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py")), "60"]
    done = subprocess.run([*launcher, *command], capture_output=True, text=True, check=True)
    status, wall, _, peak = map(float, done.stdout.split())
    if status not in (0, 1):
        sys.exit(f"{command} failed: {done.stderr}")
    return wall, peak


def _measure(model: Path) -> layout.Record:
    idle = [sys.executable, "-c", "pass"]
    check = [str(Path(sys.executable).with_name("onnxfix")), "check", str(model)]
    # In turns, so that a change in the machine's load meets both.
    idle_runs, check_runs = zip(*((_run(idle), _run(check)) for _ in range(_RUNS)))
    return {
        "idle": statistics.median(wall for wall, _ in idle_runs),
        "wall": statistics.median(wall for wall, _ in check_runs),
        "peak": max(peak for _, peak in check_runs),
        "machine": machine.describe(),
        "load": os.getloadavg()[0],
    }


def main() -> None:
    parser = layout.parser(__doc__)
    parser.set_defaults(models=["vit"])
    options = parser.parse_args()
    corpus = options.corpus
    names = layout.select(corpus.names(), options.models)
    if not names:
        parser.error("the corpus has no such model")
    missed = []
    for name in names:
        record = _measure(corpus.model(name))
        layout.write(corpus.result(name, "check"), record)
        allowed = _FACTOR * record["idle"] + _GRACE
        print(
            f"{name}: {record['wall'] * 1e3:.1f} ms of {allowed * 1e3:.1f} allowed "
            f"(idle {record['idle'] * 1e3:.1f}), {record['peak'] / 1e6:.1f} MB",
            flush=True,
        )
        if record["wall"] > allowed or record["peak"] >= _MEMORY:
            missed.append(name)
    if missed:
        sys.exit(f"over the goal: {', '.join(missed)}")


if __name__ == "__main__":
    main()
