"""Normalisation that needs no size at export time.

Unless the channel count is certain, missing weights are shaped by the input as the graph runs.
The core folds them into constants wherever it proves the count.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from onnxfix.torch._symbolics._common import cast, full
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT, torchscript_utils


def _in_one_type(norm: Callable[..., Any]) -> Callable[..., Any]:
    """Under autocast a norm gets half precision with float32 weights, and computes in float32."""

    @functools.wraps(norm)
    def apply(g: Builder, x: Value, *rest: Any) -> Any:
        has_wider = any(isinstance(item, Value) and item.dtype == torch.float32 for item in rest)
        if not has_wider or x.dtype not in (torch.float16, torch.bfloat16):
            return norm(g, x, *rest)
        y = norm(g, cast(g, x, torch.float32), *rest, may_decline=False)
        return cast(g, y, g.result_dtype() or x.dtype)

    return apply


@symbolic("instance_norm")
@_in_one_type
def instance_norm(
    g: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    use_input_stats: bool,
    _momentum: float,
    eps: float,
    _cudnn: bool,
    **_may_decline: bool,
) -> Value:
    scale, shift = _affine(g, x, weight, bias)
    if use_input_stats or mean is None or variance is None:
        return g.op("InstanceNormalization", x, scale, shift, epsilon=eps)
    statistics = g.cast_like(mean, x), g.cast_like(variance, x)
    return g.op("BatchNormalization", x, scale, shift, *statistics, epsilon=eps)


@symbolic("batch_norm", only=TORCHSCRIPT)
@_in_one_type
def batch_norm(
    g: Builder,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn: bool,
    may_decline: bool = True,
) -> Any:
    is_complete = all(argument is not None for argument in (weight, bias, mean, variance))
    # Outside an export for training, torch's own falls back on the running statistics.
    if may_decline and is_complete and (not training or _is_exporting_for_training()):
        return NotImplemented
    if not training:
        return instance_norm(g, x, weight, bias, mean, variance, False, momentum, eps, cudnn)
    # Statistics over the batch are those of a single instance that holds all of it.
    by_channel = g.op("Transpose", g.op("Reshape", x, [0, 0, 1, -1]), perm=[2, 1, 0, 3])
    normalized = g.op(
        "InstanceNormalization", by_channel, *_affine(g, x, weight, bias), epsilon=eps
    )
    return g.op("Reshape", g.op("Transpose", normalized, perm=[2, 1, 0, 3]), g.op("Shape", x))


@symbolic("group_norm", only=TORCHSCRIPT)
@_in_one_type
def group_norm(
    g: Builder,
    x: Value,
    groups: int | Value,
    weight: Value | None,
    bias: Value | None,
    eps: float,
    _cudnn: bool,
    may_decline: bool = True,
) -> Any:
    if may_decline and isinstance(groups, int) and (x.rank or 0) > 2 and weight is not None:
        return NotImplemented
    normalized = _standardize(g, g.op("Reshape", x, [0, groups, -1]), eps)
    if weight is not None or bias is not None:
        by_channel = g.op("Reshape", normalized, [0, _channels(g, x), -1])
        columns = [None if v is None else g.op("Reshape", v, [-1, 1]) for v in (weight, bias)]
        normalized = scale_and_shift(g, by_channel, *columns)
    return g.op("Reshape", normalized, g.op("Shape", x))


@symbolic("layer_norm", only=TORCHSCRIPT)
@_in_one_type
def layer_norm(
    g: Builder,
    x: Value,
    normalized_shape: list[int | Value] | Value,
    weight: Value | None,
    bias: Value | None,
    eps: float,
    _cudnn: bool,
    may_decline: bool = True,
) -> Any:
    if isinstance(normalized_shape, Value):
        row_length = g.op("ReduceProd", normalized_shape)
        rows = g.op("Reshape", x, [-1, 1, row_length])
    elif not may_decline or any(isinstance(size, Value) for size in normalized_shape):
        first_axis = (x.rank or 0) - len(normalized_shape)
        rows = g.op("Reshape", g.op("Flatten", x, axis=first_axis), [0, 1, -1])
    else:
        return NotImplemented
    normalized = g.op("Reshape", _standardize(g, rows, eps), g.op("Shape", x))
    return scale_and_shift(g, normalized, weight, bias)


@symbolic("layer_norm", only=DYNAMO)
@_in_one_type
def layer_norm_on_dynamo(g: Builder, x: Value, *rest: Any, may_decline: bool = True) -> Any:
    if may_decline:
        return NotImplemented
    shape, weight, bias, eps, _ = rest
    scale = full(g, shape, 1, x.dtype) if weight is None else weight
    return g.op("LayerNormalization", x, scale, bias, axis=-len(shape), epsilon=eps)


def _is_exporting_for_training() -> bool:
    state = getattr(torchscript_utils(), "GLOBALS", None)
    if state is None:  # torch 1.10
        return bool(torch.onnx.symbolic_helper._training_mode)
    return bool(getattr(state, "export_training", state.training_mode))


def _channels(g: Builder, x: Value) -> int | Value:
    known = None if x.shape is None else x.shape[1]
    return g.op("Gather", g.op("Shape", x), [1]) if known is None else known


def _per_channel(g: Builder, x: Value, given: Value | None, default: float) -> Value:
    if given is not None:
        return g.cast_like(given, x)
    channels = _channels(g, x)
    if isinstance(channels, int):
        return g.cast_like(g.constant([default] * channels, x.dtype), x)
    fill = torch.tensor([default], dtype=torch.float32)
    return g.cast_like(g.op("ConstantOfShape", channels, value=fill), x)


def _affine(g: Builder, x: Value, weight: Value | None, bias: Value | None) -> tuple[Value, Value]:
    return _per_channel(g, x, weight, 1.0), _per_channel(g, x, bias, 0.0)


def _standardize(g: Builder, x: Value, eps: float) -> Value:
    return g.op("InstanceNormalization", x, *_affine(g, x, None, None), epsilon=eps)


def scale_and_shift(g: Builder, x: Value, weight: Value | None, bias: Value | None) -> Value:
    if weight is not None:
        x = g.op("Mul", x, g.cast_like(weight, x))
    if bias is not None:
        x = g.op("Add", x, g.cast_like(bias, x))
    return x
