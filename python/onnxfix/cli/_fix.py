"""`onnxfix fix`."""

from __future__ import annotations

import os

from ._arguments import Arguments, UsageError
from ._files import for_each_file, open_model
from ._output import CLEAN, FINDINGS_REMAIN, say, say_findings, say_table, status_of
from ._saving import save
from ._search import Search
from ._settings import settings_by_file
from ._values import parse_shapes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._report import Finding, Report
    from ._files import Teller
    from ._progress import Progress
    from ._settings import Settings

_DISPUTE = "some cures do not suit every target; --target RUNTIME -o OUT writes a file for one"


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


def _pass_over(path: str, what: str) -> int:
    say(f"{path}: passed over, since it is {what}")
    return CLEAN


def _pass_over_pointer(path: str, findings: list[Finding]) -> int:
    return _pass_over(path, "a Git LFS pointer")


class _Fixer:
    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self.output = arguments.last("--output")
        self.shapes = parse_shapes(arguments.all("--input-shape"))
        self.validate = arguments.has("--validate")
        self.dry_run = arguments.has("--dry-run")
        self.is_hook = arguments.has("--hook")
        if self.output and len(arguments.files) > 1:
            raise UsageError("-o takes one file; without it, each file is fixed in place")
        if self.is_hook and (self.output or self.shapes):
            raise UsageError("--hook cures findings in place, so it takes no -o or --input-shape")
        self.settings = settings_by_file(arguments)

    def fix(self, path: str, progress: Progress) -> Teller:
        if self.is_hook and os.path.islink(path):
            return lambda: _pass_over(path, "a symbolic link")
        settings = self.settings[path]
        opset = settings.enforced_opset if self.is_hook else settings.opset
        search = Search(lambda: open_model(path, progress), settings, opset)
        try:
            report = self._rewrite(search, settings)
            remarks = [f"settings: {settings.source}"] if settings.source and report.changes else []
            if search.is_disputed:
                remarks.append(_DISPUTE)
            if self.validate and report.changes:
                from ._validate import validate

                verdict = validate(path, search, self.arguments, progress)
                if verdict is None:
                    return lambda: FINDINGS_REMAIN
                remarks.append(verdict)
            in_place = _is_same_file(path, self.output or path)
            if not self.dry_run and (report.changes or not in_place):
                save(search.model, self.output or path)
            if data_file := search.model._data_file:
                advice = "`git add` it with" if self.is_hook else "keep it beside"
                remarks.append(f"new data file: {data_file} ({advice} the model)")
        finally:
            search.model.close()
        return lambda: self._tell(path, report, remarks, in_place)

    def _rewrite(self, search: Search, settings: Settings) -> Report:
        simplify = not self.is_hook if settings.simplify is None else settings.simplify
        if self.is_hook:
            return search.run(simplify)
        if len(settings.targets) > 1:
            # What was asked for outright is done first, whatever the targets think of it.
            converts = settings.opset not in (None, search.model.opset)
            search.take(None, self.shapes, simplify and converts)
            return search.run(simplify)
        report = search.take(settings.targets[0], self.shapes, simplify)
        if settings.extra:
            found = search.model.check(extra=settings.extra)
            report.findings += [finding for finding in found if finding.code in settings.extra]
        report.findings = [finding for finding in report.findings if finding.code in settings.codes]
        return report

    def _tell(self, path: str, report: Report, remarks: list[str], in_place: bool) -> int:
        outcome = ("would change" if self.dry_run else "fixed") if report.changes else "unchanged"
        written = "" if in_place or self.dry_run else f", written to {self.output}"
        say(f"{path}: {outcome}{written}")
        _show_changes(report)
        say(*(f"  {remark}" for remark in remarks))
        say_findings(path if self.dry_run else self.output or path, report.findings)
        # What is staged is still the old file, so the commit must stop.
        return FINDINGS_REMAIN if self.is_hook and report.changes else status_of(report.findings)


def run(arguments: Arguments) -> int:
    fixer = _Fixer(arguments)
    return for_each_file(
        arguments.files,
        fixer.fix,
        in_parallel=not fixer.validate,  # onnxruntime takes every core, and the weights' memory.
        on_pointer=_pass_over_pointer if fixer.is_hook else None,
    )
