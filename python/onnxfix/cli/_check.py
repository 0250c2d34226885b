"""`onnxfix check`."""

from __future__ import annotations

from .. import _core
from ._arguments import Arguments, check_usage, unknown
from ._files import for_each_model
from ._json import say_json, wants_json
from ._output import plural, say, say_findings, status_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from .._report import Finding
    from ._progress import Progress


class _Text:
    def add(self, path: str, findings: list[Finding]) -> None:
        say_findings(path, findings)
        severities = [finding.severity for finding in findings]
        kinds = [kind for kind in ("error", "warning", "note") if kind in severities]
        summary = ", ".join(plural(severities.count(kind), kind) for kind in kinds) or "ok"
        fixable = sum(finding.fixable for finding in findings)
        say(f"{path}: {summary}" + (f"; `onnxfix fix` cures {fixable}" if fixable else ""))

    def finish(self) -> None:
        pass


class _Json:
    def __init__(self) -> None:
        self._rows: list[dict[str, object]] = []

    def add(self, path: str, findings: list[Finding]) -> None:
        self._rows += [{"path": path, **finding._fields()} for finding in findings]

    def finish(self) -> None:
        say_json(self._rows)


def _codes(values: list[str]) -> set[str]:
    codes = [code.strip() for value in values for code in value.split(",")]
    for code in codes:
        if code not in _core.finding_codes():
            raise unknown("code", code, sorted(_core.finding_codes()))
    return set(codes)


def run(arguments: Arguments) -> int:
    output = _Json() if wants_json(arguments) else _Text()
    selected = _codes(arguments.all("--select")) or set(_core.finding_codes())
    wanted = selected - _codes(arguments.all("--ignore"))
    target = arguments.only("--target")
    if target:
        check_usage(None, target, None)

    def check(path: str, model: Model, progress: Progress) -> int:
        findings = [finding for finding in model.check(target) if finding.code in wanted]
        progress.clear()
        output.add(path, findings)
        return status_of(findings)

    status = for_each_model(arguments.files, check)
    output.finish()
    return status
