"""Run a model in onnxruntime, watch the shapes inside it, and compare outputs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper

Arrays = dict[str, np.ndarray]
# Of the largest magnitude in the expected output. Integers must be equal.
TOLERANCE = 1e-4
_PROBE = "shape of "


class Session:
    """Runs a scratch copy of a model, which it extends with a Shape node for each watched value."""

    def __init__(self, scratch: Path, watched: Iterable[str]) -> None:
        probes = onnx.ModelProto()
        for name in watched:
            probe = _PROBE + name
            probes.graph.node.append(helper.make_node("Shape", [name], [probe]))
            probes.graph.output.append(
                helper.make_tensor_value_info(probe, onnx.TensorProto.INT64, None)
            )
        # Protobuf merges concatenated messages, which spares writing the weights again.
        with scratch.open("ab") as file:
            file.write(probes.SerializeToString())
        options = onnxruntime.SessionOptions()
        # The optimizer would answer the probes from the stated shapes, which are under test.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.disable_prepacking", "1")
        self._session = onnxruntime.InferenceSession(scratch, options, ["CPUExecutionProvider"])

    def run(self, feeds: Arrays) -> tuple[Arrays, dict[str, list[int]]]:
        """The model's outputs and the watched shapes."""
        # TorchScript drops the inputs that a model does not use.
        used = {value.name: feeds[value.name] for value in self._session.get_inputs()}
        names = [value.name for value in self._session.get_outputs()]
        outputs = dict(zip(names, self._session.run(names, used)))
        probes = [name for name in names if name.startswith(_PROBE)]
        return outputs, {name[len(_PROBE) :]: outputs.pop(name).tolist() for name in probes}


def uninformative(outputs: Arrays) -> list[str]:
    """The outputs with which a comparison would prove nothing."""
    return [
        name
        for name, array in outputs.items()
        if not array.size or not np.isfinite(array).all() or array.min() == array.max()
    ]


def difference(expected: Arrays, actual: Arrays) -> float:
    """The largest error relative to its output's largest magnitude; infinite if not comparable."""
    if expected.keys() != actual.keys():
        return math.inf
    return max(_difference(expected[name], actual[name]) for name in expected)


def _difference(expected: np.ndarray, actual: np.ndarray) -> float:
    if expected.shape != actual.shape or expected.dtype != actual.dtype:
        return math.inf
    if np.array_equal(expected, actual):
        return 0.0
    if expected.dtype.kind != "f":
        return math.inf
    error = float(np.abs(expected - actual).max() / np.abs(expected).max())
    return math.inf if math.isnan(error) else error
