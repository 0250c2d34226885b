"""A user's function from a model's path and its feeds to its outputs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._validation import CannotRun
from ._arrays import restored
from ._runner import ModelFile, Run, Runner, Values, output_mismatch


class Function(Runner):
    def __init__(self, function: Callable[[str, Values], Any]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function

    def _prepare(self, model: ModelFile) -> Run:
        def run(feeds: Values) -> Values:
            # It may write to its inputs, and reuse the memory of its outputs.
            results = self._function(model.path, copy.deepcopy(feeds))
            if results is None:
                raise CannotRun(f"{self.name} returned None, not the model's outputs")
            if not isinstance(results, Mapping):
                is_several = isinstance(results, (list, tuple))
                results = self._by_position(model, results if is_several else [results])
            problem = output_mismatch(model, results)
            if problem:
                raise CannotRun(f"{self.name} {problem}")
            return {
                name: self._own(results[name], name, dtype is not None)
                for name, dtype in ((output.name, output.dtype) for output in model.outputs)
            }

        return run

    def _own(self, value: Any, name: str, is_tensor: bool) -> Any:
        if not is_tensor and (value is None or isinstance(value, dict)):
            return value
        if not is_tensor and isinstance(value, list):
            return [self._own(item, name, False) for item in value]
        array = np.asarray(value).copy()
        if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
            raise CannotRun(f"{self.name} gave a {type(value).__name__} for '{name}', not an array")
        return restored(array, None, name)
