"""Which of A's values each of B's stands for.

Names are only a hint: a fused node takes the name of its first part, and tools reuse numbers. Two
values that agree are a pair whatever they are called. Two that differ are a pair only if they come
from the same values and go to the same kind of node.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from ._flow import CARRIERS, Step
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
        for name, (_, shape) in a.values.types.items():
            self._by_shape[shape].append(name)

    def pair_all(self, fixed: dict[str, str], report: Callable[[int, int], object]) -> None:
        """`fixed` pairs the inputs and the outputs."""
        for name in self.b.feeds:
            if name in fixed:
                self._add(name, fixed[name], self.gap(self.b.values[name], fixed[name]))
        for step in self.b.flow.steps:
            report(step.index, len(self.b.flow.steps))
            for name in step.outputs:
                if name in self.b.values and fixed.get(name) in self.a.values:
                    got, other = self.b.values[name], fixed[name]
                    excess = self.tolerance.of_output(got, self.a.values[other]).excess
                    self._add(name, other, self.gap(got, other)._replace(excess=excess))
                elif name in self.b.values.types:
                    self._pair(name, step)

    def _add(self, name: str, other: str, gap: Gap) -> None:
        self.counterpart[name] = other
        self.gaps[name] = gap
        self.taken.add(other)

    def gap(self, got: Any, other: str) -> Gap:
        """How far `got` is from A's value `other`."""
        step, floor = self.a.flow.producer.get(other), 0.0
        if step and step.op in _CANCELLING:
            scales = (self.a.values.scales.get(name, 0.0) for name in step.inputs)
            floor = _OPERAND_SHARE * max(scales, default=0.0)
        return self.tolerance.of_inner(got, self.a.values[other], floor)

    def _pair(self, name: str, step: Step) -> None:
        got = self.b.values[name]
        gaps: dict[str, Gap] = {}

        def error(other: str) -> float:
            if other not in gaps:
                gaps[other] = self.gap(got, other)
            return gaps[other].rel_error

        def agrees(other: str) -> bool:
            types = (self.b.values.types[name][0], self.a.values.types[other][0])
            return error(other) <= max(ROUNDING.get(dtype, 0) for dtype in types)

        namesakes = [name] if name in self.a.values.types and name not in self.a.feeds else []
        # In a narrow type, a value that a node hardly changes agrees with its namesake by chance.
        found = next((other for other in namesakes if error(other) <= ROUNDING["float32"]), None)
        if found is None or (gaps[found].problem and not agrees(found)):
            found = self._choose(name, step, got, namesakes, error, agrees)
        if found is not None:
            self._add(name, found, gaps[found])

    def _choose(
        self,
        name: str,
        step: Step,
        got: Any,
        namesakes: list[str],
        error: Callable[[str], float],
        agrees: Callable[[str], bool],
    ) -> str | None:
        related = list(dict.fromkeys([*namesakes, *self._successors(name, step)]))
        near = self._nearest(got)
        equal = [other for other in dict.fromkeys([*related, *near]) if agrees(other)]
        uses = self.b.flow.uses(name)
        # A node that wrongly does nothing agrees with its own input, which is taken.
        fresh = [other for other in equal if other not in self.taken or step.op in CARRIERS]
        if fresh and (step.op not in CARRIERS or not namesakes or namesakes[0] in fresh):
            return min(fresh, key=lambda other: (not uses & self.a.flow.uses(other), error(other)))

        if not is_float(got) and (equal or got.size <= _FEW):
            related, near = namesakes, []
        plausible = [
            other
            for other in dict.fromkeys([*related, *near])
            if (other in namesakes or other not in self.taken)
            and uses & self.a.flow.uses(other)
            and self._has_same_origin(name, other, got, other in near)
        ]
        if plausible:
            return min(plausible, key=lambda other: error(other) / (4 if other == name else 1))
        return min(equal, key=error, default=None)

    def _successors(self, name: str, step: Step) -> Iterator[str]:
        """A's values that the same operator computes from the counterpart of an operand."""
        index = step.outputs.index(name)
        for operand in step.inputs:
            for user in self.a.flow.users.get(self.counterpart.get(operand, ""), ()):
                if user.op == step.op and index < len(user.outputs):
                    other = user.outputs[index]
                    if other in self.a.values.types and other not in self.taken:
                        yield other

    def _nearest(self, got: Any) -> list[str]:
        """The few of A's values whose sampled elements are most like those of `got`."""
        names = self._by_shape.get(got.shape)
        if not names:
            return []
        if got.shape not in self._sketches:
            self._sketches[got.shape] = np.array([_sketch(self.a.values[name]) for name in names])
        sketch = _sketch(got)
        apart = np.linalg.norm(self._sketches[got.shape] - sketch, axis=1)
        close = np.flatnonzero(apart <= _NEAR * np.linalg.norm(sketch))
        ranked = sorted(close, key=lambda i: (apart[i], names[i] in self.taken))
        return [names[i] for i in ranked[:3]]

    def _has_same_origin(self, name: str, other: str, got: Any, is_near: bool) -> bool:
        if other not in self.a.flow.producer:
            return False
        if is_near:
            return True
        ours = self.b.flow.region([name], self.counterpart.__contains__)
        theirs = self.a.flow.region([other], self.taken.__contains__)
        if {self.counterpart.get(value) for value in ours.boundary}.isdisjoint(theirs.boundary):
            return False
        ops = [[s.op for s in region.steps if s.op not in CARRIERS] for region in (ours, theirs)]
        if ops[0] == ops[1]:
            return True
        # After other nodes, another shape or order is more likely a layout than a fault.
        want = self.a.values[other]
        return got.shape == want.shape and not _is_rearranged(got, want)


def severity(gap: Gap) -> float:
    """The relative error, where any wrong integer or shape counts as the worst."""
    return INFINITE if gap.problem else gap.rel_error
