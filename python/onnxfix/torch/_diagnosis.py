"""Explain a failed export, or one with other results, in terms of the user's model."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnxfix._model import Model
from onnxfix.torch import _failures, _origins, _versions
from onnxfix.torch._places import Locator
from onnxfix.torch._request import Request
from onnxfix.torch._state import replaced


@contextlib.contextmanager
def explaining(request: Request, exporter: str) -> Iterator[None]:
    """Surround one exporter's attempt."""
    if exporter != _versions.TORCHSCRIPT:
        yield
        return
    utils = _versions.torchscript_utils()
    stock = utils._model_to_graph

    def to_graph(model: Any, *args: Any, **kwargs: Any) -> Any:
        tracer: Any = torch.jit._trace
        scopes = tracer._trace_module_map or Locator(request.model).scopes()
        with replaced(tracer, "_trace_module_map", scopes):
            result = stock(model, *args, **kwargs)
        _origins.traced_graphs[request] = result[0]
        return result

    with replaced(utils, "_model_to_graph", to_graph):
        yield


def failure(
    request: Request, failures: dict[str, Exception], fix: Callable[[Model], object]
) -> BaseException:
    """Make one error of what stopped each exporter."""
    return _failures.from_attempts(failures)


def brief(request: Request, exporter: str, error: Exception) -> str:
    """Say in a sentence why an exporter was given up."""
    return _failures.describe(exporter, error)
