"""Run a model in onnxruntime and compare its outputs with expected ones.

numpy and onnxruntime are imported on first use, so that work on files needs neither.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

# (rtol, atol) by element type. Types that are not listed must match exactly.
_TOLERANCES = {
    "float16": (1e-2, 1e-2),
    "float32": (1e-3, 1e-4),
    "float64": (1e-5, 1e-6),
}
_FATAL_ONLY = 4


class CannotRun(Exception):
    """The runtime cannot take the model or its inputs, so nothing is known about its results."""


class RunFailed(Exception):
    """The runtime took the model, which then failed on the inputs."""


class Comparison(NamedTuple):
    """The largest absolute error over all outputs, and a sentence for each that differs."""

    max_error: float
    mismatches: list[str]


def has_runtime() -> bool:
    try:
        import onnxruntime  # noqa: F401
    except ImportError:
        return False
    return True


def run(model: str | os.PathLike[str], feeds: Mapping[str, Any]) -> list[tuple[str, NDArray[Any]]]:
    """Return the named outputs of the model on the CPU. A sequence gives one entry a tensor."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    # The file is on trial, not the runtime's rewrites of it.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(
            os.fspath(model), options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # onnxruntime's exceptions have no common base.
        raise CannotRun(f"onnxruntime cannot load the model: {error}") from error
    try:
        results = session.run(None, dict(feeds))
    except Exception as error:
        raise RunFailed(f"the model fails in onnxruntime: {error}") from error

    outputs: list[tuple[str, NDArray[Any]]] = []
    for declared, result in zip(session.get_outputs(), results):
        if isinstance(result, list):
            outputs += [(f"{declared.name}[{i}]", item) for i, item in enumerate(result)]
        elif result is not None:
            outputs.append((declared.name, result))
    return outputs


def compare(
    actual: Sequence[tuple[str, NDArray[Any]]],
    expected: Sequence[NDArray[Any]],
    rtol: float | None = None,
    atol: float | None = None,
) -> Comparison:
    """Compare outputs by position. NaN equals NaN, and a wrong shape is an infinite error."""
    if len(actual) != len(expected):
        return Comparison(float("inf"), [f"there are {len(actual)} outputs, not {len(expected)}"])
    max_error = 0.0
    mismatches = []
    for (name, got), want in zip(actual, expected):
        error, problem = _compare_tensor(got, want, rtol, atol)
        max_error = max(max_error, error)
        if problem:
            mismatches.append(f"output '{name}' {problem}")
    return Comparison(max_error, mismatches)


def _compare_tensor(
    got: NDArray[Any], want: NDArray[Any], rtol: float | None, atol: float | None
) -> tuple[float, str | None]:
    import numpy as np

    if got.shape != want.shape:
        return float("inf"), f"has shape {list(got.shape)}, not {list(want.shape)}"
    if got.dtype != want.dtype:
        return float("inf"), f"has type {got.dtype}, not {want.dtype}"
    differs = np.asarray(got != want)
    if want.dtype.kind == "f":
        differs &= ~(np.isnan(got) & np.isnan(want))
    if not differs.any():
        return 0.0, None
    if want.dtype.kind not in "biuf":
        return float("inf"), f"differs in {differs.sum()} of {want.size} elements"

    default_rtol, default_atol = _TOLERANCES.get(want.dtype.name, (0.0, 0.0))
    rtol = default_rtol if rtol is None else rtol
    atol = default_atol if atol is None else atol
    reference = want[differs].astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(got[differs].astype(np.float64) - reference)
        if want.dtype.kind != "f":
            errors = np.maximum(errors, 1)  # float64 cannot tell large integers apart.
        errors[np.isnan(errors)] = np.inf
        wrong = int((np.isinf(errors) | (errors > atol + rtol * np.abs(reference))).sum())
    largest = float(errors.max())
    if not wrong:
        return largest, None
    return largest, (
        f"differs in {wrong} of {want.size} elements, by up to {largest:.3g}"
        f" (rtol {rtol:g}, atol {atol:g})"
    )
