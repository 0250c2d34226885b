"""A comparison from start to end: the verdict of the whole models, and then its explanation."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

from .._errors import OptionError, ValidationError
from .._model import Model, load
from .._validation import tolerances
from ._inputs import input_sets
from ._interfaces import Interface
from ._locating import Locator
from ._measuring import INFINITE, Tolerance, is_blank, judge
from ._randomness import RANDOM_WORDS, OnlyRandomError, find_draws, without_draws
from ._repro import Repro
from ._results import Comparison, Divergence, Row
from ._runner import quoted
from ._runners import make_runner
from ._side import FAILURES, Progress, Side, Trace, Values, one_line
from ._summary import summarize
from ._ties import CHOOSERS

_DEFAULT_MEGABYTES = 512


class Request(NamedTuple):
    inputs: Any = None
    input_shapes: Any = None
    input_ranges: Any = None
    seed: int = 0
    rtol: float | None = None
    atol: float | None = None
    memory: float | None = None
    trace: bool | None = None
    progress: Progress = lambda stage, done, total: None


class _Run:
    """One set of inputs, and what the whole models made of it. Outputs have A's names."""

    def __init__(self, a_feeds: Values, b_feeds: Values, expected: Values) -> None:
        self.a_feeds, self.b_feeds, self.expected = a_feeds, b_feeds, expected
        self.actual: Values = {}
        self.rows: list[Row] = []
        self.failure: str | None = None

    @property
    def excess(self) -> float:
        return INFINITE if self.failure else max((row.excess for row in self.rows), default=0.0)


def search(a: Any, b: Any, runtime: Any, request: Request) -> Comparison:
    for name in ("rtol", "atol", "memory"):
        value = getattr(request, name)
        if value is not None and not (isinstance(value, Real) and 0 <= float(value) < INFINITE):
            raise OptionError(f"{name} must be a number that is not negative, not {value!r}")
    specs = list(runtime) if isinstance(runtime, (list, tuple)) else [None, runtime]
    if len(specs) != 2:
        raise OptionError("runtime is B's runtime, or a pair of A's and B's")
    if b is None and specs == [None, None]:
        raise OptionError("there is nothing to compare: give a second model or another runtime")
    try:
        job = _Search(request)
        try:
            job.open(a, b, specs)
            return job.run()
        finally:
            if not job.is_needed_later:
                job.close()
    except FAILURES as error:
        raise ValidationError(str(error)) from None
    except OSError as error:
        raise ValidationError(f"cannot use {tempfile.gettempdir()}: {error}") from None


def _release(sides: list[Side], folder: str) -> None:
    for side in sides:
        side.close()
    shutil.rmtree(folder, ignore_errors=True)


class _Search:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.folder = tempfile.mkdtemp(prefix="onnxfix-")
        self.runs: list[_Run] = []
        self.notes: list[str] = []
        self.random: list[str] = []
        self.is_needed_later = False
        self._sides: list[Side] = []
        self.close = weakref.finalize(self, _release, self._sides, self.folder)

    def open(self, a: Any, b: Any, specs: list[Any]) -> None:
        runners = [make_runner("onnxruntime" if spec is None else spec) for spec in specs]
        files = [self._file(a, "A")]
        files.append(files[0] if b is None else self._file(b, "B"))
        megabytes = _DEFAULT_MEGABYTES if self.request.memory is None else self.request.memory
        for (label, path), runner in zip(files, runners):
            where = f" on {runner.name}" if runners[0].name != runners[1].name else ""
            self._sides.append(Side(label + where, path, runner, self.folder, megabytes * 1e6))
        self.a, self.b = self._sides
        self.interface = Interface(self.a.model, self.b.model, self.request.inputs)
        types = [info.dtype or "" for side in self._sides for info in side.model.outputs]
        coarsest = max((t for t in types if "float" in t), key=tolerances, default="float32")
        self.tolerance = Tolerance(self.request.rtol, self.request.atol, coarsest)

    def _file(self, source: Any, letter: str) -> tuple[str, str]:
        """A label, and a file that holds the model as it is now."""
        if isinstance(source, (str, os.PathLike)):
            return os.fsdecode(source), os.fsdecode(source)
        path = os.path.join(self.folder, f"{letter}.onnx")
        if isinstance(source, Model):
            data_file = source._data_file
            source.save(path)
            source._data_file = data_file
        else:
            with load(source) as model:
                model.save(path)
        return letter, path

    def run(self) -> Comparison:
        self._run_a()
        self._run_b()
        if self._differing() and self._has(RANDOM_WORDS):
            self._remove_randomness()
        shapes = [{n: getattr(v, "shape", ()) for n, v in r.a_feeds.items()} for r in self.runs]
        result = Comparison(self.a.label, self.b.label, True, 0.0, shapes, _random=self.random)
        result.runtimes = self.a.runner.name, self.b.runner.name
        result.rtol, result.atol = self.request.rtol, self.request.atol

        details: list[str] = []
        for run in self._differing():
            details = self._explain(run, result)
            if run.excess > 1:
                result.matches, result._feeds = False, run.a_feeds
                break
        if result.matches and self.request.trace and not result.values:
            result.values = self._trace(self.runs[0]).rows()
        self._add_outputs(result)
        self._note_blank_outputs(result)
        result.notes = list(dict.fromkeys([*self.interface.notes, *self.notes]))
        differing = [index for index, run in enumerate(self.runs) if run.excess > 1]
        result.summary = summarize(result, details, differing)
        return result

    def _note_blank_outputs(self, result: Comparison) -> None:
        """Almost any two models agree on an output that holds no number."""
        result._blank = [
            row.name
            for row in result.outputs
            if not row.differs and all(is_blank(run.expected[row.name]) for run in self.runs)
        ]
        if result._blank:
            self.notes.append(
                f"Every run leaves {quoted(result._blank)} empty or all NaN in both models, which"
                " shows little. Other inputs may show more."
            )

    def _differing(self) -> list[_Run]:
        """The worst comes first, since it shows the fault most clearly."""
        return sorted((run for run in self.runs if run.excess > 1), key=lambda run: -run.excess)

    def _has(self, words: Any) -> bool:
        ops = (op for side in (self.a, self.b) for op in side.model._operator_counts())
        return any(word in op for op in ops for word in words)

    def _run_a(self) -> None:
        """A is released before B is loaded, so that only one model's weights are in memory."""
        request = self.request
        tried: dict[str, Values] = {}
        request.progress("running A", 0, 0)

        def runs(feeds: Values) -> Values:
            tried.update(feeds=feeds, outputs=loaded.run(feeds))
            return tried["outputs"]

        try:
            loaded = self.a.runner.load(self.a.path)
            for feeds in input_sets(
                self.a.model,
                self.b.model if self.interface.b_has_own_inputs else self.a.model,
                runs,
                given=request.inputs,
                shapes=request.input_shapes,
                ranges=request.input_ranges,
                seed=request.seed,
            ):
                expected = tried["outputs"] if tried.get("feeds") is feeds else runs(feeds)
                b_feeds = self.interface.for_b(feeds, self.b.label)
                self.runs.append(_Run(self.interface.for_a(feeds), b_feeds, expected))
        except FAILURES as error:
            raise ValidationError(f"{self.a.label}: {error}") from None
        if not self.runs:
            raise OptionError("inputs is empty, so there is nothing to run")

    def _run_b(self) -> None:
        loaded = None
        for index, run in enumerate(self.runs):
            self.request.progress("running B", index, len(self.runs))
            try:
                loaded = loaded or self.b.runner.load(self.b.path)
                results = loaded.run(run.b_feeds)
            except FAILURES as error:
                for failed in [run] if loaded else self.runs:
                    failed.failure = one_line(error)
                if loaded is None:
                    return
            else:
                run.actual = {a: results[b] for b, a in self.interface.outputs.items()}
                run.rows = judge(run.actual, run.expected, self.request.rtol, self.request.atol)

    def _remove_randomness(self) -> None:
        draws = find_draws(self.a, self.b, self.runs[0].a_feeds, self.runs[0].b_feeds)
        if not draws.affected:
            return
        self.notes.append(draws.note())
        if not draws.correspond:
            self.random += draws.affected
            for run in self.runs:
                run.rows = [row for row in run.rows if row.name not in self.random]
                if not run.rows and not run.failure:
                    raise OnlyRandomError(f"{self.a.label}: {draws.note()}", self.random)
            return
        if any(run.failure for run in self.runs):
            self.notes.pop()
            return
        feeds = [(run.a_feeds, run.b_feeds) for run in self.runs]
        self.a, self.b, drawn, read = without_draws(draws, self.a, self.b, feeds)
        self._sides += [self.a, self.b]
        self.interface.inputs.update(drawn)
        self.interface.outputs.update(read)
        loaded = self.a.runner.load(self.a.path)
        for run in self.runs:
            run.expected = loaded.run(run.a_feeds)
        del loaded
        self._run_b()

    def _trace(self, run: _Run) -> Locator:
        traces = Trace(self.a, run.a_feeds), Trace(self.b, run.b_feeds)
        locator = Locator(*traces, self.tolerance, self.request.progress)
        locator.trace(self.interface.fixed_pairs(run.a_feeds, run.b_feeds))
        for letter, trace in zip("AB", traces):
            if trace.failure and not (run.failure and letter == "B"):
                step, message = trace.failure
                self.notes.append(
                    f"{letter} runs whole but not in parts, so values from {step.op}"
                    f" '{step.label}' on were not compared: {message}"
                )
        return locator

    def _explain(self, run: _Run, result: Comparison) -> list[str]:
        """Fill in `result` and return more sentences, or clear the run if it differs innocently."""
        wrong = [row.name for row in run.rows if row.differs]
        shared = [name for name in wrong if name in run.actual]
        plain = (self.tolerance.of_output(run.actual[n], run.expected[n], False) for n in shared)
        tiny = bool(shared) and all(gap.excess <= 1 for gap in plain)
        unexplained = [f"B fails: {run.failure}"] if run.failure else []
        is_doubtful = shared and (tiny or self._has(CHOOSERS))
        if (self.request.trace is False and not is_doubtful) or not (shared or run.failure):
            return unexplained

        locator = self._trace(run)
        outputs = [b for b, a in self.interface.outputs.items() if a in shared]
        computed = [
            b for b in outputs if b in locator.pairing.gaps and b in locator.b.flow.producer
        ]
        first: Divergence | None = None
        if run.failure:
            first = locator.explain_failure()
        elif not computed:
            if not (locator.a.failure or locator.b.failure):
                self.notes.append(f"No node of B computes {quoted(outputs)}.")
        elif not self._shows_in_trace(run, locator, computed):
            first = locator.explain_hidden()
            if first is None:
                self.notes.append("The difference does not show again when B runs in parts.")
        else:
            first = locator.explain_outputs(computed, run.excess, tiny)
            if first is None and len(computed) == len(wrong):
                run.rows = [replace(r, excess=min(r.excess, 1), problem=None) for r in run.rows]
        self.notes += locator.notes
        result.values = locator.rows()
        if first is None:
            return unexplained
        result.first = replace(first, run=self.runs.index(run))
        result._save_repro = Repro(locator, result, self).save
        self.is_needed_later = True
        return locator.details

    def _shows_in_trace(self, run: _Run, locator: Locator, outputs: list[str]) -> bool:
        pairs = ((name, self.interface.outputs[name]) for name in outputs)
        values = ((locator.b.values[name], locator.a.values[other]) for name, other in pairs)
        excess = max(self.tolerance.of_output(*both).excess for both in values)
        return excess > min(1, run.excess / 2)

    def _add_outputs(self, result: Comparison) -> None:
        """Each output's worst row, with its node if the values were traced."""
        traced = {row.name: row for row in result.values}
        names = {other: name for name, other in self.interface.outputs.items()}
        for rows in zip(*(run.rows for run in self.runs if run.rows)):
            row = replace(max(rows, key=lambda row: row.excess), name_in_b=names.get(rows[0].name))
            if row.name in traced:
                fields = ("node", "op", "module", "source", "position")
                row = replace(row, **{key: getattr(traced[row.name], key) for key in fields})
            result.outputs.append(row)
        errors = [row.abs_error for run in self.runs for row in run.rows]
        errors += [INFINITE for run in self.runs if run.failure]
        result.max_error = max(errors, default=0.0)
