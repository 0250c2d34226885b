"""Text and numbers for the page. Whatever comes from a model passes through `text`."""

from __future__ import annotations

import html
import math


def text(value: object, limit: int = 240) -> str:
    """Escaped, with control and invisible characters spelled out, and a long middle left out."""
    shown = str(value)
    if len(shown) > limit:
        kept = limit // 2
        shown = f"{shown[:kept]}…({len(shown) - 2 * kept:,} more)…{shown[-kept:]}"
    return html.escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown))


def code(value: object) -> str:
    return f"<code>{text(value)}</code>"


def number(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    return "∞" if math.isinf(value) else f"{value:.3g}".replace("e+0", "e+").replace("e-0", "e-")


def multiple(excess: float) -> str:
    if number(excess) == "1":
        return "just over the tolerance" if excess > 1 else "just within the tolerance"
    return f"{number(excess)} times the tolerance"
