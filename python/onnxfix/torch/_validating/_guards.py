"""Sizes that break an assumption of torch.export's.

A guard, such as ``length <= 64`` or ``height % 2 == 0``, is dropped on the way to ONNX. Most are
harmless, or repeat what the eager model demands. Only a run beyond one shows which are neither.
"""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from onnxfix.torch._request import RawExport
from onnxfix.torch._validating._axes import Axis, Shift
from onnxfix.torch._validating._other_sizes import Search, times

_MOST_GUARDS = 48
_TRIES_PER_GUARD = 2
# The largest tensor in the model may have this many elements, or this many times as many as it had.
_FREE_ELEMENTS, _MOST_GROWTH = 1 << 23, 4


def breaking(raw: RawExport, search: Search, tried: Sequence[Shift]) -> Iterator[Shift]:
    """Yield accepted sizes that break a guard which all of ``tried``, as it grows, have kept."""
    program = raw.exported_program
    symbols = _symbols(raw, search.axes) if program is not None else {}
    if not symbols:
        return
    tensors = [node.meta.get("val") for node in program.graph.nodes]
    shapes = {tuple(map(_expression, t.shape)) for t in tensors if isinstance(t, torch.Tensor)}
    counts = {math.prod(shape) for shape in shapes}
    counts = {count for count in counts if set(getattr(count, "free_symbols", ())) <= set(symbols)}

    def largest(shift: Shift) -> int:
        return max((int(_at(count, symbols, shift)) for count in counts), default=0)

    limit = max(_FREE_ELEMENTS, _MOST_GROWTH * largest({}))
    for guard in _guards(raw, symbols):
        if any(_flips(guard, symbols, shift) for shift in tried):
            continue
        shifts = (s for s in _candidates(guard, symbols, search) if _flips(guard, symbols, s))
        for shift in itertools.islice(shifts, _TRIES_PER_GUARD):
            if largest(shift) <= limit and search.is_accepted(shift, any_cost=True):
                yield shift
                break


def branches_flipped(raw: RawExport, axes: Sequence[Axis], shift: Shift) -> list[str]:
    """Return "file:line" of each branch that goes another way at these sizes than the example's."""
    symbols = _symbols(raw, axes) if raw.assumptions else {}
    known = [test for test in raw.assumptions if test.free_symbols <= set(symbols)]
    return list(dict.fromkeys(raw.assumptions[t] for t in known if _flips(t, symbols, shift)))


def _at(expression: Any, symbols: dict[Any, Axis], shift: Shift) -> Any:
    import sympy

    sizes = {symbol: sympy.Integer(axis.shifted(shift)) for symbol, axis in symbols.items()}
    try:
        return sympy.sympify(expression).xreplace(sizes)
    except (ZeroDivisionError, AssertionError, TypeError):  # torch's functions check operands.
        return sympy.S.Zero


def _flips(guard: Any, symbols: dict[Any, Axis], shift: Shift) -> bool:
    return bool(_at(guard, symbols, shift)) != bool(_at(guard, symbols, {}))


def _expression(size: Any) -> Any:
    return size if isinstance(size, int) else size.node.expr


def _traced_inputs(program: Any) -> list[torch.Tensor]:
    names = set(program.graph_signature.user_inputs)
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    values = [node.meta.get("val") for node in nodes if node.name in names]
    return [value for value in values if isinstance(value, torch.Tensor)]


def _symbols(raw: RawExport, axes: Sequence[Axis]) -> dict[Any, Axis]:
    examples = [feed for feed in raw.feeds.values() if isinstance(feed, torch.Tensor)]
    traced = {id(example): t for example, t in zip(examples, _traced_inputs(raw.exported_program))}
    symbols: dict[Any, Axis] = {}
    for axis in axes:
        shape = traced[id(axis.tensor)].shape if id(axis.tensor) in traced else ()
        size = _expression(shape[axis.index]) if axis.index < len(shape) else None
        if size is not None and getattr(size, "is_Symbol", False):
            symbols.setdefault(size, axis)
    return symbols


def _guards(raw: RawExport, symbols: dict[Any, Axis]) -> list[Any]:
    program, guards = raw.exported_program, list(raw.assumptions)
    for symbol, span in program.range_constraints.items():
        if span.lower > 2:  # torch.export starts every range at 2.
            guards.append(symbol >= span.lower)
        if span.upper < sys.maxsize - 1:
            guards.append(symbol <= span.upper)
    sizes = (size for tensor in _traced_inputs(program) for size in tensor.shape)
    environment = next((size.node.shape_env for size in sizes if not isinstance(size, int)), None)
    guards += [guard.expr for guard in getattr(environment, "guards", ())]
    for deferred in getattr(environment, "deferred_runtime_asserts", {}).values():
        guards += [check.expr for check in deferred]
    usable = [g for g in dict.fromkeys(guards) if set() < g.free_symbols <= set(symbols)]
    return usable[:_MOST_GUARDS]


def _candidates(guard: Any, symbols: dict[Any, Axis], search: Search) -> Iterator[Shift]:
    """Yield sizes around the guard's own numbers, and then ever further away, the nearest first."""
    numbers = {abs(int(atom)) for atom in guard.atoms() if atom.is_Integer}
    axes = [symbols[symbol] for symbol in sorted(guard.free_symbols, key=str)]
    goals = numbers | {axis.size for axis in axes}
    shifts = []
    for move in search.moves:
        counts = {*range(-4, 9), *(1 << power for power in range(4, 16))}
        steps = [(axis, axis.shifted(move) - axis.size) for axis in axes]
        for axis, step in steps:
            if step:
                counts.update((g - axis.size) // step + i for g in goals for i in (-1, 0, 1))
        if any(step for _, step in steps):
            shifts += [(abs(count), times(move, count)) for count in sorted(counts)]
    nearest_first = (shift for _, shift in sorted(shifts, key=lambda entry: entry[0]))
    return filter(search.is_allowed, nearest_first)
