"""What differs between releases of PyTorch, found by looking rather than by version number."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

import torch

TORCHSCRIPT = "torchscript"
DYNAMO = "dynamo"

ORIGINAL_EXPORT: Any = torch.onnx.export
SIGNATURE = inspect.signature(ORIGINAL_EXPORT)
# Torch 2.5 has an early dynamo=True, which takes no translations.
HAS_DYNAMO = "custom_translation_table" in SIGNATURE.parameters

_TORCHSCRIPT_PACKAGE = "torch.onnx._internal.torchscript_exporter"
_this_thread = threading.local()


def _stock_export(*args: Any, **options: Any) -> Any:
    """Call torch's own exporter, whether or not onnxfix.patch is in force."""
    with contextlib.ExitStack() as stack:
        stack.callback(setattr, _this_thread, "is_exporting", is_in_stock_export())
        _this_thread.is_exporting = True
        # torch.export needs the compiler itself, and knows which compiled code to skip.
        stack.enter_context(compiled_code_skipped(not options.get("dynamo")))
        stack.enter_context(_dispatchers_looked_up())
        return ORIGINAL_EXPORT(*args, **options)


STOCK_EXPORT: Callable[..., Any] = _stock_export


@contextlib.contextmanager
def _dispatchers_looked_up() -> Iterator[None]:
    """In torch 2.1 and 2.5 the C++ calls aliases in torch.onnx, and would miss replacements."""
    utils = torchscript_utils()
    with contextlib.ExitStack() as stack:
        for name in ("_run_symbolic_function", "_run_symbolic_method"):
            if name in vars(torch.onnx) and hasattr(utils, name):
                stack.callback(setattr, torch.onnx, name, getattr(torch.onnx, name))
                setattr(torch.onnx, name, functools.partial(_call_current, utils, name))
        yield


def _call_current(module: ModuleType, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(module, name)(*args, **keywords)


def is_in_stock_export() -> bool:
    return getattr(_this_thread, "is_exporting", False)


@contextlib.contextmanager
def compiled_code_skipped(skipped: bool = True) -> Iterator[None]:
    """Make whatever torch.compile has returned run its Python.

    It does that under FX's tracer if it is told to, and so that tracer's flag is raised. It has no
    such switch for the TorchScript tracer, which it refuses.
    """
    config: Any = sys.modules.get("torch._dynamo.config")
    if not hasattr(config, "error_on_nested_fx_trace"):
        yield
        return
    tracer: Any = torch.fx._symbolic_trace
    with contextlib.ExitStack() as stack:
        if hasattr(tracer, "_is_fx_tracing_context"):
            stack.enter_context(tracer._is_fx_tracing_context(skipped))
        elif hasattr(tracer, "_is_fx_tracing_flag"):
            stack.callback(setattr, tracer, "_is_fx_tracing_flag", tracer._is_fx_tracing_flag)
            tracer._is_fx_tracing_flag = skipped
        stack.enter_context(config.patch(error_on_nested_fx_trace=False))
        yield


@functools.cache
def _module(*names: str) -> ModuleType | None:
    """Return the first of the modules that this torch has."""
    for name in names:
        try:
            return importlib.import_module(name)
        except ImportError:
            continue
    return None


def _constant(*names: str) -> int:
    for module_name in ("torch.onnx._constants", "torch.onnx.symbolic_helper"):
        module = _module(module_name)
        for name in names:
            if hasattr(module, name):
                return int(getattr(module, name))
    raise AttributeError(f"torch {torch.__version__} defines none of {names}")


def release() -> tuple[int, ...]:
    """Return the major and minor version, for the faults that cannot be found by looking."""
    return tuple(map(int, torch.__version__.split(".")[:2]))


def default_opset() -> int:
    return _constant("ONNX_DEFAULT_OPSET", "onnx_default_opset", "_default_onnx_opset_version")


def highest_torchscript_opset() -> int:
    return _constant(
        "ONNX_TORCHSCRIPT_EXPORTER_MAX_OPSET",
        "ONNX_MAX_OPSET",
        "onnx_main_opset",
        "_onnx_main_opset",
    )


def dynamo_opsets() -> range:
    """Return the opsets that dynamo writes. It translates at the first and converts upwards."""
    lowest = getattr(_module("torch.onnx._internal.exporter._constants"), "TORCHLIB_OPSET", 18)
    return range(lowest, max(lowest, _constant("ONNX_MAX_OPSET")) + 1)


def exporters() -> tuple[str, ...]:
    """Return the exporters of this torch, its default first."""
    if not HAS_DYNAMO:
        return (TORCHSCRIPT,)
    if not hasattr(torchscript_utils(), "_run_symbolic_function"):
        return (DYNAMO,)
    if SIGNATURE.parameters["dynamo"].default:
        return (DYNAMO, TORCHSCRIPT)
    return (TORCHSCRIPT, DYNAMO)


def torchscript_has_bfloat16() -> bool:
    casts = getattr(_module("torch.onnx.symbolic_helper"), "cast_pytorch_to_onnx", None)
    return casts is None or "BFloat16" in casts


def accepted(options: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the options that this torch.onnx.export does not have."""
    return {name: value for name, value in options.items() if name in SIGNATURE.parameters}


def is_exported_program(model: object) -> bool:
    return isinstance(model, getattr(getattr(torch, "export", None), "ExportedProgram", ()))


def is_exportable_module(model: object) -> bool:
    return isinstance(model, getattr(torch.onnx, "ExportableModule", ()))


def exporter_error(name: str = "OnnxExporterError") -> type[Exception]:
    """Return a class of torch.onnx.errors, or RuntimeError where torch raises that instead."""
    found: type[Exception] = getattr(_module("torch.onnx.errors"), name, RuntimeError)
    return found


def torchscript_utils() -> Any:
    """Return the module whose functions the TorchScript exporter looks up as it runs."""
    return _module(f"{_TORCHSCRIPT_PACKAGE}.utils", "torch.onnx.utils")


@contextlib.contextmanager
def without_stale_graphs() -> Iterator[None]:
    """Keep one failed export from breaking the next, on torch 1.12 and before.

    There a symbolic's ``g`` does not own its graph. A traceback keeps it alive after the graph
    is freed, and it is then mistaken for the next graph that gets the same address.
    """
    if _jit_utils() is not None:
        yield
        return
    gc.collect()
    try:
        yield
    except Exception as error:
        link: BaseException | None = error
        while link is not None:
            traceback.clear_frames(link.__traceback__)
            for frame, _line in traceback.walk_tb(link.__traceback__):
                _ = frame.f_locals  # Reading it drops a copy of the variables made earlier.
            link = link.__context__
        raise


def _jit_utils() -> ModuleType | None:
    return _module(f"{_TORCHSCRIPT_PACKAGE}.jit_utils", "torch.onnx._internal.jit_utils")


def torchscript_graph(call: Mapping[str, Any], node: Any, opset: int) -> Any:
    """Return the ``g`` that torch gives a symbolic, from _run_symbolic_function's arguments."""
    helpers = _jit_utils()
    if helpers is None:
        return call["g"]
    known = {
        **call,
        "opset": opset,
        "original_node": node,
        "params_dict": torchscript_utils()._params_dict,
    }
    fields = dataclasses.fields(helpers.GraphContext)
    return helpers.GraphContext(**{field.name: known[field.name] for field in fields})


def has_custom_symbolic(op: str, opset: int) -> bool:
    """Say whether the TorchScript exporter would use a symbolic that the user gave it."""
    registration = _module(
        f"{_TORCHSCRIPT_PACKAGE}.registration", "torch.onnx._internal.registration"
    )
    if registration is not None:
        group = registration.registry.get_function_group(op)
        function = group.get(opset) if group else None
    else:
        registry = importlib.import_module("torch.onnx.symbolic_registry")
        registry.register_version("", opset)
        namespace, name = op.split("::")
        domain = "" if namespace == "aten" else namespace
        function = registry._registry.get((domain, opset), {}).get(name)
    origin = str(getattr(function, "__module__", ""))
    # torchvision registers its own as it is imported.
    return function is not None and not origin.startswith(("torch.onnx.", "torchvision."))
