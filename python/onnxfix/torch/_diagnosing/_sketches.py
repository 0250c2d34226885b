"""A few hundred numbers that stand for a tensor, so that a whole run fits in memory."""

from __future__ import annotations

import collections
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A prime, so that no row or channel of a tensor falls into a single sum.
_LENGTH = 251
_ROWS_AT_ONCE = 4096
# What stands for NaN and infinity, beyond the compressed value of any mask.
_NAN, _INFINITY = 77.0, 70.0


class Sketch(NamedTuple):
    shape: tuple[int, ...]
    numbers: NDArray[Any]


@functools.cache
def _weights() -> NDArray[Any]:
    return np.random.default_rng(0).uniform(0.5, 1.5, (_ROWS_AT_ONCE, _LENGTH)).astype("f") * (
        np.random.default_rng(1).choice(np.array([-1, 1], "f"), (_ROWS_AT_ONCE, _LENGTH))
    )


def sketch(array: NDArray[Any]) -> Sketch:
    """Sum the elements with fixed random weights. Each element, and its position, counts."""
    flat = array.reshape(-1)
    sums = np.zeros(_LENGTH, np.float32)
    for start in range(0, flat.size, _ROWS_AT_ONCE * _LENGTH):
        with np.errstate(all="ignore"):
            # Compressed, or the -1e9 of an attention mask would hide all else.
            part = np.arcsinh(flat[start : start + _ROWS_AT_ONCE * _LENGTH].astype(np.float32))
        part = np.clip(np.where(np.isnan(part), _NAN, part), -_INFINITY, _NAN)
        rows = np.concatenate([part, np.zeros(-part.size % _LENGTH, "f")]).reshape(-1, _LENGTH)
        sums = np.roll(sums, 1) + (rows * _weights()[: len(rows)]).sum(axis=0)
    return Sketch(tuple(array.shape), sums)


class Values:
    """The sketches of a graph's values, by name."""

    def __init__(self) -> None:
        self._by_shape: dict[tuple[int, ...], dict[str, Any]] = collections.defaultdict(dict)
        self._stacked: dict[tuple[int, ...], NDArray[Any]] = {}

    def add(self, name: str, array: Any) -> None:
        if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
            self._by_shape[array.shape][name] = sketch(array).numbers
            self._stacked.pop(array.shape, None)

    def within(self, wanted: Sketch, limit: float) -> list[str]:
        """Return the values that differ from ``wanted`` by at most ``limit`` of its magnitude."""
        group = self._by_shape.get(wanted.shape)
        if not group:
            return []
        if wanted.shape not in self._stacked:
            self._stacked[wanted.shape] = np.stack(list(group.values()))
        distances = distance(self._stacked[wanted.shape], wanted.numbers)
        names = list(group)
        return [names[index] for index in np.flatnonzero(distances <= limit)]


def distance(numbers: NDArray[Any], wanted: NDArray[Any]) -> Any:
    return np.abs(numbers - wanted).max(axis=-1) / (float(np.abs(wanted).max()) + 1e-20)
