"""Watch a model closely as it runs or is traced. All of this is too slow to be always on."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch
import torch.fx

from onnxfix.torch._diagnosing._places import Locator, is_machinery
from onnxfix.torch._state import replaced

# torch 1.12 is the first that lets every call be watched.
CAN_WATCH = hasattr(torch.overrides, "TorchFunctionMode")


def watching(watch: Callable[[Any, Any, dict[str, Any]], Any]) -> Any:
    """Return a context in which ``watch(function, args, kwargs)`` makes each call into torch."""

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return watch(func, args, kwargs or {})

    mode: Any = Mode
    return mode.push() if hasattr(torch.overrides, "push_torch_function_mode") else mode()


def stack(outermost: str, innermost: FrameType | None = None) -> Iterator[tuple[FrameType, int]]:
    """Yield the running frames, from the innermost to a function of torch's or onnxfix's."""
    frame = innermost or inspect.currentframe()
    while frame is not None and frame.f_code.co_name != outermost:
        yield frame, frame.f_lineno
        frame = frame.f_back


@contextlib.contextmanager
def with_whole_stacks() -> Iterator[None]:
    """Keep torch.export from recording only the functions that are called ``forward``."""
    tracer: Any = torch.fx.proxy.TracerBase
    stock = getattr(tracer, "_filter_traceback_frames", None)
    if stock is None or not hasattr(tracer, "_record_forward_stack_traces_only"):
        yield
        return

    def keep(self: Any, frames: Any) -> Any:
        with replaced(self, "_record_forward_stack_traces_only", False):
            return stock(self, frames)

    with replaced(tracer, "_filter_traceback_frames", keep):
        yield


@functools.cache
def tracer_knows_lines() -> bool:
    """torch 1.12 reads the wrong line numbers from the frames of Python 3.10."""

    def probe(x: Any) -> Any:
        x = x.neg()
        return x.abs()

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        graph = torch.jit.trace(probe, torch.ones(1), check_trace=False).graph
    return f"({probe.__code__.co_firstlineno + 2}): probe" in list(graph.nodes())[-1].sourceRange()


@contextlib.contextmanager
def with_exact_scopes(locator: Locator) -> Iterator[None]:
    """Give each traced node a scope that names its module, and its line if the tracer cannot."""
    if tracer_knows_lines():
        with replaced(torch.jit._trace, "_trace_module_map", locator.scopes()):
            yield
        return
    previous = sys.gettrace()
    with replaced(torch.jit._trace, "_trace_module_map", {}):
        sys.settrace(_LineScopes(locator))
        try:
            yield
        finally:
            sys.settrace(previous)


class _LineScopes:
    """A trace function that opens a scope for each line of the model as it runs."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._depth = 0
        self._state: Any = None

    def __call__(self, frame: FrameType, event: str, _argument: Any) -> Any:
        code = frame.f_code
        if is_machinery(code.co_filename) and code.co_name != "_call_impl":
            return None
        state = torch._C._get_tracing_state()
        is_ours = state is self._state if self._depth else bool(state) and event == "call"
        if not is_ours:
            return self
        if self._depth:
            state.pop_scope()
        self._state = state
        # The tracer aborts the process if a scope is still open when the model returns.
        self._depth += {"call": 1, "return": -1}.get(event, 0)
        if self._depth:
            frames = stack("_model_to_graph", frame.f_back if event == "return" else frame)
            state.push_scope(self._locator.scope_for(self._locator.of_stack(frames)))
        return self
