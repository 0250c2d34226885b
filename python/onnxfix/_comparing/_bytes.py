"""How many bytes a value will take, judged before it is computed."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from ._axes import _evaluate, _parse


def _extent(dim: int | str | None, sizes: Mapping[str, int]) -> int | None:
    if not isinstance(dim, str):
        return dim
    if dim in sizes:
        return sizes[dim]
    tree = _parse(dim)
    try:
        return None if tree is None else int(_evaluate(tree, sizes))
    except Exception:  # A dimension's name may be any text.
        return None


def bytes_of(value: Any, sizes: Mapping[str, int]) -> int | None:
    """The size of a graph's value, given the sizes of the inputs' named dimensions."""
    shape = value.shape
    extents = [None] if shape is None else [_extent(dim, sizes) for dim in shape]
    known = [extent for extent in extents if extent is not None and extent >= 0]
    if len(known) < len(extents):
        return None
    bits = re.search(r"\d+", value.dtype or "32")
    return math.prod(known) * (int(bits.group()) if bits else 8) // 8
