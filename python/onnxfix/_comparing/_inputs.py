"""Sets of inputs that two models both take: the user's, completed with generated ones."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from .._errors import OptionError
from .._model import Model, _value_infos
from .._report import ValueInfo
from .._validation import CannotRun, RunFailed
from ._arrays import numpy_type
from ._axes import Axes, Shapes
from ._drawing import INVERTED, STYLES, Recipe, draw
from ._given import checked_ranges, checked_shapes, read_given
from ._runner import Values
from ._sizes import SizeSearch
from ._survey import SWITCH, Survey, survey

_MOST_RUNS = 24  # for one set
_MOST_RUNS_WITH_NAN = 5
_MOST_ELEMENTS = 1 << 30  # even where the model or the user fixes the sizes
_SEQUENCE_LENGTH = 3


def input_sets(
    a: Model,
    b: Model,
    runs: Callable[[Values], Any],
    *,
    given: Any = None,
    shapes: Mapping[str, Any] | None = None,
    ranges: Mapping[str, Any] | None = None,
    seed: int = 0,
    count: int = 3,
) -> Iterator[Values]:
    """Yield one set for each that is given, or else up to `count` generated ones.

    `runs` returns the outputs of `a`, or raises RunFailed. Its last call before a generated set is
    yielded was on that set. Only `a` decides what is valid, since `b` is on trial.
    """
    if not isinstance(seed, (int, np.integer)) or seed < 0:
        raise OptionError(f"the seed must be a whole number from 0 up, not {seed!r}")
    generator = _Generator([a] if b is a else [a, b], runs, shapes or {}, ranges or {}, int(seed))
    sets = read_given(given, generator.declared, generator.sequences) if given is not None else []
    for number, known in enumerate(sets):
        yield generator.complete(known, number)

    failures = []
    count = 0 if sets else count if generator.required else 1
    for number in range(count):
        try:
            feeds = generator.complete({}, number)
        except _NoInputs as failure:
            failures.append(failure)
            # Only a switch makes the next search differ enough to be worth its runs.
            if len(failures) > number and (number or not generator.switches({}, 0)):
                raise failures[0] from None
        else:
            yield feeds
    if failures and len(failures) == count:
        raise failures[0]


class _NoInputs(CannotRun):
    """The model failed on all that was tried."""


class _Generator:
    def __init__(
        self,
        models: list[Model],
        runs: Callable[[Values], Any],
        shapes: Mapping[str, Any],
        ranges: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._models = models
        self._runs = runs
        self._seed = seed
        self._styles = list(STYLES)
        self._avoids_nan = True
        self._usages = [survey(model, {}, {}).inputs for model in models]
        self._interfaces = [model.inputs for model in models]
        self.required = list(dict.fromkeys(v.name for inputs in self._interfaces for v in inputs))
        self.sequences = {n for found in self._usages for n, u in found.items() if u.is_sequence}
        self.declared: dict[str, list[ValueInfo]] = {}
        for model in models:
            for value in _value_infos(model._summary()["inputs"]):
                self.declared.setdefault(value.name, []).append(value)
        self._shapes = checked_shapes(shapes, self.declared)
        self._ranges = checked_ranges(ranges, self.declared)

    def complete(self, known: Values, number: int) -> Values:
        if all(name in known for name in self.required):
            return known
        failure, with_nan = None, []
        for feeds, style in islice(self._candidates(known, number), _MOST_RUNS):
            try:
                outputs = self._runs(feeds)
            except RunFailed as error:
                failure = failure or error
            else:
                # NaN equals NaN, so it would hide every difference before it.
                if not self._avoids_nan or not _has_nan(outputs):
                    self._styles.sort(key=lambda other: other != style or style != INVERTED)
                    return feeds
                with_nan.append(feeds)
            if len(with_nan) == _MOST_RUNS_WITH_NAN:
                break
        if with_nan:
            self._avoids_nan = False
            self._runs(with_nan[0])
            return with_nan[0]
        raise _NoInputs(
            f"no generated inputs suit the model; give some with --inputs, or guide the search with"
            f" --input-shape and --input-range. At first, {failure or 'no sizes fit'}"
        )

    def switches(self, known: Values, number: int) -> dict[str, int]:
        """One-element inputs that choose a path take each value in turn."""
        chosen: dict[str, int] = {}
        for name, usage in self._usages[0].items():
            is_single = usage.shape is not None and all(size == 1 for size in usage.shape)
            is_switch = usage.roles & SWITCH or (usage.dtype == "bool" and usage.high >= 1)
            if not is_single or not is_switch or name in self._ranges:
                continue
            if name in known:
                chosen[name] = int(np.any(known[name]))
            elif name in self.required:
                # The first two sets are opposites, and the third mixes them.
                chosen[name] = (number + 1 + (len(chosen) if number > 1 else 0)) % 2
        return chosen

    def _candidates(self, known: Values, number: int) -> Iterator[tuple[Values, str]]:
        switches = self.switches(known, number)
        is_cached = all(value for name, value in switches.items() if "cache" in name.lower())
        search = SizeSearch(
            self._axes(known),
            lambda shapes: survey(self._models[0], shapes, switches),
            number,
            is_cached=is_cached,
        )
        for shapes, found in search.candidates():
            recipes = [self._recipe(name, found) for name in self.required if name not in known]
            for style in list(self._styles):
                if style != INVERTED or any(recipe.is_mask for recipe in recipes):
                    drawn = {r.name: self._draw(r, shapes, style, number) for r in recipes}
                    for name in switches.keys() & drawn.keys():
                        drawn[name] = np.full_like(drawn[name], switches[name])
                    yield {**drawn, **known}, style

    def _axes(self, known: Values) -> Axes:
        pinned = {name: shape for name, shape in self._shapes.items() if name in self.required}
        declared: list[list[ValueInfo]] = []
        for inputs, usages in zip(self._interfaces, self._usages):
            declared.append([])
            for value in inputs:
                usage = usages[value.name]
                if value.name in known:
                    pinned[value.name] = list(np.shape(known[value.name])) if value.dtype else []
                if value.dtype is None and value.name not in known:
                    if usage.dtype is None:
                        raise CannotRun(
                            f"the input '{value.name}' is neither a tensor nor a sequence of"
                            " tensors, so it cannot be generated"
                        )
                    shape = None if usage.shape is None else tuple(usage.shape)
                    declared[-1].append(ValueInfo(value.name, usage.dtype, shape))
                else:
                    declared[-1].append(value)
        return Axes(declared, pinned)

    def _recipe(self, name: str, found: Survey) -> Recipe:
        usages = [inputs[name] for inputs in (found.inputs, *self._usages[1:]) if name in inputs]
        dtype = numpy_type(usages[0].dtype or "", name)
        return Recipe(name, dtype, usages, self._ranges.get(name))

    def _draw(self, recipe: Recipe, shapes: Shapes, style: str, number: int) -> Any:
        shape = shapes[recipe.name]
        if math.prod(max(size, 1) for size in shape) > _MOST_ELEMENTS:
            raise CannotRun(f"the input '{recipe.name}' is too large to generate: {list(shape)}")
        # An input's numbers do not depend on which others there are.
        name = zlib.crc32(recipe.name.encode(errors="replace"))
        random = np.random.default_rng([self._seed, number, name])
        if recipe.name in self.sequences:
            return [draw(random, recipe, shape, style) for _ in range(_SEQUENCE_LENGTH)]
        return draw(random, recipe, shape, style)


def _has_nan(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_has_nan, value.values()))
    if isinstance(value, (list, tuple)):
        return any(map(_has_nan, value))
    is_float = isinstance(value, np.ndarray) and "float" in value.dtype.name
    return is_float and bool(np.isnan(value).any())
