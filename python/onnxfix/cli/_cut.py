"""`onnxfix cut`."""

from __future__ import annotations

from .._cutting import cut
from ._arguments import Arguments, UsageError
from ._files import for_each_model
from ._output import CLEAN, plural, say, say_table
from ._phrases import name_and_type, say_data_file, say_notes
from ._saving import save

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from ._progress import Progress


def _node_count(model: Model) -> int:
    return sum(model._operator_counts().values())


def run(arguments: Arguments) -> int:
    destination = arguments.only("--output")
    if destination is None:
        raise UsageError("cut needs -o OUT; name FILE again to replace it")

    def work(path: str, model: Model, progress: Progress) -> int:
        whole = _node_count(model)
        notes = cut(model, arguments.given.get("--inputs"), arguments.given.get("--outputs"))
        save(model, destination)
        progress.clear()

        say(f"{path}: kept {_node_count(model):,} of {plural(whole, 'node')} in {destination}")
        sides = (("input", model.inputs), ("output", model.outputs))
        say_table([(side, *name_and_type(info)) for side, infos in sides for info in infos])
        say_notes(notes)
        say_data_file(model)
        return CLEAN

    return for_each_model(arguments.files, work)
