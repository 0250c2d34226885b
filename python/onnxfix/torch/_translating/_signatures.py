"""Arguments of a PyTorch operator, in the one form that symbolics get them in."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from onnxfix.torch._translating._builder import ACTIVE, Builder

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


def in_order(schema: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """Line up what a symbolic passes on with the schema's arguments."""
    return [*args, *(kwargs[argument.name] for argument in schema.arguments[len(args) :])]


@contextlib.contextmanager
def building_with(g: Builder) -> Iterator[None]:
    """Let Python's operators on values add their nodes through ``g``."""
    token = ACTIVE.set(g)
    try:
        yield
    finally:
        ACTIVE.reset(token)


def changed(schema: Any, before: Sequence[Any], after: Sequence[Any]) -> dict[int, Any]:
    """Return the arguments that a rule has replaced, by position."""
    return {
        position: new
        for position, (argument, old, new) in enumerate(zip(schema.arguments, before, after))
        if argument.name not in _STORAGE_ARGUMENTS and (new != old or isinstance(old, complex))
    }


def call(symbolic: Callable[..., Any], g: Builder, schema: Any, values: Sequence[Any]) -> Any:
    """Call a symbolic with a value for every argument of the schema."""
    args, kwargs = [], {}
    for argument, given in zip(schema.arguments, values):
        value = None if argument.name in _STORAGE_ARGUMENTS else given
        if argument.kwarg_only:
            kwargs[argument.name] = value
        else:
            args.append(value)
    with building_with(g):
        return symbolic(g, *args, **kwargs)


def _is_out(argument: Any) -> bool:
    return bool(getattr(argument, "is_out", argument.name == "out"))
