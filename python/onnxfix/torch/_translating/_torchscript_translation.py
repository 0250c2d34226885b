"""Step into the TorchScript exporter's translation of each node.

Nothing is added to torch's registries. The function that dispatches to them is wrapped for the
length of one export.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _registry, _versions
from onnxfix.torch._capturing import _layer_stand_ins
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import replaced
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._translating import _complex, _custom_types, _signatures
from onnxfix.torch._translating import _torchscript_builder as building
from onnxfix.torch._translating._borrowing import Borrower
from onnxfix.torch._translating._builder import Value
from onnxfix.torch._translating._complex import Complex
from onnxfix.torch._translating._torchscript_arguments import Reader, matching_schemas
from onnxfix.torch._translating._torchscript_builder import TorchScriptBuilder, as_list
from onnxfix.torch._translating._torchscript_complex import (
    ComplexValues,
    asks_for_complex,
    constant_of,
    pairs_at_the_interface,
)
from onnxfix.torch._translating._traced_shapes import TracedShapes, annotate, tensor_type

_WHOLE_LIST = "a list of complex tensors is used as a whole; unpack it first"


class Translator:
    def __init__(self, symbolics: Mapping[str, Symbolic], opset: int) -> None:
        self._symbolics = symbolics
        self._opset = opset
        self._traced = TracedShapes()
        self._complex = ComplexValues()
        self._reader = Reader(self._traced, self._complex)
        self._borrower = Borrower()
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
        node = call[2]
        _mend_type_of_write(node)
        self._traced.visit(node)
        result = self._apply_symbolic(call, keywords)
        if result is NotImplemented and self._complex.are_in(node):
            result = self._pass_pairs(call, keywords)
        elif result is NotImplemented:
            result = self._leave_to_torch(call, keywords)
        self._complex.follow(node)
        for traced, output in zip(node.outputs(), as_list(result)):
            _mend_empty_list(traced, output)
            if _custom_types.is_custom_output(output):
                _custom_types.note(output, *self._reader.stored_type(traced))
        return result

    def _leave_to_torch(self, call: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        try:
            return self._stock_function(*call, **keywords)
        except _versions.exporter_error("UnsupportedOperatorError") as error:
            result = self._borrow(call, keywords)
            if result is not NotImplemented:
                return result
            return self._retry_with_types(call, keywords, error)
        except Exception as error:
            return self._retry_with_types(call, keywords, error)

    def _retry_with_types(
        self, call: tuple[Any, ...], keywords: dict[str, Any], error: Exception
    ) -> Any:
        """Torch's symbolics give up on types and sizes that its own inference has lost."""
        dtypes = [tensor_type(value)[0] for value in (*call[2].inputs(), *call[2].outputs())]
        if torch.bfloat16 in dtypes and not _versions.torchscript_has_bfloat16():
            raise Unsupported(
                f"torch {torch.__version__} cannot export bfloat16; use float32, or torch 1.12"
            ) from error
        with self._lent_types(*call[2:4]) as anything_lent:
            if not anything_lent:
                raise error
            return self._stock_function(*call, **keywords)

    def _borrow(self, call: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        node = call[2]
        op = _operator_of(node)
        schemas = matching_schemas(op, node) if op.startswith("aten::") else []
        if not _versions.HAS_DYNAMO or not schemas:
            return NotImplemented
        g = self._builder(call, keywords)
        symbolic = functools.partial(self._borrower.translate, op)
        result = _signatures.call(
            symbolic, g, schemas[0], self._reader.arguments(schemas, *call[2:4])
        )
        return result if result is NotImplemented else g.unwrap(result, node)

    def _pass_pairs(self, call: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Leave a node to torch if it only carries complex values, or is the user's own."""
        node = call[2]
        self._complex.refuse_unless_carrier(_operator_of(node), self._opset)
        result = self._stock_function(*call, **keywords)
        for traced, output in zip(node.outputs(), as_list(result)):
            if output is not None and traced in self._complex:
                building.declare(Value(output, *self._reader.stored_type(traced)))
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
                known = self._reader.wrap(traced, value)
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
        schemas = matching_schemas(op, node) if function else []
        if is_quantized or not function or not schemas:
            return NotImplemented

        g = self._builder(call, keywords)
        values = self._reader.arguments(schemas, node, inputs)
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
                building.declare(Value(item._handle, *self._reader.stored_type(traced)))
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
        if building.is_list(traced) and traced.type().getElementType().kind() == "TensorType":
            raise Unsupported(_WHOLE_LIST)
        if isinstance(result, Value) and result.dtype is not None and result.shape is not None:
            return result
        handle = result._handle if isinstance(result, Value) else result
        return self._reader.known(handle, *self._traced.certain_type(traced), traced)


def _operator_of(node: Any) -> str:
    kind: str = node.kind()
    return kind if kind.endswith("__") else kind.removesuffix("_")


def _mend_type_of_write(node: Any) -> None:
    """Torch 1.10 gives the result of a write to a slice the type of the slice."""
    if node.kind() == "aten::index_put" and _versions.release() < (1, 12):
        node.output().setType(node.inputsAt(0).type())


def _mend_empty_list(traced: Any, output: Any) -> None:
    """Torch 1.10 makes ``[]`` a constant without a tensor, on which its inference crashes."""
    if traced.node().kind() != "prim::Constant" or not isinstance(output, torch._C.Value):
        return
    constant = output.node()
    if constant.hasAttribute("value") and constant.kindOf("value") == "ts":
        empty = torch.zeros(0, dtype=torch.int64)
        constant.t_("value", empty)
        output.inferTypeFrom(empty)


def _items(result: Any) -> Any:
    """Open a list that one of torch's symbolics has built."""
    if isinstance(result, torch._C.Value) and result.node().kind() == "prim::ListConstruct":
        return list(result.node().inputs())
    return result
