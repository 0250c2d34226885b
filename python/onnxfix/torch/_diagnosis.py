"""Explain a failed export, or one with other results, in terms of the user's model."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from onnxfix.torch._request import Request


@contextlib.contextmanager
def explaining(request: Request, exporter: str) -> Iterator[None]:
    """Surround one exporter's attempt."""
    yield
