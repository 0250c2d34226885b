"""Send torch.onnx.export through onnxfix."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnxfix.torch import _versions
from onnxfix.torch._export import export
from onnxfix.torch._state import replaced

_OPTIONS = [
    parameter.name
    for parameter in inspect.signature(export).parameters.values()
    if parameter.kind is parameter.KEYWORD_ONLY
]

# The blocks that are open, oldest first, as (thread, options). Threads may leave in any order.
_blocks: dict[object, tuple[int, dict[str, Any]]] = {}
_installed = contextlib.ExitStack()
_lock = threading.Lock()


@contextlib.contextmanager
def patch(**options: Any) -> Iterator[None]:
    """Make ``torch.onnx.export`` call ``onnxfix.export``, for libraries that export themselves.

    ``options`` are those that ``onnxfix.export`` adds, such as ``validate="error"``. A block inside
    another one inherits the options that it does not give.
    """
    for name in options:
        if name not in _OPTIONS:
            raise TypeError(f"patch() has no option {name!r}; it takes {', '.join(_OPTIONS)}")
    block = object()
    with _lock:
        if not _blocks:
            _install()
        _blocks[block] = (threading.get_ident(), options)
    try:
        yield
    finally:
        with _lock:
            del _blocks[block]
            if not _blocks:
                _installed.close()


def _options_in_force() -> dict[str, Any] | None:
    """Return None where torch's own function is to run."""
    with _lock:
        blocks = list(_blocks.values())
    if not blocks or _versions.is_in_stock_export():
        return None
    # A thread without a block, such as a library's worker, follows the newest one.
    threads = [thread for thread, _ in blocks]
    leader = threading.get_ident() if threading.get_ident() in threads else threads[-1]
    return {k: v for thread, options in blocks if thread == leader for k, v in options.items()}


def _install() -> None:
    with contextlib.ExitStack() as stack:
        stock = _versions.ORIGINAL_EXPORT
        patched = _redirect(stack, stock, only_torchscript=False)
        # Another library's wrapper stays in place if it ends up here anyway.
        if torch.onnx.export is stock or stock.__code__ is not _trampoline.__code__:
            stack.enter_context(replaced(torch.onnx, "export", patched))
        older = getattr(_versions.torchscript_utils(), "export", stock)
        if older is not stock:
            _redirect(stack, older, only_torchscript=True)
        _installed.enter_context(stack.pop_all())


def _trampoline(*args: Any, _onnxfix_patched: Callable[..., Any], **kwargs: Any) -> Any:
    return _onnxfix_patched(*args, **kwargs)


def _redirect(stack: contextlib.ExitStack, function: Any, only_torchscript: bool) -> Any:
    """Return a stand-in, and make the function itself call it.

    Nothing else reaches a name that ``from torch.onnx import export`` has bound.
    """
    signature = inspect.signature(function)
    can_be_changed = isinstance(function, types.FunctionType) and not function.__closure__
    stock = function
    if can_be_changed:
        stock = types.FunctionType(function.__code__, function.__globals__, function.__name__)
        stock.__defaults__, stock.__kwdefaults__ = function.__defaults__, function.__kwdefaults__

    # Libraries inspect the signature to learn which arguments this torch takes.
    @functools.wraps(function)
    def patched(*args: Any, **kwargs: Any) -> Any:
        options = _options_in_force()
        if options is None:
            return stock(*args, **kwargs)
        if only_torchscript:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = (), _versions.accepted({**bound.arguments, "dynamo": False})
        return export(*args, **{**options, **kwargs})

    if can_be_changed:
        defaults = {**(function.__kwdefaults__ or {}), "_onnxfix_patched": patched}
        stack.enter_context(replaced(function, "__dict__", dict(vars(function))))
        function.__signature__ = signature
        stack.enter_context(replaced(function, "__kwdefaults__", defaults))
        stack.enter_context(replaced(function, "__code__", _trampoline.__code__))
    return patched
