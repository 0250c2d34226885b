"""From a comparison that failed to the step at fault."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .._comparing import Divergence, compare
from .._comparing._measuring import judge
from .._comparing._randomness import OnlyRandomError
from .._comparing._runners import make_runner
from .._errors import Error, ValidationError
from .._model import Model, fix_options
from .._validation import CannotRun, RunFailed
from . import _wording
from ._bisection import bisect
from ._job import Job, WrongFixError, saved
from ._steps import Replay, Step

# How onnxruntime says that a kernel, an opset or an IR version is beyond it.
_RUNTIME_LACKS = ("NOT_IMPLEMENTED", "under development", "Unsupported model IR version")


def judge_fix(job: Job, fixed: Model) -> str:
    job.show("comparing")
    # A comparison adds inputs of its own, to give both models the same random numbers.
    inputs = [value.name for value in fixed.inputs]
    with saved(fixed) as path:
        try:
            comparison = compare(job.path, path, trace=False)
        except OnlyRandomError as error:
            return f"the result runs; {_wording.left_out(error.outputs)}"
        if comparison.matches:
            return _wording.agreement(comparison, inputs)
        feeds = {name: value for name, value in comparison._feeds.items() if name in inputs}
        differing = [row.name for row in comparison.outputs if row.differs]
        inquiry = _Inquiry(job, feeds, differing, path)
    suspects, first = inquiry.find_fault()
    symptom = inquiry.failure or _wording.differences(comparison.outputs)
    raise WrongFixError(
        f"{job.label}{job.consequence}, since after the fix {symptom}",
        *_wording.explanation(suspects, first, job.phrases),
    )


def _is_beyond_runtime(problem: Exception) -> bool:
    return any(sign in str(problem) for sign in _RUNTIME_LACKS)


class _Inquiry:
    def __init__(self, job: Job, feeds: dict[str, Any], differing: list[str], result: str) -> None:
        self._job = job
        self._feeds = feeds
        self._runner = make_runner("onnxruntime")
        self.failure = self._failure_of(result)
        self._expected = {} if self.failure else self._repeatable_outputs(differing)
        self._replay = Replay(job.path, fix_options(*job.request))

    def _run(self, path: str) -> dict[str, Any]:
        return self._runner.load(path).run(self._feeds)

    def _failure_of(self, result: str) -> str | None:
        try:
            self._run(result)
        except (CannotRun, RunFailed) as problem:
            if _is_beyond_runtime(problem):
                raise
            return " ".join(str(problem).split())
        return None

    def _repeatable_outputs(self, names: list[str]) -> dict[str, Any]:
        """Of the outputs that differ, those that do not depend on random numbers."""
        loaded = self._runner.load(self._job.path)
        once, again = loaded.run(self._feeds), loaded.run(self._feeds)
        return {
            name: value
            for name, value in once.items()
            if name in names and not _differ({name: again[name]}, {name: value})
        }

    def _is_bad(self, step: Step) -> bool | None:
        """Only the result's own symptom counts: a later step may have removed any other."""
        self._job.show("looking for the rewrite at fault")
        try:
            outputs = self._replay.run_after(step, self._runner, self._feeds)
        except (CannotRun, RunFailed) as problem:
            return True if self.failure and not _is_beyond_runtime(problem) else None
        except Error:
            return None
        return _differ({name: outputs[name] for name in self._expected}, self._expected)

    def find_fault(self) -> tuple[list[Step], Divergence | None]:
        steps = self._replay.steps
        can_tell = self.failure or self._expected
        span = bisect(steps, self._is_bad) if can_tell else range(len(steps))
        first = self._first_divergence(span)
        suspects = [steps[position] for position in span]
        # The values within a subgraph are not compared, so its owner stands for all of its steps.
        if first is None or first.op in ("If", "Loop", "Scan"):
            return suspects, first
        return [step for step in suspects if step.value == first.name] or suspects, first

    def _first_divergence(self, span: range) -> Divergence | None:
        """Between the nearest whole models, which have the fewest harmless differences."""
        self._job.show("looking for the first value that diverges")
        steps, first = self._replay.steps, None
        before = next(filter(_leaves_whole_model, reversed(steps[: span.start])), None)
        after = next(filter(_leaves_whole_model, steps[span[-1] :]), steps[-1])
        with self._replay.model_after(after) as model, saved(model) as path:
            if before:
                with self._replay.model_after(before) as good, suppress(ValidationError):
                    first = compare(good, path, inputs=self._feeds).first
            # Small errors of many steps may pass the tolerance only together.
            return first or compare(self._job.path, path, inputs=self._feeds).first


def _leaves_whole_model(step: Step) -> bool:
    return bool(step.stop) and not step.unconverted


def _differ(actual: dict[str, Any], expected: dict[str, Any]) -> bool:
    return any(row.differs for row in judge(actual, expected))
