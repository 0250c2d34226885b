"""Symbolics as entries of dynamo's translation table."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _dtypes, _signatures, _trees, _versions
from onnxfix.torch._builder import PINNED_DOMAIN, Builder, Node, Value
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import replaced


class Translator:
    def __init__(self, symbolics: Mapping[str, Symbolic], domains: Mapping[str, int]) -> None:
        self._symbolics = symbolics
        self._domains = domains
        # dynamo tells a translation neither of these.
        self._node: Any = None
        self._registry: Any = None

    def table(self) -> dict[Any, Any]:
        """Return a translation for each overload of each operator that this torch has."""
        translations = {}
        for op, symbolic in self._symbolics.items():
            namespace, name = op.split("::")
            packet = getattr(getattr(torch.ops, namespace), name, None)
            for overload in packet.overloads() if packet is not None else ():
                target = getattr(packet, overload)
                if _signatures.is_functional(target._schema):
                    translations[target] = self._translation(symbolic, target._schema)
        return translations

    def installed(self) -> contextlib.AbstractContextManager[None]:
        from torch.onnx._internal.exporter import _dispatching

        stock = _dispatching.dispatch

        def dispatch(node: Any, registry: Any) -> Any:
            self._node, self._registry = node, registry
            return stock(node, registry)

        return replaced(_dispatching, "dispatch", dispatch)

    def _translation(self, symbolic: Symbolic, schema: Any) -> Callable[..., Any]:
        def translate(*args: Any, **kwargs: Any) -> Any:
            results = _trees.leaves(self._node.meta.get("val"))
            g = _DynamoBuilder(self._domains, [getattr(r, "dtype", None) for r in results])
            given = {**dict(zip((argument.name for argument in schema.arguments), args)), **kwargs}
            values = [_argument(argument, given) for argument in schema.arguments]
            result = _signatures.call(symbolic, g, schema, values)
            return self._stock()(*args, **kwargs) if result is NotImplemented else g.unwrap(result)

        return translate

    def _stock(self) -> Any:
        for entry in self._registry.get_decomps(self._node.target):
            if not entry.is_custom and not entry.is_complex:
                return entry.onnx_function
        raise NotImplementedError(f"{self._node.target} has no translation for these arguments")


def _argument(argument: Any, given: Mapping[str, Any]) -> Any:
    if argument.name not in given:
        default = argument.default_value
        return _dtypes.FROM_JIT_NUMBER.get(default) if argument.name == "dtype" else default
    value = given[argument.name]
    return _dtypes.FROM_ONNX.get(value) if argument.name == "dtype" else _wrap(value)


def _wrap(item: Any) -> Any:
    from onnxscript import ir

    if isinstance(item, (list, tuple)):
        return [_wrap(element) for element in item]
    if not isinstance(item, ir.Value):
        return item
    dtype = None if item.dtype is None else _dtypes.FROM_ONNX.get(item.dtype)
    if item.shape is None:
        return Value(item, dtype)
    return Value(item, dtype, tuple(dim if isinstance(dim, int) else None for dim in item.shape))


class _DynamoBuilder(Builder):
    def __init__(self, domains: Mapping[str, int], result_dtypes: list[torch.dtype | None]) -> None:
        import onnxscript.evaluator

        super().__init__(_versions.dynamo_opsets()[0], result_dtypes)
        self._recorder: Any = onnxscript.evaluator.default()
        self._domains = domains
        self._unclaimed: set[Any] = set()

    def unwrap(self, result: Any) -> Any:
        if isinstance(result, (list, tuple)):
            return [self.unwrap(item) for item in result]
        if not isinstance(result, Value):
            raise TypeError(f"a symbolic must return values made by its builder, not {result!r}")
        # dynamo renames what it gets back, so each result must be a value of its own.
        if result._handle not in self._unclaimed:
            result = self.op("Identity", result)
        self._unclaimed.remove(result._handle)
        return result._handle

    def _add(self, node: Node) -> Sequence[Any]:
        from onnxscript import ir
        from torch.onnx._internal.exporter._tensors import SymbolicTensor

        outputs = [SymbolicTensor(self._recorder.opset) for _ in node.results]
        self._recorder.nodes.append(
            ir.Node(
                node.domain,
                node.name,
                [None if value is None else value._handle for value in node.inputs],
                [_attribute(name, v, node.kinds[name]) for name, v in node.attributes.items()],
                outputs=outputs,
                version=self._version_of(node.domain),
            )
        )
        self._unclaimed.update(outputs)
        return outputs

    def _version_of(self, domain: str) -> int:
        if not domain:
            return self._exporter_opset
        return 1 if domain.startswith(PINNED_DOMAIN) else self._domains.get(domain, 1)


def _attribute(name: str, value: Any, kind: str) -> Any:
    from onnxscript import ir
    from torch.onnx._internal.exporter._core import TorchTensor

    if kind == "t":
        return ir.AttrTensor(name, TorchTensor(value))
    type_name = {"i": "INT", "f": "FLOAT", "s": "STRING"}[kind] + "S" * isinstance(value, list)
    return ir.Attr(name, ir.AttributeType[type_name], value)
