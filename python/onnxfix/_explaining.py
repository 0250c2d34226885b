"""Where a value's sizes come from, and where they were lost."""

from __future__ import annotations

from . import _core
from ._causes import DECLARATIONS, FROZEN_ADVICE, LOSSES, ORIGINS
from ._codes import explain
from ._errors import OptionError
from ._report import _Record
from ._words import pack_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from ._model import Model

    _Row = dict[str, Any]

__all__ = ["Cause", "Explanation", "explain"]

_SHOWN_CAUSES = 3  # of one axis
_PATH_ENDS = 3
_SUBJECTS = {"rank": "the rank", "dtype": "the element type", "conflict": "upstream"}


def _place(node: str | None, op: str | None, module: str | None, source: str | None) -> str:
    in_module = f" in module {module}" if module else ""
    return f"node '{node}' ({op}){in_module}{f' at {source}' if source else ''}"


def _size(text: str | None) -> int | str | None:
    return int(text) if text and text.isascii() and text.isdigit() else text


class Cause(_Record):
    """Where one size, the rank or the element type of a value arises, or is lost."""

    __slots__ = (
        *("kind", "value", "subject", "axis", "size", "at_most", "reason", "advice"),
        *("node", "op", "module", "source", "path", "sides"),
    )

    def __init__(self, row: _Row) -> None:
        question, index = row["question"], row["index"]
        self.kind: str = row["kind"]
        self.value: str = row["value"]
        self.subject: str = _SUBJECTS.get(question) or f"{question} {index}"
        self.axis: int | None = index if question == "axis" else None
        self.size = _size(row["size"])
        self.at_most: int | None = row["bound"] if self.size is None and row["bound"] >= 0 else None
        self.node, self.op, self.module, self.source = row["place"]
        self.path: tuple[tuple[str, str], ...] = tuple(row["path"])
        self.sides = tuple(map(Cause, row["sides"]))
        words = {**row, "via": _place(*row["via"]) if row["via"][0] is not None else "it"}
        reason, advice = LOSSES.get(self.kind) or (ORIGINS[self.kind], None)
        if self.kind == "input" and row["root_size"] != row["size"]:
            reason += ", which is {root_size}"
        self.reason = reason.format_map(words)
        self.advice = FROZEN_ADVICE if self.kind == "frozen" else advice and advice.format_map(row)

    @property
    def is_problem(self) -> bool:
        """Whether it is a loss or a conflict, rather than the origin of a known size."""
        return self.kind in LOSSES

    def _route(self) -> str:
        ops = [op for _, op in self.path]
        hidden = len(ops) - 2 * _PATH_ENDS
        if hidden > 1:
            ops[_PATH_ENDS:-_PATH_ENDS] = [f"({hidden:,} more)"]
        return " -> ".join([*ops, f"'{self.value}'"])

    def _lines(self) -> Iterator[str]:
        place = _place(self.node, self.op, self.module, self.source)
        if self.kind == "operator" and self.node is not None:
            yield f"set by {place}"
            return
        if not self.is_problem:
            yield f"from {self.reason}" + (f", through {place}" if self.node is not None else "")
            return
        if self.node is not None:
            yield f"{'conflict' if self.kind == 'conflict' else 'lost'} at {place}"
        yield f"why:  {self.reason}"
        for side in self.sides:
            origin = f"because {side.reason}" if side.is_problem else next(side._lines())
            subject = f"{side.subject} of '{side.value}'"
            origin = origin.replace(f"from {subject}, ", "in ", 1)
            size = "unknown" if side.size is None else side.size
            yield f"side: {subject} is {size}, {origin}"
        if len(self.path) > (self.node is not None):
            yield f"path: {self._route()}"

    def __str__(self) -> str:
        return "\n".join(self._lines())


class Explanation(_Record):
    """A value's inferred type, and the causes of each of its sizes. `Model.explain` makes one."""

    __slots__ = (
        *("value", "type", "dtype", "shape", "declared", "note"),
        *("node", "op", "module", "source", "causes"),
    )

    def __init__(self, row: _Row) -> None:
        self.value: str = row["value"]
        self.type: str = row["type"]
        self.dtype: str | None = row["dtype"]
        self.shape = None if row["shape"] is None else tuple(map(_size, row["shape"]))
        self.declared: str | None = row["declared"]
        note = DECLARATIONS[row["disagreement"]]
        self.note = note and note.format_map(row)
        self.node, self.op, self.module, self.source = row["place"]
        self.causes = tuple(map(Cause, row["causes"]))

    @property
    def problems(self) -> tuple[Cause, ...]:
        """The causes that are losses or conflicts."""
        return tuple(cause for cause in self.causes if cause.is_problem)

    def _heading(self) -> str:
        if self.shape is not None or not self.problems:
            return f"'{self.value}' is {self.type}"
        if self.dtype is None:
            return f"'{self.value}' is of unknown type and rank"
        return f"'{self.value}' is {self.type} of unknown rank"

    def _lines(self, told: set[object] | None = None) -> list[str]:
        """`told` holds the causes and advice that have been shown, and are not repeated."""
        told = set() if told is None else told
        lines = [self._heading()]
        if self.node is not None:
            lines.append(f"  made by {_place(self.node, self.op, self.module, self.source)}")
        if self.note:
            lines.append(f"  {self.note}")
        by_subject: dict[str, list[Cause]] = {}
        for cause in self.causes:
            by_subject.setdefault(cause.subject, []).append(cause)
        for causes in by_subject.values():
            lines += [f"  {line}" for line in _subject_lines(causes, told)]
        return lines

    def __str__(self) -> str:
        return "\n".join(self._lines())


def _state(cause: Cause) -> str:
    if cause.subject == "upstream":
        return "on the way to it"
    bound = "" if cause.at_most is None else f", at most {cause.at_most}"
    return f"{cause.subject} is {f'unknown{bound}' if cause.size is None else cause.size}"


def _cause_lines(cause: Cause, told: set[object]) -> list[str]:
    lines = list(cause._lines())
    key = (cause.node, cause.reason)
    if cause.is_problem and key in told:
        return [f"{lines[0]}, as above"]
    told.add(key)
    for advice in (cause.advice, *(side.advice for side in cause.sides)):
        if advice and advice not in told:
            told.add(advice)
            lines.append(f"help: {advice}")
    return lines


def _subject_lines(causes: Sequence[Cause], told: set[object]) -> Iterator[str]:
    state = _state(causes[0])
    if len(causes) == 1 and not causes[0].advice:
        yield f"{state}, {causes[0]}"
        return
    yield f"{state}:"
    for cause in causes[:_SHOWN_CAUSES]:
        first, *rest = _cause_lines(cause, told)
        yield f"  {first}"
        yield from (f"{'  ' if cause.node is None else '    '}{line}" for line in rest)
    further = causes[_SHOWN_CAUSES:]
    if further:
        ops = ", ".join(dict.fromkeys(cause.op or "an input" for cause in further))
        yield f"  and {len(further)} more further back: {ops}"


def _rows(model: Model, names: Sequence[str]) -> list[_Row]:
    return model._call(_core.explain_values, model._handle, pack_words(names), model._progress)


def explain_value(model: Model, value: str) -> Explanation:
    if not isinstance(value, str) or not value:
        raise OptionError(f"explain takes the name of a value or a node, not {value!r}")
    return Explanation(_rows(model, [value])[0])


def explain_model(model: Model, most: int) -> tuple[list[Explanation], int, int]:
    """Explain the outputs that have a problem, then the findings that those leave out.

    Also returns how many outputs and findings were passed over, beyond the `most` of each.
    """
    outputs = model._call(_core.list_doubtful_outputs, model._handle, model._progress)
    found = [*map(Explanation, _rows(model, outputs[:most]))] if outputs else []
    covered = {cause.node for explanation in found for cause in explanation.problems}
    codes = ("shape-conflict", "type-conflict", "unknown-shape")
    findings = sorted(model.check(), key=lambda finding: finding.severity != "error")
    nodes = [*dict.fromkeys(f.node for f in findings if f.code in codes and f.node)]
    nodes = [node for node in nodes if node not in covered]
    if nodes:
        found += map(Explanation, _rows(model, nodes[:most]))
    return found, max(len(outputs) - most, 0), max(len(nodes) - most, 0)
