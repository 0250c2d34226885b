"""The shapes that a file states for the values of its main graph: how many, and whether true."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Union

import onnx

from . import dependence
from .dimensions import evaluate
from .layout import Record

Shape = list[Union[int, str, None]]
_MAKES_SEQUENCE = {
    "SequenceConstruct",
    "SequenceEmpty",
    "SequenceErase",
    "SequenceInsert",
    "SplitToSequence",
}


def _shape(value: onnx.ValueInfoProto) -> Shape:
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in value.type.tensor_type.shape.dim
    ]


def _producers(graph: onnx.GraphProto) -> dict[str, str]:
    """The operator behind each computed tensor, in the order of the nodes."""
    typed = (*graph.value_info, *graph.output)
    sequences = {value.name for value in typed if value.type.HasField("sequence_type")}
    return {
        name: node.op_type
        for node in graph.node
        if node.op_type != "Constant" and node.op_type not in _MAKES_SEQUENCE
        for name in node.output
        if name and name not in sequences
    }


def stated(graph: onnx.GraphProto) -> dict[str, Shape]:
    """The computed tensors that have at least a rank."""
    typed = (*graph.value_info, *graph.output)
    shapes = {v.name: _shape(v) for v in typed if v.type.tensor_type.HasField("shape")}
    return {name: shapes[name] for name in _producers(graph) if name in shapes}


def input_sizes(graph: onnx.GraphProto, inputs: Mapping[str, Sequence[int]]) -> dict[str, int]:
    """The size of each named input dimension, given the shapes of real inputs."""
    return {
        dim: size
        for value in graph.input
        for dim, size in zip(_shape(value), inputs.get(value.name, ()))
        if isinstance(dim, str)
    }


def coverage(graph: onnx.GraphProto, sizes: Mapping[str, int]) -> Record:
    """Count the values whose every dimension is a number or an expression over the inputs'."""
    producers = _producers(graph)
    resolved = {
        name
        for name, shape in stated(graph).items()
        if all(evaluate(dim, sizes) is not None for dim in shape)
    }
    excused = dependence.shaped_by_data(graph, resolved) & producers.keys()
    missed = [name for name in producers if name not in resolved and name not in excused]
    return {
        "values": len(producers),
        "resolved": len(resolved),
        "depend_on_data": len(excused),
        "missed": len(missed),
        "missed_by_operator": dict(Counter(producers[name] for name in missed).most_common()),
        "first_missed": missed[:10],
    }


def untrue(
    graph: onnx.GraphProto, sizes: Mapping[str, int], observed: Mapping[str, Sequence[int]]
) -> dict[str, str]:
    """The values whose stated shape a run contradicts, each with both shapes."""
    shapes, known, wrong = stated(graph), dict(sizes), {}
    # Any other name means the size at which it is first seen: equal names must be equal sizes.
    for name, shape in shapes.items():
        for dim, size in zip(shape, observed[name]):
            if isinstance(dim, str) and dim.isidentifier():
                known.setdefault(dim, size)
    for name, shape in shapes.items():
        actual = list(observed[name])
        agree = (evaluate(dim, known) in (None, size) for dim, size in zip(shape, actual))
        if len(shape) != len(actual) or not all(agree):
            wrong[name] = f"stated {shape}, was {actual}"
    return wrong
