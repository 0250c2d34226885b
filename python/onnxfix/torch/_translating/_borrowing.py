"""For an operator that TorchScript cannot translate, borrow dynamo's translation of it alone.

That reaches torch's decompositions, with the sizes that are not certain kept symbolic.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import onnx
import onnx.numpy_helper
import torch
from torch.utils import _pytree

from onnxfix.torch import _registry, _versions
from onnxfix.torch._diagnosing import _noise
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._translating import _dynamo_translation, _scalar_translation
from onnxfix.torch._translating._builder import PINNED_DOMAIN, Builder, Value


class Borrower:
    """Keeps the graphs of one export, since a model repeats its calls."""

    def __init__(self) -> None:
        self._graphs: dict[str, onnx.GraphProto | None] = {}

    def translate(self, op: str, g: Builder, /, *args: Any, **kwargs: Any) -> Any:
        """A symbolic for ``op``, which declines where dynamo cannot translate it either."""
        given = {name: value for name, value in kwargs.items() if value is not None}
        leaves, structure = _pytree.tree_flatten((args, given))
        operands = [leaf for leaf in leaves if isinstance(leaf, Value)]
        kinds = [(x.dtype, x.shape, x.example_shape) if isinstance(x, Value) else x for x in leaves]
        key = repr((op, kinds, structure))
        if key not in self._graphs:
            try:
                self._graphs[key] = _export(_Call(op, leaves, structure), operands, g.opset)
            except Exception:
                self._graphs[key] = None
        graph = self._graphs[key]
        return NotImplemented if graph is None else _replay(g, graph, operands)


class _Call(torch.nn.Module):
    def __init__(self, op: str, leaves: list[Any], structure: Any) -> None:
        super().__init__()
        function = getattr(torch.ops.aten, op.removeprefix("aten::"))

        def call(tensors: Sequence[torch.Tensor]) -> Any:
            remaining = iter(tensors)
            filled = [next(remaining) if isinstance(leaf, Value) else leaf for leaf in leaves]
            args, kwargs = _pytree.tree_unflatten(filled, structure)
            return function(*args, **kwargs)

        self._call = call
        self.eval()

    def forward(self, tensors: Sequence[torch.Tensor]) -> Any:
        return self._call(tensors)


def _example(operand: Value) -> torch.Tensor:
    shape = operand.example_shape or operand.shape
    if operand.dtype is None or shape is None or None in shape:
        raise Unsupported("the type or the sizes of an operand are unknown")
    return torch.empty([size or 0 for size in shape], dtype=operand.dtype, device="cpu")


def _export(call: _Call, operands: list[Value], opset: int) -> onnx.GraphProto:
    from onnx import inliner

    examples = [_example(operand) for operand in operands]
    dynamic = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(x.shape or ()) if size is None}
        for x in operands
    ]
    translator = _dynamo_translation.Translator(_registry.symbolics(_versions.DYNAMO, opset), {})
    table = {**translator.table(), **_scalar_translation.table(opset, lambda: translator._node)}
    with translator.installed(), _noise.reduced(_versions.DYNAMO):
        program = _versions.STOCK_EXPORT(
            call,
            (examples,),
            dynamo=True,
            dynamic_shapes=(dynamic,) if any(dynamic) else None,
            opset_version=_versions.dynamo_opsets()[0],
            custom_translation_table=table,
            optimize=False,
            verbose=False,
        )
    spans = program.exported_program.range_constraints.values()
    if any(span.lower > 2 or span.upper < sys.maxsize - 1 for span in spans):
        raise Unsupported("the decomposition holds only for some sizes")
    graph: onnx.GraphProto = inliner.inline_local_functions(program.model_proto).graph
    for node in graph.node:
        has_branches = any(attribute.HasField("g") for attribute in node.attribute)
        if has_branches or not (node.domain == "" or node.domain.startswith(PINNED_DOMAIN)):
            raise Unsupported("the decomposition needs more than a builder can add")
    return graph


def _attribute(value: Any) -> Any:
    if isinstance(value, list):
        return [_attribute(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return torch.from_numpy(onnx.numpy_helper.to_array(value).copy())
    return value.decode() if isinstance(value, bytes) else value


def _replay(g: Builder, graph: onnx.GraphProto, operands: list[Value]) -> Any:
    values = {info.name: operand for info, operand in zip(graph.input, operands)}
    values.update({tensor.name: g.constant(_attribute(tensor)) for tensor in graph.initializer})
    for node in graph.node:
        attributes = {
            a.name: _attribute(onnx.helper.get_attribute_value(a)) for a in node.attribute
        }
        if node.op_type == "Constant":
            values[node.output[0]] = g.constant(*attributes.values())
            continue
        opset = int(node.domain.removeprefix(PINNED_DOMAIN) or _versions.dynamo_opsets()[0])
        inputs = [values[name] if name else None for name in node.input]
        made = g.op(node.op_type, *inputs, outputs=len(node.output), opset=opset, **attributes)
        values.update(zip(node.output, made if isinstance(made, tuple) else [made]))
    return [values[info.name] for info in graph.output]
