"""Add nodes to a TorchScript graph without moving its insertion point, which torch 1.10 cannot."""

from __future__ import annotations

from typing import Any

import torch


def insert_before(graph: Any, anchor: Any, kind: str, *operands: Any) -> Any:
    """Add a node and return its one output. Operands that are not values become constants."""
    inputs = [x if isinstance(x, torch._C.Value) else _constant(graph, anchor, x) for x in operands]
    return graph.create(kind, inputs, 1).insertBefore(anchor).output()


def _constant(graph: Any, anchor: Any, item: Any) -> Any:
    value = graph.insertConstant(item)
    value.node().moveBefore(anchor)
    return value
