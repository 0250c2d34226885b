"""What differs between the nodes of A and of B around a break."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

import numpy as np

from .._graph import Graph, Node
from ._flow import Region, Step
from ._measuring import Tolerance, is_float
from ._pairing import ROUNDING, Pairing, severity
from ._runner import quoted
from ._side import FAILURES, Trace

_MOST_IN_BODIES = 3
_MOST_OPERATORS = 4


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return f"{value:g}" if isinstance(value, float) else repr(value)


def _attributes(ours: Node, theirs: Node, owner: str = "") -> Iterator[str]:
    got, want = ours.attributes, theirs.attributes
    for key in sorted({*got, *want}):
        values = got.get(key), want.get(key)
        is_plain = all(v is None or isinstance(v, (int, float, str, list, tuple)) for v in values)
        texts = [_shown(value) for value in values] if is_plain else ["", ""]
        if texts[0] != texts[1] and max(map(len, texts)) < 80:
            yield f"The attribute {key}{owner} is {texts[0]} in B, and {texts[1]} in A."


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


def _operators(ours: Sequence[str], theirs: Sequence[str], place: str = "") -> list[str]:
    if max(len(ours), len(theirs)) > _MOST_OPERATORS:
        return []
    if not theirs:
        return [f"B applies {', '.join(ours)}{place or ' to this value'}, and A does not."]
    if not ours:
        return [f"A applies {', '.join(theirs)}{place}, and B does not."]
    return [f"B has {', '.join(ours)} where A has {', '.join(theirs)}{place}."]


def _in_bodies(ours: Node, theirs: Node) -> Iterator[str]:
    """No value in a subgraph is seen, but the two texts can be compared."""
    for key, body in ours.attributes.items() if ours.subgraphs else ():
        twin = theirs.attributes.get(key)
        if isinstance(body, Graph) and isinstance(twin, Graph):
            yield from _in_body(body, twin, f" in the {key} of '{theirs.name}'")


def _in_body(ours: Graph, theirs: Graph, place: str) -> Iterator[str]:
    nodes = [[node for node in graph.nodes if node.op != "Constant"] for graph in (ours, theirs)]
    got, want = ([node.op for node in side] for side in nodes)
    for change, start, end, first, last in SequenceMatcher(None, got, want).get_opcodes():
        if change != "equal":
            near = nodes[1][first] if first < last else nodes[0][start]
            yield from _operators(got[start:end], want[first:last], f" at '{near.name}'{place}")
            continue
        for node, twin in zip(nodes[0][start:end], nodes[1][first:last]):
            yield from _attributes(node, twin, f" of '{twin.name}'{place}")
            for value, other in zip(node.inputs, twin.inputs):
                if value and other and value.graph.owner:
                    difference = _difference(value.constant, other.constant)
                    if difference:
                        yield f"B's weight '{value.name}'{place} {difference}."
            yield from _in_bodies(node, twin)


def _wiring(pairing: Pairing, ours: Step, theirs: Step) -> Iterator[str]:
    got = [pairing.counterpart.get(name) for name in ours.inputs]
    is_known = None not in got and pairing.taken.issuperset(theirs.inputs)
    if is_known and got and theirs.inputs and tuple(got) != theirs.inputs:
        yield f"B's {ours.op} reads {quoted(got)}, and A's reads {quoted(theirs.inputs)}."


def _computed(trace: Trace, name: str) -> Any:
    stored = trace.flow.graph.value(name).constant
    try:
        return trace.side.run_part({}, [name])[name] if stored is None else stored
    except FAILURES:
        return None


def _computed_constants(pairing: Pairing, ours: Step, theirs: Step) -> Iterator[str]:
    """A node that no input reaches is not traced, so its fault shows at the first that uses it."""
    for name, other in zip(ours.constants, theirs.constants):
        values = pairing.b.flow.graph.value(name), pairing.a.flow.graph.value(other)
        if any(value.producer and not value.is_constant for value in values):
            got, want = _computed(pairing.b, name), _computed(pairing.a, other)
            are_alike = isinstance(got, np.ndarray) and got.shape == getattr(want, "shape", None)
            difference = _difference(got, want) if are_alike else None
            if difference:
                yield f"B's operand '{name}', which is computed from constants, {difference}."


def _weights(pairing: Pairing, ours: Step, theirs: Step) -> Iterator[tuple[str, str]]:
    a, b = pairing.a.flow, pairing.b.flow
    (names, preparation), (others, expected) = b.weights(ours), a.weights(theirs)
    # A weight that was transposed or quantized beforehand differs, and rightly.
    is_alike = preparation - {"", "Constant", "Cast"} == expected - {"", "Constant", "Cast"}
    for name, other in zip(names, others) if is_alike and len(names) == len(others) else ():
        difference = _difference(b.graph.value(name).constant, a.graph.value(other).constant)
        if difference:
            yield name, f"B's weight '{name}' {difference}."


def causes(pairing: Pairing, theirs: Region, ours: Region) -> tuple[list[str], list[str]]:
    """Return the names of B's weights that differ, and a sentence for each difference."""
    steps = pairing.b.flow.essential(ours), pairing.a.flow.essential(theirs)
    ops = [[step.op for step in side] for side in steps]
    if ops[0] != ops[1]:
        return [], _operators(ops[0], ops[1])

    weights: list[str] = []
    sentences: list[str] = []
    for step, twin in zip(*steps):
        changed = dict(_weights(pairing, step, twin))
        weights += changed
        sentences += _attributes(step.node, twin.node)
        sentences += changed.values() or _computed_constants(pairing, step, twin)
        if step.node.subgraphs:
            sentences += islice(_in_bodies(step.node, twin.node), _MOST_IN_BODIES)
        else:
            sentences += _wiring(pairing, step, twin)
    return weights, sentences
