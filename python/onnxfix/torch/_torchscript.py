"""Run the TorchScript exporter."""

from __future__ import annotations

import contextlib
import copy
import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import torch
from torch.utils import _pytree

from onnxfix._model import load
from onnxfix.torch import _dtypes, _interface, _registry, _trees, _versions
from onnxfix.torch._capturing._tracing import Tracer
from onnxfix.torch._interface import Input
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._state import replaced
from onnxfix.torch._translating import _custom_types
from onnxfix.torch._translating._torchscript_translation import Translator
from onnxfix.torch._versions import TORCHSCRIPT

# Few of torch's symbolics begin later than this, and the core converts the graph back down.
_ROOMY_OPSET = 18


def export(request: Request, path: Path, earlier: RawExport | None) -> RawExport:
    is_fallback = request.first_choice != TORCHSCRIPT
    inputs = _inputs_like_dynamo(request, earlier) if is_fallback else []
    model, args = request.model, request.stock_args
    changes: dict[str, Any] = {}
    if is_fallback:
        model, args, changes = _call_like_dynamo(request, inputs, earlier)
    observer = _first_attempt_that_works(request, model, args, path, changes)

    dropped = [item for item in inputs if item.name not in observer.feeds]
    if dropped or observer.has_custom_types:
        proto = onnx.load(path, load_external_data=False)
        _custom_types.declare(proto, _interface.named_axes(request))
        _restore_inputs(proto.graph, inputs)
        path.write_bytes(proto.SerializeToString())

    return RawExport(
        functools.partial(load, path),
        {**{item.name: item.tensor for item in dropped}, **observer.feeds},
        _interface.required_axes(request, inputs),
    )


def _first_attempt_that_works(
    request: Request, model: Any, args: Any, path: Path, changes: dict[str, Any]
) -> _Observer:
    """Export at a later opset if a symbolic asks for one, and without stand-ins if they fail."""
    highest = _versions.highest_torchscript_opset()
    opset, later_opset = min(request.opset, highest), min(_ROOMY_OPSET, highest)
    pending = [(True, opset)]
    failures: dict[bool, Exception] = {}
    while pending:
        live, attempted = pending.pop()
        options = request.stock_options(dynamo=False, opset_version=attempted, **changes)
        options["dynamic_axes"] = copy.deepcopy(options.get("dynamic_axes"))
        tracer = Tracer(request.model, options, live)
        try:
            with request.preserving_state():
                return _attempt(request, tracer, (model, args, str(path)), options)
        except Exception as error:
            failures.setdefault(live, error)
            if tracer.changed_the_graph and attempted == opset:
                pending.append((False, opset))
            if attempted < later_opset and _needs_later_opset(error):
                pending.append((live, later_opset))
    raise failures.get(False, failures[True])


def _needs_later_opset(error: Exception) -> bool:
    message = str(error)
    if "was added in version" in message:
        return True
    # The message for an operator without any symbolic names the opset too.
    return "opset" in message.lower() and "Exporting the operator" not in message


def _attempt(
    request: Request, tracer: Tracer, call: tuple[Any, ...], options: dict[str, Any]
) -> _Observer:
    export_type = request.option("operator_export_type")
    is_all_aten = export_type == torch.onnx.OperatorExportTypes.ONNX_ATEN
    symbolics = {} if is_all_aten else _registry.symbolics(TORCHSCRIPT, request.opset)
    translator = Translator(symbolics, options["opset_version"])
    observer = _Observer(verbose=bool(request.option("verbose")))
    with translator.installed(), observer.installed(), warnings.catch_warnings():
        if request.first_choice != TORCHSCRIPT:
            warnings.filterwarnings("ignore", "You are using the legacy TorchScript")
        if export_type in (None, torch.onnx.OperatorExportTypes.ONNX):
            # torch 1.x only warns here, and fails later without naming the cause.
            warnings.filterwarnings("error", "ONNX export failed on")
        with tracer.installed(symbolics), _versions.without_stale_graphs():
            _versions.STOCK_EXPORT(*call, **options)
    return observer


class _Observer:
    """Learns which example value each of the graph's inputs stands for."""

    def __init__(self, verbose: bool) -> None:
        self.feeds: dict[str, Any] = {}
        self.has_custom_types = False
        self._verbose = verbose
        self._positions: dict[int, int] = {}
        self._utils = _versions.torchscript_utils()
        self._stock_to_graph = self._utils._model_to_graph
        self._stock_set_names = self._utils._set_input_and_output_names

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(replaced(self._utils, "_model_to_graph", self._to_graph))
            stack.enter_context(replaced(self._utils, "_set_input_and_output_names", self._name))
            if hasattr(torch._C, "_jit_set_onnx_log_enabled"):
                was_logging = torch._C._jit_is_onnx_log_enabled()
                stack.callback(torch._C._jit_set_onnx_log_enabled, was_logging)
            yield

    def _name(self, graph: Any, *rest: Any, **keywords: Any) -> None:
        # The last moment at which unused inputs are still there.
        self._positions = {value.unique(): i for i, value in enumerate(graph.inputs())}
        self._stock_set_names(graph, *rest, **keywords)

    def _to_graph(self, model: Any, args: Any, *rest: Any, **keywords: Any) -> Any:
        if hasattr(torch._C, "_jit_set_onnx_log_enabled"):
            # Torch turns this on regardless, and prints the whole graph when it fails.
            torch._C._jit_set_onnx_log_enabled(self._verbose)
        result = self._stock_to_graph(model, args, *rest, **keywords)
        graph = result[0]
        example = _example_values(model, args if isinstance(args, tuple) else (args,))
        for value in graph.inputs():
            position = self._positions.get(value.unique(), len(example))
            if position < len(example):
                self.feeds[value.debugName()] = example[position]
        self.has_custom_types = _custom_types.note_the_rest(graph)
        return result


def _is_scripted(model: object) -> bool:
    return isinstance(model, (torch.jit.ScriptModule, torch.jit.ScriptFunction))


def _example_values(model: Any, args: tuple[Any, ...]) -> list[Any]:
    """Return what each input is fed, unused ones included."""
    if not _is_scripted(model):
        return list(torch._C._jit_flatten(args)[0])
    # A script keeps a list as one input, and takes tuples apart.
    values = []
    for argument in args:
        values += _example_values(model, argument) if isinstance(argument, tuple) else [argument]
    return values


def _inputs_like_dynamo(request: Request, earlier: RawExport | None) -> list[Input]:
    inputs = _interface.inputs(request)
    if earlier is not None:
        # dynamo renames an input that is also an output.
        names = [name for name, leaf in earlier.feeds.items() if isinstance(leaf, torch.Tensor)]
        for item, name in zip(inputs, names):
            item.name = name
    return inputs


def _call_like_dynamo(
    request: Request, inputs: list[Input], earlier: RawExport | None
) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """Return the model, arguments and options that give the interface of a dynamo export."""
    kwargs = _interface.keyword_arguments(request)
    output_names = list(request.option("output_names") or ())
    axes = {
        name: axes for name, axes in _interface.named_axes(request).items() if name in output_names
    }
    axes.update({item.name: item.dynamic for item in inputs if item.dynamic})
    changes = {
        "kwargs": None,
        "input_names": [item.name for item in inputs],
        "output_names": earlier.output_names if earlier else output_names,
        "dynamic_axes": axes,
        "dynamic_shapes": None,
    }
    if not _is_scripted(request.model):
        flat = _Flattened(request.model, request.args, kwargs)
        return flat, tuple(_alias(item.tensor) for item in inputs), changes
    # A script cannot be wrapped, and its numbers are inputs too.
    tensor_names = (item.name for item in inputs)
    changes["input_names"] = [
        next(tensor_names) if isinstance(leaf, torch.Tensor) else name
        for parameter, argument in _trees.by_parameter(request.model, request.args, kwargs).items()
        for name, leaf in _trees.named_leaves(argument, parameter)
    ]
    return request.model, (*request.args, *kwargs.values()), changes


def _alias(tensor: torch.Tensor) -> torch.Tensor:
    """Return a new object for the tensor, since the tracer merges inputs that are one."""
    return tensor.detach().requires_grad_(tensor.requires_grad)


class _Flattened(torch.nn.Module):
    """The model as a function from tensors to tensors, its other arguments being constants."""

    def __init__(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__()
        # Sharing these, rather than holding the model as a child, keeps the weights' names.
        for name in ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules"):
            setattr(self, name, getattr(model, name))
        self.training = model.training
        self._onnxfix_call = (model, *_pytree.tree_flatten((args, kwargs)))

    def train(self, mode: bool = True) -> _Flattened:
        self.training = mode
        self._onnxfix_call[0].train(mode)
        return self

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        model, example, structure = self._onnxfix_call
        remaining = iter(tensors)
        leaves = [next(remaining) if isinstance(leaf, torch.Tensor) else leaf for leaf in example]
        args, kwargs = _pytree.tree_unflatten(leaves, structure)
        return tuple(_trees.tensors(model(*args, **kwargs)))


def _restore_inputs(graph: onnx.GraphProto, inputs: list[Input]) -> None:
    """Put back the unused inputs, which dynamo keeps."""
    present = {info.name for info in graph.input}
    for position, item in enumerate(inputs):
        if item.name not in present:
            shape = [item.dynamic.get(axis, size) for axis, size in enumerate(item.tensor.shape)]
            element = _dtypes.TO_ONNX[item.tensor.dtype]
            graph.input.insert(
                position, onnx.helper.make_tensor_value_info(item.name, element, shape)
            )
