"""Step into the TorchScript exporter's translation of each node.

Nothing is added to torch's registries. The function that dispatches to them is wrapped for the
length of one export.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _complex, _custom_types, _dtypes, _layer_stand_ins, _registry, _signatures, _versions
from onnxfix.torch import _torchscript_builder as building
from onnxfix.torch._builder import Shape, Value
from onnxfix.torch._complex import Complex, part_type
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import replaced
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._torchscript_builder import TorchScriptBuilder, as_list
from onnxfix.torch._torchscript_complex import (
    ComplexValues,
    asks_for_complex,
    constant_of,
    pairs_at_the_interface,
)
from onnxfix.torch._traced_shapes import TracedShapes, annotate, tensor_type

_WHOLE_LIST = "a list of complex tensors is used as a whole; unpack it first"
_CHUNK = "prim::ConstantChunk"
_PYTHON_TYPES = {"bool": bool, "int": int, "SymInt": int, "float": float}


class Translator:
    def __init__(self, symbolics: Mapping[str, Symbolic], opset: int) -> None:
        self._symbolics = symbolics
        self._opset = opset
        self._traced = TracedShapes()
        self._complex = ComplexValues()
        self._utils = _versions.torchscript_utils()
        self._stock_function = self._utils._run_symbolic_function
        self._stock_method = self._utils._run_symbolic_method

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with (
            replaced(self._utils, "_run_symbolic_function", self._translate),
            replaced(self._utils, "_run_symbolic_method", self._translate_autograd_function),
            pairs_at_the_interface(),
            _layer_stand_ins.in_place(),
        ):
            yield

    def _translate(self, *call: Any, **keywords: Any) -> Any:
        node, inputs = call[2:4]
        self._traced.visit(node)
        result = self._apply_symbolic(call, keywords)
        if result is NotImplemented and self._complex.are_in(node):
            result = self._pass_pairs(call, keywords)
        elif result is NotImplemented:
            try:
                result = self._stock_function(*call, **keywords)
            except Exception:
                # Torch's symbolics give up on types and sizes that its own inference has lost.
                with self._lent_types(node, inputs) as anything_lent:
                    if not anything_lent:
                        raise
                    result = self._stock_function(*call, **keywords)
        self._complex.follow(node)
        for traced, output in zip(node.outputs(), as_list(result)):
            if _custom_types.is_custom_output(output):
                _custom_types.note(output, *self._stored_type(traced))
        return result

    def _stored_type(self, traced: Any) -> tuple[torch.dtype | None, Shape | None]:
        dtype, shape = self._traced.certain_type(traced)
        if traced not in self._complex:
            return dtype, shape
        return part_type(dtype), None if shape is None else (*shape, 2)

    def _pass_pairs(self, call: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Leave a node to torch if it only carries complex values, or is the user's own."""
        node = call[2]
        self._complex.refuse_unless_carrier(_operator_of(node), self._opset)
        result = self._stock_function(*call, **keywords)
        for traced, output in zip(node.outputs(), as_list(result)):
            if output is not None and traced in self._complex:
                building.declare(Value(output, *self._stored_type(traced)))
        return result

    def _translate_autograd_function(self, *call: Any, **keywords: Any) -> Any:
        result = self._stock_method(*call, **keywords)
        for output in filter(_custom_types.is_custom_output, as_list(result)):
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
        constant = constant_of(node)
        if constant is not None:
            g = self._builder(call, keywords)
            parts = Complex(g.constant(constant.real), g.constant(constant.imag))
            return self._unwrap(g, parts, node)
        op = _operator_of(node)
        symbolic = self._symbolics.get(op)
        rule = _registry.complex_rule(op, symbolic, any(v in self._complex for v in node.inputs()))
        if not (symbolic or rule) or _versions.has_custom_symbolic(op, self._opset):
            return NotImplemented
        # A quantized tensor travels as a tuple, which only torch's symbolics unpack.
        is_quantized = any(value.node().kind() == "prim::TupleConstruct" for value in inputs)
        is_complex = self._complex.are_in(node) or asks_for_complex(node)
        function = rule if is_complex else symbolic
        schemas = _matching_schemas(op, node) if function else []
        if is_quantized or not function or not schemas:
            return NotImplemented

        g = self._builder(call, keywords)
        values = [
            self._argument([schema.arguments[position] for schema in schemas], traced, value)
            for position, (traced, value) in enumerate(zip(node.inputs(), inputs))
        ]
        if is_complex:
            values = [self._as_parts(g, *pair) for pair in zip(values, node.inputs())]
            g.on_reals = self._translation_of_reals(call, keywords, schemas[0], values)
        result = _signatures.call(function, g, schemas[0], values)
        return result if result is NotImplemented else self._unwrap(g, result, node)

    def _builder(
        self, call: tuple[Any, ...], keywords: dict[str, Any], of_parts: bool = False
    ) -> TorchScriptBuilder:
        named = inspect.signature(self._stock_function).bind(*call, **keywords).arguments
        graph = _versions.torchscript_graph(named, call[2], self._opset)
        example = building.example_of(call[2])
        example = _complex.of_parts(example) if of_parts else example
        asked = getattr(self._symbolics, "opset", self._opset)
        return TorchScriptBuilder(graph, asked, self._opset, example)

    def _unwrap(self, g: TorchScriptBuilder, result: Any, node: Any) -> Any:
        outputs = list(node.outputs())
        is_whole_list = len(outputs) == 1 and building.is_list(outputs[0])
        items = as_list(result)
        for traced, item in zip(outputs, items):
            self._complex.mark(traced, isinstance(item, Complex) or self._gives_pairs(node, traced))
            if isinstance(item, Complex) and not is_whole_list:
                self._complex.remember(traced, item)
        traced_items = building.results_of(node)
        for position, item in enumerate(items):
            if isinstance(item, Complex):
                with _signatures.building_with(g):
                    items[position] = _complex.to_pairs(g, item)
        for traced, item in zip(traced_items, items):
            if isinstance(item, Value) and (traced in self._complex or is_whole_list):
                # Torch would fill what is missing with the type of the complex tensor.
                building.declare(item)
                building.declare(Value(item._handle, *self._stored_type(traced)))
        return g.unwrap(items if isinstance(result, (list, tuple)) else items[0], node)

    def _gives_pairs(self, node: Any, traced: Any) -> bool:
        op = _operator_of(node)
        return _registry.is_users(op, self._symbolics.get(op)) and traced in self._complex

    def _as_parts(self, g: TorchScriptBuilder, item: Any, traced: Any) -> Any:
        if traced not in self._complex or isinstance(item, complex):
            return item
        if isinstance(item, list) and traced.node().kind() == "prim::ListConstruct":
            return [self._as_parts(g, *pair) for pair in zip(item, traced.node().inputs())]
        if building.is_list(traced):
            raise Unsupported(_WHOLE_LIST)
        return self._complex.parts(traced) or _complex.from_pairs(g, item)

    def _translation_of_reals(
        self, call: tuple[Any, ...], keywords: dict[str, Any], schema: Any, values: list[Any]
    ) -> Callable[..., Any]:
        node = call[2]
        symbolic = self._symbolics.get(_operator_of(node))

        def on_reals(*args: Any, **kwargs: Any) -> Any:
            g = self._builder(call, keywords, of_parts=True)
            reals = _signatures.in_order(schema, args, kwargs)
            result = _signatures.call(symbolic, g, schema, reals) if symbolic else NotImplemented
            if result is NotImplemented:
                inputs = list(call[3])
                for position, value in _signatures.changed(schema, values, reals).items():
                    inputs[position] = g.as_argument(value)
                result = _items(self._stock_function(*call[:3], inputs, *call[4:], **keywords))
            traced = building.results_of(node)
            if not isinstance(result, (list, tuple)):
                return self._as_part(node.outputsAt(0), result)
            if len(traced) != len(result):
                raise Unsupported(_WHOLE_LIST)
            return [self._as_part(*pair) for pair in zip(traced, result)]

        return on_reals

    def _as_part(self, traced: Any, result: Any) -> Value:
        if building.is_list(traced):
            raise Unsupported(_WHOLE_LIST)
        if isinstance(result, Value) and result.dtype is not None and result.shape is not None:
            return result
        handle = result._handle if isinstance(result, Value) else result
        return self._known(handle, *self._traced.certain_type(traced), traced)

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
        return self._wrap(traced, value)

    def _wrap(self, traced: Any, value: Any) -> Value:
        return self._known(value, *self._stored_type(traced), traced)

    def _known(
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


def _operator_of(node: Any) -> str:
    kind: str = node.kind()
    return kind if kind.endswith("__") else kind.removesuffix("_")


def _items(result: Any) -> Any:
    """Open a list that one of torch's symbolics has built."""
    if isinstance(result, torch._C.Value) and result.node().kind() == "prim::ListConstruct":
        return list(result.node().inputs())
    return result


def _matching_schemas(op: str, node: Any) -> list[Any]:
    """Return the overloads that fit. The node's own is lost once numbers have become tensors."""
    if op == _CHUNK:
        return [torch._C.parse_schema(f"{_CHUNK}(Tensor self) -> Tensor[]")]
    inputs = list(node.inputs())
    fitting = [
        schema
        for schema in torch._C._jit_get_schemas_for_operator(op)
        if len(schema.arguments) == len(inputs)
        and _signatures.is_functional(schema)
        and all(map(_fits, schema.arguments, inputs))
    ]
    return [s for s in fitting if all(map(_has_usual_rank, s.arguments, inputs))] or fitting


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
