"""What a failed export lists."""

from __future__ import annotations

from ._report import _Record


class Blocker(_Record):
    """One thing that stops an export, with every module in which that line of code meets it.

    `operator` is None where the model could not be captured. `modules` holds paths as in
    `named_modules()`, and `source` is "file:line".
    """

    __slots__ = ("operator", "reason", "remedy", "modules", "source", "exporters")  # noqa: RUF023

    def __init__(
        self,
        operator: str | None,
        reason: str,
        remedy: str | None,
        modules: tuple[str, ...],
        source: str | None,
        exporters: tuple[str, ...],
    ) -> None:
        self.operator = operator
        self.reason = reason
        self.remedy = remedy
        self.modules = modules
        self.source = source
        self.exporters = exporters
