"""The operators of PyTorch's OpInfo suite that the sweep counts, as small models with inputs."""

from __future__ import annotations

import dataclasses
import itertools
import random
from collections.abc import Iterator
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

_SAMPLES_LOOKED_AT = 12
Tensors = tuple[torch.Tensor, ...]


class Call(torch.nn.Module):
    """An operator as a model: the sample's tensors are inputs, and the rest is constant."""

    def __init__(self, function: Any, arguments: Any) -> None:
        super().__init__()
        self.function = function
        self.arguments = arguments
        self.eval()

    def forward(self, *tensors: torch.Tensor) -> Tensors:
        leaves, structure = _pytree.tree_flatten(self.arguments)
        remaining = iter(tensors)
        leaves = [next(remaining) if isinstance(x, torch.Tensor) else x for x in leaves]
        args, kwargs = _pytree.tree_unflatten(leaves, structure)
        return _tensors(self.function(*args, **kwargs))


@dataclasses.dataclass
class Sample:
    model: Call
    traced: Tensors
    other: Tensors


def name_of(op: Any) -> str:
    return f"{op.name}.{op.variant_test_name}" if op.variant_test_name else op.name


def candidates() -> dict[str, Any]:
    return {
        name_of(op): op
        for op in op_db
        if torch.float32 in op.supported_dtypes("cpu") and "empty" not in op.name
    }


def samples(op: Any) -> list[Sample]:
    """Return the first and last usable samples, or none if the operator does not count."""
    first, second = _draw(op, seed=0), _draw(op, seed=1)
    usable = [i for i, arguments in enumerate(first) if _is_usable(op, arguments)]
    if any(_is_random(Call(op.op, first[i]), _tensors(first[i])) for i in usable):
        return []
    chosen = []
    for i in sorted({*usable[:1], *usable[-1:]}):
        model, traced = Call(op.op, first[i]), _tensors(first[i])
        other = next(
            filter(lambda x: _accepts(model, x), _other_values(traced, second[i:])), traced
        )
        chosen.append(Sample(model, traced, other))
    return chosen


def run_eager(model: Call, inputs: Tensors) -> Tensors:
    return model(*(tensor.clone() for tensor in inputs))


def _tensors(tree: Any) -> Tensors:
    return tuple(leaf for leaf in _pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor))


def _draw(op: Any, seed: int) -> list[Any]:
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
    drawn = op.sample_inputs_func(op, "cpu", torch.float32, False)
    return [((s.input, *s.args), s.kwargs) for s in itertools.islice(drawn, _SAMPLES_LOOKED_AT)]


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_complex()


def _is_usable(op: Any, arguments: Any) -> bool:
    inputs = _tensors(arguments)
    if not inputs or inputs[0].numel() < 2 or not all(x.numel() and _is_plain(x) for x in inputs):
        return False
    model = Call(op.op, arguments)
    if not _accepts(model, inputs):
        return False
    outputs = run_eager(model, inputs)
    return bool(outputs) and all(map(_is_plain, outputs))


def _accepts(model: Call, inputs: Tensors) -> bool:
    try:
        run_eager(model, inputs)
    except Exception:
        return False
    return True


def _is_random(model: Call, inputs: Tensors) -> bool:
    # OpInfo hides an operator's randomness by seeding each call.
    with mock.patch("torch.manual_seed"), mock.patch("torch.set_rng_state"):
        runs = [run_eager(model, inputs) for _ in range(4)]
    return not all(
        a.shape == b.shape and torch.allclose(a, b, equal_nan=True)
        for run in runs[1:]
        for a, b in zip(runs[0], run)
    )


def _other_values(traced: Tensors, redrawn: list[Any]) -> Iterator[Tensors]:
    """Prefer the same sample from another seed, which stays in the operator's domain."""
    for drawn in map(_tensors, redrawn[:1]):
        fits = [(x.shape, x.dtype) for x in drawn] == [(x.shape, x.dtype) for x in traced]
        if fits and not all(map(torch.equal, drawn, traced)):
            yield drawn
    yield tuple(x * 0.75 if x.is_floating_point() else x for x in traced)
