"""Errors that are both onnxfix's and torch's, and warnings that point at the caller."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable

import torch

from onnxfix._blocker import Blocker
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


def combined(
    failures: dict[str, Exception], message: str, blockers: tuple[Blocker, ...]
) -> BaseException:
    """Make one error that is caught wherever the error of either exporter would be."""
    errors = list(failures.values())
    kind = next((type(error) for error in errors if isinstance(error, Error)), ExportError)
    also = [type(error) if isinstance(error, Error) else ExportError for error in errors]
    # Where a symbolic of onnxfix's declines, torch's would have raised one of its own classes.
    stock = _refusals() if any(type(error).__name__ == "Unsupported" for error in errors) else []
    result = catchable(kind, message, [*also, *stock, *map(type, errors)])
    for error in reversed(errors):
        vars(result).update(vars(error))
    vars(result)["blockers"] = blockers
    return result


def warn(message: str, category: type[Warning]) -> None:
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "onnxfix":
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def _refusals() -> list[type[Exception]]:
    names = ("UnsupportedOperatorError", "SymbolicValueError")
    early = getattr(getattr(torch.onnx, "symbolic_registry", None), names[0], RuntimeError)
    return [*map(_versions.exporter_error, names), early]


def _stock_classes(kind: type[Error]) -> list[type[BaseException]]:
    if issubclass(kind, SaveError):
        return [OSError]
    if issubclass(kind, OpsetError):
        return [*_refusals()]
    return [_versions.exporter_error()]


def _combine(
    base: type[BaseException], other: type[BaseException], kind: type[Error]
) -> type[BaseException]:
    namespace = {
        "__module__": kind.__module__,
        "__str__": BaseException.__str__,
        # A class made here cannot be imported, so another process gets the plain kind.
        "__reduce__": lambda error: (kind, error.args, {"blockers": error.blockers}),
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
