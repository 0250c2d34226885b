"""Which inputs and outputs of two models belong together."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .._errors import ValidationError
from .._model import Model
from .._report import ValueInfo
from ._arrays import BadArrays, numpy_type, read_npz
from ._runner import quoted
from ._side import Values, converted


def _names_in(given: Any) -> set[str]:
    """The names in the first of the user's sets of inputs. Complaints are left to its reader."""
    first = next(iter(given), None) if isinstance(given, (list, tuple)) else given
    if isinstance(first, (str, os.PathLike)):
        with suppress(BadArrays):
            return set(read_npz(first))
    return set(first) if isinstance(first, Mapping) else set()


class Interface:
    """`inputs` and `outputs` map B's names to A's. `notes` tell how the interfaces differ."""

    def __init__(self, a: Model, b: Model, given: Any) -> None:
        self.notes: list[str] = []
        self._needed = b.inputs
        self._optional = [{row[0] for row in m._summary()["inputs"]} for m in (a, b)]
        named = _names_in(given) if self._optional[1] - self._optional[0] else set()
        is_named = any(name in named for name in self._optional[1] - self._optional[0])
        self.inputs = self._pair("input", a.inputs, b.inputs, by_position=not is_named)
        # Otherwise B's inputs are copies of A's, and must not be generated as well.
        self.b_has_own_inputs = all(name == other for name, other in self.inputs.items())
        self.outputs = self._pair("output", a.outputs, b.outputs)

    def _pair(
        self, kind: str, a: Sequence[ValueInfo], b: Sequence[ValueInfo], by_position: bool = True
    ) -> dict[str, str]:
        theirs, ours = ({info.name: info for info in side} for side in (a, b))
        pairs = {name: name for name in ours if name in theirs}
        spare = [name for name in ours if name not in pairs]
        unmatched = [name for name in theirs if name not in pairs]
        fits = len(spare) == len(unmatched) or (kind == "output" and not pairs)
        if spare and fits and by_position:
            pairs.update(zip(spare, unmatched))
            count = min(len(spare), len(unmatched))
            self.notes.append(
                f"By position, B's {kind} {quoted(spare[:count])}"
                f" stands for A's {quoted(unmatched[:count])}."
            )
            spare, unmatched = spare[count:], unmatched[count:]
        if spare:
            self.notes.append(f"Only B has the {kind} {quoted(spare)}.")
        if unmatched:
            self.notes.append(f"Only A has the {kind} {quoted(unmatched)}.")
        for name, other in pairs.items():
            got, want = ours[name].dtype, theirs[other].dtype
            if got and want and got != want:
                self.notes.append(f"The {kind} '{other}' is {want} in A and {got} in B.")
        return pairs

    def for_a(self, feeds: Values) -> Values:
        return {name: value for name, value in feeds.items() if name in self._optional[0]}

    def for_b(self, feeds: Values, label: str) -> Values:
        result = {name: value for name, value in feeds.items() if name in self._optional[1]}
        for name, dtype, _ in self._needed:
            source = name if name in feeds else self.inputs.get(name)
            if source not in feeds:
                raise ValidationError(
                    f"{label} needs the input '{name}', which A does not have; give it in an .npz"
                )
            value = feeds[source]
            result[name] = converted(value, numpy_type(dtype, name)) if dtype else value
        return result

    def fixed_pairs(self, a_feeds: Values, b_feeds: Values) -> dict[str, str]:
        shared = {name: name for name in b_feeds if name in a_feeds}
        return {**shared, **self.inputs, **self.outputs}
