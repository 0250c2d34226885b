"""`onnxfix explain`."""

from __future__ import annotations

import os

from .. import _core
from .._errors import OptionError
from .._explaining import explain, explain_model
from ._arguments import UsageError
from ._files import for_each_model
from ._output import CLEAN, plural, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from ._arguments import Arguments
    from ._progress import Progress

_MOST_EXPLAINED = 10


def _explain_code(code: str) -> int:
    try:
        say(*explain(code).split("\n"))
    except OptionError as error:
        raise UsageError(str(error)) from None
    return CLEAN


def _say_all(path: str, model: Model, progress: Progress) -> None:
    explanations, more_outputs, more_nodes = explain_model(model, _MOST_EXPLAINED)
    progress.clear()
    if not explanations:
        say(f"{path}: every shape follows from the inputs; name a value to see how")
    told: set[object] = set()
    for index, explanation in enumerate(explanations):
        say(*([""] if index else []), *explanation._lines(told))
    if more_outputs:
        say("", f"not shown: {plural(more_outputs, 'more output')}; name one to explain it")
    if more_nodes:
        say("", f"`onnxfix check` lists {plural(more_nodes, 'more node')}; name one to explain it")


def _is_path(word: str) -> bool:
    if word in _core.finding_codes():
        return os.path.isfile(word)
    return os.path.lexists(word) or bool(set(word) & {".", "/", os.sep})


def run(arguments: Arguments) -> int:
    first, *names = arguments.files
    if not names and not _is_path(first):
        return _explain_code(first)

    def show(path: str, model: Model, progress: Progress) -> int:
        if names:
            explanation = model.explain(names[0])
            progress.clear()
            say(*explanation._lines())
        else:
            _say_all(path, model, progress)
        return CLEAN

    return for_each_model([first], show)
