"""Errors that are both onnxfix's and torch's, and warnings that point at the caller."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable

from onnxfix._errors import Error, ExportError, OpsetError, SaveError
from onnxfix.torch import _versions


def catchable(
    kind: type[Error], message: str, also: Iterable[type[BaseException]] = ()
) -> BaseException:
    """Make a ``kind`` that an ``except`` clause written for torch.onnx.export catches too."""
    combined: type[BaseException] = kind
    for other in (*also, *_stock_classes(kind)):
        combined = _combine(combined, other, kind)
    # torch's classes have constructors of their own, which build other messages.
    error = combined.__new__(combined)
    error.args = (message,)
    return error


def from_attempts(failures: dict[str, Exception]) -> BaseException:
    """Make one error of what stopped each exporter."""
    errors = list(failures.values())
    kind = next((type(error) for error in errors if isinstance(error, Error)), ExportError)
    message = "\n\n".join(describe(exporter, error) for exporter, error in failures.items())
    also = [type(error) if isinstance(error, Error) else ExportError for error in errors]
    combined = catchable(kind, message, [*also, *map(type, errors)])
    for error in reversed(errors):
        vars(combined).update(vars(error))
    return combined


def describe(exporter: str, error: Exception) -> str:
    if isinstance(error, Error):
        return f"The graph from the {exporter} exporter cannot be written as asked: {error}"
    return f"The {exporter} exporter failed: {type(error).__name__}: {error}"


def warn(message: str, category: type[Warning]) -> None:
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "onnxfix":
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def _stock_classes(kind: type[Error]) -> list[type[BaseException]]:
    if issubclass(kind, SaveError):
        return [OSError]
    if issubclass(kind, OpsetError):
        return [_versions.exporter_error("UnsupportedOperatorError")]
    return [_versions.exporter_error()]


def _combine(
    base: type[BaseException], other: type[BaseException], kind: type[Error]
) -> type[BaseException]:
    namespace = {
        "__module__": kind.__module__,
        "__str__": BaseException.__str__,
        # A class made here cannot be imported, so another process gets the plain kind.
        "__reduce__": lambda error: (kind, error.args),
    }
    for ancestor in other.__mro__:
        if issubclass(base, ancestor):
            break
        if issubclass(ancestor, BaseException):
            try:
                combined: type[BaseException] = type(kind.__name__, (base, ancestor), namespace)
                combined.__new__(combined)
            except TypeError:  # The two have no common layout; a more general class may.
                continue
            return combined
    return base
