"""Which shapes can depend on the contents of the inputs, and not only on their dimensions."""

from __future__ import annotations

import onnx

from .graphs import subgraphs

# The inputs whose contents decide the shape of an operator's outputs.
_SHAPING_INPUTS = {
    "Compress": (1,),
    "ConstantOfShape": (0,),
    "Expand": (1,),
    "If": (0,),
    "Loop": (0, 1),
    "NonMaxSuppression": (0, 1, 2, 3, 4),
    "NonZero": (0,),
    "OneHot": (1,),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Reshape": (1,),
    "Resize": (2, 3),
    "SequenceAt": (1,),
    "Slice": (1, 2, 3, 4),
    "Split": (1,),
    "SplitToSequence": (1,),
    "Squeeze": (1,),
    "Tile": (1,),
    "TopK": (1,),
    "Unique": (0,),
    "Unsqueeze": (1,),
}


def shaped_by_data(graph: onnx.GraphProto, resolved: set[str]) -> set[str]:
    """The values downstream of an operator that takes a size from data, except `resolved` ones."""
    weights = {tensor.name for tensor in graph.initializer}
    data = {value.name for value in graph.input} - weights
    shaped: set[str] = set()
    _spread(graph, resolved, data, shaped)
    return shaped


def _spread(graph: onnx.GraphProto, resolved: set[str], data: set[str], shaped: set[str]) -> None:
    for node in graph.node:
        sources = list(node.input)
        for body in subgraphs(node):
            for marked in (data, shaped):
                if marked.intersection(node.input):
                    marked.update(value.name for value in body.input)
            _spread(body, resolved, data, shaped)
            sources += [value.name for value in body.output]
        shaping = [
            n for i, n in enumerate(node.input) if i in _SHAPING_INPUTS.get(node.op_type, ())
        ]
        reads_contents = node.op_type not in ("Shape", "Size")
        outputs = set(node.output) - {""}
        if shaped.intersection(sources) or (reads_contents and data.intersection(sources)):
            data.update(outputs)
        if data.intersection(shaping) or (reads_contents and shaped.intersection(sources)):
            shaped.update(outputs - resolved)
