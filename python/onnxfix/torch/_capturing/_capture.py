"""Step into dynamo's call of torch.export, to keep sizes from being frozen."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch._capturing import _branches, _decisions, _symbolic_windows
from onnxfix.torch._capturing._paths import Path
from onnxfix.torch._capturing._symbolic_numbers import SymbolicNumbers
from onnxfix.torch._interface import Input
from onnxfix.torch._state import replaced

# How torch.export says that it could not keep an axis dynamic.
FIXED_AXIS = "inferred a static shape"
_LARGEST_EXAMPLE = 1 << 28


class Capture:
    """With ``live``, numbers stay in the graph and branches on sizes are followed both ways."""

    def __init__(self, inputs: Sequence[Input], live: bool, program: Any = None) -> None:
        """``program`` is one that has been captured already."""
        self.changed_the_graph = False
        # dynamo gets the first, and the others are still to be translated.
        self.paths: list[Path] = []
        self._inputs, self._live, self._program = inputs, live, program
        self._changed_the_code = False
        self._stock = torch.export.export

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        from torch._export.verifier import Verifier

        stock = Verifier.allowed_op_types

        def allowed(verifier: Any) -> tuple[type, ...]:
            return (*stock(verifier), FunctionType)  # It has forgotten torch's symbolic log2.

        with (
            replaced(torch.export, "export", self._export),
            replaced(Verifier, "allowed_op_types", allowed),
        ):
            yield

    def _export(self, model: Any, args: Any, kwargs: Any = None, **options: Any) -> Any:
        if self._program is not None:
            return self._program
        # Strict mode reads the bytecode itself, and follows these functions without help.
        if not self._live or options.get("strict", True):
            return self._stock(model, args, kwargs, **options)

        def capture(sizes: dict[tuple[int, int], int]) -> Path:
            example = _resized((args, kwargs), sizes) if sizes else (args, kwargs)
            numbers = SymbolicNumbers()
            with _kept_live(numbers, model) as (changed, decisions):
                try:
                    return Path(self._stock(model, *example, **options), decisions)
                finally:
                    self.changed_the_graph |= bool(numbers.were_used or decisions or sizes)
                    self._changed_the_code = changed

        try:
            path = self._beyond_size_one(capture) or capture({})
        except Exception as failure:
            if not self._changed_the_code and not self.changed_the_graph:
                raise
            self.changed_the_graph = False
            try:
                return self._stock(model, args, kwargs, **options)
            except Exception:
                # Without stand-ins, torch would also blame axes that they keep dynamic.
                if FIXED_AXIS in str(failure):
                    raise failure from None
                raise
        if path.decisions:
            axes = list(path.axes)
            names = [self._inputs[i].dynamic.get(axis) or f"{i}.{axis}" for i, axis in axes]
            self.paths = _branches.explore(path, names, lambda s: capture(dict(zip(axes, s))))
            path = self.paths[0]
        path.program.example_inputs = (args, kwargs or {})
        return path.program

    def _beyond_size_one(self, capture: Callable[[Any], Path]) -> Path | None:
        """At size 1 torch.export may assume that size, and still call the axis dynamic."""
        example = {
            (position, axis): item.tensor.shape[axis]
            for position, item in enumerate(self._inputs)
            for axis in sorted(item.dynamic)
        }
        if 1 not in example.values():
            return None
        try:
            path = capture({axis: 2 for axis, size in example.items() if size == 1})
        except Exception:  # The model does need that size.
            return None
        sizes = tuple(example.values())
        if list(path.axes) != list(example) or not path.is_taken(sizes):
            return None
        # Such a guard, "not 1", comes from a test for a contiguous layout.
        is_harmless = all(
            type(guard).__name__ == "Unequality" for guard in path.broken_guards(sizes)
        )
        return path if is_harmless else None


@contextlib.contextmanager
def _kept_live(
    numbers: SymbolicNumbers, model: Any
) -> Iterator[tuple[bool, list[_decisions.Decision]]]:
    with (
        _symbolic_windows.kept_symbolic(),
        numbers.kept_live(model) as changed,
        _decisions.recorded() as decisions,
    ):
        yield changed, decisions


def _resized(example: Any, sizes: dict[tuple[int, int], int]) -> Any:
    """Return the example with other sizes. torch.export reads no element of it."""
    leaves, structure = _pytree.tree_flatten(example)
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]
    for position, place in enumerate(places):
        tensor = leaves[place]
        shape = [sizes.get((position, axis), size) for axis, size in enumerate(tensor.shape)]
        if math.prod(shape) > max(_LARGEST_EXAMPLE, tensor.numel()):
            raise MemoryError(f"an example of shape {shape} is too large")
        if shape != list(tensor.shape):
            leaves[place] = tensor.new_empty(shape).requires_grad_(tensor.requires_grad)
    return _pytree.tree_unflatten(leaves, structure)
