"""Bags of embeddings, and the bilinear layer."""

from __future__ import annotations

import math
from typing import Any

import torch

from onnxfix.torch._symbolics._common import (
    arange,
    cast,
    narrow,
    permute,
    rank,
    reshape,
    size,
    sizes,
    unsqueeze,
)
from onnxfix.torch._symbolics._spatial import trailing, widened
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_SUM, _MEAN, _MAX = range(3)


@symbolic("_embedding_bag", "_embedding_bag_forward_only")
def native_embedding_bag(g: Builder, *arguments: Any) -> tuple[Any, ...]:
    """Here a padding index of -1 means none."""
    return embedding_bag(g, *arguments[: 8 if arguments[-1] < 0 else 9])


@symbolic("embedding_bag")
def embedding_bag(
    g: Builder,
    table: Value,
    indices: Value,
    offsets: Value,
    _scales_gradient: bool,
    mode: int,
    _sparse: bool,
    factors: Value | None,
    has_last_offset: bool,
    padding_index: int | None = None,
) -> tuple[Any, ...]:
    """Each bag is filled up to the longest, so that no loop is needed."""
    indices, bounds = cast(g, indices, torch.int64), cast(g, offsets, torch.int64)
    count = size(g, indices, 0)
    if not has_last_offset:
        bounds = g.op("Concat", bounds, [count], axis=0)
    starts, ends = narrow(g, bounds, 0, 0, -1), narrow(g, bounds, 0, 1)
    longest = g.op("ReduceMax", g.op("Concat", ends - starts, [1], axis=0), keepdims=0)
    entries = trailing(g, starts, 1) + arange(g, longest)
    is_real = entries < trailing(g, ends, 1)
    # The filling reads one more entry, which is there even when all the bags are empty.
    entries = g.op("Where", is_real, entries, count)
    words = g.op("Gather", g.op("Concat", indices, [0], axis=0), entries)
    if padding_index is not None:
        skipped = padding_index + size(g, table, 0) if padding_index < 0 else padding_index
        is_real &= ~g.op("Equal", words, skipped)
    rows = widened(g, g.op("Gather", table, words))
    if factors is not None:
        factors = g.op("Gather", g.op("Concat", factors, [0], axis=0), entries)
        rows *= g.cast_like(unsqueeze(g, factors, 2), rows)
    rows = g.op("Where", unsqueeze(g, is_real, 2), rows, -math.inf if mode == _MAX else 0)
    bags = g.op("ReduceMax" if mode == _MAX else "ReduceSum", rows, [1], keepdims=0)
    lengths = g.op("ReduceSum", g.cast_like(is_real, bags), [1])
    if mode == _MEAN:
        bags /= g.op("Max", lengths, 1)
    elif mode == _MAX:
        bags = g.op("Where", lengths > 0, bags, 0)
    # The other results serve only the gradient.
    return g.cast_like(bags, table), None, None, None


@symbolic("bilinear", only=TORCHSCRIPT)
def bilinear(g: Builder, left: Value, right: Value, weight: Value, bias: Value | None) -> Value:
    features, left_features, right_features = sizes(g, weight)
    by_left = reshape(g, permute(g, weight, [1, 0, 2]), [left_features, features * right_features])
    forms = reshape(
        g, g.op("MatMul", left, by_left), [*sizes(g, left)[:-1], features, right_features]
    )
    y = g.op("Squeeze", g.op("MatMul", forms, trailing(g, right, 1)), [rank(right)])
    return y if bias is None else y + bias
