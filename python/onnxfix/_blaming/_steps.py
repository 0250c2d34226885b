"""A fix as a list of steps, and the model after any of them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from .. import _core
from .._comparing._runners import Runner
from .._model import Model
from ._job import saved


class Step(NamedTuple):
    """See csrc/ir/fuel.h."""

    stage: str
    changes: str
    node: str | None
    op: str | None
    module: str | None
    source: str | None
    value: str | None
    stop: int
    unconverted: int


class Replay:
    """Repeats the fix of a file, as far as a given step."""

    def __init__(self, path: str, options: list[bytes]) -> None:
        self._path = path
        self._options = b"".join(option + b"\0" for option in options)
        with Model(path) as model:
            self.steps = self._fix(model, 0, False)

    def _fix(self, model: Model, stop: int, wants_tail: bool) -> list[Step]:
        rows = model._call(_core.fix_in_steps, model._handle, self._options, stop, wants_tail)
        return [Step(*row) for row in rows]

    @contextmanager
    def model_after(self, step: Step, wants_tail: bool = False) -> Iterator[Model]:
        with Model(self._path) as model:
            self._fix(model, step.stop, wants_tail)
            yield model

    def run_after(self, step: Step, runner: Runner, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs of the model as `step` leaves it."""
        with self.model_after(step) as model:
            if not step.unconverted:
                with saved(model) as path:
                    return runner.load(path).run(feeds)
            # No runtime takes two opsets in one model, so the converted nodes run on their own.
            names = [output.name for output in model.outputs]
            border = _border(model, step.unconverted)
            values = {**feeds, **_run_part(model, runner, feeds, border)}
        with self.model_after(step, wants_tail=True) as model:
            rest = [name for name in names if name not in values]
            values.update(_run_part(model, runner, values, rest))
        return {name: values[name] for name in names}


def _border(model: Model, unconverted: int) -> list[str]:
    """What the converted nodes pass to the others and to the caller."""
    graph = model.graph
    nodes = list(graph.nodes)
    read = [value for node in nodes[-unconverted:] for value in (*node.inputs, *node.captures)]
    needed = {value.name for value in (*read, *graph.outputs) if value is not None}
    made = (value for node in nodes[:-unconverted] for value in node.outputs)
    return [value.name for value in made if value is not None and value.name in needed]


def _run_part(
    model: Model, runner: Runner, values: Mapping[str, Any], outputs: list[str]
) -> dict[str, Any]:
    from .._cutting import save_part

    if not outputs:
        return {}
    types = {
        name: ("string" if value.dtype.kind == "O" else value.dtype.name, value.shape)
        for name, value in values.items()
        if hasattr(value, "dtype")
    }
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder:
        path = os.path.join(folder, "part.onnx")
        save_part(model, path, list(values), outputs, types=types, prune_inputs=True)
        return runner.load(path).run(values)
