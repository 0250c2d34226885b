"""The ONNXProgram that an export returns: the repaired model, with weights read on demand."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onnxfix._model import BorrowingModel, Model


def over(repaired: Model, exported_program: Any, left_out: dict[str, Any], folder: Path) -> Any:
    """Return the program. It needs neither the files that the export writes nor ``folder``."""
    from onnxscript import ir
    from torch.onnx._internal.exporter._core import TorchTensor

    if isinstance(repaired, BorrowingModel):
        import onnx

        outline, read = repaired.outline()
        model = ir.serde.deserialize_model(onnx.load_from_string(outline))
        _replace_external_tensors(model, functools.partial(_read_on_demand, read))
    else:
        repaired.save(folder / "delivered.onnx", external_data=True)
        model = ir.load(folder / "delivered.onnx")
        _replace_external_tensors(model, functools.partial(_mapped, {}))
    # A program holds every weight and takes none as an input, whatever is in the file.
    for value in list(model.graph.inputs):
        if value.name in left_out:
            value.const_value = TorchTensor(left_out[value.name], value.name)
            model.graph.register_initializer(value)
        if value.name in model.graph.initializers:
            model.graph.inputs.remove(value)
    return torch.onnx.ONNXProgram(model, exported_program)


def _replace_external_tensors(model: Any, replace: Callable[[Any], Any]) -> None:
    from onnxscript import ir

    for graph in model.graphs():
        for value in graph.initializers.values():
            if isinstance(value.const_value, ir.ExternalTensor):
                value.const_value = replace(value.const_value)
    for owner in (model.graph, *model.functions.values()):
        for node in ir.traversal.RecursiveGraphIterator(owner):
            for name, attribute in list(node.attributes.items()):
                if isinstance(attribute.value, ir.ExternalTensor):
                    node.attributes[name] = ir.AttrTensor(name, replace(attribute.value))


def _from_bytes(stored: Any, like: Any) -> Any:
    from onnxscript import ir

    if like.dtype.itemsize < 1:  # Packed types have no view.
        proto = ir.serde.serialize_tensor(like)
        proto.ClearField("external_data")
        proto.ClearField("data_location")
        proto.raw_data = bytes(stored)
        return ir.serde.deserialize_tensor(proto)
    array = np.frombuffer(stored, like.dtype.numpy()).reshape(like.shape.numpy())
    return ir.Tensor(array, like.dtype, name=like.name)


def _read_on_demand(read: Callable[[int], bytes], tensor: Any) -> Any:
    from onnxscript import ir

    return ir.LazyTensor(
        lambda: _from_bytes(read(tensor.offset), tensor),
        tensor.dtype,
        tensor.shape,
        name=tensor.name,
    )


def _mapped(files: dict[str, Any], tensor: Any) -> Any:
    if tensor.path not in files:
        # Windows cannot delete a file that is mapped.
        read = np.fromfile if os.name == "nt" else functools.partial(np.memmap, mode="c")
        files[tensor.path] = read(tensor.path, np.uint8)
    start = tensor.offset or 0
    return _from_bytes(files[tensor.path][start : start + tensor.nbytes], tensor)
