"""Run the model in PyTorch, and note each operation: its place, its operands and its result."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from numpy.typing import NDArray
from torch.nn.modules import module as hooks

from onnxfix.torch import _trees
from onnxfix.torch._diagnosing import _watching
from onnxfix.torch._diagnosing._places import Locator, Place
from onnxfix.torch._diagnosing._sketches import Sketch, sketch

_MOST_UNSEEN_OPERANDS = 4


@dataclasses.dataclass(eq=False)
class Step:
    """One tensor that an operation has made or changed."""

    index: int
    function: str
    place: Place
    call: int  # Which call of its module it belongs to, from 1.
    operands: list[Step]
    result: Sketch
    needs_input: bool  # Otherwise an exporter may have computed it ahead.
    precision: float  # The coarsest that it was computed with.


def to_numpy(tensor: torch.Tensor) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    array: NDArray[Any] = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return array


class _ByIdentity:
    """A value for each tensor, for as long as the tensor lives."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, Any]] = {}

    def get(self, tensor: torch.Tensor) -> Any:
        reference, value = self._entries.get(id(tensor), (lambda: None, None))
        return value if reference() is tensor else None

    def set(self, tensor: torch.Tensor, value: Any) -> None:
        self._entries[id(tensor)] = weakref.ref(tensor), value


class Recording:
    def __init__(self, model: object, inputs: Any, check_time: Callable[[], None]) -> None:
        self.steps: list[Step] = []
        self.calls: collections.Counter[str | None] = collections.Counter()
        self._locator = Locator(model)
        self._check_time = check_time
        self._inputs = {id(tensor) for tensor in _trees.tensors(inputs)}
        self._makers = _ByIdentity()
        self._writers = _ByIdentity()  # By the tensor that owns the memory.
        self._is_noting = False
        self._unused: dict[Step, None] = {}
        modules = model.modules() if isinstance(model, torch.nn.Module) else ()
        self._state = {
            id(item)
            for module in modules
            for item in (*module.buffers(recurse=False), *vars(module).values())
        }

    def record_steps(self, function: Callable[[], Any]) -> Any:
        with contextlib.ExitStack() as stack:
            stack.callback(hooks.register_module_forward_pre_hook(self._enter).remove)
            stack.callback(hooks.register_module_forward_hook(self._leave).remove)
            stack.enter_context(torch.no_grad())
            stack.enter_context(_watching.watching(self._watch))
            return function()

    def sources(self, tensor: torch.Tensor) -> list[Step]:
        """Return the step that made the tensor, and those that have written to it since."""
        maker = self._makers.get(tensor)
        writers = self._writers.get(_owner(tensor)) or []
        if maker is None:
            return list(writers)
        return [maker, *(step for step in writers if step.index > maker.index)]

    def _watch(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if self._is_noting:
            return func(*args, **kwargs)
        operands = list(_tensors([args, list(kwargs.values())]))
        place = functools.cache(self._here)
        self._note_unseen(operands, place)
        versions = list(map(_version, operands))
        result = func(*args, **kwargs)
        changed = [t for t, version in zip(operands, versions) if _version(t) != version]
        # Views of one tensor share its version, and only the first is the target.
        changed = list({id(_owner(t)): t for t in reversed(changed)}.values())
        made = [t for t in _tensors(result) if not any(t is operand for operand in operands)]
        sources = [step for operand in operands for step in self.sources(operand)]
        name = getattr(func, "__name__", "")
        reads_input = any(id(operand) in self._inputs for operand in operands)
        for tensor in made:
            self._note(tensor, name, place(), sources, reads_input)
        for tensor in changed:
            step, owner = self._note(tensor, name, place(), sources, reads_input), _owner(tensor)
            if step is not None:
                self._writers.set(owner, [*(self._writers.get(owner) or ()), step])
        return result

    def _here(self) -> Place:
        return self._locator.of_stack(_watching.stack("record_steps"))

    def _enter(self, module: Any, _args: Any) -> None:
        self.calls[self._locator.path_of(module)] += 1

    def _leave(self, module: Any, _args: Any, result: Any) -> None:
        if self._locator.path_of(module) is None or self._is_noting:
            return
        self._is_noting = True
        try:
            self._note_unseen(_trees.tensors(result), self._here)
        finally:
            self._is_noting = False

    def _note_unseen(self, tensors: list[Any], place: Callable[[], Place]) -> None:
        """Account for what a script or numpy has made, from results that seem to be unused."""
        for tensor in tensors:
            is_given = id(tensor) in self._inputs or id(tensor) in self._state
            if not (is_given or isinstance(tensor, torch.nn.Parameter) or self.sources(tensor)):
                recent = list(self._unused)[-_MOST_UNSEEN_OPERANDS:]
                self._note(tensor, "", place(), recent, needs_input=True)

    def _note(
        self, tensor: Any, function: str, place: Place, operands: list[Step], needs_input: bool
    ) -> Step | None:
        self._check_time()
        if tensor.layout != torch.strided or tensor.is_meta or tensor.is_nested:
            return None
        rounding = torch.finfo(tensor.dtype).eps if tensor.is_floating_point() else 0.0
        step = Step(
            len(self.steps),
            function,
            place,
            self.calls[place.module],
            operands,
            sketch(to_numpy(tensor)),
            needs_input or any(operand.needs_input for operand in operands),
            max([rounding, *(operand.precision for operand in operands)]),
        )
        self.steps.append(step)
        self._makers.set(tensor, step)
        for operand in operands:
            self._unused.pop(operand, None)
        self._unused[step] = None
        return step


def _tensors(item: Any) -> Iterator[torch.Tensor]:
    if isinstance(item, torch.Tensor):
        yield item
    elif isinstance(item, (list, tuple)):
        for element in item:
            yield from _tensors(element)


def _owner(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def _version(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version
