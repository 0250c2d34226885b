"""einsum and tensordot."""

from __future__ import annotations

import collections
import functools
import string
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Unsupported, axis_of, cast, rank
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

Labels = list[Hashable]

_MATMUL_TYPES = (torch.float16, torch.float32, torch.float64, torch.int32, torch.int64)


def _labels(term: str, axes: int) -> Labels:
    """Label the axes under an ellipsis by their place from its end, as they broadcast."""
    before, dots, after = term.partition("...")
    hidden = axes - len(before) - len(after) if dots else 0
    return [*before, *range(-hidden, 0), *after]


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[Labels], Labels]:
    left, arrow, right = "".join(equation.split()).partition("->")
    terms = [
        _labels(term, rank(x) if "..." in term else 0) for term, x in zip(left.split(","), operands)
    ]
    hidden = {label for term in terms for label in term if isinstance(label, int)}
    if not arrow:
        letters = [letter for letter in left if letter.isalpha()]
        right = "..." + "".join(sorted(x for x in letters if letters.count(x) == 1))
    return terms, _labels(right, len(right.replace("...", "")) + len(hidden))


def _working_type(dtype: torch.dtype | None) -> torch.dtype | None:
    if dtype is None or dtype in _MATMUL_TYPES:
        return dtype
    return torch.float32 if dtype.is_floating_point else torch.int64


def _contract(g: Builder, operands: Sequence[Value], terms: list[Labels], result: Labels) -> Value:
    """Write an Einsum that every runtime reads alike: no ellipsis, capital or broadcast axis."""
    dtypes = [x.dtype for x in operands if x.dtype is not None]
    dtype = functools.reduce(torch.promote_types, dtypes) if dtypes else None
    shapes = [x.shape or (None,) * len(term) for x, term in zip(operands, terms)]
    may_be_long = collections.Counter(
        label for term, shape in zip(terms, shapes) for label, n in zip(term, shape) if n != 1
    )
    inputs, kept = [], []
    for x, term, shape in zip(operands, terms, shapes):
        spread = [i for i, n in enumerate(shape) if n == 1 and may_be_long[term[i]]]
        inputs.append(cast(g, g.op("Squeeze", x, spread) if spread else x, _working_type(dtype)))
        kept.append([label for i, label in enumerate(term) if i not in spread])
    letters = dict(zip(dict.fromkeys(x for term in kept for x in term), string.ascii_letters))
    *words, last = ("".join(letters[label] for label in term) for term in (*kept, result))
    return cast(g, g.op("Einsum", *inputs, equation=f"{','.join(words)}->{last}"), dtype)


@symbolic("einsum")
def einsum(g: Builder, equation: str, operands: Any, **_: Any) -> Any:
    if not isinstance(operands, list):
        return NotImplemented
    return _contract(g, operands, *_parse(equation, operands))


@symbolic("tensordot")
def tensordot(g: Builder, x: Value, y: Value, x_dims: Any, y_dims: Any) -> Value:
    if not isinstance(x_dims, list) or not isinstance(y_dims, list):
        raise Unsupported("the axes of tensordot must be constants")
    shared = {axis_of(y, j): axis_of(x, i) for i, j in zip(x_dims, y_dims)}
    left: Labels = list(range(rank(x)))
    right: Labels = [shared.get(axis, rank(x) + axis) for axis in range(rank(y))]
    free = [label for label in (*left, *right) if label not in shared.values()]
    return _contract(g, [x, y], [left, right], free)
