"""Export once more after a failure, past every node that fails, to learn of them all.

A node that cannot be translated is replaced by a custom operator of the same type. The graph is
then converted to the opset as usual, which names the nodes that the opset cannot express.
"""

from __future__ import annotations

import contextlib
import copy
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import torch

from onnxfix._errors import OpsetError
from onnxfix._model import Model
from onnxfix.torch import _dynamo, _torchscript, _versions
from onnxfix.torch._diagnosing import _noise, _obstacles, _origins, _watching
from onnxfix.torch._diagnosing._obstacles import Obstacle
from onnxfix.torch._diagnosing._places import Frame, Locator, Place
from onnxfix.torch._request import Request
from onnxfix.torch._state import replaced
from onnxfix.torch._translating._traced_shapes import annotate, tensor_type
from onnxfix.torch._versions import DYNAMO

_DOMAIN, _PLACEHOLDER = "blocked", "Operator"
_REFUSAL = re.compile(
    r"^  node '(.*?)' \(([^()]*)\): (.*?)(?: \(from (.+):(\d+)\))?$", re.MULTILINE
)
_LOWEST = re.compile(r"lowest opset that would work is (\d+)")
_LABEL = re.compile(r"onnxfix_step_\d+_")
_WITHOUT_SIDE_EFFECTS = dict.fromkeys(
    ("verbose", "report", "verify", "profile", "dump_exported_program"), False
)


class Collected(NamedTuple):
    obstacles: list[Obstacle]
    # Whether nothing but these obstacles stood in the way.
    is_complete: bool


def collect(request: Request, exporter: str, fix: Callable[[Model], object]) -> Collected:
    collector = (_OnDynamo if exporter == DYNAMO else _OnTorchScript)(request)
    try:
        with _again(request, exporter, collector.installed()) as (raw, path):
            try:
                with raw.open() as model:
                    fix(model)
            except OpsetError as error:
                collector.obstacles += refusals(error, collector.places(path))
    except Exception:
        return Collected(collector.obstacles, False)
    return Collected(collector.obstacles, True)


def retrace(request: Request) -> tuple[Any, Locator]:
    """Return the TorchScript exporter's graph, with scopes that locate each node exactly."""
    collector = _OnTorchScript(request)
    with _again(request, _versions.TORCHSCRIPT, collector.installed()):
        return collector.graph, collector.locator


def refusals(error: OpsetError, places: Callable[[str], Place | None]) -> list[Obstacle]:
    """Read the core's list of the nodes that it cannot convert."""
    lowest = _LOWEST.search(str(error))
    found = []
    for label, kind, problem, file, line in _REFUSAL.findall(str(error)):
        place = places(label) or Place(frames=(Frame(file, int(line)),) if file else ())
        op = re.sub(r"^onnxfix\.opset\d+::", "", kind)
        found.append(_obstacles.of_conversion(op, problem, lowest and lowest[1], place))
    return found


@contextlib.contextmanager
def _again(
    request: Request, exporter: str, hooks: contextlib.AbstractContextManager[None]
) -> Iterator[tuple[Any, Path]]:
    quiet = copy.copy(request)
    quiet.options = {**request.options, **_versions.accepted(_WITHOUT_SIDE_EFFECTS)}
    quiet.options.pop("export_modules_as_functions", None)  # It needs torch's own scopes.
    export = _dynamo.export if exporter == DYNAMO else _torchscript.export
    with tempfile.TemporaryDirectory(prefix="onnxfix-") as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = Path(folder, "raw.onnx")
        with request.preserving_state(), _noise.silenced(exporter), hooks:
            raw = export(quiet, path, None)
        yield raw, path


class _OnDynamo:
    def __init__(self, request: Request) -> None:
        self.obstacles: list[Obstacle] = []
        self._locator = Locator(request.model)
        self._places: dict[str, Place] = {}

    def places(self, _path: Path) -> Callable[[str], Place | None]:
        return lambda label: self._places.get("".join(_LABEL.findall(label)[:1]))

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        from torch.onnx._internal.exporter import _core

        stock = _core._handle_call_function_node_with_lowering

        def translate(model: Any, node: Any, values: dict[str, Any], **keywords: Any) -> None:
            graph = keywords["graph_like"]
            before, place = len(graph), self._locator.of_fx_node(node)
            try:
                stock(model, node, values, **keywords)
            except Exception as error:
                self.obstacles.append(_obstacles.of_translation(operator_of(node), error, place))
                graph.append(_dynamo_placeholder(node, values))
            label = f"onnxfix_step_{len(self._places)}_"
            self._places[label] = place
            for position, added in zip(range(len(graph) - before), reversed(graph)):
                added.name = f"{label}{position}"

        with (
            replaced(_core, "_handle_call_function_node_with_lowering", translate),
            _watching.with_whole_stacks(),
        ):
            yield


def operator_of(node: Any) -> str:
    schema = getattr(node.target, "_schema", None)
    return str(schema.name if schema else getattr(node.target, "__name__", node.target))


def _dynamo_placeholder(node: Any, values: dict[str, Any]) -> Any:
    from onnxscript import ir
    from torch.onnx._internal.exporter import _core, _tensors

    traced = node.meta.get("val")
    is_many = isinstance(traced, (list, tuple))
    results = traced if is_many else [traced]
    opset = _core._get_onnxscript_opset(_versions.dynamo_opsets()[0])
    outputs = [_tensors.SymbolicTensor(opset, f"{node.name}__{i}") for i in range(len(results))]
    for output, result in zip(outputs, results):
        if result is not None:
            _core._set_shape_type(output, result, complex_to_float=True)
    values[node.name] = outputs if is_many else outputs[0]
    operands = [values.get(source.name) for source in node.all_input_nodes]
    inputs = [operand for operand in operands if isinstance(operand, ir.Value)]
    return ir.Node(_DOMAIN, _PLACEHOLDER, inputs, outputs=outputs, version=1)


class _OnTorchScript:
    def __init__(self, request: Request) -> None:
        self.obstacles: list[Obstacle] = []
        self.locator = Locator(request.model)
        self.graph: Any = None
        self._attempts = 0
        self._wants_later_opset: str | None = None
        self._has_later_opset = request.opset < _versions.highest_torchscript_opset()
        self._utils = _versions.torchscript_utils()

    def places(self, path: Path) -> Callable[[str], Place | None]:
        nodes = _origins.jit_nodes(self.graph)
        by_label = {value.debugName(): node for node in nodes for value in node.outputs()}
        for node in _origins.onnx_nodes(onnx.load(path, load_external_data=False).graph.node):
            if node.output and node.output[0] in by_label:
                by_label[node.name] = by_label[node.output[0]]
        return lambda name: self.locator.of_jit_node(by_label[name]) if name in by_label else None

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        stock_to_graph, stock_optimize = self._utils._model_to_graph, self._utils._optimize_graph

        def to_graph(*args: Any, **kwargs: Any) -> Any:
            self.obstacles.clear()  # Those of an attempt that the exporter has given up.
            self._attempts += 1
            with _watching.with_exact_scopes(self.locator):
                result = stock_to_graph(*args, **kwargs)
            self.graph = result[0]
            return result

        def optimize(graph: Any, *args: Any, **kwargs: Any) -> Any:
            # Hooked only now, so as to be outside onnxfix's own translation too.
            with self._past_failures(graph):
                converted = stock_optimize(graph, *args, **kwargs)
            self.obstacles += [
                _obstacles.of_python_function(node.pyname(), self.locator.of_jit_node(node))
                for node in _python_calls(converted)
            ]
            if self._attempts == 1 and self._has_later_opset and self._wants_later_opset:
                # The export answers this by trying a later opset, which the core converts down.
                raise RuntimeError(self._wants_later_opset)
            return converted

        with (
            replaced(self._utils, "_model_to_graph", to_graph),
            replaced(self._utils, "_optimize_graph", optimize),
        ):
            yield

    @contextlib.contextmanager
    def _past_failures(self, traced: Any) -> Iterator[None]:
        translate, run_method = self._utils._run_symbolic_function, self._utils._run_symbolic_method
        method_calls: list[str] = []

        def translate_operator(graph: Any, block: Any, node: Any, inputs: Any, *rest: Any) -> Any:
            try:
                return translate(graph, block, node, inputs, *rest)
            except Exception as error:
                kind = node.kind()
                op = kind if kind.endswith("__") else kind.removesuffix("_")
                return self._stand_in(op, error, graph, node, inputs)

        def translate_function(graph: Any, name: str, symbolic: Any, inputs: Any) -> Any:
            method_calls.append(name)
            try:
                return run_method(graph, name, symbolic, inputs)
            except Exception as error:
                # torch does not say which node this is, but takes them in order.
                nodes = [node for node in _python_calls(traced) if node.pyname() == name]
                node = nodes[method_calls.count(name) - 1]
                return self._stand_in(name, error, graph, node, inputs)

        with (
            replaced(self._utils, "_run_symbolic_function", translate_operator),
            replaced(self._utils, "_run_symbolic_method", translate_function),
        ):
            yield

    def _stand_in(self, op: str, error: Exception, graph: Any, node: Any, inputs: Any) -> Any:
        values = [value for value in inputs if isinstance(value, torch._C.Value)]
        place = self.locator.of_jit_node(node)
        if _obstacles.asks_for_later_opset(error):
            self._wants_later_opset = str(error)
        if op == "prim::PythonOp":
            self.obstacles.append(_obstacles.of_python_function(node.pyname(), place))
        elif _obstacles.is_missing_translation(error) or not any(map(_is_poor_stand_in, values)):
            self.obstacles.append(_obstacles.of_translation(op, error, place))
        operands = [tensor for value in values for tensor in _tensors_in(value)]
        kind = f"{_DOMAIN}::{_PLACEHOLDER}"
        outputs = list(graph.insertNode(graph.create(kind, operands, node.outputsSize())).outputs())
        for output, result in zip(outputs, node.outputs()):
            dtype, shape = tensor_type(result)
            if dtype is not None and dtype.is_complex and shape is not None:
                annotate(output, torch.empty(0, dtype=dtype).real.dtype, (*shape, 2))
            else:
                output.setType(result.type())
        return outputs[0] if len(outputs) == 1 else outputs


def _python_calls(graph: Any) -> list[Any]:
    return [node for node in _origins.jit_nodes(graph) if node.kind() == "prim::PythonOp"]


def _tensors_in(value: Any) -> list[Any]:
    is_packed = value.node().kind() in ("prim::ListConstruct", "prim::TupleConstruct")
    items = value.node().inputs() if is_packed else [value]
    return [item for item in items if item.type().kind() == "TensorType"]


def _is_poor_stand_in(value: Any) -> bool:
    """A placeholder for anything but a tensor can itself make the next symbolic fail."""
    return value.node().kind().startswith(f"{_DOMAIN}::") and value.type().kind() != "TensorType"
