"""A comparison in sentences."""

from __future__ import annotations

from ._results import Comparison, Divergence, Row
from ._runner import quoted

_HEADINGS = {"break": "First break", "drift": "Drift passes the tolerance", "failure": "B fails"}


def error_of(row: Row) -> str:
    return row.problem or f"differs by up to {row.abs_error:.3g} (relative {row.rel_error:.2g})"


def _shapes(shapes: dict[str, tuple[int, ...]]) -> str:
    return ", ".join(f"{name} {list(shape)}" for name, shape in list(shapes.items())[:4])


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
        run = result.first.run if result.first else differing_runs[0]
        sentences.append(f"They differ with {_shapes(result.input_shapes[run])}.")
    wrong = [row for row in result.outputs if row.differs]
    sentences += [f"Output '{row.name}' {error_of(row)}." for row in wrong[:3]]
    if len(wrong) > 3:
        sentences.append(f"{len(wrong) - 3} more of the outputs differ.")
    return [*sentences, *(_about(result.first) if result.first else []), *details]
