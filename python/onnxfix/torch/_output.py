"""Deliver the repaired model in the way that the first-choice exporter would."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onnxfix._errors import OptionError, SaveError
from onnxfix._model import Model
from onnxfix.torch import _failures
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._versions import DYNAMO


def check_destination(request: Request) -> None:
    """Refuse a place that cannot be written to before the export takes its time."""
    destination = request.destination
    if hasattr(destination, "write") or (destination is None and request.first_choice == DYNAMO):
        return
    if not isinstance(destination, (str, bytes, os.PathLike)):
        message = f"f must be a path or a binary file, not {destination!r}"
        raise _failures.catchable(OptionError, message, [TypeError])
    path = Path(os.fsdecode(destination))
    if path.is_dir():
        raise _save_error(errno.EISDIR, path)
    if not path.parent.is_dir():
        raise _save_error(errno.ENOENT, path)


def deliver(request: Request, raw: RawExport, model: Model, folder: Path) -> Any:
    """Write the model, and return what torch.onnx.export would. ``folder`` is for scratch files."""
    program = None
    if request.first_choice == DYNAMO:
        copy = folder / "delivered.onnx"
        model.save(copy, external_data=True)
        program = _program(copy, raw.exported_program, request.weights())
    _write(request, model)
    return program


def _write(request: Request, model: Model) -> None:
    destination = request.destination
    try:
        if hasattr(destination, "write"):
            destination.write(model.to_bytes())
            if hasattr(destination, "flush"):
                destination.flush()
        elif destination is not None:
            _write_to_path(model, Path(os.fsdecode(destination)), _wants_data_file(request))
    except SaveError as error:
        raise _failures.catchable(SaveError, str(error)) from error


def _program(path: Path, exported_program: Any, left_out: dict[str, Any]) -> Any:
    """Return an ONNXProgram over the model at ``path``, which may be deleted afterwards."""
    from onnxscript import ir
    from torch.onnx._internal.exporter._core import TorchTensor

    model = ir.load(path)
    files: dict[str, Any] = {}

    def mapped(tensor: Any) -> Any:
        if not isinstance(tensor, ir.ExternalTensor):
            return tensor
        if tensor.dtype.itemsize < 1 or os.name == "nt":
            # Packed types have no view, and Windows cannot delete a file that is mapped.
            array = tensor.numpy().copy()
            tensor.release()
        else:
            if tensor.path not in files:
                files[tensor.path] = np.memmap(tensor.path, np.uint8, "c")
            start = tensor.offset or 0
            stored = np.asarray(files[tensor.path][start : start + tensor.nbytes])
            array = stored.view(tensor.dtype.numpy()).reshape(tensor.shape.numpy())
        return ir.Tensor(array, tensor.dtype, name=tensor.name)

    for graph in model.graphs():
        for value in graph.initializers.values():
            value.const_value = mapped(value.const_value)
        for node in graph:
            for name, attribute in list(node.attributes.items()):
                if attribute.type == ir.AttributeType.TENSOR:
                    node.attributes[name] = ir.AttrTensor(name, mapped(attribute.value))
    # A program holds every weight and takes none as an input, whatever is in the file.
    for value in list(model.graph.inputs):
        if value.name in left_out:
            value.const_value = TorchTensor(left_out[value.name], value.name)
            model.graph.register_initializer(value)
        if value.name in model.graph.initializers:
            model.graph.inputs.remove(value)
    return torch.onnx.ONNXProgram(model, exported_program)


def _write_to_path(model: Model, path: Path, data_file: bool) -> None:
    # Saving renames a new file into place. Torch writes through links and into pipes instead.
    if path.exists() and not path.is_file():
        path.write_bytes(model.to_bytes())
    else:
        model.save(path.resolve() if path.is_symlink() else path, external_data=data_file)


def _wants_data_file(request: Request) -> bool:
    if request.first_choice == DYNAMO:
        return bool(request.option("external_data"))
    return bool(request.option("use_external_data_format"))


def _save_error(code: int, path: Path) -> BaseException:
    cause = OSError(code, os.strerror(code), str(path))
    error = _failures.catchable(SaveError, str(cause), [type(cause)])
    if isinstance(error, OSError):
        error.errno, error.strerror, error.filename = cause.errno, cause.strerror, cause.filename
    return error
