"""Load an export in onnxruntime, or a float32 copy where the CPU lacks kernels for its type."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, external_data_helper

from onnxfix._validation import CannotRun, Session

_CODES = {
    "bfloat16": TensorProto.BFLOAT16,
    "float16": TensorProto.FLOAT16,
    "float64": TensorProto.DOUBLE,
}
_TYPE_ATTRIBUTES = ("to", "dtype", "output_datatype")
# What onnxruntime says of a file that is newer than itself, or that needs a library of operators.
_NO_FAULT_OF_THE_GRAPH = re.compile(
    "not a registered function/op|IR version|only \\*guarantees\\* support|under development"
)


@dataclasses.dataclass
class Runtime:
    session: Session | None = None
    # The types that ``session`` computes, takes and returns as float32.
    as_float32: frozenset[str] = frozenset()
    # Why the file itself cannot be loaded, if the user should know.
    refusal: str | None = None

    @property
    def blames_the_graph(self) -> bool:
        return self.refusal is not None and not _NO_FAULT_OF_THE_GRAPH.search(self.refusal)


def load(path: Path, model_types: set[str]) -> Runtime:
    """``model_types`` names the types of the eager model's weights, inputs and outputs."""
    unusual = frozenset(model_types & set(_CODES))
    runtime = Runtime()
    try:
        runtime.session = Session(path)
        if "bfloat16" not in unusual:  # numpy has no such type to feed it with.
            return runtime
        runtime.session = None
    except CannotRun as reason:
        runtime.refusal = str(reason).replace(f"Load model from {path} failed:", "")
        if not unusual or not runtime.blames_the_graph:
            return runtime
    try:
        session = Session(_float32_copy(path, {_CODES[name] for name in unusual}))
    except CannotRun as reason:
        return Runtime(refusal=runtime.refusal or str(reason))
    # Nobody exports 16-bit numbers for onnxruntime's CPU kernels.
    is_expected = "NOT_IMPLEMENTED" in (runtime.refusal or "") and "float64" not in unusual
    return Runtime(session, unusual, None if is_expected else runtime.refusal)


def _float32_copy(path: Path, codes: set[int]) -> Path:
    """Write the copy beside the file, with one weight in memory at a time."""
    model = onnx.load(path, load_external_data=False)
    copy = path.with_name("float32.onnx")
    data = copy.with_name(f"{copy.name}.data")
    with data.open("wb") as file:
        for part in _messages(model):
            if isinstance(part, TensorProto) and part.data_type in codes:
                is_external = external_data_helper.uses_external_data(part)
                values = _as_float32(part, path.parent)
                part.CopyFrom(onnx.numpy_helper.from_array(values, part.name))
                if is_external:
                    offset, length = file.tell(), file.write(part.raw_data)
                    external_data_helper.set_external_data(part, data.name, offset, length)
                    part.ClearField("raw_data")
            elif isinstance(part, onnx.TypeProto.Tensor) and part.elem_type in codes:
                part.elem_type = TensorProto.FLOAT
            elif isinstance(part, onnx.AttributeProto) and part.name in _TYPE_ATTRIBUTES:
                part.i = TensorProto.FLOAT if part.i in codes else part.i
    copy.write_bytes(model.SerializeToString())
    return copy


def _messages(message: Any) -> Iterator[Any]:
    yield message
    if isinstance(message, TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(item)


def _as_float32(stored: TensorProto, folder: Path) -> Any:
    tensor = TensorProto()
    tensor.CopyFrom(stored)
    if tensor.data_type != TensorProto.BFLOAT16:
        with np.errstate(over="ignore"):
            return onnx.numpy_helper.to_array(tensor, str(folder)).astype(np.float32)
    tensor.data_type = TensorProto.UINT16  # Stored alike, and the upper half of a float32.
    bits = onnx.numpy_helper.to_array(tensor, str(folder)).astype(np.uint32)
    return np.asarray(bits << np.uint32(16)).view(np.float32)
