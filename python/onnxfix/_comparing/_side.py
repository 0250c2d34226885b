"""One of the two models with its runtime: running it whole, in parts and in segments."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._cutting import save_part
from .._errors import Error, SaveError
from .._model import Model
from .._validation import CannotRun, RunFailed
from ._bytes import bytes_of
from ._flow import Flow, Step
from ._measuring import layout_of
from ._runners import Runner
from ._store import Store

Values = dict[str, Any]
Progress = Callable[[str, int, int], object]
FAILURES = (CannotRun, RunFailed)
# Not every runtime can hand these over.
_PACKED_TYPES = ("float8", "float4", "int4", "uint4", "int2", "uint2", "complex")


class Failure(NamedTuple):
    step: Step
    message: str


class Side:
    """`memory` is in bytes. Half is for the segment that runs, and a quarter for each store."""

    def __init__(self, label: str, path: str, runner: Runner, folder: str, memory: float) -> None:
        self.label = label
        self.path = path
        self.runner = runner
        self.folder = folder
        self.memory = memory
        self.model = Model(path)
        self._source: Model | None = None  # Cutting `model` would make its nodes' handles stale.

    def close(self) -> None:
        self.model.close()
        if self._source:
            self._source.close()

    def write_part(
        self, path: str, feeds: Values, outputs: Sequence[str], pin_sizes: bool = True
    ) -> None:
        """Write what computes `outputs` from `feeds`. The model's own inputs keep their types."""
        own = {info.name for info in self.model.inputs}
        layouts = {name: layout_of(value) for name, value in feeds.items() if name not in own}
        types = {name: (of["dtype"], of["shape"]) for name, of in layouts.items() if of["dtype"]}
        if not pin_sizes:
            types = {name: (dtype, [None] * len(shape)) for name, (dtype, shape) in types.items()}
        inputs = [*feeds, *own.difference(feeds)]
        self._source = self._source or Model(self.path)
        try:
            save_part(self._source, path, inputs, list(outputs), types=types, prune_inputs=True)
        except SaveError:
            raise
        except Error as error:
            raise CannotRun(str(error)) from None

    def run_part(self, feeds: Values, outputs: Sequence[str]) -> Values:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            path = os.path.join(folder, "part.onnx")
            self.write_part(path, feeds, outputs)
            return self.runner.load(path).run(feeds)

    def failure_of(self, feeds: Values, outputs: Sequence[str]) -> str | None:
        try:
            self.run_part(feeds, outputs)
        except FAILURES as error:
            return one_line(error)
        return None


class Trace:
    """Every value of one side on one set of inputs, computed a segment at a time."""

    def __init__(self, side: Side, feeds: Values) -> None:
        self.side = side
        self.feeds = feeds
        self.flow = Flow(side.model, feeds)
        self.values = Store(side.folder, side.memory / 4)
        self.failure: Failure | None = None
        self._dims: dict[str, int] = {}
        self._guesses: dict[str, int] = {}
        for name, value in feeds.items():
            self.values[name] = value
        for info in side.model.inputs:
            for dim, size in zip(info.shape or (), getattr(feeds.get(info.name), "shape", ())):
                if isinstance(dim, str):
                    self._dims[dim] = size

    def run(self, report: Callable[[int, int], object]) -> None:
        """Fill `values`, up to the first node that fails."""
        steps = self.flow.steps
        for segment in self.segments(steps, lambda step: [step]):
            report(segment[0].index, len(steps))
            self.failure = self._run_or_narrow(segment)
            if self.failure:
                return

    def _run_or_narrow(self, steps: list[Step]) -> Failure | None:
        try:
            self._run_steps(steps)
        except FAILURES as error:
            if len(steps) == 1:
                return Failure(steps[0], one_line(error))
        else:
            return None
        half = len(steps) // 2
        return self._run_or_narrow(steps[:half]) or self._run_or_narrow(steps[half:])

    def _run_steps(self, steps: list[Step]) -> None:
        wanted = [name for step in steps for name in step.outputs if self._can_show(name)]
        if wanted:
            results = self.side.run_part(self.inputs_of(wanted, steps[0].index), wanted)
            for name in wanted:
                self.values[name] = results.pop(name)

    def _can_show(self, name: str) -> bool:
        dtype = self.flow.graph.value(name).dtype or ""
        return name in self.flow.outputs or not dtype.startswith(_PACKED_TYPES)

    def has_before(self, name: str, start: int) -> bool:
        """Whether `name` is a tensor that was computed before the step `start`."""
        step = self.flow.producer.get(name)
        return name in self.values.types and (step is None or step.index < start)

    def inputs_of(self, outputs: Iterable[str], start: int) -> Values:
        """The feeds with which the steps from `start` on compute `outputs`."""
        region = self.flow.region(outputs, lambda name: self.has_before(name, start))
        return {name: self.values[name] for name in region.boundary}

    def segments(
        self, steps: Sequence[Step], needs: Callable[[Step], Iterable[Step]]
    ) -> Iterator[list[Step]]:
        """Split `steps` into runs that fit the memory, given the steps that each one runs."""
        segment: list[Step] = []
        held: dict[str, int] = {}
        total = 0
        for step in steps:
            sizes = {name: size for each in needs(step) for name, size in self._footprint(each)}
            added = sum(size for name, size in sizes.items() if name not in held)
            if segment and total + added > self.side.memory / 2:
                yield segment
                segment, held, total, added = [], {}, 0, sum(sizes.values())
            segment.append(step)
            held.update(sizes)
            total += added
        if segment:
            yield segment

    def _footprint(self, step: Step) -> Iterator[tuple[str, int]]:
        operands = [(name, self._size(name, 0)) for name in step.inputs]
        yield from operands
        for name in step.outputs:
            yield name, self._size(name, max((size for _, size in operands), default=0))
        for name in {*step.constants, *self.flow.weights(step)[0]}:
            yield name, self._size(name, 0)

    def _size(self, name: str, otherwise: int) -> int:
        if name in self.values.sizes:
            return self.values.sizes[name]
        if name not in self._guesses:
            size = bytes_of(self.flow.graph.value(name), self._dims)
            self._guesses[name] = otherwise if size is None else size
        return self._guesses[name]

    def runs_at_all(self) -> bool:
        """Whether the runtime takes a part without any of the model's nodes."""
        feeds = dict(list(self.feeds.items())[:1])
        return not feeds or self.side.failure_of(feeds, list(feeds)) is None


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def converted(value: Any, dtype: Any) -> Any:
    if not isinstance(value, np.ndarray) or value.dtype == dtype:
        return value
    with np.errstate(all="ignore"):
        return value.astype(dtype)


def only(values: Mapping[str, Any], names: Iterable[str]) -> Values:
    return {name: values[name] for name in names if name in values}
