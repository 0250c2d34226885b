"""Capture a model again at the sizes for which its Python code goes another way."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

from onnxfix.torch._capturing._paths import Path, Sizes

_MOST_PATHS = 8
_MOST_FAILURES = 3
# Each further branch doubles the copies of the model that the file would hold.
_MOST_FORKS = 3
_MOST_COPIED_NODES = 4000
_RANDOM_SAMPLES = 200
_COMPARISONS = 12
_LARGEST_SIZE = 1 << 16


def explore(first: Path, names: Sequence[str], capture: Callable[[Sizes], Path]) -> list[Path]:
    """Return the paths that together serve the sizes, the default first.

    ``names`` has an entry for each dynamic axis, and axes of one name have one size. Many branches
    only skip a padding or a resize that would do nothing, so that a single path serves.
    """
    explorer = _Explorer(first, names, capture)
    forks = sum(len({first.outcome(d, s) for s in explorer.samples}) > 1 for d in first.decisions)
    most_copies = min(_MOST_PATHS, 1 + _MOST_COPIED_NODES // len(first.program.graph.nodes))
    while explorer.take_another(only_new_outcomes=True):
        while explorer.only_skips() and not explorer.general_path() and explorer.take_a_longer():
            pass
        is_too_many = forks > _MOST_FORKS or len(explorer.paths) > most_copies
        if is_too_many and explorer.is_hopeless():
            return [first]
    general = explorer.general_path()
    if general is not None:
        return [general]
    while len(explorer.paths) < most_copies and explorer.take_another(only_new_outcomes=False):
        pass
    count = len(explorer.paths)
    is_complete = count < most_copies or (count == most_copies and not explorer.left())
    return explorer.paths if is_complete else [first]


class _Explorer:
    def __init__(self, first: Path, names: Sequence[str], capture: Callable[[Sizes], Path]) -> None:
        self.paths = [first]
        self._names, self._capture = names, capture
        self._example = first.example
        self._refused: list[Sizes] = []
        self.samples = self._sample()

    def left(self) -> list[Sizes]:
        unseen = (s for s in self.samples if not any(path.is_taken(s) for path in self.paths))
        return [sizes for sizes in unseen if sizes not in self._refused]

    def take_another(self, only_new_outcomes: bool) -> bool:
        """Capture one more path. Return whether there was one."""
        seen = {(item.site, item.outcome) for path in self.paths for item in path.decisions}

        def novelty(sizes: Sizes) -> int:
            outcomes = {(d.site, p.outcome(d, sizes)) for p in self.paths for d in p.decisions}
            return len(outcomes - seen)

        while len(self.paths) < _MOST_PATHS and len(self._refused) < _MOST_FAILURES:
            options = [s for s in self.left() if novelty(s) or not only_new_outcomes]
            if not options:
                break
            sizes = min(options, key=lambda s: (self._risk(s), -novelty(s), self._distance(s)))
            if self._take(sizes):
                return True
        return False

    def take_a_longer(self) -> bool:
        """Capture a path that needs every step of the newest one, and so skips fewer."""
        if len(self.paths) >= _MOST_PATHS or len(self._refused) >= _MOST_FAILURES:
            return False
        newest = self.paths[-1]
        needed = newest.needed_steps(newest.example)
        options = [sizes for sizes in self.left() if newest.needed_steps(sizes) >= needed]
        return bool(options) and self._take(min(options, key=self._distance))

    def _take(self, sizes: Sizes) -> bool:
        try:
            path = self._capture(sizes)
        except Exception:  # The model does not take these sizes, or cannot be captured at them.
            path = None
        if path is None or not path.has_interface_of(self.paths[0]) or not path.is_taken(sizes):
            self._refused.append(sizes)
            return False
        self.paths.append(path)
        self.samples = list(dict.fromkeys([*self.samples, *self._sample()]))
        return True

    def only_skips(self) -> bool:
        return all(path.outline == self.paths[0].outline for path in self.paths)

    def general_path(self) -> Path | None:
        for path in self.paths:
            if all(self._serves(path, other) for other in self.paths if other is not path):
                return path
        return None

    def is_hopeless(self) -> bool:
        """Say whether the newest path differs from the first by more than skipped steps."""
        first, last = self.paths[0], self.paths[-1]
        if self.only_skips():
            return False
        return self.general_path() is None and not self._serves(first, last)

    def _serves(self, path: Path, other: Path) -> bool:
        region = sorted(filter(other.is_taken, self.samples))
        spread = region[:: math.ceil(len(region) / _COMPARISONS)] + region[-1:]
        return all(path.steps(sizes) == other.steps(sizes) for sizes in spread)

    def _risk(self, sizes: Sizes) -> int:
        """After a refusal, sizes that the operators are known to accept come first."""
        return len(self.paths[0].broken_guards(sizes)) if self._refused else 0

    def _distance(self, sizes: Sizes) -> float:
        """Smaller sizes count as further away, since models have minimums."""
        changes = [(new - old) / max(old, 1) for new, old in zip(sizes, self._example)]
        return sum(change if change > 0 else -8 * change for change in changes)

    def _sample(self) -> list[Sizes]:
        """Return sizes around the example's, and around the numbers in the conditions."""
        choices: dict[str, set[int]] = {}
        for path in self.paths:
            for decision in path.decisions:
                for symbol, name, size in zip(path.symbols, self._names, self._example):
                    if symbol in decision.condition.free_symbols:
                        nearby = _nearby(decision.condition, size, self._example)
                        choices.setdefault(name, set()).update(nearby)
        ordered = {name: sorted(sizes) for name, sizes in choices.items()}
        generator = random.Random(0)
        moves = [{}, *({name: size} for name, sizes in ordered.items() for size in sizes)]
        moves += [dict.fromkeys(ordered, size) for size in sorted(set().union(*choices.values()))]
        moves += [
            {name: generator.choice(sizes) for name, sizes in ordered.items()}
            for _ in range(_RANDOM_SAMPLES)
        ]
        samples = (tuple(map(move.get, self._names, self._example)) for move in moves)
        return list(dict.fromkeys(samples))


def _nearby(condition: Any, size: int, example: Sizes) -> set[int]:
    numbers = {abs(int(atom)) for atom in condition.atoms() if atom.is_Number and atom.is_finite}
    multiples = {(size // step + 1) * step for step in (8, 32, 128, *numbers) if step}
    products = {a * (b + extra) for a in numbers for b in numbers for extra in (0, 1)}
    anchors = {*numbers, *products, *multiples, *example, size // 2, size * 2, size * 4}
    sizes = {anchor + offset for anchor in anchors for offset in (-1, 0, 1)}
    # A size of 1 often has a shortcut of its own, which is not worth a second copy of the model.
    return {n for n in (*sizes, *range(size - 2, size + 9)) if 2 <= n <= _LARGEST_SIZE} | {size}
