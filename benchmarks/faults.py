"""Plant a fault of a random kind at a random node of a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_MISTAKEN_FOR = {
    "Add": "Sub",
    "Div": "Mul",
    "Erf": "Tanh",
    "GlobalAveragePool": "GlobalMaxPool",
    "Mul": "Add",
    "Relu": "Identity",
    "ReduceMean": "ReduceMax",
    "Softmax": "LogSoftmax",
    "Sub": "Add",
    "Tanh": "Sigmoid",
}
_WRONG_ATTRIBUTES = {
    "BatchNormalization": ("epsilon", 1e-2),
    "Gelu": ("approximate", "tanh"),
    "Gemm": ("alpha", 1.02),
    "LayerNormalization": ("epsilon", 1e-2),
    "Softmax": ("axis", -2),
}


class Fault(NamedTuple):
    model: onnx.ModelProto
    value: str  # the output of the faulty node, as the original names it
    op: str
    kind: str


def _sites(model: onnx.ModelProto) -> list[int]:
    """The nodes that compute floats from the inputs' elements, rather than from their shapes."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.output]}
    varying, sites = {value.name for value in graph.input}, []
    for index, node in enumerate(graph.node):
        if node.op_type != "Shape" and not varying.isdisjoint(node.input):
            varying.update(node.output)
            if types.get(node.output[0]) == TensorProto.FLOAT:
                sites.append(index)
    return sites


class Planter:
    """`folder` holds the model's external data, if it has any."""

    def __init__(self, model: onnx.ModelProto, folder: str, rng: np.random.Generator) -> None:
        self._original, self._folder, self._rng = model, folder, rng
        self._sites = _sites(model)

    def plant(self) -> Fault:
        model = onnx.ModelProto()
        model.CopyFrom(self._original)
        index = int(self._rng.choice(self._sites))
        node = model.graph.node[index]
        value, op = node.output[0], node.op_type
        kinds = dict(self._kinds(model.graph, index))
        kind = str(self._rng.choice(sorted(kinds)))
        kinds[kind]()
        return Fault(model, value, op, kind)

    def _kinds(self, graph: onnx.GraphProto, index: int) -> Iterator[tuple[str, Callable]]:
        node = graph.node[index]
        yield "result scaled by 1.01", partial(_follow, graph, index, "Mul", 1.01)
        yield "result shifted by 0.05", partial(_follow, graph, index, "Add", 0.05)
        yield "result clipped at 0.5", partial(_follow, graph, index, "Min", 0.5)
        if node.op_type in _MISTAKEN_FOR:
            yield "another operator", partial(setattr, node, "op_type", _MISTAKEN_FOR[node.op_type])
        if node.op_type in _WRONG_ATTRIBUTES:
            yield "another attribute", partial(_set, node, *_WRONG_ATTRIBUTES[node.op_type])
        floats = {t.name: t for t in graph.initializer if t.data_type == TensorProto.FLOAT}
        for slot in [slot for slot, name in enumerate(node.input) if name in floats][:1]:
            change = partial(self._change_weight, graph, node, slot, floats[node.input[slot]])
            yield "weight scaled by 1.01", partial(change, lambda weight: weight * 1.01)
            yield "weight rolled", partial(change, lambda weight: np.roll(weight, 1))

    def _change_weight(
        self,
        graph: onnx.GraphProto,
        node: onnx.NodeProto,
        slot: int,
        tensor: TensorProto,
        change: Callable,
    ) -> None:
        copy = TensorProto()
        copy.CopyFrom(tensor)
        weight = np.asarray(change(numpy_helper.to_array(copy, self._folder)), np.float32)
        node.input[slot] = "planted.weight"  # Other nodes may share the old one.
        graph.initializer.append(numpy_helper.from_array(weight, "planted.weight"))


def _follow(graph: onnx.GraphProto, index: int, op: str, number: float) -> None:
    node = graph.node[index]
    extra = helper.make_node(op, ["planted.before", "planted.number"], [node.output[0]])
    node.output[0] = "planted.before"
    graph.initializer.append(numpy_helper.from_array(np.float32(number), "planted.number"))
    graph.node.insert(index + 1, extra)


def _set(node: onnx.NodeProto, name: str, value: object) -> None:
    kept = [attribute for attribute in node.attribute if attribute.name != name]
    node.ClearField("attribute")
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def shuffle_names(model: onnx.ModelProto, rng: np.random.Generator) -> None:
    """Deal the names of the inner values out again, so that every name misleads."""
    graph = model.graph
    kept = {"", *(value.name for value in graph.output)}
    names = [name for node in graph.node for name in node.output if name not in kept]
    dealt = dict(zip(names, map(str, rng.permutation(names))))
    graph.ClearField("value_info")
    for node in graph.node:
        node.name = ""
        node.input[:] = [dealt.get(name, name) for name in node.input]
        node.output[:] = [dealt.get(name, name) for name in node.output]
