"""Group obstacles into blockers, and put them into words."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping, Sequence

from onnxfix._blocker import Blocker
from onnxfix.torch._diagnosing._obstacles import Obstacle
from onnxfix.torch._diagnosing._places import Place

_MOST_MODULES = 3
_LONGEST_CODE = 120
_STEM = len("aten::linalg_eig")


def printable(text: str) -> str:
    """Escape what a terminal would act on, line breaks included."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def code_at(place: Place) -> str:
    code = place.source.code if place.source else ""
    return code if len(code) <= _LONGEST_CODE else code[:_LONGEST_CODE] + " ..."


@dataclasses.dataclass
class Group:
    """The occurrences of one obstacle on one line."""

    first: Obstacle
    exporters: list[str]
    modules: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def remedy(self) -> str | None:
        return "; or ".join(self.first.remedies) or None

    @property
    def headline(self) -> str:
        return " ".join(filter(None, (self.first.operator, self.first.reason)))

    def takes(self, operator: str | None, exporter: str) -> bool:
        """dynamo may have met aten::linalg_eigvalsh as what it calls: aten::_linalg_eigh."""
        if exporter == self.exporters[0] or operator is None or self.first.operator is None:
            return operator == self.first.operator
        ours, theirs = (op.replace("::_", "::")[:_STEM] for op in (self.first.operator, operator))
        return ours == theirs

    def as_blocker(self) -> Blocker:
        operator, reason, _, place = self.first
        source = place.source and f"{place.source.file}:{place.source.line}"
        modules, exporters = tuple(self.modules), tuple(self.exporters)
        return Blocker(operator, reason, self.remedy, modules, source, exporters)


def groups(obstacles: Mapping[str, Sequence[Obstacle]]) -> list[Group]:
    """Merge the repeats, also those of the other exporter, and keep the order of the model."""
    found: dict[object, list[Group]] = collections.defaultdict(list)
    ordered = []
    for exporter, met in obstacles.items():
        for obstacle in met:
            operator, reason, _, place = obstacle
            here = found[reason, place.source, place.library_source]
            group = next((group for group in here if group.takes(operator, exporter)), None)
            if group is None:
                group = Group(obstacle, [])
                here.append(group)
                ordered.append(group)
            if exporter not in group.exporters:
                group.exporters.append(exporter)
            if place.module is not None:
                group.modules[place.module] = place.module_text
    return ordered


def message(found: Sequence[Group], exporters: Sequence[str], opset: int) -> str:
    if len(exporters) == 1:
        start = f"The {exporters[0]} exporter cannot"
    else:
        start = f"Neither the {' nor the '.join(exporters)} exporter can"
    count = f" {len(found)} things block it:" if len(found) > 1 else ""
    lines = [f"{start} export the model at opset {opset}.{count}"]
    for number, group in enumerate(found, 1):
        only = f"[{group.exporters[0]}] " if len(group.exporters) < len(exporters) else ""
        label = f"{number}. " if len(found) > 1 else ""
        lines += ["", f"{label}{only}{group.headline}"]
        lines += [f"{' ' * (len(label) or 2)}{line}" for line in _details(group)]
    return "\n".join(map(printable, lines))


def _details(group: Group) -> list[str]:
    place, names, lines = group.first.place, list(group.modules.values()), []
    if names:
        more = len(names) - _MOST_MODULES
        lines.append(f"in {', '.join(names[:_MOST_MODULES])}" + f" and {more} more" * (more > 0))
    if place.source:
        lines.append(f"at {place.source}: {code_at(place)}".removesuffix(": "))
    if place.library_source:
        lines.append(f"which leads to {place.library_source}")
    if group.remedy:
        lines.append(f"what would work: {group.remedy}")
    return lines


def sentence(found: Sequence[Group]) -> str:
    """Name the first blocker only."""
    place = str(found[0].first.place)
    more = f", and {len(found) - 1} more" if len(found) > 1 else ""
    return printable(found[0].headline + (f", {place}" if place else "") + more)
