"""The values of a run: in memory as far as they fit, and then in a file."""

from __future__ import annotations

import tempfile
import weakref
from typing import Any, NamedTuple

import numpy as np

from ._measuring import layout_of, scale_of

_ALWAYS_HELD = 1024  # bytes; shapes and the like are read often


class _Spilled(NamedTuple):
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


class Store:
    def __init__(self, folder: str, room: float) -> None:
        self.sizes: dict[str, int] = {}
        self.types: dict[str, tuple[str, tuple[int, ...]]] = {}  # of the tensors only
        self.scales: dict[str, float] = {}
        self._values: dict[str, Any] = {}
        self._room = room
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __setitem__(self, name: str, value: Any) -> None:
        self._values[name] = value
        if not isinstance(value, (np.ndarray, np.generic)):
            return
        array = np.asarray(value, order="C")
        layout = layout_of(array)
        self.types[name] = layout["dtype"], layout["shape"]
        self.sizes[name] = array.nbytes
        self.scales[name] = scale_of(array)
        if array.nbytes <= max(self._room, _ALWAYS_HELD) or array.dtype.hasobject:
            self._room -= array.nbytes
            self._values[name] = array
        else:
            self._values[name] = _Spilled(self._file.seek(0, 2), array.dtype, array.shape)
            self._file.write(array.reshape(-1).view(np.uint8).data)

    def __getitem__(self, name: str) -> Any:
        value = self._values[name]
        if not isinstance(value, _Spilled):
            return value
        array = np.empty(value.shape, value.dtype)
        self._file.seek(value.offset)
        self._file.readinto(array.reshape(-1).view(np.uint8).data)
        return array
