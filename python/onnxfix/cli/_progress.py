"""A line that shows how far long work has come, on a terminal only."""

from __future__ import annotations

import os
from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.1
_ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, stream: TextIO | None) -> None:
        # pre-commit lends a hook a terminal for the sake of colour, and shows its content later.
        is_live = os.environ.get("TERM") != "dumb" and "PRE_COMMIT" not in os.environ
        self.is_visible = self.wants_news = bool(stream and stream.isatty() and is_live)
        self._stream = stream
        self._due = monotonic() + _QUIET_SECONDS
        self._is_drawn = False

    def show(self, stage: str, done: int = 0, total: int = 0) -> None:
        if self.is_visible and monotonic() >= self._due:
            self._due = monotonic() + _REDRAW_SECONDS
            self._draw(f"{stage} {min(100 * done // total, 100)}%" if total else f"{stage}...")

    def clear(self) -> None:
        """Make way for other output."""
        if self._is_drawn:
            self._draw("")

    def _draw(self, text: str) -> None:
        self._is_drawn = bool(text)
        print(_ERASE_LINE + text, end="", file=self._stream, flush=True)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()
