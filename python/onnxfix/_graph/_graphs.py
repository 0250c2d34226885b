"""A model's main graph, or a subgraph."""

from __future__ import annotations

from . import _nodes, _values
from ._handle import Handle, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._nodes import Node
    from ._values import Value


def _matches(text: str, pattern: str | None) -> bool:
    if pattern is None or text == pattern:
        return True
    if not any(sign in pattern for sign in "*?["):
        return False
    from fnmatch import fnmatchcase

    return fnmatchcase(text, pattern)


class Graph(Handle):
    """Sorted nodes with their inputs and outputs. `Model.graph` is the main one."""

    __slots__ = ()

    def _values(self, request: str) -> tuple[Value, ...]:
        return tuple(_values.Value(self._model, number) for number in self._ask(request))

    @property
    def owner(self) -> Node | None:
        """The node that holds this subgraph. None for the main graph."""
        number = self._ask("graph")[1]
        return _nodes.Node(self._model, number) if number else None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Each comes after those that it reads from. The nodes of subgraphs are left out."""
        return tuple(_nodes.Node(self._model, number) for number in self._ask("nodes", False))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The inputs that a caller must supply, which leaves out those with an initializer."""
        return self._values("graph_inputs")

    @property
    def initializers(self) -> tuple[Value, ...]:
        return self._values("initializers")

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._values("graph_outputs")

    def node(self, name: str) -> Node:
        """The node of this name, here or else in another graph of the model."""
        return _nodes.Node(self._model, self._ask("node_named", encode(name)))

    def value(self, name: str) -> Value:
        """The value of this name, here or else in another graph of the model."""
        return _values.Value(self._model, self._ask("value_named", encode(name)))

    def find(self, op: str | None = None, name: str | None = None) -> list[Node]:
        """The matching nodes in order, with those of subgraphs. Both arguments may be globs.

        `op` is an operator's name, alone or as "domain::Name".
        """
        found = []
        with self._model._lock:
            for number in self._ask("nodes", True):
                label, kind, domain, _ = self._request("node", number)
                if op is not None and "::" in op:
                    kind = f"{domain}::{kind}"
                if _matches(kind, op) and _matches(label, name):
                    found.append(_nodes.Node(self._model, number))
        return found

    def _describe(self) -> str:
        return f"{self._ask('graph')[0]!r}: {len(self._ask('nodes', False))} nodes"
