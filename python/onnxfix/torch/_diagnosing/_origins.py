"""Which operation of the model each node of an exporter's graph was made for."""

from __future__ import annotations

import collections
import weakref
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import onnx

from onnxfix.torch._diagnosing._places import Frame, Locator, python_frames
from onnxfix.torch._request import Request

# The TorchScript exporter writes no origins into the file, so its graph is kept instead.
traced_graphs: weakref.WeakKeyDictionary[Request, Any] = weakref.WeakKeyDictionary()


def jit_nodes(block: Any) -> Iterator[Any]:
    for node in block.nodes():
        yield node
        for inner in node.blocks():
            yield from jit_nodes(inner)


def onnx_nodes(nodes: Any) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from onnx_nodes(attribute.g.node)


def reads(node: onnx.NodeProto) -> set[str]:
    """Return the names that a node uses, in its subgraphs too."""
    nodes = list(onnx_nodes([node]))
    results = [out.name for inner in nodes for a in inner.attribute for out in a.g.output]
    return {*results, *(name for inner in nodes for name in inner.input if name)}


def _metadata(node: onnx.NodeProto, key: str) -> str:
    entries = getattr(node, "metadata_props", ())
    return next((entry.value for entry in entries if entry.key == f"pkg.torch.onnx.{key}"), "")


def is_from_dynamo(graph: onnx.GraphProto) -> bool:
    return any(_metadata(node, "fx_node") for node in graph.node)


class Origin(NamedTuple):
    """What the nodes of one operation share. On TorchScript, so do all on one line."""

    identity: str
    line: Frame | None


def by_value(graph: onnx.GraphProto, traced: Any, locator: Locator) -> dict[str, Origin]:
    """Return the origin of each value, where it is known. ``traced`` is TorchScript's graph."""
    origins = {}
    for node in traced.nodes() if traced is not None else ():
        if trace := node.sourceRange():
            line = next(iter(locator.of_jit_node(node).frames), None)
            origin = Origin(node.scopeName() + trace, line)
            origins.update({value.debugName(): origin for value in node.outputs()})
    for node in graph.node:
        if identity := _metadata(node, "fx_node"):
            line = next(iter(python_frames(_metadata(node, "stack_trace"))), None)
            origins.update(dict.fromkeys(node.output, Origin(identity, line)))
    # What the conversion to the opset has added belongs to the node that it leads to.
    made = {name for node in graph.node for name in node.output}
    for node in reversed(graph.node):
        if node.output[0] in origins:
            for name in made.intersection(node.input):
                origins.setdefault(name, origins[node.output[0]])
    return origins


class Wiring:
    """Tells whether a value that the graph computes gets to the operation that should use it."""

    def __init__(self, graph: onnx.GraphProto, origins: dict[str, Origin]) -> None:
        self._origins = origins
        self._outputs = {output.name for output in graph.output}
        self._readers: dict[str, set[Origin | None]] = collections.defaultdict(set)
        for node in graph.node:
            if node.op_type not in ("Shape", "Size"):
                for name in reads(node):
                    self._readers[name].add(self._origins.get(node.output[0]))

    def is_passed_on(self, name: str) -> bool:
        """Say whether the value is a result, rather than a part of a translation."""
        origin = self._origins.get(name)
        return origin is None or name in self._outputs or bool(self._readers[name] - {origin})

    def changing_lines(self, equal: Collection[str]) -> set[Frame | None]:
        """Return the lines that read one of these equal values, and make something else of it."""
        readers = {reader for name in equal for reader in self._readers[name]}
        keeping = {self._origins.get(name) for name in equal if self.is_passed_on(name)}
        return {reader.line for reader in readers - keeping if reader is not None}
