"""Keep a traced size live where it is given alone for all axes: ``max_pool1d(x, x.size(2))``.

The TorchScript tracer follows such a size inside a list, but freezes a bare one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.jit import _builtins

from onnxfix.torch._state import replaced

_MAX_POOL = ("", "kernel_size", "stride", "padding", "dilation")
_ADAPTIVE = ("", "output_size")
# The parameters that hold a size for each axis, at their positions.
_PARAMETERS = {
    "avg_pool{}d": ("", "kernel_size", "stride", "padding"),
    "max_pool{}d": _MAX_POOL,
    "max_pool{}d_with_indices": _MAX_POOL,
    "adaptive_avg_pool{}d": _ADAPTIVE,
    "adaptive_max_pool{}d": _ADAPTIVE,
    "conv{}d": ("", "", "", "stride", "padding", "dilation"),
    "conv_transpose{}d": ("", "", "", "stride", "padding", "output_padding", "", "dilation"),
}


def _is_traced_size(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and item.dim() == 0


def _listing(function: Any, parameters: tuple[str, ...], count: int) -> Callable[..., Any]:
    def listed(name: str, item: Any) -> Any:
        return [item] * count if name and name in parameters and _is_traced_size(item) else item

    def call(*args: Any, **kwargs: Any) -> Any:
        leading = map(listed, parameters, args)
        keywords = {name: listed(name, item) for name, item in kwargs.items()}
        return function(*leading, *args[len(parameters) :], **keywords)

    return call


def _stand_ins() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    for pattern, parameters in _PARAMETERS.items():
        for count in (1, 2, 3):
            for module in (torch, torch._C._nn, F):
                function = getattr(module, pattern.format(count), None)
                # The functions written in Python call these.
                if isinstance(function, type(torch.conv2d)):
                    yield module, pattern.format(count), _listing(function, parameters, count)

    # Two helpers of F that raise when a size is a tensor.
    with_default = F._list_with_default  # type: ignore[attr-defined]
    yield F, "_list_with_default", lambda n, sizes: n if _is_traced_size(n) else with_default(n, sizes)
    if hasattr(F, "_check_unpool_output_size"):
        yield F, "_check_unpool_output_size", lambda *_: None


@contextlib.contextmanager
def kept_live() -> Iterator[None]:
    operators = _builtins._get_builtin_table()  # type: ignore[no-untyped-call]
    with contextlib.ExitStack() as stack:
        for module, name, stand_in in _stand_ins():
            # A function that is scripted meanwhile must still see the operator.
            if operator := operators.get(id(getattr(module, name))):
                operators[id(stand_in)] = operator
                stack.callback(operators.pop, id(stand_in))
            stack.enter_context(replaced(module, name, stand_in))
        yield
