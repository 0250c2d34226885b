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
        except OverflowError:
            raise self._error("a number does not fit in 64 bits") from None
        except _core.Failure as failure:
            status, message = failure.args
            kind = EditError if status == _REFUSED else _ERRORS.get(status, Error)
            raise self._error(message, kind) from None

    def _ask(self, name: str, *arguments: object) -> Any:
        return self._request(name, self._number, *arguments)

    def _error(self, message: str, kind: type[Error] = EditError) -> Error:
        path = self._model._path
        return kind(f"{path}: {message}" if path else message)

    def _number_of(self, handle: object, kind: type[Handle]) -> int:
        if not isinstance(handle, kind):
            raise TypeError(f"expected a {kind.__name__}, not {type(handle).__name__}")
        if handle._model is not self._model:
            raise self._error(f"the {kind.__name__.lower()} belongs to another model")
        return handle._number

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


class Transaction:
    """Edits that are checked together, and undone together. Other threads wait until it ends."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __enter__(self) -> None:
        lock = self._handle._model._lock
        lock.acquire()
        try:
            self._handle._request("begin")
        except BaseException:
            lock.release()
            raise

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        is_open = True
        try:
            if kind is None:
                self._handle._request("commit")
                is_open = False
        finally:
            try:
                if is_open:
                    self._handle._request("roll_back")
            except StaleHandleError:
                pass  # The model was closed, and the edits went with it.
            finally:
                self._handle._model._lock.release()
