"""A node and its attributes."""

from __future__ import annotations

from .._errors import EditError
from . import _graphs, _tensors, _values
from ._handle import Handle, Transaction, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import MutableMapping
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

    @name.setter
    def name(self, name: str) -> None:
        self._ask("rename_node", encode(name))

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

    @property
    def attributes(self) -> MutableMapping[str, Any]:
        """The attributes that it has, without defaults. Setting or deleting one edits the node."""
        from ._attributes import Attributes

        return Attributes(self)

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

    def set_input(self, index: int, value: Any) -> None:
        """Read a Value or name, or a new constant of an array, number or list. None omits it."""
        with Transaction(self):
            value = self.graph._as_operand(value)
            if index < 0:
                index += len(self._ask("inputs"))
            if value is None or isinstance(value, Handle):
                number = None if value is None else value._number
            else:
                allowed = self._ask("input_dtypes", index)
                try:
                    tensor = _tensors.from_python(value, allowed=allowed)
                except EditError as error:
                    where = f"input {index} of node {self.name!r} ({self.op})"
                    raise self._error(f"{where}: {error}") from None
                number = self.graph._ask("add_constant", None, *tensor)
            self._ask("set_input", index, number)

    def _describe(self) -> str:
        name, op, domain, _ = self._ask("node")
        inputs, outputs = (
            ", ".join(repr(value and value.name) for value in values)
            for values in (self.inputs, self.outputs)
        )
        return f"{name!r}: {domain and domain + '::'}{op}({inputs}) -> {outputs}"
