"""`onnxfix check`."""

from __future__ import annotations

from .._errors import NoOpsetError
from ._files import for_each_file, open_model
from ._formats import output_for
from ._output import status_of
from ._settings import settings_by_file
from ._survey import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._report import Finding
    from ._arguments import Arguments
    from ._files import Teller
    from ._progress import Progress


def run(arguments: Arguments) -> int:
    output = output_for(arguments.last("--format") or "text")
    settings = settings_by_file(arguments)

    def report(path: str, found: list[Finding]) -> int:
        findings = [finding for finding in found if finding.code in settings[path].codes]
        output.add(path, findings)
        return status_of(findings)

    def check(path: str, progress: Progress) -> Teller:
        try:
            with open_model(path, progress) as model:
                findings = Survey(model, settings[path]).findings
        except NoOpsetError as error:
            findings = error.findings()
            if findings[0].code not in settings[path].codes:
                raise  # It may be truncated, and must not pass as clean.
        return lambda: report(path, findings)

    status = for_each_file(arguments.files, check, on_pointer=report, on_failure=output.fail)
    output.finish()
    return status
