"""Send torch.onnx.export through onnxfix."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch

from onnxfix.torch._export import export
from onnxfix.torch._state import replaced
from onnxfix.torch._versions import STOCK_EXPORT


@contextlib.contextmanager
def patch() -> Iterator[None]:
    """Make ``torch.onnx.export`` call ``onnxfix.export``, for libraries that export themselves."""

    # Libraries inspect the signature to learn which arguments this torch takes.
    @functools.wraps(STOCK_EXPORT)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return export(*args, **kwargs)

    with replaced(torch.onnx, "export", patched):
        yield
