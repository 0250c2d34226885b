"""The user's arrays, shapes and ranges, checked against the models' inputs."""

from __future__ import annotations

import difflib
import math
import numbers
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import OptionError
from .._report import ValueInfo
from ._arrays import BadArrays, numpy_type, read_npz, restored
from ._runner import quoted

# Each input, as each model that takes it declares it.
Declared = Mapping[str, Sequence[ValueInfo]]


def read_given(given: Any, declared: Declared, sequences: Collection[str]) -> list[dict[str, Any]]:
    """`given` is a mapping, the path of an .npz file, or a list of these."""
    sets = []
    for source in given if isinstance(given, (list, tuple)) else [given]:
        is_file = isinstance(source, (str, os.PathLike))
        if not is_file and not isinstance(source, Mapping):
            kind = type(source).__name__
            raise OptionError(f"inputs are a dict of arrays or an .npz file, not a {kind}")
        try:
            values = read_npz(source, sequences) if is_file else source
            if not values and declared:
                raise OptionError("there are no arrays in the inputs")
            sets.append({name: _checked(name, values[name], declared) for name in values})
        except (BadArrays, OptionError) as error:
            raise OptionError(f"{os.fspath(source)}: {error}" if is_file else str(error)) from None
    return sets


def checked_shapes(shapes: Mapping[str, Any], declared: Declared) -> dict[str, list[Any]]:
    checked = {}
    for name, shape in shapes.items():
        infos = _find(name, declared)
        is_list = isinstance(shape, (Sequence, np.ndarray)) and not isinstance(shape, (str, bytes))
        if not is_list or not all(map(_is_size, shape)):
            raise OptionError(f"the shape of '{name}' must be a list of sizes, not {shape!r}")
        checked[name] = [int(s) if isinstance(s, numbers.Integral) else s for s in shape]
        _require_shape(infos, checked[name])
    return checked


def checked_ranges(ranges: Mapping[str, Any], declared: Declared) -> dict[str, tuple[float, float]]:
    checked = {}
    for name, bounds in ranges.items():
        dtype = _find(name, declared)[0].dtype or ""
        try:
            low, high = map(float, bounds)
        except (TypeError, ValueError):
            low = high = math.nan
        if not 0 <= high - low < math.inf:
            raise OptionError(f"the range of '{name}' must be two finite numbers, the lower first")
        if dtype.startswith(("int", "uint", "bool")):
            limits = (0, 1) if dtype == "bool" else _integer_limits(dtype)
            if not limits[0] <= math.ceil(low) <= math.floor(high) <= limits[1]:
                raise OptionError(f"'{name}' is {dtype}, which does not suit {low:g} to {high:g}")
        checked[name] = (low, high)
    return checked


def _integer_limits(dtype: str) -> tuple[int, int]:
    bits = int(dtype.partition("int")[2])
    return (0, 2**bits - 1) if dtype[0] == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _is_size(size: Any) -> bool:
    is_number = isinstance(size, numbers.Integral) and 0 <= int(size) < 1 << 62
    return is_number or size is None or isinstance(size, str)


def _find(name: str, declared: Declared) -> Sequence[ValueInfo]:
    if name in declared:
        return declared[name]
    close = difflib.get_close_matches(str(name), declared, 1)
    advice = f"did you mean '{close[0]}'?" if close else f"there are {quoted(list(declared))}"
    raise OptionError(f"there is no input '{name}'; {advice if declared else 'there are none'}")


def _require_shape(infos: Sequence[ValueInfo], shape: Sequence[Any]) -> None:
    for info in infos:
        if info.shape is not None and (
            len(info.shape) != len(shape)
            or any(
                isinstance(a, int) and isinstance(b, int) and 0 <= a != b
                for a, b in zip(info.shape, shape)
            )
        ):
            wanted, got = (", ".join(map(str, sizes)) for sizes in (info.shape, shape))
            raise OptionError(f"the input '{info.name}' has the shape [{wanted}], not [{got}]")


def _checked(name: str, value: Any, declared: Declared) -> Any:
    infos = _find(name, declared)
    dtype = infos[0].dtype
    if dtype is None:
        return value
    try:
        array = restored(np.asarray(value), dtype, name)
    except (TypeError, ValueError, RuntimeError) as error:
        raise OptionError(f"the value of '{name}' is no array: {error}") from None
    _require_shape(infos, array.shape)
    wanted = numpy_type(dtype, name)
    is_text = array.dtype.kind == "O" and all(isinstance(item, str) for item in array.flat)
    if (array.dtype.kind == "O") != is_text or is_text != (dtype == "string"):
        raise OptionError(
            f"the input '{name}' is {dtype}, not {'text' if is_text else array.dtype}"
        )
    if array.dtype == wanted:
        return array
    # Python and numpy make float64 unless they are told otherwise, so that width means nothing.
    may_round = "float" in dtype and (array.dtype == np.float64 or not hasattr(value, "dtype"))
    if array.dtype.type is not np.void and array.dtype.kind not in "cmM":
        with np.errstate(all="ignore"):
            converted = array.astype(wanted)
            back = converted.astype(array.dtype)
            is_kept = (back == array) & ((converted < 0) == (array < 0))
            if may_round:
                is_kept = np.isfinite(back) == np.isfinite(array)
            if np.all(is_kept | (np.isnan(back) & np.isnan(array))):
                return converted
    raise OptionError(
        f"the input '{name}' is {dtype}, and converting the given {array.dtype} would change it"
    )
