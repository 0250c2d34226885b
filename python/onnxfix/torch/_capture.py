"""Step into dynamo's call of torch.export, to keep sizes from being frozen."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from types import FunctionType
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch import _branches, _decisions, _symbolic_windows
from onnxfix.torch._interface import Input
from onnxfix.torch._paths import Path, Sizes
from onnxfix.torch._state import replaced
from onnxfix.torch._symbolic_numbers import SymbolicNumbers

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
        if self._live and not options.get("strict", True):
            numbers = SymbolicNumbers()
            with _kept_live(numbers, model) as (changed, decisions):
                try:
                    program = self._stock(model, args, kwargs, **options)
                except Exception as error:
                    if not changed and not numbers.were_used and not decisions:
                        raise
                    program, failure = None, error
            if program is None:
                try:
                    return self._stock(model, args, kwargs, **options)
                except Exception:
                    # Without stand-ins, torch would also blame axes that they keep dynamic.
                    if FIXED_AXIS in str(failure):
                        raise failure from None
                    raise
            self.changed_the_graph = numbers.were_used or bool(decisions)
            return self._explore(Path(program, decisions), model, (args, kwargs), options)
        return self._stock(model, args, kwargs, **options)

    def _explore(self, first: Path, model: Any, example: Any, options: dict[str, Any]) -> Any:
        def capture(sizes: Sizes) -> Path:
            args, kwargs = _resized(example, dict(zip(first.axes, sizes)))
            with _kept_live(SymbolicNumbers(), model) as (_, decisions):
                return Path(self._stock(model, args, kwargs, **options), decisions)

        path = _branches.beyond_size_one(first, capture)
        self.changed_the_graph |= path is not first
        if path.decisions:
            names = [self._inputs[i].dynamic.get(axis) or f"{i}.{axis}" for i, axis in path.axes]
            self.paths = _branches.explore(path, names, capture)
            path = self.paths[0]
        program = path.program
        program.example_inputs = first.program.example_inputs
        return program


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
        leaves[place] = tensor.new_empty(shape).requires_grad_(tensor.requires_grad)
    return _pytree.tree_unflatten(leaves, structure)
