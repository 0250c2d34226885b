"""`onnxfix check`."""

from __future__ import annotations

from .. import _core
from ._arguments import Arguments, check_usage, unknown
from ._files import for_each_model
from ._formats import output_for
from ._output import status_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from .._report import Finding
    from ._progress import Progress


def _codes(values: list[str]) -> set[str]:
    codes = [code.strip() for value in values for code in value.split(",")]
    for code in codes:
        if code not in _core.finding_codes():
            raise unknown("code", code, sorted(_core.finding_codes()))
    return set(codes)


def run(arguments: Arguments) -> int:
    output = output_for(arguments.last("--format") or "text")
    selected = _codes(arguments.all("--select")) or set(_core.finding_codes())
    wanted = selected - _codes(arguments.all("--ignore"))
    target = arguments.only("--target")
    if target:
        check_usage(None, target, None)

    def report(path: str, found: list[Finding]) -> int:
        findings = [finding for finding in found if finding.code in wanted]
        output.add(path, findings)
        return status_of(findings)

    def check(path: str, model: Model, progress: Progress) -> int:
        found = model.check(target)
        progress.clear()
        return report(path, found)

    status = for_each_model(arguments.files, check, on_pointer=report, on_failure=output.fail)
    output.finish()
    return status
