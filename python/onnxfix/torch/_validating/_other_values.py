"""Other values for an input, in the domain that its example suggests.

Many operators promise nothing outside their domain without raising there: a search in unsorted
edges, a box whose corners are swapped, a row that is masked whole. So whatever regularity the
example shows is kept.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

Array = Any  # numpy's, of any element type
Rule = Callable[[Array, np.random.Generator], Array]

_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
# Wider rows are features or pixels, rather than records whose fields mean different things.
_WIDEST_RECORD = 8


@dataclasses.dataclass(frozen=True)
class Style:
    """A way to change each kind of input, and what a message calls it."""

    name: str
    reals: Rule
    integers: Rule
    masks: Rule

    def apply(self, tensor: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
        values = _to_array(tensor)
        if values is None or not values.size:
            return tensor
        rule = self.reals if values.dtype.kind == "f" else self.integers
        # Floats that are all the same are more often a placeholder than a mask.
        if _is_mask(values) and not (values.dtype.kind == "f" and _is_constant(values)):
            rule = self.masks
        with np.errstate(all="ignore"):
            return _to_tensor(_in_order_of(values, rule(values, rng)), tensor)


def resized(
    tensor: torch.Tensor, shape: Sequence[int], rng: np.random.Generator, counts_on: bool
) -> torch.Tensor:
    """Return the example stretched to another shape.

    With ``counts_on``, positions and permutations get the numbers that the new length calls for.
    """
    if not tensor.numel():
        return tensor.new_zeros(tuple(shape))
    stretched = tensor.detach()
    for axis, (old, new) in enumerate(zip(tensor.shape, shape)):
        if old != new:
            nearest = torch.arange(new, device=tensor.device) * old // max(new, 1)
            stretched = stretched.index_select(axis, nearest)
    example, values = _to_array(tensor), _to_array(stretched)
    if example is None or values is None or not values.size:
        return stretched
    if example.dtype.kind != "f":
        values = _without_repeats(example, values, counts_on)
    elif not _is_mask(example) or _is_constant(example):
        # Repeated elements would make ties, and hide a mix-up of one sample with the next.
        values = _in_order_of(example, _scaled(values, rng))
    return _to_tensor(values, tensor)


def fitted(tensor: torch.Tensor, old: int, new: int) -> torch.Tensor:
    """Adapt integers that may be lengths or indices along an axis that goes from old to new."""
    if tensor.dtype not in _INTEGERS[3:] or not tensor.numel():
        return tensor
    largest = int(tensor.max())
    if not 1 < largest <= old:
        return tensor
    if largest == old and tensor.dim() <= 1:
        return tensor.masked_fill(tensor == old, new).clamp(max=new)
    return tensor.clamp(max=max(new - 1, 0))


def is_mask(tensor: torch.Tensor) -> bool:
    values = _to_array(tensor)
    return values is not None and _is_mask(values)


def _to_array(tensor: torch.Tensor) -> Array | None:
    if tensor.layout != torch.strided:
        return None
    tensor = tensor.detach().cpu()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if tensor.dtype in _FLOATS:
        return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy()
    return tensor.long().numpy() if tensor.dtype in _INTEGERS else None


def _to_tensor(values: Array, like: torch.Tensor) -> torch.Tensor:
    tensor = torch.from_numpy(np.array(values, order="C"))
    return (torch.view_as_complex(tensor) if like.is_complex() else tensor).to(like)


# What an example shows


def _is_constant(values: Array) -> bool:
    return bool((values == values.flat[0]).all())


def _is_mask(values: Array) -> bool:
    """Zeros and ones, or zeros and the large negative number of an additive mask."""
    marked = values[values != 0]
    if not marked.size:
        return True
    return _is_constant(marked) and bool(marked[0] == 1 or marked[0] <= -100)


def _is_square(values: Array) -> bool:
    return values.ndim >= 2 and values.shape[-1] == values.shape[-2] > 1


def _is_structured(values: Array) -> bool:
    """Whether the elements belong together, so that only all of them at once may be scaled."""
    if _is_constant(values):
        return False
    if _is_square(values) and (
        np.allclose(values, values.swapaxes(-1, -2), atol=0)
        or not np.triu(values, 1).any()
        or not np.tril(values, -1).any()
    ):
        return True
    width = values.shape[-1]
    starts = range(width - 3) if values.ndim >= 2 and width <= 6 else ()
    return any((values[..., i : i + 2] <= values[..., i + 2 : i + 4]).all() for i in starts)


def _in_order_of(example: Array, values: Array) -> Array:
    """Sort along the last axis if the example is sorted."""
    if example.ndim == 0 or example.shape[-1] < 2 or _is_mask(example) or _is_constant(example):
        return values
    if (example[..., 1:] >= example[..., :-1]).all():
        return np.sort(values, -1)
    if (example[..., 1:] <= example[..., :-1]).all():
        return np.sort(values, -1)[..., ::-1]
    return values


def _without_repeats(example: Array, values: Array, counts_on: bool) -> Array:
    """Keep indices distinct along the last axis if they were, as far as their range allows."""
    if example.ndim == 0 or example.shape[-1] < 2 or example.shape[-1] == values.shape[-1]:
        return values
    ordered = np.sort(example, -1)
    if counts_on and (ordered == np.arange(example.shape[-1])).all():
        return values.argsort(-1, kind="stable").argsort(-1)
    if (ordered[..., 1:] == ordered[..., :-1]).any():
        return values
    rows = values.reshape(-1, values.shape[-1]).copy()
    for row in rows:
        repeats = np.flatnonzero(row[1:] == row[:-1]) + 1
        unused = np.setdiff1d(np.arange(row.min(), min(row.max(), row.min() + 2 * row.size)), row)
        row[repeats[: unused.size]] = unused[: repeats.size]
    return _in_order_of(example, rows.reshape(values.shape))


# Real numbers


def _sparing(example: Array, values: Array) -> Array:
    """Put back infinities, NaNs and a record's whole-numbered fields, such as a batch index."""
    keep = ~np.isfinite(example)
    if example.ndim == 2 and example.shape[1] <= _WIDEST_RECORD:
        whole = (example == np.round(example)).all(0)
        keep = keep | (whole & ~whole.all())
    return np.where(keep, example, values)


def _placeholder(values: Array, others: Array) -> Array:
    """Fill a constant tensor. It may be a mask, so each row keeps its first element."""
    others = np.array(others, values.dtype)
    if values.ndim and values.shape[-1] > 1:
        others[..., 0] = values[..., 0]
    return others


def _scaled(values: Array, rng: np.random.Generator) -> Array:
    """Keep each element's sign and range."""
    if _is_structured(values):
        return _sparing(values, values * 0.75)
    factors = rng.uniform(0.6, 0.95, values.shape).astype(values.dtype)
    if _is_constant(values):
        return _placeholder(values, factors * (values.flat[0] or 1))
    return _sparing(values, values * factors)


def _mirrored(values: Array, rng: np.random.Generator) -> Array:
    """Turn the order of the elements around, within their range."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return values
    if _is_constant(values):
        others = rng.standard_normal(values.shape) if finite[0] == 0 else values * 1.25
        return _placeholder(values, others)
    if _is_structured(values):
        return np.roll(values, 1, 0) if values.ndim > 2 else _sparing(values, values * 0.5)
    low, high = finite.min(), finite.max()
    return _sparing(values, -values if low < 0 < high else np.clip(low + high - values, low, high))


def _times(factor: float) -> Rule:
    return lambda values, _: _sparing(values, values * factor)


def _signed(sign: int) -> Rule:
    def rule(values: Array, _: np.random.Generator) -> Array:
        return values if _is_structured(values) else _sparing(values, sign * (np.abs(values) + 1))

    return rule


# Integers


def _reversed(values: Array, _: np.random.Generator) -> Array:
    """Keep the same numbers in each column, since each may index a table of its own."""
    if values.ndim == 0:
        return values
    return np.flip(values, next((axis for axis, size in enumerate(values.shape) if size > 1), 0))


def _lowered(values: Array, rng: np.random.Generator) -> Array:
    """A smaller index is in range too. Negative numbers, which often mark padding, stay."""
    valid = values[values >= 0]
    if not valid.size:
        return values
    if np.unique(valid).size == valid.size or _is_constant(valid):
        return np.where(values >= 0, values - int(valid.min() > 1), values)
    low = valid.min()
    drawn = low + (rng.random(values.shape) * (values - low)).astype(values.dtype)
    return np.where(values >= 0, drawn, values)


def _raised(values: Array, _: np.random.Generator) -> Array:
    return values + (values >= 0)


# Masks


def _padded(values: Array, _: np.random.Generator) -> Array:
    """Move the edge of a mask by one element, or give it one. No row becomes uniform."""
    if values.ndim == 0:
        return 1 - values
    if _is_constant(values):
        moved = values.copy()
        moved[..., max(values.shape[-1] * 2 // 3, 1) :] = values.flat[0] == 0
        return moved
    moved = np.concatenate([values[..., :1], values[..., :-1]], -1)
    return np.where((moved == moved[..., :1]).all(-1, keepdims=True), values, moved)


def _uniform(value: int) -> Rule:
    return lambda values, _: np.full_like(values, value)


def _unchanged(values: Array, _: np.random.Generator) -> Array:
    return values


NEARBY = (
    Style("mirrored", _mirrored, _reversed, _padded),
    Style("scaled down a little", _scaled, _lowered, _unchanged),
)
# These may leave the domain. They are of use where they send the model down another branch.
FAR = (
    Style("made much larger", _times(32), _raised, _unchanged),
    Style("made much smaller", _times(1 / 64), _lowered, _unchanged),
    Style("made negative", _signed(-1), _unchanged, _uniform(0)),
    Style("made positive", _signed(1), _unchanged, _uniform(1)),
)
