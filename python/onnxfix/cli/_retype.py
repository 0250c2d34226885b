"""`onnxfix retype`."""

from __future__ import annotations

from .._errors import OptionError
from .._retyping import INPUT, OUTPUT, dtype_named, dtype_number, retype_all
from ._arguments import Arguments, UsageError
from ._files import for_each_model
from ._output import CLEAN, say, say_table
from ._phrases import say_data_file, say_notes
from ._saving import save

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from ._progress import Progress


def _parse_request(flag: str, text: str, side: int) -> tuple[str, int, int]:
    # TensorFlow's names end in ":0".
    name, _, dtype = text.rpartition(":")
    if not name or not dtype or dtype.isdigit():
        raise UsageError(f"{flag} takes NAME:TYPE, as in ids:int32, not '{text}'")
    try:
        return name, side, dtype_number(dtype)
    except OptionError as error:
        raise UsageError(str(error)) from None


def _ends_in_type(text: str) -> bool:
    name, _, dtype = text.rpartition(":")
    return bool(name) and dtype_named(dtype) is not None


def _destination(values: list[str]) -> str:
    """--output is the long form of -o, but users also take it for the counterpart of --input."""
    paths = list(dict.fromkeys(value for value in values if not _ends_in_type(value)))
    if len(paths) > 1:
        raise UsageError(
            f"-o takes one file, not {' and '.join(map(repr, paths))};"
            " to retype an output, use --output-type NAME:TYPE"
        )
    if not paths:
        mistaken = f"; '{values[0]}' reads as an output to retype, not as a file" if values else ""
        raise UsageError(f"retype needs -o OUT, the file to write{mistaken}")
    return paths[0]


def run(arguments: Arguments) -> int:
    written = arguments.all("--output")
    destination = _destination(written)
    outputs = [*arguments.all("--output-type"), *filter(_ends_in_type, written)]
    requests = [_parse_request("--input", text, INPUT) for text in arguments.all("--input")]
    requests += [_parse_request("--output-type", text, OUTPUT) for text in outputs]
    if not requests:
        raise UsageError("retype needs --input NAME:TYPE or --output-type NAME:TYPE")

    def work(path: str, model: Model, progress: Progress) -> int:
        name, colon, _ = destination.rpartition(":")
        if colon and any(output.name == name for output in model.outputs):
            raise OptionError(
                f"'{destination}' looks like the output '{name}' with a mistyped type;"
                f" if it is the file to write, use -o ./{destination}"
            )
        before = model._operator_counts()
        result = retype_all(model, requests)
        after = model._operator_counts()
        save(model, destination)
        progress.clear()

        say(f"{path}: {'retyped' if result.changed else 'unchanged'}, written to {destination}")
        say(*(f"  {line}" for line in result.lines))
        counts = [(op, before.get(op, 0), after.get(op, 0)) for op in sorted({*before, *after})]
        rows = [(op, f"{a:,}", f"{b:,}") for op, a, b in counts if a != b]
        if rows:
            say_table([("operator", "before", "after"), *rows], numbers=True)
        say_notes(result.cautions)
        say_data_file(model)
        return CLEAN

    return for_each_model(arguments.files, work)
