"""Seeded inputs for a model of which only the interface is known."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._report import ValueInfo
from .._validation import CannotRun

# A dynamic size from its axis and its ordinal. Distinct sizes above 1 expose the most mistakes, so
# they come first; the rest suit strided networks, axes that must agree, and a batch that must be 1.
_SIZE_RULES: tuple[Callable[[int, int], int], ...] = (
    lambda axis, ordinal: 2 + ordinal,
    lambda axis, ordinal: 32 * (1 + ordinal % 3) if axis else 2,
    lambda axis, ordinal: 3,
    lambda axis, ordinal: 224 if axis else 2,
    lambda axis, ordinal: 32 if axis else 1,
)
# Integers are often indices, or masks that hide everything when zero. 1 suits most tables.
_LARGEST_INTEGERS = (7, 1)
_MAX_ELEMENTS = 1 << 26
_NUMPY_NAMES = {"string": "object"}


def common_inputs(before: Sequence[ValueInfo], after: Sequence[ValueInfo]) -> list[ValueInfo]:
    """The inputs that both models take: a size that either of them fixes is fixed."""
    inputs = []
    for old, new in zip(before, after):
        shape = new.shape
        if old.shape is not None and shape is not None:
            pairs = list(zip(old.shape, shape))
            if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs):
                raise CannotRun(f"the original does not take the new shape of '{new.name}'")
            shape = tuple(a if isinstance(a, int) else b for a, b in pairs)
        inputs.append(ValueInfo(new.name, new.dtype, shape))
    return inputs


def candidates(inputs: Sequence[ValueInfo]) -> Iterator[dict[str, Any]]:
    """Sets of inputs, the most telling first. The model decides which are valid."""
    dtypes = [_numpy_type(value) for value in inputs]
    has_integers = any(dtype.kind in "iu" for dtype in dtypes)
    tried: list[list[list[int]]] = []
    for rule in _SIZE_RULES:
        shapes = _shapes(inputs, rule)
        if shapes in tried or (tried and sum(map(math.prod, shapes)) > _MAX_ELEMENTS):
            continue
        tried.append(shapes)
        for largest in _LARGEST_INTEGERS if has_integers else (1,):
            random = np.random.default_rng(0)
            yield {
                value.name: _draw(random, dtype, shape, largest)
                for value, dtype, shape in zip(inputs, dtypes, shapes)
            }


def _numpy_type(value: ValueInfo) -> np.dtype[Any]:
    if value.dtype is None:
        raise CannotRun(f"the input '{value.name}' is not a tensor")
    try:
        return np.dtype(_NUMPY_NAMES.get(value.dtype, value.dtype))
    except TypeError:
        raise CannotRun(f"numpy has no {value.dtype} for the input '{value.name}'") from None


def _shapes(inputs: Sequence[ValueInfo], rule: Callable[[int, int], int]) -> list[list[int]]:
    chosen: dict[object, int] = {}
    shapes = []
    for value in inputs:
        if value.shape is None:
            raise CannotRun(f"the input '{value.name}' has no shape; give one with --input-shape")
        shape = []
        for axis, size in enumerate(value.shape):
            if isinstance(size, int):
                shape.append(size)
            else:
                key = (value.name, axis) if size in (None, "?") else size
                shape.append(chosen.setdefault(key, rule(axis, len(chosen))))
        shapes.append(shape)
    return shapes


def _draw(random: Any, dtype: np.dtype[Any], shape: list[int], largest: int) -> Any:
    if dtype.kind in "iu":
        numbers = random.integers(1, largest + 1, shape)
    elif dtype.kind == "b":
        numbers = random.random(shape) < 0.7
    elif dtype.kind == "O":
        numbers = random.choice(["a", "b", "c"], shape)
    else:
        numbers = random.standard_normal(shape)
    return np.asarray(numbers).astype(dtype)
