"""What all runners share: a model's interface, and the wording of a runtime's failures."""

from __future__ import annotations

import os
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from .. import _core
from .._errors import Error, LoadError
from .._model import Model, _value_infos
from .._report import ValueInfo
from .._validation import CannotRun, RunFailed

Values = dict[str, Any]
Run = Callable[[Values], Values]


class ModelFile(NamedTuple):
    path: str
    inputs: list[ValueInfo]  # with those that have a default
    outputs: list[ValueInfo]

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self.outputs]


class Loaded:
    """A model that is ready to run."""

    def __init__(self, runner: str, model: ModelFile, run: Run, aliases: dict[str, str]) -> None:
        self._runner = runner
        self._names = [value.name for value in model.inputs]
        self._run = run
        self._aliases = aliases

    def run(self, feeds: Mapping[str, Any]) -> Values:
        """Return the outputs by name. Feeds that the model does not take are ignored."""
        feeds = {self._aliases.get(name, name): value for name, value in feeds.items()}
        with _reported_as(RunFailed, f"the model fails in {self._runner}"):
            results = self._run({name: feeds[name] for name in self._names if name in feeds})
        originals = {alias: name for name, alias in self._aliases.items()}
        return {originals.get(name, name): value for name, value in results.items()}


class Runner(ABC):
    name: str
    needs_static_shapes = False

    def load(self, path: str | os.PathLike[str]) -> Loaded:
        with self._loading(), ExitStack() as cleanup:
            with Model(path) as opened:
                aliases = _rename_undecodable(opened)
                path = _path_for_runtimes(opened, bool(aliases), cleanup)
                model = ModelFile(path, _value_infos(opened._summary()["inputs"]), opened.outputs)
            loaded = Loaded(self.name, model, self._prepare(model), aliases)
            weakref.finalize(loaded, cleanup.pop_all().close)
            return loaded

    @abstractmethod
    def _prepare(self, model: ModelFile) -> Run:
        """Return a function from the feeds, in the model's order, to the outputs."""

    def _loading(self) -> Any:
        return _reported_as(CannotRun, f"{self.name} cannot load the model")

    def _by_position(self, model: ModelFile, results: Sequence[Any]) -> Values:
        if len(results) != len(model.outputs):
            counts = f"{len(results)} outputs, but the model has {len(model.outputs)}"
            raise CannotRun(f"{self.name} gave {counts}")
        return dict(zip(model.output_names, results))


def _rename_undecodable(model: Model) -> dict[str, str]:
    """No runtime's Python API can spell an input or output whose name is not UTF-8."""
    summary = model._summary()
    aliases = {
        name: "bytes_" + name.encode(errors="surrogateescape").hex()
        for name, _, _ in (*summary["inputs"], *summary["outputs"])
        if any("\udc80" <= character <= "\udcff" for character in name)
    }
    for name, alias in aliases.items():
        model.graph.value(name).name = alias
    return aliases


def _path_for_runtimes(model: Model, is_edited: bool, cleanup: ExitStack) -> str:
    """Runtimes open the data files themselves, each by rules of its own.

    So none sees a location that we refuse, and each gets a copy of what it might refuse: data
    behind links, as in the Hugging Face cache, or a path that is not UTF-8.
    """
    problem, has_linked_data = _core.describe_data_files(model._handle)
    if problem:
        raise LoadError(f"cannot run {model._path}: {problem}")
    # Not abspath, which would take "link/.." for "."
    folder, name = os.path.split(model._path or "")
    path = os.path.join(os.path.realpath(folder), name)
    if is_edited or has_linked_data or os.fsencode(path) != path.encode(errors="replace"):
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="onnxfix-"))
        path = os.path.join(folder, "model.onnx")
        model.save(path)
    return path


def output_mismatch(model: ModelFile, given: Mapping[str, Any]) -> str | None:
    """Say how the names in `given` differ from those of the model's outputs."""
    expected = dict.fromkeys(model.output_names)
    missing = [name for name in expected if name not in given]
    extra = [name for name in given if name not in expected]
    problems = [f"did not give {quoted(missing)}"] if missing else []
    problems += [f"gave {quoted(extra)}, which the model does not output"] if extra else []
    return " and ".join(problems) or None


def quoted(names: Sequence[object], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(f"'{name}'" for name in names[:most]) + rest


@contextmanager
def _reported_as(kind: type[Exception], context: str) -> Iterator[None]:
    try:
        yield
    except (CannotRun, RunFailed, Error):
        raise
    except Exception as error:  # The runtimes' exceptions have no common base.
        raise kind(f"{context}: {str(error).strip() or type(error).__name__}") from error
