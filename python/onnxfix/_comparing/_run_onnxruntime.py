"""onnxruntime, as `onnxruntime[:optimized][:PROVIDER]`."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from .._errors import OptionError
from .._validation import CPU, CannotRun, open_session
from ._arrays import numpy_type
from ._runner import ModelFile, Run, Runner, Values

# ONNX's numbers for the types that numpy lacks, and that therefore cross as bytes.
_RAW_TYPES = {
    "bfloat16": 16,
    "float8e4m3fn": 17,
    "float8e4m3fnuz": 18,
    "float8e5m2": 19,
    "float8e5m2fnuz": 20,
}


class OnnxRuntime(Runner):
    def __init__(self, name: str, settings: list[str]) -> None:
        import onnxruntime

        self.name = name
        self._is_optimized = False
        self._provider = CPU
        providers = {_short(full): full for full in onnxruntime.get_available_providers()}
        for setting in settings:
            if setting.lower() in ("optimized", "optimised"):
                self._is_optimized = True
            elif _short(setting) in providers:
                self._provider = providers[_short(setting)]
            else:
                raise OptionError(
                    f"onnxruntime takes 'optimized' and one of the installed execution providers"
                    f" ({', '.join(providers)}), not '{setting}'"
                )

    def _prepare(self, model: ModelFile) -> Run:
        session = open_session(model.path, self._provider, self._is_optimized)
        # Its silent retreat to the CPU would compare the CPU with itself.
        session.disable_fallback()
        if self._provider not in session.get_providers():
            raise CannotRun(f"onnxruntime could not start {self._provider}")
        return lambda feeds: _run(session, feeds)


def _short(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


def _raw_type(type_text: str) -> str | None:
    dtype = type_text.removeprefix("tensor(").removesuffix(")").lower()
    return dtype if dtype in _RAW_TYPES else None


def _run(session: Any, feeds: Values) -> Values:
    feeds = {name: _to_runtime(value) for name, value in feeds.items()}
    types = {output.name: _raw_type(output.type) for output in session.get_outputs()}
    plain = [name for name, dtype in types.items() if not dtype]
    results = dict(zip(plain, session.run(plain, feeds))) if plain else {}
    raw = {name: dtype for name, dtype in types.items() if dtype}
    if raw:
        from onnxruntime import OrtValue

        wrapped = {
            name: value if isinstance(value, OrtValue) else OrtValue.ortvalue_from_numpy(value)
            for name, value in feeds.items()
        }
        for name, value in zip(raw, session.run_with_ort_values(list(raw), wrapped)):
            array = np.empty(value.shape(), numpy_type(raw[name], name))
            ctypes.memmove(array.ctypes.data, value.data_ptr(), array.nbytes)
            results[name] = array
    return {name: results[name] for name in types}


def _to_runtime(value: Any) -> Any:
    if not isinstance(value, (np.ndarray, np.generic)):
        return value
    array = np.asarray(value, order="C")
    number = _RAW_TYPES.get(array.dtype.name.replace("_", ""))
    if number is None:
        return array
    from onnxruntime import OrtValue

    if not hasattr(OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise CannotRun(f"this onnxruntime takes no {array.dtype} from Python; upgrade it")
    return OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), number)
