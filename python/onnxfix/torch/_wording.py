"""Put blockers into words."""

from __future__ import annotations


def printable(text: str) -> str:
    """Escape what a terminal would act on, line breaks included."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
