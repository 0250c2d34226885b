"""A tensor, or a sequence or optional, that flows through a graph."""

from __future__ import annotations

from .._errors import EditError
from . import _graphs, _nodes, _tensors
from ._handle import Handle, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from ._graphs import Graph
    from ._nodes import Node


class Value(Handle):
    """An input, an initializer or a node's output."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return str(self._ask("value")[0])

    @name.setter
    def name(self, name: str) -> None:
        self._ask("rename_value", encode(name))

    @property
    def dtype(self) -> str | None:
        """The inferred element type, such as "float32". None if unknown, or if it is no tensor."""
        dtype: str | None = self._ask("type")[0]
        return dtype

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        """The inferred sizes: numbers, expressions or None. None if the rank is unknown."""
        shape = self._ask("type")[1]
        return None if shape is None else tuple(shape)

    @property
    def graph(self) -> Graph:
        return _graphs.Graph(self._model, self._ask("value")[2])

    @property
    def producer(self) -> Node | None:
        """None for an input or initializer."""
        number = self._ask("value")[1]
        return _nodes.Node(self._model, number) if number else None

    @property
    def users(self) -> tuple[Node, ...]:
        """The nodes that read it: those of its own graph in order, then those of subgraphs."""
        return tuple(_nodes.Node(self._model, n) for n in dict.fromkeys(self._ask("users")))

    @property
    def is_constant(self) -> bool:
        """Whether it is a Constant's output, or an initializer that no caller can override."""
        return bool(self._ask("value")[3])

    @property
    def constant(self) -> Any:
        """The elements of an initializer or Constant as a read-only numpy array, or else None."""
        tensor = self._ask("constant")
        return tensor and _tensors.to_array(self._model, *tensor)

    @constant.setter
    def constant(self, data: Any) -> None:
        dtype = None if _tensors.is_array(data) else self.dtype
        self._ask("set_constant", *_tensors.from_python(data, dtype))

    def replace_uses(self, new: Value | str) -> None:
        """Make its users read `new`, except those that `new` is computed from.

        If it is an output of the model, `new` or an Identity of it takes over that name.
        """
        self._ask("replace_uses", self.graph._as_value(new)._number)

    def declare(self, dtype: object, shape: Sequence[int | str | None] | None = None) -> None:
        """State a type that cannot be inferred, such as a plugin's, or change an input's."""
        self._ask("declare", *_tensors.describe_type(dtype, shape))

    def _take_name(self, name: str) -> None:
        """A name that another value has too, as sibling subgraphs allow, is not taken."""
        try:
            self.name = name
        except EditError:
            pass

    def _describe(self) -> str:
        dtype, shape = self._ask("type")
        sizes = ", ".join("?" if size is None else str(size) for size in shape or ())
        return f"{self.name!r}: {dtype or 'unknown'}" + ("" if shape is None else f"[{sizes}]")
