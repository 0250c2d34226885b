"""Decide whether two sets of outputs differ by more than the eager model differs from itself."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onnxfix import _validation
from onnxfix._validation import Comparison
from onnxfix.torch._validating._eager import Eager, Inputs, Output, Refused, Result
from onnxfix.torch._validating._rounding import Rounding

# An error may be this many times what other rounding did to the element.
_MARGIN = 4
# A choice among few, such as a sampled token, often comes out the same again.
_MOST_RESEEDS = 12


@dataclasses.dataclass
class Agreement:
    """Compares the outputs of one export, and remembers which of them are random."""

    eager: Eager
    rtol: float | None
    atol: float | None
    # Types that the runtime computes as float32.
    as_float32: frozenset[str] = frozenset()
    random: set[int] = dataclasses.field(default_factory=set)
    _randomly_shaped: set[int] = dataclasses.field(default_factory=set)

    def compare(
        self, actual: Sequence[tuple[str, NDArray[Any]]], expected: Result, inputs: Inputs
    ) -> Comparison:
        got = [values for _, values in actual]
        wanted = self._matched(expected, got)
        if len(wanted) != len(got):
            return Comparison(float("inf"), [f"there are {len(got)} outputs, not {len(wanted)}"])
        pairs = {i: _Pair(got[i], want, *self._tolerances(want)) for i, want in enumerate(wanted)}
        if self._suspects(pairs):
            self._find_random(pairs, expected, inputs)
        for rounding in Rounding.runs():
            suspects = self._suspects(pairs)
            if not suspects:
                break
            with contextlib.suppress(Refused):
                others = self._matched(self.eager.run(inputs, rounding), got)
                for i in suspects if len(others) == len(got) else ():
                    pairs[i].widen(others[i].values, self.rtol is None and self.atol is None)

        problems = [f"output '{actual[i][0]}' {pairs[i].problem}" for i in self._suspects(pairs)]
        errors = [pair.error for i, pair in pairs.items() if i not in self.random]
        return Comparison(max(errors, default=0.0), problems)

    def _suspects(self, pairs: dict[int, _Pair]) -> list[int]:
        return [
            i
            for i, pair in pairs.items()
            if pair.problem
            and i not in self._randomly_shaped
            and (i not in self.random or pair.has_other_layout)
        ]

    def _matched(self, result: Result, got: Sequence[NDArray[Any]]) -> list[Output]:
        outputs = _without_constants(result.outputs, got)
        if len(outputs) != len(got):
            return outputs
        return [
            Output(output.values.astype(like.dtype), output.dtype or like.dtype.name)
            if output.dtype is None or (output.dtype in self.as_float32 and like.dtype == "float32")
            else output
            for output, like in zip(outputs, got)
        ]

    def _tolerances(self, want: Output) -> tuple[float, float]:
        is_narrowed = want.dtype == "float64" and want.dtype in self.as_float32
        dtype = "float32" if is_narrowed else str(want.dtype)
        rtol, atol = _validation.tolerances(dtype, self.rtol, self.atol)
        if self.atol is None and want.values.dtype.kind == "f":
            # A fixed atol would pass anything for an output that is small throughout.
            peak = float(np.abs(want.values[np.isfinite(want.values)]).max(initial=0))
            if peak:
                floor = float(np.finfo(want.values.dtype).tiny)  # Precision runs out here.
                atol = min(atol, max(peak * _validation.tolerances(dtype)[0], floor))
        return rtol, atol

    def _find_random(self, pairs: dict[int, _Pair], expected: Result, inputs: Inputs) -> None:
        """Even a model that leaves the global generators alone may have one of its own."""
        got = [pair.got for pair in pairs.values()]
        for seed in range(1, 1 + (_MOST_RESEEDS if expected.draws_random_numbers else 1)):
            with contextlib.suppress(Refused):
                others = self._matched(self.eager.run(inputs, seed=seed), got)
                for (i, pair), other in zip(pairs.items(), others):
                    if other.values.shape != pair.want.shape:
                        self._randomly_shaped.add(i)
                    if _Pair(other.values, Output(pair.want, None), pair.rtol, pair.atol).problem:
                        self.random.add(i)
            if not self._suspects(pairs):
                return


def _without_constants(outputs: list[Output], got: Sequence[NDArray[Any]]) -> list[Output]:
    """A Python number is an output if it was a tensor or a symbol while the model was traced."""
    constants = len(outputs) - len(got)
    numbers = sum(output.dtype is None for output in outputs)
    kept: list[Output] = []
    for output in outputs:
        if output.dtype is None:
            is_next = len(kept) < len(got) and np.array_equal(got[len(kept)], output.values)
            is_constant = constants >= numbers or (constants > 0 and not is_next)
            numbers -= 1
            if is_constant:
                constants -= 1
                continue
        kept.append(output)
    return kept


class _Pair:
    """An output and what it should be. ``problem`` says how they differ, for as long as they do."""

    def __init__(self, got: NDArray[Any], want: Output, rtol: float, atol: float) -> None:
        self.got, self.want, self.rtol, self.atol = got, want.values, rtol, atol
        self._dtype = str(want.dtype)
        self.error = float("inf")
        self.problem = _validation.layout_problem(got, self.want)
        self.has_other_layout = self.problem is not None
        if not self.has_other_layout:
            errors = _validation.distances(got, self.want)
            wrong = errors > _validation.allowance(self.want, rtol, atol)
            self.error = float(errors.max(initial=0))
            if wrong.any():
                self.problem = _validation.describe(errors, wrong, rtol, atol)
                self._errors, self._wrong, self._spread = errors, wrong, np.zeros_like(errors)

    def _turnover(self, values: NDArray[Any]) -> int:
        """Count the elements that have come or gone, wherever they stand."""
        count = abs(values.size - self.want.size)
        for some, others in ((values, self.want), (self.want, values)):
            if not others.size:
                return count
            sought, pool = some.ravel().astype(float), np.sort(others, None).astype(float)
            allowed = _validation.allowance(sought, self.rtol, self.atol)
            found = pool.searchsorted(sought + allowed, "right") > pool.searchsorted(
                sought - allowed
            )
            count += int((~found).sum())
        return count

    def widen(self, other: NDArray[Any], excuses_drift: bool) -> None:
        """Take into account what the model gave with other rounding."""
        if other.shape != self.want.shape:  # A selection with a candidate at its threshold.
            is_alike = (self.got.dtype, self.got.ndim) == (self.want.dtype, self.want.ndim)
            if is_alike and self._turnover(self.got) <= _MARGIN * self._turnover(other):
                self.problem = None
            return
        if self.has_other_layout:
            return
        self._spread = spread = np.maximum(self._spread, _validation.distances(other, self.want))
        if not excuses_drift:
            # The user's tolerances hold, except where the model jumps.
            usual = _validation.allowance(self.want, *_validation.tolerances(self._dtype))
            spread = np.where(spread > usual, spread, 0)
        elif self.want.dtype.kind == "f" and np.isfinite(typical := np.median(spread)):
            spread = spread + typical  # A few runs may happen to leave one element in place.
        allowed = _validation.allowance(self.want, self.rtol, self.atol) + _MARGIN * spread
        left = int((self._errors > allowed).sum())
        # Where many elements lie on an edge, the runs so far will have missed a few of them.
        if left * 20 <= int(self._wrong.sum()) - left:
            self.problem = None
