"""OpenVINO, as `openvino[:DEVICE][:PRECISION]`."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._errors import OptionError
from .._validation import CannotRun
from ._arrays import numpy_type
from ._runner import ModelFile, Run, Runner, Values

_PRECISIONS = {
    **dict.fromkeys(("f32", "fp32", "float32"), "f32"),
    **dict.fromkeys(("f16", "fp16", "float16"), "f16"),
    **dict.fromkeys(("bf16", "bfloat16"), "bf16"),
}
_TELEMETRY = "openvino_telemetry"


def import_openvino() -> Any:
    """Importing the package sends a usage event, unless its telemetry seems to be missing."""
    is_hidden = _TELEMETRY not in sys.modules
    if is_hidden:
        sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        if is_hidden:
            del sys.modules[_TELEMETRY]
    return openvino


class OpenVino(Runner):
    def __init__(self, name: str, settings: list[str]) -> None:
        self.name = name
        self._core = import_openvino().Core()
        self._device = "CPU"
        precision = None
        for setting in settings:
            if setting.lower() in _PRECISIONS:
                precision = _PRECISIONS[setting.lower()]
                continue
            self._device = setting.upper()
            devices = self._core.available_devices
            if not any(self._device in (found, found.split(".")[0]) for found in devices):
                raise OptionError(
                    f"openvino takes a precision (f32, f16, bf16) and one of this machine's devices"
                    f" ({', '.join(devices)}), not '{setting}'"
                )
        # Left alone, it computes in 16 bits wherever the hardware can. An NPU has nothing else.
        precision = precision or (None if self._device.startswith("NPU") else "f32")
        self._options = {"INFERENCE_PRECISION_HINT": precision} if precision else {}

    def _prepare(self, model: ModelFile) -> Run:
        network = self._core.read_model(model.path)
        compiled = self._core.compile_model(network, self._device, self._options)

        def run(feeds: Values) -> Values:
            results = infer(compiled, feeds)
            # Names are no guide, since outputs that hold the same tensor share all of theirs.
            outputs = self._by_position(model, results)
            for info, port in zip(model.outputs, compiled.outputs):
                if port.get_element_type().get_type_name() == "bf16":
                    dtype = numpy_type("bfloat16", info.name)
                    outputs[info.name] = outputs[info.name].view(dtype)
            return outputs

        return run


def infer(compiled: Any, feeds: Values) -> list[Any]:
    """Run a compiled model on feeds that are in the order of the file's inputs."""
    if any(not isinstance(value, (np.ndarray, np.generic)) for value in feeds.values()):
        raise CannotRun("openvino takes only tensors as inputs")
    arrays = list(feeds.values())
    if len(arrays) != len(compiled.inputs):
        # It drops an input that no node reads, and may rename one that is passed on unchanged.
        arrays = [_feed_for(port, feeds) for port in compiled.inputs]
    results = compiled([_to_runtime(array) for array in arrays], share_inputs=False)
    return [results[index] for index in range(len(compiled.outputs))]


def _feed_for(port: Any, feeds: Values) -> Any:
    names = [port.get_node().get_friendly_name(), *port.get_names()]
    for name in names:
        if name in feeds:
            return feeds[name]
    raise CannotRun(f"openvino wants an input '{names[0]}', which was not given")


def _to_runtime(value: Any) -> Any:
    array = np.asarray(value, order="C")
    if array.dtype.name == "bfloat16":
        openvino = import_openvino()
        return openvino.Tensor(array.view(np.uint16), array.shape, openvino.Type.bf16)
    return array.astype(str) if array.dtype.kind == "O" else array
