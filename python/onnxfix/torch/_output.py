"""Deliver the repaired model in the way that the first-choice exporter would."""

from __future__ import annotations

import contextlib
import errno
import os
from pathlib import Path
from typing import Any

from onnxfix._errors import OptionError, SaveError
from onnxfix._model import Model
from onnxfix.torch import _failures, _program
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
        program = _program.over(model, raw.exported_program, request.weights(), folder)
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
            _write_to_path(request, model, Path(os.fsdecode(destination)))
    except SaveError as error:
        raise _failures.catchable(SaveError, str(error)) from error


def _write_to_path(request: Request, model: Model, path: Path) -> None:
    is_dynamo = request.first_choice == DYNAMO
    data_file = bool(request.option("external_data" if is_dynamo else "use_external_data_format"))
    # Saving renames a new file into place. Torch writes through links and into pipes instead.
    if path.exists() and not path.is_file():
        path.write_bytes(model.to_bytes())
    else:
        model.save(path.resolve() if path.is_symlink() else path, external_data=data_file)
        if data_file and is_dynamo and model._data_file is None:
            # Scripts move both files, and dynamo writes the second even if nothing goes in it.
            with contextlib.suppress(OSError):
                Path(f"{path}.data").touch(exist_ok=False)


def _save_error(code: int, path: Path) -> BaseException:
    cause = OSError(code, os.strerror(code), str(path))
    error = _failures.catchable(SaveError, str(cause), [type(cause)])
    if isinstance(error, OSError):
        error.errno, error.strerror, error.filename = cause.errno, cause.strerror, cause.filename
    return error
