"""The findings on a model under its settings, which may name several targets."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from .._report import Finding
    from ._settings import Settings


class Survey:
    """`findings` has what the targets share once. `errors` has a count for each target."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.findings: list[Finding] = []
        self.errors: list[int] = []
        model._ignored = settings.ignored
        for target in settings.targets:
            # The codes on request read weights, and no target has a say in them.
            extra = () if self.errors else settings.extra
            found = model._check(target, extra, settings.enforced_opset, settings.grid_sample)
            found = [finding for finding in found if finding.code in settings.codes]
            self.errors.append(sum(finding.severity == "error" for finding in found))
            known = set(map(_subject, self.findings))
            self.findings += [finding for finding in found if _subject(finding) not in known]

    @property
    def fixable(self) -> int:
        return sum(finding.fixable for finding in self.findings)


def _subject(finding: Finding) -> object:
    return finding.code, finding.node, finding.message
