"""Run an export beside the eager model: on the example, on other values and at other sizes."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onnxfix._model import Model
from onnxfix._validation import CannotRun, RunFailed
from onnxfix.torch import _trees
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._validating import _axes, _guards, _other_values, _runtime
from onnxfix.torch._validating._agreement import Agreement
from onnxfix.torch._validating._axes import Axis, Shift
from onnxfix.torch._validating._eager import Eager, Inputs, Refused, Result, to_numpy
from onnxfix.torch._validating._other_sizes import Search

# A model with more weights or input elements than this gets fewer runs.
_HEAVY_WEIGHTS, _HEAVY_INPUTS = 200_000_000, 4_000_000
_PATIENCE, _PATIENCE_IF_HEAVY = 64, 24
_MOST_GUARDS_BROKEN, _MOST_INPUTS_ALONE = 4, 4


@dataclasses.dataclass
class Mismatch:
    where: str
    problems: list[str]
    inputs: Inputs
    # The axes whose sizes bring it about.
    axes: Sequence[Axis] = ()
    shift: Shift = dataclasses.field(default_factory=dict)


class Trials:
    """Raises CannotRun where nothing can be said about the export."""

    def __init__(
        self,
        request: Request,
        raw: RawExport,
        exporter: str,
        model: Model,
        path: Path,
        tolerances: tuple[float | None, float | None],
    ) -> None:
        self.request, self.raw, self.model, self.path = request, raw, model, path
        self.max_error = 0.0
        self.stuck: list[Axis] = []
        self.eager = Eager(request, exporter)
        self._example = self.eager.run_example()
        self._sources = self._find_sources()

        types = self.eager.weight_types() | {tensor.dtype for tensor in self.eager.examples}
        names = {str(dtype).removeprefix("torch.") for dtype in types}
        self.runtime = _runtime.load(path, names | {str(o.dtype) for o in self._example.outputs})
        self._agreement = Agreement(self.eager, *tolerances, self.runtime.as_float32)
        self._is_heavy = (
            self.eager.weight_count() > _HEAVY_WEIGHTS
            or sum(tensor.numel() for tensor in self.eager.examples) > _HEAVY_INPUTS
        )
        self._last_accepted: tuple[Shift, Inputs, Result] | None = None

    @property
    def is_all_random(self) -> bool:
        tensors = [output for output in self._example.outputs if output.dtype is not None]
        return 0 < len(tensors) <= len(self._agreement.random)

    def on_the_example(self) -> Mismatch | None:
        problems = self._problems({}, self._example)
        return Mismatch("on the example inputs", problems, {}) if problems else None

    def on_other_values(self) -> Mismatch | None:
        styles = _other_values.NEARBY[: 1 if self._is_heavy else None]
        branches = [self._example.reads]
        for style in (*styles, *(_other_values.FAR if self._example.reads else ())):
            for inputs, expected in self._accepted_values(style):
                if style not in styles and expected.reads in branches:
                    continue
                branches.append(expected.reads)
                problems = self._problems(inputs, expected)
                if problems:
                    where = (
                        f"on other values than the example's ({self._names(inputs)} {style.name})"
                    )
                    if expected.reads != self._example.reads:
                        problems.append(
                            "the model reads a tensor's value in Python (with if, int(), .item() or"
                            " .numpy()), and a trace keeps the example's"
                        )
                    return Mismatch(where, problems, inputs)
        return None

    def at_other_sizes(self, guarded: RawExport, suspect: Shift) -> Mismatch | None:
        """``guarded`` is an export of the same model whose guards, if any, are worth breaking.

        ``suspect`` gives the sizes at which another export of it has gone wrong.
        """
        axes = _axes.dynamic(self.request, self.raw, self.model)
        if not axes:
            return None
        if not self.eager.can_refuse_safely:
            raise CannotRun("other sizes are tried on the CPU, where the model does not run")
        patience = _PATIENCE_IF_HEAVY if self._is_heavy else _PATIENCE
        search = Search(axes, lambda shift: self._accepted_size(axes, shift) is not None, patience)
        tried: list[Shift] = []
        known = [suspect] if search.is_accepted(suspect, any_cost=True) else []
        for shift in itertools.chain(self._shifts(search, guarded, tried), known):
            if shift not in tried:
                tried.append(shift)
                mismatch = self._at(axes, shift)
                if mismatch:
                    mismatch = self._narrowed(mismatch, search, shift)
                    places = _guards.branches_flipped(guarded, axes, mismatch.shift)
                    mismatch.problems += [
                        f"the branch at {p} goes the other way" for p in places[:1]
                    ]
                    return mismatch
        self.stuck = search.stuck()
        return None

    def feeds(self, inputs: Inputs) -> dict[str, Any]:
        def fed(tensor: torch.Tensor) -> Any:
            values = to_numpy(inputs.get(self._sources.get(id(tensor), 0), tensor))
            is_converted = values.dtype.name in self.runtime.as_float32
            return values.astype(np.float32) if is_converted else values

        available = {**self.request.weights(), **self.raw.feeds}
        feeds: dict[str, Any] = {}
        for info in self.model.inputs:
            if info.name not in available:
                raise CannotRun(f"there is no example value for the input '{info.name}'")
            value = available[info.name]
            if isinstance(value, list) and _trees.tensors(value):
                feeds[info.name] = [fed(item) for item in value]
            elif isinstance(value, torch.Tensor):
                feeds[info.name] = fed(value)
            elif value is not None:
                feeds[info.name] = np.asarray(value, dtype=info.dtype)
        return feeds

    def _find_sources(self) -> dict[int, int]:
        """Return the id of the argument that each fed tensor is, or is a copy of."""
        fed = _trees.tensors(list(self.raw.feeds.values()))
        sources = {id(t): id(t) for t in self.eager.examples}
        unfed = [t for t in self.eager.examples if not any(t is other for other in fed)]
        for tensor in fed:
            if id(tensor) in sources and sum(tensor is other for other in fed) == 1:
                continue
            for candidate in unfed:
                if _are_equal(candidate, tensor):
                    sources[id(candidate)] = sources.setdefault(id(tensor), id(candidate))
                    unfed = [other for other in unfed if other is not candidate]
                    break
        return sources

    def _tied(self, inputs: Inputs) -> Inputs:
        """Give one value to the arguments that the graph is fed from one tensor."""
        return {key: inputs[source] for key, source in self._sources.items() if source in inputs}

    def _names(self, inputs: Inputs) -> str:
        names = [f"'{name}'" for name, feed in self.raw.feeds.items() if id(feed) in inputs]
        return ", ".join(names) if 0 < len(names) <= _MOST_INPUTS_ALONE else "the inputs"

    def _problems(self, inputs: Inputs, expected: Result) -> list[str]:
        if self.runtime.session is None:
            raise CannotRun(self.runtime.refusal)
        try:
            actual = self.runtime.session.run(self.feeds(inputs))
        except RunFailed as reason:
            self.max_error = float("inf")
            return [str(reason).strip()]
        comparison = self._agreement.compare(actual, expected, inputs)
        if comparison.mismatches or not inputs:
            self.max_error = max(self.max_error, comparison.max_error)
        return comparison.mismatches

    def _accepted(self, inputs: Inputs) -> Result | None:
        """Run the eager model. A NaN or infinity that is new is a refusal, like an exception."""
        try:
            result = self.eager.run(inputs)
        except Refused:
            return None
        for before, now in zip(self._example.outputs, result.outputs):
            if np.isfinite(before.values).all() and not np.isfinite(now.values).all():
                return None
        return result

    def _accepted_values(self, style: _other_values.Style) -> Iterator[tuple[Inputs, Result]]:
        """Change all inputs. If the model refuses that, change them one at a time."""
        rng = np.random.default_rng(0)
        changed = {}
        for tensor in self.eager.examples:
            if self.eager.can_refuse_safely or tensor.is_floating_point():
                other = style.apply(tensor, rng)
                if other is not tensor and not _are_equal(other, tensor):
                    changed[id(tensor)] = other
        result = self._accepted(self._tied(changed)) if changed else None
        if result is not None:
            yield self._tied(changed), result
        elif len(changed) > 1:
            for key in list(changed)[:_MOST_INPUTS_ALONE]:
                inputs = self._tied({key: changed[key]})
                result = self._accepted(inputs)
                if result is not None:
                    yield inputs, result

    def _shifts(self, search: Search, guarded: RawExport, tried: list[Shift]) -> Iterator[Shift]:
        yield from search.nearest()
        yield from search.smaller()
        if not self._is_heavy:
            yield from search.larger()
            yield from search.upright()
        yield from itertools.islice(_guards.breaking(guarded, search, tried), _MOST_GUARDS_BROKEN)

    def _accepted_size(self, axes: Sequence[Axis], shift: Shift) -> tuple[Inputs, Result] | None:
        if self._last_accepted is not None and self._last_accepted[0] == shift:
            return self._last_accepted[1:]
        # Numbers that look like positions may be labels, of which there are no more.
        positions, labels = (self._resized(axes, shift, counts_on) for counts_on in (True, False))
        are_alike = all(
            _are_equal(positions[key], labels[key]) for key in positions if key in labels
        )
        for inputs in map(self._tied, [positions] if are_alike else [positions, labels]):
            result = self._accepted(inputs) if self._fit_the_file(inputs) else None
            if result is not None:
                self._last_accepted = (shift, inputs, result)
                return inputs, result
        return None

    def _resized(self, axes: Sequence[Axis], shift: Shift, counts_on: bool) -> Inputs:
        rng = np.random.default_rng(0)
        moved = [axis for axis in axes if axis.shifted(shift) != axis.size]
        inputs = {}
        for example in self.eager.examples:
            own = [axis for axis in moved if self._sources.get(id(axis.tensor)) == id(example)]
            shape = list(example.shape)
            for axis in own:
                shape[axis.index] = axis.shifted(shift)
            tensor = _other_values.resized(example, shape, rng, counts_on) if own else example
            own_names = {axis.name for axis in own}
            for old, new in {(a.size, a.shifted(shift)) for a in moved if a.name not in own_names}:
                tensor = _other_values.fitted(tensor, old, new)
            if tensor is not example:
                inputs[id(example)] = tensor
        return inputs

    def _fit_the_file(self, inputs: Inputs) -> bool:
        """One tensor may be fed to two inputs, of which only one is dynamic."""
        for info in self.model.inputs:
            tensor = inputs.get(id(self.raw.feeds.get(info.name)))
            sizes = zip(info.shape or (), () if tensor is None else tensor.shape)
            if any(isinstance(declared, int) and declared != size for declared, size in sizes):
                return False
        return True

    def _at(self, axes: Sequence[Axis], shift: Shift) -> Mismatch | None:
        accepted = self._accepted_size(axes, shift)
        problems = self._problems(*accepted) if accepted else []
        if not accepted or not problems:
            return None
        moved = [axis for axis in axes if axis.shifted(shift) != axis.size]
        return Mismatch(
            f"at {_axes.describe_sizes(axes, shift)}", problems, accepted[0], moved, shift
        )

    def _narrowed(self, mismatch: Mismatch, search: Search, shift: Shift) -> Mismatch:
        """Move the axes one at a time, to name only those that are at fault."""
        parts = [{root: shift[root] for root in move if root in shift} for move in search.moves]
        parts = [part for part in parts if part != shift and search.is_allowed(part)]
        found = list(filter(None, (self._at(search.axes, p) for p in parts[:_MOST_INPUTS_ALONE])))
        if not found:
            return mismatch
        axes = list(dict.fromkeys(axis for alone in found for axis in alone.axes))
        return dataclasses.replace(found[0], axes=axes)


def _are_equal(first: torch.Tensor, second: torch.Tensor) -> bool:
    alike = (first.shape, first.dtype, first.layout) == (second.shape, second.dtype, second.layout)
    return alike and first.layout == torch.strided and torch.equal(first.cpu(), second.cpu())
