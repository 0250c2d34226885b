"""Judge an export by its results and its dynamic axes, and tell the user what is wrong with it."""

from __future__ import annotations

import dataclasses
import enum
import threading
from numbers import Real

from onnxfix import _errors, _validation
from onnxfix._validation import CannotRun
from onnxfix.torch import _failures, _trees
from onnxfix.torch._request import RawExport
from onnxfix.torch._validating._trials import Mismatch, Trials

_LEVELS = ("warn", "error", "off")


class FrozenAxisWarning(_errors.DynamicAxisWarning, _errors.MismatchWarning):
    """An axis is declared dynamic, but the results differ at another size."""


_ERRORS_FOR: dict[type[Warning], tuple[type[_errors.Error], ...]] = {
    _errors.MismatchWarning: (_errors.MismatchError,),
    FrozenAxisWarning: (_errors.MismatchError, _errors.ValidationError),
    _errors.ValidationSkippedWarning: (_errors.ValidationError,),
    _errors.DynamicAxisWarning: (_errors.ValidationError,),
}

_said_runtime_is_missing = threading.Event()


class Grade(enum.IntEnum):
    """How good an export is, the best first."""

    RIGHT = enum.auto()
    RIGHT_ON_THE_EXAMPLE = enum.auto()
    WRONG = enum.auto()


@dataclasses.dataclass
class Verdict:
    # Sentences on axes that cannot take another size, by input and index.
    fixed_axes: dict[tuple[str, int], str]
    unknown_values: list[str]
    trials: Trials | None = None
    mismatch: Mismatch | None = None
    # Why the results were not compared, or not all of them.
    skipped: str | None = None
    max_error: float | None = None
    has_run: bool = False

    @property
    def grade(self) -> Grade:
        if (self.mismatch and not self.mismatch.inputs) or self._cannot_be_loaded:
            return Grade.WRONG
        return Grade.RIGHT_ON_THE_EXAMPLE if self.mismatch or self.fixed_axes else Grade.RIGHT

    @property
    def _cannot_be_loaded(self) -> bool:
        return self.trials is not None and self.trials.runtime.blames_the_graph

    def beats(self, other: Verdict) -> bool:
        return self.has_run and self.grade < other.grade

    def faults(self) -> list[tuple[type[Warning], str]]:
        """Return what the export gets wrong, the gravest first."""
        faults: list[tuple[type[Warning], str]] = []
        if self.mismatch:
            where, problems = self.mismatch.where, "; ".join(self.mismatch.problems)
            message = f"The export differs from PyTorch {where}: {problems}"
            if self.mismatch.axes:
                first_of_each = {axis.name: axis for axis in reversed(self.mismatch.axes)}
                axes = " and ".join(map(str, reversed(first_of_each.values())))
                message = (
                    f"Dynamic axes were not honoured: {axes} cannot take every size. {message}"
                )
            kind = FrozenAxisWarning if self.mismatch.axes else _errors.MismatchWarning
            faults.append((kind, message))
        if self.fixed_axes or self.unknown_values:
            problems = "; ".join((*self.unknown_values, *self.fixed_axes.values()))
            faults.append(
                (_errors.DynamicAxisWarning, f"Dynamic axes were not honoured: {problems}")
            )
        if self.skipped:
            faults.append(_not_validated(self.skipped))
        return faults

    def run(self, trials: Trials, guarded: RawExport, first: Verdict | None) -> None:
        """Fill in the results, up to the first mismatch. ``first`` is on the other exporter."""
        self.trials = trials
        try:
            self.mismatch = trials.on_the_example()
            self.has_run = True
            suspect = first.mismatch.shift if first is not None and first.mismatch else {}
            self.mismatch = (
                self.mismatch or trials.on_other_values() or trials.at_other_sizes(guarded, suspect)
            )
        except CannotRun as reason:
            self.skipped = str(reason)
        finally:
            trials.runtime.session = None  # Its weights take as much memory as the model's.

        if self.has_run and trials.runtime.refusal:
            self.skipped = f"only a float32 copy of it was run, as {trials.runtime.refusal}"
        if trials.is_all_random and not self.mismatch:
            self.skipped = "the model's outputs are random, so only their shapes were compared"
        elif self.has_run:
            self.max_error = trials.max_error
        # Several inputs may have to agree in ways that the search for sizes does not find.
        for axis in trials.stuck:
            was_fixed = first is not None and (axis.owner, axis.index) in first.fixed_axes
            if was_fixed or len(_trees.tensors(trials.eager.arguments({}))) == 1:
                self.fixed_axes[axis.owner, axis.index] = (
                    f"{axis} is {axis.size}, and the model itself fails at every other size tried"
                )


@dataclasses.dataclass(frozen=True)
class Checks:
    level: str
    rtol: float | None
    atol: float | None

    def __post_init__(self) -> None:
        if self.level not in _LEVELS:
            raise _errors.OptionError(f"validate must be one of {_LEVELS}, not {self.level!r}")
        for name, tolerance in (("rtol", self.rtol), ("atol", self.atol)):
            if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
                raise _errors.OptionError(f"{name} must be a number from 0 up, not {tolerance!r}")

    def will_run_the_model(self) -> bool:
        if self.level == "off":
            return False
        if _validation.has_runtime():
            return True
        if self.level == "error" or not _said_runtime_is_missing.is_set():
            self._complain(
                *_not_validated("onnxruntime is not installed (pip install onnxruntime)")
            )
            _said_runtime_is_missing.set()
        return False

    def report(self, verdict: Verdict, notes: list[str]) -> None:
        """Warn of each fault, or raise the gravest. ``notes`` are sentences to add to that one."""
        for position, (kind, message) in enumerate(verdict.faults()):
            has_notes = notes and position == 0
            self._complain(
                kind, " ".join([f"{message.rstrip('.')}.", *notes]) if has_notes else message
            )

    def _complain(self, kind: type[Warning], message: str) -> None:
        if self.level == "error":
            error, *also = _ERRORS_FOR[kind]
            raise _failures.catchable(error, message, also)
        _failures.warn(message, kind)


def _not_validated(reason: str) -> tuple[type[Warning], str]:
    return _errors.ValidationSkippedWarning, f"The export was not validated: {reason}"
