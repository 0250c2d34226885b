"""dynamo's arithmetic on sizes, with Python's results.

Torch's own translation divides towards zero and computes in float32, in which ``int(h * 0.7)`` is
off by one for some heights. A float is still handed on as float32, which is what dynamo declares
it to be, but the next step of the arithmetic continues from the exact value.
"""

from __future__ import annotations

import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast
from onnxfix.torch._translating._builder import ACTIVE, Builder, Example, Value
from onnxfix.torch._translating._dynamo_translation import _DynamoBuilder, _wrap

_REAL, _WHOLE = torch.float64, torch.int64
_LARGEST_SHIFT = 2**16


@dataclasses.dataclass(frozen=True)
class _Ratio:
    """``size / 4``, which can be rounded without leaving the integers."""

    dividend: Any
    divisor: Any


def table(opset: int, current_node: Callable[[], Any]) -> dict[Any, Any]:
    """Return translations. ``current_node`` gives the FX node that is being translated."""
    exact: dict[Any, Any] = {}

    def translation(compute: Callable[..., Any]) -> Callable[..., Any]:
        def translate(*args: Any) -> Any:
            g = _DynamoBuilder(opset, {}, Example())
            token = ACTIVE.set(g)
            try:
                operands = [exact.get(x) or _wrap(x) for x in args]
                if compute is _floor_divide:
                    operands += map(_lower_bound, current_node().args)
                result = compute(g, *operands)
                if not _is_real(result):
                    return g.unwrap(result)
                handle = g.unwrap(cast(g, _real(g, result), torch.float32))
                exact[handle] = result
                return handle
            finally:
                ACTIVE.reset(token)

        return translate

    return {target: translation(compute) for target, compute in _OPERATIONS.items() if target}


@contextlib.contextmanager
def conditions_traceable() -> Iterator[None]:
    """Torch turns conditions on sizes into nodes, but leaves two of their operations to sympy."""
    from torch.utils._sympy.reference import PythonReferenceAnalysis as Analysis

    missing = {"int_truediv": operator.truediv, "trunc_to_int": lambda x, _: torch.sym_int(x)}
    with contextlib.ExitStack() as stack:
        for name in missing.keys() - vars(Analysis).keys():
            setattr(Analysis, name, staticmethod(missing[name]))
            stack.callback(delattr, Analysis, name)
        yield


def _is_real(x: Any) -> bool:
    if isinstance(x, Value):
        return x.dtype is not None and x.dtype.is_floating_point
    # Torch's checks of a size compare it with bounds beyond int64.
    return isinstance(x, (float, _Ratio)) or (isinstance(x, int) and x.bit_length() > 63)


def _real(g: Builder, x: Any) -> Value:
    if isinstance(x, _Ratio):
        return _real(g, x.dividend) / _real(g, x.divisor)
    return cast(g, float(x) if isinstance(x, int) else x, _REAL)


def _promoted(g: Builder, *operands: Any) -> list[Value]:
    if any(map(_is_real, operands)):
        return [_real(g, x) for x in operands]
    return [cast(g, x, _WHOLE) for x in operands]


def _plain(name: str) -> Callable[..., Value]:
    return lambda g, *operands: g.op(name, *_promoted(g, *operands))


def _divide(g: Builder, a: Any, b: Any) -> Any:
    return _real(g, a) / _real(g, b) if _is_real(a) or _is_real(b) else _Ratio(a, b)


def _lower_bound(operand: Any) -> float:
    value = operand.meta.get("val") if isinstance(operand, torch.fx.Node) else operand
    if isinstance(value, torch.SymInt):
        return float(value.node.shape_env.bound_sympy(value.node.expr).lower)
    return value if isinstance(value, int) else -math.inf


def _floor_divide(
    g: Builder, a: Any, b: Any, least_a: float = -math.inf, least_b: float = -math.inf
) -> Value:
    x, y = _promoted(g, a, b)
    if _is_real(x):
        return cast(g, _floor(g, x / y), _REAL)
    if least_a >= 0 and least_b >= 0:
        return x / y
    if isinstance(b, int) and b > 0 and least_a > -_LARGEST_SHIFT:
        shift = math.ceil(-least_a / b)  # As in (h - 3) // 2, which then needs no Mod.
        return (x + shift * b) / y - shift
    return (x - g.op("Mod", x, y)) / y


def _modulo(g: Builder, a: Any, b: Any) -> Value:
    x, y = _promoted(g, a, b)
    return x - _floor_divide(g, x, y) * y if _is_real(x) else g.op("Mod", x, y)


def _power(g: Builder, a: Any, b: Any) -> Value:
    if b == 2:
        return _plain("Mul")(g, a, a)
    power = g.op("Pow", _real(g, a), _real(g, b))
    return power if _is_real(a) or _is_real(b) else cast(g, power + 0.5, _WHOLE)


def _truncate(g: Builder, x: Any) -> Value:
    if isinstance(x, _Ratio):
        return _plain("Div")(g, x.dividend, x.divisor)
    return cast(g, x, _WHOLE)


def _floor(g: Builder, x: Any) -> Value:
    if isinstance(x, _Ratio):
        return _floor_divide(g, x.dividend, x.divisor)
    whole = _truncate(g, x)  # Many runtimes have no Floor for float64.
    return whole - cast(g, _real(g, x) < _real(g, whole), _WHOLE)


def _ceil(g: Builder, x: Any) -> Value:
    if isinstance(x, _Ratio) and isinstance(x.divisor, int) and x.divisor > 0:
        return _floor_divide(g, cast(g, x.dividend, _WHOLE) + (x.divisor - 1), x.divisor)
    return 0 - _floor(g, -_real(g, x))


def _round(g: Builder, x: Any, digits: int | None = None) -> Value:
    if digits is None:
        return cast(g, g.op("Round", _real(g, x)), _WHOLE)
    return g.op("Round", _real(g, x) * 10.0**digits) / 10.0**digits


def _log2(g: Builder, x: Any) -> Value:
    """ONNX has only the natural logarithm, which can miss the whole result for a power of two."""
    estimate = g.op("Log", _real(g, x)) / math.log(2)
    error = g.op("Round", estimate) - estimate
    return estimate + error * cast(g, g.op("Abs", error) < 1e-13, _REAL)


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    operator.add: _plain("Add"),
    operator.sub: _plain("Sub"),
    operator.mul: _plain("Mul"),
    operator.neg: lambda g, x: _plain("Sub")(g, 0, x),
    operator.truediv: _divide,
    operator.floordiv: _floor_divide,
    operator.mod: _modulo,
    operator.pow: _power,
    operator.lt: _plain("Less"),
    operator.gt: _plain("Greater"),
    operator.le: _plain("LessOrEqual"),
    operator.ge: _plain("GreaterOrEqual"),
    operator.eq: _plain("Equal"),
    operator.ne: lambda g, a, b: ~_plain("Equal")(g, a, b),
    math.trunc: _truncate,
    math.floor: _floor,
    math.ceil: _ceil,
    round: _round,
    getattr(torch, "sym_int", None): _truncate,
    getattr(torch, "sym_float", None): _real,
    getattr(torch, "sym_min", None): _plain("Min"),
    getattr(torch, "sym_max", None): _plain("Max"),
    getattr(torch, "_sym_sqrt", None): lambda g, x: g.op("Sqrt", _real(g, x)),
    getattr(torch, "_sym_log2", None): _log2,
}
