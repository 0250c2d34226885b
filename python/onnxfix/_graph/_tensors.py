"""Between the core's tensors, and numpy arrays or Python numbers."""

from __future__ import annotations

from .._errors import EditError, LoadError
from ._handle import decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from numpy.typing import NDArray

    from .._model import Model

# The types that numpy lacks, by their names in ml_dtypes.
_EXTENDED = {
    "bfloat16": "bfloat16",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "uint4": "uint4",
    "int4": "int4",
    "uint2": "uint2",
    "int2": "int2",
}
_PACKED_BITS = {"float4e2m1": 4, "uint4": 4, "int4": 4, "uint2": 2, "int2": 2}
_PACKED_BITS.update(float6e2m3=6, float6e3m2=6)


def _numpy_dtype(dtype: str) -> Any:
    if dtype not in _EXTENDED:
        return dtype
    import ml_dtypes

    return getattr(ml_dtypes, _EXTENDED[dtype])


def to_array(model: Model, dtype: str, shape: list[int], data: Any) -> NDArray[Any]:
    """The array is read-only, since writing to it would not reach the model."""
    import numpy as np

    if isinstance(data, int):
        data = model._call(model._handle.read_blob, data)
    try:
        if dtype == "string":
            array = np.array([decode(item) for item in data], object)
        elif dtype in _PACKED_BITS:
            width, count = _PACKED_BITS[dtype], int(np.prod(shape))
            bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
            codes = np.packbits(bits[: count * width].reshape(count, width), 1, bitorder="little")
            array = codes.view(_numpy_dtype(dtype))
        else:
            array = np.frombuffer(data, _numpy_dtype(dtype))
        array = array.reshape(shape)
    except (TypeError, ValueError):
        raise LoadError(f"the data does not fit a tensor of {dtype}{shape}") from None
    array.flags.writeable = False
    return array


_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "int": "int64"}
_ALIASES.update({"str": "string", "object": "string", "bytes": "string", "bool_": "bool"})
_ALIASES.update({theirs: ours for ours, theirs in _EXTENDED.items()})


def dtype_name(dtype: Any) -> str:
    """Takes our name for a type, or a type of Python, numpy or torch."""
    if getattr(dtype, "kind", None) in ("U", "S"):
        return "string"
    name = getattr(dtype, "__name__", None) or getattr(dtype, "name", None) or str(dtype)
    name = name.removeprefix("torch.")
    return _ALIASES.get(name, name)


def describe_type(dtype: object, shape: Sequence[int | str | None] | None) -> tuple[bytes, Any]:
    if isinstance(shape, (str, bytes)):
        raise TypeError("a shape is a sequence of sizes, names and None")
    sizes = None if shape is None else [_size(size) for size in shape]
    return encode(dtype_name(dtype)), sizes


def _size(size: Any) -> int | bytes | None:
    if size is None or isinstance(size, str):
        return None if size is None else encode(size)
    return range(size).stop  # Unlike int(), it refuses 2.5.


def is_array(data: object) -> bool:
    """Whether it has an element type of its own, unlike Python's numbers and lists."""
    return hasattr(data, "__array__")


def to_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def flatten(data: Any) -> tuple[list[int], list[Any]]:
    """The shape and elements of a number or of nested lists."""
    shape, items = [], [data]
    while items and isinstance(items[0], (list, tuple, range)):
        shape.append(len(items[0]))
        if any(not isinstance(r, (list, tuple, range)) or len(r) != shape[-1] for r in items):
            raise EditError("the rows of a constant differ in length")
        items = [item for row in items for item in row]
    return shape, [item.tolist() if is_array(item) else item for item in items]


def natural_dtype(items: list[Any]) -> str:
    kinds = (("bool", bool), ("int64", int), ("float32", (int, float)), ("string", (str, bytes)))
    for dtype, kind in kinds:
        if all(isinstance(item, kind) for item in items):
            return dtype if items else "int64"
    others = sorted({type(item).__name__ for item in items})
    raise TypeError(f"cannot make a constant of {' and '.join(others)}")


_FORMATS = {"float32": "f", "float64": "d", "float16": "e", "bool": "?"}
_FORMATS.update(int8="b", int16="h", int32="i", int64="q")
_FORMATS.update(uint8="B", uint16="H", uint32="I", uint64="Q")


def _pack(items: list[Any], dtype: str) -> bytes:
    import struct

    if "int" in dtype or dtype == "bool":
        if any(item != int(item) or (dtype == "bool" and item not in (0, 1)) for item in items):
            raise ValueError
        items = [int(item) for item in items]
    if dtype not in _FORMATS:
        import numpy as np

        array = np.array(items, _numpy_dtype(dtype))
        if "int" in dtype and array.astype(np.int64).tolist() != items:
            raise ValueError
        return _array_bytes(array, dtype)
    try:
        return struct.pack(f"<{len(items)}{_FORMATS[dtype]}", *items)
    except struct.error:
        raise ValueError from None


def _array_bytes(array: NDArray[Any], dtype: str) -> bytes:
    import numpy as np

    if dtype not in _PACKED_BITS:
        return (array.byteswap() if array.dtype.byteorder == ">" else array).tobytes()
    codes = array.reshape(-1, 1).view(np.uint8)
    bits = np.unpackbits(codes, 1, count=_PACKED_BITS[dtype], bitorder="little")
    return np.packbits(bits.reshape(-1), bitorder="little").tobytes()


def from_python(
    data: Any, dtype: object = None, allowed: Sequence[str] = ()
) -> tuple[bytes, list[int], bytes | list[bytes]]:
    """Without `dtype`, an array keeps its type, and numbers take one that is `allowed`."""
    name = None if dtype is None else dtype_name(dtype)
    if is_array(data):
        import numpy as np

        array = np.asarray(data)
        own = dtype_name(array.dtype)
        name = name or own
        if name == own != "string":
            return encode(name), list(array.shape), _array_bytes(array, name)
        shape, items = list(array.shape), array.reshape(-1).tolist()
    else:
        shape, items = flatten(data)
    natural = natural_dtype(items)
    if name is None:
        choices = (natural, "int32", "float32", *allowed)
        if natural == "float32":
            choices = (natural, *(other for other in allowed if "float" in other), *allowed)
        name = next((choice for choice in choices if choice in allowed), natural)
    try:
        if items and (name == "string") != (natural == "string"):
            raise ValueError
        content = [to_bytes(item) for item in items] if name == "string" else _pack(items, name)
    except (ValueError, OverflowError, TypeError):
        shown = repr(items[0]) if len(items) == 1 else "these elements"
        raise EditError(f"a constant of {name} cannot hold {shown}") from None
    return encode(name), shape, content
