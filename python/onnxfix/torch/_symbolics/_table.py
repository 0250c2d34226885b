"""The table of built-in symbolics, which each family adds its rows to."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ANY_OPSET = range(sys.maxsize)


class Row(NamedTuple):
    op: str
    function: Callable[..., Any]
    exporters: tuple[str, ...]
    opsets: range


BUILT_IN: list[Row] = []
COMPLEX_RULES: dict[str, Callable[..., Any]] = {}


def symbolic(
    *ops: str, only: str | None = None, opsets: range = _ANY_OPSET
) -> Callable[[_Function], _Function]:
    """Add a row for each operator; a bare name is in ``aten``. ``only`` names one exporter.

    The function serves every overload, and returns NotImplemented to leave a node to torch's own
    translation. On dynamo a row keeps torch from decomposing the operator, so one that torch can
    only decompose must not decline. Of an operator's rows that apply, the last one is used. A row
    never gets a complex operand.
    """

    def add(function: _Function) -> _Function:
        exporters = (TORCHSCRIPT, DYNAMO) if only is None else (only,)
        for op in ops:
            BUILT_IN.append(Row(_qualified(op), function, exporters, opsets))
        return function

    return add


def complex_rule(*ops: str) -> Callable[[_Function], _Function]:
    """Translate the operators where an operand or a result is complex, on both exporters.

    The function gets such an operand as a ``Complex``, and may return one. It cannot decline,
    and does not keep dynamo from decomposing the operator.
    """

    def add(function: _Function) -> _Function:
        COMPLEX_RULES.update({_qualified(op): function for op in ops})
        return function

    return add


def _qualified(op: str) -> str:
    return op if "::" in op else f"aten::{op}"
