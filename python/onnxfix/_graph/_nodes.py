"""A node and its attributes."""

from __future__ import annotations

from . import _graphs, _tensors, _values
from ._handle import Handle, decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._graphs import Graph
    from ._values import Value


class Node(Handle):
    """One application of an operator."""

    __slots__ = ()

    def _operands(self, side: str) -> tuple[Value | None, ...]:
        return tuple(_values.Value(self._model, n) if n else None for n in self._ask(side))

    @property
    def name(self) -> str:
        """Its name or, as in findings, its first output's if it has none."""
        return str(self._ask("node")[0])

    @property
    def op(self) -> str:
        return str(self._ask("node")[1])

    @property
    def domain(self) -> str:
        """Empty for the standard operators."""
        return str(self._ask("node")[2])

    @property
    def graph(self) -> Graph:
        return _graphs.Graph(self._model, self._ask("node")[3])

    @property
    def inputs(self) -> tuple[Value | None, ...]:
        """An omitted one is None."""
        return self._operands("inputs")

    @property
    def outputs(self) -> tuple[Value | None, ...]:
        """An omitted one is None."""
        return self._operands("outputs")

    def _attribute(self, name: str) -> Any:
        found = self._ask("attribute", encode(name))
        if found is None:
            raise KeyError(name)
        content, graphs = found
        if graphs:
            bodies = [_graphs.Graph(self._model, number) for number in content]
            return bodies[0] if graphs == 1 else bodies
        if isinstance(content, tuple):
            return _tensors.to_array(self._model, *content)
        if isinstance(content, list):
            return [decode(item) if isinstance(item, bytes) else item for item in content]
        return decode(content) if isinstance(content, bytes) else content

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: self._attribute(name) for name in self._ask("attribute_names")}

    @property
    def module(self) -> str | None:
        """The path of the torch module that made it, if the file records it."""
        module: str | None = self._ask("module")
        return module

    @property
    def source(self) -> str | None:
        """The file and line that made it, if the file records them."""
        source: str | None = self._ask("source")
        return source

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        return tuple(_graphs.Graph(self._model, number) for number in self._ask("subgraphs"))

    @property
    def captures(self) -> tuple[Value, ...]:
        """The outer values that its subgraphs read."""
        return tuple(_values.Value(self._model, n) for n in dict.fromkeys(self._ask("captures")))

    def _describe(self) -> str:
        name, op, domain, _ = self._ask("node")
        inputs, outputs = (
            ", ".join(repr(value and value.name) for value in values)
            for values in (self.inputs, self.outputs)
        )
        return f"{name!r}: {domain and domain + '::'}{op}({inputs}) -> {outputs}"
