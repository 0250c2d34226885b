"""The norms that also return their statistics, and batch norm in training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from onnxfix.torch._symbolics._common import along, cast, product, rank, reshape, sizes
from onnxfix.torch._symbolics._spatial import widened
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.norms import instance_norm, scale_and_shift
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT


class _Moments:
    """The statistics over some axes, which are kept with size 1."""

    def __init__(self, g: Builder, x: Value, axes: Sequence[int], eps: float) -> None:
        wide = widened(g, x)
        self.mean = g.op("ReduceMean", wide, list(axes))
        centered = wide - self.mean
        self.variance = g.op("ReduceMean", centered * centered, list(axes))
        self.inverse_deviation = g.op("Reciprocal", g.op("Sqrt", self.variance + eps))
        self.normalized = g.cast_like(centered * self.inverse_deviation, x)

    def saved(self, g: Builder, shape: list[Any] | None = None) -> list[Value]:
        """Return the operator's second and third results."""
        both = (self.mean, self.inverse_deviation)
        shaped = both if shape is None else (g.op("Reshape", value, shape) for value in both)
        return [cast(g, value, g.result_dtype(1)) for value in shaped]


def _by_channel(g: Builder, x: Value, weight: Value | None, bias: Value | None) -> Value:
    columns = (None if v is None else along(g, v, 1, rank(x)) for v in (weight, bias))
    return scale_and_shift(g, x, *columns)


@symbolic("native_layer_norm", only=TORCHSCRIPT)
def native_layer_norm(
    g: Builder, x: Value, shape: list[Any], weight: Value | None, bias: Value | None, eps: float
) -> tuple[Value, ...]:
    moments = _Moments(g, x, range(rank(x) - len(shape), rank(x)), eps)
    return scale_and_shift(g, moments.normalized, weight, bias), *moments.saved(g)


@symbolic("native_group_norm", only=TORCHSCRIPT)
def native_group_norm(
    g: Builder, x: Value, weight: Value | None, bias: Value | None, *numbers: Any
) -> tuple[Value, ...]:
    groups, eps = numbers[3:]
    moments = _Moments(g, g.op("Reshape", x, [0, groups, -1]), [2], eps)
    y = _by_channel(g, reshape(g, moments.normalized, sizes(g, x)), weight, bias)
    return y, *moments.saved(g, [-1, groups])


@symbolic("_native_batch_norm_legit_functional")
def batch_norm_and_updates(
    g: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Any,
    variance: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Any, ...]:
    """Return the result, the batch's statistics, and the new running ones."""
    if not training:
        y = instance_norm(g, x, weight, bias, mean, variance, False, momentum, eps, False)
        nothing = g.constant([], g.result_dtype(1) or x.dtype)
        return y, nothing, nothing, mean, variance
    axes = [0, *range(2, rank(x))]
    moments = _Moments(g, x, axes, eps)
    results = (_by_channel(g, moments.normalized, weight, bias), *moments.saved(g, [-1]))
    if mean is None or variance is None:
        return *results, mean, variance
    count = g.cast_like(cast(g, product([sizes(g, x)[axis] for axis in axes]), None), moments.mean)
    updates = (
        old * (1 - momentum) + g.cast_like(g.op("Reshape", new, [-1]), old) * momentum
        for old, new in ((mean, moments.mean), (variance, moments.variance * count / (count - 1)))
    )
    return *results, *updates


@symbolic("native_batch_norm", "_native_batch_norm_legit")
def native_batch_norm(g: Builder, x: Value, weight: Any, bias: Any, *rest: Any) -> tuple[Any, ...]:
    """One overload has no running statistics before ``training``, ``momentum`` and ``eps``."""
    completed: tuple[Any, ...] = (None, None, *rest)[-5:]
    return batch_norm_and_updates(g, x, weight, bias, *completed)[:3]


@symbolic("_native_batch_norm_legit_no_training")
def batch_norm_for_inference(g: Builder, *arguments: Any) -> tuple[Any, ...]:
    *tensors, momentum, eps = arguments
    return native_batch_norm(g, *tensors, False, momentum, eps)


@symbolic("_batch_norm_with_update", only=TORCHSCRIPT)
def batch_norm_with_update(g: Builder, *arguments: Any) -> tuple[Any, ...]:
    *tensors, momentum, eps = arguments
    return *native_batch_norm(g, *tensors, True, momentum, eps), g.constant([], torch.uint8)
