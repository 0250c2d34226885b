"""Loss functions. Torch's exporters lack many, and drop label smoothing and soft targets."""

from __future__ import annotations

from typing import Any

import torch

from onnxfix.torch._symbolics._common import along, cast, rank, size, unsqueeze
from onnxfix.torch._symbolics._elements import (
    as_floats,
    clamp_min,
    equals,
    log1p,
    log_one_plus_exp,
    where,
)
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.distances import p_norm
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

_NONE, _MEAN, _SUM = range(3)
_LOWEST_LOGARITHM = -100


def _reduced(g: Builder, losses: Value, reduction: int) -> Value:
    if reduction == _NONE:
        return losses
    return g.op("ReduceMean" if reduction == _MEAN else "ReduceSum", losses, keepdims=0)


def _total(g: Builder, x: Value, axis: int) -> Value:
    return g.op("ReduceSum", x, [axis], keepdims=0)


@symbolic("cross_entropy_loss")
def cross_entropy(
    g: Builder,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignored: int,
    smoothing: float = 0.0,
) -> Value:
    axis = min(1, rank(x) - 1)
    scores = g.op("LogSoftmax", x, axis=axis)
    is_soft = rank(target) == rank(x)
    if not is_soft and not smoothing:
        return nll_loss(g, scores, target, weight, reduction, ignored)
    weighted = scores if weight is None else scores * along(g, weight, axis, rank(x))
    share = smoothing / g.cast_like(cast(g, size(g, x, axis), None), x)
    if is_soft:
        target = g.cast_like(target, x) * (1 - smoothing) + share
        return _reduced(g, -_total(g, weighted * target, axis), reduction)
    losses, weights = _picked(g, scores, target, weight, ignored)
    spread = where(g, equals(g, target, ignored), 0, -_total(g, weighted, axis))
    return _weighted_mean(g, losses * (1 - smoothing) + spread * share, weights, reduction)


@symbolic("nll_loss_nd", "nll_loss", "nll_loss2d", only=TORCHSCRIPT)
def nll_loss(
    g: Builder, x: Value, target: Value, weight: Value | None, reduction: int, ignored: int
) -> Value:
    return _weighted_mean(g, *_picked(g, x, target, weight, ignored), reduction)


def _picked(
    g: Builder, x: Value, target: Value, weight: Value | None, ignored: int
) -> tuple[Value, Value]:
    """Return each sample's loss and weight, both 0 for one that is ignored."""
    axis = min(1, rank(x) - 1)
    target = cast(g, target, torch.int64)
    skipped = equals(g, target, ignored)
    classes = where(g, skipped, 0, target)
    scores = g.op("GatherElements", x, unsqueeze(g, classes, axis), axis=axis)
    weights = g.cast_like(~skipped, x)
    if weight is not None:
        weights = weights * g.op("Gather", weight, classes)
    return where(g, skipped, 0, -g.op("Squeeze", scores, [axis]) * weights), weights


def _weighted_mean(g: Builder, losses: Value, weights: Value, reduction: int) -> Value:
    if reduction != _MEAN:
        return _reduced(g, losses, reduction)
    return _reduced(g, losses, _SUM) / _reduced(g, weights, _SUM)


@symbolic("binary_cross_entropy", only=TORCHSCRIPT)
def binary_cross_entropy(
    g: Builder, x: Value, target: Value, weight: Value | None, reduction: int
) -> Value:
    yes, no = (clamp_min(g, v, _LOWEST_LOGARITHM) for v in (g.op("Log", x), log1p(g, -x)))
    losses = (target - 1) * no - target * yes
    return _reduced(g, losses if weight is None else losses * weight, reduction)


@symbolic("binary_cross_entropy_with_logits", only=TORCHSCRIPT)
def binary_cross_entropy_with_logits(
    g: Builder, x: Value, target: Value, weight: Any, positive_weight: Any, reduction: int
) -> Value:
    surprise = log_one_plus_exp(g, -x)
    if positive_weight is not None:
        surprise = surprise * ((positive_weight - 1) * target + 1)
    losses = (1 - target) * x + surprise
    return _reduced(g, losses if weight is None else losses * weight, reduction)


def _distance(g: Builder, x: Value, target: Value) -> Value:
    return g.op("Abs", g.op("Sub", *as_floats(g, x, target)))


@symbolic("l1_loss", only=TORCHSCRIPT)
def l1_loss(g: Builder, x: Value, target: Value, reduction: int) -> Value:
    return _reduced(g, _distance(g, x, target), reduction)


@symbolic("smooth_l1_loss", only=TORCHSCRIPT)
def smooth_l1_loss(g: Builder, x: Value, target: Value, reduction: int, beta: float) -> Value:
    if beta == 0:
        return l1_loss(g, x, target, reduction)
    return huber_loss(g, x, target, reduction, beta) / beta


@symbolic("huber_loss", only=TORCHSCRIPT)
def huber_loss(g: Builder, x: Value, target: Value, reduction: int, delta: float) -> Value:
    gap = _distance(g, x, target)
    return _reduced(g, where(g, gap < delta, gap * gap / 2, delta * (gap - delta / 2)), reduction)


@symbolic("soft_margin_loss", only=TORCHSCRIPT)
def soft_margin_loss(g: Builder, x: Value, target: Value, reduction: int) -> Value:
    return _reduced(g, log_one_plus_exp(g, -x * g.cast_like(target, x)), reduction)


@symbolic("margin_ranking_loss", only=TORCHSCRIPT)
def margin_ranking_loss(
    g: Builder, first: Value, second: Value, target: Value, margin: float, reduction: int
) -> Value:
    first, second, target = as_floats(g, first, second, target)
    return _reduced(g, clamp_min(g, margin - target * (first - second), 0), reduction)


@symbolic("hinge_embedding_loss", only=TORCHSCRIPT)
def hinge_embedding_loss(
    g: Builder, x: Value, target: Value, margin: float, reduction: int
) -> Value:
    apart = where(g, equals(g, target, 1), 0, clamp_min(g, margin - x, 0))
    return _reduced(g, apart + where(g, equals(g, target, -1), 0, x), reduction)


@symbolic("triplet_margin_loss", only=TORCHSCRIPT)
def triplet_margin_loss(
    g: Builder,
    anchor: Value,
    positive: Value,
    negative: Value,
    margin: float,
    p: float,
    eps: float,
    swap: bool,
    reduction: int,
) -> Value:
    def between(a: Value, b: Value) -> Value:
        return p_norm(g, a - b + eps, p, [-1], False)

    far = between(anchor, negative)
    if swap:
        far = g.op("Min", far, between(positive, negative))
    return _reduced(g, clamp_min(g, margin + between(anchor, positive) - far, 0), reduction)
