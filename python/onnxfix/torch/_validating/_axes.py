"""The dynamic axes of an export, and how their sizes depend on each other."""

from __future__ import annotations

import dataclasses
import itertools
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from onnxfix._model import Model
from onnxfix.torch import _interface, _trees, _versions
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._validating import _other_values

# By how much each root grows. A root is a name that the axes' sizes are written in.
Shift = Mapping[str, int]

_TERM = re.compile(r"([+-]?)(?:(\d+)\*)?(\w+)(?:\*(\d+))?")


@dataclasses.dataclass(frozen=True, eq=False)
class Axis:
    owner: str
    tensor: torch.Tensor
    index: int
    name: str
    # The roots of its size, with their factors: {"n": 2} for the name "2*n + 1".
    terms: Mapping[str, int]
    low: int = 1
    high: int = sys.maxsize

    @property
    def size(self) -> int:
        return self.tensor.shape[self.index]

    def shifted(self, shift: Shift) -> int:
        return self.size + sum(factor * shift.get(root, 0) for root, factor in self.terms.items())

    def __str__(self) -> str:
        return f"axis {self.index} ('{self.name}') of input '{self.owner}'"


def dynamic(request: Request, raw: RawExport, model: Model) -> list[Axis]:
    """Return the axes that the file leaves open, and those of inputs that it has dropped."""
    bounds = _bounds(request)
    declared = {info.name: info.shape or () for info in model.inputs}
    axes = []
    for owner, tensor, names in _named(request, raw, declared):
        for index, name in names.items():
            low, high = bounds.get(name, (1, sys.maxsize))
            axes.append(Axis(owner, tensor, index, name, _terms(name), low, high))
    return _with_totals(axes)


def fixed(raw: RawExport, model: Model) -> dict[tuple[str, int], str]:
    """Return a sentence for each axis of an input that should be dynamic and is not."""
    shapes = {info.name: info.shape or () for info in model.inputs}
    return {
        (owner, index % len(shape)): (
            f"axis {index} ('{name}') of input '{owner}' is fixed at {shape[index]}"
        )
        for owner, shape in shapes.items()
        for index, name in raw.dynamic_axes.get(owner, {}).items()
        if -len(shape) <= index < len(shape) and isinstance(shape[index], int)
    }


def unknown(request: Request, raw: RawExport, model: Model) -> list[str]:
    """Return a sentence for each key of ``dynamic_axes`` that names no value."""
    known = {info.name for info in (*model.inputs, *model.outputs)}
    known.update(request.weights(), request.option("input_names") or ())
    return [
        f"'{value}' is neither an input nor an output"
        for value, axes in raw.dynamic_axes.items()
        if axes and value not in known
    ]


def describe_sizes(axes: Sequence[Axis], shift: Shift) -> str:
    sizes = {axis.name: axis.shifted(shift) for axis in axes if axis.shifted(shift) != axis.size}
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def _named(
    request: Request, raw: RawExport, declared: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, torch.Tensor, dict[int, str]]]:
    seen = set()
    for owner, shape in declared.items():
        tensor = raw.feeds.get(owner)
        if isinstance(tensor, torch.Tensor) and tensor.dim() and len(shape) >= tensor.dim():
            seen.add(id(tensor))
            asked = {i % tensor.dim(): name for i, name in raw.dynamic_axes.get(owner, {}).items()}
            names = {
                index: asked.get(index) or size or f"{owner}_dim_{index}"
                for index, size in enumerate(shape[: tensor.dim()])
                if not isinstance(size, int)
            }
            yield owner, tensor, names
    if _versions.is_exported_program(request.model):
        return
    try:
        inputs = _interface.inputs(request)
    except ValueError:  # TorchScript ignores an axis that an input does not have.
        return
    for item in inputs:
        if id(item.tensor) not in seen and item.name not in declared:
            yield item.name, item.tensor, item.dynamic


def _with_totals(axes: list[Axis]) -> list[Axis]:
    """Keep a mask as long as two other inputs together, if it is so in the example.

    A decoder's mask covers its cache and its new tokens. transformers pads one that does not.
    """
    plain = {axis.name: axis for axis in axes if axis.index and axis.terms == {axis.name: 1}}
    masks = [axis for axis in plain.values() if _other_values.is_mask(axis.tensor)]
    for total in masks:
        parts = [axis for axis in plain.values() if axis.tensor is not total.tensor]
        for first, second in itertools.combinations(parts, 2):
            if first.tensor is not second.tensor and first.size + second.size == total.size:
                terms = {first.name: 1, second.name: 1}
                return [
                    dataclasses.replace(a, terms=terms) if a.name == total.name else a for a in axes
                ]
    return axes


def _terms(name: str) -> dict[str, int]:
    """Read a name such as "2*n" or "past + length". Any other name is a root of its own."""
    text = name.replace(" ", "")
    if not re.search(r"[*+]| - ", name) or _TERM.sub("", text):
        return {name: 1}
    terms: dict[str, int] = {}
    for sign, before, root, after in _TERM.findall(text):
        if not root.isdigit():
            terms[root] = terms.get(root, 0) + int(sign + (before or after or "1"))
    return {root: factor for root, factor in terms.items() if factor} or {name: 1}


def _bounds(request: Request) -> dict[str, tuple[int, int]]:
    """Return the limits of each Dim in ``dynamic_shapes``, by the name of its axes."""
    if _versions.is_exported_program(request.model):
        ranges = request.model.range_constraints.items()
        return {str(size): _limits(span.lower, span.upper) for size, span in ranges}
    if request.option("dynamic_shapes") is None:
        return {}
    kwargs = _interface.keyword_arguments(request)
    arguments = _trees.by_parameter(request.model, request.args, kwargs)
    bounds = {}
    for item, dims in zip(
        _interface.inputs(request), _interface._dims_by_tensor(request, arguments)
    ):
        for index, dim in dims.items() if isinstance(dims, Mapping) else enumerate(dims or ()):
            name = item.dynamic.get(index % item.tensor.dim())
            if name and hasattr(dim, "min"):
                bounds[name] = _limits(dim.min, dim.max)
    return bounds


def _limits(low: Any, high: Any) -> tuple[int, int]:
    is_bounded = high is not None and high < sys.maxsize
    return max(int(low or 1), 1), int(high) if is_bounded else sys.maxsize
