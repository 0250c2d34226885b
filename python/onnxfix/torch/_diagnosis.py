"""Explain a failed export, or one with other results, in terms of the user's model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from onnxfix._model import Model
from onnxfix.torch import _failures
from onnxfix.torch._request import Request


@contextlib.contextmanager
def explaining(request: Request, exporter: str) -> Iterator[None]:
    """Surround one exporter's attempt."""
    yield


def failure(
    request: Request, failures: dict[str, Exception], fix: Callable[[Model], object]
) -> BaseException:
    """Make one error of what stopped each exporter."""
    return _failures.from_attempts(failures)


def brief(request: Request, exporter: str, error: Exception) -> str:
    """Say in a sentence why an exporter was given up."""
    return _failures.describe(exporter, error)
