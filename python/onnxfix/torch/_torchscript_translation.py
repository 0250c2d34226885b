"""Step into the TorchScript exporter's translation of each node.

Nothing is added to torch's registries. The function that dispatches to them is wrapped for the
length of one export.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _custom_types, _dtypes, _signatures, _versions
from onnxfix.torch._builder import Builder, Node, Value
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import replaced
from onnxfix.torch._traced_shapes import TracedShapes, annotate, tensor_type

_PYTHON_TYPES = {"bool": bool, "int": int, "SymInt": int, "float": float}


class Translator:
    def __init__(self, symbolics: Mapping[str, Symbolic], opset: int) -> None:
        self._symbolics = symbolics
        self._opset = opset
        self._traced = TracedShapes()
        self._utils = _versions.torchscript_utils()
        self._stock_function = self._utils._run_symbolic_function
        self._stock_method = self._utils._run_symbolic_method

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with (
            replaced(self._utils, "_run_symbolic_function", self._translate),
            replaced(self._utils, "_run_symbolic_method", self._translate_autograd_function),
        ):
            yield

    def _translate(self, *call: Any, **keywords: Any) -> Any:
        node, inputs = call[2:4]
        self._traced.visit(node)
        result = self._apply_symbolic(call, keywords)
        if result is NotImplemented:
            try:
                result = self._stock_function(*call, **keywords)
            except Exception:
                # Torch's symbolics give up on types and sizes that its own inference has lost.
                with self._lent_types(node, inputs) as anything_lent:
                    if not anything_lent:
                        raise
                    result = self._stock_function(*call, **keywords)
        for traced, output in zip(node.outputs(), _as_list(result)):
            if _custom_types.is_custom_output(output):
                _custom_types.note(output, *self._traced.certain_type(traced))
        return result

    def _translate_autograd_function(self, *call: Any, **keywords: Any) -> Any:
        result = self._stock_method(*call, **keywords)
        for output in filter(_custom_types.is_custom_output, _as_list(result)):
            _custom_types.note(output, None, None)
        return result

    @contextlib.contextmanager
    def _lent_types(self, node: Any, inputs: Sequence[Any]) -> Iterator[bool]:
        with contextlib.ExitStack() as stack:
            anything_lent = False
            for traced, value in zip(node.inputs(), inputs):
                known = self._wrap(traced, value)
                if known.dtype is None or known.shape is None:
                    continue
                if (known.dtype, known.shape) != tensor_type(value):
                    stack.callback(value.setType, value.type())
                    annotate(value, known.dtype, known.shape)
                    anything_lent = True
            yield anything_lent

    def _apply_symbolic(self, call: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        node, inputs = call[2:4]
        kind = node.kind()
        op = kind if kind.endswith("__") else kind.removesuffix("_")
        symbolic = self._symbolics.get(op)
        if symbolic is None or _versions.has_custom_symbolic(op, self._opset):
            return NotImplemented
        # A quantized tensor travels as a tuple, which only torch's symbolics unpack.
        is_quantized = any(value.node().kind() == "prim::TupleConstruct" for value in inputs)
        schemas = _matching_schemas(op, node)
        if is_quantized or not schemas:
            return NotImplemented

        named = inspect.signature(self._stock_function).bind(*call, **keywords).arguments
        graph = _versions.torchscript_graph(named, node, self._opset)
        g = _TorchScriptBuilder(graph, self._opset, [tensor_type(v)[0] for v in node.outputs()])
        values = [
            self._argument([schema.arguments[position] for schema in schemas], traced, value)
            for position, (traced, value) in enumerate(zip(node.inputs(), inputs))
        ]
        result = _signatures.call(symbolic, g, schemas[0], values)
        return result if result is NotImplemented else g.unwrap(result, node.outputsSize())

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
        if producer.kind() == "onnx::Constant" and "Tensor" not in element:
            constant = getattr(producer, producer.kindOf("value"))("value")
            if not isinstance(constant, torch.Tensor):
                return constant
            convert: Any = _PYTHON_TYPES.get(element, lambda item: item)
            if is_list:
                return [convert(item) for item in constant.flatten().tolist()]
            if constant.dim() == 0:
                return convert(constant.item())
        return self._wrap(traced, value)

    def _wrap(self, traced: Any, value: Any) -> Value:
        dtype, shape = tensor_type(value)
        traced_dtype, traced_shape = self._traced.certain_type(traced)
        # Where its inference fails, torch copies all the traced sizes, dynamic or not.
        may_be_copied = shape is not None and None not in shape
        if traced_shape is not None and (
            shape is None or may_be_copied or self._traced.is_fixed(traced)
        ):
            shape = traced_shape
        return Value(value, dtype or traced_dtype, shape)


def _as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def _matching_schemas(op: str, node: Any) -> list[Any]:
    """Return the overloads that fit. The node's own is lost once numbers have become tensors."""
    inputs = list(node.inputs())
    return [
        schema
        for schema in torch._C._jit_get_schemas_for_operator(op)
        if len(schema.arguments) == len(inputs)
        and _signatures.is_functional(schema)
        and all(map(_fits, schema.arguments, inputs))
    ]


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


class _TorchScriptBuilder(Builder):
    def __init__(self, graph: Any, opset: int, result_dtypes: list[torch.dtype | None]) -> None:
        super().__init__(opset, result_dtypes)
        self._graph = graph

    def unwrap(self, result: Any, outputs: int) -> Any:
        results = _as_list(result)
        if not all(isinstance(item, Value) for item in results):
            raise TypeError(f"a symbolic must return values made by its builder, not {result!r}")
        handles = [item._handle for item in results]
        if outputs > 1:
            return tuple(handles)
        if isinstance(result, Value):
            return result._handle
        return self._graph.op("prim::ListConstruct", *handles)

    def _add(self, node: Node) -> Sequence[Any]:
        inputs = [self._absent() if value is None else value._handle for value in node.inputs]
        attributes = {f"{name}_{node.kinds[name]}": v for name, v in node.attributes.items()}
        name = f"{node.domain}::{node.name}" if node.domain else node.name
        outputs = _as_list(self._graph.op(name, *inputs, outputs=len(node.results), **attributes))
        for output, (dtype, shape) in zip(outputs, node.results):
            # Torch has no rule for these, and its symbolics further down want a type.
            if node.domain and dtype is not None and shape is not None:
                annotate(output, dtype, shape)
        return outputs

    def _absent(self) -> Any:
        value = self._graph.op("prim::Constant")
        value.setType(torch._C.OptionalType.ofTensor())
        return value
