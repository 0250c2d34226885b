"""Reading and editing a model's graph."""

from __future__ import annotations

from ._graphs import Graph
from ._nodes import Node
from ._values import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model

__all__ = ["Graph", "Node", "Value", "main_graph"]


def main_graph(model: Model) -> Graph:
    graph = Graph(model, 0)
    graph._ask("graph")  # An invalid or closed model fails here, and not at first use.
    return graph
