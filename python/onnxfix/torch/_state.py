"""Put back whatever running a model, or hooking into torch, has changed."""

from __future__ import annotations

import collections
import contextlib
import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch

# Few models write to their parameters, and a copy of them all would double a large export's
# memory. Parameters are copied, smallest first, up to this many bytes.
_PARAMETER_BUDGET = 128 << 20
# Subclasses are left alone, since some refuse to be written to.
_CONTAINERS = (dict, collections.OrderedDict, list, set)

# By id. Exports take turns, so the blocks that share these are always nested.
_saved_parameters: dict[int, torch.Tensor] = {}


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextlib.contextmanager
def preserved(model: object, tensors: Iterable[torch.Tensor]) -> Iterator[None]:
    """Restore the model, the other tensors and the random generators on leaving.

    Inside another such block, parameters go back to what that one has saved.
    """
    modules = list(model.modules()) if isinstance(model, torch.nn.Module) else []
    with contextlib.ExitStack() as stack:
        _keep_random_state(stack)
        for module in modules:
            if hasattr(module, "training"):  # A frozen script has no mode.
                stack.callback(setattr, module, "training", module.training)
        # A lazy module's first run initialises it, which cannot be undone.
        modules = [module for module in modules if not _is_lazy(module)]
        for tensor in {id(t): t for t in (*tensors, *_writable_tensors(modules))}.values():
            if _holds_plain_data(tensor):
                stack.callback(_restore_tensor, tensor, _copy(tensor, stack))
        for module in modules:
            for container in (vars(module), *vars(module).values()):
                if type(container) in _CONTAINERS:
                    stack.callback(_restore_container, container, container.copy())
        yield


def _copy(tensor: torch.Tensor, stack: contextlib.ExitStack) -> torch.Tensor:
    if not isinstance(tensor, torch.nn.Parameter):
        return tensor.detach().clone()
    saved = _saved_parameters.get(id(tensor))
    if saved is None:
        saved = _saved_parameters[id(tensor)] = tensor.detach().clone()
        stack.callback(_saved_parameters.pop, id(tensor))
    # Something between the two blocks may have lent the model a tensor of another kind.
    is_alike = (saved.device, saved.dtype, saved.shape) == (
        tensor.device,
        tensor.dtype,
        tensor.shape,
    )
    return saved if is_alike else tensor.detach().clone()


def _keep_random_state(stack: contextlib.ExitStack) -> None:
    stack.callback(random.setstate, random.getstate())
    stack.callback(np.random.set_state, np.random.get_state())
    stack.callback(torch.set_rng_state, torch.get_rng_state())
    if torch.cuda.is_initialized():
        stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())


def _is_lazy(module: torch.nn.Module) -> bool:
    tensors = (*module.parameters(recurse=False), *module.buffers(recurse=False))
    return any(torch.nn.parameter.is_lazy(tensor) for tensor in tensors)


def _holds_plain_data(tensor: torch.Tensor) -> bool:
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not tensor.is_meta
        and not getattr(tensor, "is_nested", False)
    )


def _writable_tensors(modules: list[torch.nn.Module]) -> Iterator[torch.Tensor]:
    parameters: list[torch.Tensor] = []
    for module in modules:
        yield from module.buffers(recurse=False)
        yield from (value for value in vars(module).values() if isinstance(value, torch.Tensor))
        if getattr(module, "max_norm", None) is not None:  # An embedding that rescales itself.
            yield from module.parameters(recurse=False)
        parameters += module.parameters(recurse=False)
    budget = _PARAMETER_BUDGET
    for parameter in sorted(parameters, key=torch.Tensor.numel):
        budget -= parameter.numel() * parameter.element_size()
        if budget < 0:
            return
        yield parameter


def _restore_tensor(tensor: torch.Tensor, saved: torch.Tensor) -> None:
    # Through .data, so that a backward pass that is still to come sees no write.
    if tensor.shape != saved.shape or tensor.dtype != saved.dtype:
        tensor.data = saved
    elif not torch.equal(tensor, saved):
        both_nan = tensor.isnan() & saved.isnan()
        if ((tensor != saved) & ~both_nan).any():
            tensor.data.copy_(saved)


def _identities(container: Any) -> list[int]:
    values = container.values() if isinstance(container, dict) else ()
    return [id(item) for item in (*container, *values)]


def _restore_container(container: Any, saved: Any) -> None:
    if _identities(container) == _identities(saved):
        return
    if isinstance(container, list):
        container[:] = saved
    else:
        container.clear()
        container.update(saved)
