"""A comparison in sentences."""

from __future__ import annotations

from typing import Any

from ._results import Comparison, Divergence, Row
from ._runner import quoted

_HEADINGS = {"break": "First break", "drift": "Drift passes the tolerance", "failure": "B fails"}


def error_of(row: Row) -> str:
    return row.problem or f"differs by up to {row.abs_error:.3g} (relative {row.rel_error:.2g})"


def _input(name: str, value: Any) -> str:
    """A single bool or count is more likely to matter by its value than by its shape."""
    if getattr(value, "size", 0) == 1 and value.dtype.kind in "biu":
        return f"{name} = {value.item()}"
    return f"{name} {list(getattr(value, 'shape', ()))}"


def _about(first: Divergence) -> list[str]:
    places = [f"module {first.module}" if first.module else None, first.source]
    where = f" ({', '.join(filter(None, places))})" if any(places) else ""
    sentences = [f"{_HEADINGS[first.kind]} at {first.op} '{first.node}'{where}."]
    if first.kind == "failure":
        sentences.append(f"Computing '{first.name}': {first.problem}")
    else:
        alias = f" ('{first.name_in_b}' in B)" if first.name_in_b != first.name else ""
        sentences.append(f"Its value '{first.name}'{alias} {error_of(first)}.")
    if len(first.nodes) > 1 and first.kind != "drift":
        start = quoted(first.after, 3) or "the start"
        sentences.append(
            f"The fault lies between {start} and '{first.name}',"
            f" in B's nodes {quoted(first.nodes, 4)}."
        )
    return sentences


def summarize(result: Comparison, details: list[str], differing_runs: list[int]) -> list[str]:
    count = len(result.input_shapes)
    runs = f"{count} set{'s' * (count != 1)} of inputs"
    both = f"{result.a} and {result.b}"
    if result.matches:
        return [f"{both} match on {runs}; the largest error is {result.max_error:.3g}."]
    sentences = [f"{both} differ on {len(differing_runs)} of {runs}."]
    if len(differing_runs) < count:
        inputs = (_input(*feed) for feed in list(result._feeds.items())[:4])
        sentences.append(f"They differ with {', '.join(inputs)}.")
    wrong = [row for row in result.outputs if row.differs]
    sentences += [f"Output '{row.name}' {error_of(row)}." for row in wrong[:3]]
    if len(wrong) > 3:
        sentences.append(f"{len(wrong) - 3} more of the outputs differ.")
    return [*sentences, *(_about(result.first) if result.first else []), *details]
