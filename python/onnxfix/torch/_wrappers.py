"""Models that are set up for speed: in parallel wrappers, compiled, or on an accelerator."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.utils import _pytree

from onnxfix.torch import _trees
from onnxfix.torch._state import replaced

_PARALLEL = (DataParallel, DistributedDataParallel)


def layers(model: Any) -> list[Any]:
    """Return the model and what it wraps, outermost first, as far as the wrappers add nothing."""
    found = [model]
    while (inner := _wrapped_by(found[-1])) is not None:
        found.append(inner)
    return found


def _wrapped_by(model: Any) -> Any:
    if not isinstance(model, torch.nn.Module) or model._forward_hooks or model._forward_pre_hooks:
        return None
    compiled = getattr(sys.modules.get("torch._dynamo.eval_frame"), "OptimizedModule", ())
    if isinstance(model, compiled):
        return model._orig_mod
    is_stock = any(isinstance(model, k) and type(model).forward is k.forward for k in _PARALLEL)
    return model.module if is_stock and "forward" not in vars(model) else None


def dynamo_takes(wrapped: list[Any], args: Any, kwargs: Any, options: Mapping[str, Any]) -> bool:
    """Say whether torch itself exports the outermost layer, and so names the inputs after it."""
    if any(isinstance(layer, DistributedDataParallel) for layer in wrapped):
        return False
    dynamic_shapes = options.get("dynamic_shapes")
    if hasattr(dynamic_shapes, "dynamic_shapes") or (
        dynamic_shapes is None and options.get("dynamic_axes")
    ):
        return not kwargs  # These suit any layer, but torch cannot apply them to **kwargs.
    arguments = _trees.by_parameter(wrapped[0], args, {})
    if kwargs:
        arguments["kwargs"] = kwargs
    if isinstance(dynamic_shapes, Mapping):
        return _describes(dynamic_shapes, arguments)
    return _describes(dynamic_shapes, tuple(arguments.values()))


def _describes(shapes: Any, tree: Any) -> bool:
    """Say whether ``dynamic_shapes`` is nested as the arguments are."""
    items = _trees.children(tree)
    if shapes is None:
        return True
    if isinstance(shapes, str) or not isinstance(shapes, (Mapping, Sequence)):
        return items is None and not isinstance(tree, torch.Tensor)
    given = dict(shapes) if isinstance(shapes, Mapping) else dict(enumerate(shapes))
    if items is None:
        return all(isinstance(axis, int) and not _trees.children(d) for axis, d in given.items())
    if isinstance(shapes, Mapping):
        return set(given) == {key for key, _ in items} and all(
            _describes(given[key], item) for key, item in items
        )
    return len(given) == len(items) and all(map(_describes, shapes, (item for _, item in items)))


def on_device_of(wrapper: Any, tree: Any) -> Any:
    """Move the tensors to the device of the wrapper's weights, as calling it does."""
    if not isinstance(wrapper, _PARALLEL) or not wrapper.device_ids:
        return tree
    weight = next(wrapper.parameters(), None)
    if weight is None:
        return tree
    device = weight.device  # Not device_ids[0]: validation runs the model on the CPU.
    return _pytree.tree_map(lambda x: x.to(device) if isinstance(x, torch.Tensor) else x, tree)


def is_on_accelerator(model: Any) -> bool:
    weights = (*model.parameters(), *model.buffers()) if isinstance(model, torch.nn.Module) else ()
    return any(weight.device.type != "cpu" for weight in weights)


def without_torch_folding() -> contextlib.AbstractContextManager[None]:
    """Leave constants to the core. TorchScript fails on a GPU's weight beside a CPU's constant."""
    return replaced(torch._C, "_jit_pass_onnx_constant_fold", lambda graph, weights, *_: weights)


@contextlib.contextmanager
def on_one_device(model: Any) -> Iterator[None]:
    """Make the parallel wrappers inside a model call their module, and nothing else.

    They would split the batch by its traced size, or wait for processes that are not exporting.
    """
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    wrappers = [module for module in modules if isinstance(module, _PARALLEL)]
    with contextlib.ExitStack() as stack:
        for kind in _PARALLEL:
            if any(isinstance(wrapper, kind) for wrapper in wrappers):
                # On the class, so that a subclass's own forward still runs.
                stack.enter_context(replaced(kind, "forward", _direct(kind.forward, wrappers)))
        yield


def _direct(stock: Any, wrappers: list[Any]) -> Any:
    @functools.wraps(stock)
    def forward(self: Any, *inputs: Any, **kwargs: Any) -> Any:
        if not any(self is wrapper for wrapper in wrappers):  # Another thread's model.
            return stock(self, *inputs, **kwargs)
        inputs, kwargs = on_device_of(self, (inputs, kwargs))
        return self.module(*inputs, **kwargs)

    return forward


class Holder(torch.nn.Module):
    """Gets a DataParallel that cannot be unwrapped past the TorchScript exporter's refusal."""

    def __init__(self, wrapper: DataParallel[Any]) -> None:
        super().__init__()
        self.wrapper = wrapper
        self.training = wrapper.training

    def forward(self, *inputs: Any) -> Any:
        return self.wrapper(*inputs)
