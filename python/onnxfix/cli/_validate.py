"""`fix --validate`: its messages and advice in the words of the command line."""

from __future__ import annotations

import os
import shlex
import sys
from typing import TYPE_CHECKING

from .._blaming import Job, Phrases, Request, WrongFixError, validate_file
from .._blaming._job import saved
from .._model import Model, runs_without_plugins
from ._output import complain

if TYPE_CHECKING:
    from ._arguments import Arguments
    from ._progress import Progress
    from ._search import Search

_VALUED_OPTIONS = ("--target", "--opset", "--input-shape", "--config", "--select", "--ignore")


def _phrases(path: str, arguments: Arguments, fixed: Model, simplifies: bool) -> Phrases:
    options = [
        word for flag in _VALUED_OPTIONS for value in arguments.all(flag) for word in (flag, value)
    ]
    spelling = arguments.last("--grid-sample") if runs_without_plugins(fixed) else "com.microsoft"
    options += ["--grid-sample", spelling] if spelling else []
    options += ["--no-config"] if arguments.has("--no-config") else []
    if not simplifies or arguments.has("--simplify"):
        options.append("--simplify" if simplifies else "--no-simplify")
    copy = f"{os.path.splitext(path)[0]}.unvalidated.onnx"
    fix = shlex.join(["onnxfix", "fix", path, "-o", copy, *options])
    both = f"{fix}; {shlex.join(['onnxfix', 'compare', path, copy])}"
    return Phrases(
        no_simplify="add --no-simplify",
        no_validate="leave out --validate",
        compare=f"{both} --inputs FILE.npz",
        repro=f"{both} --repro repro",
    )


def _validate_steps(job: Job, requests: list[Request], fixed: Model) -> str:
    """Each on its own, since the search for the rewrite at fault replays a single fix."""
    if len(requests) == 1:
        return validate_file(job, fixed)
    with Model(job.path) as model:
        model._ignored = fixed._ignored
        for request in requests:
            with saved(model) as before:
                model.fix(*request)
                verdict = validate_file(job._replace(path=before, request=request), model)
    return f"in the last of {len(requests)} steps, each of which matched: {verdict}"


def validate(path: str, search: Search, arguments: Arguments, progress: Progress) -> str | None:
    """Return a line that says what was compared, or None after a mismatch has been reported."""
    requests = [Request(*step) for step in search.steps]
    phrases = _phrases(path, arguments, search.model, any(each.simplify for each in requests))
    job = Job(path, requests[0], f"{path}: ", "nothing was written", phrases, progress.show)
    try:
        return _validate_steps(job, requests, search.model)
    except WrongFixError as error:
        progress.clear()
        if sys.stdout:
            sys.stdout.flush()
        headline, *details = error.args
        complain(headline)
        for line in details:
            complain(f"  {line}")
        return None
