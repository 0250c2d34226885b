"""Lists of names, in the form that csrc/api/words.h reads."""

from __future__ import annotations

from ._model import _encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def pack_words(names: Iterable[str]) -> bytes:
    """One name alone counts as a list of one."""
    is_list = hasattr(names, "__iter__") and not isinstance(names, (str, bytes))
    words: list[object] = list(names) if is_list else [names]
    packed = []
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"a value is named by a string, not by {type(word).__name__}")
        packed.append(_encode(word) + b"\0")
    return b"".join(packed)
