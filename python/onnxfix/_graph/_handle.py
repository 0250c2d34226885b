"""What graphs, nodes and values share: a model, and the number by which its core knows them."""

from __future__ import annotations

from .. import _core
from .._errors import EditError, Error, StaleHandleError
from .._model import _ERRORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._model import Model

_REFUSED = 6  # EDIT_REFUSED in surgery/edit.h


def encode(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__name__}")
    if "\0" in name:
        raise EditError(f"{name!r} holds a NUL character")
    return name.encode("utf-8", "surrogateescape")


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


class Handle:
    __slots__ = ("_model", "_number")

    def __init__(self, model: Model, number: int) -> None:
        self._model = model
        self._number = number

    def _request(self, name: str, *arguments: object) -> Any:
        model = self._model
        try:
            with model._lock:
                return _core.graph_request(model._handle, name, arguments)
        except ReferenceError as cause:
            raise self._error(f"a stale handle was used: {cause}", StaleHandleError) from None
        except _core.Failure as failure:
            status, message = failure.args
            kind = EditError if status == _REFUSED else _ERRORS.get(status, Error)
            raise self._error(message, kind) from None

    def _ask(self, name: str, *arguments: object) -> Any:
        return self._request(name, self._number, *arguments)

    def _error(self, message: str, kind: type[Error] = EditError) -> Error:
        path = self._model._path
        return kind(f"{path}: {message}" if path else message)

    def _describe(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        try:
            return f"<{type(self).__name__} {self._describe()}>"
        except StaleHandleError:
            return f"<stale {type(self).__name__}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return self._model is other._model and self._number == other._number

    def __hash__(self) -> int:
        return hash((id(self._model), self._number))
