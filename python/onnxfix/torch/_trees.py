"""Nested arguments and results, flattened in the order that both exporters use."""

from __future__ import annotations

import collections
import copy
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch import _objects


def children(tree: Any) -> list[tuple[Any, Any]] | None:
    """Return a container's keys and items, or None for a leaf."""
    if isinstance(tree, Mapping):
        return list(tree.items())
    if isinstance(tree, (list, tuple)):
        return list(zip(getattr(tree, "_fields", range(len(tree))), tree))
    registered = _pytree.SUPPORTED_NODES.get(type(tree))
    if registered is None:
        return _objects.fields(tree)
    with_keys = getattr(registered, "flatten_with_keys_fn", None)
    if with_keys is None:
        return list(enumerate(registered.flatten_fn(tree)[0]))
    return [(str(key), item) for key, item in with_keys(tree)[0]]


def named_leaves(tree: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each leaf with the name that torch.export gives it, such as ``masks_0``."""
    items = children(tree)
    if items is None:
        yield re.sub(r"\W+", "_", name).lower(), tree
    for key, item in items or ():
        yield from named_leaves(item, f"{name}_{str(key).strip('.[]')}")


def leaves(tree: Any) -> list[Any]:
    return [leaf for _, leaf in named_leaves(tree)]


def tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


def with_tensors(tree: Any, replace: Callable[[torch.Tensor], Any]) -> Any:
    """Return a tree of new containers, with ``replace(tensor)`` in place of each tensor."""
    if isinstance(tree, torch.Tensor):
        return replace(tree)
    registered = _pytree.SUPPORTED_NODES.get(type(tree))
    if registered is not None:
        items, context = registered.flatten_fn(tree)
        return registered.unflatten_fn([with_tensors(item, replace) for item in items], context)
    if isinstance(tree, (list, tuple)):
        items = [with_tensors(item, replace) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if isinstance(tree, Mapping):
        mapping: Any = copy.copy(tree) if isinstance(tree, (dict, collections.UserDict)) else {}
        for key, item in tree.items():
            mapping[key] = with_tensors(item, replace)
        return mapping
    fields = _objects.fields(tree)
    return tree if fields is None else _objects.rebuilt(tree, [replace(t) for _, t in fields])


def objects(tree: Any) -> list[Any]:
    """Return the parts that hold tensors in a way that torch does not know."""
    if isinstance(tree, (Mapping, list, tuple)) or type(tree) in _pytree.SUPPORTED_NODES:
        return [found for _, item in children(tree) or () for found in objects(item)]
    return [] if _objects.fields(tree) is None else [tree]


def with_distinct_tensors(tree: Any) -> Any:
    """Return the tree with a copy in place of each tensor that has occurred before."""
    seen: set[int] = set()

    def distinct(leaf: torch.Tensor) -> torch.Tensor:
        if id(leaf) in seen:
            return leaf.detach().clone().requires_grad_(leaf.requires_grad)
        seen.add(id(leaf))
        return leaf

    return with_tensors(tree, distinct)


def parameters(model: Any) -> list[inspect.Parameter]:
    """Return the parameters of the model's forward, as far as they can be learnt."""
    forward = getattr(model, "forward", model)
    if hasattr(forward, "schema"):
        names = [argument.name for argument in forward.schema.arguments if argument.name != "self"]
        return [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    try:
        return list(inspect.signature(forward).parameters.values())
    except (TypeError, ValueError):
        return [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]


def by_parameter(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return a call's arguments by name, in the order given. ``*args`` is a single tuple."""
    named: dict[str, Any] = {}
    for position, parameter in enumerate(parameters(model)[: len(args)]):
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            named[parameter.name] = args[position:]
            break
        named[parameter.name] = args[position]
    return {**named, **kwargs}


def in_signature_order(model: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    names = [parameter.name for parameter in parameters(model) if parameter.name in kwargs]
    return {**{name: kwargs[name] for name in names}, **kwargs}
