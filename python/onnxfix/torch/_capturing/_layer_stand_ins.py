"""torch's transformer stacks without their decisions on data, for the length of an export."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.nn.modules import transformer

from onnxfix.torch._capturing import _recurrent_stand_ins
from onnxfix.torch._state import replaced

# Before it, a nested tensor comes back only as long as its longest sequence.
_KEEPS_LENGTH = hasattr(torch, "_nested_tensor_from_mask_left_aligned")


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    encoder = transformer.TransformerEncoder
    switches = getattr(torch.backends, "mha", None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_recurrent_stand_ins.in_place())
        if switches is None or switches.get_fastpath_enabled():
            stack.enter_context(replaced(encoder, "forward", _without_nesting(encoder.forward)))
        if hasattr(transformer, "_detect_is_causal_mask"):
            stack.enter_context(replaced(transformer, "_detect_is_causal_mask", _is_said_causal))
        yield


def depends_on_autograd(model: object) -> bool:
    """Say whether a model may give other results without gradients than with them."""
    modules = model.modules() if isinstance(model, torch.nn.Module) else ()
    return any(isinstance(module, transformer.TransformerEncoder) for module in modules)


def _is_said_causal(mask: Any, is_causal: bool | None = None, size: Any = None) -> bool:
    """Torch compares the mask with a causal one to pick a kernel. Applying it gives the same."""
    return is_causal is True


def _without_nesting(stock: Callable[..., Any]) -> Callable[..., Any]:
    """At inference the encoder packs its batch into a nested tensor, which zeroes the padding."""
    signature = inspect.signature(stock)

    @functools.wraps(stock)
    def forward(encoder: Any, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(encoder, *args, **kwargs).arguments
        padding = given.get("src_key_padding_mask")
        if padding is None or given.get("mask") is not None or not _nests(encoder, given["src"]):
            return stock(encoder, *args, **kwargs)
        with replaced(encoder, _switch_of(encoder), False), replaced(encoder, "norm", None):
            output = stock(encoder, *args, **kwargs)
        output = _cleared(output, padding.to(torch.bool), getattr(encoder, "mask_check", False))
        return output if encoder.norm is None else encoder.norm(output)

    return forward


def _switch_of(encoder: Any) -> str:
    return "use_nested_tensor" if hasattr(encoder, "use_nested_tensor") else "enable_nested_tensor"


def _nests(encoder: Any, src: torch.Tensor) -> bool:
    layer = encoder.layers[0]
    if not getattr(encoder, _switch_of(encoder), False) or src.dim() != 3:
        return False
    if not isinstance(layer, transformer.TransformerEncoderLayer) or torch.is_autocast_enabled():
        return False
    is_fusable = not layer.norm_first and layer.self_attn.batch_first and not layer.training
    needs_gradient = any(tensor.requires_grad for tensor in (src, *layer.parameters()))
    return bool(
        is_fusable
        and layer.activation_relu_or_gelu
        and not (needs_gradient and torch.is_grad_enabled())
    )


def _cleared(output: torch.Tensor, padding: torch.Tensor, checks_mask: bool) -> torch.Tensor:
    if checks_mask:
        # One sequence with padding before a token keeps the whole batch from being packed.
        has_passed_padding = padding.to(torch.int64).cumsum(1) > 0
        padding = padding & ~(has_passed_padding & ~padding).any()
    output = output.masked_fill(padding.unsqueeze(-1), 0)
    return output if _KEEPS_LENGTH else output[:, : (~padding).sum(1).max()]
