"""Taking random operators out of two models, so that the rest can be compared."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from .._errors import ValidationError
from ._flow import Flow, Step, is_random
from ._runner import quoted
from ._side import Side, Values, converted, only

RANDOM_WORDS = ("Random", "Bernoulli", "Multinomial", "Dropout")


class OnlyRandomError(ValidationError):
    """Every output is random, so none can be compared."""

    def __init__(self, message: str, outputs: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.outputs = list(outputs)


class Draws(NamedTuple):
    """Each model's random nodes, in graph order."""

    a: list[Step]
    b: list[Step]
    affected: list[str]  # A's outputs that depend on them

    @property
    def correspond(self) -> bool:
        kinds = [[(step.op, len(step.outputs)) for step in side] for side in (self.a, self.b)]
        return kinds[0] == kinds[1]

    def note(self) -> str:
        steps = self.a or self.b
        names = f"{', '.join(sorted({s.op for s in steps}))} ({quoted([s.label for s in steps])})"
        if self.correspond:
            return f"{names} is random, so both models were given the same numbers in its place."
        return f"{quoted(self.affected)} depends on the random {names}, and was not compared."


def find_draws(a: Side, b: Side, a_feeds: Values, b_feeds: Values) -> Draws:
    flows = Flow(a.model, a_feeds), Flow(b.model, b_feeds)
    ours, theirs = ([step for step in flow.steps if is_random(step.node)] for flow in flows)
    affected = {name for step in ours for name in step.outputs}
    for step in flows[0].steps:
        if not affected.isdisjoint(step.inputs):
            affected.update(step.outputs)
    return Draws(ours, theirs, [name for name in flows[0].outputs if name in affected])


def without_draws(
    draws: Draws, a: Side, b: Side, runs: list[tuple[Values, Values]]
) -> tuple[Side, Side, dict[str, str], dict[str, str]]:
    """Make the random values inputs, and add A's draws to `runs`.

    What the random nodes read becomes an output, or a fault before them would go unseen. Return
    the new sides, and the pairs of their new inputs and of their new outputs.
    """
    drawn: dict[str, str] = {}
    read: dict[str, str] = {}
    for theirs, ours in zip(draws.a, draws.b):
        drawn.update(zip(ours.outputs, theirs.outputs))
        if not ours.op.endswith("Like") and len(ours.inputs) == len(theirs.inputs):
            read.update(zip(ours.inputs, theirs.inputs))
    read = {n: other for n, other in read.items() if n not in runs[0][1] and n not in drawn}
    for a_feeds, b_feeds in runs:
        values = a.run_part(a_feeds, list(drawn.values()))
        a_feeds.update(only(values, drawn.values()))
        for name, other in drawn.items():
            b_feeds[name] = converted(values[other], b.model.graph.value(name).dtype or "float32")

    sides = []
    for letter, side, feeds, extra in zip("ab", (a, b), runs[0], (read.values(), read)):
        path = os.path.join(side.folder, f"steady-{letter}.onnx")
        outputs = dict.fromkeys([*(info.name for info in side.model.outputs), *extra])
        side.write_part(path, feeds, list(outputs), pin_sizes=False)
        sides.append(Side(side.label, path, side.runner, side.folder, side.memory))
    return sides[0], sides[1], drawn, read
