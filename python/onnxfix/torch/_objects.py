"""Arguments and results that hold tensors, but are no containers that torch knows.

A dataclass or a cache of keys and values stands for the tensors in it, in the order of its fields.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any

import torch


def fields(value: Any) -> list[tuple[str, torch.Tensor]] | None:
    """Return the object's tensors by their paths, or None if it is a constant."""
    if _attributes(value) is None:
        return None
    found = [(path, part) for path, part in _parts(value) if isinstance(part, torch.Tensor)]
    # A cache that is still empty is written to, so each run needs a copy of its own.
    return found if found or type(value).__name__.endswith("Cache") else None


def rebuilt(value: Any, tensors: Sequence[Any]) -> Any:
    """Return a copy of the object that holds ``tensors`` instead of its own."""
    kept = {id(part): part for _, part in _parts(value) if isinstance(part, torch.nn.Module)}
    new = {id(old): tensor for (_, old), tensor in zip(fields(value) or (), tensors)}
    return copy.deepcopy(value, {**kept, **new})


def _attributes(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, (torch.Tensor, ModuleType)) or callable(value):
        return None
    if type(value).__name__ in ("SymInt", "SymFloat", "SymBool"):  # They lead to torch's inputs.
        return None
    if dataclasses.is_dataclass(value):  # It may have slots.
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return getattr(value, "__dict__", None)


def _parts(value: Any, path: str = "", seen: set[int] | None = None) -> Iterator[tuple[str, Any]]:
    items: Any = value if isinstance(value, Mapping) else _attributes(value)
    if isinstance(value, (list, tuple)):
        items = dict(enumerate(value))
    seen = set() if seen is None else seen
    if items is None:
        yield path, value
    elif id(value) not in seen:
        seen.add(id(value))
        for key, item in items.items():
            yield from _parts(item, f"{path}_{key}" if path else str(key), seen)
