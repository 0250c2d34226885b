"""`--format github`: the workflow commands that GitHub Actions shows as annotations."""

from __future__ import annotations

import os
import sys

from .._codes import UNREADABLE_FILE
from ._formats import Output
from ._output import inert, printable, write_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._report import Finding

_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_DATA_ESCAPES = {ord(c): f"%{ord(c):02X}" for c in "%\r\n"}
_PROPERTY_ESCAPES = {ord(c): f"%{ord(c):02X}" for c in "%\r\n:,"}
# Spaces and joiners that ordinary file names hold, although Python calls them unprintable.
_HARMLESS = "\u00a0\u200c\u200d\u202f\u3000"


def repository_path(path: str) -> str | None:
    """The path from the top of the repository that we run in, or else from the working folder.

    GitHub finds a file by nothing else. None if the file lies outside.
    """
    try:
        top = here = os.getcwd()
        while not os.path.exists(os.path.join(top, ".git")):
            if top == os.path.dirname(top):
                top = here
                break
            top = os.path.dirname(top)
        folder, name = os.path.split(path)
        parts = os.path.relpath(os.path.join(os.path.realpath(folder), name), top).split(os.sep)
    except (OSError, ValueError):  # The working folder is gone, or is on another drive.
        return None
    return None if parts[0] == os.pardir else "/".join(parts)


def describe(finding: Finding) -> str:
    """The finding's line, less the severity and the code, which have fields of their own."""
    return str(finding).partition("]: ")[2]


def _property(text: str) -> str:
    return "".join(c if c in _HARMLESS else printable(c) for c in text.translate(_PROPERTY_ESCAPES))


def _annotate(severity: str, code: str, path: str, message: str) -> None:
    file = _property(repository_path(path) or path)
    data = printable(message.translate(_DATA_ESCAPES))
    command = f"{_COMMANDS[severity]} file={file},line=1,title=onnxfix ({code})::{data}"
    write_line(sys.stdout, "::" + inert(command))


class Annotations(Output):
    def add(self, path: str, findings: list[Finding]) -> None:
        for finding in findings:
            # The log shows only the message, so that names the file too.
            _annotate(finding.severity, finding.code, path, f"{path}: {describe(finding)}")

    def fail(self, path: str, message: str) -> None:
        _annotate("error", UNREADABLE_FILE, path, message)
