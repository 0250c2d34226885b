"""What helps a model to train and stops an exporter: checkpointing, and constrained weights."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import torch

from onnxfix.torch import _weights
from onnxfix.torch._state import replaced

# These use operators that ONNX lacks. They depend on nothing but the module's own tensors, which
# cannot be known of a user's parametrization.
_PRECOMPUTED = {"_Orthogonal", "_SpectralNorm"}


@contextlib.contextmanager
def _overridden(owner: Any, name: str, value: object) -> Iterator[None]:
    """Give a class or a module an attribute that it inherits, unless it has its own."""
    is_inherited = name not in vars(owner)
    if is_inherited:
        setattr(owner, name, value)
    try:
        yield
    finally:
        if is_inherited:
            delattr(owner, name)


@contextlib.contextmanager
def checkpoints_traceable() -> Iterator[None]:
    """Trace through reentrant checkpoints, whose use of weights that are no arguments fails.

    Repositories that have a copy of their own keep torch's name for it.
    """
    with contextlib.ExitStack() as stack:
        for function in torch.autograd.Function.__subclasses__():
            if function.__name__ == "CheckpointFunction" and not hasattr(function, "symbolic"):
                stack.enter_context(_overridden(function, "apply", _direct_apply(function)))
        yield


def _direct_apply(function: Any) -> Any:
    stock = function.apply

    def apply(*args: Any, **kwargs: Any) -> Any:
        if not torch.jit.is_tracing():
            return stock(*args, **kwargs)
        return function.forward(torch.autograd.function.FunctionCtx(), *args, **kwargs)

    return staticmethod(apply)


@contextlib.contextmanager
def modes_settable(model: Any) -> Iterator[None]:
    """An ExportedProgram's module has its mode built in, and raises when one is set."""
    with contextlib.ExitStack() as stack:
        for module in model.modules() if isinstance(model, torch.nn.Module) else ():
            if "train" in vars(module) and type(module).__name__.startswith("GraphModule"):
                stack.enter_context(replaced(module, "train", lambda mode=True, m=module: m))
        yield


def constrained_weights(model: Any, to_eval: bool) -> dict[Any, torch.Tensor]:
    """Compute the weights of torch's own constraints, by the module that would compute them."""
    found = {}
    for chain in model.modules() if isinstance(model, torch.nn.Module) else ():
        if type(chain).__name__ != "ParametrizationList":
            continue
        kinds = [type(step) for step in chain]
        training = [module for module in chain.modules() if module.training]
        if (
            all(kind.__module__ == "torch.nn.utils.parametrizations" for kind in kinds)
            and any(kind.__name__ in _PRECOMPUTED for kind in kinds)
            and all(map(_weights.has_values, chain.parameters()))
            and (to_eval or not training)
        ):
            with contextlib.ExitStack() as stack, torch.no_grad():
                for module in training:
                    stack.callback(setattr, module, "training", True)
                    module.training = False
                found[chain] = chain().detach()
    return found


@contextlib.contextmanager
def as_constants(weights: dict[Any, torch.Tensor]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for chain, weight in weights.items():
            stack.enter_context(
                _overridden(chain, "forward", functools.partial(_known, chain, weight))
            )
        yield


def _known(chain: Any, weight: torch.Tensor) -> Any:
    original = next(chain.parameters())
    # Validation may have moved the model to another device or type.
    is_current = (original.device, original.dtype) == (weight.device, weight.dtype)
    return weight if is_current else type(chain).forward(chain)
