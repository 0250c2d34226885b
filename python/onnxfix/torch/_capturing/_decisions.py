"""Record the branches that the model's Python code takes on sizes, under torch.export."""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import functools
import re
import sys
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

import torch

from onnxfix.torch._capturing import _reachable
from onnxfix.torch._state import replaced

# The masks, caches and attention of transformers branch on sizes that no valid input has, such as
# a mask that is shorter than the cache, or to pick a faster kernel.
_SHORTCUTS = re.compile(r"transformers\.(?!models\.)")


@dataclasses.dataclass(frozen=True)
class Decision:
    # The file, the line, the instruction, and how often it had been passed before.
    site: tuple[str, int, int, int]
    # A sympy expression in the sizes of the inputs.
    condition: Any
    outcome: bool

    @property
    def assumption(self) -> Any:
        return self.condition if self.outcome else ~self.condition


@contextlib.contextmanager
def recorded() -> Iterator[list[Decision]]:
    """Let each branch go the example's way, without torch.export restricting the sizes to it."""
    decisions: list[Decision] = []
    passes: Counter[tuple[str, int, int]] = Counter()
    stock = torch.SymBool.__bool__

    def decide(condition: Any, frame: FrameType) -> bool:
        if not _is_branch(condition.node, frame):
            return stock(condition)
        outcome = bool(condition.node.hint)
        if all(earlier.condition != condition.node.expr for earlier in decisions):
            place = (frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)
            decisions.append(Decision((*place, passes[place]), condition.node.expr, outcome))
            passes[place] += 1
        return outcome

    def is_nonzero(size: Any) -> bool:
        condition = size != 0
        return condition if isinstance(condition, bool) else decide(condition, sys._getframe(1))

    with (
        replaced(torch.SymBool, "__bool__", lambda x: decide(x, sys._getframe(1))),
        replaced(torch.SymInt, "__bool__", is_nonzero),
    ):
        yield decisions


def _is_branch(node: Any, frame: FrameType) -> bool:
    if not _reachable.is_model_code(frame.f_globals) or getattr(node, "hint", None) is None:
        return False
    if _SHORTCUTS.match(str(frame.f_globals.get("__name__"))):
        return False
    if frame.f_code.co_filename.startswith("<eval_with_key>"):  # A graph that is being replayed.
        return False
    sources = [node.shape_env.var_to_sources.get(symbol) for symbol in node.expr.free_symbols]
    kinds = {type(found[0]).__name__ if found else None for found in sources}
    return kinds == {"TensorPropertySource"} and not _guards_a_raise(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=256)
def _guards_a_raise(code: CodeType, offset: int) -> bool:
    """Say whether this is a check of the input, one of whose two ways leads straight to a raise."""
    steps = list(dis.get_instructions(code))

    def next_turn(start: int) -> dis.Instruction:
        turns = ("JUMP", "RETURN", "RAISE", "FOR_ITER")
        later = (step for step in steps if step.offset >= start)
        return next((s for s in later if any(turn in s.opname for turn in turns)), steps[-1])

    jump = next_turn(offset)
    if "_IF_" not in jump.opname:
        return False
    return any(next_turn(way).opname == "RAISE_VARARGS" for way in (jump.offset + 1, jump.argval))
