"""Seeded numbers that suit what a model does with an input."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ._survey import DISTINCT, INDEX, MASK, WHOLE, Usage

# The most telling first. Gentle numbers are small and positive, which suits uses that the core
# cannot follow. An inverted mask suits a model for which 1 means hidden.
WIDE, GENTLE, INVERTED = STYLES = ("wide", "gentle", "inverted")
_WORDS = ("a", "the", "model", "ONNX", "two words", "42")
_USUAL_INTEGERS = (1, 7)
_USUAL_SPAN = 2.0


class Recipe(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    usages: list[Usage]  # in each model that takes it
    bounds: tuple[float, float] | None  # the user's

    @property
    def roles(self) -> int:
        roles = 0
        for usage in self.usages:
            is_whole = (usage.dtype or "").startswith(("int", "uint", "bool"))
            roles |= usage.roles | (WHOLE if is_whole else 0)
        return roles

    @property
    def is_mask(self) -> bool:
        return not self.roles & INDEX and bool(self.roles & MASK or "mask" in self.name.lower())


def draw(random: np.random.Generator, recipe: Recipe, shape: tuple[int, ...], style: str) -> Any:
    return np.asarray(_numbers(random, recipe, shape, style)).reshape(shape).astype(recipe.dtype)


def _numbers(random: Any, recipe: Recipe, shape: tuple[int, ...], style: str) -> Any:
    if recipe.dtype.kind == "O":
        return random.choice(_WORDS, shape)
    if recipe.bounds:
        low, high = recipe.bounds
        if recipe.roles & WHOLE and math.ceil(low) <= high:
            return _whole(random, recipe, shape, math.ceil(low), math.floor(high))
        return random.uniform(low, high, shape)
    exact = recipe.usages[0].exact
    if exact and len(exact) == math.prod(shape):
        return exact
    if recipe.is_mask:
        return _mask(random, shape, style, "padding" in recipe.name.lower())

    # Only the first model bounds the numbers, or a table that the second cut short would hide.
    low, high = recipe.usages[0].low, recipe.usages[0].high
    if recipe.roles & WHOLE:
        return _whole(random, recipe, shape, *_whole_bounds(recipe, low, high, style))
    if math.isinf(low) and math.isinf(high):
        if style == GENTLE:
            return random.uniform(0.1, 1, shape)
        return random.standard_normal(
            shape, np.float64 if recipe.dtype.itemsize > 4 else np.float32
        )
    if math.isinf(low):
        low = high - _USUAL_SPAN
    return random.uniform(low, low + _USUAL_SPAN if math.isinf(high) else high, shape)


def _whole_bounds(recipe: Recipe, low: float, high: float, style: str) -> tuple[int, int]:
    if recipe.dtype.kind == "b":
        return (0, 0) if high < 1 else (0, 1)
    is_free = math.isinf(low) and math.isinf(high)
    if is_free and style != GENTLE and recipe.dtype.kind in "iu" and recipe.dtype.itemsize == 1:
        limits = np.iinfo(recipe.dtype)  # pixels, or quantized numbers
        return limits.min, limits.max
    if math.isinf(low):
        low = min(_USUAL_INTEGERS[0], high // 1) if math.isfinite(high) else _USUAL_INTEGERS[0]
    least = math.ceil(max(low, 0) if high >= 0 else low)
    if math.isinf(high):
        high = least + (1 if recipe.roles & INDEX else _USUAL_INTEGERS[1] - _USUAL_INTEGERS[0])
    most = max(least, math.floor(high))
    if style == GENTLE and not recipe.roles & DISTINCT:
        most = least
    return least, most


def _whole(random: Any, recipe: Recipe, shape: tuple[int, ...], low: int, high: int) -> Any:
    limits = (-(2**62), 2**62)
    if recipe.dtype.kind in "iu":
        limits = (np.iinfo(recipe.dtype).min, min(np.iinfo(recipe.dtype).max, limits[1]))
    elif recipe.dtype == np.float16:
        limits = (-65504, 65504)
    low, high = (min(max(bound, limits[0]), limits[1]) for bound in (low, high))
    count, span = math.prod(shape), high - low + 1
    if recipe.roles & DISTINCT and count:
        numbers = low + _distinct(random, shape, span)
    else:
        numbers = random.integers(low, high, count, endpoint=True)
        if recipe.roles & INDEX and count > 2:
            # A table that is cut short shows only at its ends.
            numbers[random.choice(count, 2, replace=False)] = low, high
    # A narrow float may round an index up, past the end of its table.
    stored = numbers.astype(recipe.dtype).astype(np.float64)
    return np.where(stored > high, low, numbers) if recipe.dtype.kind not in "iub" else numbers


def _distinct(random: Any, shape: tuple[int, ...], span: int) -> Any:
    count = math.prod(shape)
    if count <= span:
        return random.choice(span, count, replace=False)
    # Neighbours along any axis differ, for as long as the numbers last.
    return random.permutation(span)[sum(np.indices(shape, sparse=True)) % span]


def _mask(random: Any, shape: tuple[int, ...], style: str, is_padding: bool) -> Any:
    """Ones, and up to a third of each row but the first padded with zeros."""
    mask = np.ones(shape, bool)
    if shape and mask.size and style != GENTLE:
        rows = mask.reshape(-1, shape[-1])
        padding = random.integers(0, shape[-1] // 3, len(rows), endpoint=True)
        padding[0], padding[-1] = 0, shape[-1] // 3
        rows[:] = np.arange(shape[-1]) < shape[-1] - padding[:, None]
    return ~mask if is_padding != (style == INVERTED) else mask
