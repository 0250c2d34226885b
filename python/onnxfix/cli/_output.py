"""Everything that the commands print passes through here, because a model's names are untrusted."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TextIO

    from .._report import Finding

CLEAN, FINDINGS_REMAIN, CANNOT_RUN = 0, 1, 2


def _write(stream: TextIO | None, line: str) -> None:
    if stream is None:
        return
    if not line.isprintable():
        line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    if not line.isascii():
        encoding = stream.encoding or "utf-8"
        line = line.encode(encoding, "backslashreplace").decode(encoding)
    stream.write(line + "\n")


def say(*lines: str) -> None:
    for line in lines:
        _write(sys.stdout, line)


def complain(message: str) -> None:
    _write(sys.stderr, f"onnxfix: {message}")


def say_table(rows: Sequence[Sequence[str]], numbers: bool = False) -> None:
    """With `numbers`, the columns after the first are aligned to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        cells = [
            cell.rjust(width) if numbers and i else cell.ljust(width)
            for i, (cell, width) in enumerate(zip(row, widths))
        ]
        say(("  " + "  ".join(cells)).rstrip())


def say_findings(path: str, findings: Sequence[Finding]) -> None:
    for finding in findings:
        say(f"{path}: {finding}")


def status_of(findings: Sequence[Finding]) -> int:
    return FINDINGS_REMAIN if any(f.severity != "note" for f in findings) else CLEAN


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
