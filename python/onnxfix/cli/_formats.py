"""The forms in which `check` reports. docs/output.md describes each."""

from __future__ import annotations

from ._arguments import unknown
from ._json import say_json
from ._output import plural, say, say_findings, say_ok

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .._report import Finding


class Output:
    """Takes the files in order, and then `finish`."""

    def add(self, path: str, findings: list[Finding]) -> None:
        raise NotImplementedError

    def fail(self, path: str, message: str) -> None:
        """The file could not be checked. The caller also says so on standard error."""

    def finish(self) -> None:
        pass


class _Text(Output):
    def add(self, path: str, findings: list[Finding]) -> None:
        if not findings:
            say_ok(path)
            return
        say_findings(path, findings)
        severities = [finding.severity for finding in findings]
        kinds = [kind for kind in ("error", "warning", "note") if kind in severities]
        summary = ", ".join(plural(severities.count(kind), kind) for kind in kinds)
        fixable = sum(finding.fixable for finding in findings)
        say(f"{path}: {summary}" + (f"; `onnxfix fix` cures {fixable}" if fixable else ""))


class _Json(Output):
    def __init__(self) -> None:
        self._rows: list[dict[str, object]] = []

    def add(self, path: str, findings: list[Finding]) -> None:
        self._rows += [{"path": path, **finding._fields()} for finding in findings]

    def finish(self) -> None:
        say_json(self._rows)


def _github() -> Output:
    from ._github import Annotations

    return Annotations()


def _sarif() -> Output:
    from ._sarif import Sarif

    return Sarif()


FORMATS: dict[str, Callable[[], Output]] = {
    "text": _Text,
    "json": _Json,
    "github": _github,
    "sarif": _sarif,
}


def output_for(name: str) -> Output:
    if name not in FORMATS:
        raise unknown("format", name, list(FORMATS))
    return FORMATS[name]()
