"""The inputs of a TorchScript node, as the arguments of a symbolic."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch import _dtypes
from onnxfix.torch._translating import _signatures
from onnxfix.torch._translating._builder import Shape, Value
from onnxfix.torch._translating._complex import part_type
from onnxfix.torch._translating._torchscript_complex import ComplexValues, constant_of
from onnxfix.torch._translating._traced_shapes import TracedShapes, tensor_type

# Operators for which torch, or torch 1.10, has no schema.
_SIGNATURES = {
    "prim::ConstantChunk": "(Tensor self) -> Tensor[]",
    "aten::_index_put_impl": (
        "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate, bool unsafe) -> Tensor"
    ),
}
_PYTHON_TYPES = {"bool": bool, "int": int, "SymInt": int, "float": float}


class Reader:
    def __init__(self, traced: TracedShapes, complex_values: ComplexValues) -> None:
        self._traced = traced
        self._complex = complex_values

    def stored_type(self, traced: Any) -> tuple[torch.dtype | None, Shape | None]:
        dtype, shape = self._traced.certain_type(traced)
        if traced not in self._complex:
            return dtype, shape
        return part_type(dtype), None if shape is None else (*shape, 2)

    def arguments(self, schemas: list[Any], node: Any, inputs: Sequence[Any]) -> list[Any]:
        return [
            self._argument([schema.arguments[position] for schema in schemas], traced, value)
            for position, (traced, value) in enumerate(zip(node.inputs(), inputs))
        ]

    def _argument(self, formals: list[Any], traced: Any, value: Any) -> Any:
        """Turn what the schema calls a number, a string or a list into Python where constant."""
        types = [_signatures.base_type(formal) for formal in formals]
        declared = next((name for name in types if name != "Tensor"), "Tensor")
        decoded = self._decode(declared, traced, value)
        if formals[0].name == "dtype" and isinstance(decoded, int):
            return _dtypes.FROM_JIT_NUMBER[decoded]
        return decoded

    def _decode(self, declared: str, traced: Any, value: Any) -> Any:
        producer = value.node()
        is_list = declared.startswith("List[")
        element = declared[len("List[") : -1] if is_list else declared
        if producer.mustBeNone() or value.type().kind() == "DeviceObjType":
            return None
        if producer.kind() == "prim::ListConstruct":
            items = list(producer.inputs())
            built_here = traced.node().kind() == "prim::ListConstruct"
            originals = list(traced.node().inputs()) if built_here else items
            return [self._decode(element, *pair) for pair in zip(originals, items)]
        if declared == "List[float]" and traced.node().kind() == "prim::Constant":
            return traced.toIValue()  # Torch 1.x has rounded the translated list to float32.
        number = constant_of(traced.node())
        if number is not None and number.dim() == 0:
            return complex(number.item())
        if producer.kind() == "onnx::Constant" and "Tensor" not in element:
            constant = getattr(producer, producer.kindOf("value"))("value")
            if not isinstance(constant, torch.Tensor):
                return constant
            convert: Any = _PYTHON_TYPES.get(element, lambda item: item)
            if is_list:
                return [convert(item) for item in constant.flatten().tolist()]
            if constant.dim() == 0:
                return convert(constant.item())
        return self.wrap(traced, value)

    def wrap(self, traced: Any, value: Any) -> Value:
        return self.known(value, *self.stored_type(traced), traced)

    def known(
        self, value: Any, traced_dtype: torch.dtype | None, traced_shape: Shape | None, traced: Any
    ) -> Value:
        dtype, shape = tensor_type(value)
        # Where its inference fails, torch copies all the traced sizes, dynamic or not.
        may_be_copied = shape is not None and None not in shape
        if traced_shape is not None and (
            shape is None or may_be_copied or self._traced.is_fixed(traced)
        ):
            shape = traced_shape
        return Value(value, part_type(dtype or traced_dtype), shape, None, tensor_type(traced)[1])


def matching_schemas(op: str, node: Any) -> list[Any]:
    """Return the overloads that fit. The node's own is lost once numbers have become tensors."""
    if op in _SIGNATURES:
        return [torch._C.parse_schema(op + _SIGNATURES[op])]
    inputs = list(node.inputs())
    fitting = [
        schema
        for schema in torch._C._jit_get_schemas_for_operator(op)
        if len(schema.arguments) == len(inputs)
        and _signatures.is_functional(schema)
        and all(map(_fits, schema.arguments, inputs))
    ]
    for is_likely in (_has_usual_rank, _keeps_its_value):
        fitting = [s for s in fitting if all(map(is_likely, s.arguments, inputs))] or fitting
    return fitting


def _keeps_its_value(formal: Any, value: Any) -> bool:
    """A constant 2 is no bool, and 1.5 no int."""
    node, convert = value.node(), _PYTHON_TYPES.get(_signatures.base_type(formal))
    if convert not in (bool, int) or node.kind() != "prim::Constant":
        return True
    if not node.hasAttribute("value") or node.kindOf("value") != "t" or node.t("value").dim():
        return True
    number = node.t("value").item()
    return number in (0, 1) if convert is bool else number.real % 1 == 0


def _has_usual_rank(formal: Any, value: Any) -> bool:
    """A tensor that stands for one number has no axis."""
    shape = tensor_type(value)[1]
    return _signatures.base_type(formal) not in (*_PYTHON_TYPES, "number", "Scalar") or not shape


def _fits(formal: Any, value: Any) -> bool:
    declared = _signatures.base_type(formal)
    kind = value.type().kind()
    if value.node().mustBeNone():
        return declared == "Tensor" or declared != str(formal.type)
    if (declared == "str") != (kind == "StringType"):
        return False
    if kind == "ListType":
        return declared.startswith("List[")
    # A constant list of numbers may have become a tensor.
    return not declared.startswith("List[") or bool(tensor_type(value)[1])
