"""A node's attributes as a mapping."""

from __future__ import annotations

from collections.abc import MutableMapping

from . import _tensors
from ._graphs import Graph
from ._handle import Transaction, decode, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ._nodes import Node

# These follow ir/attr.h.
_FLOAT, _INT, _STRING, _TENSOR = 1, 2, 3, 4
_LIST_OF = {_FLOAT: 6, _INT: 7, _STRING: 8}
_KINDS = {"float32": _FLOAT, "int64": _INT, "bool": _INT, "string": _STRING}
_NAME_A_DTYPE = ("to", "dtype", "output_dtype", "output_datatype", "stash_type")


def _describe(content: Any, expected: int) -> tuple[Any, ...]:
    """The attribute's type, and then its content as the core takes it."""
    is_array = _tensors.is_array(content)
    is_scalar = getattr(content, "ndim", None) == 0
    if expected == _TENSOR or (is_array and not expected and not is_scalar):
        return (_TENSOR, *_tensors.from_python(content))
    shape, items = _tensors.flatten(content.tolist() if is_array else content)
    if len(shape) > 1:
        return (_TENSOR, *_tensors.from_python(content))
    kind = _KINDS[_tensors.natural_dtype(items)]
    if kind == _INT and expected in (_FLOAT, _LIST_OF[_FLOAT]):
        kind = _FLOAT
    if not items and expected == _LIST_OF[_STRING]:
        kind = _STRING
    if kind == _STRING:
        items = [_tensors.to_bytes(item) for item in items]
    return (_LIST_OF[kind], items) if shape else (kind, items[0])


class Attributes(MutableMapping["str", "Any"]):
    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getitem__(self, name: str) -> Any:
        model = self._node._model
        found = self._node._ask("attribute", encode(name))
        if found is None:
            raise KeyError(name)
        content, graphs = found
        if graphs:
            bodies = [Graph(model, number) for number in content]
            return bodies[0] if graphs == 1 else bodies
        if isinstance(content, tuple):
            return _tensors.to_array(model, *content)
        if isinstance(content, list):
            return [decode(item) if isinstance(item, bytes) else item for item in content]
        return decode(content) if isinstance(content, bytes) else content

    def __setitem__(self, name: str, content: Any) -> None:
        node = self._node
        expected = node._ask("attribute_type", encode(name))
        is_number = hasattr(type(content), "__index__")
        if name in _NAME_A_DTYPE and expected == _INT and not is_number:
            content = node._request("dtype_number", encode(_tensors.dtype_name(content)))
        node._ask("set_attribute", encode(name), *_describe(content, expected))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._node._ask("set_attribute", encode(name), 0, None)

    def update(self, *mappings: Any, **contents: Any) -> None:
        """All or none are set, and the node need be valid only with all."""
        with Transaction(self._node):
            super().update(*mappings, **contents)

    def clear(self) -> None:
        with Transaction(self._node):
            for name in list(self):
                del self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._node._ask("attribute_names")

    def __iter__(self) -> Iterator[str]:
        return iter(self._node._ask("attribute_names"))

    def __len__(self) -> int:
        return len(self._node._ask("attribute_names"))

    def __repr__(self) -> str:
        return repr(dict(self))
