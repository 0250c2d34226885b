"""Symbolics as entries of dynamo's translation table."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch import _dtypes, _registry, _versions
from onnxfix.torch._capturing import _layer_stand_ins, _spectral_stand_ins
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import replaced
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._translating import _complex, _signatures
from onnxfix.torch._translating._builder import PINNED_DOMAIN, Builder, Example, Node, Shape, Value
from onnxfix.torch._translating._complex import Complex, is_complex_type, nested, part_type

_PARTS = "onnxfix.parts"


class Translator:
    def __init__(self, symbolics: Mapping[str, Symbolic], domains: Mapping[str, int]) -> None:
        self._symbolics = symbolics
        self._domains = domains
        # dynamo tells a translation neither of these.
        self._node: Any = None
        self._registry: Any = None
        self._ours: set[Any] = set()

    def table(self) -> dict[Any, Any]:
        """Return a translation for each overload of each operator that this torch has."""
        return {
            target: self._translation(symbolic, target._schema)
            for target, symbolic in self._overloads()
        }

    def _overloads(self) -> Iterator[tuple[Any, Symbolic]]:
        for op, symbolic in self._symbolics.items():
            namespace, name = op.split("::")
            packet = getattr(getattr(torch.ops, namespace), name, None)
            for overload in packet.overloads() if packet is not None else ():
                target = getattr(packet, overload)
                if _signatures.is_functional(target._schema):
                    yield target, symbolic

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        from torch.onnx._internal.exporter import _dispatching, _fx_passes

        stock = _dispatching.dispatch

        def dispatch(node: Any, registry: Any) -> Any:
            self._node, self._registry = node, registry
            if not _has_complex([*node.all_input_nodes, node]):
                return stock(node, registry)
            return self._dispatch_complex(node, stock)

        # It runs the graph again, and autograd refuses a write into a slice of a complex tensor.
        promote = torch.no_grad()(_fx_passes.insert_type_promotion_nodes)
        with (
            replaced(_dispatching, "dispatch", dispatch),
            replaced(_fx_passes, "insert_type_promotion_nodes", promote),
            _layer_stand_ins.in_place(),
            _spectral_stand_ins.in_place(),
            _kept_whole(target for target, _ in self._overloads()),
        ):
            yield

    def _translation(self, symbolic: Symbolic, schema: Any) -> Callable[..., Any]:
        def translate(*args: Any, **kwargs: Any) -> Any:
            g = self._builder(_example(self._node))
            given = _by_name(schema, args, kwargs)
            values = [_argument(argument, given) for argument in schema.arguments]
            result = _signatures.call(symbolic, g, schema, values)
            return self._stock()(*args, **kwargs) if result is NotImplemented else g.unwrap(result)

        self._ours.add(translate)
        return translate

    def _builder(self, example: Example) -> _DynamoBuilder:
        opset = getattr(self._symbolics, "opset", _versions.dynamo_opsets()[0])
        return _DynamoBuilder(opset, self._domains, example)

    def _stock(self) -> Any:
        for entry in self._registry.get_decomps(self._node.target):
            if not entry.is_custom and not entry.is_complex:
                return entry.onnx_function
        raise NotImplementedError(f"{self._node.target} has no translation for these arguments")

    def _dispatch_complex(self, node: Any, stock: Callable[..., Any]) -> Any:
        found, message = stock(node, self._registry)
        schema = getattr(node.target, "_schema", None)
        entries = self._registry.get_decomps(node.target)
        is_users = any(e.is_custom and e.onnx_function is found for e in entries)
        if schema is None or (is_users and found not in self._ours):
            return found, message
        symbolic = self._symbolics.get(schema.name)
        rule = _registry.complex_rule(schema.name, symbolic, _has_complex(node.all_input_nodes))
        if rule is not None:
            return functools.partial(self._apply_complex, rule, schema), message
        return (self._stock() if found in self._ours else found), message

    def _apply_complex(self, rule: Symbolic, schema: Any, /, *args: Any, **kwargs: Any) -> Any:
        node = self._node
        g = self._builder(_example(node))
        given, traced = _by_name(schema, args, kwargs), _by_name(schema, node.args, node.kwargs)
        values = [
            _as_parts(g, _argument(argument, given), traced.get(argument.name))
            for argument in schema.arguments
        ]

        def on_reals(*new_args: Any, **new_kwargs: Any) -> Any:
            reals = _signatures.in_order(schema, new_args, new_kwargs)
            result = NotImplemented
            if schema.name in self._symbolics:
                inner = self._builder(_complex.of_parts(_example(node)))
                result = _signatures.call(self._symbolics[schema.name], inner, schema, reals)
            if result is NotImplemented:
                raw = dict(given)
                for position, value in _signatures.changed(schema, values, reals).items():
                    raw[schema.arguments[position].name] = nested(_unwrapped, value)
                positional = [raw.pop(argument.name) for argument in schema.arguments[: len(args)]]
                result = _wrap(self._stock()(*positional, **raw))
            return _typed_like(result, node.meta["val"])

        g.on_reals = on_reals
        result = _signatures.call(rule, g, schema, values)
        with _signatures.building_with(g):
            return g.unwrap(result)


@contextlib.contextmanager
def _kept_whole(targets: Iterable[Any]) -> Iterator[None]:
    """Set aside the Python kernels that decompose an operator, such as softshrink, for autograd.

    They run whatever the table says. torch itself overrules those of composite operators.
    """
    key, composite = torch._C.DispatchKey.Autograd, torch._C.DispatchKey.CompositeImplicitAutograd
    kernels = {
        target: target.py_kernels[key]
        for target in targets
        if key in target.py_kernels and not target.has_kernel_for_dispatch_key(composite)
    }
    try:
        for target in kernels:
            del target.py_kernels[key]
            target._dispatch_cache.clear()
        yield
    finally:
        for target, kernel in kernels.items():
            target.py_kernels[key] = kernel
            target._dispatch_cache.clear()


def _by_name(schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {**dict(zip((argument.name for argument in schema.arguments), args)), **kwargs}


def _results(node: Any) -> list[Any]:
    return list(_pytree.tree_leaves(node.meta.get("val")))


def _certain(sizes: Sequence[Any]) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in sizes)


def _example(node: Any) -> Example:
    results = _results(node)
    operands = [getattr(argument, "meta", {}).get("val") for argument in node.args]
    return Example(
        [getattr(result, "dtype", None) for result in results],
        [_certain(x.shape) if isinstance(x, torch.Tensor) else None for x in results],
        [*map(_strides, operands)],
        [position for position in range(len(results)) if not _is_used(node, position)],
    )


def _is_used(node: Any, position: int) -> bool:
    return any(
        user.target is not operator.getitem or (user.args[1] == position and user.users)
        for user in node.users
    )


def _strides(item: Any) -> Shape | None:
    is_strided = isinstance(item, torch.Tensor) and item.layout == torch.strided
    return _certain(item.stride()) if is_strided else None


def _has_complex(nodes: Sequence[Any]) -> bool:
    return any(is_complex_type(getattr(x, "dtype", None)) for n in nodes for x in _results(n))


def _as_parts(g: Builder, item: Any, traced: Any) -> Any:
    if isinstance(item, list) and traced is not None:
        return [_as_parts(g, *pair) for pair in zip(item, traced)]
    if not isinstance(item, Value) or not _has_complex([traced]):
        return item
    parts = item._handle.meta.get(_PARTS) or _complex.from_pairs(g, item)
    typed = parts.map(lambda part: _typed_like(part, traced.meta["val"]))
    return Complex(typed.real, typed.imag, item)


def _typed_like(result: Any, traced: Any) -> Any:
    """Give a real result, or a part, the type and the sizes that torch has worked out."""
    if isinstance(result, (list, tuple)):
        return [_typed_like(*pair) for pair in zip(result, traced)]
    if not isinstance(traced, torch.Tensor):
        return result
    return Value(result._handle, part_type(traced.dtype), _certain(traced.shape))


def _unwrapped(item: Any) -> Any:
    """Return an argument as torch's translations take it. They read its type and its sizes."""
    from onnxscript import ir

    if isinstance(item, torch.dtype):
        return ir.DataType(_dtypes.TO_ONNX[item])
    if not isinstance(item, Value):
        return item
    if item._handle.dtype is None and item.dtype is not None:
        item._handle.dtype = _unwrapped(item.dtype)
    if item._handle.shape is None and item.shape is not None:
        item._handle.shape = ir.Shape(item.shape)
    return item._handle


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
    return Value(item, dtype, _certain(item.shape))


class _DynamoBuilder(Builder):
    def __init__(self, opset: int, domains: Mapping[str, int], example: Example) -> None:
        import onnxscript.evaluator

        super().__init__(opset, _versions.dynamo_opsets()[0], example)
        self._recorder: Any = onnxscript.evaluator.default()
        self._domains = domains
        self._unclaimed: set[Any] = set()

    def unwrap(self, result: Any) -> Any:
        if isinstance(result, (list, tuple)):
            return [self.unwrap(self._or_stand_in(*entry)) for entry in enumerate(result)]
        if isinstance(result, Complex):
            handle = self.unwrap(_complex.to_pairs(self, result))
            handle.meta[_PARTS] = result
            return handle
        if not isinstance(result, Value):
            raise TypeError(f"a symbolic must return values made by its builder, not {result!r}")
        # dynamo renames what it gets back, so each result must be a value of its own.
        if result._handle not in self._unclaimed:
            result = self.op("Identity", result)
        self._unclaimed.remove(result._handle)
        return result._handle

    def _or_stand_in(self, position: int, result: Any) -> Any:
        if result is None and self.is_used(position):
            raise Unsupported(f"result {position} of the operator has no translation")
        return self.constant([], self.result_dtype(position)) if result is None else result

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
