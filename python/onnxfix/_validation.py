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
    "bfloat16": (4e-2, 4e-2),
    "float16": (1e-2, 1e-2),
    "float32": (1e-3, 1e-4),
    "float64": (1e-5, 1e-6),
}
_FATAL_ONLY = 4
CPU = "CPUExecutionProvider"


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


def open_session(path: str, provider: str = CPU, is_optimized: bool = False) -> Any:
    """By default the file is on trial, and not the runtime's rewrites of it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    if not is_optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Between two runs, the memory and the cores are needed by what the model is compared with.
    options.enable_cpu_mem_arena = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=[provider])


class Session:
    """A model loaded in onnxruntime, on the CPU."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        try:
            self._session = open_session(os.fspath(model))
        except Exception as error:  # onnxruntime's exceptions have no common base.
            raise CannotRun(f"onnxruntime cannot load the model: {error}") from error

    def run(self, feeds: Mapping[str, Any]) -> list[tuple[str, NDArray[Any]]]:
        """Return the named outputs. A sequence gives one entry a tensor."""
        try:
            results = self._session.run(None, dict(feeds))
        except Exception as error:
            raise RunFailed(f"the model fails in onnxruntime: {error}") from error

        outputs: list[tuple[str, NDArray[Any]]] = []
        for declared, result in zip(self._session.get_outputs(), results):
            if isinstance(result, list):
                outputs += [(f"{declared.name}[{i}]", item) for i, item in enumerate(result)]
            elif result is not None:
                outputs.append((declared.name, result))
        return outputs


def run(model: str | os.PathLike[str], feeds: Mapping[str, Any]) -> list[tuple[str, NDArray[Any]]]:
    return Session(model).run(feeds)


def tolerances(
    dtype: str, rtol: float | None = None, atol: float | None = None
) -> tuple[float, float]:
    """Return ``rtol`` and ``atol``, with the element type's default for one that is None."""
    default_rtol, default_atol = _TOLERANCES.get(dtype, (0.0, 0.0))
    return default_rtol if rtol is None else rtol, default_atol if atol is None else atol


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


def layout_problem(got: NDArray[Any], want: NDArray[Any]) -> str | None:
    if got.shape != want.shape:
        return f"has shape {list(got.shape)}, not {list(want.shape)}"
    if got.dtype != want.dtype:
        return f"has type {got.dtype}, not {want.dtype}"
    return None


def distances(got: NDArray[Any], want: NDArray[Any]) -> NDArray[Any]:
    """Return each element's absolute error: 0 between two NaNs, and infinite beside one."""
    import numpy as np

    differs = np.asarray(got != want)
    if want.dtype.kind not in "biuf":
        return np.where(differs, np.inf, 0.0)
    wide = np.float32 if want.dtype.kind == "f" and want.itemsize <= 4 else np.float64
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.asarray(np.abs(got.astype(wide, copy=False) - want.astype(wide, copy=False)))
    if want.dtype.kind == "f":
        differs &= ~(np.isnan(got) & np.isnan(want))
        errors[np.isnan(errors)] = np.inf
    else:
        np.maximum(errors, 1, out=errors)  # float64 cannot tell large integers apart.
    errors[~differs] = 0
    return errors


def allowance(want: NDArray[Any], rtol: float, atol: float) -> NDArray[Any]:
    """Return the error that each element may have."""
    import numpy as np

    if want.dtype.kind not in "biuf":
        return np.zeros(want.shape)
    magnitude = np.abs(want.astype(np.result_type(want.dtype, np.float32), copy=False))
    return np.asarray(atol + rtol * np.where(np.isfinite(magnitude), magnitude, 0))


def describe(errors: NDArray[Any], wrong: NDArray[Any], rtol: float, atol: float) -> str:
    return (
        f"differs in {int(wrong.sum())} of {wrong.size} elements, by up to"
        f" {float(errors.max()):.3g} (rtol {rtol:g}, atol {atol:.3g})"
    )


def _compare_tensor(
    got: NDArray[Any], want: NDArray[Any], rtol: float | None, atol: float | None
) -> tuple[float, str | None]:
    problem = layout_problem(got, want)
    if problem:
        return float("inf"), problem
    rtol, atol = tolerances(want.dtype.name, rtol, atol)
    errors = distances(got, want)
    wrong = (errors == float("inf")) | (errors > allowance(want, rtol, atol))
    problem = describe(errors, wrong, rtol, atol) if wrong.any() else None
    return float(errors.max(initial=0)), problem
