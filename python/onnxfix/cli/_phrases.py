"""What several commands say about a model in the same words."""

from __future__ import annotations

from ._output import plural, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .._model import Model
    from .._report import ValueInfo

_MOST_NOTES = 12


def name_and_type(value: ValueInfo) -> tuple[str, str]:
    if value.shape is None:
        return value.name, f"{value.dtype}, rank unknown" if value.dtype else "no tensor type"
    sizes = ", ".join("?" if size is None else str(size) for size in value.shape)
    return value.name, f"{value.dtype or '?'}[{sizes}]"


def say_notes(notes: Sequence[str]) -> None:
    say(*(f"  note: {note}" for note in notes[:_MOST_NOTES]))
    if len(notes) > _MOST_NOTES:
        say(f"  and {plural(len(notes) - _MOST_NOTES, 'more note')}")


def say_data_file(model: Model) -> None:
    """After a save."""
    if model._data_file:
        say(f"  new data file: {model._data_file} (keep it beside the model)")
