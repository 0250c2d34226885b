"""Stand-ins for the functions that turn a size, or a tensor's element, into a constant.

A number is *live* if the graph computes it as it runs. Each stand-in returns a live number for a
live argument, and leaves every other call to the function that it stands in for.
"""

from __future__ import annotations

import abc
import builtins
import contextlib
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from onnxfix.torch._capturing import _call_sites, _reachable, _scaled_resize
from onnxfix.torch._capturing._window_arguments import standing_in

_LEGACY_CONSTRUCTORS = ("Tensor", "FloatTensor", "DoubleTensor", "IntTensor", "LongTensor")
# torch.export replaces these three while it runs.
_MIN, _MAX, _POW = min, max, math.pow
# The branches of torch.cond are read as bytecode, which cannot look at its caller.
_is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", bool)


class Numbers(abc.ABC):
    """An exporter's live numbers. They take Python's operators, round and math's roundings."""

    def __init__(self) -> None:
        self.were_used = False

    @abc.abstractmethod
    def kind(self, value: Any) -> type | None:
        """Return the Python type that a live number has in eager mode, or None for the rest."""

    @abc.abstractmethod
    def lift(self, value: Any, elements: bool = True) -> Any:
        """Return as a number a size or, with ``elements``, a tensor's only element, if it can."""

    @abc.abstractmethod
    def apply(self, name: str, *numbers: Any) -> Any:
        """Compute ``float``, ``sqrt``, ``log2``, ``min`` or ``max``."""

    @abc.abstractmethod
    def as_tensor(self, number: Any, dtype: torch.dtype) -> torch.Tensor:
        """Return a live number as a tensor of rank 0."""

    @abc.abstractmethod
    def is_computed(self, tensor: torch.Tensor) -> bool:
        """Say whether a tensor may depend on the inputs, so that it must not become a constant."""

    def methods(self) -> dict[str, Callable[..., Any]]:
        """Return stand-ins for methods of Tensor."""
        return {
            "new_tensor": functools.partial(_construct, self, 1),
            "fill_diagonal_": _fill_diagonal,
            "tensor_split": functools.partial(_tensor_split, self),
        }

    @contextlib.contextmanager
    def kept_live(self, model: object) -> Iterator[bool]:
        """Put the stand-ins into the model's code. Yield whether it has any call of them."""
        table: dict[Any, Any] = {}
        for original, stand_in in _FUNCTIONS.items():
            table[original] = self._guarded(original, functools.partial(stand_in, self))
        table[map] = lambda f, *rest, **named: map(_looked_up(table, f), *rest, **named)
        with contextlib.ExitStack() as stack:
            for name, method in self.methods().items():
                guarded = self._guarded(getattr(torch.Tensor, name), method)
                stack.enter_context(_tensor_attribute(name, guarded))
            stack.enter_context(_tensor_attribute("data", self._data()))
            stock = F.interpolate
            resize = self._guarded(stock, functools.partial(_scaled_resize.interpolate, self))
            stack.enter_context(standing_in([(F, "interpolate", resize)]))
            yield stack.enter_context(_call_sites.redirected(_reachable.functions(model), table))

    def _data(self) -> property:
        """Both exporters take ``x.data`` for a tensor that has nothing to do with ``x``."""
        stock: Any = torch.Tensor.data

        def detached(_original: Any, tensor: torch.Tensor) -> Any:
            return tensor.detach() if self.is_computed(tensor) else NotImplemented

        return property(self._guarded(stock.__get__, detached), stock.__set__)

    def _guarded(self, original: Any, stand_in: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **keywords: Any) -> Any:
            if (
                args
                and not _is_compiling()
                and _reachable.is_model_code(sys._getframe(1).f_globals)
            ):
                used_before, self.were_used = self.were_used, True
                result = stand_in(original, *args, **keywords)
                if result is not NotImplemented:
                    return result
                self.were_used = used_before
            if original in (_MIN, _MAX):
                return getattr(builtins, original.__name__)(*args, **keywords)
            return original(*args, **keywords)

        call.__name__ = original.__name__
        return call


@contextlib.contextmanager
def _tensor_attribute(name: str, value: object) -> Iterator[None]:
    """Override an attribute of Tensor, which may be an inherited one."""
    own = vars(torch.Tensor).get(name)
    setattr(torch.Tensor, name, value)
    try:
        yield
    finally:
        if own is None:
            delattr(torch.Tensor, name)
        else:
            setattr(torch.Tensor, name, own)


def _looked_up(table: dict[Any, Any], function: Any) -> Any:
    return next((new for old, new in table.items() if old is function), function)


def _of_numbers(compute: Callable[..., Any], count: int = 1, elements: bool = True) -> Any:
    """Make the stand-in for a function of ``count`` numbers."""

    def stand_in(numbers: Numbers, original: Any, *args: Any, **keywords: Any) -> Any:
        if keywords or len(args) != count:
            return NotImplemented
        lifted = [numbers.lift(argument, elements) for argument in args]
        if any(map(numbers.kind, lifted)):
            return compute(numbers, *lifted)
        return NotImplemented if all(map(operator.is_, args, lifted)) else original(*lifted)

    return stand_in


def _rounding(function: Callable[[Any], Any]) -> Callable[[Numbers, Any], Any]:
    return lambda numbers, x: x if numbers.kind(x) is int else function(numbers.apply("float", x))


def _real(name: str, factor: float = 1.0) -> Callable[[Numbers, Any], Any]:
    def compute(numbers: Numbers, x: Any) -> Any:
        result = numbers.apply(name, numbers.apply("float", x))
        return result if factor == 1.0 else result * factor

    return compute


def _log(numbers: Numbers, original: Any, *args: Any, **keywords: Any) -> Any:
    def log2(x: Any) -> Any:
        return _real("log2")(numbers, x) if numbers.kind(x) else math.log2(x)

    stand_in = _of_numbers(lambda _, x, base=math.e: log2(x) / log2(base), count=len(args))
    return stand_in(numbers, original, *args, **keywords)


def _exp(numbers: Numbers, x: Any) -> Any:
    return math.e ** numbers.apply("float", x)


def _numpy_rounding(function: Callable[[Any], Any]) -> Callable[[Numbers, Any], Any]:
    return lambda numbers, x: numbers.apply("float", _rounding(function)(numbers, x))


def _len(numbers: Numbers, _original: Any, *args: Any) -> Any:
    if len(args) == 1 and isinstance(args[0], torch.Tensor) and args[0].dim():
        length = numbers.lift(args[0].size(0))
        if numbers.kind(length):
            return length
    return NotImplemented


def _isinstance(numbers: Numbers, _original: Any, value: Any, classes: Any) -> Any:
    kind = numbers.kind(value)
    if kind is None:
        return NotImplemented
    is_symbol = not isinstance(value, torch.Tensor) and isinstance(value, classes)
    return is_symbol or isinstance(kind(), classes)


def _sizes(numbers: Numbers, items: Any) -> list[Any] | None:
    """Return a sequence as numbers, if it holds nothing else and one of them is live."""
    if not isinstance(items, (list, tuple)):
        return None
    lifted = [numbers.lift(item, elements=False) for item in items]
    all_numbers = all(numbers.kind(item) or isinstance(item, (int, float)) for item in lifted)
    return lifted if all_numbers and any(map(numbers.kind, lifted)) else None


def _extreme(numbers: Numbers, original: Any, *args: Any, **keywords: Any) -> Any:
    if keywords:
        return NotImplemented
    items = list(args[0]) if len(args) == 1 and isinstance(args[0], Iterator) else None
    candidates = items if items is not None else args[0] if len(args) == 1 else args
    if isinstance(candidates, torch.Tensor):
        is_vector = candidates.dim() == 1
        return getattr(candidates, original.__name__)() if is_vector else NotImplemented
    lifted = _sizes(numbers, candidates)
    if lifted is not None:
        return functools.reduce(functools.partial(numbers.apply, original.__name__), lifted)
    return NotImplemented if items is None else getattr(builtins, original.__name__)(items)


def _product(numbers: Numbers, _original: Any, *args: Any, **keywords: Any) -> Any:
    lifted = _sizes(numbers, args[0]) if len(args) == 1 and not keywords else None
    return NotImplemented if lifted is None else functools.reduce(operator.mul, lifted)


def _construct(numbers: Numbers, position: int, original: Any, *args: Any, **keywords: Any) -> Any:
    """Stack the entries of ``torch.tensor([height, width])``, which is argument ``position``."""
    data = args[position] if position < len(args) else None
    is_legacy = isinstance(original, type)
    if is_legacy and type(data) not in (list, tuple):  # These are sizes, and not contents.
        return NotImplemented
    live: list[Any] = []

    def placeholder(item: Any) -> Any:
        if isinstance(item, (list, tuple)):
            return [placeholder(entry) for entry in item]
        kind = numbers.kind(item)
        if kind or (isinstance(item, torch.Tensor) and numbers.is_computed(item)):
            live.append(item)
            return kind() if kind else item
        return item

    blank = placeholder(data)
    if not live or (original is torch.as_tensor and blank is data):
        return NotImplemented
    example = original(*args[:position], blank, *args[position + 1 :], **keywords)

    def build(item: Any) -> torch.Tensor:
        if isinstance(item, (list, tuple)):
            return torch.stack([build(entry) for entry in item])
        if numbers.kind(item):
            return numbers.as_tensor(item, example.dtype)
        if not isinstance(item, torch.Tensor):
            return torch.tensor(item, dtype=example.dtype)
        copy = item.detach().to("cpu", example.dtype, copy=True)
        return copy if item is data or not item.dim() else copy.reshape(())

    return build(data).to(example.device)


def _construct_from_first(numbers: Numbers, *args: Any, **keywords: Any) -> Any:
    return _construct(numbers, 0, *args, **keywords)


def _tensor_split(numbers: Numbers, _original: Any, *args: Any, **keywords: Any) -> Any:
    """Torch's own branches on the remainder."""
    given = {"dim": 0, **dict(zip(("input", "sections", "dim"), args)), **keywords}
    x, count, dim = given["input"], given.get("sections"), given["dim"]
    if type(count) is not int or count < 1:
        return NotImplemented
    length = numbers.lift(x.size(dim))
    if not numbers.kind(length):
        return NotImplemented
    edges = [
        i * (length // count) + numbers.apply("min", i, length % count) for i in range(count + 1)
    ]
    before = (slice(None),) * (dim % x.dim())
    return tuple(x[(*before, slice(*span))] for span in zip(edges, edges[1:]))


def _fill_diagonal(_original: Any, x: torch.Tensor, fill_value: Any, wrap: bool = False) -> Any:
    """torch.export fixes the sizes, and TorchScript has no operator for it that is not in place."""
    rows, *others = (
        torch.arange(x.size(axis), device=x.device)[(..., *[None] * (x.dim() - 1 - axis))]
        for axis in range(x.dim())
    )
    if wrap and x.dim() == 2:
        rows = rows % (x.size(1) + 1)
    is_diagonal = functools.reduce(operator.and_, (rows == other for other in others))
    return x.masked_fill_(is_diagonal, fill_value)


def _linspace(numbers: Numbers, _original: Any, *args: Any, **keywords: Any) -> Any:
    """torch.export fixes the count, and TorchScript divides by zero if it is 1."""
    names = ("start", "end", "steps")
    given = {**dict(zip(names, args)), **keywords}
    start, end, steps = (numbers.lift(given.pop(name, None), elements=False) for name in names)
    dtype = given.pop("dtype", None) or torch.get_default_dtype()
    is_plain = dtype.is_floating_point and set(given) <= {"device"}
    if not numbers.kind(steps) or not is_plain:
        return NotImplemented
    places = torch.arange(steps, dtype=torch.promote_types(dtype, torch.float32), **given)
    # Multiplying first keeps linspace(0, n - 1, n) whole.
    return (start + places * (end - start) / numbers.apply("max", steps - 1, 1)).to(dtype)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    len: _len,
    isinstance: _isinstance,
    int: _of_numbers(_rounding(math.trunc)),
    float: _of_numbers(lambda numbers, x: numbers.apply("float", x)),
    round: _of_numbers(_rounding(round)),
    _MIN: _extreme,
    _MAX: _extreme,
    math.trunc: _of_numbers(_rounding(math.trunc)),
    math.floor: _of_numbers(_rounding(math.floor)),
    math.ceil: _of_numbers(_rounding(math.ceil)),
    math.sqrt: _of_numbers(_real("sqrt")),
    math.log2: _of_numbers(_real("log2")),
    math.log: _log,
    math.exp: _of_numbers(_exp),
    divmod: _of_numbers(lambda _, x, y: (x // y, x % y), count=2, elements=False),
    _POW: _of_numbers(lambda numbers, x, y: numbers.apply("float", x) ** y, count=2),
    np.floor: _of_numbers(_numpy_rounding(math.floor), elements=False),
    np.ceil: _of_numbers(_numpy_rounding(math.ceil), elements=False),
    np.sqrt: _of_numbers(_real("sqrt"), elements=False),
    np.log2: _of_numbers(_real("log2"), elements=False),
    np.log: _of_numbers(_real("log2", math.log(2)), elements=False),
    np.prod: _product,
    torch.linspace: _linspace,
    torch.tensor_split: _tensor_split,
    torch.tensor: _construct_from_first,
    torch.as_tensor: _construct_from_first,
    **{getattr(torch, name): _construct_from_first for name in _LEGACY_CONSTRUCTORS},
}
