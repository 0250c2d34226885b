"""Carry traced types to the core, for the outputs of operators that it has no rule for.

The TorchScript exporter declares these either not at all or with every traced size, dynamic or
not. Values are renamed as it runs, so what is certain travels in an attribute of their node.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import onnx
import torch

from onnxfix.torch import _dtypes
from onnxfix.torch._translating._builder import PINNED_DOMAIN, Shape
from onnxfix.torch._translating._traced_shapes import tensor_type

_ATTRIBUTE = "onnxfix_output_types"
_KNOWN_NAMESPACES = ("onnx::", "prim::", PINNED_DOMAIN)


def is_custom_output(value: Any) -> bool:
    return isinstance(value, torch._C.Value) and _is_custom(value.node())


def note(value: Any, dtype: torch.dtype | None, shape: Shape | None) -> None:
    """Record a value's type, unless its symbolic has just declared one."""
    declared_dtype, declared_shape = tensor_type(value)
    _record(value, declared_dtype or dtype, shape if declared_shape is None else declared_shape)


def note_the_rest(block: Any) -> bool:
    """Record type and rank for the remaining values, and say whether there are any notes."""
    found = False
    for node in block.nodes():
        for inner in node.blocks():
            found |= note_the_rest(inner)
        if _is_custom(node):
            for value in node.outputs():
                dtype, shape = tensor_type(value)
                _record(value, dtype, None if shape is None else (None,) * len(shape))
            found |= node.hasAttribute(_ATTRIBUTE)
    return found


def declare(model: onnx.ModelProto, named_axes: dict[str, dict[int, str]]) -> None:
    """Turn the notes into value_info."""
    for function in model.functions:
        for node in function.node:
            _take_notes(node)
    for graph in _graphs(model):
        declared = {info.name: info for info in (*graph.value_info, *graph.output)}
        for node in graph.node:
            for position, (element, shape) in _take_notes(node).items():
                name = node.output[int(position)]
                names = named_axes.get(name, {})
                dims = shape and [names.get(axis, size) for axis, size in enumerate(shape)]
                info = declared[name] if name in declared else graph.value_info.add(name=name)
                if dims is not None or name not in declared:
                    info.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, dims))


def _is_custom(node: Any) -> bool:
    return not node.kind().startswith(_KNOWN_NAMESPACES)


def _record(value: Any, dtype: torch.dtype | None, shape: Shape | None) -> None:
    node = value.node()
    notes = json.loads(node.s(_ATTRIBUTE)) if node.hasAttribute(_ATTRIBUTE) else {}
    position = str(value.offset())
    if dtype is not None and notes.get(position, [None, None])[1] is None:
        notes[position] = [_dtypes.TO_ONNX[dtype], shape]
        node.s_(_ATTRIBUTE, json.dumps(notes))


def _take_notes(node: onnx.NodeProto) -> dict[str, Any]:
    for attribute in node.attribute:
        if attribute.name == _ATTRIBUTE:
            notes: dict[str, Any] = json.loads(attribute.s or "{}")
            node.attribute.remove(attribute)
            return notes
    return {}


def _graphs(model: onnx.ModelProto) -> Iterator[onnx.GraphProto]:
    def inside(nodes: Any) -> list[onnx.GraphProto]:
        return [a.g for node in nodes for a in node.attribute if a.HasField("g")]

    pending = [model.graph, *(graph for f in model.functions for graph in inside(f.node))]
    while pending:
        graph = pending.pop()
        yield graph
        pending += inside(graph.node)
