"""Run the torch.export-based exporter."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from onnxfix.torch import _interface, _registry, _trees, _versions, _weights
from onnxfix.torch._capturing import _joining, _paths, _stand_ins
from onnxfix.torch._capturing._capture import FIXED_AXIS, Capture
from onnxfix.torch._interface import Input
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._translating import _dynamo_translation, _scalar_translation
from onnxfix.torch._versions import DYNAMO


def export(request: Request, _path: Path, _earlier: RawExport | None) -> RawExport:
    model = request.model
    is_program = _versions.is_exported_program(model)
    is_fallback = request.first_choice != DYNAMO
    inputs = [] if is_program else _interface.inputs(request)
    kwargs = request.kwargs if is_program else _interface.keyword_arguments(request)
    if is_fallback:
        request.set_mode()

    program, assumptions = _first_attempt_that_works(request, inputs, kwargs)
    if request.option("optimize"):
        _separate_outputs(program)

    graph = program.model.graph
    example = _example_of(program.exported_program, (request.args, kwargs))
    feeds = {value.name: leaf for value, leaf in zip(graph.inputs, example)}
    _name_axes(request, inputs, program)
    if is_fallback:
        for value in list(graph.inputs):
            if not value.uses() and value not in graph.outputs:
                graph.inputs.remove(value)
    _expose_weights(request, graph)
    open_model = _weights.hand_over(program)

    return RawExport(
        open_model,
        feeds,
        dynamic_axes={} if is_program else _interface.required_axes(request, inputs),
        output_names=[value.name for value in graph.outputs],
        exported_program=program.exported_program,
        assumptions=assumptions,
    )


def _first_attempt_that_works(
    request: Request, inputs: list[Input], kwargs: dict[str, Any]
) -> tuple[Any, dict[Any, str]]:
    """Return the ONNX program, and what the model's branches assume in it."""
    capture = Capture(inputs, live=True)
    try:
        return _with_branches(request, inputs, kwargs, capture)
    except Exception as error:
        first = error
    if capture.changed_the_graph:
        with contextlib.suppress(Exception):
            return _translate(request, inputs, kwargs, Capture(inputs, live=False)), {}
    if request.exporters[-1] == DYNAMO and FIXED_AXIS in str(first):
        # No other exporter is left to keep the axis dynamic. Its being fixed is reported.
        lenient = [dataclasses.replace(item, optional=set(item.dynamic)) for item in inputs]
        with contextlib.suppress(Exception):
            return _with_branches(request, lenient, kwargs, Capture(lenient, live=True))
    raise first


def _with_branches(
    request: Request, inputs: list[Input], kwargs: dict[str, Any], capture: Capture
) -> tuple[Any, dict[Any, str]]:
    program = _translate(request, inputs, kwargs, capture)
    if not capture.paths:
        return program, {}
    default, *others = capture.paths
    if others:
        replays = [Capture(inputs, live=False, program=path.program) for path in others]
        models = [_translate(request, inputs, kwargs, replay).model for replay in replays]
        leaves = _example_of(program.exported_program, (request.args, kwargs))
        is_tensor = [isinstance(leaf, torch.Tensor) for leaf in leaves]
        _joining.join(program.model, _selector(request, inputs, others), models, is_tensor)
    places = {item.assumption: "{}:{}".format(*item.site) for item in default.decisions}
    return program, places


def _selector(request: Request, inputs: list[Input], paths: list[_paths.Path]) -> Any:
    axes = [
        {a: torch.export.Dim.AUTO for i, a in paths[0].axes if i == n} for n in range(len(inputs))
    ]
    with _translations(request) as table:
        return _versions.STOCK_EXPORT(
            _joining.Selector(paths),
            tuple(item.tensor for item in inputs),
            dynamo=True,
            dynamic_shapes=(tuple(axes),),
            opset_version=_exporter_opset(request),
            custom_translation_table=table,
            optimize=False,
            verbose=False,
        ).model


@contextlib.contextmanager
def _translations(request: Request) -> Iterator[dict[Any, Any]]:
    translator = _dynamo_translation.Translator(
        _registry.symbolics(DYNAMO, request.opset), request.option("custom_opsets") or {}
    )
    scalars = _scalar_translation.table(request.opset, lambda: translator._node)
    with translator.installed(), _scalar_translation.conditions_traceable():
        yield {**translator.table(), **scalars}


def _translate(
    request: Request, inputs: list[Input], kwargs: dict[str, Any], capture: Capture
) -> Any:
    # torch would take a last argument that is a dict for the keyword arguments.
    args = request.args if kwargs else (*request.args, {})
    with _stand_ins.in_place(), capture.installed(), _translations(request) as table:
        options = _options(request, inputs, kwargs, table)
        return _versions.STOCK_EXPORT(request.model, args, None, **options)


def _exporter_opset(request: Request) -> int:
    """Outside this range dynamo tries a converter that may give up without an error."""
    opsets = _versions.dynamo_opsets()
    return min(max(request.opset, opsets[0]), opsets[-1])


def _options(
    request: Request, inputs: list[Input], kwargs: dict[str, Any], table: dict[Any, Any]
) -> dict[str, Any]:
    changes = {
        "dynamo": True,
        "kwargs": kwargs,
        "opset_version": _exporter_opset(request),
        "custom_translation_table": {**table, **(request.option("custom_translation_table") or {})},
        "verbose": bool(request.option("verbose")),
        "fallback": False,
        "dynamic_axes": None,
    }
    if _interface.uses_dynamic_axes(request) and any(item.dynamic for item in inputs):
        # torch's own conversion goes by the order of the keys rather than by their names.
        changes["dynamic_shapes"] = _interface.as_dynamic_shapes(request, inputs)
    # Where the core simplifies, torch's optimizer could only add time and its own faults. Weights
    # that are fed later must be the model's own, not ones fused from them.
    if request.simplify or not request.option("export_params"):
        changes["optimize"] = False
    return request.stock_options(**changes)


def _separate_outputs(program: Any) -> None:
    """Run the one step of torch's optimizer that changes the interface, in case it was left out.

    It gives a name of its own to an output that is also an input, or another output.
    """
    from onnxscript import optimizer

    passes = getattr(getattr(optimizer, "_optimizer", None), "common_passes", None)
    if passes is not None and hasattr(passes, "OutputFixPass"):
        passes.OutputFixPass()(program.model)


def _example_of(program: Any, arguments: Any) -> list[Any]:
    """Return the example's leaves that became inputs. The others are baked into the graph."""
    kinds = torch.export.graph_signature
    specs = [s for s in program.graph_signature.input_specs if s.kind == kinds.InputKind.USER_INPUT]
    return [
        leaf
        for spec, leaf in zip(specs, _trees.leaves(arguments))
        if not isinstance(spec.arg, kinds.ConstantArgument)
    ]


def _name_axes(request: Request, inputs: list[Input], program: Any) -> None:
    """Apply the user's names, which torch does not when an argument is no tensor."""
    graph = program.model.graph
    names = _interface.named_axes(request)
    for item in inputs:
        names[item.name] = {a: name for a, name in item.dynamic.items() if a not in item.unnamed}
    symbols: dict[str, str] = {}
    for value in (*graph.inputs, *graph.outputs):
        if value.shape is None:
            continue
        dims = list(value.shape)
        for axis, name in names.get(value.name, {}).items():
            if -len(dims) <= axis < len(dims) and not isinstance(dims[axis], int):
                if value in graph.inputs and re.fullmatch(r"s\d+", str(dims[axis])):
                    symbols.setdefault(str(dims[axis]), name)
                dims[axis] = name
        value.shape = type(value.shape)(dims)
    if hasattr(program, "rename_axes"):
        program.rename_axes(symbols)


def _expose_weights(request: Request, graph: Any) -> None:
    if request.option("keep_initializers_as_inputs"):
        graph.inputs.extend(graph.initializers.values())
    left_out = request.weights()
    for name in [name for name in graph.initializers if name in left_out]:
        value = graph.initializers.pop(name)
        value.const_value = None
        if value not in graph.inputs:
            graph.inputs.append(value)
