"""The search for sizes that a model takes. Inference rejects most wrong ones at little cost."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator

from ._axes import BATCH, DEPTH, LENGTH, PAST, SIDE, Axes, Shapes, Sizes, Symbol
from ._survey import Survey

# Where each kind of axis starts, for successive sets. Distinct sizes above 1 expose the most
# mistakes; odd sides show how strides round, and a batch of 1 shows a careless Squeeze.
_STARTS = (
    {BATCH: 2, LENGTH: 7, PAST: 5, SIDE: 128, DEPTH: 16},
    {BATCH: 1, LENGTH: 19, PAST: 11, SIDE: 139, DEPTH: 11},
    {BATCH: 3, LENGTH: 4, PAST: 9, SIDE: 128, DEPTH: 8},
)
_STEPS = {BATCH: 1, LENGTH: 1, PAST: 1, SIDE: 32, DEPTH: 4}
_MULTIPLES = (2, 8, 32, 64)
# For networks that need large pictures, or a second of sound.
_LARGE = (128, 224, 512, 1024, 16000)
_MOST_INPUT_ELEMENTS = 1 << 24
_MOST_VALUE_ELEMENTS = 1 << 26
_MOST_REPAIR_TRIALS = 100


class SizeSearch:
    """Finds the shapes of one set of inputs."""

    def __init__(
        self, axes: Axes, probe: Callable[[Shapes], Survey], number: int, *, is_cached: bool
    ) -> None:
        self._axes = axes
        self._probe = probe
        self._number = number
        self._is_cached = is_cached
        self._surveys: dict[tuple[tuple[int, ...], ...], Survey] = {}

    def candidates(self) -> Iterator[tuple[Shapes, Survey]]:
        """Shapes to try in a runtime, the most telling first."""
        offered: list[Shapes] = []
        for sizes, is_last_resort in self._proposals():
            shapes = self._axes.shapes(sizes)
            if shapes is None or shapes in offered:
                continue
            if self._axes.places and not is_last_resort and not self._is_promising(shapes):
                continue
            offered.append(shapes)
            yield shapes, self._survey(shapes)

    def _proposals(self) -> Iterator[tuple[Sizes, bool]]:
        start = self._start()
        tied = self._tied(start, self._axes.position)
        by_axis = self._tied(start, lambda symbol: self._axes.position(symbol)[0])
        bases = [start, tied, by_axis]
        if not self._is_cached and PAST in self._axes.kinds.values():
            bases.insert(0, self._with(start, {PAST: 0}))
        bases += [self._with(base, {BATCH: 1}) for base in bases]
        rounded = [self._rounded(base, m) for base in bases for m in (1, *_MULTIPLES)]
        large = [self._grown(base, least) for least in _LARGE for base in (start, bases[-1])]
        plain = [
            self._with(start, {LENGTH: 1}),
            *(self._with(bases[-1], dict.fromkeys((LENGTH, SIDE, DEPTH), n)) for n in (32, 224)),
            *(dict.fromkeys(start, size) for size in (2 + self._number, 2, 1)),
        ]
        first = len(_MULTIPLES) + 1
        for sizes in (*rounded[:first], large[0], *rounded[first:], *large[2:4]):
            yield sizes, False
        for base in (tied, start, self._grown(tied, 224)):
            yield self._repaired(base), False
        for sizes in (*plain, *large):
            yield sizes, False
        # Inference may be wrong about an operator, and the runtime's complaint is the one to show.
        yield plain[-1] if self._is_huge(self._axes.shapes(start) or {}) else start, True
        yield plain[-1], True

    def _start(self) -> Sizes:
        rounds, index = divmod(self._number, len(_STARTS))
        sizes: Sizes = {}
        kinds = list(self._axes.kinds.items())
        # The last set has its long axes first.
        for symbol, kind in kinds[::-1] if index == len(_STARTS) - 1 else kinds:
            size = _STARTS[index][kind] + rounds * _STEPS[kind]
            while size in sizes.values():
                size += _STEPS[kind]
            sizes[symbol] = size
        return sizes

    def _tied(self, sizes: Sizes, place: Callable[[Symbol], object]) -> Sizes:
        """Batches get one size, and so do other axes in the same place."""
        first: dict[object, int] = {}
        return {
            symbol: first.setdefault(
                BATCH if kind == BATCH else (kind, place(symbol)), sizes[symbol]
            )
            for symbol, kind in self._axes.kinds.items()
        }

    def _with(self, sizes: Sizes, by_kind: dict[str, int]) -> Sizes:
        return {s: by_kind.get(self._axes.kinds[s], size) for s, size in sizes.items()}

    def _rounded(self, sizes: Sizes, multiple: int, least: int = 0) -> Sizes:
        """Round up all but batches and caches. What was distinct stays so."""
        movable = [s for s in sizes if self._axes.kinds[s] not in (BATCH, PAST)]
        new: dict[int, int] = {}
        for size in sorted({sizes[symbol] for symbol in movable}):
            lowest = max(size, least, max(new.values(), default=0) + 1)
            new[size] = math.ceil(lowest / multiple) * multiple
        return {**sizes, **{symbol: new[sizes[symbol]] for symbol in movable}}

    def _grown(self, sizes: Sizes, least: int) -> Sizes:
        return self._rounded(sizes, 32, least)

    def _repaired(self, sizes: Sizes) -> Sizes:
        """Change one size at a time, as long as that gets inference further."""
        trials_left = _MOST_REPAIR_TRIALS
        while True:
            shapes = self._axes.shapes(sizes)
            if shapes is None or self._is_huge(shapes) or self._survey(shapes).fits:
                return sizes
            stuck = self._survey(shapes)
            for changed in self._changes(sizes, shapes, stuck):
                trial = self._axes.shapes(changed)
                if trial is None or self._is_huge(trial):
                    continue
                trials_left -= 1
                if trials_left < 0:
                    return sizes
                if self._survey(trial).progress > stuck.progress:
                    sizes = changed
                    break
            else:
                return sizes

    def _changes(self, sizes: Sizes, shapes: Shapes, stuck: Survey) -> Iterator[Sizes]:
        now = {
            symbol: sizes.get(symbol, shapes[places[0][0]][places[0][1]])
            for symbol, places in self._axes.places.items()
        }
        values = sorted(set(now.values()))
        pairs = list(itertools.combinations(values[:6], 2))
        related = [
            *(size * factor for size in values for factor in (2, 4, 8)),
            *(size // factor for size in values for factor in (2, 4, 8)),
            *(size for a, b in pairs for size in (a + b, b - a, a * b)),
            *(size + step for size in values for step in (1, -1)),
            *(math.ceil(size / factor) * factor for size in values for factor in (3, 5, 7, 14)),
        ]
        # Where two shapes meet, several axes may have to change at once.
        half = len(stuck.sizes) // 2
        left, right = stuck.sizes[:half], stuck.sizes[half:]
        for others in (dict(zip(right, left)), dict(zip(left, right))):
            moved = {s: others[size] for s, size in now.items() if others.get(size, 0) > 1}
            if any(now[symbol] != size for symbol, size in moved.items()):
                yield {**sizes, **moved}
        suspects = [symbol for symbol in now if now[symbol] in stuck.sizes] or list(now)
        # A size of 1 broadcasts, and so fits for the wrong reason.
        wanted = [size for size in (*sorted(stuck.sizes)[::-1], *values, *related) if size > 1]
        for size in dict.fromkeys((*wanted, 1)):
            for old in dict.fromkeys(now[symbol] for symbol in reversed(suspects)):
                group = [symbol for symbol in now if now[symbol] == old and old != size]
                if group:
                    yield {**sizes, **dict.fromkeys(group, size)}
                if 1 < len(group) <= 3:
                    yield from ({**sizes, symbol: size} for symbol in reversed(group))

    def _survey(self, shapes: Shapes) -> Survey:
        key = tuple(shapes.values())
        if key not in self._surveys:
            self._surveys[key] = self._probe(shapes)
        return self._surveys[key]

    def _is_huge(self, shapes: Shapes) -> bool:
        free = {name for places in self._axes.places.values() for name, _ in places}
        return sum(math.prod(shapes.get(name, ())) for name in free) > _MOST_INPUT_ELEMENTS

    def _is_promising(self, shapes: Shapes) -> bool:
        if self._is_huge(shapes):
            return False
        found = self._survey(shapes)
        return found.fits and found.largest <= _MOST_VALUE_ELEMENTS
