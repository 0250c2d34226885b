"""Kill real saves at random moments, and open what is left with the onnx package.

`make test-kills` runs this; the arguments are the number of kills and the seed.
"""

import collections
import contextlib
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from files import child_environment, dense, names, weights, write, write_external
from interception import LAYOUTS

# A kill counts only if it comes between the two marks.
SAVE = """
import os, sys, onnxfix
source, path, layout = sys.argv[1:]
model = onnxfix.load(source)
if source == path:
    model.fix()
os.write(1, b"[")
model.save(path, external_data={"True": True}.get(layout))
os.write(1, b"]")
"""


def version(name, size):
    """Versions differ in graph and weights but not in offsets, so a mixture would still open."""
    model = dense()
    model.doc_string = name
    model.graph.initializer.append(numpy_helper.from_array(np.zeros(size, np.float32), "large"))
    model.graph.node.add(op_type="Add", input=["large", "s"], output=["sum"])
    model.graph.input.append(onnx.helper.make_tensor_value_info("s", 1, [size]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("sum", 1, [size]))
    generator = np.random.default_rng(ord(name))
    for tensor in model.graph.initializer:
        tensor.raw_data = generator.random(len(tensor.raw_data) // 4, np.float32).tobytes()
    return model


def write_sources(folder, size):
    for name in "abc":
        model = version(name, size)
        write(model, folder / f"{name}-inline" / "m.onnx")
        write_external(model, folder / f"{name}-pair" / "m.onnx", "m.onnx.data")


def opened(path):
    if not path.exists():
        return None
    model = onnx.load(path)
    values = {name: array.tobytes() for name, array in weights(model).items()}
    return model.doc_string, list(model.graph.node), values


def reset(root, layout):
    start, folder = LAYOUTS[layout][0], root / "folder"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(root / start, folder) if start else folder.mkdir()
    return folder / "m.onnx"


def save(root, layout, kill_after=None):
    """Return how long the save ran, and whether it was killed before its end."""
    _, source, external_data = LAYOUTS[layout]
    path = reset(root, layout)
    arguments = [root / source / "m.onnx" if source else path, path, str(external_data)]
    with subprocess.Popen(
        [sys.executable, "-S", "-c", SAVE, *arguments],
        stdout=subprocess.PIPE,
        bufsize=0,
        env=child_environment(),
    ) as child:
        assert child.stdout.read(1) == b"["
        started = time.monotonic()
        if kill_after is not None:
            time.sleep(kill_after)
            child.kill()
        has_ended = child.stdout.read(1) == b"]"
        seconds = time.monotonic() - started
    assert has_ended or child.returncode == -signal.SIGKILL
    return seconds, not has_ended


def campaign(root, kills, seed, layouts):
    """Count, for each layout, the kills that left the old model, the new one, and a spare file."""
    write_sources(root, 1 << 20)
    generator, counts = random.Random(seed), collections.defaultdict(collections.Counter)
    for number, layout in enumerate(layouts):
        path = reset(root, layout)
        old = opened(path)
        span, _ = save(root, layout)
        new, expected_names = opened(path), set(names(path.parent))
        assert new not in (old, None)
        for _ in range(number, kills, len(layouts)):
            # The span follows the machine's load, so that kills go on reaching the save's end.
            while not save(root, layout, generator.uniform(0, span))[1]:
                span *= 0.8
            span *= 1.1
            outcome = "lost"
            with contextlib.suppress(Exception):
                left = opened(path)
                outcome = "old" if left == old else "new" if left == new else "lost"
            counts[layout][outcome] += 1
            counts[layout]["spare file"] += bool(set(names(path.parent)) - expected_names)
    return counts


def main(kills=200, seed=1):
    layouts = [name for name, (start, source, _) in LAYOUTS.items() if start != source]
    # Not in TMPDIR, which may be in memory, where nothing waits for a disk.
    with tempfile.TemporaryDirectory(dir=os.curdir) as root:
        counts = campaign(Path(root), kills, seed, layouts)
    total = sum(counts.values(), collections.Counter())
    for layout, count in itertools.chain(counts.items(), [("all", total)]):
        cells = (f"{count[key]:4} {key}" for key in ("old", "new", "lost", "spare file"))
        print(f"{layout:22}", *cells)
    return bool(total["lost"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
