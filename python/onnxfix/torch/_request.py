"""One call of export: its arguments, checked and put in a single form."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from onnxfix._errors import OptionError
from onnxfix._model import Model
from onnxfix.torch import (
    _failures,
    _scripts,
    _training_aids,
    _trees,
    _versions,
    _weights,
    _wrappers,
)
from onnxfix.torch._state import preserved
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

# Below this, bilinear Resize cannot express what PyTorch computes.
_LOWEST_DEFAULT_OPSET = 11

Axes = dict[str, dict[int, str]]


@dataclasses.dataclass
class RawExport:
    """An exporter's graph, not yet repaired, and what is needed to hold it against the model."""

    open: Callable[[], Model]
    feeds: dict[str, Any]
    dynamic_axes: Axes
    output_names: list[str] = dataclasses.field(default_factory=list)
    exported_program: Any = None
    # What branches on sizes assume, as sympy expressions, each with its "file:line".
    assumptions: dict[Any, str] = dataclasses.field(default_factory=dict)


class Request:
    """The arguments meant for torch.onnx.export."""

    def __init__(
        self, positional: tuple[Any, ...], keywords: dict[str, Any], simplify: bool | None
    ) -> None:
        keywords = dict(keywords)
        self.options: dict[str, Any] = {}
        if "dynamo" in keywords:  # Also where torch does not have it, to say what is possible.
            self.options["dynamo"] = keywords.pop("dynamo")
        bound = _versions.SIGNATURE.bind(*positional, **keywords)
        for name, value in bound.arguments.items():
            if _versions.SIGNATURE.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                self.options.update(value)
            else:
                self.options[name] = value
        self.model: Any = self.options.pop("model")
        self.stock_args: Any = self.options.pop("args", ())
        self.destination: Any = self.options.pop("f", None)
        self.simplify = not self._wants_graph_as_is if simplify is None else simplify
        self.exporters = _choose_exporters(self.model, self.options)
        self.asked_opset = _check_opset(self.options.pop("opset_version", None))
        self.args, self.kwargs = _example(self.model, self.stock_args, self.options)
        self._unwrap()
        if _scripts.is_script(self.model):
            self._build_in_defaults()
        if DYNAMO in self.exporters and not _versions.is_exported_program(self.model):
            self._separate_repeated_tensors()

    def _unwrap(self) -> None:
        """Take off the wrappers for training, unless torch's own export has names from them."""
        *wrappers, inner = layers = _wrappers.layers(self.model)
        if wrappers and not (
            self.first_choice == DYNAMO
            and _wrappers.dynamo_takes(layers, self.args, self.kwargs, self.options)
        ):
            self.model = inner
            for wrapper in wrappers:
                self.stock_args, self.options["kwargs"] = _wrappers.on_device_of(
                    wrapper, (self.stock_args, self.options.get("kwargs"))
                )
            if self.options["kwargs"] is None:
                del self.options["kwargs"]
            self.args, self.kwargs = _example(inner, self.stock_args, self.options)
        if self.first_choice == TORCHSCRIPT and isinstance(self.model, torch.nn.DataParallel):
            if self.kwargs:
                raise OptionError(
                    "a DataParallel with hooks or a forward of its own takes no keyword arguments "
                    "on TorchScript; pass them by position, or export its .module"
                )
            self.model = _wrappers.Holder(self.model)

    def _build_in_defaults(self) -> None:
        """Torch makes inputs of a script's defaults where it finds them, and fails elsewhere."""
        call = self.model, self.args, self.kwargs
        is_needed = not _scripts.exporter_can_call(*call) or (
            self.first_choice == DYNAMO and _scripts.has_defaults_in_use(*call)
        )
        if not is_needed or self._traces_training or not self.option("export_params"):
            return
        found = _scripts.with_defaults_built_in(*call)
        if found is not None:
            self.model, self.args = found
            self.kwargs = {}
            self.options.pop("kwargs", None)
            self.stock_args = self.args

    def _separate_repeated_tensors(self) -> None:
        """torch.export reads a tensor that is passed twice from only one of its two inputs."""
        tensors = _trees.tensors((self.args, self.kwargs))
        if len(set(map(id, tensors))) == len(tensors):
            return
        shapes = self.options.get("dynamic_shapes")
        if shapes is not None and hasattr(shapes, "dynamic_shapes"):  # It goes by identity.
            self.options["dynamic_shapes"] = shapes.dynamic_shapes(
                self.model, self.args, self.kwargs
            )
        self.args, self.kwargs = _trees.with_distinct_tensors((self.args, self.kwargs))

    @functools.cached_property
    def opset(self) -> int:
        return self.asked_opset or max(_versions.default_opset(), _LOWEST_DEFAULT_OPSET)

    @property
    def first_choice(self) -> str:
        return self.exporters[0]

    @property
    def training_mode(self) -> Any:
        return self.options.get("training") or torch.onnx.TrainingMode.EVAL

    @property
    def _traces_training(self) -> bool:
        modes = torch.onnx.TrainingMode
        if self.training_mode == modes.PRESERVE:
            return bool(getattr(self.model, "training", False))
        return bool(self.training_mode == modes.TRAINING)

    @property
    def _wants_graph_as_is(self) -> bool:
        return self._traces_training or any(
            self.options.get(name) is False for name in ("optimize", "do_constant_folding")
        )

    @property
    def _is_put_in_eval_mode(self) -> bool:
        """dynamo ignores ``training``, but a caller who writes out EVAL means it."""
        mode = self.options.get("training") if self.first_choice == DYNAMO else self.training_mode
        return bool(mode == torch.onnx.TrainingMode.EVAL)

    def set_mode(self) -> None:
        """Put the model in the mode that the TorchScript exporter traces it in."""
        modes = torch.onnx.TrainingMode
        if isinstance(self.model, torch.nn.Module) and self.training_mode != modes.PRESERVE:
            self.model.train(self.training_mode == modes.TRAINING)

    def option(self, name: str) -> Any:
        """Return what was given for an argument, or this torch's default."""
        declared = _versions.SIGNATURE.parameters.get(name)
        return self.options.get(name, declared.default if declared else None)

    def stock_options(self, **changes: Any) -> dict[str, Any]:
        # The TorchScript exporter writes into the dynamic_axes that it is given.
        axes = copy.deepcopy(self.options.get("dynamic_axes"))
        return {**self.options, **_versions.accepted({"dynamic_axes": axes, **changes})}

    @contextlib.contextmanager
    def preserving_state(self) -> Iterator[None]:
        """Surround every run of the model: set aside what serves training, and restore all."""
        tensors = _trees.tensors((self.args, self.kwargs))
        if _versions.is_exported_program(self.model):
            tensors += self.model.buffers()
        with contextlib.ExitStack() as stack:
            stack.enter_context(preserved(self.model, tensors))
            stack.enter_context(_versions.compiled_code_skipped())
            stack.enter_context(_wrappers.on_one_device(self.model))
            stack.enter_context(_scripts.nested_ones_traceable(self.model))
            stack.enter_context(_training_aids.modes_settable(self.model))
            stack.enter_context(_training_aids.checkpoints_traceable())
            stack.enter_context(_training_aids.as_constants(self._constrained_weights))
            if self.simplify and _wrappers.is_on_accelerator(self.model):
                stack.enter_context(_wrappers.without_torch_folding())
            if self._is_put_in_eval_mode:
                self.set_mode()
            yield

    @functools.cached_property
    def _constrained_weights(self) -> dict[Any, torch.Tensor]:
        keeps_weights = self.option("keep_initializers_as_inputs") or not self.simplify
        if keeps_weights or not self.option("export_params") or self._traces_training:
            return {}
        return _training_aids.constrained_weights(self.model, self._is_put_in_eval_mode)

    def weights(self) -> dict[str, Any]:
        """Return by name the tensors that are inputs while the graph is repaired.

        Those are all with export_params=False. A program that is not written may also have some
        without values, which its apply_weights supplies later.
        """
        if not hasattr(self.model, "named_parameters"):
            return {}
        named = {**dict(self.model.named_parameters()), **dict(self.model.named_buffers())}
        if self.option("export_params"):
            may_lack_values = named if self.destination is None else {}
            return {name: t for name, t in may_lack_values.items() if not _weights.has_values(t)}
        state = self.model.state_dict
        return {**named, **(state() if callable(state) else state)}


def _check_opset(opset: Any) -> int | None:
    if opset is None:
        return None
    if isinstance(opset, bool) or not isinstance(opset, numbers.Integral) or int(opset) < 1:
        raise OptionError(f"opset_version must be a positive integer, not {opset!r}")
    return int(opset)


def _choose_exporters(model: object, options: dict[str, Any]) -> tuple[str, ...]:
    dynamo = options.pop("dynamo", None)
    is_program = _versions.is_exported_program(model) or _versions.is_exportable_module(model)
    if (dynamo or is_program) and not _versions.HAS_DYNAMO:
        what, remedy = ("dynamo=True", "leave it out")
        if is_program:
            what, remedy = "an ExportedProgram", "pass the module itself"
        message = f"{what} needs torch 2.6 or later, and this is {torch.__version__}; {remedy}"
        raise _failures.catchable(OptionError, message, [TypeError])
    if is_program:
        return (DYNAMO,)
    if dynamo is not None:
        return (DYNAMO,) if dynamo else (TORCHSCRIPT,)
    exporters = _versions.exporters()
    if exporters[0] == DYNAMO and options.get("custom_translation_table"):
        return (DYNAMO,)  # The other exporter would ignore the user's translations.
    return exporters


def _example(model: Any, args: Any, options: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
    """Return the positional and keyword arguments that the model is to be called with."""
    args = args if isinstance(args, tuple) else (args,)
    kwargs = options.get("kwargs")
    if _versions.is_exported_program(model) and not args and not kwargs:
        args, kwargs = model.example_inputs or ((), {})
    elif _versions.is_exportable_module(model) and not args and not kwargs:
        args, kwargs = model.example_arguments()
        for name in ("input_names", "output_names", "dynamic_shapes"):
            if options.get(name) is None:
                options[name] = getattr(model, name)()
    elif not kwargs and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    return tuple(args), dict(kwargs) if isinstance(kwargs, Mapping) else {}
