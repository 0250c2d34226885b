"""Finding the first value that diverges, on one set of inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from .._errors import ValidationError
from ._causes import causes
from ._flow import Region, Step
from ._measuring import Gap, Tolerance, layout_of, unlike
from ._pairing import Pairing, severity
from ._rerunning import CLEAN, DOMINANT, Reruns
from ._results import Divergence, Row
from ._runner import quoted
from ._side import FAILURES, Progress, Trace, Values
from ._ties import is_tie

_MOST_SUSPECTS = 4  # of the earliest, and as many of the largest; each costs two runs


def last_where(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """Bisect for the last number that `holds`, given that `low` does and `high` does not."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


class Locator:
    """Its methods return a Divergence, and add what else they learn to `details` and `notes`."""

    def __init__(self, a: Trace, b: Trace, tolerance: Tolerance, progress: Progress) -> None:
        self.a, self.b = a, b
        self.pairing = Pairing(a, b, tolerance)
        self.reruns = Reruns(self.pairing)
        self.details: list[str] = []
        self.notes: list[str] = []
        self.target: str | None = None  # B's value that a reproduction should compute
        self.start: int | None = None  # and B's step from which it should, if that is known
        self._progress = progress

    def _stage(self, name: str) -> Callable[[int, int], object]:
        return lambda done, total: self._progress(name, done, total)

    def trace(self, fixed: dict[str, str]) -> None:
        self.a.run(self._stage("tracing A"))
        self.b.run(self._stage("tracing B"))
        self.pairing.pair_all(fixed, self._stage("comparing values"))

    def row(self, name: str, gap: Gap | None = None) -> Row:
        """The row of B's value `name`, which has a counterpart."""
        other = self.pairing.counterpart[name]
        origin = self.b.flow.producer[name].origin()
        if other in self.a.flow.producer:
            known = self.a.flow.producer[other].origin()
            origin = {**known, **{k: known[k] or origin[k] for k in ("module", "source")}}
        dtype, shape = self.a.values.types.get(other, (None, None))
        errors = (gap or self.pairing.gaps[name])._asdict()
        return Row(other, **origin, dtype=dtype, shape=shape, name_in_b=name, **errors)

    def rows(self) -> list[Row]:
        chosen: dict[str, str] = {}
        for name in self.b.flow.producer:
            other = self.pairing.counterpart.get(name, "")
            if other in self.a.flow.producer and chosen.get(other) != other:
                chosen[other] = name
        return sorted(map(self.row, chosen.values()), key=lambda row: row.position)

    def _divergence(self, kind: str, row: Row, region: Region, **more: Any) -> Divergence:
        after = dict.fromkeys(self.pairing.counterpart.get(n, n) for n in region.boundary)
        nodes = tuple(step.label for step in region.steps)
        return Divergence(**asdict(row), kind=kind, nodes=nodes, after=tuple(after), **more)

    def _carriers(self, values: list[str]) -> list[str]:
        """The paired values whose errors reach `values`, in graph order."""
        gaps = self.pairing.gaps

        def is_clean(name: str) -> bool:
            return name in gaps and severity(gaps[name]) <= CLEAN and gaps[name].excess <= 1

        steps = self.b.flow.region(values, is_clean).steps
        read = {name for step in steps for name in step.inputs}.union(values)
        paired = (name for step in steps for name in step.outputs if name in gaps and name in read)
        return [name for name in paired if name in values or not is_clean(name)]

    def explain_outputs(self, outputs: list[str], excess: float, tiny: bool) -> Divergence | None:
        """Account for B's `outputs`, which differ. None means that they do so innocently.

        `tiny` outputs differ only because the tolerance was scaled down to their magnitude.
        """
        self.reruns.measure_all(self._stage("rerunning B's nodes on A's values"))
        carriers = self._carriers(outputs)
        gaps, own = self.pairing.gaps, self.reruns.own
        ties = [name for name in carriers if gaps[name].problem and is_tie(self.pairing, name)]
        suspects = [name for name in carriers if name not in ties and self.reruns.is_break(name)]
        if ties and self._all_follow_from(ties, carriers, outputs):
            suspects = [name for name in suspects if own[name].excess > 1]
            if not suspects:
                where = quoted([self.pairing.counterpart[name] for name in ties])
                self.notes.append(f"The models break a tie differently in {where}.")
                return None
        if tiny and not suspects and all(severity(own[name]) < 10 * CLEAN for name in carriers):
            self.notes.append("Outputs that cancel to nearly zero differ only by rounding.")
            return None

        culprit = self._culprit(suspects, carriers, outputs, excess)
        if culprit is None:
            return self._drift([name for name in carriers if name in gaps], outputs)
        earlier = list(own)[: list(own).index(culprit)]
        masked = [name for name in earlier if own[name].excess > 1 and self.reruns.is_break(name)]
        if masked:
            names = quoted([self.pairing.counterpart[name] for name in masked], 3)
            self.notes.append(f"Earlier differences do not account for the outputs: {names}.")
        return self._break(culprit)

    def _all_follow_from(self, ties: list[str], carriers: list[str], outputs: list[str]) -> bool:
        after = set(ties)
        for step in self.b.flow.steps:
            if not after.isdisjoint(step.inputs):
                after.update(step.outputs)
        large = [name for name in carriers if self.pairing.gaps[name].excess > 1]
        return after.issuperset([*outputs, *large])

    def _culprit(
        self, suspects: list[str], carriers: list[str], outputs: list[str], excess: float
    ) -> str | None:
        """The first break that would spoil the outputs by itself."""
        own = self.reruns.own
        largest = sorted(suspects, key=lambda name: -severity(own[name]))[:_MOST_SUSPECTS]
        expected = [self.pairing.counterpart[name] for name in outputs]
        for name in suspects:
            if name not in largest and name not in suspects[:_MOST_SUSPECTS]:
                continue
            self._progress("weighing suspects", 0, 0)
            if not self.reruns.is_break(name) or self.reruns.is_misread(name):
                continue
            rest = max((severity(own[n]) for n in carriers if n != name and n in own), default=0)
            is_alone = len(suspects) == 1 and severity(own[name]) > DOMINANT * rest
            if is_alone or self.reruns.effect(name, expected) > min(1, excess / 2):
                return name
        return None

    def _break(self, name: str) -> Divergence:
        ours = self.reruns.region([name])
        given = {self.pairing.counterpart.get(value) for value in ours.boundary}
        other = self.pairing.counterpart[name]
        theirs = self.a.flow.region([other], given.__contains__)
        if other in given:
            theirs = Region([], [other])
        elif not given.issuperset(theirs.boundary):
            theirs = self.a.flow.region([other], self.pairing.taken.__contains__)
        weights, sentences = causes(self.pairing, theirs, ours)
        self.details += ["It differs even when B computes it from A's values.", *sentences]
        self.target = name
        row = self.row(name, self.reruns.own[name])
        return self._divergence("break", row, ours, weights=tuple(weights))

    def _drift(self, carriers: list[str], outputs: list[str]) -> Divergence:
        gaps, own = self.pairing.gaps, self.reruns.own
        name = next((name for name in carriers if gaps[name].excess > 1), outputs[0])
        if "overflows" in (gaps[name].problem or ""):
            own[name] = gaps[name]
            return self._break(name)
        adding = sorted((n for n in carriers if own[n].rel_error), key=lambda n: -own[n].rel_error)
        rows = [self.row(each, own[each]) for each in adding[:3]]
        self.details.append("No node is at fault by itself: small errors add up to here.")
        if rows:
            parts = (f"{row.op} '{row.node or row.name}' ({row.rel_error:.2g})" for row in rows)
            self.details.append(f"The largest relative errors are added by {', '.join(parts)}.")
        self.target = name
        contributors = tuple(row.name for row in rows)
        region = self.reruns.region([name])
        return self._divergence("drift", self.row(name), region, contributors=contributors)

    def explain_failure(self) -> Divergence | None:
        """Account for B's failure to load or run."""
        if self.b.failure is None:
            return self._bisect_failure()
        step, message = self.b.failure
        nothing_ran = all(name in self.b.feeds for name in self.b.values.types)
        if nothing_ran and not self.b.runs_at_all():
            raise ValidationError(f"{self.b.side.label}: {message}")
        self.reruns.measure_all(self._stage("rerunning B's nodes on A's values"))
        # A wrong shape or index makes a later node fail, which is not that node's fault.
        for name in self._carriers([name for name in step.inputs if name in self.b.values]):
            is_wrong = self.reruns.own[name].problem and self.reruns.is_break(name)
            if is_wrong and not self.reruns.is_misread(name):
                first = self._break(name)
                self.details.append(f"B then fails at {step.op} '{step.label}': {message}")
                return first
        return self._failure(step, step.index, message)

    def _failure(self, step: Step, start: int, message: str) -> Divergence:
        self.target, self.start = step.outputs[0], start
        region = self.b.flow.region([self.target], lambda name: self.b.has_before(name, start))
        errors = unlike(message)._asdict()
        row = Row(self.target, **step.origin(), **errors, name_in_b=self.target)
        return self._divergence("failure", row, region)

    def _bisect_failure(self) -> Divergence | None:
        """For a failure that only some nodes together bring about."""

        def failure(outputs: list[str], start: int) -> str | None:
            self._progress("bisecting", 0, 0)
            if not outputs:
                return None
            return self.b.side.failure_of(self.b.inputs_of(outputs, start), outputs)

        flow = self.b.flow
        index = last_where(0, len(flow.steps), lambda n: not failure(flow.live_after(n), 0))
        outputs = list(flow.steps[index].outputs) if flow.steps else []
        if not failure(outputs, 0):
            return None
        start = last_where(0, index + 1, lambda start: bool(failure(outputs, start)))
        self.details.append("B fails only when these nodes run together.")
        return self._failure(flow.steps[index], start, failure(outputs, start) or "")

    def explain_hidden(self) -> Divergence | None:
        """Account for outputs that agree once B's inner values are outputs too.

        That keeps a runtime from fusing nodes, so these runs show no more values than they must.
        """
        self.reruns.measure_all(self._stage("rerunning B's nodes on A's values"))
        flow, wrong = self.b.flow, {}

        def differing(outputs: list[str], start: int) -> list[str]:
            self._progress("bisecting", 0, 0)
            outputs = [name for name in outputs if name in self.b.values]
            feeds = self.b.inputs_of(outputs, start)
            results: Values = self.b.side.run_part(feeds, outputs) if outputs else {}
            judge = self.pairing.tolerance.of_inner
            gaps = {name: judge(results[name], self.b.values[name]) for name in outputs}
            names = [name for name in outputs if self.reruns.exceeds_rounding(name, gaps[name])]
            wrong.update({name: gaps[name] for name in names})
            return names

        try:
            count = last_where(0, len(flow.steps), lambda n: not differing(flow.live_after(n), 0))
            names = differing(flow.live_after(count + 1), 0)
            if not names:
                return None
            name = names[0]
            end = flow.producer[name].index + 1
            start = last_where(0, end, lambda start: bool(differing([name], start)))
        except FAILURES:
            return None
        self.target, self.start = name, start
        self.details.append(
            "It agrees when B's inner values are made outputs, so B's runtime goes wrong where it"
            " fuses these nodes or plans their memory. It was found by bisecting the graph."
        )
        layout = layout_of(self.b.values[name])
        row = Row(name, **flow.producer[name].origin(), **layout, name_in_b=name)
        row = self.row(name) if name in self.pairing.counterpart else row
        region = flow.region([name], lambda value: self.b.has_before(value, start))
        return self._divergence("break", replace(row, **wrong[name]._asdict()), region)
