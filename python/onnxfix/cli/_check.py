"""`onnxfix check`."""

from __future__ import annotations

from .. import _core
from ._arguments import Arguments, check_usage, unknown
from ._files import for_each_model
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
        for finding in findings:
            fields = {"path": path, **finding._fields()}
            self._rows.append({key: _well_formed(value) for key, value in fields.items()})

    def finish(self) -> None:
        import json

        say(*json.dumps(self._rows, indent=2).split("\n"))


def _well_formed(value: object) -> object:
    """Bytes that are not UTF-8 reach us as lone surrogates, which strict JSON parsers refuse."""
    if isinstance(value, str):
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return value


_FORMATS: dict[str, type[_Text | _Json]] = {"text": _Text, "json": _Json}


def _codes(values: list[str]) -> set[str]:
    codes = [code.strip() for value in values for code in value.split(",")]
    for code in codes:
        if code not in _core.finding_codes():
            raise unknown("code", code, sorted(_core.finding_codes()))
    return set(codes)


def run(arguments: Arguments) -> int:
    name = arguments.last("--format") or "text"
    if name not in _FORMATS:
        raise unknown("format", name, list(_FORMATS))
    output = _FORMATS[name]()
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
