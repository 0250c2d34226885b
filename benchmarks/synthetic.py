"""Generated models that are large in nodes or in bytes."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_WIDTH = 8
_LAYER_WIDTH = 4096


def _model(width: int) -> onnx.ModelProto:
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", width])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, None])
    graph = helper.make_graph([], "synthetic", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _needed(graph: onnx.GraphProto, source: str, target: str, index: int) -> None:
    """Two nodes that must stay. Each pair has a constant of its own, so no two are the same."""
    offset = np.full(1, index + 1, np.float32)
    graph.initializer.append(numpy_helper.from_array(offset, f"c{index}"))
    graph.node.add(op_type="Add", input=[source, f"c{index}"], output=[f"a{index}"])
    graph.node.add(op_type="Sin", input=[f"a{index}"], output=[target])


def _needless(graph: onnx.GraphProto, source: str, target: str, index: int) -> None:
    """Five nodes, of which only Sin is needed: the rest reshape a value to its own shape."""
    shape, cast, same, copy = (f"{letter}{index}" for letter in "scri")
    graph.node.add(op_type="Shape", input=[source], output=[shape])
    graph.node.append(helper.make_node("Cast", [shape], [cast], to=TensorProto.INT64))
    graph.node.add(op_type="Reshape", input=[source, cast], output=[same])
    graph.node.add(op_type="Identity", input=[same], output=[copy])
    graph.node.add(op_type="Sin", input=[copy], output=[target])


Block = Callable[[onnx.GraphProto, str, str, int], None]
BLOCKS: dict[str, Block] = {"irreducible": _needed, "reducible": _needless}


def chain(block: Block, nodes: int) -> onnx.ModelProto:
    """Each block feeds the next."""
    model, last, index = _model(_WIDTH), "x", 0
    while len(model.graph.node) < nodes:
        block(model.graph, last, f"v{index}", index)
        last, index = f"v{index}", index + 1
    model.graph.node[-1].output[0] = "y"
    return model


def wide(block: Block, nodes: int) -> onnx.ModelProto:
    """Every block reads the input, and one Concat reads every block."""
    model, ends = _model(_WIDTH), []
    while len(model.graph.node) < nodes:
        ends.append(f"v{len(ends)}")
        block(model.graph, "x", ends[-1], len(ends))
    model.graph.node.append(helper.make_node("Concat", ends, ["y"], axis=1))
    return model


FORMS = {"chain": chain, "wide": wide}


def write_large(path: Path, size: float) -> None:
    """A stack of dense layers, with at least `size` bytes of distinct weights as external data."""
    model, last = _model(_LAYER_WIDTH), "x"
    graph, random = model.graph, np.random.default_rng(0)
    data = Path(f"{path}.data")
    with data.open("wb") as file:
        while file.tell() < size:
            weight, bias, product, total, copy, result = (f"{c}{len(graph.node)}" for c in "wbptcr")
            values = random.random((_LAYER_WIDTH, _LAYER_WIDTH), np.float32)
            tensor = graph.initializer.add(name=weight, dims=values.shape)
            tensor.data_type, tensor.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
            place = {"location": data.name, "offset": file.tell(), "length": values.nbytes}
            for key, value in place.items():
                tensor.external_data.add(key=key, value=str(value))
            file.write(values.data)
            graph.initializer.append(numpy_helper.from_array(values[0], bias))
            graph.node.add(op_type="MatMul", input=[last, weight], output=[product])
            graph.node.add(op_type="Add", input=[product, bias], output=[total])
            graph.node.add(op_type="Identity", input=[total], output=[copy])
            graph.node.add(op_type="Tanh", input=[copy], output=[result])
            last = result
    graph.node[-1].output[0] = "y"
    path.write_bytes(model.SerializeToString())
