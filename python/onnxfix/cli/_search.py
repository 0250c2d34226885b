"""Fixes that are kept only if they help: for the hook, and for a model with several targets.

A model is ranked by its fixable findings and then, when simplifying, by its size. The search takes
moves that lower the rank, and ends when none does. Another run on the result tries the very moves
that this one rejected last, so it changes nothing.
"""

from __future__ import annotations

from .._errors import InvalidGraphError
from .._report import Change, Report
from ._survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Optional

    from .._model import Model
    from ._settings import Settings

    # The arguments of Model.fix.
    Step = tuple[Optional[int], Optional[str], dict[str, list[str]], Optional[str], bool]

# How often a move goes through its targets. A cure for one may put a node in the way of another.
_MOST_PASSES = 3


class Search:
    """`model` is the file after `steps`. A rejected move is undone by opening the file again."""

    def __init__(
        self, open_file: Callable[[], Model], settings: Settings, opset: int | None
    ) -> None:
        self._open_file = open_file
        self._settings = settings
        self._opset = opset
        self._taken: list[tuple[Step, Report]] = []
        self.model = self._open()
        self.is_disputed = False  # whether a cure was left out for the sake of another target

    @property
    def steps(self) -> list[Step]:
        return [step for step, _ in self._taken]

    def take(self, target: str | None, shapes: dict[str, list[str]], simplify: bool) -> Report:
        """Fix the model, whether or not that helps."""
        step = (self._opset, target, shapes, self._settings.grid_sample, simplify)
        report = self.model.fix(*step)
        if report.changes:
            self._taken.append((step, report))
        return report

    def run(self, simplify: bool) -> Report:
        """Return a report on all steps together."""
        survey = Survey(self.model, self._settings)
        while better := self._improve(survey, simplify):
            survey = better
        self.is_disputed = survey.fixable > 0 and len(self._settings.targets) > 1
        for finding in survey.findings:
            finding.fixable = False
        reports = [report for _, report in self._taken]
        return Report(_all_changes(reports), _all_operators(reports), survey.findings)

    def _improve(self, survey: Survey, simplify: bool) -> Survey | None:
        targets = self._settings.targets
        moves = [(targets, simplify)] if survey.fixable or simplify else []
        if survey.fixable and len(targets) > 1:
            moves += [([target], False) for target in (*targets, None)]
        elif survey.fixable and simplify:
            moves.append((targets, False))
        rank = self._rank(survey, simplify)
        for move in moves:
            kept = len(self._taken)
            after = self._try(*move)
            if after and self._rank(after, simplify) < rank and not _harms_a_target(survey, after):
                return after
            self._undo_after(kept)
        return None

    def _rank(self, survey: Survey, simplify: bool) -> tuple[int, ...]:
        if not simplify:
            return (survey.fixable,)
        summary = self.model._summary()
        nodes = sum(count for _, _, count in summary["operators"])
        return survey.fixable, nodes, len(summary["initializers"])

    def _try(self, targets: Sequence[str | None], simplify: bool) -> Survey | None:
        """Return None if nothing changed."""
        survey = None
        for _ in range(_MOST_PASSES):
            before = len(self._taken)
            for target in targets:
                try:
                    self.take(target, {}, simplify)
                except InvalidGraphError:  # It is a finding too.
                    return None
                simplify = False  # It would undo what was done for the other targets.
            if len(self._taken) == before:
                break
            survey = Survey(self.model, self._settings)
            if not survey.fixable:
                break
        return survey

    def _open(self) -> Model:
        model = self._open_file()
        model._ignored = self._settings.ignored
        return model

    def _undo_after(self, kept: int) -> None:
        if len(self._taken) > kept:
            del self._taken[kept:]
            self.model.close()
            self.model = self._open()
            for step in self.steps:
                self.model.fix(*step)


def _harms_a_target(before: Survey, after: Survey) -> bool:
    """A single target gets all that `fix` can do, even a conversion that shows more errors."""
    return len(before.errors) > 1 and any(b > a for a, b in zip(before.errors, after.errors))


def _all_changes(reports: list[Report]) -> list[Change]:
    counts: dict[str, int] = {}
    for change in (change for report in reports for change in report.changes):
        counts[change.name] = counts.get(change.name, 0) + change.count
    return [Change(*entry) for entry in counts.items()]


def _all_operators(reports: list[Report]) -> dict[str, tuple[int, int]]:
    if not reports:
        return {}
    first, last = reports[0].operators, reports[-1].operators
    return {
        op: (first.get(op, (0, 0))[0], last.get(op, (0, 0))[1]) for op in sorted({*first, *last})
    }
