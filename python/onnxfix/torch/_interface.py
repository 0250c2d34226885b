"""The graph's inputs, and their dynamic axes in the notation of either exporter."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix.torch import _trees
from onnxfix.torch._request import Axes, Request
from onnxfix.torch._versions import DYNAMO


@dataclasses.dataclass
class Input:
    """A tensor among the example arguments."""

    name: str
    tensor: torch.Tensor
    dynamic: dict[int, str] = dataclasses.field(default_factory=dict)
    # Axes whose name in ``dynamic`` is made up.
    unnamed: set[int] = dataclasses.field(default_factory=set)
    # Axes marked Dim.AUTO, which an exporter is free to fix.
    optional: set[int] = dataclasses.field(default_factory=set)


def keyword_arguments(request: Request) -> dict[str, Any]:
    """Return the model's keyword arguments in the order in which they become inputs."""
    if request.first_choice == DYNAMO and not uses_dynamic_axes(request):
        return dict(request.kwargs)
    return _trees.in_signature_order(request.model, request.kwargs)


def uses_dynamic_axes(request: Request) -> bool:
    return request.option("dynamic_shapes") is None and request.option("dynamic_axes") is not None


def inputs(request: Request) -> list[Input]:
    """Return the tensors of the example, named as dynamo names them."""
    arguments = _trees.by_parameter(request.model, request.args, keyword_arguments(request))
    found = [
        Input(name, leaf)
        for parameter, argument in arguments.items()
        for name, leaf in _trees.named_leaves(argument, parameter)
        if isinstance(leaf, torch.Tensor)
    ]
    for item, name in zip(found, request.option("input_names") or ()):
        item.name = name
    if uses_dynamic_axes(request):
        axes = named_axes(request)
        for item in found:
            for axis, name in axes.get(item.name, {}).items():
                item.dynamic[_from_front(axis, item)] = name
    else:
        for item, dims in zip(found, _dims_by_tensor(request, arguments)):
            _apply_dims(item, dims)
    return found


def named_axes(request: Request) -> Axes:
    """Return ``dynamic_axes`` with the names that torch makes up for axes given as a list."""
    return {
        value: (
            dict(axes)
            if isinstance(axes, Mapping)
            else {axis: f"{value}_dynamic_axes_{i + 1}" for i, axis in enumerate(axes or ())}
        )
        for value, axes in (request.option("dynamic_axes") or {}).items()
    }


def required_axes(request: Request, found: Sequence[Input]) -> Axes:
    """Return the axes that the file must leave dynamic, by input or output."""
    required = named_axes(request) if uses_dynamic_axes(request) else {}
    for item in found:
        required[item.name] = {
            a: name for a, name in item.dynamic.items() if a not in item.optional
        }
    return required


def as_dynamic_shapes(request: Request, found: Sequence[Input]) -> Any:
    """Return the dynamic axes as torch.export takes them."""
    shapes = torch.export.ShapesCollection()
    auto = torch.export.Dim.AUTO
    required = getattr(torch.export.Dim, "DYNAMIC", auto)
    for item in found:
        shapes[item.tensor] = {a: auto if a in item.optional else required for a in item.dynamic}
    return shapes.dynamic_shapes(request.model, request.args, keyword_arguments(request))


def _from_front(axis: int, item: Input) -> int:
    rank = item.tensor.dim()
    if not -rank <= axis < rank:
        raise ValueError(f"input '{item.name}' has {rank} axes, so axis {axis} cannot be dynamic")
    return axis % rank


def _dims_by_tensor(request: Request, arguments: dict[str, Any]) -> Iterator[Any]:
    shapes = request.option("dynamic_shapes")
    if hasattr(shapes, "dynamic_shapes"):  # A ShapesCollection, or AdditionalInputs.
        shapes = shapes.dynamic_shapes(request.model, request.args, request.kwargs)
    declared = _trees.parameters(request.model)
    if isinstance(shapes, Mapping):
        for parameter in declared:
            if parameter.kind is parameter.VAR_KEYWORD:
                shapes = {**shapes, **(shapes.get(parameter.name) or {})}
    return _walk(arguments, shapes)


def _walk(tree: Any, shapes: Any) -> Iterator[Any]:
    if isinstance(tree, torch.Tensor):
        yield shapes
    for position, (key, item) in enumerate(_trees.children(tree) or ()):
        if isinstance(shapes, Mapping):
            yield from _walk(item, shapes.get(key))
        elif isinstance(shapes, Sequence) and position < len(shapes):
            yield from _walk(item, shapes[position])
        else:
            yield from _walk(item, None)


def _apply_dims(item: Input, dims: Any) -> None:
    for given_axis, dim in dims.items() if isinstance(dims, Mapping) else enumerate(dims or ()):
        hint = getattr(getattr(dim, "type", dim), "name", None)
        if dim is None or isinstance(dim, int) or hint == "STATIC":
            continue
        axis = _from_front(given_axis, item)
        name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
        item.dynamic[axis] = name or f"{item.name}_dim_{axis}"
        if not name:
            item.unnamed.add(axis)
        if hint == "AUTO":
            item.optional.add(axis)
