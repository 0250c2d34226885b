"""What is to be validated, and the words in which to answer."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from .._errors import MismatchError
from .._model import Model


class Request(NamedTuple):
    """The arguments of `Model.fix`."""

    opset: int | None
    target: Any
    input_shapes: Any
    grid_sample: str | None
    simplify: bool


class Phrases(NamedTuple):
    """Advice in the words of the command line or of Python."""

    no_simplify: str
    no_validate: str
    compare: str
    repro: str


class Job(NamedTuple):
    path: str  # of the original
    request: Request
    label: str  # starts a message, as "model.onnx: " does
    consequence: str  # of a fix that is refused
    phrases: Phrases
    show: Callable[[str], object]


class WrongFixError(MismatchError):
    """Each argument is a line. They are kept apart, since a name may hold a line break."""

    def __str__(self) -> str:
        return "\n  ".join(self.args)


@contextmanager
def saved(model: Model) -> Iterator[str]:
    """The path of a temporary copy."""
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder:
        path = os.path.join(folder, "model.onnx")
        data_file = model._data_file
        model.save(path)
        model._data_file = data_file  # The copy's goes with the folder.
        yield path
