"""`onnxfix fix`."""

from __future__ import annotations

import os

from .._model import Model
from ._arguments import Arguments, UsageError, check_usage
from ._files import for_each_model
from ._output import FINDINGS_REMAIN, say, say_findings, say_table, status_of
from ._values import parse_count, parse_shapes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._report import Report
    from ._progress import Progress


def _is_same_file(a: str, b: str) -> bool:
    """By name, since -o may well name another link to the same data."""
    return os.path.abspath(a) == os.path.abspath(b)


def _show_changes(report: Report) -> None:
    counts = report.operators
    rows = [(op, before, after) for op, (before, after) in counts.items() if before != after]
    if rows:
        before, after = map(sum, zip(*counts.values()))
        cells = [(op, f"{a:,}", f"{b:,}") for op, a, b in [*rows, ("all nodes", before, after)]]
        say_table([("operator", "before", "after"), *cells], numbers=True)
    if report.changes:
        say(f"  changes: {', '.join(map(str, report.changes))}")


class _Fixer:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self.output = arguments.last("--output")
        self.opset = parse_count("--opset", arguments.last("--opset"))
        self.target = arguments.only("--target")
        self.shapes = parse_shapes(arguments.all("--input-shape"))
        self.grid_sample = arguments.last("--grid-sample")
        self.simplify = not arguments.has("--no-simplify")
        self.validate = arguments.has("--validate")
        self.dry_run = arguments.has("--dry-run")
        if self.output and len(arguments.files) > 1:
            raise UsageError("-o takes one file; without it, each file is fixed in place")
        check_usage(self.opset, self.target, self.grid_sample)

    def fix(self, path: str, model: Model, progress: Progress) -> int:
        request = (self.opset, self.target, self.shapes, self.grid_sample, self.simplify)
        report = model.fix(*request)
        verdict = None
        if self.validate and report.changes:
            from .._blaming import Request
            from ._validate import validate

            verdict = validate(path, Request(*request), self.arguments, model, progress)
            if verdict is None:
                return FINDINGS_REMAIN
        destination = self.output or path
        in_place = _is_same_file(path, destination)
        if not self.dry_run and (report.changes or not in_place):
            model.save(destination)
        progress.clear()

        outcome = ("would change" if self.dry_run else "fixed") if report.changes else "unchanged"
        written = "" if in_place or self.dry_run else f", written to {destination}"
        say(f"{path}: {outcome}{written}")
        _show_changes(report)
        if verdict:
            say(f"  {verdict}")
        if model._data_file:
            say(f"  new data file: {model._data_file} (keep it beside the model)")
        say_findings(path if self.dry_run else destination, report.findings)
        return status_of(report.findings)


def run(arguments: Arguments) -> int:
    return for_each_model(arguments.files, _Fixer(arguments).fix)
