"""Writing a report with the care that the core takes of a model."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil


def replace_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Leave the old file or the new one, whole. Links are followed, and pipes written to."""
    exists = os.path.exists(path)
    if exists and not os.path.isfile(path):
        with open(path, "wb") as device:
            device.write(content)
        return
    if exists and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".onnxfix-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if exists else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            if exists:
                file.flush()
                os.fsync(file.fileno())
                with contextlib.suppress(PermissionError):  # The file system has no modes.
                    shutil.copymode(target, temporary)
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(temporary)
