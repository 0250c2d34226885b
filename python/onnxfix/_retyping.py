"""Changing the element types of inputs and outputs."""

from __future__ import annotations

from . import _core
from ._errors import OnnxfixWarning, OptionError
from ._model import Model, _encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

# These follow the enum in retype.h.
EITHER, INPUT, OUTPUT = range(3)

# In the order of ONNX's numbers, from 1. Other names follow the first.
_SPELLINGS = (
    "float32 float fp32 f32 single",
    "uint8 u8 ubyte",
    "int8 i8",
    "uint16 u16 ushort",
    "int16 i16 short",
    "int32 i32 int intc",
    "int64 i64 long longlong",
    "string str",
    "bool boolean",
    "float16 fp16 f16 half",
    "float64 fp64 f64 double",
    "uint32 u32 uintc",
    "uint64 u64 ulonglong",
    "complex64",
    "complex128",
    "bfloat16 bf16",
    "float8e4m3fn",
    "float8e4m3fnuz",
    "float8e5m2",
    "float8e5m2fnuz",
    "uint4",
    "int4",
    "float4e2m1 float4e2m1fn",
    "float8e8m0 float8e8m0fnu",
    "uint2",
    "int2",
    "float6e2m3",
    "float6e3m2",
)
_NUMBERS = {name: i for i, names in enumerate(_SPELLINGS, 1) for name in names.split()}


def dtype_name(number: int) -> str:
    return _SPELLINGS[number - 1].split()[0]


def dtype_named(text: str) -> int | None:
    """Also reads "torch.int32", "TensorProto.INT32" and onnxruntime's "tensor(int32)"."""
    word = text.strip().lower().removeprefix("tensor(").removesuffix(")")
    for prefix in ("torch.", "numpy.", "np.", "onnx.", "tensorproto."):
        word = word.removeprefix(prefix)
    return _NUMBERS.get(word.replace("_", ""))


def dtype_number(dtype: object) -> int:
    """ONNX's number for a name, a number, or a type of numpy or torch."""
    if not isinstance(dtype, (type, bool)) and hasattr(dtype, "__index__"):
        if not 1 <= dtype.__index__() <= len(_SPELLINGS):
            raise OptionError(f"ONNX has no element type with the number {dtype}")
        return int(dtype.__index__())
    if dtype is int or dtype is float:  # as numpy and torch read them
        return _NUMBERS["int64" if dtype is int else "float64"]
    text = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    number = dtype_named(text)
    if number is None:
        from difflib import get_close_matches

        names = [names.split()[0] for names in _SPELLINGS]
        close = get_close_matches(text.lower(), names, n=1)
        usual = "float32, float16, int64, int32, uint8 and bool"
        hint = f"did you mean '{close[0]}'?" if close else f"the usual ones are {usual}"
        raise OptionError(f"unknown element type '{text}'; {hint}")
    return number


class Retyped:
    """What a call did: a line for each value, and where numbers can be lost."""

    def __init__(self, changed: bool, lines: list[str], cautions: list[str]) -> None:
        self.changed = changed
        self.lines = lines
        self.cautions = cautions


def retype_all(model: Model, requests: Sequence[tuple[str, int, int]]) -> Retyped:
    """Each request is a name, a side and a type. Together, they need no casts between them."""
    rows = tuple((_encode(name), side, dtype) for name, side, dtype in requests)
    changed, found, cautions = model._call(_core.retype, model._handle, rows, model._progress)
    lines = []
    for (name, _, dtype), (old, is_input, is_output) in zip(requests, found):
        role = " and ".join(["input"] * is_input + ["output"] * is_output)
        new = dtype_name(dtype)
        lines.append(f"{role} '{name}': " + (f"stays {new}" if old == new else f"{old} -> {new}"))
    return Retyped(bool(changed), list(dict.fromkeys(lines)), cautions)


def retype(model: Model, name: str, dtype: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"an input or output is given by its name, not by {type(name).__name__}")
    cautions = retype_all(model, [(name, EITHER, dtype_number(dtype))]).cautions
    if cautions:
        import warnings

        warnings.warn("\n".join(cautions), OnnxfixWarning, stacklevel=3)
