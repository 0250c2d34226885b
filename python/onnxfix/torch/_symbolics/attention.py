"""Scaled dot-product attention, and the fused forms of torch's transformer layers."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    Size,
    Unsupported,
    arange,
    cast,
    expand,
    narrow,
    permute,
    quotient,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_ATTENTION_OPERATOR_SINCE = 23


@functools.cache
def _masked_rows_are_zero() -> bool:
    """A query that may see no key gives NaN before torch 2.5."""
    attend = getattr(torch.nn.functional, "scaled_dot_product_attention", None)
    one = torch.ones(1, 1, 1, device="cpu")
    return attend is not None and not bool(attend(one, one, one, one < 0).isnan())


def _transposed(g: Builder, x: Value) -> Value:
    *batch, rows, columns = range(rank(x))
    return permute(g, x, [*batch, columns, rows])


def _as_bias(g: Builder, allowed: Value, like: Value) -> Value:
    zero, barred = (g.constant(x, like.dtype or torch.float32) for x in (0, -math.inf))
    return g.cast_like(g.op("Where", allowed, zero, barred), like)


def _scores(g: Builder, query: Value, key: Value, scale: Any) -> Value:
    if scale is None:
        width = size(g, query, -1)
        root = width**0.5 if isinstance(width, int) else g.op("Sqrt", cast(g, width, torch.float32))
        scale = 1 / root
    # Scaling the query first keeps half precision from overflowing.
    factor = g.cast_like(scale, query) if isinstance(scale, Value) else scale
    return g.op("MatMul", query * factor, _transposed(g, key))


def _causal(g: Builder, query: Value, key: Value) -> Value:
    """Query i sees the keys up to i, whatever their two lengths."""
    return arange(g, size(g, key, -2)) <= unsqueeze(g, arange(g, size(g, query, -2)), 1)


def _for_each_head(g: Builder, x: Value, heads: Size) -> Value:
    """Repeat each head of a key or value for its group of queries."""
    *batch, own, length, width = sizes(g, x)
    if own in (1, heads):
        return x
    grouped = [*batch, own, quotient(g, heads, own), length, width]
    repeated = expand(g, unsqueeze(g, x, len(batch) + 1), grouped)
    return reshape(g, repeated, [*batch, heads, length, width])


def _is_all_masked(g: Builder, scores: Value, axis: int) -> Value:
    return g.op("Equal", g.op("ReduceMax", scores, [axis]), -math.inf)


def _attend(g: Builder, scores: Value, value: Value, bias: Value | None) -> Value:
    is_blind = None
    if bias is not None and _masked_rows_are_zero():
        # Found in the mask, which is smaller than the scores and often a constant.
        is_blind = _is_all_masked(g, bias, -1)
        bias = g.op("Where", is_blind, 0, bias)
    weights = g.op("Softmax", scores if bias is None else scores + bias, axis=-1)
    result = g.op("MatMul", weights, value)
    return result if is_blind is None else result * g.cast_like(~is_blind, result)


@symbolic("scaled_dot_product_attention", only=TORCHSCRIPT)
@symbolic("scaled_dot_product_attention", opsets=range(_ATTENTION_OPERATOR_SINCE))
def scaled_dot_product_attention(
    g: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None = None,
    dropout: Any = 0.0,
    is_causal: Any = False,
    *,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Value:
    """Dropout is left out, as by torch's exporters: many models pass its rate in eval mode too."""
    if enable_gqa:
        key, value = (_for_each_head(g, x, size(g, query, -3)) for x in (key, value))
    scores = _scores(g, query, key, scale)
    if mask is not None:
        is_bool = mask.dtype == torch.bool
        mask = _as_bias(g, mask, query) if is_bool else g.cast_like(mask, query)
    if is_causal is not False:
        allowed = _causal(g, query, key)
        if isinstance(is_causal, Value):
            allowed = allowed | ~cast(g, is_causal, torch.bool)
        causal = _as_bias(g, allowed, query)
        scores, mask = (scores + causal, None) if mask is None else (scores, mask + causal)
    return _attend(g, scores, value, mask)


@symbolic("_safe_softmax", only=TORCHSCRIPT)
def safe_softmax(g: Builder, x: Value, dim: int, dtype: torch.dtype | None = None) -> Value:
    x = cast(g, x, dtype)
    return g.op("Where", _is_all_masked(g, x, dim), 0, g.op("Softmax", x, axis=dim))


# The fused forms take a mask that is true where a key is hidden.


def _linear(g: Builder, x: Value, weight: Value, bias: Value) -> Value:
    return g.op("MatMul", x, g.op("Transpose", weight, perm=[1, 0])) + bias


def _fused_bias(g: Builder, mask: Value, mask_type: int | None, like: Value) -> Value:
    """``mask_type`` is 0 for (queries, keys), 1 for (batch, keys) and 2 for all four axes."""
    bias = _as_bias(g, ~cast(g, mask, torch.bool), like)
    return unsqueeze(g, bias, 1, 2) if rank(mask) == 2 and mask_type != 0 else bias


@symbolic("_native_multi_head_attention")
def multi_head_attention(
    g: Builder,
    query: Value,
    key: Value,
    value: Value,
    width: int,
    heads: int,
    in_weight: Value,
    in_bias: Value,
    out_weight: Value,
    out_bias: Value,
    mask: Value | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Value, Value]:
    def projected(x: Value, third: int) -> Value:
        rows = (narrow(g, w, 0, third * width, (third + 1) * width) for w in (in_weight, in_bias))
        split = reshape(g, _linear(g, x, *rows), [*sizes(g, x)[:2], heads, width // heads])
        return permute(g, split, [0, 2, 1, 3])

    scores = _scores(g, projected(query, 0), projected(key, 1), None)
    if mask is not None:
        scores = scores + _fused_bias(g, mask, mask_type, query)
    weights = g.op("Softmax", scores, axis=-1)
    mixed = permute(g, g.op("MatMul", weights, projected(value, 2)), [0, 2, 1, 3])
    result = _linear(g, reshape(g, mixed, [*sizes(g, query)[:2], width]), out_weight, out_bias)
    return result, g.op("ReduceMean", weights, [1], keepdims=0) if average_weights else weights


@symbolic("_transformer_encoder_layer_fwd")
def encoder_layer(g: Builder, x: Value, *args: Any) -> Value:
    attention, (use_gelu, norm_first, eps) = args[:6], args[6:9]
    norms, feed_forward, (mask, *mask_type) = args[9:13], args[13:17], args[17:]

    def attend(x: Value) -> Value:
        options: tuple[Any, ...] = (*attention, mask, False, False, *mask_type)
        return multi_head_attention(g, x, x, x, *options)[0]

    def mix(x: Value) -> Value:
        hidden = g.op("Gelu" if use_gelu else "Relu", _linear(g, x, *feed_forward[:2]))
        return _linear(g, hidden, *feed_forward[2:])

    for block, affine in ((attend, norms[:2]), (mix, norms[2:])):
        if norm_first:
            x = x + block(g.op("LayerNormalization", x, *affine, epsilon=eps))
        else:
            x = g.op("LayerNormalization", x + block(x), *affine, epsilon=eps)
    return x


@symbolic("rms_norm", only=TORCHSCRIPT)
def rms_norm(g: Builder, x: Value, shape: Any, weight: Value | None, eps: float | None) -> Value:
    if not isinstance(shape, list):
        raise Unsupported("the number of axes that rms_norm covers is unknown; write them out")
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32
    wide = cast(g, x, dtype)
    mean_square = g.op("ReduceMean", wide * wide, list(range(-len(shape), 0)))
    result = wide / g.op("Sqrt", mean_square + (torch.finfo(dtype).eps if eps is None else eps))
    return g.cast_like(result if weight is None else result * cast(g, weight, dtype), x)
