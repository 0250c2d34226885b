"""The ranks of tensors in scripted code, which TorchScript's graph does not record."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch import _dtypes
from onnxfix.torch._capturing._editing import insert_before
from onnxfix.torch._translating._traced_shapes import annotate, tensor_type

_C: Any = torch._C
_FACTS = ("prim::dtype", "aten::dim")


def restore_ranks(graph: Any, example: Sequence[Any]) -> bool:
    """Run the graph, and give each untyped tensor the element type and rank that it had.

    Return whether there was any.
    """
    _C._jit_pass_inline(graph)
    untyped = list(_untyped(graph))
    if not untyped:
        return False
    probed = graph.copy()
    log = probed.create("prim::ListConstruct", [], 1)
    probed.prependNode(log).output().setType(_C.ListType.ofInts())
    for number, (value, following) in enumerate(list(_untyped(probed))):
        add = functools.partial(insert_before, probed, following)
        facts = [add(kind, value).setType(_C.IntType.get()) for kind in _FACTS]
        for fact in (number, *facts):
            add("aten::append", log.output(), fact).setType(_C.ListType.ofInts())
    probed.registerOutput(log.output())
    if not _read_weights_from_inputs(probed):
        return False
    copies = _pytree.tree_map(lambda x: x.clone() if torch.is_tensor(x) else x, tuple(example))
    try:
        with torch.no_grad():
            entries = _C._jit_interpret_graph(probed, copies)[-1]
    except RuntimeError:
        return False

    seen = defaultdict(set)
    for number, dtype, rank in zip(*[iter(entries)] * 3):
        seen[number].add((_dtypes.FROM_JIT_NUMBER.get(dtype), rank))
    for number, ((dtype, rank), *others) in seen.items():
        if dtype is not None and not others:
            annotate(untyped[number][0], dtype, (None,) * rank)
    return bool(seen)


def _read_weights_from_inputs(graph: Any) -> bool:
    """A scripted model reads them from a mock of itself, which only the exporter can resolve."""
    inputs = {value.debugName(): value for value in graph.inputs()}

    def resolve(owner: Any, prefix: str) -> bool:
        for node in [use.user for use in owner.uses()]:
            if node.kind() != "prim::GetAttr":
                return False
            name = prefix + node.s("name")
            if name in inputs:
                node.output().replaceAllUsesWith(inputs[name])
            elif not resolve(node.output(), f"{name}."):
                return False
            node.destroy()
        return True

    return all(resolve(mock.output(), "") for mock in graph.findAllNodes("prim::CreateObject"))


def _untyped(block: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each tensor of unknown rank that a node makes, with the node after that one."""
    last = block.return_node() if isinstance(block, torch.Graph) else block.returnNode()
    nodes = list(block.nodes())
    for node, following in zip(nodes, [*nodes[1:], last]):
        if node.kind() in ("prim::If", "prim::Loop"):
            for inner in node.blocks():
                yield from _untyped(inner)
        for value in node.outputs():
            if value.type().kind() == "TensorType" and tensor_type(value)[1] is None:
                yield value, following


def correct_ranks(node: Any, inputs: Sequence[Any]) -> None:
    """Where the branches of an If differ in rank, torch's inference believes either of them."""
    for traced, value in zip(node.inputs(), inputs):
        if traced.node().kind() == "prim::If":
            (dtype, shape), believed = tensor_type(traced), tensor_type(value)[1]
            if dtype and shape is not None and believed is not None and len(believed) != len(shape):
                annotate(value, dtype, (None,) * len(shape))
