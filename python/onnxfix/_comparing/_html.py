"""A comparison as one page, which loads nothing and runs no script."""

from __future__ import annotations

import base64
import hashlib
import heapq
from collections.abc import Iterable, Iterator, Sequence

from ._markup import code, multiple, number, text
from ._plot import plot, severity
from ._results import Comparison, Divergence, Row

_WORST_VALUES, _MOST_OUTPUTS, _MOST_NAMES = 25, 200, 12
_SENTENCE = 1200
_KINDS = {
    "break": "a sudden break",
    "drift": "slow drift",
    "failure": "B cannot run it",
}
_STYLE = """
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #59636e; --line: #d8dee4;
  --panel: #f4f6f8; --within: #0b69c7; --over: #c4320a; --good: #17753a; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151a; --ink: #e4e9ef; --faint: #9ba6b2; --line: #323a44; --panel: #1b2129;
    --within: #62aeff; --over: #ff8a65; --good: #56cf7d; }
}
body { max-width: 72rem; margin: 0 auto; padding: 1.5rem 1rem 3rem; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { margin: 0 0 .75rem; font-size: 1.6rem; color: var(--over); }
h1.match { color: var(--good); }
h2 { margin: 2rem 0 .5rem; font-size: 1.1rem; }
p { margin: .1rem 0; }
code { font: .87em ui-monospace, monospace; unicode-bidi: isolate; }
small, dt, th, figcaption, .note { color: var(--faint); }
small { display: block; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .2rem 1.25rem;
  margin: .5rem 0 .75rem; padding: .75rem 1rem; background: var(--panel); border-radius: 6px; }
dd { margin: 0; }
figure { margin: 0; }
figcaption { margin-top: .5rem; font-size: .87rem; }
.plot { padding: 0 .75rem 0 4.25rem; }
svg { display: block; overflow: visible; font-size: 12px; }
text { fill: var(--faint); }
text.first { fill: var(--ink); font-weight: 600; }
line { stroke: var(--line); }
line.tick { stroke: var(--faint); }
line.limit { stroke: var(--over); stroke-dasharray: 6 4; }
line.first { stroke: var(--ink); }
line.range { stroke: var(--faint); opacity: .45; }
.lane { fill: var(--panel); }
.column { fill: var(--ink); fill-opacity: 0; }
g:hover .column { fill-opacity: .15; }
circle { fill: var(--within); }
circle.over, circle.unbounded { fill: var(--over); }
.table { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .93rem; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; }
th { font-weight: 500; white-space: nowrap; }
.values td:nth-child(-n+2) { min-width: 10rem; }
.values td:nth-child(3) { min-width: 10rem; }
.values tr > :nth-child(n+4) { text-align: right; white-space: nowrap;
  font-variant-numeric: tabular-nums; }
tr.differs td:last-child, strong { color: var(--over); font-weight: 600; }
strong { display: block; }
@media (max-width: 44rem) {
  .values tr > :is(:nth-child(3), :nth-child(5)) { display: none; }
  .values td:nth-child(-n+2) { min-width: 5rem; }
  th, td { padding: .35rem .3rem; }
}
"""
_DIGEST = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_POLICY = f"default-src 'none'; style-src 'sha256-{_DIGEST}'; base-uri 'none'; form-action 'none'"


def _facts(facts: Iterable[tuple[str, str | None]]) -> str:
    items = "".join(f"<dt>{label}</dt><dd>{markup}</dd>" for label, markup in facts if markup)
    return f"<dl>{items}</dl>"


def _names(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(map(code, names[:_MOST_NAMES])) + rest


def _type(row: Row) -> str:
    return text(f"{row.dtype or ''}{'' if row.shape is None else list(row.shape)}")


def _verdict(comparison: Comparison) -> Iterator[str]:
    yield (
        '<h1 class="match">Outputs match</h1>' if comparison.matches else "<h1>Outputs differ</h1>"
    )
    given = {"rtol": comparison.rtol, "atol": comparison.atol}
    tolerance = ", ".join(f"{key} {size:g}" for key, size in given.items() if size is not None)
    yield _facts(
        [
            ("A", None if comparison.a == "A" else code(comparison.a)),
            ("B", None if comparison.b == "B" else code(comparison.b)),
            ("Runtime", " and ".join(map(text, dict.fromkeys(comparison.runtimes)))),
            ("Tolerance", tolerance or "the default for each type"),
        ]
    )
    yield from (f"<p>{text(line, _SENTENCE)}</p>" for line in comparison.summary)
    yield from (f'<p class="note">Note: {text(note, _SENTENCE)}</p>' for note in comparison.notes)


def _divergence(first: Divergence) -> Iterator[str]:
    error = f"{number(first.abs_error)}, which is {multiple(first.excess)}"
    yield f"<h2>First divergence: {_KINDS.get(first.kind) or text(first.kind)}</h2>"
    yield _facts(
        [
            ("Value", f"{code(first.name)} {_type(first)}"),
            ("In B", code(first.name_in_b) if first.name_in_b not in (None, first.name) else None),
            ("Node", first.node and f"{code(first.node)} ({text(first.op)})"),
            ("Module", first.module and code(first.module)),
            ("Source", first.source and code(first.source)),
            ("Problem", text(first.problem, _SENTENCE)) if first.problem else ("Error", error),
            ("Suspects", _names(first.nodes) if first.nodes != (first.node,) else None),
            ("Weights", _names(first.weights)),
            ("Most from", _names(first.contributors)),
        ]
    )


def _figure(comparison: Comparison) -> Iterator[str]:
    values = comparison.values
    yield "<h2>Error along the graph</h2>"
    if not values:
        yield '<p class="note">No values inside the graph were compared.</p>'
        return
    over, exact = sum(row.differs for row in values), sum(row.excess == 0 for row in values)
    yield (
        f'<figure><div class="plot">{plot(values, comparison.first)}</div><figcaption>'
        f"Values compared: {len(values):,}. Over the tolerance: {over:,}. Exact: {exact:,}. "
        "Each dot is a value's largest error as a multiple of its tolerance; point at it for "
        "details. Where values share a column, the dot is the worst and a line runs to the best. "
        "The top lane holds what no tolerance covers, such as NaN or a wrong shape."
        "</figcaption></figure>"
    )


def _table(kind: str, headings: Sequence[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join(rows)
    return (
        f'<div class="table"><table class="{kind}"><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def _value_row(row: Row) -> str:
    problem = f"<strong>{text(row.problem)}</strong>" if row.problem else ""
    file_and_line = (row.source or "").replace("\\", "/").rpartition("/")[2]
    places = ", ".join(text(place) for place in (row.module, file_and_line) if place)
    node = f"{text(row.op or '')} {code(row.node) if row.node else ''}"
    numbers = map(number, (row.abs_error, row.rel_error, row.excess))
    cells = [code(row.name) + problem, f"{node}<small>{places}</small>", _type(row), *numbers]
    start = '<tr class="differs">' if row.differs else "<tr>"
    return start + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _values(heading: str, rows: Sequence[Row], limit: int) -> Iterator[str]:
    if not rows:
        return
    headings = ("Value", "Node", "Type", "Error", "Relative", "&times; tolerance")
    yield f"<h2>{heading}</h2>"
    if len(rows) > limit:
        yield f'<p class="note">The worst {limit} of {len(rows):,}.</p>'
    yield _table("values", headings, map(_value_row, heapq.nlargest(limit, rows, key=severity)))


def _inputs(comparison: Comparison) -> Iterator[str]:
    runs = comparison.input_shapes
    names = dict.fromkeys(name for shapes in runs for name in shapes)
    if not names:
        return
    shown = comparison.first.run if comparison.first and len(runs) > 1 else None
    headings = [f"Run {i + 1}{' (diverges)' if i == shown else ''}" for i in range(len(runs))]
    rows = []
    for name in names:
        cells = [code(name), *(text(list(run[name])) if name in run else "" for run in runs)]
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    yield "<h2>Inputs</h2>"
    yield _table("inputs", ["Input", *headings], rows)


def render(comparison: Comparison) -> str:
    inexact = [row for row in comparison.values if row.excess != 0]
    return "\n".join(
        [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>onnxfix: {text(comparison.a, 60)} against {text(comparison.b, 60)}</title>",
            f"<style>{_STYLE}</style></head><body>",
            *_verdict(comparison),
            *(_divergence(comparison.first) if comparison.first else ()),
            *_figure(comparison),
            *_values("Outputs", comparison.outputs, _MOST_OUTPUTS),
            *_values("Worst values", inexact, _WORST_VALUES),
            *_inputs(comparison),
            "</body></html>\n",
        ]
    )
