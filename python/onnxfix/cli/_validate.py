"""`fix --validate`: its messages and advice in the words of the command line."""

from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING

from .._blaming import Job, Phrases, Request, WrongFixError, validate_file
from .._model import Model, runs_without_plugins
from ._output import complain

if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._progress import Progress

_VALUED_OPTIONS = ("--target", "--opset", "--input-shape")


def _phrases(path: str, arguments: Arguments, fixed: Model) -> Phrases:
    options = [
        word for flag in _VALUED_OPTIONS for value in arguments.all(flag) for word in (flag, value)
    ]
    spelling = arguments.last("--grid-sample") if runs_without_plugins(fixed) else "com.microsoft"
    options += ["--grid-sample", spelling] if spelling else []
    options += ["--no-simplify"] if arguments.has("--no-simplify") else []
    copy = f"{path.removesuffix('.onnx')}.unvalidated.onnx"
    fix = shlex.join(["onnxfix", "fix", path, "-o", copy, *options])
    both = f"{fix}; {shlex.join(['onnxfix', 'compare', path, copy])}"
    return Phrases(
        no_simplify="add --no-simplify",
        no_validate="leave out --validate",
        compare=f"{both} --inputs FILE.npz",
        repro=f"{both} --repro repro",
    )


def validate(
    path: str, request: Request, arguments: Arguments, fixed: Model, progress: Progress
) -> str | None:
    """Return a line that says what was compared, or None after a mismatch has been reported."""
    phrases = _phrases(path, arguments, fixed)
    job = Job(path, request, f"{path}: ", "nothing was written", phrases, progress.show)
    try:
        return validate_file(job, fixed)
    except WrongFixError as error:
        progress.clear()
        if sys.stdout:
            sys.stdout.flush()
        headline, *details = error.args
        complain(headline)
        for line in details:
            complain(f"  {line}")
        return None
