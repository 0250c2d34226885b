"""The error along the graph, as SVG.

Positions across are percentages and those down are pixels, so the plot fits any screen while its
labels keep their size. Neighbouring values share a column, which bounds the size of the page.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from ._markup import multiple, number, text
from ._results import Row

_COLUMNS = 400
_MOST_TICKS = 8
# From the top: a lane for unbounded errors, the logarithmic scale, a lane for no error.
_UNBOUNDED, _TOP, _BOTTOM, _EXACT, _AXIS, _HEIGHT = 36, 62, 292, 318, 332, 372
_LANE = 20


def severity(row: Row) -> float:
    return math.inf if math.isnan(row.excess) else row.excess


class _Scale:
    """Whole decades, with the tolerance always among the ticks and never at the edge."""

    def __init__(self, rows: Sequence[Row], last: int) -> None:
        powers = [math.log10(row.excess) for row in rows if 0 < row.excess < math.inf]
        low, high = math.floor(min([-1.0, *powers])), math.ceil(max([1.0, *powers]))
        self.step = math.ceil((high - low) / _MOST_TICKS)
        self.low, self.high = low - low % self.step, high + -high % self.step
        self.last = last

    def x(self, position: float) -> float:
        return 100 * (position + 0.5) / (self.last + 1)

    def y(self, power: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * (power - self.low) / (self.high - self.low):.1f}"


def _rule(kind: str, y: object) -> str:
    return f'<line class="{kind}" x2="100%" y1="{y}" y2="{y}"/>'


def _upright(kind: str, x: float, top: object, bottom: object) -> str:
    return f'<line class="{kind}" x1="{x:.2f}%" x2="{x:.2f}%" y1="{top}" y2="{bottom}"/>'


def _left_label(label: str, y: object) -> str:
    return f'<text x="-8" y="{y}" dy="4" text-anchor="end">{label}</text>'


def _axes(scale: _Scale) -> Iterator[str]:
    for label, y in (("∞ or NaN", _UNBOUNDED), ("exact", _EXACT)):
        yield f'<rect class="lane" y="{y - _LANE // 2}" width="100%" height="{_LANE}"/>'
        yield _left_label(label, y)
    for power in range(scale.low, scale.high + 1, scale.step):
        yield _rule("grid" if power else "limit", scale.y(power))
        label = f"{10.0**power:g}" if abs(power) <= 3 else f"1e{power}"
        yield _left_label(label if power else "tolerance", scale.y(power))
    step = next(m * 10**p for p in range(20) for m in (1, 2, 5) if m * 10**p * 6 > scale.last)
    for position in range(0, scale.last + 1, step):
        x = scale.x(position)
        yield _upright("tick", x, _AXIS - 4, _AXIS)
        yield f'<text x="{x:.2f}%" y="{_AXIS + 14}" text-anchor="middle">{position:,}</text>'
    yield f'<text x="50%" y="{_HEIGHT - 4}" text-anchor="middle">node, in the order of A</text>'


def _details(rows: list[Row]) -> str:
    worst = max(rows, key=severity)
    lines = [
        f"{text(worst.name, 80)} ({text(worst.op or 'no node', 40)}, node {worst.position:,})",
        worst.module and f"in {text(worst.module, 80)}",
        worst.problem and text(worst.problem, 120),
        f"error {number(worst.abs_error)}: {multiple(worst.excess)}",
        len(rows) > 1 and f"the worst of {len(rows):,} values here",
    ]
    return "\n".join(line for line in lines if line)


def _marks(rows: list[Row], scale: _Scale, radius: float) -> Iterator[str]:
    """A column shows each kind of result that it holds, so that none hides behind another."""
    x = scale.x(max(rows, key=severity).position)

    def dot(kind: str, y: object) -> str:
        return f'<circle class="{kind}" cx="{x:.2f}%" cy="{y}" r="{radius}"/>'

    powers = [math.log10(row.excess) for row in rows if 0 < row.excess < math.inf]
    if powers:
        if min(powers) < max(powers):
            yield _upright("range", x, scale.y(max(powers)), scale.y(min(powers)))
        yield dot("over" if max(powers) > 0 else "within", scale.y(max(powers)))
    if any(row.excess == 0 for row in rows):
        yield dot("exact", _EXACT)
    if any(severity(row) == math.inf for row in rows):
        yield dot("unbounded", _UNBOUNDED)


def _columns(rows: Sequence[Row], scale: _Scale) -> Iterator[str]:
    count = min(scale.last + 1, _COLUMNS)
    columns: dict[int, list[Row]] = {}
    for row in rows:
        columns.setdefault(max(row.position, 0) * count // (scale.last + 1), []).append(row)
    radius = 4 if len(columns) < 60 else 2.5
    for index, members in columns.items():
        place = f'x="{100 * index / count:.2f}%" width="{100 / count:.2f}%"'
        top = _UNBOUNDED - _LANE // 2
        yield (
            f'<g><title>{_details(members)}</title><rect class="column" {place} y="{top}" '
            f'height="{_AXIS - 4 - top}"/>{"".join(_marks(members, scale, radius))}</g>'
        )


def _first_divergence(first: Row, scale: _Scale) -> Iterator[str]:
    x = scale.x(first.position)
    anchor = "start" if x < 20 else "end" if x > 80 else "middle"
    yield _upright("first", x, 18, _AXIS - 4)
    yield f'<text class="first" x="{x:.2f}%" y="12" text-anchor="{anchor}">first divergence</text>'


def plot(rows: Sequence[Row], first: Row | None) -> str:
    scale = _Scale(rows, max(0, first.position if first else 0, *(row.position for row in rows)))
    label = "The error of each value along the graph, on a logarithmic scale"
    return "\n".join(
        [
            f'<svg width="100%" height="{_HEIGHT}" role="img" aria-label="{label}">',
            *_axes(scale),
            *(_first_divergence(first, scale) if first else ()),
            *_columns(rows, scale),
            "</svg>",
        ]
    )
