"""The builder over a TorchScript graph, for the translation of one of its nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch import _dtypes
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._translating._builder import PINNED_DOMAIN, Builder, Example, Node, Shape, Value
from onnxfix.torch._translating._traced_shapes import annotate, tensor_type


def as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def is_list(value: Any) -> bool:
    return bool(value.type().kind() == "ListType")


def tensors_of(output: Any) -> list[Any]:
    """Return a traced output, or for a list its items, which are known if it is unpacked."""
    if not is_list(output):
        return [output]
    users = (use.user for use in output.uses())
    return next((list(user.outputs()) for user in users if user.kind() == "prim::ListUnpack"), [])


def results_of(node: Any) -> list[Any]:
    return [value for output in node.outputs() for value in tensors_of(output)]


def example_of(node: Any) -> Example:
    results = results_of(node)
    return Example(
        [tensor_type(result)[0] for result in results],
        [tensor_type(result)[1] for result in results],
        [*map(_strides, node.inputs())],
        [position for position, result in enumerate(results) if not result.uses()],
    )


def _strides(value: Any) -> Shape | None:
    strides = value.type().strides() if value.type().kind() == "TensorType" else None
    return None if strides is None else tuple(strides)


def declare(value: Value) -> None:
    """Tell torch the type and the sizes of a value, if its own inference knows less."""
    dtype, shape = tensor_type(value._handle)
    if value.dtype is None or value.shape is None:
        return
    if dtype is None or shape is None or shape.count(None) > value.shape.count(None):
        annotate(value._handle, value.dtype, value.shape)


def _is_on_double_scalars(node: Node) -> bool:
    """Torch would take these for Python numbers, and compute in float32."""
    numbers = [x for x in node.inputs if x is not None and x.dtype != torch.bool]
    return len(numbers) > 1 and all(x.rank == 0 and x.dtype == torch.float64 for x in numbers)


def _is_open_squeeze(node: Node) -> bool:
    """Where the rank depends on the input, torch 2.5 infers 0, and then fails on that."""
    return node.name == "Squeeze" and len(node.inputs) == 1 and not node.attributes


class TorchScriptBuilder(Builder):
    def __init__(self, graph: Any, opset: int, exporter_opset: int, example: Example) -> None:
        super().__init__(opset, exporter_opset, example)
        self._graph = graph
        self._has_unknown_nodes = False

    def unwrap(self, result: Any, node: Any) -> Any:
        """Return a symbolic's result as the translation of ``node``."""
        if node.outputsSize() > 1:
            for position, (item, output) in enumerate(zip(as_list(result), node.outputs())):
                if item is None and output.uses():
                    raise Unsupported(f"result {position} of the operator has no translation")
            return tuple(None if x is None else self._handle_of(x) for x in as_list(result))
        if not is_list(node.output()) and len(as_list(result)) == 1:
            (result,) = as_list(result)
        return self._handle_of(result)

    def as_argument(self, item: Any) -> Any:
        """Return an argument as torch's symbolics take it."""
        if item is None:
            return self._absent()
        if isinstance(item, list):
            return self._graph.op("prim::ListConstruct", *map(self.as_argument, item))
        if isinstance(item, Value):
            declare(item)
            return item._handle
        number = _dtypes.TO_JIT_NUMBER[item] if isinstance(item, torch.dtype) else item
        return self.constant(number, torch.float64 if isinstance(item, float) else None)._handle

    def _handle_of(self, result: Any) -> Any:
        if isinstance(result, (list, tuple)):
            return self._graph.op("prim::ListConstruct", *map(self._handle_of, result))
        if not isinstance(result, Value):
            raise TypeError(f"a symbolic must return values made by its builder, not {result!r}")
        return result._handle

    def _add(self, node: Node) -> Sequence[Any]:
        inputs = [self._absent() if value is None else value._handle for value in node.inputs]
        attributes = {f"{name}_{node.kinds[name]}": v for name, v in node.attributes.items()}
        domain = node.domain
        # Torch counts an operand that it could not infer as empty, and later divides by the sum.
        is_miscounted = node.name == "Concat" and self._has_unknown_nodes
        if not domain and (is_miscounted or _is_on_double_scalars(node) or _is_open_squeeze(node)):
            domain = f"{PINNED_DOMAIN}{self._exporter_opset}"
        self._has_unknown_nodes |= bool(domain)
        name = f"{domain}::{node.name}" if domain else node.name
        outputs = as_list(self._graph.op(name, *inputs, outputs=len(node.results), **attributes))
        for output, (dtype, shape) in zip(outputs, node.results):
            # Torch has no rule for these, and its symbolics further down want a type.
            if domain and dtype is not None and shape is not None:
                annotate(output, dtype, shape)
        return outputs

    def _absent(self) -> Any:
        value = self._graph.op("prim::Constant")
        value.setType(torch._C.OptionalType.ofTensor())
        return value
