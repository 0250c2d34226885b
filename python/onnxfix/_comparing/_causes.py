"""What differs between the nodes of A and of B around a break."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._flow import CARRIERS, Flow, Region, Step
from ._measuring import Tolerance, is_float
from ._pairing import ROUNDING, severity


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _attributes(ours: Step, theirs: Step) -> Iterator[str]:
    got, want = ours.node.attributes, theirs.node.attributes
    for key in sorted({*got, *want}):
        values = got.get(key), want.get(key)
        is_plain = all(v is None or isinstance(v, (int, float, str, list, tuple)) for v in values)
        texts = [_shown(value) for value in values] if is_plain else ["", ""]
        if texts[0] != texts[1] and max(map(len, texts)) < 80:
            yield f"The attribute {key} is {texts[0]} in B, and {texts[1]} in A."


def _difference(got: Any, want: Any) -> str | None:
    if got is None or want is None:
        return None
    gap = Tolerance().of_inner(got, want)
    rounding = 0.0
    if got.dtype != want.dtype and is_float(got):
        rounding = max(ROUNDING.get(array.dtype.name, 0) for array in (got, want))
    if severity(gap) <= rounding:
        return None
    if got.size == want.size == 1:
        return f"is {_shown(np.ravel(got).tolist()[0])}, not {_shown(np.ravel(want).tolist()[0])}"
    return gap.problem or f"differs by up to {gap.abs_error:.3g} (relative {gap.rel_error:.2g})"


def causes(a: Flow, theirs: Region, b: Flow, ours: Region) -> tuple[list[str], list[str]]:
    """Return the names of B's weights that differ, and a sentence for each difference."""
    steps = [[s for s in region.steps if s.op not in CARRIERS] for region in (ours, theirs)]
    ops = [[step.op for step in side] for side in steps]
    if ops[0] != ops[1]:
        if not ops[1] and 0 < len(ops[0]) <= 4:
            return [], [f"B applies {', '.join(ops[0])} to this value, and A does not."]
        if not all(0 < len(side) <= 4 for side in ops):
            return [], []
        return [], [f"B has {', '.join(ops[0])} where A has {', '.join(ops[1])}."]

    weights: list[str] = []
    sentences: list[str] = []
    for step, twin in zip(*steps):
        sentences += _attributes(step, twin)
        (names, preparation), (others, expected) = b.weights(step), a.weights(twin)
        # A weight that was transposed or quantized beforehand differs, and rightly.
        is_alike = preparation - {"", "Constant", "Cast"} == expected - {"", "Constant", "Cast"}
        for name, other in zip(names, others) if is_alike and len(names) == len(others) else ():
            difference = _difference(b.graph.value(name).constant, a.graph.value(other).constant)
            if difference:
                weights.append(name)
                sentences.append(f"B's weight '{name}' {difference}.")
    return weights, sentences
