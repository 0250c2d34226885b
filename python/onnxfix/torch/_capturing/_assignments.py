"""Mend what the tracer records for ``y[...] = value``."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._capturing._editing import insert_before
from onnxfix.torch._translating._traced_shapes import annotate, tensor_type

# Under this name index_put escapes a pass of torch's that mangles its indices.
INDEX_PUT = "aten::_index_put_impl"
_SOURCE_POSITION = {"aten::copy_": 1, "aten::index_put_": 2}


def unfreeze_broadcasts(graph: Any) -> None:
    """The value is stripped of leading axes and broadcast, both with the example's sizes."""
    for node in list(graph.nodes()):
        if node.kind() not in _SOURCE_POSITION:
            continue
        step = node.inputsAt(_SOURCE_POSITION[node.kind()]).node()
        if node.kind() == "aten::copy_" and _has_constant_sizes(step, "aten::expand"):
            target = node.inputsAt(0)
            if tensor_type(target)[1] != tensor_type(step.output())[1]:
                continue
            step.moveBefore(node)
            sizes = insert_before(graph, step, "aten::size", target)
            step.replaceInput(1, sizes.setType(torch._C.ListType.ofInts()))
            step = step.inputsAt(0).node()
        if _has_constant_sizes(step, "aten::view"):
            _squeeze_instead(graph, step)


def rename_index_put(graph: Any) -> None:
    only_in_place = not torch._C._jit_get_schemas_for_operator(INDEX_PUT)  # As in torch 1.10.
    kind = f"{INDEX_PUT}_" if only_in_place else INDEX_PUT
    for node in list(graph.nodes()):
        if node.kind() in ("aten::index_put", "aten::index_put_"):
            target, *rest = node.inputs()
            if only_in_place:
                copy = insert_before(graph, node, "aten::clone", target, None)
                target = copy.setType(target.type())
            renamed = insert_before(graph, node, kind, target, *rest, False).node()
            if hasattr(renamed, "copyMetadata"):  # Not in torch 1.10.
                renamed.copyMetadata(node)
            renamed.output().setType(node.output().type())
            node.replaceAllUsesWith(renamed)
            node.destroy()


def _has_constant_sizes(node: Any, kind: str) -> bool:
    if node.kind() != kind or len(node.output().uses()) != 1:
        return False
    sizes = node.inputsAt(1).node()
    is_list = sizes.kind() == "prim::ListConstruct"
    return is_list and all(size.node().kind() == "prim::Constant" for size in sizes.inputs())


def _squeeze_instead(graph: Any, view: Any) -> None:
    value = view.inputsAt(0)
    (dtype, before), after = tensor_type(value), tensor_type(view.output())[1]
    written = [size.toIValue() for size in view.inputsAt(1).node().inputs()]
    if dtype is None or before is None or after is None or -1 in written:
        return
    extra = len(before) - len(after)
    if extra < 0 or before != (1,) * extra + after:
        return
    for count in range(1, extra + 1):
        value = insert_before(graph, view, "aten::squeeze", value, 0)
        annotate(value, dtype, before[count:])
    view.output().replaceAllUsesWith(value)
