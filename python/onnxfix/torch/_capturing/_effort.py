"""Stop torch.export where its formulas for the sizes grow so long that it would take minutes.

Each padding or rounding that depends on a size repeats that size's formula several times, and every
later operator works through the result with sympy. The tracer has no such cost.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from onnxfix.torch._state import replaced

# From about here, each further stage of a network takes tens of seconds.
_MOST_TERMS = 200


class TooSlow(Exception):
    """The capture was given up for its cost, and would perhaps have succeeded."""


class _Interruption(BaseException):
    """Passes the handlers that would try the capture again in another way."""


@contextlib.contextmanager
def bounded() -> Iterator[None]:
    from torch.fx.experimental.sym_node import SymNode

    stock = SymNode.__init__

    @functools.cache
    def terms(formula: Any) -> int:
        return 1 + sum(map(terms, getattr(formula, "args", ())))

    def initialize(node: Any, formula: Any, *args: Any, **kwargs: Any) -> None:
        if terms(formula) > _MOST_TERMS:
            raise _Interruption
        stock(node, formula, *args, **kwargs)

    try:
        with replaced(SymNode, "__init__", initialize):
            yield
    except _Interruption:
        raise TooSlow from None
