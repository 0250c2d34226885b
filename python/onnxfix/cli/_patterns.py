"""The path patterns of overrides. They are those of .gitignore, and the same on every system."""

from __future__ import annotations

from fnmatch import fnmatchcase
from unicodedata import normalize

from ._arguments import UsageError


def _parts(path: str) -> list[str]:
    # File systems disagree on letter case, and on how an accent is encoded.
    parts = normalize("NFC", path).lower().replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")]


class Pattern:
    def __init__(self, text: str) -> None:
        if text.startswith("!"):
            raise UsageError(f"'{text}': a path cannot be negated; add a later override for it")
        if "," in text.partition("{")[2].partition("}")[0]:
            raise UsageError(f"'{text}': braces are not expanded; list each path")
        is_anchored = "/" in text.replace("\\", "/").rstrip("/")
        self._parts = _parts(text) if is_anchored else ["**", *_parts(text)]

    def matches(self, path: str) -> bool:
        """Whether it names the file, or a folder above it."""
        names = _parts(path)
        ends = {0}  # how many names the parts so far can have matched
        for part in self._parts:
            if part == "**" and ends:
                ends = set(range(min(ends), len(names) + 1))
            else:
                ends = {
                    end + 1
                    for end in ends
                    if end < len(names) and (names[end] == part or fnmatchcase(names[end], part))
                }
        return bool(ends)
