"""Choices between numbers that are equal but for rounding."""

from __future__ import annotations

import numpy as np

from ._pairing import ROUNDING, Pairing, severity

# For each operator, the default axis and the output that holds the indices.
CHOOSERS = {"ArgMax": (0, 0), "ArgMin": (0, 0), "TopK": (-1, 1)}


def is_tie(pairing: Pairing, name: str) -> bool:
    """Whether B's indices `name` choose numbers that are as good as the ones A chose."""
    a, b, other = pairing.a, pairing.b, pairing.counterpart[name]
    step, twin = a.flow.producer.get(other), b.flow.producer.get(name)
    if not step or not twin or step.op != twin.op or step.op not in CHOOSERS:
        return False
    axis, slot = CHOOSERS[step.op]
    settings, indices = step.node.attributes, step.node.outputs[slot]
    rules = [each.node.attributes.get("select_last_index", 0) for each in (step, twin)]
    if indices is None or indices.name != other or rules[0] != rules[1] or not step.inputs:
        return False
    if step.inputs[0] not in a.values.types:
        return False
    scores, got, want = a.values[step.inputs[0]], b.values[name], a.values[other]
    inherited = pairing.gaps.get(twin.inputs[0]) if twin.inputs else None
    if got.shape != want.shape or inherited is None or inherited.excess > 1:
        return False
    axis = settings.get("axis", axis)
    if got.ndim < scores.ndim:
        got, want = np.expand_dims(got, axis), np.expand_dims(want, axis)
    repeats = (np.diff(np.sort(got, axis), axis=axis) == 0).any()
    if repeats or got.min() < 0 or got.max() >= scores.shape[axis]:
        return False
    chosen, best = (np.take_along_axis(scores, at, axis) for at in (got, want))
    apart = pairing.tolerance.of_inner(chosen, best, a.values.scales[step.inputs[0]])
    # The two candidates' errors may point in opposite directions.
    return severity(apart) <= 2 * inherited.rel_error + ROUNDING["float32"] / 10
