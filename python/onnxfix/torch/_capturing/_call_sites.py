"""Send a function's calls of ``int``, ``math.sqrt`` and the like to other functions.

Replacing ``builtins.int`` would also change ``type(x) is int`` and ``dtype=int``, in every
library and thread. Here the function gets a copy of its code in which only those loads of a global
that are then called have become loads of a constant. Nothing moves, so jumps and lines stay valid.
"""

from __future__ import annotations

import builtins
import contextlib
import dis
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

StandIns = Mapping[Any, Callable[..., Any]]

_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_JUMPS_TAKEN = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "FOR_ITER")
_LARGEST_OPERAND = 255


@contextlib.contextmanager
def redirected(functions: Iterable[FunctionType], stand_ins: StandIns) -> Iterator[bool]:
    """Yield whether any of the functions calls a key of ``stand_ins``."""
    rewriter = _Rewriter(stand_ins)
    with contextlib.ExitStack() as stack:
        changed = False
        for function in functions:
            code = rewriter.rewrite(function.__code__, function.__globals__)
            if code is not function.__code__:
                stack.callback(setattr, function, "__code__", function.__code__)
                function.__code__ = code
                changed = True
        yield changed


class _Holder:
    """Takes the place of a module of which one function is called."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        setattr(self, name, function)


class _Rewriter:
    def __init__(self, stand_ins: StandIns) -> None:
        # By identity, since a global can be anything, with any __eq__ and __hash__.
        self._stand_ins = {id(original): stand_in for original, stand_in in stand_ins.items()}
        self._names = {original.__name__ for original in stand_ins}

    def rewrite(self, code: CodeType, scope: Mapping[str, Any]) -> CodeType:
        constants = [
            self.rewrite(item, scope) if isinstance(item, CodeType) else item
            for item in code.co_consts
        ]
        raw = bytearray(code.co_code)
        for load, end, replacement in self._sites(code, scope):
            if len(constants) <= _LARGEST_OPERAND:
                raw[load.offset : end] = _constant_load(load, len(constants), end - load.offset)
                constants.append(replacement)
        if list(map(id, constants)) == list(map(id, code.co_consts)):
            return code
        return code.replace(co_code=bytes(raw), co_consts=tuple(constants))

    def _sites(
        self, code: CodeType, scope: Mapping[str, Any]
    ) -> Iterator[tuple[dis.Instruction, int, object]]:
        if self._names.isdisjoint(code.co_names):
            return
        steps = list(dis.get_instructions(code))
        for position, (load, following) in enumerate(zip(steps, steps[1:])):
            if load.opname != "LOAD_GLOBAL" or (load.arg or 0) > _LARGEST_OPERAND:
                continue
            target = scope.get(load.argval, getattr(builtins, load.argval, None))
            is_dotted = following.opname in _ATTRIBUTE_LOADS and type(target) is ModuleType
            if is_dotted:
                target = vars(target).get(following.argval)
            stand_in = self._stand_ins.get(id(target))
            if stand_in is not None and _is_called(steps, position, 1 + is_dotted):
                replacement = _Holder(following.argval, stand_in) if is_dotted else stand_in
                yield load, following.offset, replacement


def _effect(step: dis.Instruction) -> int:
    return dis.stack_effect(step.opcode, step.arg, jump=step.opname in _JUMPS_TAKEN)


def _is_called(steps: list[dis.Instruction], start: int, loads: int) -> bool:
    """Follow the stack's depth to the instruction that consumes what the loads have pushed."""
    depth = sum(map(_effect, steps[start : start + loads]))
    resume = 0
    for step in steps[start + loads :]:
        if step.offset < resume or step.opname == "EXTENDED_ARG":
            continue
        if step is steps[start + loads] and step.opname in _ATTRIBUTE_LOADS:
            return False
        depth += _effect(step)
        if depth < 1 or (depth == 1 and "JUMP" not in step.opname):
            return depth == 1 and step.opname.startswith("CALL") and "INTRINSIC" not in step.opname
        if step.opname in _JUMPS_TAKEN:
            resume = step.argval
    return False


def _constant_load(load: dis.Instruction, index: int, length: int) -> bytes:
    words = [("LOAD_CONST", index)]
    if _effect(load) == 2:  # Since Python 3.11 the load also pushes the call's empty self.
        words.insert(sys.version_info >= (3, 13), ("PUSH_NULL", 0))
    words += [("NOP", 0)] * (length // 2 - len(words))
    return bytes(byte for name, operand in words for byte in (dis.opmap[name], operand))
