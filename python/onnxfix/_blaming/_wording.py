"""What validation tells the user."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._comparing import Comparison, Divergence, Row
from ._job import Phrases
from ._steps import Step

_MOST_NAMED = 3
_STAGES = {
    "read": "shape inference",
    "simplify": "simplification",
    "convert": "opset conversion",
    "adapt": "rewriting for the target",
    "write": "shape inference",
}


def agreement(comparison: Comparison, inputs: Sequence[str]) -> str:
    random = set(comparison._random)
    compared = len({row.name for row in comparison.outputs} - random)
    outputs = f"{compared:,} output{'' if compared == 1 else 's'}"
    runs = (
        tuple(f"{name}{list(shape)}" for name, shape in shapes.items() if name in inputs)
        for shapes in comparison.input_shapes
    )
    first, *others = dict.fromkeys(runs)
    parts = [
        f"validated {outputs} on {', '.join(first) or 'no inputs'}",
        f"largest error {comparison.max_error:.2g}",
    ]
    if random:
        parts.append(left_out(random))
    if comparison._blank:
        parts.append(f"empty or all NaN, so hardly tested: {_some_of(comparison._blank, ', ')}")
    if others:
        parts.append(f"also on {' and on '.join(_some_of(run, ', ') for run in others)}")
    return "; ".join(parts)


def left_out(random: Iterable[str]) -> str:
    return f"random, so not compared: {', '.join(sorted(random))}"


def differences(outputs: Sequence[Row]) -> str:
    differing = [f"output '{row.name}' {_difference(row)}" for row in outputs if row.differs]
    return _some_of(differing, "; ")


def _difference(row: Row) -> str:
    if row.problem:
        return row.problem.replace("A's", "the original's")
    return f"differs by up to {row.abs_error:.3g}"


def _some_of(items: Sequence[str], separator: str) -> str:
    rest = [f"and {len(items) - _MOST_NAMED:,} more"] if len(items) > _MOST_NAMED else []
    return separator.join([*items[:_MOST_NAMED], *rest])


def _place(subject: Step | Row) -> str:
    details = [subject.op, subject.module and f"in {subject.module}", subject.source]
    return f"node '{subject.node}' ({', '.join(filter(None, details))})"


def _step(step: Step) -> str:
    return f"{step.changes} ({_STAGES[step.stage]})" + (f" at {_place(step)}" if step.op else "")


def _one_for_each_node(steps: Sequence[Step]) -> list[Step]:
    """Later steps at a node work on the parts that the first one made of it."""
    firsts: dict[object, Step] = {}
    for step in steps:
        firsts.setdefault((step.stage, step.node or step.changes, step.value), step)
    return list(firsts.values())


def explanation(suspects: Sequence[Step], first: Divergence | None, say: Phrases) -> list[str]:
    is_drift = first is not None and first.kind == "drift"
    heading = "past the tolerance after" if is_drift else "at fault"
    named = [_step(step) for step in _one_for_each_node(suspects)]
    lines = [f"{heading}: {'one of ' if len(named) > 1 else ''}{_some_of(named, '; ')}"]
    if first is not None and first.kind != "failure":
        place = f" from {_place(first)}" if first.op else ""
        lines.append(f"first value to diverge: '{first.name}'{place}, which {_difference(first)}")
    if is_drift:
        lines.append(
            "each node agrees when it is given the original's values, so this is rounding that the"
            " model amplifies, rather than a wrong rewrite"
        )
        lines.append(f"to judge it on real inputs: {say.compare}")
        lines.append(f"to accept it: {say.no_validate}")
    remedy = _remedy(suspects, say)
    if remedy:
        lines.append(f"to avoid it: {remedy}")
    if not is_drift:
        lines.append(f"for a bug report: {say.repro}")
    return lines


def _remedy(suspects: Sequence[Step], say: Phrases) -> str | None:
    stages = {step.stage for step in suspects}
    # That one is a repair, which is made in any case.
    if stages == {"simplify"} and not any("pin-resize" in step.changes for step in suspects):
        return say.no_simplify
    if stages == {"convert"}:
        return "choose an opset nearer to the model's own"
    if stages == {"adapt"}:
        return "replace the node in the model, or declare a plugin for it in a target file"
    return None
