"""Try the exporters in turn until one's graph is right, and settle on the best."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import warnings
from pathlib import Path

from onnxfix._errors import Error, FallbackWarning, OpsetError
from onnxfix._model import Model, runs_without_plugins
from onnxfix._report import Report
from onnxfix._validation import CannotRun
from onnxfix.torch import _dynamo, _failures, _opening, _torchscript
from onnxfix.torch._capturing import _effort
from onnxfix.torch._diagnosing import _diagnosis, _divergence
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._state import preserved
from onnxfix.torch._validating import _axes
from onnxfix.torch._validating._checks import Checks, Grade, Verdict
from onnxfix.torch._validating._trials import Trials
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_EXPORTERS = {DYNAMO: _dynamo.export, TORCHSCRIPT: _torchscript.export}
_BFLOAT16_SINCE = 13


@dataclasses.dataclass
class Attempt:
    exporter: str
    raw: RawExport
    model: Model
    report: Report
    verdict: Verdict


class Attempts:
    def __init__(
        self,
        request: Request,
        checks: Checks,
        fix: functools.partial[Report],
        folder: Path,
        stack: contextlib.ExitStack,
    ) -> None:
        """``folder`` is for scratch files, and ``stack`` closes the models."""
        self._request, self._checks, self._fix = request, checks, fix
        self._folder, self._stack = folder, stack
        self._runs_model = checks.will_run_the_model()
        self._made: list[Attempt] = []
        self._failures: dict[str, Exception] = {}
        self._earlier: RawExport | None = None

    def best(self) -> Attempt:
        """Return the export to deliver, having warned of its faults, or raise."""
        request = self._request
        waiting = list(request.exporters)
        while waiting:
            exporter = waiting.pop(0)
            try:
                # The tracer freezes more, so it goes ahead only where its result is checked.
                attempt = self._make(exporter, may_wait=bool(waiting) and self._runs_model)
            except _effort.TooSlow:
                waiting.append(exporter)
                continue
            if attempt is not None:
                self._judge(attempt)
                self._made.append(attempt)
                # An export that cannot be run is never known to be the better one.
                if attempt.verdict.grade == Grade.RIGHT or attempt.verdict.trials is None:
                    break
        if not self._made:
            cause = self._failures[request.first_choice]
            raise _diagnosis.failure(request, self._failures, self._fix) from cause

        self._made.sort(key=lambda attempt: request.exporters.index(attempt.exporter))
        first, last = self._made[0], self._made[-1]
        best = last if last.verdict.beats(first.verdict) else first
        if best.exporter != request.first_choice:
            reason = self._why_not(request.first_choice)
            message = f"Exported with the {best.exporter} exporter instead. {reason}"
            _failures.warn(message, FallbackWarning)
        self._checks.report(best.verdict, self._notes(best))
        best.report.exporter, best.report.max_error = best.exporter, best.verdict.max_error
        return best

    def _make(self, exporter: str, may_wait: bool) -> Attempt | None:
        request, earlier = self._request, _without_clashes(self._earlier)
        path = self._folder / exporter / "raw.onnx"
        path.parent.mkdir(exist_ok=True)
        is_bounded = may_wait and exporter == DYNAMO
        with contextlib.ExitStack() as on_failure:
            try:
                with (
                    _effort.bounded() if is_bounded else contextlib.nullcontext(),
                    request.preserving_state(),
                    _opening.objects_opened(request.model, (request.args, request.kwargs)),
                    _diagnosis.explaining(request, exporter),
                ):
                    self._earlier = raw = _EXPORTERS[exporter](request, path, earlier)
                model = on_failure.enter_context(raw.open())
                report = self._fix(model)
                _check_interface_types(model, request.opset)
            except _effort.TooSlow:
                raise
            except Exception as error:
                if isinstance(error, Error):  # The scratch file's name would only confuse.
                    error.args = (str(error).removeprefix(f"{path}: "),)
                self._failures[exporter] = error
                return None
            self._stack.push(on_failure.pop_all())
        if earlier is not None and raw.exported_program is None:
            raw.exported_program = earlier.exported_program
        verdict = Verdict(_axes.fixed(raw, model), _axes.unknown(request, raw, model))
        return Attempt(exporter, raw, model, report, verdict)

    def _judge(self, attempt: Attempt) -> None:
        if not self._runs_model:
            return
        runnable = attempt.model
        if not runs_without_plugins(runnable):
            runnable = self._stack.enter_context(attempt.raw.open())
            self._fix(runnable, grid_sample="com.microsoft")
        path = self._folder / attempt.exporter / "repaired.onnx"
        runnable.save(path, external_data=True)
        tolerances = self._checks.rtol, self._checks.atol
        # The second exporter is held to the sizes that torch.export's guards point at, too.
        first = self._made[0] if self._made else None
        guarded = first if first is not None and first.exporter == DYNAMO else attempt
        try:
            # The runs inside share this one copy of the parameters.
            with preserved(self._request.model, ()), warnings.catch_warnings():
                # The model would warn about inputs that are not the user's.
                warnings.simplefilter("ignore")
                trials = Trials(
                    self._request, attempt.raw, attempt.exporter, runnable, path, tolerances
                )
                attempt.verdict.run(trials, guarded.raw, first.verdict if first else None)
        except CannotRun as reason:
            attempt.verdict.skipped = str(reason)
        except Exception as error:  # Such as a lack of memory. The export itself may be fine.
            attempt.verdict.skipped = f"the comparison failed with {type(error).__name__}: {error}"

    def _why_not(self, exporter: str) -> str:
        if exporter in self._failures:
            return _diagnosis.brief(self._request, exporter, self._failures[exporter])
        made = next((attempt for attempt in self._made if attempt.exporter == exporter), None)
        if made is None:
            return "dynamo was slow to follow the model's dynamic sizes; dynamo=True waits for it."
        _, fault = made.verdict.faults()[0]
        return f"With the {exporter} exporter: {fault}"

    def _notes(self, best: Attempt) -> list[str]:
        """Return where the mismatch begins, and what became of the other exporter."""
        notes = []
        trials, mismatch = best.verdict.trials, best.verdict.mismatch
        if trials is not None and mismatch is not None:
            args, kwargs = trials.eager.arguments(mismatch.inputs)
            place = _divergence.first_diverging(
                self._request, best.raw, trials.model, trials.path, args, kwargs,
                trials.feeds(mismatch.inputs), self._checks.rtol, self._checks.atol,
            )  # fmt: skip
            notes += [f"{place}."] if place else []
        if best.exporter == self._request.first_choice:
            notes += [self._why_not(exporter) for exporter in self._failures]
            notes += [f"The {other.exporter} exporter does no better." for other in self._made[1:]]
        return notes


def _check_interface_types(model: Model, opset: int) -> None:
    """TorchScript writes bfloat16 at any opset, and such a graph needs no conversion."""
    for value in (*model.inputs, *model.outputs):
        if value.dtype == "bfloat16" and opset < _BFLOAT16_SINCE:
            raise OpsetError(
                f"'{value.name}' is bfloat16, which opset {opset} does not have; "
                f"use float16, or opset_version={_BFLOAT16_SINCE}"
            )


def _without_clashes(earlier: RawExport | None) -> RawExport | None:
    """Give the next exporter names that it can use.

    Without its optimizer, dynamo makes an input that is returned an output under the same name.
    TorchScript puts a node between the two, so each needs a name of its own.
    """
    if earlier is None or not set(earlier.feeds).intersection(earlier.output_names):
        return earlier
    names: list[str] = []
    for name in earlier.output_names:
        taken = {*earlier.feeds, *names}
        suffixed = (f"{name}_{number}" for number in itertools.count(1))
        names.append(next(n for n in itertools.chain([name], suffixed) if n not in taken))
    return dataclasses.replace(earlier, output_names=names)
