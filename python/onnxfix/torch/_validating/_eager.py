"""Run the user's model, on the example or on other tensors, and leave no trace of it."""

from __future__ import annotations

import contextlib
import dataclasses
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from onnxfix._validation import CannotRun
from onnxfix.torch import _trees, _versions
from onnxfix.torch._capturing import _layer_stand_ins
from onnxfix.torch._request import Request
from onnxfix.torch._state import replaced
from onnxfix.torch._validating._rounding import Rounding
from onnxfix.torch._versions import TORCHSCRIPT

# Tensors to use instead of the example's, by the id of each of those.
Inputs = Mapping[int, torch.Tensor]

# The ways in which a tensor's value gets into Python, where a trace cannot follow it.
_READERS = ("__bool__", "__int__", "__index__", "__float__", "item", "tolist", "numpy")


class Refused(Exception):
    """The eager model raised."""


@dataclasses.dataclass
class Output:
    values: NDArray[Any]
    # torch's name of the type, which numpy may lack. None for a Python number.
    dtype: str | None


@dataclasses.dataclass
class Result:
    outputs: list[Output]
    # What the model read from its tensors, if it was traced by TorchScript.
    reads: list[Any]
    draws_random_numbers: bool


class Eager:
    def __init__(self, request: Request, exporter: str) -> None:
        self._request = request
        self._is_traced = exporter == TORCHSCRIPT
        self._sets_mode = TORCHSCRIPT in (exporter, request.first_choice)
        self._model = request.model
        if _versions.is_exported_program(request.model):
            self._model = request.model.module()
        self._runs_as_given = False
        self.examples = list({id(t): t for t in _trees.tensors(self.arguments({}))}.values())

    @property
    def can_refuse_safely(self) -> bool:
        """On a GPU, an index that is out of range ends every later use of the device."""
        tensors = (*self.examples, *_state(self._model))
        return not self._runs_as_given or all(t.device.type == "cpu" for t in tensors)

    def weight_count(self) -> int:
        return sum(tensor.numel() for tensor in _state(self._model))

    def weight_types(self) -> set[torch.dtype]:
        return {tensor.dtype for tensor in _state(self._model)}

    def arguments(self, inputs: Inputs) -> tuple[tuple[Any, ...], dict[str, Any]]:
        example = (self._request.args, self._request.kwargs)
        args, kwargs = _trees.with_tensors(example, lambda t: inputs.get(id(t), t))
        return args, kwargs

    def run_example(self) -> Result:
        """Run on the CPU and without autograd, or else as the model is. Later runs do the same."""
        with contextlib.suppress(Refused):
            return self.run({})
        self._runs_as_given = True
        try:
            return self.run({})
        except Refused as error:
            raise CannotRun(f"the model fails in PyTorch: {error}") from error

    def run(self, inputs: Inputs, rounding: Rounding | None = None, seed: int = 0) -> Result:
        """Run with the random generators as they are, or set to a ``seed`` other than 0."""
        copies: dict[int, torch.Tensor] = {}
        for example in self.examples:
            tensor = inputs.get(id(example), example).detach()
            tensor = tensor if self._runs_as_given else tensor.cpu()
            tensor = (rounding.moved(tensor) if rounding else tensor).clone()
            # A leaf that needs a gradient cannot be written to.
            copies[id(example)] = (
                tensor.requires_grad_().clone() if example.requires_grad else tensor
            )
        args, kwargs = self.arguments(copies)

        reads: list[Any] = []
        with self._request.preserving_state(), contextlib.ExitStack() as stack:
            if self._sets_mode:
                self._request.set_mode()
            if seed:
                _reseed(seed)
            random_state = _random_state()
            self._prepare(stack)
            try:
                with contextlib.ExitStack() as watching:
                    if rounding:
                        watching.enter_context(rounding.applied(self._model))
                    elif self._is_traced:
                        watching.enter_context(_noting_reads(reads))
                    returned = self._model(*args, **kwargs)
            except Exception as error:
                raise Refused(str(error) or type(error).__name__) from error
            return Result(_outputs(returned), reads, _random_state() != random_state)

    def _prepare(self, stack: contextlib.ExitStack) -> None:
        if not self._runs_as_given:
            if not _layer_stand_ins.depends_on_autograd(self._model):
                stack.enter_context(_without_autograd())
            stack.enter_context(_on_the_cpu(self._model))
        elif torch.cuda.is_initialized():
            for backend in (torch.backends.cudnn, torch.backends.cuda.matmul):
                # It is refused once the newer switches of the same setting have been used.
                with contextlib.suppress(RuntimeError):
                    stack.enter_context(replaced(backend, "allow_tf32", False))


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    """Return a copy, since the tensor may be part of the state that is about to be restored."""
    tensor = tensor.detach()
    try:
        if tensor.is_complex():
            tensor = torch.view_as_real(tensor.resolve_conj())
        if tensor.dtype == torch.bfloat16:
            tensor = tensor.float()
        return np.array(tensor.cpu().resolve_neg().numpy(), order="C")
    except (TypeError, RuntimeError) as error:
        raise CannotRun(f"a {tensor.dtype} tensor cannot be given to numpy: {error}") from error


def _outputs(returned: Any) -> list[Output]:
    outputs = []
    for leaf in _trees.leaves(returned):
        if isinstance(leaf, torch.Tensor):
            values = to_numpy(leaf)
            name = "bfloat16" if leaf.dtype == torch.bfloat16 else values.dtype.name
            outputs.append(Output(values, name))
        elif isinstance(leaf, (int, float)):
            outputs.append(Output(np.asarray(leaf), None))
    return outputs


def _modules(model: Any) -> list[torch.nn.Module]:
    return list(model.modules()) if isinstance(model, torch.nn.Module) else []


def _state(model: Any) -> list[torch.Tensor]:
    found: list[Any] = []
    for module in _modules(model):
        found += (*module.parameters(False), *module.buffers(False), *vars(module).values())
    return list({id(t): t for t in found if isinstance(t, torch.Tensor)}.values())


@contextlib.contextmanager
def _without_autograd() -> Iterator[None]:
    """Save memory, unless that would send attention down its fused path, which masks otherwise."""
    fused = getattr(torch.backends, "mha", None)
    with contextlib.ExitStack() as stack:
        if fused is not None:
            stack.callback(fused.set_fastpath_enabled, fused.get_fastpath_enabled())
            fused.set_fastpath_enabled(False)
            stack.enter_context(torch.no_grad())
        yield


@contextlib.contextmanager
def _on_the_cpu(model: Any) -> Iterator[None]:
    """Lend the model copies of its tensors. Its own stay on their device, untouched."""
    with contextlib.ExitStack() as stack:
        for tensor in _state(model):
            if tensor.device.type not in ("cpu", "meta"):
                stack.enter_context(replaced(tensor, "data", tensor.data.cpu()))
        for module in _modules(model):
            for name, value in list(vars(module).items()):
                if isinstance(value, torch.device) and value.type != "cpu":
                    stack.enter_context(replaced(module, name, torch.device("cpu")))
        yield


@contextlib.contextmanager
def _noting_reads(reads: list[Any]) -> Iterator[None]:
    def noting(read: Callable[..., Any]) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            value = read(*args, **kwargs)
            reads.append(value.tobytes() if isinstance(value, np.ndarray) else value)
            return value

        return method

    with contextlib.ExitStack() as stack:
        for name in _READERS:
            if name in vars(torch.Tensor):
                stack.callback(setattr, torch.Tensor, name, vars(torch.Tensor)[name])
            else:
                stack.callback(delattr, torch.Tensor, name)
            setattr(torch.Tensor, name, noting(getattr(torch.Tensor, name)))
        yield


def _random_state() -> tuple[Any, ...]:
    generators = [torch.get_rng_state()]
    if torch.cuda.is_initialized():
        generators += torch.cuda.get_rng_state_all()
    numpy_state: Any = np.random.get_state()
    packed = [state.numpy().tobytes() for state in generators]
    return random.getstate(), numpy_state[1].tobytes(), numpy_state[2:], packed


def _reseed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(seed)
