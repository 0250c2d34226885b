"""Element types, as PyTorch, TorchScript and ONNX number and name them."""

from __future__ import annotations

import torch
from onnx import TensorProto

# In the order of c10::ScalarType: dtype, TorchScript's name, ONNX's number.
_TYPES = [
    (torch.uint8, "Byte", TensorProto.UINT8),
    (torch.int8, "Char", TensorProto.INT8),
    (torch.int16, "Short", TensorProto.INT16),
    (torch.int32, "Int", TensorProto.INT32),
    (torch.int64, "Long", TensorProto.INT64),
    (torch.float16, "Half", TensorProto.FLOAT16),
    (torch.float32, "Float", TensorProto.FLOAT),
    (torch.float64, "Double", TensorProto.DOUBLE),
    (torch.complex64, "ComplexFloat", TensorProto.COMPLEX64),
    (torch.complex128, "ComplexDouble", TensorProto.COMPLEX128),
    (torch.bool, "Bool", TensorProto.BOOL),
    (torch.bfloat16, "BFloat16", TensorProto.BFLOAT16),
]
_SCALAR_TYPE_NUMBERS = (0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 15)

TO_ONNX: dict[torch.dtype, int] = {dtype: number for dtype, _, number in _TYPES}
FROM_ONNX: dict[int, torch.dtype] = {number: dtype for dtype, _, number in _TYPES}
JIT_NAME = {dtype: name for dtype, name, _ in _TYPES}
FROM_JIT_NAME = {name: dtype for dtype, name, _ in _TYPES}
FROM_JIT_NUMBER = {number: row[0] for number, row in zip(_SCALAR_TYPE_NUMBERS, _TYPES)}
TO_JIT_NUMBER = {dtype: number for number, dtype in FROM_JIT_NUMBER.items()}
SCHEMA_NAME = {
    dtype: f"tensor({TensorProto.DataType.Name(number).lower()})" for dtype, _, number in _TYPES
}
