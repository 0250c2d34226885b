"""Which axes of two models' inputs are fixed, which are free, and which follow from others."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Union

from .._report import ValueInfo
from .._validation import CannotRun

# A free size: its name, or for one without a name, its input and axis.
Symbol = Union[str, tuple[str, int]]
Sizes = dict[Symbol, int]
Shapes = dict[str, tuple[int, ...]]

BATCH, SIDE, DEPTH, LENGTH, PAST = "batch", "side", "depth", "length", "past"

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "floor": math.floor,
    "ceil": math.ceil,
    "ceiling": math.ceil,
}
_LONGEST_EXPRESSION = 200
_CACHE_NAME = re.compile("past|cache", re.IGNORECASE)


class Axes:
    """`declared` has each model's inputs, and `pinned` the sizes that the user chose."""

    def __init__(
        self, declared: Sequence[Sequence[ValueInfo]], pinned: Mapping[str, Sequence[Any]]
    ) -> None:
        self._same: dict[Symbol, Symbol] = {}
        self._fixed: Sizes = {}
        self._slots: dict[str, list[int | Symbol]] = {}
        self._dtypes: dict[str, str | None] = {}
        for inputs in declared:
            for value in inputs:
                self._dtypes.setdefault(value.name, value.dtype)
                self._merge(value.name, value.shape)
        for name, shape in pinned.items():
            self._merge(name, shape)
        for name in self._dtypes:
            if name not in self._slots:
                raise CannotRun(f"the input '{name}' has no shape; give one with --input-shape")

        # Each free size, with the inputs and axes that have it.
        self.places: dict[Symbol, list[tuple[str, int]]] = {}
        for name, slots in self._slots.items():
            slots[:] = [self._settled(slot) for slot in slots]
            for axis, slot in enumerate(slots):
                if not isinstance(slot, int):
                    self.places.setdefault(slot, []).append((name, axis))
        self._formulas: dict[Symbol, Callable[[Sizes], Any]] = {}
        self._read_expressions()
        self.kinds = {s: self._kind(s) for s in self.places if s not in self._formulas}
        self._relate_masks()

    def shapes(self, sizes: Sizes) -> Shapes | None:
        """The shapes at these sizes, which override formulas. None if a formula gives no size."""
        sizes = dict(sizes)
        for symbol, formula in self._formulas.items():
            if symbol not in sizes:
                try:
                    sizes[symbol] = int(formula(sizes))
                except (ArithmeticError, KeyError, TypeError, ValueError):
                    return None
        if min(sizes.values(), default=0) < 0:
            return None
        return {
            name: tuple(slot if isinstance(slot, int) else sizes[slot] for slot in slots)
            for name, slots in self._slots.items()
        }

    def position(self, symbol: Symbol) -> tuple[int, int]:
        """The axis and the rank of the first input that has it."""
        name, axis = self.places[symbol][0]
        return axis, len(self._slots[name])

    def _root(self, symbol: Symbol) -> Symbol:
        while symbol in self._same:
            symbol = self._same[symbol]
        return symbol

    def _settled(self, slot: int | Symbol) -> int | Symbol:
        if isinstance(slot, int):
            return slot
        return self._fixed.get(self._root(slot), self._root(slot))

    def _merge(self, name: str, shape: Sequence[Any] | None) -> None:
        if shape is None:
            return
        new = [(name, axis) if _is_unnamed(size) else size for axis, size in enumerate(shape)]
        old = self._slots.setdefault(name, new)
        pairs = list(zip(old, new))
        if len(old) != len(new) or any(
            isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs
        ):
            raise CannotRun(f"the models take different shapes for the input '{name}'")
        for axis, pair in enumerate(pairs):
            # A number comes first, and then a name.
            first, second = sorted(map(self._settled, pair), key=_vagueness)
            if isinstance(first, int) and not isinstance(second, int):
                self._fixed[second] = first
            elif first != second and not isinstance(second, int) and not isinstance(first, int):
                self._same[second] = first
            old[axis] = min(pair, key=_vagueness)

    def _read_expressions(self) -> None:
        known = {*self.places, *self._fixed, *self._same}
        for symbol in list(self.places):
            tree = _parse(symbol) if isinstance(symbol, str) else None
            if tree is None:
                continue
            names = sorted(_names_in(tree))
            # "batch-size" is a name, and "2*n" is not.
            if len(names) > 1 and known.isdisjoint(names):
                continue
            sources = {name: self._settled(name) for name in names}
            if symbol in sources.values():
                continue
            for source in sources.values():
                if not isinstance(source, int):
                    self.places.setdefault(source, self.places[symbol])
            self._formulas[symbol] = _formula(tree, sources)

    def _kind(self, symbol: Symbol) -> str:
        name, axis = self.places[symbol][0]
        slots = self._slots[name]
        if axis == 0 and len(slots) > 1:
            return BATCH
        if _CACHE_NAME.search(f"{symbol} {name}") and len(slots) > 2:
            return PAST
        is_picture = len(slots) > 2 and "mask" not in name and self._dtypes[name] != "int64"
        free = sum(not isinstance(slot, int) for slot in slots[1:])
        if is_picture and free > 1 and (len(slots) > 3 or isinstance(slots[0], int)):
            return SIDE if free == 2 else DEPTH
        return LENGTH

    def _relate_masks(self) -> None:
        """Beside a cache, a length that only masks have covers the old and the new tokens."""
        past = next((s for s, kind in self.kinds.items() if kind == PAST), None)
        lengths = [symbol for symbol, kind in self.kinds.items() if kind == LENGTH]
        totals = [s for s in lengths if all("mask" in name.lower() for name, _ in self.places[s])]
        new = next((symbol for symbol in lengths if symbol not in totals), None)
        if past is None:
            return
        for total in totals:
            del self.kinds[total]
            self._formulas[total] = lambda sizes: sizes[past] + (1 if new is None else sizes[new])


def _is_unnamed(size: Any) -> bool:
    return size in (None, "", "?") or (isinstance(size, int) and size < 0)


def _vagueness(slot: int | Symbol) -> int:
    return (int, str, tuple).index(type(slot))


def _parse(text: str) -> ast.expr | None:
    """The text as arithmetic, or None if it is a plain name."""
    if text.isidentifier() or len(text) > _LONGEST_EXPRESSION:
        return None
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        _evaluate(tree, dict.fromkeys(_names_in(tree), 1009))
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        return None
    return tree


def _names_in(tree: ast.expr) -> set[str]:
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and n not in called}


def _formula(tree: ast.expr, sources: Mapping[str, int | Symbol]) -> Callable[[Sizes], Any]:
    return lambda sizes: _evaluate(
        tree, {name: s if isinstance(s, int) else sizes[s] for name, s in sources.items()}
    )


def _evaluate(node: ast.expr, sizes: Mapping[str, int]) -> Any:
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return node.value
    if isinstance(node, ast.Name):
        return sizes[node.id]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_evaluate(node.operand, sizes)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_evaluate(node.left, sizes), _evaluate(node.right, sizes))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        function = _FUNCTIONS.get(node.func.id.lower())
        if function:
            return function(*(_evaluate(argument, sizes) for argument in node.args))
    raise ValueError("not arithmetic")
