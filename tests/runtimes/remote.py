"""A real runtime in its own environment, and its verdict on a model."""

import ast
import atexit
import functools
import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphs import fix, random_inputs, run
from target_support import obstacles

HERE = Path(__file__).parent
SOURCES = HERE.parent.parent / "python"
ENVIRONMENTS = HERE.parent.parent / ".envs"
# What fails to load is "refused". The last is for inputs that NumPy alone cannot carry.
FAILURES, SUCCESSES = ("refused", "fails to run", "wrong"), ("right", "loads")


class Outcome(NamedTuple):
    stage: str  # loading, running or done
    message: str
    outputs: list


def difference(actual, expected, rtol, atol):
    """Return how the outputs differ, or "". Types and axes of size 1 do not count, since runtimes
    narrow the one and add the other.
    """
    if len(actual) != len(expected):
        return f"{len(actual)} outputs for {len(expected)}"
    for i in range(len(actual)):
        a, b = actual[i], expected[i]
        if [size for size in a.shape if size != 1] != [size for size in b.shape if size != 1]:
            return f"output {i} has shape {a.shape} for {b.shape}"
        a, b = a.reshape(b.shape).astype(np.float64), b.astype(np.float64)
        bounds = (rtol, atol) if expected[i].dtype.kind == "f" else (0, 0)
        close = np.isclose(a, b, *bounds, equal_nan=True)
        if not close.all():
            first = f"{a[~close][0]} for {b[~close][0]}"
            return f"output {i} differs in {(~close).sum()} of {b.size}, first {first}"
    return ""


class Runtime:
    """`environment` is a folder of .envs, such as "opencv-4", or else the name of an adapter."""

    def __init__(self, environment):
        self.name = environment.split("-")[0]
        folder = ENVIRONMENTS / environment
        is_own = folder.exists() or environment not in ("onnxruntime", "tensorrt")
        self._python = folder / "bin/python" if is_own else Path(sys.executable)
        # Outcomes are kept with the environment, and go when it does.
        self._cache = folder / "outcomes" if is_own else None
        files = [HERE / "adapters" / f"{self.name}.py"]
        if self.name in ("openvino", "tvm"):  # These adapters use the runners of `compare`.
            files.append(SOURCES / "onnxfix" / "_comparing" / f"_run_{self.name}.py")
        adapter = ast.parse("".join(file.read_text(encoding="utf-8") for file in files))
        threads = dict.fromkeys(("OMP_NUM_THREADS", "TVM_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        self._worker = subprocess.Popen(
            [self._python, HERE / "worker.py", self.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **threads, "PYTHONPATH": str(SOURCES)},
        )
        atexit.register(self._worker.communicate)
        self.version = self._worker.stdout.readline().strip()
        if not self.version:
            raise RuntimeError(f"{environment} does not start")
        self.target = f"{self.name}:{self.version}"
        self._identity = self.version + ast.dump(adapter)

    def attempt(self, model, feeds, seconds=300, **options):
        """Load the model, and run it unless `feeds` is None. The options go to the adapter."""
        data = model.SerializeToString()
        arrays = [(n, a.dtype.str, a.shape, a.tobytes()) for n, a in (feeds or {}).items()]
        job = {"inputs": list(feeds or {}), "run": feeds is not None, "options": options}
        key = hashlib.sha256(repr((self._identity, job, arrays)).encode() + data).hexdigest()
        if self._cache and (self._cache / key).exists():
            return Outcome(*pickle.loads((self._cache / key).read_bytes()))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.onnx").write_bytes(data)
            for i, array in enumerate((feeds or {}).values()):
                np.save(Path(folder, f"input{i}.npy"), array)
            outcome = self._ask({**job, "folder": folder, "seconds": seconds}, Path(folder))
        if self._cache:
            self._cache.mkdir(exist_ok=True)
            draft = self._cache / str(os.getpid())
            draft.write_bytes(pickle.dumps(tuple(outcome)))
            draft.replace(self._cache / key)
        return outcome

    def _ask(self, job, folder):
        print(json.dumps(job), file=self._worker.stdin, flush=True)
        ended_by = int(self._worker.stdout.readline())
        stage, message = json.loads((folder / "progress.json").read_text())
        if stage != "done" and not message:
            cause = signal.Signals(ended_by).name if ended_by else "exit"
            message = f"{cause}: {(folder / 'log').read_text(errors='replace')[-400:]}"
        count = len(list(folder.glob("output*.npy"))) if stage == "done" else 0
        return Outcome(stage, message, [np.load(folder / f"output{i}.npy") for i in range(count)])

    def verdict(self, model, feeds, expected, rtol=1e-3, atol=1e-4, **options):
        """Return one of FAILURES and SUCCESSES, and the runtime's words or the difference."""
        stage, message, outputs = self.attempt(model, feeds, **options)
        if stage != "done":
            return "refused" if stage == "loading" else "fails to run", message
        if feeds is None:
            return "loads", ""
        message = difference(outputs, expected, rtol, atol)
        return "wrong" if message else "right", message


runtime = functools.cache(Runtime)


def assert_repaired(environment, model, feeds=None, input_shapes=None, **options):
    """Assert that the runtime fails on the model, as `check` says, and is right after `fix`."""
    real = runtime(environment)
    feeds = feeds or random_inputs(model)
    expected = run(model, feeds)
    assert real.verdict(model, feeds, expected, **options)[0] in FAILURES
    assert [f for f in obstacles(model, real.target) if f.severity == "error"]
    fixed = fix(model, target=real.target, input_shapes=input_shapes)
    assert [f for f in fixed.report.findings if f.severity == "error"] == []
    assert real.verdict(fixed.model, feeds, expected, **options) == ("right", "")
    return fixed
