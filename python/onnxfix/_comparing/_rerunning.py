"""Running B's nodes on A's values, which separates a node's own error from what it inherits."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Collection, Sequence

import numpy as np

from ._arrays import numpy_type
from ._flow import Region, Step
from ._measuring import Gap, is_float
from ._pairing import ROUNDING, Pairing, severity
from ._side import FAILURES, Values, converted

CLEAN = 2e-6  # A relative error that float32 cannot be expected to beat.
DOMINANT = 30  # An error that is this many times another makes the other negligible.
_QUANTIZED = ("Quantize", "Dequantize", "QLinear", "Integer", "NBits", "QGemm", "QAttention")
_QUANTIZATION = 0.15
# Rounding an operand may move a few results of these by a whole step.
_STEPPED = {"Ceil", "Floor", "Mod", "Round", "Sign"}
_FEW_FLIPS = 0.02


class Reruns:
    """`own` holds the error that each paired value has when its inputs are A's, by B's names."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing
        self.a, self.b = pairing.a, pairing.b
        self.own: dict[str, Gap] = {}
        self._noise = 0.0

    def region(self, names: Sequence[str], without: Collection[str] = ()) -> Region:
        """B's nodes between the nearest paired values and `names`."""

        def is_given(name: str) -> bool:
            is_tensor = name in self.b.values.types
            return is_tensor and name in self.pairing.counterpart and name not in without

        return self.b.flow.region(names, is_given)

    def feeds(self, boundary: Sequence[str]) -> Values:
        """A's values, under B's names and in B's types."""
        feeds = {}
        for name in boundary:
            other = self.pairing.counterpart.get(name)
            if other is None or name not in self.b.values.types:
                feeds[name] = self.b.values[name]
            else:
                dtype = numpy_type(self.b.values.types[name][0], name)
                feeds[name] = converted(self.a.values[other], dtype)
        return feeds

    def run(self, names: Sequence[str], without: Collection[str] = ()) -> Values:
        return self.b.side.run_part(self.feeds(self.region(names, without).boundary), names)

    def measure_all(self, report: Callable[[int, int], object]) -> None:
        gaps, regions = self.pairing.gaps, {}
        for step in self.b.flow.steps:
            names = self._paired(step)
            self.own.update({name: gaps[name] for name in names})
            if any(severity(gaps[name]) > CLEAN for name in names):
                region = self.region(names)
                if any(severity(gaps.get(name, Gap())) for name in region.boundary):
                    regions[step.index] = region
        steps = [self.b.flow.steps[index] for index in regions]
        for segment in self.b.segments(steps, lambda step: regions[step.index].steps):
            report(segment[0].index, len(self.b.flow.steps))
            # Nodes that do not feed each other can share a run, so a segment needs about three.
            batches: list[list[str]] = []
            batch_of: dict[str, int] = {}
            for step in segment:
                barred = {batch_of.get(name) for name in regions[step.index].boundary}
                number = min(set(range(len(batches) + 1)) - barred)
                if number == len(batches):
                    batches.append([])
                batches[number] += self._paired(step)
                batch_of.update(dict.fromkeys(step.outputs, number))
            for batch in batches:
                self._measure(batch)

        # A runtime may calculate in a narrower type than the model declares.
        errors = [gap.rel_error for name, gap in self.own.items() if self._is_float(name)]
        if len(errors) >= 4:
            self._noise = min(8 * statistics.median_low(errors), ROUNDING["bfloat16"])

    def _paired(self, step: Step) -> list[str]:
        return [name for name in step.outputs if name in self.pairing.counterpart]

    def _is_float(self, name: str) -> bool:
        return "float" in self.b.values.types.get(name, ("",))[0]

    def _measure(self, names: list[str]) -> None:
        try:
            results = self.run(names)
        except FAILURES:
            if len(names) > 1:
                self._measure(names[: len(names) // 2])
                self._measure(names[len(names) // 2 :])
            return
        for name in names:
            other = self.pairing.counterpart[name]
            gap = self.pairing.gap(results[name], other)
            if severity(gap) and self._is_rounding_flip(name, results[name], other):
                gap = Gap(gap.abs_error, CLEAN, 0.0)
            self.own[name] = gap

    def _is_rounding_flip(self, name: str, got: np.ndarray, other: str) -> bool:
        op = self.b.flow.producer[name].op
        if name not in self.b.values.types or (is_float(got) and op not in _STEPPED):
            return False
        want = self.a.values[other]
        if got.shape != want.shape or self.limit(name) <= ROUNDING["float32"]:
            return False
        return bool(np.mean(got != want) <= _FEW_FLIPS)

    def limit(self, name: str) -> float:
        """The largest error of B's value that the types around it can explain."""
        other = self.pairing.counterpart.get(name)
        regions = [(self.b, self.region([name]))]
        if other is not None:
            regions.append((self.a, self.a.flow.region([other], self.pairing.taken.__contains__)))
        limit = max(self._noise, ROUNDING["float64"])
        for trace, region in regions:
            for step in region.steps:
                weights, ops = trace.flow.weights(step)
                if any(word in op for op in (step.op, *ops) for word in _QUANTIZED):
                    return _QUANTIZATION
                types = [trace.flow.graph.value(weight).dtype for weight in weights]
                types += [trace.values.types.get(v, ("",))[0] for v in step.inputs + step.outputs]
                limit = max([limit, *(ROUNDING.get(dtype or "", 0) for dtype in types)])
        return limit

    def exceeds_rounding(self, name: str, gap: Gap) -> bool:
        if severity(gap) <= ROUNDING["float64"]:
            return False
        limit = self.limit(name)
        return (gap.rel_error if limit == _QUANTIZATION else severity(gap)) > limit

    def is_break(self, name: str) -> bool:
        return name in self.own and self.exceeds_rounding(name, self.own[name])

    def is_misread(self, name: str) -> bool:
        """Whether a break is only a value that means something else in B.

        Its users then break on A's value too, and stop breaking when they get B's.
        """
        readers = self.b.flow.users.get(name, ())
        users = [n for s in readers for n in self._paired(s) if severity(self.own[n]) > CLEAN]
        if name in self.b.flow.outputs or not users or not all(map(self.is_break, users)):
            return False
        try:
            results = self.run(users[:1], without=[name])
        except FAILURES:
            return False
        gap = self.pairing.gap(results[users[0]], self.pairing.counterpart[users[0]])
        is_cured = severity(gap) < min(self.own[n].rel_error for n in (name, users[0])) / DOMINANT
        if not is_cured and self.exceeds_rounding(users[0], gap):
            return False
        del self.pairing.counterpart[name], self.pairing.gaps[name], self.own[name]
        self.own[users[0]] = gap
        for user in users[1:]:
            self._measure([user])
        return True

    def effect(self, name: str, outputs: Sequence[str]) -> float:
        """The excess of A's `outputs` if B's error in `name` were the only one."""
        other = self.pairing.counterpart[name]
        try:
            wrong = self.run([name])[name]
            if other in outputs:
                return self.pairing.tolerance.of_output(wrong, self.a.values[other]).excess
            wrong = converted(wrong, getattr(self.a.values[other], "dtype", None))
            affected = {other}
            for step in self.a.flow.steps:
                if not affected.isdisjoint(step.inputs):
                    affected.update(step.outputs)
            outputs = [output for output in outputs if output in affected]
            if not outputs:
                return 0.0
            known = self.a.values.types
            region = self.a.flow.region(
                outputs, lambda value: value == other or (value in known and value not in affected)
            )
            feeds = {value: self.a.values[value] for value in region.boundary}
            results = self.a.side.run_part({**feeds, other: wrong}, outputs)
        except FAILURES:
            return float("inf")
        judge = self.pairing.tolerance.of_output
        return max(judge(results[output], self.a.values[output]).excess for output in outputs)
