"""Run an ONNX graph a few nodes at a time, to see every value without holding them all."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from onnxfix.torch._diagnosing._origins import reads

_MOST_NODES = 64
_BYTES_AT_ONCE = 128 << 20
_FATAL_ONLY = 4


def values(
    model: onnx.ModelProto, folder: Path, feeds: Mapping[str, Any]
) -> Iterator[tuple[str, Any]]:
    """Yield each value by name. Those of a node that fails, and all that need them, are left out.

    ``folder`` holds the model's external data.
    """
    graph = model.graph
    weights = {tensor.name: tensor for tensor in graph.initializer if tensor.name not in feeds}
    nodes = [(node, reads(node)) for node in graph.node]
    last_use = {name: i for i, (_, names) in enumerate(nodes) for name in names}
    live, lost = dict(feeds), set[str]()
    yield from feeds.items()
    largest = max([1, *(getattr(value, "nbytes", 0) for value in feeds.values())])
    position, most = 0, 4
    while position < len(nodes):
        count = max(1, min(most, _BYTES_AT_ONCE // largest))
        step, lost_here = [], set[str]()
        for node, names in nodes[position : position + count]:
            if names & lost or names & lost_here:
                lost_here.update(node.output)
            else:
                step.append(node)
        results = _run(model, folder, step, weights, live) if step else {}
        if results is None and count > 1:
            most = count // 2
            continue
        lost |= lost_here if results is not None else set(step[0].output)
        position, most = position + count, min(most * 2, _MOST_NODES)
        for name, value in (results or {}).items():
            largest = max(largest, getattr(value, "nbytes", 0))
            live[name] = value
            yield name, value
        live = {name: value for name, value in live.items() if last_use.get(name, -1) >= position}


def _run(
    model: onnx.ModelProto,
    folder: Path,
    nodes: Sequence[onnx.NodeProto],
    weights: Mapping[str, onnx.TensorProto],
    live: Mapping[str, Any],
) -> dict[str, Any] | None:
    """Return the outputs of the nodes, or None if one of them fails."""
    import onnxruntime

    needed = set[str]().union(*map(reads, nodes))
    feeds = {name: live[name] for name in needed if name in live}
    outputs = [name for node in nodes for name in node.output if name]
    part = onnx.ModelProto(
        # Before version 4, weights have to be inputs as well.
        ir_version=max(model.ir_version, 4),
        opset_import=model.opset_import,
        functions=model.functions,
    )
    part.graph.node.extend(nodes)
    part.graph.initializer.extend(weights[name] for name in needed if name in weights)
    part.graph.input.extend(_declared(name, value) for name, value in feeds.items())
    part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)

    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_cpu_mem_arena = False
    with tempfile.NamedTemporaryFile(dir=folder, suffix=".onnx", delete=False) as file:
        file.write(part.SerializeToString())
    try:
        session = onnxruntime.InferenceSession(
            file.name, options, providers=["CPUExecutionProvider"]
        )
    finally:
        Path(file.name).unlink()
    try:
        return dict(zip(outputs, session.run(outputs, feeds)))
    except Exception as error:  # onnxruntime's exceptions have no common base.
        if "while running" not in str(error):  # Not a node's fault, so nothing can be concluded.
            raise
        return None


def _declared(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        element = onnx.helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, element, None)
    element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    return onnx.helper.make_tensor_value_info(name, element, None)
