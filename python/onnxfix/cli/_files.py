"""Working through the files of a command, each whatever became of the one before."""

from __future__ import annotations

import sys

from .._errors import Error, LfsPointerError, MismatchError, OpsetError
from .._model import Model
from ._output import CANNOT_RUN, FINDINGS_REMAIN, complain
from ._progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .._report import Finding

    # Prints what became of a file, and returns its exit status.
    Teller = Callable[[], int]
    Work = Callable[[str, Progress], Teller]
    _OnPointer = Callable[[str, list[Finding]], int]
    _OnFailure = Callable[[str, str], None]


def open_model(path: str, progress: Progress) -> Model:
    model = Model(path)
    model._progress = progress.show if progress.wants_news else None
    return model


def for_each_model(paths: list[str], work: Callable[[str, Model, Progress], int]) -> int:
    """For work that prints as it goes. Return the worst exit status."""

    def open_and_work(path: str, progress: Progress) -> Teller:
        with open_model(path, progress) as model:
            status = work(path, model, progress)
        return lambda: status

    return for_each_file(paths, open_and_work, in_parallel=False)


def for_each_file(
    paths: list[str],
    work: Work,
    in_parallel: bool = True,
    on_pointer: _OnPointer | None = None,
    on_failure: _OnFailure | None = None,
) -> int:
    """Return the worst exit status. Without `on_pointer`, a Git LFS pointer is a failure.

    Only `work` runs in other threads. What it returns, and the handlers, are called in this one, in
    the order of `paths`.
    """

    def fail(path: str, lines: list[str], status: int) -> int:
        if sys.stdout:
            sys.stdout.flush()  # In a log of both streams, it belongs after earlier results.
        for line in lines:
            complain(line)
        if on_failure:
            on_failure(path, "\n".join(lines))
        return status

    def attempt(path: str, progress: Progress) -> Teller:
        try:
            return work(path, progress)
        except Error as error:
            if on_pointer and isinstance(error, LfsPointerError):
                findings = error.findings()
                return lambda: on_pointer(path, findings)
            # Elsewhere, a line break can only be part of a name.
            lines = str(error).split("\n") if isinstance(error, OpsetError) else [str(error)]
            status = FINDINGS_REMAIN if isinstance(error, MismatchError) else CANNOT_RUN
        except MemoryError:
            lines, status = [f"{path}: out of memory"], CANNOT_RUN
        return lambda: fail(path, lines, status)

    if in_parallel and len(paths) > 1:
        from ._saving import stoppably
        from ._threads import run_in_threads

        return max(stoppably(lambda: run_in_threads(paths, attempt)))
    statuses = []
    for path in paths:
        with Progress(sys.stderr) as progress:
            tell = attempt(path, progress)
        statuses.append(tell())
    return max(statuses)
