"""The symbolics: onnxfix's own, and those that the user has registered."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from onnxfix._errors import OptionError
from onnxfix.torch._symbolics import BUILT_IN
from onnxfix.torch._symbolics._table import COMPLEX_RULES
from onnxfix.torch._translating import _complex

Symbolic = Callable[..., Any]

# A user's symbolic for one of these was written with complex operands in mind.
_COMPLEX_BY_NATURE = re.compile(r"aten::(_?fft_\w+|i?stft|view_as_real)")

_registered: dict[str, dict[int, Symbolic]] = {}


def register_symbolic(op: str, fn: Symbolic, *, min_opset: int | None = None) -> None:
    """Translate the PyTorch operator ``op``, such as ``"aten::hypot"``, with ``fn``.

    ``fn(g, *args, **kwargs)`` gets a builder and the operator's arguments, the same on both
    exporters, and returns the operator's results. With ``min_opset`` it serves only exports at
    that opset or a later one; of several that apply, the highest ``min_opset`` wins.
    """
    if not isinstance(op, str) or not re.fullmatch(r"\w+::\w+", op):
        raise OptionError(f"op must look like 'aten::name', not {op!r}")
    if not callable(fn):
        raise OptionError(f"fn must be callable, not {fn!r}")
    if min_opset is not None and (not isinstance(min_opset, int) or min_opset < 1):
        raise OptionError(f"min_opset must be a positive integer or None, not {min_opset!r}")
    _registered.setdefault(op, {})[min_opset or 1] = fn


class Table(dict[str, Symbolic]):
    """The symbolics of one export, by operator."""

    # The opset that they were chosen for.
    opset: int


def symbolics(exporter: str, opset: int) -> Table:
    """Return the symbolic for each operator that has one in an export at ``opset``."""
    table = Table(
        (op, function)
        for op, function, exporters, opsets in BUILT_IN
        if exporter in exporters and opset in opsets
    )
    table.opset = opset
    for op, versions in _registered.items():
        usable = [version for version in versions if version <= opset]
        if usable:
            table[op] = versions[max(usable)]
    return table


def is_users(op: str, symbolic: Symbolic | None) -> bool:
    return symbolic in _registered.get(op, {}).values()


def complex_rule(op: str, symbolic: Symbolic | None, has_complex_operand: bool) -> Symbolic | None:
    """Return what translates a node with complex values, given the operator's symbolic."""
    rule = COMPLEX_RULES.get(op)
    if symbolic is None or not is_users(op, symbolic):
        return rule
    if rule is None or not has_complex_operand or _COMPLEX_BY_NATURE.fullmatch(op):
        return _complex.with_pairs(symbolic)
    return rule
