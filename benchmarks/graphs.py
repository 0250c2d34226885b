"""Facts read from an ONNX graph, independently of onnxfix."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

import onnx


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def count_operators(model: onnx.ModelProto) -> dict[str, int]:
    """Nodes by operator, without Constant. Subgraphs count, and a call counts as its body."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}

    def count(nodes: Iterable[onnx.NodeProto]) -> Counter[str]:
        total: Counter[str] = Counter()
        for node in nodes:
            function = functions.get((node.domain, node.op_type, node.overload))
            if function is not None:
                total.update(count(function.node))
            elif node.op_type != "Constant":
                total[node.op_type] += 1
            for graph in subgraphs(node):
                total.update(count(graph.node))
        return total

    return dict(count(model.graph.node).most_common())


def drop_weights(graph: onnx.GraphProto) -> None:
    """Empty the large tensors. What is left can be read and compared, but not run."""
    constants = (a.t for node in graph.node for a in node.attribute if a.HasField("t"))
    for tensor in (*graph.initializer, *constants):
        size = 1
        for dim in tensor.dims:
            size *= dim
        if size > 256:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
    for node in graph.node:
        for subgraph in subgraphs(node):
            drop_weights(subgraph)
