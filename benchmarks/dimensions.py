"""Evaluate the dimension expressions that the tools write, in Python's notation or in SymPy's."""

from __future__ import annotations

import ast
import functools
import math
import operator
from collections.abc import Mapping
from fractions import Fraction
from typing import Any, Callable

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}
# By lower-case name. Those after "mod" are torch.export's.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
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
    function, operands = None, []
    if isinstance(node, ast.BinOp):
        function, operands = _OPERATORS.get(type(node.op)), [node.left, node.right]
    elif isinstance(node, ast.UnaryOp):
        function, operands = _OPERATORS.get(type(node.op)), [node.operand]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        function, operands = _FUNCTIONS.get(node.func.id.lower()), node.args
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
