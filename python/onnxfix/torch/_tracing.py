"""Step into the TorchScript exporter's tracing, to keep what the tracer would lose."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _versions, _views
from onnxfix.torch._state import replaced
from onnxfix.torch._traced_numbers import TracedNumbers


class Tracer:
    """Traces once. With ``live``, numbers that come from the inputs are kept in the graph."""

    def __init__(self, model: object, options: Mapping[str, Any], live: bool) -> None:
        self._names: Sequence[str] = options.get("input_names") or ()
        self._axes = options.get("dynamic_axes") or {}
        self._model = model
        self._live = live
        self._numbers: TracedNumbers | None = None
        self._utils = _versions.torchscript_utils()
        self._stock = self._utils._trace_and_get_graph_from_model

    @property
    def used_stand_ins(self) -> bool:
        return self._numbers is not None and self._numbers.were_used

    def installed(self) -> contextlib.AbstractContextManager[None]:
        return replaced(self._utils, "_trace_and_get_graph_from_model", self._trace)

    def _trace(self, model: Any, args: Any) -> Any:
        with contextlib.ExitStack() as stack:
            if self._live:
                count = len(torch._C._jit_flatten(tuple(args))[0])
                names = [*self._names, *[None] * count][:count]
                self._numbers = TracedNumbers([tuple(self._axes.get(n) or ()) for n in names])
                stack.enter_context(self._numbers.kept_live(self._model))
            graph, outputs = self._stock(model, args)
        _views.propagate_writes(graph)
        return graph, outputs
