"""Named arrays, and their files. Nothing is pickled or unpickled."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Collection, Mapping
from typing import IO, Any

import numpy as np

from .._validation import CannotRun


class BadArrays(Exception):
    """A file does not hold arrays."""


def numpy_type(dtype: str, owner: str) -> np.dtype[Any]:
    """The type of an array of `dtype`, which is in ValueInfo's notation."""
    if dtype == "string":
        return np.dtype(object)
    if hasattr(np, dtype) or dtype == "bool":
        return np.dtype(dtype)
    try:
        import ml_dtypes
    except ImportError:
        raise CannotRun(f"'{owner}' is {dtype}, which needs: pip install ml_dtypes") from None
    spellings = {name.replace("_", ""): name for name in dir(ml_dtypes)}
    for name in (dtype.replace("_", ""), f"{dtype.replace('_', '')}fn"):
        if name in spellings:
            return np.dtype(getattr(ml_dtypes, spellings[name]))
    raise CannotRun(f"'{owner}' is {dtype}, for which numpy has no type")


def restored(array: Any, dtype: str | None, owner: str) -> Any:
    """Undo what a file does to strings, to the byte order and to types such as bfloat16."""
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype.kind in "US":
        return (np.char.decode(array) if array.dtype.kind == "S" else array).astype(object)
    if array.dtype.type is np.void and dtype and dtype != "string":
        wanted = numpy_type(dtype, owner)
        return array.view(wanted) if wanted.itemsize == array.itemsize else array
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def write_array(file: IO[bytes], array: Any) -> None:
    array = np.asarray(array)
    if array.dtype.kind == "O":
        array = array.astype(str)
    elif array.dtype.isbuiltin == 2:  # The format has no name for the types of ml_dtypes.
        array = array.view(f"V{array.itemsize}")
    np.lib.format.write_array(file, array, allow_pickle=False)


def read_array(file: IO[bytes], label: str) -> Any:
    try:
        return np.lib.format.read_array(file, allow_pickle=False)
    except Exception as error:  # A damaged header fails in numpy's parser in many ways.
        is_pickled = "allow_pickle" in str(error)
        problem = "holds pickled objects, which are never loaded" if is_pickled else "is no array"
        raise BadArrays(f"{label} {problem}" + ("" if is_pickled else f": {error}")) from None


def _member_name(name: str) -> str:
    """A member's name must be UTF-8, and a value's need not be."""
    return name.encode(errors="backslashreplace").decode()


def _value_name(member: str) -> str:
    return re.sub(r"\\u(dc[89a-f][0-9a-f])", lambda match: chr(int(match[1], 16)), member)


def write_npz(path: str | os.PathLike[str], values: Mapping[str, Any]) -> None:
    """Unlike `numpy.savez`, this takes any name. A sequence's items are NAME[0], NAME[1]..."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in values.items():
            items = {name: value}
            if isinstance(value, list):
                items = {f"{name}[{i}]": item for i, item in enumerate(value)}
            for key, array in items.items():
                if array is not None:
                    with archive.open(f"{_member_name(key)}.npy", "w", force_zip64=True) as file:
                        write_array(file, array)


def read_npz(path: str | os.PathLike[str], sequences: Collection[str] = ()) -> dict[str, Any]:
    """The items of each of `sequences` are gathered in a list."""
    values = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                name = _value_name(entry.filename.removesuffix(".npy"))
                with archive.open(entry) as file:
                    values[name] = read_array(file, f"'{name}'")
    except OSError as error:
        raise BadArrays(error.strerror or str(error)) from None
    except (zipfile.BadZipFile, RuntimeError, ValueError, EOFError):
        raise BadArrays("it is not an .npz file") from None
    for name in sequences:
        items: list[Any] = []
        while f"{name}[{len(items)}]" in values:
            items.append(restored(values.pop(f"{name}[{len(items)}]"), None, name))
        if items:
            values[name] = items
    return values
