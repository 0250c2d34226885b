"""Working through the files of a command, each whatever became of the one before."""

from __future__ import annotations

import sys

from .._errors import Error, LfsPointerError, MismatchError
from .._model import Model
from ._output import CANNOT_RUN, FINDINGS_REMAIN, complain
from ._progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .._report import Finding

    _Work = Callable[[str, Model, Progress], int]
    _OnPointer = Callable[[str, list[Finding]], int]
    _OnFailure = Callable[[str, str], None]


def for_each_model(
    paths: list[str],
    work: _Work,
    on_pointer: _OnPointer | None = None,
    on_failure: _OnFailure | None = None,
) -> int:
    """Return the worst exit status. Without `on_pointer`, a Git LFS pointer is a failure."""
    return max([_attempt(path, work, on_pointer, on_failure) for path in paths])


def _attempt(
    path: str, work: _Work, on_pointer: _OnPointer | None, on_failure: _OnFailure | None
) -> int:
    try:
        with Model(path) as model, Progress(sys.stderr) as progress:
            model._progress = progress.show if progress.is_visible else None
            return work(path, model, progress)
    except Error as error:
        if on_pointer and isinstance(error, LfsPointerError):
            return on_pointer(path, error.findings())
        problem = str(error)
        status = FINDINGS_REMAIN if isinstance(error, MismatchError) else CANNOT_RUN
    except MemoryError:
        problem, status = f"{path}: out of memory", CANNOT_RUN
    if sys.stdout:
        sys.stdout.flush()  # In a log of both streams, the complaint belongs after earlier results.
    complain(problem)
    if on_failure:
        on_failure(path, problem)
    return status
