"""What the core finds out about a model's inputs, without running it."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .. import _core
from .._model import Model, _encode

# These follow analysis/ranges.h.
INDEX, WHOLE, DISTINCT, MASK, SWITCH = 1, 2, 4, 8, 16


class Usage(NamedTuple):
    """An input's type, or that of what it holds, and the numbers that its readers take."""

    dtype: str | None
    shape: list[int | None] | None
    is_sequence: int
    roles: int
    low: float
    high: float
    exact: list[int] | None


class Survey(NamedTuple):
    fits: bool  # whether inference finds nothing against the shapes
    progress: int  # nodes before the one that objects
    sizes: list[int]  # that meet at that node
    largest: float  # elements in the largest computed value
    inputs: dict[str, Usage]


def survey(
    model: Model, shapes: Mapping[str, Sequence[int]], switches: Mapping[str, int]
) -> Survey:
    trials = tuple(
        (_encode(name), array("q", shape).tobytes(), switches.get(name, -1))
        for name, shape in shapes.items()
    )
    fits, progress, sizes, largest, rows = model._call(_core.survey_inputs, model._handle, trials)
    return Survey(fits, progress, sizes, largest, {row[0]: Usage(*row[1:]) for row in rows})
