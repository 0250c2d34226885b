"""Saving in a way that a request to stop leaves no temporary file."""

from __future__ import annotations

import _signal  # `signal` would import `enum`.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from .._model import Model

    _T = TypeVar("_T")

_STOPS = [getattr(_signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(_signal, name)]


def save(model: Model, path: str) -> None:
    stoppably(lambda: model.save(path))


def stoppably(work: Callable[[], _T]) -> _T:
    """SIGTERM and SIGHUP cancel the work as Ctrl-C does, and then end the process."""
    received: list[int] = []

    def cancel(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    numbers = [number for number in _STOPS if _signal.getsignal(number) == _signal.SIG_DFL]
    try:
        try:
            for number in numbers:
                _signal.signal(number, cancel)
        except ValueError:  # Only the main thread may.
            numbers = []
        return work()
    finally:
        for number in numbers:
            _signal.signal(number, _signal.SIG_DFL)
        if received:
            _signal.raise_signal(received[0])
