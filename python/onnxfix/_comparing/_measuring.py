"""How far one value is from another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._validation import distances, tolerances
from ._results import Row

INFINITE = float("inf")
# Attention masks hold -10000, -1e9 or the type's lowest number beside numbers of ordinary size.
_MASK, _ORDINARY = -5e3, 5e2


class Gap(NamedTuple):
    """The fields of a Row that hold its errors."""

    abs_error: float = 0.0
    rel_error: float = 0.0
    excess: float = 0.0
    problem: str | None = None


def unlike(problem: str) -> Gap:
    return Gap(INFINITE, INFINITE, INFINITE, problem)


def is_float(array: Any) -> bool:
    return isinstance(array, np.ndarray) and "float" in array.dtype.name


def _numbers(array: Any) -> Any:
    """The array in a type that numpy can calculate with."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    is_narrow = is_float(array) and array.itemsize < 4
    return array.astype(np.float32) if is_narrow else array


def _magnitude(array: Any) -> tuple[float, bool]:
    """The largest magnitude apart from infinities and masks, and whether there are masks."""
    if not array.size or array.dtype.kind not in "biuf":
        return 0.0, False
    low, high = float(array.min()), float(array.max())
    if array.dtype.kind != "f" or (low > _MASK and high < INFINITE):
        return max(-low, high), False
    finite = array[np.isfinite(array)]
    ordinary = np.abs(finite[finite > _MASK])
    if ordinary.size and ordinary.max() < _ORDINARY:
        return float(ordinary.max()), True
    return float(np.abs(finite).max(initial=0)), False


def scale_of(value: Any) -> float:
    return _magnitude(_numbers(value))[0] if is_float(value) else 0.0


def is_blank(value: Any) -> bool:
    """Whether it is a tensor that is empty or all NaN."""
    if not isinstance(value, np.ndarray):
        return False
    return not value.size or (is_float(value) and bool(np.isnan(_numbers(value)).all()))


def _not_finite(got: Any, want: Any, errors: Any, dtype: str) -> str:
    wrong = errors == INFINITE
    where = f"in {int(wrong.sum())} of {wrong.size} elements"
    if not np.isfinite(want[wrong]).all():
        return f"does not have A's infinity or NaN {where}"
    if np.isnan(got[wrong]).any():
        return f"is NaN {where}"
    return f"overflows {dtype} {where}"


def _between_arrays(
    got: Any, want: Any, allow: Callable[[Any, float], Any], floor: float, is_inner: bool
) -> Gap:
    if got.shape != want.shape:
        return unlike(f"has shape {list(got.shape)}, not {list(want.shape)}")
    dtype = got.dtype.name
    if is_float(got) != is_float(want) or (got.dtype.kind in "OU") != (want.dtype.kind in "OU"):
        return unlike(f"has type {dtype}, not {want.dtype.name}")
    got, want = np.atleast_1d(_numbers(got), _numbers(want))
    if np.array_equal(got, want):
        return Gap()
    scale, has_masks = _magnitude(want)
    if want.dtype.kind != "f":
        errors = distances(got, want)
        problem = f"differs in {np.count_nonzero(errors)} of {errors.size} elements"
        worst = float(errors.max())
        return Gap(worst, worst / max(scale, 1), _largest_ratio(errors, allow(None, 0)), problem)

    errors = np.abs(got - want)
    if not np.isfinite(errors.max()):
        errors = distances(got, want)
    if has_masks and is_inner:  # One very low number masks as well as another.
        errors[(want <= _MASK) & (got <= _MASK)] = 0
    worst = float(errors.max())
    if worst == INFINITE:
        return unlike(_not_finite(got, want, errors, dtype))
    if not worst:
        return Gap()
    scale = max(scale, floor)
    sizes = scale
    if not is_inner:
        sizes = np.nan_to_num(np.abs(want), posinf=0)
    excess = _largest_ratio(errors, allow(sizes, scale))
    return Gap(worst, worst / scale if scale else 1.0, excess)


def _largest_ratio(errors: Any, allowed: Any) -> float:
    if np.ndim(allowed):
        return float(np.fmax.reduce(errors / allowed, axis=None, initial=0))  # It skips 0 / 0.
    return float(errors.max()) / float(allowed) if allowed else INFINITE


def _between(got: Any, want: Any, arrays: Callable[[Any, Any], Gap]) -> Gap:
    """Look into sequences, maps and optionals."""
    if isinstance(got, dict) and isinstance(want, dict):
        if got.keys() != want.keys():
            return unlike("has other keys")
        got, want = np.array([got[key] for key in want]), np.array(list(want.values()))
        if is_float(want):  # Python widened them.
            got, want = got.astype(np.float32), want.astype(np.float32)
    if isinstance(got, list) and isinstance(want, list):
        if len(got) != len(want):
            return unlike(f"has {len(got)} items, not {len(want)}")
        gaps = [_between(*items, arrays) for items in zip(got, want)]
        worst = max(gaps, key=lambda gap: gap.excess, default=Gap())
        return worst._replace(abs_error=max((gap.abs_error for gap in gaps), default=0.0))
    if all(isinstance(value, (np.ndarray, np.generic)) for value in (got, want)):
        with np.errstate(all="ignore"):
            return arrays(np.asarray(got), np.asarray(want))
    return Gap() if got is want else unlike("is another kind of value")


class Tolerance(NamedTuple):
    """The user's tolerances, and the outputs' type, whose default holds for inner values too."""

    rtol: float | None = None
    atol: float | None = None
    dtype: str = "float32"

    def of_output(self, got: Any, want: Any, scaled: bool = True) -> Gap:
        """Judge each element. If `scaled`, the default `atol` follows the tensor's magnitude."""

        def arrays(got: Any, want: Any) -> Gap:
            names = (array.real.dtype.name for array in (got, want))
            rtol, atol = max(tolerances(name, self.rtol, self.atol) for name in names)

            def allow(sizes: Any, scale: float) -> Any:
                if sizes is None:
                    return atol + rtol * np.abs(want.astype(float)) if _is_integer(want) else 0
                if self.atol is not None or not scaled:
                    return atol + rtol * sizes
                # The median, because small scores may share a tensor with large coordinates.
                factor = scale if scale <= 1 else min(max(1, float(np.median(sizes))), scale)
                return atol * factor + rtol * sizes

            return _between_arrays(got, want, allow, 0, False)

        return _between(got, want, arrays)

    def of_inner(self, got: Any, want: Any, floor: float = 0) -> Gap:
        """Judge by the tensor's magnitude, or by `floor` if that is larger."""
        rtol = tolerances(self.dtype, self.rtol)[0]

        def allow(sizes: Any, scale: float) -> float:
            return 0 if sizes is None else rtol * scale + (self.atol or 0)

        return _between(got, want, lambda x, y: _between_arrays(x, y, allow, floor, True))


def _is_integer(array: Any) -> bool:
    return array.dtype.kind in "iu"


def layout_of(value: Any) -> dict[str, Any]:
    """The `dtype` and `shape` of a Row."""
    if not isinstance(value, (np.ndarray, np.generic)):
        return {"dtype": None, "shape": None}
    dtype = "string" if value.dtype.kind in "OUS" else value.dtype.name
    return {"dtype": dtype, "shape": tuple(value.shape)}


def judge(
    actual: Mapping[str, Any],
    expected: Mapping[str, Any],
    rtol: float | None = None,
    atol: float | None = None,
) -> list[Row]:
    """A row for each expected output."""
    rows = []
    for name, want in expected.items():
        gap = unlike("is missing from B")
        if name in actual:
            gap = Tolerance(rtol, atol).of_output(actual[name], want)
        if gap.excess <= 1:
            gap = gap._replace(problem=None)
        rows.append(Row(name, **layout_of(want), **gap._asdict()))
    return rows
