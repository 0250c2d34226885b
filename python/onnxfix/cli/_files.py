"""Working through the files of a command, each whatever became of the one before."""

from __future__ import annotations

import sys

from .._errors import Error, MismatchError
from .._model import Model
from ._output import CANNOT_RUN, FINDINGS_REMAIN, complain
from ._progress import Progress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def for_each_model(paths: list[str], work: Callable[[str, Model, Progress], int]) -> int:
    """Return the worst exit status."""
    return max([_attempt(path, work) for path in paths])


def _attempt(path: str, work: Callable[[str, Model, Progress], int]) -> int:
    try:
        with Model(path) as model, Progress(sys.stderr) as progress:
            model._progress = progress.show if progress.is_visible else None
            return work(path, model, progress)
    except Error as error:
        problem = str(error)
        status = FINDINGS_REMAIN if isinstance(error, MismatchError) else CANNOT_RUN
    except MemoryError:
        problem, status = f"{path}: out of memory", CANNOT_RUN
    if sys.stdout:
        sys.stdout.flush()  # In a log of both streams, the complaint belongs after earlier results.
    complain(problem)
    return status
