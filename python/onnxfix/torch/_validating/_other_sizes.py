"""Search for other sizes that the eager model accepts.

First come the moves: the smallest steps that it allows, such as 1 for a batch, 32 for the height of
a U-Net, or two axes that must grow together. The sizes to be tried are sums of their multiples.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from onnxfix.torch._validating._axes import Axis, Shift

# With more roots than this, as in a cache of many layers, those of one size move as one.
_MOST_SINGLE_ROOTS = 6
_USUAL_MULTIPLES = (2, 4, 8, 16, 32, 64)
# An input may have this many elements, or this many times the example's.
_FREE_ELEMENTS, _MOST_GROWTH = 1 << 16, 8


def total(shifts: Iterable[Shift]) -> Shift:
    summed: dict[str, int] = collections.defaultdict(int)
    for shift in shifts:
        for root, step in shift.items():
            summed[root] += step
    return {root: step for root, step in summed.items() if step}


def times(shift: Shift, count: int) -> Shift:
    return {root: step * count for root, step in shift.items() if count}


class Search:
    def __init__(
        self, axes: Sequence[Axis], accepts: Callable[[Shift], bool], patience: int
    ) -> None:
        """``accepts`` runs the eager model, and may refuse ``patience`` times."""
        self.axes = axes
        self.moves: list[Shift] = []
        self._accepts = accepts
        self._patience = patience
        self._answers: dict[frozenset[tuple[str, int]], bool] = {}
        self._sizes: dict[str, int] = {}
        for axis in sorted(axes, key=lambda axis: len(axis.terms)):
            for root, factor in axis.terms.items():
                self._sizes.setdefault(root, axis.size // abs(factor))
        self._leading = {root for axis in axes if axis.index == 0 for root in axis.terms}
        self._refused: set[str] = set()

    def nearest(self) -> Iterator[Shift]:
        """Yield sizes one step away, which turns even into odd where the model allows."""
        roots = list(self._sizes)
        ones: list[Shift] = [{root: 1} for root in roots]
        if self.is_accepted(self._apart(ones)):
            self.moves = ones
        else:
            self._find_moves(roots)
        for shift in (self._apart(self.moves), total(self.moves)):
            if self.is_accepted(shift):
                yield shift
                return
        yield from self.moves

    def smaller(self) -> Iterator[Shift]:
        """Yield about half the sizes, with a batch of one."""
        shifts = []
        for move in self.moves:
            root, step = next(iter(move.items()))
            size = self._sizes[root]
            goal = 1 if root in self._leading else max(size // 2, 2)
            shifts.append(self._clipped(move, -int(max(size - goal, 0) / step)))
        return self._together(shifts)

    def larger(self) -> Iterator[Shift]:
        """Yield about twice the sizes. One that was no round number becomes one."""
        shifts = []
        for position, move in enumerate(reversed(self.moves)):
            root, step = next(iter(move.items()))
            size = self._sizes[root]
            goal = 2 * size + 2 * abs(step) * (position % 3)
            if size % 8 and root not in self._leading:
                goal += -goal % 8
            shifts.append(self._clipped(move, int(max(goal - size, 2) / step)))
        return self._together(shifts)

    def upright(self) -> Iterator[Shift]:
        """Yield sizes at which the shorter of an image's sides, or of two inputs, is the longer."""
        unequal = [(a, b) for a, b in itertools.combinations(self.axes, 2) if a.size != b.size]
        pairs = [(a, b) for a, b in unequal if a.index > 0 and a.tensor is b.tensor]
        pairs += [(a, b) for a, b in unequal if a.index == b.index]
        if not pairs:
            return
        sides = pairs[0]
        short, long = sorted(sides, key=lambda axis: axis.size)
        for move in self.moves:
            step = short.shifted(move) - short.size
            if step > 0 and long.shifted(move) == long.size:
                shift = times(move, (long.size * 5 // 4 - short.size) // step + 1)
                if self.is_accepted(shift):
                    yield shift
                return

    def stuck(self) -> list[Axis]:
        """Return the axes at whose every other size that was tried the model refused to run."""
        roots = self._refused.difference(*self.moves) if self._patience > 0 else set()
        return [axis for axis in self.axes if roots.issuperset(axis.terms)]

    def is_allowed(self, shift: Shift) -> bool:
        """Say whether the sizes are new, and within the limits that the user gave."""
        moved = [axis for axis in self.axes if axis.shifted(shift) != axis.size]
        return bool(moved) and all(axis.low <= axis.shifted(shift) <= axis.high for axis in moved)

    def is_accepted(self, shift: Shift, any_cost: bool = False) -> bool:
        key = frozenset(shift.items())
        if key not in self._answers:
            is_affordable = any_cost or self._is_affordable(shift)
            if self._patience <= 0 or not self.is_allowed(shift) or not is_affordable:
                return False
            self._answers[key] = self._accepts(shift)
            if not self._answers[key]:
                self._patience -= 1
                self._refused.update(shift)
        return self._answers[key]

    def _is_affordable(self, shift: Shift) -> bool:
        growth: dict[int, float] = collections.defaultdict(lambda: 1.0)
        for axis in self.axes:
            growth[id(axis.tensor)] *= axis.shifted(shift) / max(axis.size, 1)
        return all(
            growth[id(axis.tensor)] <= max(_MOST_GROWTH, _FREE_ELEMENTS / (axis.tensor.numel() + 1))
            for axis in self.axes
        )

    def _apart(self, moves: Sequence[Shift]) -> Shift:
        """Make each move an odd number of times, so that sizes that were equal no longer are."""
        seen: collections.Counter[int] = collections.Counter()
        shifts = []
        for move in moves:
            size = self._sizes[next(iter(move))]
            shifts.append(times(move, 1 + 2 * (seen[size] % 3)))
            seen[size] += 1
        return total(shifts)

    def _find_moves(self, roots: list[str]) -> None:
        classes: dict[tuple[int, bool], list[str]] = collections.defaultdict(list)
        for root in roots:
            classes[self._sizes[root], root in self._leading].append(root)
        alike = list(classes.values())
        singles = [[root] for root in roots] if len(roots) <= _MOST_SINGLE_ROOTS else []
        pairs = [first + second for first, second in itertools.combinations(alike, 2)]
        # Axes of size 1 go together first: alone, one would pass by broadcasting the others.
        ones = [group for group in alike if self._sizes[group[0]] == 1]

        for group in (*ones, *singles, *alike):
            if self._unmoved(group) == group:
                self._add_first(dict.fromkeys(group, step) for step in (1, -1))
        for group in pairs:
            if self._unmoved(group):
                self._add_first([dict.fromkeys(group, 1)])
        for group in (roots, *alike, *singles):
            left = self._unmoved(group)
            if left and self._add_first(self._strides(left)):
                self._split_last_move()

    def _unmoved(self, group: list[str]) -> list[str]:
        return [root for root in group if not any(root in move for move in self.moves)]

    def _add_first(self, shifts: Iterable[Shift]) -> bool:
        found = next(filter(self.is_accepted, shifts), None)
        if found is not None:
            self.moves.append(found)
        return found is not None

    def _split_last_move(self) -> None:
        first, *rest = self.moves[-1].items()
        if rest and self.is_accepted(dict([first])):
            self.moves[-1:] = [dict([first]), dict(rest)]

    def _strides(self, group: list[str]) -> Iterator[Shift]:
        """Yield steps for sizes that must be multiples of something, the likeliest first."""
        sizes = {root: self._sizes[root] for root in group}
        common = math.gcd(*sizes.values()) or 1
        divisors = [step for step in range(2, 65) if common % step == 0]
        for step in dict.fromkeys((*divisors[:8], *divisors[-1:], *_USUAL_MULTIPLES)):
            yield dict.fromkeys(group, step)
        yield {root: size // common for root, size in sizes.items()}
        for step in divisors[::-1][:3]:
            yield dict.fromkeys(group, -step)
        yield sizes
        yield times(sizes, 3)  # Four times a square number is one again.

    def _clipped(self, move: Shift, count: int) -> Shift:
        """Return the move ``count`` times, or as often as the limits allow."""
        while count and not self.is_allowed(times(move, count)):
            count -= 1 if count > 0 else -1
        return times(move, count)

    def _together(self, shifts: Sequence[Shift]) -> Iterator[Shift]:
        """Yield the sum of as many of the shifts as the model accepts."""
        kept = total(shifts)
        if not self.is_accepted(kept):
            kept = {}
            for shift in shifts[:_MOST_SINGLE_ROOTS]:
                if self.is_accepted(total([kept, shift])):
                    kept = total([kept, shift])
        if kept:
            yield kept
