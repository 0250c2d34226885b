"""Put the graphs of several paths through a model under If nodes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._capturing._paths import Path


class Selector(torch.nn.Module):
    """Says for each path whether the model's tensor inputs take it."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__()
        self._holds = functools.partial(_conditions, paths)
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        return self._holds(tensors)


def _conditions(paths: Sequence[Path], tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    from torch.utils._sympy.interp import sympy_interp
    from torch.utils._sympy.reference import PythonReferenceAnalysis

    results = []
    for path in paths:
        sizes = {s: tensors[i].shape[axis] for s, (i, axis) in zip(path.symbols, path.axes)}
        agreements = []
        for decision in path.decisions:
            holds = sympy_interp(PythonReferenceAnalysis, sizes, decision.condition)
            flag = torch.scalar_tensor(torch.sym_ite(holds, 1, 0), dtype=torch.int64)
            agreements.append(flag == int(decision.outcome))
        results.append(functools.reduce(operator.and_, agreements))
    return results


def join(main: Any, selector: Any, others: Sequence[Any], is_tensor: Sequence[bool]) -> None:
    """Make the ONNX model ``main`` run the first of ``others`` that ``selector`` chooses.

    ``is_tensor`` says which of the inputs the selector has too.
    """
    from onnxscript import ir

    graph, declared = main.graph, list(main.graph.outputs)
    alternatives = [list(model.graph.outputs) for model in others]
    merged = [_merged(ir, *values) for values in zip(declared, *alternatives)]
    tensors = [value for value, wanted in zip(graph.inputs, is_tensor) if wanted]

    nodes, results = _take(main, main, graph.inputs, "default")
    choosing, conditions = _take(selector, main, tensors, "choice")
    for number, (model, condition) in enumerate(zip(others, conditions)):
        name = f"path{number}"
        branches = {
            "then_branch": _branch(ir, *_take(model, main, graph.inputs, name), name),
            "else_branch": _branch(ir, nodes, results, f"not_{name}"),
        }
        results = [ir.Value(name=f"{name}_if{i}", type=x.type) for i, x in enumerate(merged)]
        outputs = merged if number == len(others) - 1 else results
        attributes = [ir.AttrGraph(*item) for item in branches.items()]
        nodes = [ir.Node("", "If", [condition], attributes, outputs=outputs, name=f"{name}_if")]
    graph.extend([*choosing, *nodes])
    graph.outputs.extend(merged)


def _merged(ir: Any, first: Any, *others: Any) -> Any:
    shapes = [list(value.shape) for value in (first, *others)]
    dims = [dims[0] if len(set(map(str, dims))) == 1 else None for dims in zip(*shapes)]
    is_input = first.is_graph_input()
    return ir.Value(name=first.name + "_out" * is_input, type=first.type, shape=ir.Shape(dims))


def _take(model: Any, main: Any, inputs: Sequence[Any], prefix: str) -> tuple[list[Any], list[Any]]:
    """Empty a model's graph. Return its nodes and outputs, which now read the main graph's."""
    graph = model.graph
    nodes, outputs, everything = list(graph), list(graph.outputs), list(graph.all_nodes())
    graph.outputs.clear()
    graph.remove(nodes)
    replacements = {}
    if model is not main:
        main.functions.update(model.functions)
        main.opset_imports.update(model.opset_imports)
        replacements = dict(zip(graph.inputs, inputs))
        for name in list(graph.initializers):
            replacements.update(_share(graph.initializers.pop(name), main.graph, prefix))
    for node in everything:
        node.name = f"{prefix}_{node.name}"
        for index, value in enumerate(node.inputs):
            if value in replacements:
                node.replace_input_with(index, replacements[value])
        for value in node.outputs:
            value.name = f"{prefix}_{value.name}"
            if value.shape is not None:  # What holds for a size on one path need not on the next.
                dims = [dim if isinstance(dim, int) else None for dim in value.shape]
                value.shape = type(value.shape)(dims)
    return nodes, [replacements.get(value, value) for value in outputs]


def _share(weight: Any, graph: Any, prefix: str) -> dict[Any, Any]:
    """Move a weight into the graph, or return the one that is already there in its place."""
    present = graph.initializers.get(weight.name)
    if present is not None:
        ours, theirs = present.const_value.raw, weight.const_value.raw
        if ours is theirs or (torch.is_tensor(ours) and ours.is_set_to(theirs)):
            return {weight: present}
        weight.name = f"{prefix}_{weight.name}"
    graph.register_initializer(weight)
    return {}


def _branch(ir: Any, nodes: list[Any], results: list[Any], name: str) -> Any:
    outputs = [ir.Value(name=f"{name}_result{i}", type=x.type) for i, x in enumerate(results)]
    copies = [
        ir.Node("", "Identity", [x], outputs=[y], name=y.name) for x, y in zip(results, outputs)
    ]
    return ir.Graph([], outputs, nodes=[*nodes, *copies], name=name)
