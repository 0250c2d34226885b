"""Evaluate the dimension expressions that the tools write, in Python's notation or in SymPy's."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Callable

# Functions, and the operators of Python's syntax tree, by lower-case name. Those after "mod" are
# torch.export's.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "pow")},
    "mult": operator.mul,
    "div": operator.truediv,
    "usub": operator.neg,
    "min": min,
    "max": max,
    "floor": math.floor,
    "ceil": math.ceil,
    "ceiling": math.ceil,
    "mod": operator.mod,
    "pythonmod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "inttruediv": operator.truediv,
    "floattruediv": operator.truediv,
    "tofloat": Fraction,
    "trunctoint": math.trunc,
    "floortoint": math.floor,
    "ceiltoint": math.ceil,
}


class _UnknownError(Exception):
    pass


@functools.cache
def _parse(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _value(node: ast.expr, sizes: Mapping[str, int]) -> Fraction:
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return Fraction(str(node.value))
    if isinstance(node, ast.Name) and node.id in sizes:
        return Fraction(sizes[node.id])
    name, operands = "", []
    if isinstance(node, ast.BinOp):
        name, operands = type(node.op).__name__, [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        name, operands = type(node.op).__name__, [node.operand]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        name, operands = node.func.id, node.args
    function = _FUNCTIONS.get(name.lower())
    if function is None:
        raise _UnknownError
    return Fraction(function(*(_value(operand, sizes) for operand in operands)))


def evaluate(dim: int | str | None, sizes: Mapping[str, int]) -> Fraction | None:
    """The size that a dimension states, or None if it is no expression over `sizes`."""
    if not isinstance(dim, str):
        return None if dim is None else Fraction(dim)
    if dim in sizes:
        return Fraction(sizes[dim])
    try:
        return _value(_parse(dim), sizes)
    except (_UnknownError, SyntaxError, ZeroDivisionError):
        return None
