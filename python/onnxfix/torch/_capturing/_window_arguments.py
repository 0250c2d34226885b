"""Sizes as the arguments of pools and convolutions, for the TorchScript exporter.

Its tracer freezes a size that is given alone for all axes, as in ``max_pool1d(x, x.size(2))``,
and any size that is given to a convolution, as in ``groups=batch``.
"""

from __future__ import annotations

import contextlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch.jit import _builtins

from onnxfix.torch._state import replaced
from onnxfix.torch._translating._builder import Value
from onnxfix.torch._translating._traced_shapes import tensor_type

_MAX_POOL = ("", "kernel_size", "stride", "padding", "dilation")
_ADAPTIVE = ("", "output_size")
# The parameters that hold a size for each axis, at their positions.
_PARAMETERS = {
    "avg_pool{}d": ("", "kernel_size", "stride", "padding"),
    "max_pool{}d": _MAX_POOL,
    "max_pool{}d_with_indices": _MAX_POOL,
    "adaptive_avg_pool{}d": _ADAPTIVE,
    "adaptive_max_pool{}d": _ADAPTIVE,
}
_OPERANDS = ("input", "weight", "bias", "stride", "padding")
_CONVOLUTIONS = {
    "conv{}d": (*_OPERANDS, "dilation", "groups"),
    "conv_transpose{}d": (*_OPERANDS, "output_padding", "groups", "dilation"),
}
_DEFAULTS = {"stride": 1, "padding": 0, "dilation": 1, "output_padding": 0}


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


def _convolving(function: Any, parameters: tuple[str, ...], count: int) -> Callable[..., Any]:
    """Call the operators underneath, whose arguments the tracer does follow."""

    def call(*args: Any, **kwargs: Any) -> Any:
        given = {"bias": None, "groups": 1, **_DEFAULTS, **dict(zip(parameters, args)), **kwargs}
        stride, padding, dilation, extra = lists = [as_list(given[n], count) for n in _DEFAULTS]
        x, weight, bias, groups = (given[name] for name in ("input", "weight", "bias", "groups"))
        is_live = any(_is_traced_size(item) for items in (*lists, [groups]) for item in items)
        if not is_live or x.is_complex():
            return function(*args, **kwargs)
        if x.dim() == count + 1:
            return call(**{**given, "input": x.unsqueeze(0)}).squeeze(0)
        if isinstance(padding[0], str):
            return torch._convolution_mode(x, weight, bias, stride, padding[0], dilation, groups)
        geometry = (stride, padding, dilation, "output_padding" in parameters, extra, groups)
        return torch._convolution(x, weight, bias, *geometry, False, False, True, True)

    return call


def as_list(given: Any, count: int) -> list[Any]:
    items = list(given) if isinstance(given, (list, tuple)) else [given]
    return items * count if len(items) == 1 else items


def _stand_ins() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    for table, wrap in ((_PARAMETERS, _listing), (_CONVOLUTIONS, _convolving)):
        for pattern, count, module in itertools.product(table, (1, 2, 3), (torch, torch._C._nn, F)):
            function = getattr(module, pattern.format(count), None)
            if inspect.isbuiltin(function):  # The functions written in Python call these.
                yield module, pattern.format(count), wrap(function, table[pattern], count)

    # Helpers of F that raise when a size is a tensor.
    for count, name in enumerate(("_single", "_pair", "_triple"), 1):
        yield F, name, _listing(getattr(F, name), ("size",), count)
    with_default = F._list_with_default
    yield (
        F,
        "_list_with_default",
        lambda n, sizes: n if _is_traced_size(n) else with_default(n, sizes),
    )
    for check in ("_check_unpool_output_size", "assert_int_or_pair"):
        if hasattr(F, check):
            yield F, check, lambda *_: None


@contextlib.contextmanager
def standing_in(rows: Iterable[tuple[Any, str, Callable[..., Any]]]) -> Iterator[None]:
    """Replace functions of torch's modules, without a trace in its tables of them."""
    # Torch fills these on first use, and keeps them.
    operators = _builtins._get_builtin_table()
    torch.overrides.get_overridable_functions()
    with contextlib.ExitStack() as stack:
        for module, name, stand_in in rows:
            # A function that is scripted meanwhile must still see the operator.
            if operator := operators.get(id(getattr(module, name))):
                operators[id(stand_in)] = operator
                stack.callback(operators.pop, id(stand_in))
            stack.enter_context(replaced(module, name, stand_in))
        yield


def kept_live() -> contextlib.AbstractContextManager[None]:
    return standing_in(_stand_ins())


def fixed_size(size: Value) -> int | None:
    """Return a size that was read from a fixed axis of a tensor that also has dynamic ones.

    Torch leaves it a computed value, which would rule out the operators that want an attribute.
    """
    if not isinstance(size._handle, torch._C.Value) or size._handle.node().kind() != "onnx::Gather":
        return None
    source, axis = (operand.node() for operand in size._handle.node().inputs())
    if source.kind() != "onnx::Shape" or source.hasAttributes() or axis.kind() != "onnx::Constant":
        return None
    shape = tensor_type(source.input())[1]
    # A complete shape may be a copy of the traced one.
    return shape[int(axis.t("value"))] if shape and None in shape else None


def is_dynamic_axis(x: Value, axis: int) -> bool:
    """Say whether TorchScript knows a size to be that of a dynamic axis of an input."""

    def symbols(value: Any) -> list[int]:
        return value.type().symbolic_sizes() if tensor_type(value)[1] else []

    if not isinstance(x._handle, torch._C.Value) or len(symbols(x._handle)) != x.rank:
        return False
    symbol = symbols(x._handle)[axis]
    return symbol < 0 and any(symbol in symbols(item) for item in _inputs_behind(x._handle))


def _inputs_behind(value: Any) -> Iterator[Any]:
    """Yield the inputs of the value's block or, on torch 1.10, those that it is computed from."""
    if hasattr(value.node(), "owningBlock"):
        yield from value.node().owningBlock().inputs()
        return
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if item.unique() not in seen:
            seen.add(item.unique())
            pending += item.node().inputs()
            if item.node().kind() == "prim::Param":
                yield item
