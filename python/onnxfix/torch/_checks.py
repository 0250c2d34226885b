"""Hold the repaired model against the eager one, and against the dynamic axes asked for."""

from __future__ import annotations

import dataclasses
import random
import threading
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from onnxfix import _errors, _validation
from onnxfix._model import Model
from onnxfix._validation import CannotRun, RunFailed
from onnxfix.torch import _failures, _trees
from onnxfix.torch._request import RawExport, Request

_LEVELS = ("warn", "error", "off")
_ERROR_FOR = {
    _errors.MismatchWarning: _errors.MismatchError,
    _errors.ValidationSkippedWarning: _errors.ValidationError,
    _errors.DynamicAxisWarning: _errors.ValidationError,
}

_said_runtime_is_missing = threading.Event()


@dataclasses.dataclass(frozen=True)
class Checks:
    level: str
    rtol: float | None
    atol: float | None

    def __post_init__(self) -> None:
        if self.level not in _LEVELS:
            raise _errors.OptionError(f"validate must be one of {_LEVELS}, not {self.level!r}")
        for name, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
                raise _errors.OptionError(f"{name} must be a number from 0 up, not {tolerance!r}")

    def will_run_the_model(self) -> bool:
        if self.level == "off":
            return False
        if _validation.has_runtime():
            return True
        if self.level == "error" or not _said_runtime_is_missing.is_set():
            self._skip("onnxruntime is not installed (pip install onnxruntime)")
            _said_runtime_is_missing.set()
        return False

    def check_dynamic_axes(self, request: Request, raw: RawExport, model: Model) -> None:
        shapes = {info.name: info.shape for info in model.inputs}
        known = {*shapes, *(info.name for info in model.outputs), *request.weights()}
        known.update(request.option("input_names") or ())
        problems = []
        for value, axes in raw.dynamic_axes.items():
            if axes and value not in known:
                problems.append(f"'{value}' is neither an input nor an output")
            shape = shapes.get(value) or ()
            problems += [
                f"axis {axis} ('{name}') of input '{value}' is fixed at {shape[axis]}"
                for axis, name in axes.items()
                if -len(shape) <= axis < len(shape) and isinstance(shape[axis], int)
            ]
        if problems:
            message = "Dynamic axes were not honoured: " + "; ".join(problems)
            self._complain(message, _errors.DynamicAxisWarning)

    def check_outputs(
        self, request: Request, raw: RawExport, model: Model, path: Path
    ) -> float | None:
        """Run the copy of ``model`` at ``path``. Return the largest error, if it was measured."""
        try:
            comparison = self._compare(request, raw, model, path)
        except CannotRun as reason:
            self._skip(str(reason))
            return None
        except RunFailed as reason:
            comparison = _validation.Comparison(float("inf"), [str(reason)])
        if comparison.mismatches:
            message = "The export differs from PyTorch on the example inputs: "
            self._complain(message + "; ".join(comparison.mismatches), _errors.MismatchWarning)
        return comparison.max_error

    def _compare(
        self, request: Request, raw: RawExport, model: Model, path: Path
    ) -> _validation.Comparison:
        actual = _validation.run(path, _feeds(request, raw, model))
        expected = _eager_outputs(request, raw, actual)
        comparison = _validation.compare(actual, expected, self.rtol, self.atol)
        if comparison.mismatches:
            again = [("", output) for output in _eager_outputs(request, raw, actual, reseed=True)]
            if _validation.compare(again, expected, self.rtol, self.atol).mismatches:
                raise CannotRun("the model's outputs are random")
        return comparison

    def _skip(self, reason: str) -> None:
        self._complain(f"The export was not validated: {reason}", _errors.ValidationSkippedWarning)

    def _complain(self, message: str, category: type[_errors.OnnxfixWarning]) -> None:
        if self.level == "error":
            raise _failures.catchable(_ERROR_FOR[category], message)
        _failures.warn(message, category)


def _feeds(request: Request, raw: RawExport, model: Model) -> dict[str, Any]:
    available = {**request.weights(), **raw.feeds}
    feeds: dict[str, Any] = {}
    for info in model.inputs:
        if info.name not in available:
            raise CannotRun(f"there is no example value for the input '{info.name}'")
        value = available[info.name]
        if isinstance(value, list) and _trees.tensors(value):
            feeds[info.name] = [_to_numpy(item) for item in value]
        elif isinstance(value, torch.Tensor):
            feeds[info.name] = _to_numpy(value)
        elif value is not None:
            feeds[info.name] = np.asarray(value, dtype=info.dtype)
    return feeds


def _eager_outputs(
    request: Request, raw: RawExport, actual: list[tuple[str, NDArray[Any]]], reseed: bool = False
) -> list[NDArray[Any]]:
    with request.preserving_state():
        if reseed:
            _reseed()
        try:
            leaves = _trees.leaves(raw.run_eager())
        except Exception as error:
            raise CannotRun(f"the model fails in PyTorch: {error}") from error
        # A Python number is an output if it was a tensor or a symbol while the model was traced.
        results = [leaf for leaf in leaves if isinstance(leaf, (torch.Tensor, int, float))]
        if len(results) != len(actual):
            return [_to_numpy(tensor) for tensor in _trees.tensors(results)]
        return [
            _to_numpy(leaf) if isinstance(leaf, torch.Tensor) else np.asarray(leaf, output.dtype)
            for leaf, (_, output) in zip(results, actual)
        ]


def _reseed() -> None:
    random.seed(random.getrandbits(32))
    np.random.seed(np.random.randint(2**31))
    seed = int(torch.randint(2**31, ()))
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)


def _to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    # A copy, since the tensor may be part of the state that is about to be restored.
    tensor = tensor.detach()
    try:
        if tensor.is_complex():
            tensor = torch.view_as_real(tensor.resolve_conj())
        return np.array(tensor.cpu().numpy(), order="C")
    except (TypeError, RuntimeError) as error:
        raise CannotRun(f"a {tensor.dtype} tensor cannot be given to numpy: {error}") from error
