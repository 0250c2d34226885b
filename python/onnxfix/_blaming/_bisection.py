"""The search for the step after which a model's outputs are wrong."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ._steps import Step

# Each try loads the model, so steps that cannot be judged are not searched one by one for ever.
_MOST_SKIPS = 12


def bisect(steps: Sequence[Step], is_bad: Callable[[Step], bool | None]) -> range:
    """The positions of the steps between the last good model and the first bad one.

    The last step is known to be bad. `is_bad` returns None for a model that it cannot judge.
    """
    good, bad = -1, len(steps) - 1
    untried = [position for position in range(bad) if steps[position].stop]
    skips = 0
    while untried and skips < _MOST_SKIPS:
        # A model that cannot be judged has neighbours like it, so the next try is far from it.
        position = untried.pop(int((0.5 + 0.618 * skips) % 1 * len(untried)))
        verdict = is_bad(steps[position])
        if verdict is None:
            skips += 1
        elif verdict:
            bad = position
        else:
            good = position
        untried = [position for position in untried if good < position < bad]
    return range(good + 1, bad + 1)
