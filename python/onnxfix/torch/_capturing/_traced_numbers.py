"""Live numbers for the TorchScript tracer, to which a size is a tensor of rank 0."""

from __future__ import annotations

import builtins
import contextlib
import functools
import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch

from onnxfix.torch import _versions
from onnxfix.torch._capturing._numbers import Numbers, _tensor_attribute
from onnxfix.torch._translating._traced_shapes import Dependence, tensor_type

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_TRACED_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "aten::add": lambda a, b, alpha=1: a + b if alpha == 1 else a + b * alpha,
    "aten::sub": lambda a, b, alpha=1: a - b if alpha == 1 else a - b * alpha,
    "aten::rsub": lambda a, b, alpha=1: b - a if alpha == 1 else b - a * alpha,
    "aten::mul": operator.mul,
    # torch 1.x traces // as a division that truncates.
    "aten::div": lambda a, b, mode=None: a / b if mode is None else a // b,
    "aten::floor_divide": operator.floordiv,
    "aten::remainder": operator.mod,
    "aten::pow": operator.pow,
    "aten::neg": operator.neg,
    "aten::reciprocal": lambda a: 1 / a,
}
_LONGEST_LIST = 64
_DEEPEST_EXPRESSION = 24


class Number(torch.Tensor):
    """A tensor that computes as a Python int or float does: in 64 bits, and never in place."""

    plain: torch.Tensor
    numbers: TracedNumbers

    @classmethod
    def __torch_function__(cls, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        peers = [x for x in (*args, *kwargs.values()) if _is_plain_tensor(x)]
        dtypes = [peer.dtype for peer in peers if peer.is_floating_point()]
        # A Python float does not widen the tensors that it meets.
        real = dtypes[0] if dtypes else torch.get_default_dtype() if peers else torch.float64

        def unwrap(item: Any) -> Any:
            if isinstance(item, (list, tuple)):
                return (list if isinstance(item, list) else tuple)(map(unwrap, item))
            if isinstance(item, slice):
                return slice(*unwrap((item.start, item.stop, item.step)))
            if not isinstance(item, Number):
                return item
            return _cast(item.plain, real) if item.plain.is_floating_point() else item.plain

        return func(*map(unwrap, args), **{name: unwrap(x) for name, x in kwargs.items()})

    def __hash__(self) -> int:
        return hash(self.plain.item())

    def __neg__(self) -> Any:
        return self.numbers.wrap(-self.plain)

    def __abs__(self) -> Any:
        return self.numbers.apply("max", self, -self)

    def __trunc__(self) -> Any:
        return self.numbers.wrap(self.plain.long())

    def __floor__(self) -> Any:
        return self.numbers.wrap(_in_float64(_floor, self.plain))

    def __ceil__(self) -> Any:
        return self.numbers.wrap(-_in_float64(_floor, -self.plain))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is not None:
            return round(self.plain.item(), digits)
        return self.numbers.wrap(self.plain.double().round().long())


def _operator(name: str, reflected: bool) -> Callable[[Number, Any], Any]:
    def compute(number: Number, other: Any) -> Any:
        other = number.numbers.lift(other, elements=False)
        if isinstance(other, (Number, int, float)):
            return number.numbers.arithmetic(
                name, *((other, number) if reflected else (number, other))
            )
        if not isinstance(other, torch.Tensor):
            return NotImplemented
        operands = (other, number) if reflected else (number, other)
        return Number.__torch_function__(getattr(operator, name), (), operands)

    return compute


for _name in _ARITHMETIC:
    setattr(Number, f"__{_name}__", _operator(_name, reflected=False))
    setattr(Number, f"__i{_name}__", _operator(_name, reflected=False))
    setattr(Number, f"__r{_name}__", _operator(_name, reflected=True))


class TracedNumbers(Numbers):
    """``dynamic`` gives the dynamic axes of each of the traced inputs."""

    def __init__(self, dynamic: Sequence[Collection[int]]) -> None:
        super().__init__()
        self._dependence = Dependence(dynamic)

    def kind(self, value: Any) -> type | None:
        if not isinstance(value, Number):
            return None
        return float if value.plain.is_floating_point() else int

    def wrap(self, tensor: torch.Tensor) -> Number:
        number = tensor.as_subclass(Number)
        number.plain, number.numbers = tensor, self
        return number

    def lift(self, value: Any, elements: bool = True) -> Any:
        traced = _trace_of(value)
        shape = None if traced is None else tensor_type(traced)[1]
        if shape is None or any(size != 1 for size in shape):
            return value
        if not shape and _is_size(traced):
            return self._recompute(traced)
        if not elements or value.is_complex() or not self._dependence.varies(traced):
            return value
        element = value.detach().cpu()
        if shape:  # Torch 1.10 cannot reshape from rank 0 to rank 0.
            element = element.reshape(())
        return self.wrap(element.double() if value.is_floating_point() else element.long())

    def apply(self, name: str, *numbers: Any) -> Any:
        if not any(map(self.kind, numbers)):
            return getattr(builtins, name)(*numbers)
        if name == "float":
            return self.wrap(self.as_tensor(numbers[0], torch.float64))
        return self._compute(_FUNCTIONS[name], numbers, name not in ("min", "max"))

    def arithmetic(self, name: str, a: Any, b: Any) -> Any:
        result = self._compute(_FUNCTIONS[name], (a, b), name in ("truediv", "pow"))
        is_whole_power = name == "pow" and not (self._is_real(a) or self._is_real(b))
        return round(result) if is_whole_power and (self.kind(b) or b >= 0) else result

    def _compute(self, function: Any, numbers: Sequence[Any], is_real: bool) -> Number:
        if not is_real and not any(map(self._is_real, numbers)):
            return self.wrap(function(*(self.as_tensor(x, torch.int64) for x in numbers)))
        return self.wrap(
            _in_float64(function, *(self.as_tensor(x, torch.float64) for x in numbers))
        )

    def as_tensor(self, number: Any, dtype: torch.dtype) -> torch.Tensor:
        if isinstance(number, Number):
            return _cast(number.plain, dtype)
        with _untraced():
            return torch.tensor(number, dtype=dtype)

    def is_computed(self, tensor: torch.Tensor) -> bool:
        traced = _trace_of(tensor)
        return traced is not None and self._dependence.varies(traced)

    def methods(self) -> dict[str, Callable[..., Any]]:
        methods = {**super().methods(), "item": self._item, "tolist": self._tolist}
        for name in _ARITHMETIC:
            methods[f"__i{name}__"] = functools.partial(self._size_arithmetic, name)
        if _versions.release() < (1, 13):  # Its // truncates.
            methods["__floordiv__"] = functools.partial(self._size_arithmetic, "floordiv")
        return methods

    @contextlib.contextmanager
    def kept_live(self, model: object) -> Iterator[bool]:
        with contextlib.ExitStack() as stack:
            if _versions.release() < (1, 12):
                # Also for torch's own Python, where embedding_bag makes offsets from it.
                def numel(tensor: torch.Tensor) -> Any:
                    return self._numel(tensor)

                for name in ("numel", "nelement"):
                    stack.enter_context(_tensor_attribute(name, numel))
            yield stack.enter_context(super().kept_live(model))

    def _numel(self, tensor: torch.Tensor) -> Any:
        """The tracer of torch 1.10 follows each size, but not their product."""
        count = torch.numel(tensor)
        if not isinstance(count, int) or _trace_of(tensor) is None or not tensor.dim():
            return count
        number = self.lift(math.prod(tensor.shape))
        self.were_used |= self.kind(number) is not None
        return number

    def _is_real(self, number: Any) -> bool:
        return self.kind(number) is float or isinstance(number, float)

    def _item(self, _original: Any, tensor: torch.Tensor) -> Any:
        # A live bool would be an int, which masks and ``is True`` do not take for one.
        number = tensor if tensor.dtype == torch.bool else self.lift(tensor)
        return number if self.kind(number) else NotImplemented

    def _tolist(self, original: Any, tensor: torch.Tensor) -> Any:
        if tensor.dtype == torch.bool or not self.is_computed(tensor):
            return NotImplemented
        shape: Any = tensor_type(_trace_of(tensor))[1]
        if math.prod(shape) > _LONGEST_LIST:
            return NotImplemented
        if not shape:
            return self.lift(tensor)
        # Unlike indexing, unbind fails as the file runs if the list has another length.
        return [self._tolist(original, row) for row in tensor.unbind()]

    def _size_arithmetic(self, name: str, _original: Any, size: Any, other: Any) -> Any:
        """``half = width; half //= 2`` must leave the width alone, and round down."""
        traced = _trace_of(size)
        if traced is None or size.dim() or not _is_size(traced):
            return NotImplemented
        is_whole = not size.is_floating_point() and torch.result_type(size, other) == torch.int64
        if name == "floordiv" and is_whole:
            return torch.div(size, other, rounding_mode="floor")
        return getattr(operator, name)(size, other)

    def _recompute(self, traced: Any) -> Any:
        """Evaluate an expression of sizes again, which the tracer has computed in float32."""
        node = traced.node()
        if node.kind() == "prim::Constant":
            with _untraced():
                constant = traced.toIValue()
                return constant.item() if isinstance(constant, torch.Tensor) else constant
        operands = list(node.inputs())
        if node.kind() == "prim::NumToTensor":
            size = _example_size(operands[0].node())
            if not self._dependence.varies(traced):
                return size
            tensor = self.as_tensor(size, torch.int64)
            torch._C._set_value_trace(tensor, traced)
            return self.wrap(tensor)
        first = operands[0].node()
        if node.kind() == "aten::mul" and first.kind() == "aten::reciprocal":  # number / size
            return self._recompute(operands[1]) / self._recompute(first.input())
        return _TRACED_ARITHMETIC[node.kind()](*map(self._recompute, operands))


def _in_float64(function: Callable[..., torch.Tensor], *operands: torch.Tensor) -> torch.Tensor:
    """The exporter narrows arithmetic to float32 where all of its operands have rank 0."""
    return function(*(_cast(x, torch.float64).reshape(1) for x in operands)).reshape(())


def _floor(x: torch.Tensor) -> torch.Tensor:
    whole = x.long()  # Many runtimes have no Floor for float64.
    return whole - (x < whole.double()).long()


def _floor_divide(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.is_floating_point():
        return _floor(x / y).double()
    return torch.div(x, y, rounding_mode="floor")


def _log2(x: torch.Tensor) -> torch.Tensor:
    """ONNX has only the natural logarithm, which can miss the whole result for a power of two."""
    estimate = x.log() / math.log(2)
    whole = estimate.round()
    return estimate + (whole - estimate) * ((whole - estimate).abs() < 1e-13).double()


_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "pow")},
    "floordiv": _floor_divide,
    "mod": lambda x, y: x - _floor_divide(x, y) * y,
    "sqrt": torch.sqrt,
    "log2": _log2,
    "min": torch.min,
    "max": torch.max,
}


def _cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def _is_plain_tensor(item: Any) -> bool:
    return isinstance(item, torch.Tensor) and not isinstance(item, Number)


def _trace_of(item: Any) -> Any:
    if not _is_plain_tensor(item) or not torch._C._get_tracing_state():
        return None
    try:
        return torch._C._get_value_trace(item)
    except RuntimeError:  # It needs a gradient, and is unknown to the tracer.
        return None


def _is_size(traced: Any, depth: int = 0) -> bool:
    """Say whether a value is arithmetic on sizes, and thus a Python number in eager mode."""
    node = traced.node()
    if node.kind() == "prim::NumToTensor":
        return node.input().node().kind() in ("aten::size", "aten::numel")
    if (
        node.kind() not in _TRACED_ARITHMETIC
        or depth > _DEEPEST_EXPRESSION
        or tensor_type(traced)[1]
    ):
        return False
    computed = [value for value in node.inputs() if value.node().kind() != "prim::Constant"]
    return bool(computed) and all(_is_size(value, depth + 1) for value in computed)


def _example_size(node: Any) -> int:
    tensor, *axis = node.inputs()
    sizes = tensor.type().sizes()
    return int(sizes[axis[0].toIValue()] if axis else math.prod(sizes))


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    state = torch._C._get_tracing_state()
    torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)
