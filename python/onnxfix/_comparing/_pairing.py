"""Which of A's values each of B's stands for.

Names are only a hint: a fused node takes the name of its first part, and tools reuse numbers. Two
values that agree are a pair whatever they are called. Two that differ are a pair only if they come
from the same values and go to the same kind of node.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from ._flow import CARRIERS, Region, Step
from ._measuring import INFINITE, Gap, Tolerance, is_float
from ._side import Trace

# What one node's rounding may add, relative to the tensor's magnitude.
ROUNDING = {"float64": 1e-9, "float32": 2e-5, "float16": 4e-3, "bfloat16": 3e-2}
# The result of these may be far smaller than its operands, whose rounding errors it keeps.
_CANCELLING = {"Add", "AveragePool", "CumSum", "GlobalAveragePool", "Mean", "Sub", "Sum"}
_CANCELLING |= {"ReduceMean", "ReduceSum"}
_OPERAND_SHARE = 0.05
_SAMPLES = 128
_NEAR = 0.3  # Unrelated tensors are about 1 apart.
_FEW = 8  # Shapes and indices, which resemble each other by chance, have no more elements.

# The doubt that each finding casts on a pair, where one node more or less counts as 1.
_SAME_NAME, _SAME_READERS, _SAME_NEXT_WEIGHTS, _LOOKS_ALIKE = -0.5, -1.5, -1.2, -0.1
_SOME_OTHER_SOURCES, _OTHER_OPERATORS, _OTHER_USERS, _OTHER_SOURCES = 0.25, 0.6, 1.7, 9
_OTHER_NUMBERS_TOO = 0.5


@lru_cache(maxsize=256)
def _sampled(size: int) -> Any:
    return np.random.default_rng(0).integers(size, size=_SAMPLES)


def _sketch(array: Any) -> Any:
    if not array.size or not (is_float(array) or array.dtype.kind in "biu"):
        return np.zeros(_SAMPLES)
    sample = array.reshape(-1)[_sampled(array.size)].astype(float)
    return np.arcsinh(np.clip(np.nan_to_num(sample), -5e3, 1e30))  # Masks must not drown the rest.


def _is_rearranged(got: Any, want: Any) -> bool:
    """Whether two tensors that differ seem to hold the same numbers."""
    if got.size != want.size or not is_float(got) or not is_float(want):
        return False
    got, want = (np.sort(array.astype(np.float32), axis=None) for array in (got, want))
    return Tolerance().of_inner(got, want).rel_error < ROUNDING["float32"]


def _feeds_quantizer(trace: Trace, name: str) -> bool:
    return {step.op for step in trace.flow.users.get(name, ())} == {"QuantizeLinear"}


class Pairing:
    """`counterpart` maps B's names to A's, and `gaps` holds their errors by B's names."""

    def __init__(self, a: Trace, b: Trace, tolerance: Tolerance) -> None:
        self.a, self.b = a, b
        self.tolerance = tolerance
        self.counterpart: dict[str, str] = {}
        self.gaps: dict[str, Gap] = {}
        self.taken: set[str] = set()
        self._by_shape: dict[tuple[int, ...], list[str]] = defaultdict(list)
        self._sketches: dict[tuple[int, ...], Any] = {}
        self._own_sketches: dict[str, Any] = {}
        self._known: dict[tuple[str, str | None], Gap] = {}
        # Namesakes that have one operator, and then those that agree, less those that mislead.
        self._trust_in_names = sum(
            1 if step.op == a.flow.producer[name].op else -1
            for name, step in b.flow.producer.items()
            if name in a.flow.producer
        )

    def pair_all(self, fixed: dict[str, str], report: Callable[[int, int], object]) -> None:
        """`fixed` pairs the inputs and the outputs."""
        for name, (_, shape) in self.a.values.types.items():
            self._by_shape[shape].append(name)
        for name, other in fixed.items():
            if name in self.b.values and other in self.a.values:
                got = self.b.values[name]
                self._known[name, other] = gap = self.gap(got, other)
                if name in self.b.flow.outputs:
                    excess = self.tolerance.of_output(got, self.a.values[other]).excess
                    self._known[name, other] = gap._replace(excess=excess)
                if name in self.b.feeds:
                    self._add(name, other)
        steps = self.b.flow.steps
        # Values that agree go first, so that those that differ cannot take their places.
        for number, find in enumerate((self._find_equal, self._find_similar)):
            for step in steps:
                report(number * len(steps) + step.index, 2 * len(steps))
                for name in step.outputs:
                    twin = fixed.get(name)
                    if (name, twin) not in self._known:
                        is_open = name in self.b.values.types and name not in self.counterpart
                        twin = find(name, step) if is_open else None
                    if twin is not None:
                        self._add(name, twin)

    def _add(self, name: str, other: str) -> None:
        self.counterpart[name] = other
        self.gaps[name] = self._measured(name, other)
        self.taken.add(other)

    def gap(self, got: Any, other: str) -> Gap:
        """How far `got` is from A's value `other`."""
        step, floor = self.a.flow.producer.get(other), 0.0
        if step and step.op in _CANCELLING:
            scales = (self.a.values.scales.get(name, 0.0) for name in step.inputs)
            floor = _OPERAND_SHARE * max(scales, default=0.0)
        return self.tolerance.of_inner(got, self.a.values[other], floor)

    def _measured(self, name: str, other: str) -> Gap:
        if (name, other) not in self._known:
            self._known[name, other] = self.gap(self.b.values[name], other)
        return self._known[name, other]

    def _agree(self, name: str, other: str) -> bool:
        types = (self.b.values.types[name][0], self.a.values.types[other][0])
        return severity(self._measured(name, other)) <= max(ROUNDING.get(t, 0) for t in types)

    def _has_namesake(self, name: str) -> bool:
        return name in self.a.values.types and name not in self.a.feeds

    def _has_same_readers(self, name: str) -> bool:
        """Whether the nodes that read the name are the same in both, down to their other names."""
        ours, theirs = (
            {(s.op, s.inputs, s.constants) for s in trace.flow.users.get(name, ())}
            for trace in (self.b, self.a)
        )
        return bool(ours) and ours == theirs and self._has_namesake(name)

    def _meets_same_weights(self, name: str, other: str) -> bool:
        """Weights often keep their names where values do not."""
        ours, theirs = (
            {weight for step in trace.flow.users.get(value, ()) for weight in step.constants}
            for trace, value in ((self.b, name), (self.a, other))
        )
        return bool(ours) and ours == theirs

    def _find_equal(self, name: str, step: Step) -> str | None:
        namesakes = [name] if self._has_namesake(name) else []
        if namesakes and severity(self._measured(name, name)) <= ROUNDING["float32"]:
            self._trust_in_names += 1
            return name
        # Only those that look equal are read and measured.
        alike = self._nearest(name, 10 * ROUNDING.get(self.b.values.types[name][0], 0) + 1e-3)
        # A node that wrongly does nothing agrees with its own input, which is taken.
        may_share = step.op in CARRIERS and not namesakes
        candidates = dict.fromkeys([*namesakes, *self._successors(name, step), *alike])
        equal = [
            other
            for other in candidates
            if (other in alike or other == name or self.b.values.sizes[name] < 1024)
            and (may_share or other not in self.taken)
            and self._agree(name, other)
        ]
        if not equal:
            return None
        uses = self.b.flow.uses(name)

        def rank(other: str) -> tuple[bool, float]:
            error = self._measured(name, other).rel_error
            return not uses & self.a.flow.uses(other), error / (4 if other == name else 1)

        best = min(equal, key=rank)
        # A wrong node may give another of A's values by chance, as Less does that of Not(Greater).
        if best != name and self._has_same_readers(name) and rank(best)[0]:
            return None
        self._trust_in_names -= bool(namesakes) and best != name
        return best

    def _find_similar(self, name: str, step: Step) -> str | None:
        namesakes = [name] if self._has_namesake(name) and self._trust_in_names >= 0 else []
        near = self._nearest(name, _NEAR)
        candidates = [*self._successors(name, step), *near]
        dtype, shape = self.b.values.types[name]
        if "float" not in dtype:
            equal = next((other for other in near if self._agree(name, other)), None)
            if equal is not None or math.prod(shape) <= _FEW:
                candidates = []
        candidates = [*namesakes, *(other for other in candidates if other not in self.taken)]
        # B may have a node more, which then stands for the same value of A as its operand.
        if len(step.inputs) == 1 and "float" in dtype:
            readers = self.b.flow.users[step.inputs[0]]
            if len(readers) == 1 and self.counterpart.get(step.inputs[0]) in self.a.values.types:
                candidates.append(self.counterpart[step.inputs[0]])

        uses = self.b.flow.uses(name)
        doubts = {
            other: self._doubt(name, other, other in near)
            + _OTHER_USERS * (uses != self.a.flow.uses(other))
            + (_SAME_NAME + _SAME_READERS * self._has_same_readers(name)) * (other in namesakes)
            + _SAME_NEXT_WEIGHTS * self._meets_same_weights(name, other)
            for other in dict.fromkeys(candidates)
            if other in self.a.flow.producer
            and ("float" in dtype) == ("float" in self.a.values.types[other][0])
            and uses & self.a.flow.uses(other)
        }
        least = min(doubts.values(), default=INFINITE)
        if least == INFINITE:
            return next((other for other in near if self._agree(name, other)), None)
        likeliest = [other for other, doubt in doubts.items() if doubt == least]
        best = min(likeliest, key=lambda other: self._measured(name, other).rel_error)
        # A quantizer's range stands in for a Relu or Clip, so its input is not yet A's value.
        is_unclipped = _feeds_quantizer(self.b, name) and not _feeds_quantizer(self.a, best)
        return None if is_unclipped and self._measured(name, best).rel_error > _NEAR / 10 else best

    def _successors(self, name: str, step: Step) -> Iterator[str]:
        """A's values that one node computes from the counterpart of an operand."""
        index = step.outputs.index(name)
        for operand in step.inputs:
            for user in self.a.flow.users.get(self.counterpart.get(operand, ""), ()):
                is_alike = len(user.inputs) == len(step.inputs) and index < len(user.outputs)
                if is_alike and user.outputs[index] in self.a.values.types:
                    yield user.outputs[index]

    def _nearest(self, name: str, within: float) -> list[str]:
        """The few of A's values whose sampled elements are most like those of B's value."""
        shape = self.b.values.types[name][1]
        names = self._by_shape.get(shape)
        if not names:
            return []
        if shape not in self._sketches:
            self._sketches[shape] = np.array([_sketch(self.a.values[other]) for other in names])
        if name not in self._own_sketches:
            self._own_sketches[name] = _sketch(self.b.values[name])
        sketch = self._own_sketches[name]
        apart = np.linalg.norm(self._sketches[shape] - sketch, axis=1)
        close = np.flatnonzero(apart <= within * np.linalg.norm(sketch))
        ranked = sorted(close, key=lambda i: (apart[i], names[i] in self.taken))
        return [names[i] for i in ranked[:3]]

    def _leads_to(self, name: str, values: Iterable[str | None]) -> bool:
        """Whether A computes one of `values` from `name`."""
        flow, start = self.a.flow, self.a.flow.producer[name].index
        later = [v for v in values if v and v in flow.producer and flow.producer[v].index > start]
        return name in flow.region(later, lambda v: flow.producer[v].index <= start).boundary

    def _doubt(self, name: str, other: str, is_near: bool) -> float:
        """How unlike the nodes are that lead to two values. Infinite if they cannot be a pair."""
        ours = self.b.flow.region([name], self.counterpart.__contains__)
        sources = {self.counterpart.get(value) for value in ours.boundary}
        theirs = self.a.flow.region([other], self.taken.__contains__)
        if other in sources:
            theirs = Region([], [other])
        elif self._leads_to(other, sources):
            return INFINITE
        if sources.isdisjoint(theirs.boundary):
            return _OTHER_SOURCES if is_near else INFINITE
        sides = self.b.flow.essential(ours), self.a.flow.essential(theirs)
        ops = [[step.op for step in steps] for steps in sides]
        doubt = _SOME_OTHER_SOURCES * (sources != set(theirs.boundary)) + _LOOKS_ALIKE * is_near
        if ops[0] == ops[1]:
            return doubt
        if not is_near:
            # After other nodes, another shape or order is more likely a layout than a fault.
            got, want = self.b.values[name], self.a.values[other]
            if got.shape != want.shape or _is_rearranged(got, want):
                return INFINITE
            doubt += _OTHER_NUMBERS_TOO
        return doubt + _OTHER_OPERATORS + abs(len(ops[0]) - len(ops[1]))


def severity(gap: Gap) -> float:
    """The relative error, where any wrong integer or shape counts as the worst."""
    return INFINITE if gap.problem else gap.rel_error
