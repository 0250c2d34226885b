"""`fix --validate`: the model before and after, in onnxruntime."""

from __future__ import annotations

import os
import tempfile
from typing import TYPE_CHECKING, Any

from .._errors import MismatchError, ValidationError
from .._model import Model
from .._validation import CannotRun, RunFailed, compare, has_runtime, run
from ._output import plural

if TYPE_CHECKING:
    from ._progress import Progress

    _Feeds = dict[str, Any]
    _Outputs = list[tuple[str, Any]]

_RANDOM_OPERATORS = ("Random", "Bernoulli", "Multinomial", "Dropout")
# A single coin toss stays the same through so many runs once in a million times.
_RESEEDED_RUNS = 20
# How onnxruntime says that a kernel, an opset or an IR version is beyond it.
_RUNTIME_LACKS = ("NOT_IMPLEMENTED", "under development", "Unsupported model IR version")


def validate(path: str, fixed: Model, progress: Progress) -> str:
    """Return a line that says what was compared, or raise if the outputs differ or are unknown."""
    try:
        if not has_runtime():
            raise CannotRun("--validate needs onnxruntime: pip install onnxruntime")
        progress.show("running the original")
        feeds, expected = _run_original(path, fixed)
        progress.show("running the result")
        actual = _run_fixed(fixed, feeds)
        with Model(path) as original:
            return _judge(path, original, feeds, actual, expected)
    except (CannotRun, OSError) as problem:
        cause = " ".join(str(problem).split())
        raise ValidationError(f"{path}: cannot validate, so nothing was written: {cause}") from None
    except RunFailed as problem:
        cause = " ".join(str(problem).split())
        raise MismatchError(f"{path}: nothing was written, since after the fix {cause}") from None


def _run(path: str, feeds: _Feeds) -> _Outputs:
    import numpy as np

    return [(name, np.asarray(value)) for name, value in run(path, feeds)]


def _has_nan(outputs: _Outputs) -> bool:
    return any(value.dtype.kind == "f" and (value != value).any() for _, value in outputs)


def _run_original(path: str, fixed: Model) -> tuple[_Feeds, _Outputs]:
    import numpy as np

    from ._inputs import candidates, common_inputs

    with Model(path) as original:
        inputs = common_inputs(original.inputs, fixed.inputs)
    failures = []
    for feeds in candidates(inputs):
        try:
            outputs = _run(path, feeds)
            if not _has_nan(outputs):
                return feeds, outputs
            # NaN would hide a difference, and most of it comes from roots and logarithms.
            positive = {
                k: np.asarray(abs(v)) if v.dtype.kind == "f" else v for k, v in feeds.items()
            }
            return positive, _run(path, positive)
        except RunFailed as failure:
            failures.append(failure)
    raise CannotRun(f"on every generated input, {failures[0]}")


def _run_fixed(fixed: Model, feeds: _Feeds) -> _Outputs:
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder:
        copy = os.path.join(folder, "fixed.onnx")
        fixed.save(copy)
        fixed._data_file = None  # It goes with the folder.
        try:
            return _run(copy, feeds)
        except CannotRun as problem:
            # The original loaded, so only a runtime that lacks the new opset or kernel is at fault.
            if any(sign in str(problem) for sign in _RUNTIME_LACKS):
                raise
            raise RunFailed(str(problem)) from None


def _random_outputs(path: str, feeds: _Feeds, expected: _Outputs, runs: int) -> set[str]:
    """The outputs on which the original disagrees with itself under other seeds."""
    import onnxruntime

    random = set()
    for seed in range(1, runs + 1):
        onnxruntime.set_seed(seed * 7919)
        again = dict(_run(path, feeds))
        for name, value in expected:
            if name not in again or compare([(name, again[name])], [value], 0, 0).mismatches:
                random.add(name)
        if len(random) == len(expected):
            break
    return random


def _judge(path: str, original: Model, feeds: _Feeds, actual: _Outputs, expected: _Outputs) -> str:
    comparison = compare(actual, [value for _, value in expected])
    random: set[str] = set()
    if comparison.mismatches:
        # One more run also finds an operator that hides in a function or another domain.
        is_random = any(op.startswith(_RANDOM_OPERATORS) for op in original._operator_counts())
        random = _random_outputs(path, feeds, expected, _RESEEDED_RUNS if is_random else 1)
        comparison = compare(
            [(name, value) for name, value in actual if name not in random],
            [value for name, value in expected if name not in random],
        )
    if comparison.mismatches:
        raise RunFailed("; ".join(comparison.mismatches))

    compared = len(expected) - len(random)
    shapes = ", ".join(f"{name}{list(value.shape)}" for name, value in feeds.items())
    parts = [
        f"validated {plural(compared, 'output')} on {shapes or 'no inputs'}",
        f"largest error {comparison.max_error:.2g}",
    ]
    if not compared:
        parts = ["the result runs"]
    if random:
        parts.append(f"random, so not compared: {', '.join(sorted(random))}")
    return "; ".join(parts)
