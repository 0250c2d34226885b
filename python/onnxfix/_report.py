"""The results of `fix` and `check`.

These are written out by hand, because `collections`, `dataclasses` and `typing` take longer to
import than most files take to check.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NamedTuple

    class ValueInfo(NamedTuple):
        name: str
        dtype: str | None
        shape: tuple[int | str | None, ...] | None

else:

    class ValueInfo(tuple):
        """An input or output. `dtype` and `shape` are None where the file has none."""

        __slots__ = ()
        name = property(lambda self: self[0])
        dtype = property(lambda self: self[1])
        shape = property(lambda self: self[2])

        def __new__(cls, name: str, dtype: str | None, shape: tuple | None) -> ValueInfo:
            return super().__new__(cls, (name, dtype, shape))

        def __getnewargs__(self) -> tuple:
            return tuple(self)

        def __repr__(self) -> str:
            return "ValueInfo(name={!r}, dtype={!r}, shape={!r})".format(*self)


class _Record:
    """Compares and prints by its slots. It is no tuple, so that later versions can add fields."""

    __slots__: tuple[str, ...] = ()

    def _fields(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.__slots__}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._fields().items())
        return f"{type(self).__name__}({fields})"


class Finding(_Record):
    """Something that is wrong with a model, or worth knowing about it."""

    __slots__ = ("code", "severity", "message", "node", "op", "source", "fixable")  # noqa: RUF023

    def __init__(
        self,
        code: str,
        severity: str,
        message: str,
        node: str | None = None,
        op: str | None = None,
        source: str | None = None,
        fixable: bool = False,
    ) -> None:
        self.code = code
        self.severity = severity
        self.message = message
        self.node = node
        self.op = op
        self.source = source
        self.fixable = fixable

    def __str__(self) -> str:
        place = f"node '{self.node}' ({self.op}): " if self.node is not None else ""
        source = f" (from {self.source})" if self.source else ""
        cure = " [fixable]" if self.fixable else ""
        return f"{self.severity}[{self.code}]: {place}{self.message}{source}{cure}"


class Change(_Record):
    """A rewrite, and how often it fired."""

    __slots__ = ("name", "count")  # noqa: RUF023

    def __init__(self, name: str, count: int) -> None:
        self.name = name
        self.count = count

    def __str__(self) -> str:
        return f"{self.name} ({self.count})"


class Report(_Record):
    """What `Model.fix` or `export` did.

    `changes` is empty only if the model stayed as it was. `operators` gives each operator's count
    before and after. `findings` are those that remain. `export` also sets `exporter`, and
    `max_error` if it compared the results.
    """

    __slots__ = ("changes", "operators", "findings", "max_error", "exporter")  # noqa: RUF023

    def __init__(
        self,
        changes: list[Change],
        operators: dict[str, tuple[int, int]],
        findings: list[Finding],
    ) -> None:
        self.changes = changes
        self.operators = operators
        self.findings = findings
        self.max_error: float | None = None
        self.exporter: str | None = None
