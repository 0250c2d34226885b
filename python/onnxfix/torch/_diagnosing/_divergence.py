"""Find the first place in the model whose result the export gets wrong.

Each tensor that PyTorch computes is looked for among the values of the graph, by its contents.
From a wrong output, the search goes back through the operands that the graph does not have. It
stops at those that it has, so a tensor that was merely fused away raises no suspicion.
"""

from __future__ import annotations

import functools
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import onnx
import torch

from onnxfix import _validation
from onnxfix._model import Model
from onnxfix.torch import _trees, _versions
from onnxfix.torch._diagnosing import (
    _collecting,
    _origins,
    _recording,
    _sketches,
    _stepwise,
    _watching,
)
from onnxfix.torch._diagnosing._places import Locator
from onnxfix.torch._diagnosing._recording import Recording, Step
from onnxfix.torch._diagnosing._wording import code_at, printable
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._validating import _runtime
from onnxfix.torch._validating._eager import _on_the_cpu

_SECONDS = 120
_FLOAT = onnx.TensorProto.FLOAT
# A value is wrong from this share of the outputs' error on, but rounding is never wrong, and a
# thousandth always is.
_SHARE, _ROUNDING, _GROSS = 1 / 30, 2e-5, 1e-3


def first_diverging(
    request: Request,
    raw: RawExport,
    model: Model,
    path: Path,
    args: tuple[Any, ...],
    kwargs: Mapping[str, Any],
    feeds: Mapping[str, Any],
    rtol: float | None,
    atol: float | None,
) -> str | None:
    """Say in a sentence where ``model``, saved at ``path``, first differs from PyTorch.

    ``args`` and ``kwargs`` are the inputs that show the difference, and ``feeds`` the same for
    onnxruntime. Returns None if the place cannot be found.
    """
    if not _watching.CAN_WATCH:
        return None
    deadline = time.monotonic() + _SECONDS

    def check_time() -> None:
        if time.monotonic() > deadline:
            raise TimeoutError

    try:
        with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="onnxfix-") as scratch:
            warnings.simplefilter("ignore")
            types = _unusual_types(request)
            if types:
                path = _runnable_copy(model, Path(scratch, "repaired"), types)
            repaired = as_exported = _Run(path, feeds, check_time)
            search = _Search(request, repaired, (args, dict(kwargs)), check_time)
            search.choose_outputs(rtol, atol)
            if request.simplify and search.wrong_outputs:
                with raw.open() as unsimplified:
                    unsimplified.fix(opset=model.opset, simplify=False)
                    path = _runnable_copy(unsimplified, Path(scratch, "unsimplified"), types)
                as_exported = _Run(path, feeds, check_time)
            return search.conclude(as_exported)
    except Exception:  # The mismatch is reported all the same, and is what matters.
        return None


def _unusual_types(request: Request) -> set[str]:
    """Return the model's types for which onnxruntime may have no kernels."""
    weights = request.model.parameters() if hasattr(request.model, "parameters") else ()
    tensors = (*weights, *_trees.tensors((request.args, request.kwargs)))
    names = {str(t.dtype).removeprefix("torch.") for t in tensors if t.is_floating_point()}
    return names - {"float32"}


def _runnable_copy(model: Model, folder: Path, types: set[str]) -> Path:
    folder.mkdir()
    path = folder / "model.onnx"
    model.save(path, external_data=True)
    is_converted = types and _runtime.load(path, types).as_float32
    return path.with_name("float32.onnx") if is_converted else path


class _Run:
    """What a graph computes from the feeds."""

    def __init__(
        self, path: Path, feeds: Mapping[str, Any], check_time: Callable[[], None]
    ) -> None:
        model = onnx.load(path, load_external_data=False)
        self.graph = model.graph
        self.output_names = {output.name for output in self.graph.output}
        self.outputs: list[Any] = []
        self._values = _sketches.Values()
        self._folder = path.parent
        self._unread: dict[tuple[int, ...], list[Any]] = {}
        for tensor in self.graph.initializer:
            self._unread.setdefault(tuple(tensor.dims), []).append(tensor)
            if tensor.name in self.output_names:
                self.outputs.append(self._read(tensor))
        floats = {i.name for i in self.graph.input if i.type.tensor_type.elem_type == _FLOAT}
        feeds = {name: x.astype("f") if name in floats else x for name, x in feeds.items()}
        for name, value in _stepwise.values(model, self._folder, feeds):
            check_time()
            self._values.add(name, value)
            if name in self.output_names:
                self.outputs += value if isinstance(value, list) else [value]

    def holders(self, step: Step, limit: float) -> list[str]:
        """Return the values that hold the step's result."""
        for tensor in self._unread.pop(step.result.shape, ()):
            self._values.add(tensor.name, self._read(tensor))
        return self._values.within(step.result, max(limit, 4 * step.precision))

    def _read(self, tensor: onnx.TensorProto) -> Any:
        copy = onnx.TensorProto()  # Reading leaves the data in the tensor.
        copy.CopyFrom(tensor)
        return onnx.numpy_helper.to_array(copy, str(self._folder))


class _Search:
    def __init__(
        self, request: Request, repaired: _Run, inputs: Any, check_time: Callable[[], None]
    ) -> None:
        self._request, self._repaired = request, repaired
        self.wrong_outputs: list[tuple[Any, list[Step]]] = []
        self._limit = _GROSS
        args, kwargs = inputs = _trees.with_tensors(inputs, lambda t: t.detach().cpu().clone())
        model = request.model
        self._recording = Recording(model, inputs, check_time)
        if _versions.is_exported_program(model):
            # Run node by node, since only the nodes know where they came from.
            model = torch.fx.Interpreter(model.module()).run
            args, kwargs = (*args, *kwargs.values()), {}
        with request.preserving_state(), _on_the_cpu(request.model):
            is_first_dynamo = request.first_choice == _versions.DYNAMO
            if not (is_first_dynamo and _origins.is_from_dynamo(repaired.graph)):
                request.set_mode()
            result = self._recording.record_steps(lambda: model(*args, **kwargs))
            self._outputs = [
                (_recording.to_numpy(tensor).copy(), self._recording.sources(tensor))
                for tensor in _trees.tensors(result)
            ]

    def choose_outputs(self, rtol: float | None, atol: float | None) -> None:
        """Find the outputs that are wrong, and from them how large a difference matters."""
        self.wrong_outputs = [
            (expected, steps)
            for expected, steps in self._outputs
            if all(
                _validation.compare(
                    [("", _like(actual, expected))], [expected], rtol, atol
                ).mismatches
                for actual in self._repaired.outputs
            )
        ]
        errors = (_error(self._repaired, expected) for expected, _ in self.wrong_outputs)
        error = max(errors, default=0.0)
        self._limit = min(max(error * _SHARE, _ROUNDING), _GROSS, error / 2)

    def conclude(self, as_exported: _Run) -> str | None:
        suspects = self._suspects(as_exported, self._wiring(as_exported.graph))
        if suspects:
            first = _earliest(suspects)
            return (
                f"It first differs {self._where(first)}{self._fusion(first, suspects, as_exported)}"
            )
        suspects = self._suspects(self._repaired, None)
        if not suspects:
            return None
        # Simplifying removes many values, but one that has kept its name must keep its contents.
        kept = {name for node in self._repaired.graph.node for name in node.output}
        changed = [s for s in suspects if kept.intersection(as_exported.holders(s, self._limit))]
        first = changed[0] if changed else _earliest(suspects)
        merged = next((s for s in first.operands if s in suspects and s.needs_input), first)
        other = "" if merged.place == first.place else f", merged with {_name(merged)}"
        return (
            f"It first differs {self._where(first)}{other}. The exporter's graph is right and"
            " onnxfix's rewriting of it is not: please report that, and pass simplify=False"
        )

    def _suspects(self, run: _Run, wiring: _origins.Wiring | None) -> list[Step]:
        """Return in order the steps that the run lacks, all the way to a wrong output."""
        holders = functools.cache(lambda step: run.holders(step, self._limit))

        def reaches(operand: Step, user: Step | None) -> bool:
            names = holders(operand)
            if wiring is None or (user is not None and user.place == operand.place):
                return bool(names)
            # An operation that changes nothing in PyTorch has its operand's value for a holder.
            if names and any(names == holders(earlier) for earlier in operand.operands):
                own_lines = set(operand.place.frames).difference(user.place.frames if user else ())
                if own_lines & wiring.changing_lines(names):
                    return False
            # A wrong translation may have the right value among its parts.
            return any(map(wiring.is_passed_on, names))

        pending = []
        for expected, steps in self.wrong_outputs:
            precision = max((step.precision for step in steps), default=0.0)
            if _error(run, expected) > max(self._limit, 4 * precision):
                pending += [step for step in steps if not reaches(step, None)] or steps[-1:]
        suspects = set(pending)
        while pending:
            step = pending.pop()
            for operand in step.operands:
                if operand not in suspects and not reaches(operand, step):
                    suspects.add(operand)
                    pending.append(operand)
        return sorted(suspects, key=lambda step: step.index)

    def _wiring(self, graph: onnx.GraphProto) -> _origins.Wiring:
        traced, locator = None, Locator(None)
        if not _origins.is_from_dynamo(graph):
            traced = _origins.traced_graphs.get(self._request)
            has_scopes = traced is not None and any(node.scopeName() for node in traced.nodes())
            if not (has_scopes and _watching.tracer_knows_lines()):
                traced, locator = _collecting.retrace(self._request)
        return _origins.Wiring(graph, _origins.by_value(graph, traced, locator))

    def _where(self, step: Step) -> str:
        place, calls = step.place, self._recording.calls[step.place.module]
        text = str(place) or "in the model"
        if place.library_source:
            text += f", in {place.library_source}"
        if place.module and calls > 1:
            text += f", in call {step.call} of {calls}"
        code = code_at(place)
        return printable(f"{text}: `{code}`" if code else text)

    def _fusion(self, first: Step, suspects: list[Step], run: _Run) -> str:
        """Name the batch norm too if the exporter itself has folded it into this convolution."""
        norms = [step for step in self._recording.steps if step.function == "batch_norm"]
        unfused = sum(node.op_type == "BatchNormalization" for node in run.graph.node)
        if first.function.startswith("conv") and unfused < len(norms):
            for step in norms:
                if step in suspects and step.operands[:1] == [first]:
                    return f", merged with {_name(step)}"
        return ""


def _name(step: Step) -> str:
    return printable(step.place.module_text)


def _earliest(suspects: list[Step]) -> Step:
    """Constants are computed ahead and out of sight, so they count only where they lead first."""
    step = next((step for step in suspects if step.needs_input), suspects[0])
    while True:
        earlier = [operand for operand in step.operands if operand in suspects]
        if not earlier:
            return step
        step = min(earlier, key=lambda operand: operand.index)


def _error(run: _Run, expected: Any) -> float:
    """Return how far the nearest of the run's outputs is, relative to the expected one."""
    wanted = _sketches.sketch(expected).numbers
    alike = [actual for actual in run.outputs if actual.shape == expected.shape]
    distances = (_sketches.distance(_sketches.sketch(actual).numbers, wanted) for actual in alike)
    return float(min(distances, default=float("inf")))


def _like(actual: Any, expected: Any) -> Any:
    is_float = actual.dtype.kind == expected.dtype.kind == "f"
    return actual.astype(expected.dtype, copy=False) if is_float else actual
