"""Run the eager model as another correct implementation might: rounding and breaking ties its way.

What changes in such a run is not determined by the model, so an export cannot be blamed for it.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

# Operators that round. Those that move, select or compare are exact in any implementation.
_ROUNDS = re.compile(
    r".*(mm|conv|linear|matmul|norm|softmax|attention|pool.*avg|avg_pool|sampler|fft|linalg|rnn).*"
    r"|(upsample_(bi|tri)|_upsample_bi|special_|log|exp(?!and|on)|embedding|_cdist|_euclid).*"
    r"|(add|sub|rsub|mul|div|reciprocal|r?sqrt|pow|lerp|addcmul|addcdiv|dot|mv|hypot|erfc?)"
    r"|(cum|nan)?(sum|prod|mean)|(var|std)(_mean)?|a?(sin|cos|tan)[h2]?|sigmoid|gelu|softplus"
    r"|c?elu|silu|mish"
)
# Runtimes get these as a difference from 1, so that even their smallest results have its error.
_SATURATES = ("sigmoid", "elu", "celu", "softplus", "log_sigmoid_forward")
# The same, times the operand.
_GATES = ("silu", "mish", "gelu")
_PICKS_AN_INDEX = ("median", "nanmedian", "kthvalue", "mode")
# Units in the last place by which float32 and float64 results move, from one pair of runs to the
# next. The second run of a pair moves them the other way, so that one of the two crosses an edge.
_AMPLITUDES = (4, 16, 64)


class Rounding:
    """One such run. It draws from a generator of its own, so the model's numbers stay the same."""

    def __init__(self, pair: int, sign: int) -> None:
        self._pair = pair
        self._sign = sign
        self._generator = np.random.default_rng(pair)

    @staticmethod
    def runs() -> list[Rounding]:
        return [Rounding(pair, sign) for pair in range(len(_AMPLITUDES)) for sign in (1, -1)]

    def moved(self, value: Any, cancelled: Any = 0.0) -> Any:
        """``cancelled`` is the size of a term whose rounding error is left in the value."""
        is_real = isinstance(value, torch.Tensor) and value.is_floating_point()
        if not is_real or value.layout != torch.strided or getattr(value, "is_nested", False):
            return value
        unit = torch.finfo(value.dtype).eps
        amplitude = _AMPLITUDES[self._pair] if value.element_size() > 2 else 1 + self._pair / 2
        noise = (
            torch.from_numpy(np.asarray(self._generator.random(value.shape, np.float32))) * 2 - 1
        )
        error = value.abs() * (amplitude * unit) + cancelled * torch.finfo(torch.float32).eps
        step = self._sign * noise.to(value) * error
        # A short number, such as 0.5 or 3, is no result of rounding, and an edge there is real.
        is_exact = ((value * 64).frac() == 0) & (value.abs() * unit < 2**-10)
        return torch.where(is_exact | ~(value + step).isfinite(), value, value + step)

    @contextlib.contextmanager
    def applied(self, model: Any) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            intercepting = _interceptor()
            if intercepting is not None:
                stack.enter_context(intercepting(self._run))
            elif isinstance(model, torch.nn.Module):  # On torch 1.10, only modules can be reached.
                for module in model.modules():
                    if not isinstance(module, torch.jit.ScriptModule):
                        hook = module.register_forward_hook(lambda _, __, out: self.moved(out))
                        stack.callback(hook.remove)
            yield

    def _run(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.__name__.partition(".")[0]
        plain = name.rstrip("_")
        cancelled = args[0].abs() if plain in _GATES else float(plain in _SATURATES)
        result = operator(*args, **kwargs)
        if name == "dequantize" and isinstance(result, torch.Tensor):
            # Runtimes round biases and products their own way, and end a step or two apart.
            is_uniform = args[0].is_quantized and args[0].qscheme() == torch.per_tensor_affine
            return result + self._sign * args[0].q_scale() / 3 if is_uniform else result
        if name == "topk" or (name == "sort" and not kwargs.get("stable")):
            return self._with_other_ties(name, result, args, kwargs)
        if name in _PICKS_AN_INDEX and isinstance(result, tuple):
            return self._with_other_index(name, result, args)
        if _ROUNDS.fullmatch(plain) and kwargs.get("rounding_mode") is None:
            first = result[0] if isinstance(result, (tuple, list)) and result else result
            moved = self.moved(first, cancelled)
            if moved is not first:
                first.copy_(moved)
        return result

    def _with_other_ties(
        self, name: str, result: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """Put equal elements in the order of their indices, as ONNX does, or against it."""
        source, *rest = args[:1] + args[2:] if name == "topk" else args
        axis = rest[0] if rest else kwargs.get("dim", -1)
        descending = rest[1] if len(rest) > 1 else kwargs.get("descending", name == "topk")
        if source.dim() == 0:
            return result
        source = source if self._sign > 0 else source.flip(axis)
        values, order = source.sort(dim=axis, descending=descending, stable=True)
        order = order if self._sign > 0 else source.shape[axis] - 1 - order
        count = result[0].shape[axis]
        return values.narrow(axis, 0, count).contiguous(), order.narrow(axis, 0, count).contiguous()

    def _with_other_index(self, name: str, result: Any, args: tuple[Any, ...]) -> Any:
        """Point at the first of the elements that have the value, or at the last."""
        source, *rest = args[:1] + args[2:] if name == "kthvalue" else args
        axis = rest[0] if rest else -1
        if source.dim() == 0:
            return result
        values, indices = result
        matches = source == (values if values.dim() == source.dim() else values.unsqueeze(axis))
        index = matches.byte().argmax(axis)
        if self._sign < 0:
            index = source.shape[axis] - 1 - matches.flip(axis).byte().argmax(axis)
        return values, torch.where(matches.any(axis), index, indices.view_as(index)).view_as(
            indices
        )


@functools.cache
def _interceptor() -> Callable[[Any], contextlib.AbstractContextManager[Any]] | None:
    """Return what makes a context in which a function is called in place of each operator."""
    try:
        dispatch = importlib.import_module("torch.utils._python_dispatch")
        base = dispatch.TorchDispatchMode
    except (ImportError, AttributeError):
        return None

    def intercepting(run: Any) -> Any:
        # No constructor: that of torch 1.12's base class takes arguments, and later ones do not.
        class Mode(base):  # type: ignore[misc, valid-type]
            supports_higher_order_operators = True

            def __torch_dispatch__(
                self, op: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                return run(op, tuple(args), kwargs or {})

        return Mode() if hasattr(base, "__enter__") else dispatch.push_torch_dispatch_mode(Mode)

    return intercepting
