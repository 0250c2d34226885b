"""Step into the TorchScript exporter's tracing, to keep what the tracer would lose."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _versions
from onnxfix.torch._capturing import _assignments, _script_ranks, _views, _window_arguments
from onnxfix.torch._capturing._traced_numbers import TracedNumbers
from onnxfix.torch._registry import Symbolic
from onnxfix.torch._state import preserved, replaced


class Tracer:
    """Serves one attempt. ``live`` adds the steps that a failed export is tried again without."""

    def __init__(self, model: object, options: Mapping[str, Any], live: bool) -> None:
        self._model = model
        self._opset = options["opset_version"]
        self._names: Sequence[str] = options.get("input_names") or ()
        self._axes = options.get("dynamic_axes") or {}
        self._live = live
        self._numbers: TracedNumbers | None = None
        self._restored_ranks = False

    @property
    def changed_the_graph(self) -> bool:
        return self._restored_ranks or (self._numbers is not None and self._numbers.were_used)

    @contextlib.contextmanager
    def installed(self, symbolics: Mapping[str, Symbolic]) -> Iterator[None]:
        utils = _versions.torchscript_utils()
        stock_trace, stock_create = utils._trace_and_get_graph_from_model, utils._create_jit_graph
        stock_translate = utils._run_symbolic_function

        def trace(model: Any, args: Any) -> Any:
            # The weights are read after the trace, which may have written to them.
            with (
                preserved(self._model, ()),
                _window_arguments.kept_live(),
                self._numbers_kept_live(args),
            ):
                graph, outputs = stock_trace(model, args)
            renames = self._translates_index_put(symbolics)
            _assignments.unfreeze_broadcasts(graph)
            _views.propagate_writes(graph, renames)
            if renames:
                _assignments.rename_index_put(graph)
            return graph, outputs

        def create(model: Any, args: Any) -> Any:
            created = stock_create(model, args)
            graph, weights, traced_outputs = created[:3]
            example = args if traced_outputs is None else _flatten(args)
            if self._live:
                self._restored_ranks = _script_ranks.restore_ranks(graph, [*example, *weights])
            return created

        def translate(*call: Any, **keywords: Any) -> Any:
            if self._restored_ranks:
                _script_ranks.correct_ranks(*call[2:4])
            return stock_translate(*call, **keywords)

        with (
            replaced(utils, "_trace_and_get_graph_from_model", trace),
            replaced(utils, "_create_jit_graph", create),
            replaced(utils, "_run_symbolic_function", translate),
        ):
            yield

    def _numbers_kept_live(self, args: Any) -> contextlib.AbstractContextManager[object]:
        if not self._live:
            return contextlib.nullcontext()
        count = len(_flatten(args))
        names = [*self._names, *[None] * count][:count]
        self._numbers = TracedNumbers([tuple(self._axes.get(name) or ()) for name in names])
        return self._numbers.kept_live(self._model)

    def _translates_index_put(self, symbolics: Mapping[str, Symbolic]) -> bool:
        """Say whether the symbolic for index_put is onnxfix's, and can be reached by its alias."""
        symbolic = symbolics.get(_assignments.INDEX_PUT)
        return (
            symbolic is not None
            and symbolic is symbolics.get("aten::index_put")
            and bool(torch._C._jit_get_schemas_for_operator(f"{_assignments.INDEX_PUT}_"))
            and not _versions.has_custom_symbolic("aten::index_put", self._opset)
        )


def _flatten(args: Any) -> list[Any]:
    return list(torch._C._jit_flatten(tuple(args))[0])
