"""Scripts that the TorchScript exporter cannot call, turned into functions that it can."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch


def is_script(model: object) -> bool:
    return isinstance(model, (torch.jit.ScriptModule, torch.jit.ScriptFunction))


def exporter_can_call(script: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Say whether torch's exporter finds a value other than None for every argument."""
    values = _bind(script, args, kwargs)
    if values is None:
        return True  # It will say what is wrong with the call.
    if any(value is None for value in values.values()):
        return False
    if len(values) == len(args):
        return True
    try:  # It takes defaults and keywords from Python's signature, which a loaded script lacks.
        signature = inspect.signature(getattr(script, "forward", script))
    except ValueError:
        return False
    return set(values) <= set(signature.parameters)


def has_defaults_in_use(script: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    return len(_bind(script, args, kwargs) or ()) > len(args) + len(kwargs)


def with_defaults_built_in(
    script: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, tuple[Any, ...]] | None:
    """Return a function of the arguments that are given and not None, and those arguments.

    A module is taken in eval mode. There is no such function if it writes to its attributes.
    """
    values = _bind(script, args, kwargs)
    graph = _graph_without_self(script) if values is not None else None
    if values is None or graph is None:
        return None
    given = {*list(values)[: len(args)], *kwargs}
    kept = {name: value for name, value in values.items() if name in given and value is not None}
    for position, (name, value) in reversed(list(enumerate(values.items()))):
        argument = list(graph.inputs())[position]
        if name in kept and isinstance(value, torch.Tensor):
            argument.setType(torch._C.TensorType.get())  # It may have been optional.
        elif name not in kept:
            constant = graph.insertConstant(value)
            first = next(iter(graph.nodes()))
            if first.outputsSize() != 1 or first.output().unique() != constant.unique():
                constant.node().moveBefore(first)
            argument.replaceAllUsesWith(constant)
            graph.eraseInput(position)
    torch._C._jit_pass_inline(graph)
    torch._C._jit_pass_peephole(graph)
    torch._C._jit_pass_constant_propagation(graph)
    return torch._C._create_function_from_graph("forward", graph), tuple(kept.values())


@contextlib.contextmanager
def nested_ones_traceable(model: Any) -> Iterator[None]:
    """Let the exporter's tracer into the scripts inside an eager model.

    It does not know their objects, but follows a call of a function.
    """
    with contextlib.ExitStack() as stack:
        for script in _outermost_scripts(model):
            if "forward" in script._c._method_names():
                attributes = vars(script)
                stack.callback(attributes.__setitem__, "forward", script.forward)
                attributes["forward"] = _Forward(script, script.forward)
        yield


class _Forward:
    def __init__(self, script: Any, method: Any) -> None:
        self._script, self._method = script, method
        self._called: list[Any] = []  # A trace points to its functions without owning them.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._method, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        trace = torch._C._get_tracing_state()
        found = None
        if trace is not None and not getattr(self._script, "training", False):
            torch._C._set_tracing_state(None)  # Freezing computes with the weights.
            try:
                found = with_defaults_built_in(self._script, args, kwargs)
            finally:
                torch._C._set_tracing_state(trace)
        if found is None:
            return self._method(*args, **kwargs)
        function, arguments = found
        self._called.append(function)
        return function(*arguments)


def _outermost_scripts(model: Any) -> list[Any]:
    if not isinstance(model, torch.nn.Module) or is_script(model):
        return []
    eager = [module for module in model.modules() if not is_script(module)]
    scripts = [child for module in eager for child in module.children() if is_script(child)]
    return list({id(script): script for script in scripts}.values())


def _bind(script: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
    """Return the value of every argument in order, or None if the call does not fit."""
    schema = getattr(getattr(script, "forward", script), "schema", None)
    if schema is None:
        return None
    declared = schema.arguments[isinstance(script, torch.jit.ScriptModule) :]
    names = [argument.name for argument in declared]
    if len(args) > len(names) or not set(kwargs) <= set(names[len(args) :]):
        return None
    values = {a.name: a.default_value for a in declared if a.has_default_value()}
    values.update(zip(names, args), **kwargs)
    return {name: values[name] for name in names} if len(values) == len(names) else None


def _graph_without_self(script: Any) -> Any:
    if isinstance(script, torch.jit.ScriptFunction):
        return script.graph.copy()
    with contextlib.ExitStack() as stack:
        for module in script.modules():
            if getattr(module, "training", False):
                stack.callback(setattr, module, "training", True)
                module.training = False
        frozen = torch._C._freeze_module(script._c)
    graph = frozen._get_method("forward").graph.copy()
    if next(iter(graph.inputs())).uses():
        return None
    graph.eraseInput(0)
    return graph
