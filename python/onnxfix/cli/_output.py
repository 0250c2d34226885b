"""Everything that the commands print passes through here, because a model's names are untrusted."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TextIO

    from .._report import Finding

CLEAN, FINDINGS_REMAIN, CANNOT_RUN = 0, 1, 2

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "36", "ok": "32"}


def printable(text: str) -> str:
    """Escape line breaks, terminal and bidirectional controls, and bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    is_stray_byte = "\udc80" <= character <= "\udcff"
    return f"\\x{ord(character) & 0xFF:x}" if is_stray_byte else ascii(character)[1:-1]


def inert(line: str) -> str:
    """GitHub and Azure obey commands that they find in a job's log. These escapes suit JSON too."""
    # Their search may skip characters that have no width.
    bare = line if line.isascii() else line.encode("ascii", "ignore").decode()
    if "##[" in bare or "##vso[" in bare.lower():
        line = line.replace("#", "\\u0023")
    return line.replace(":", "\\u003a", 1) if bare.lstrip().startswith("::") else line


def write_line(stream: TextIO | None, line: str) -> None:
    """The caller has escaped the line."""
    if stream is None:
        return
    if not line.isascii():
        encoding = stream.encoding or "utf-8"
        line = line.encode(encoding, "backslashreplace").decode(encoding)
    stream.write(line + "\n")


def _shows_colour(stream: TextIO | None) -> bool:
    if not stream or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The old Windows console would print the codes.
    understands = os.name != "nt" or "WT_SESSION" in os.environ or "TERM" in os.environ
    return understands and stream.isatty()


def _write(stream: TextIO | None, line: str, word: str = "", kind: str = "") -> None:
    line = inert(printable(line))
    if kind in _COLOURS and _shows_colour(stream):
        before, found, after = line.rpartition(word) if kind == word else line.partition(word)
        line = f"{before}\x1b[{_COLOURS[kind]}m{found}\x1b[0m{after}"
    write_line(stream, line)


def say(*lines: str) -> None:
    for line in lines:
        _write(sys.stdout, line)


def say_ok(path: str) -> None:
    _write(sys.stdout, f"{path}: ok", "ok", "ok")


def complain(message: str) -> None:
    _write(sys.stderr, f"onnxfix: {message}", "onnxfix:", "error")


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
        label = f"{finding.severity}[{finding.code}]"
        _write(sys.stdout, f"{path}: {finding}", label, finding.severity)


def status_of(findings: Sequence[Finding]) -> int:
    return FINDINGS_REMAIN if any(f.severity != "note" for f in findings) else CLEAN


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
