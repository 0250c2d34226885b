"""Arguments of a PyTorch operator, in the one form that symbolics get them in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from onnxfix.torch._builder import ACTIVE, Builder

# These say where and how a tensor is stored, which ONNX does not express.
_STORAGE_ARGUMENTS = ("device", "layout", "memory_format", "pin_memory")


def is_functional(schema: Any) -> bool:
    """Say whether an overload writes to none of its keyword arguments, as ``out=`` does."""
    return not any(
        argument.kwarg_only and base_type(argument).startswith("Tensor") and _is_out(argument)
        for argument in schema.arguments
    )


def base_type(argument: Any) -> str:
    """Return an argument's type without ``Optional``, such as ``int`` or ``List[int]``."""
    name = str(argument.type)
    return name[len("Optional[") : -1] if name.startswith("Optional[") else name


def call(symbolic: Callable[..., Any], g: Builder, schema: Any, values: Sequence[Any]) -> Any:
    """Call a symbolic with a value for every argument of the schema."""
    args, kwargs = [], {}
    for argument, given in zip(schema.arguments, values):
        value = None if argument.name in _STORAGE_ARGUMENTS else given
        if argument.kwarg_only:
            kwargs[argument.name] = value
        else:
            args.append(value)
    token = ACTIVE.set(g)
    try:
        return symbolic(g, *args, **kwargs)
    finally:
        ACTIVE.reset(token)


def _is_out(argument: Any) -> bool:
    return bool(getattr(argument, "is_out", argument.name == "out"))
