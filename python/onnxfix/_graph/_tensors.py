"""Between the core's tensors, and numpy arrays or Python numbers."""

from __future__ import annotations

from .._errors import LoadError
from ._handle import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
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
