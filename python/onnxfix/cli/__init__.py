"""The `onnxfix` command.

Most runs take less time than importing `argparse`, `json` or `typing`, so this package imports a
module only on the path that needs it.
"""

from __future__ import annotations

import os
import sys

from ._arguments import UsageError, parse
from ._output import CANNOT_RUN, complain

__all__ = ["main"]

# What a shell reports for a process that these signals end.
_SIGINT, _SIGPIPE = 130, 141


def main(argv: list[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        complain("interrupted")
        return _SIGINT
    except OSError as error:
        # Python would otherwise fail again, when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            return _SIGPIPE
        complain(f"cannot write the output: {error.strerror}")
        return CANNOT_RUN
    return status


def _run(words: list[str]) -> int:
    try:
        module, arguments = parse(words)
        status: int = __import__(f"{__name__}.{module}", fromlist=["run"]).run(arguments)
    except UsageError as error:
        complain(str(error))
        return CANNOT_RUN
    return status
