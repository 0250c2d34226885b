"""The tools under test, each with its default settings, and one measured run of a tool."""

from __future__ import annotations

import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from .layout import Record

# onnxscript has no command line. Its own loader is faster and leaner than onnx.load.
_ONNXSCRIPT = """
import os, sys
from onnxscript import ir, optimizer
source, target = sys.argv[1:]
data = os.path.basename(target) + ".data" if os.path.exists(source + ".data") else None
ir.save(optimizer.optimize(ir.load(source)), target, external_data=data)
"""
_COPY = """
import os, shutil, sys
source, target = sys.argv[1:]
shutil.copyfile(source, target)
if os.path.exists(source + ".data"):
    shutil.copyfile(source + ".data", target + ".data")
"""


class Tool(NamedTuple):
    arguments: tuple[str, ...]  # of the Python interpreter
    good_statuses: tuple[int, ...] = (0,)


TOOLS = {
    "floor": Tool(("-c", _COPY, "IN", "OUT")),
    # Status 1 means that the file was written and that findings remain.
    "onnxfix": Tool(("-m", "onnxfix", "fix", "IN", "-o", "OUT"), (0, 1)),
    "onnxsim": Tool(("-m", "onnxsim", "IN", "OUT")),
    "onnxslim": Tool(("-m", "onnxslim", "IN", "OUT")),
    "onnxscript": Tool(("-c", _ONNXSCRIPT, "IN", "OUT")),
}
PEERS = ("onnxsim", "onnxslim", "onnxscript")


def version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def measure(tool: str, source: Path, target: Path, timeout: float) -> Record:
    """Run the tool as a whole process. The record has an "error" if it wrote no model."""
    paths = {"IN": str(source), "OUT": str(target)}
    command = [sys.executable, *(paths.get(word, word) for word in TOOLS[tool].arguments)]
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py"))]
    done = subprocess.run(
        [*launcher, str(timeout), *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=True,
    )
    status, wall, cpu, peak = map(float, done.stdout.split())
    record: Record = {"wall": wall, "cpu": cpu, "peak": int(peak)}
    if wall >= timeout:
        record["error"] = f"no result in {timeout:g} s"
    elif status not in TOOLS[tool].good_statuses or not target.exists():
        last_line = done.stderr.strip().rpartition("\n")[2]
        record["error"] = f"exit status {status:g}: {last_line[:300]}"
    return record
