"""How many bytes a value will take, judged before it is computed."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


@lru_cache(maxsize=1024)
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _evaluate(tree: Any, sizes: Mapping[str, int]) -> int:
    if isinstance(tree, ast.BinOp):
        return _OPERATORS[type(tree.op)](_evaluate(tree.left, sizes), _evaluate(tree.right, sizes))
    if isinstance(tree, ast.UnaryOp):
        return -_evaluate(tree.operand, sizes)
    if isinstance(tree, ast.Call):
        choose = min if getattr(tree.func, "id", "") == "min" else max
        return choose(_evaluate(argument, sizes) for argument in tree.args)
    return sizes[tree.id] if isinstance(tree, ast.Name) else int(tree.value)


def _extent(dim: int | str | None, sizes: Mapping[str, int]) -> int | None:
    if not isinstance(dim, str):
        return dim
    try:
        return sizes[dim] if dim in sizes else _evaluate(_parse(dim), sizes)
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
