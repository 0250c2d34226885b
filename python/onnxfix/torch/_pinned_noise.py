"""Keep torch 1.x from printing a line for each node that the core has yet to convert."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnxfix.torch._builder import PINNED_DOMAIN
from onnxfix.torch._state import replaced

_NOISE = f"WARNING: The shape inference of {PINNED_DOMAIN}".encode()
_NOISY_PASSES = ("_jit_pass_onnx", "_jit_pass_onnx_graph_shape_type_inference")
_STDERR = 2


@contextlib.contextmanager
def filtered() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for name in _NOISY_PASSES if torch.__version__.startswith("1.") else ():
            stack.enter_context(replaced(torch._C, name, _quiet(getattr(torch._C, name))))
        yield


def _quiet(function: Callable[..., Any]) -> Callable[..., Any]:
    """The lines come from C++, so only the descriptor can catch them. The rest is passed on."""

    def call(*args: Any) -> Any:
        try:
            original = os.dup(_STDERR)
        except OSError:
            return function(*args)
        with open(original, "wb") as stderr, tempfile.TemporaryFile() as caught:
            os.dup2(caught.fileno(), _STDERR)
            try:
                return function(*args)
            finally:
                os.dup2(original, _STDERR)
                caught.seek(0)
                stderr.writelines(line for line in caught if not line.startswith(_NOISE))

    return call
