"""Calls that index, order and scan, in families that each make one model with many outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

NAN, INF = float("nan"), float("inf")


class Family(NamedTuple):
    inputs: Callable[[int], tuple[torch.Tensor, ...]]  # for a size of at least 5
    calls: list[Callable[..., Any]]
    calls_of_torch_2: tuple[Callable[..., Any], ...] = ()

    def available(self) -> list[Callable[..., Any]]:
        return [*self.calls, *(self.calls_of_torch_2 if torch.__version__ >= "2.1" else ())]

    def __call__(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return tensors([call(*inputs) for call in self.available()])


def tensors(tree: Any) -> tuple[torch.Tensor, ...]:
    if isinstance(tree, (list, tuple)):
        return tuple(leaf for item in tree for leaf in tensors(item))
    return (tree,)


def tied(*shape: int) -> torch.Tensor:
    return torch.randint(-3, 4, shape).float()


def with_nan(n: int) -> torch.Tensor:
    x = tied(5, n)
    x[0, 2] = x[1, 0] = x[1, 3] = x[2] = NAN
    x[0, 1], x[1, 1:3], x[1, 4:], x[3, 1], x[3, 2] = INF, INF, INF, -INF, INF
    return x


def wide(index: torch.Tensor) -> torch.Tensor:
    return index[:, None].expand(-1, 3)


def written(x: torch.Tensor, key: Any, value: Any) -> torch.Tensor:
    y = x.clone()
    y[key] = value
    return y


ALL = slice(None)

FAMILIES = {
    "scatters": Family(
        lambda n: (tied(n, 3), torch.randint(0, n - 1, (2 * n,)), tied(2 * n, 3)),
        [
            lambda x, i, s: x.scatter_add(0, wide(i), s),
            lambda x, i, s: x.scatter_add(-2, s[1:, :2].abs().long(), s),
            lambda x, i, s: x.scatter(1, x[:, :2].abs().long() % 3, 2.0, reduce="multiply"),
            lambda x, i, s: x.scatter(0, wide(i), 7),
            lambda x, i, s: x.scatter_reduce(0, wide(i), s, "amax", include_self=False),
            lambda x, i, s: x.long().scatter_reduce(0, wide(i), s.long(), "mean"),
            lambda x, i, s: x.t().index_add(1, i.int(), s.t(), alpha=-2),
            lambda x, i, s: x.index_reduce(0, i, s, "mean", include_self=False),
            lambda x, i, s: x.index_copy(1, torch.tensor([2, 0]), x[:, :2]),
            lambda x, i, s: (x > 0).index_fill(0, i[:2] - 2, 1),
            lambda x, i, s: x.put(i - 2, s[:, 0], accumulate=True),
            lambda x, i, s: (x.masked_scatter(x[:, :1] > 0, s), s.masked_select(x[0] > 0)),
        ],
    ),
    "indexing": Family(
        lambda n: (torch.randn(n, 3, 4), torch.randint(-3, 3, (n + 1,))),
        [
            lambda x, i: (x[i, i], x[:, i, i], x[i, :, i[:, None]], x[..., i]),
            lambda x, i: (x[x > 0], x[:, x[0] > 0], x[x[:, 0, 0] > 0, :, i[:1]]),
            lambda x, i: x.index_put((i[:, None], i), x[0, 0], accumulate=True),
            lambda x, i: x.index_put((x[:, 0, 0] > 0,), x[0], accumulate=True),
            lambda x, i: x.index_put((x[..., 0] > 0,), x[0, 0]),
            lambda x, i: x.index_put((x > 0,), x[x > 0] * 2),
            lambda x, i: x.index_put((torch.tensor([-1, 0]),), x[1, :, :1]),
            lambda x, i: (written(x, (ALL, i), 5.0), written(x, (i, ALL, i), x[0, :, 0])),
            lambda x, i: written(x, (slice(1, None), 1, slice(None, None, 2)), x[0, 0, :2]),
            lambda x, i: (x.take(i), x[0].take_along_dim(i[:2, None].abs() % 3, 0)),
            lambda x, i: (x.repeat_interleave(2, 1), x.repeat_interleave(i[1:].abs(), 0)),
            lambda x, i: (x.repeat_interleave(x.shape[0]), torch.repeat_interleave(i.abs())),
            lambda x, i: (F.one_hot(i + 3, 6), x.double().relu().nonzero(), i.argwhere()),
        ],
    ),
    "searches": Family(
        lambda n: (tied(5, 4 * n), with_nan(n)),
        [
            lambda e, v: torch.searchsorted(e.sort().values, v),
            lambda e, v: torch.searchsorted(e, v, side="right", sorter=e.argsort()),
            lambda e, v: torch.searchsorted(e[0].sort().values, 1, out_int32=True),
            lambda e, v: torch.bucketize(v, torch.tensor([-1, 0, 0, 2]), right=True),
            lambda e, v: torch.bucketize(v, torch.arange(-4, 5.5, 0.5)),
            lambda e, v: (torch.isin(e, v[:2]), torch.isin(e, 2, invert=True)),
        ],
        # Torch 2.1 finds NaN everywhere.
        (lambda e, v: torch.isin(v if torch.__version__ >= "2.5" else v.nan_to_num(9), e),),
    ),
    "scans": Family(
        lambda n: (tied(3, n), with_nan(n)),
        [
            lambda x, odd: (x.cumprod(1), (x > -3).cumprod(0), (x > 0).cumsum(-1)),
            lambda x, odd: (odd.cummax(1), x.int().cummin(0), odd.logcumsumexp(0)),
            lambda x, odd: (x.diff(n=2, prepend=x[:, :2]), (x > 0).diff(dim=0)),
            lambda x, odd: (torch.cumulative_trapezoid(x, x[0]), torch.trapezoid(x, dx=2, dim=0)),
        ],
    ),
    "order": Family(
        lambda n: (tied(3, n), with_nan(n)),
        [
            lambda x, odd: (x.sort(stable=True), x.sort(stable=True, dim=0, descending=True)),
            lambda x, odd: ((x > 0).sort(stable=True), x.msort(), x.topk(2, largest=False).values),
            lambda x, odd: (x.median(), x.long().median(1, keepdim=True), odd.median(1)),
            lambda x, odd: (odd.nanmedian(), odd.nanmedian(1).values, x.kthvalue(2).values),
            lambda x, odd: (x.mode(), x.mode(0, keepdim=True)),
            lambda x, odd: (x.quantile(0.3), x.quantile(torch.tensor([0, 0.6, 1]), 1, True)),
            lambda x, odd: odd.clamp(-9, 9).quantile(0.5, 1, interpolation="midpoint"),
            lambda x, odd: odd.clamp(-9, 9).nanquantile(0.7, 1, interpolation="nearest"),
            lambda x, odd: (x.max(1), x.min(0, True), x.argmin(), odd[3:].max()),
            lambda x, odd: (x.amax((0, 1), True), x.aminmax(dim=1), (x > 0).max(1)),
            lambda x, odd: (x.argmax(keepdim=True), torch.max(x, x[0].long()), x.int().prod(1)),
        ],
    ),
    "distinct": Family(
        lambda n: (tied(2 * n, 2),),
        [
            lambda x: x.int().unique(return_inverse=True, return_counts=True),
            lambda x: (x > 0).long().unique(dim=0, return_inverse=True, return_counts=True),
            lambda x: x.sign().unique_consecutive(return_inverse=True, return_counts=True),
            lambda x: (x > 0).long().unique_consecutive(dim=0, return_counts=True),
            lambda x: (x[:, 0].abs().long().bincount(), x[:, 0].abs().int().bincount(x[:, 1], 6)),
            lambda x: (x.histc(4, -2, 2), x.histc(3)),
        ],
    ),
    "layout": Family(
        lambda n: (torch.randn(2, n, n + 1),),
        [
            lambda x: (x.roll(-13, 1), x.roll((3, x.shape[1] // 2), (0, -1)), x.roll(4)),
            lambda x: F.pad(x, (1, 1)).unfold(-1, 3, 2).unfold(1, 2, 1),
            lambda x: (x.diagonal(1, 1, 2), x.diagonal(-1, -1, 0), x[0].diag(), x[0].trace()),
            lambda x: (x.diag_embed(-2, 2, 0), x[0, 0].diag(1), (x[:, 0] > 0).diagflat()),
            lambda x: x.diagonal_scatter(x[:, 1, 2:], -1, 1, 2),
            lambda x: torch.block_diag(x[0], x[0, 0].long(), x[0, 0, 0]),
            lambda x: (x.triu(1), (x > 0).tril(-1), x.to(torch.int8).triu(x.shape[1] - 4)),
            lambda x: (torch.triu_indices(3, 4, 1), torch.tril_indices(3, 2)),
            lambda x: (x.split([2, x.shape[1] - 2], 1), x.split(1), x.split(2), x.chunk(2, 0)),
            lambda x: (x.tensor_split(2, 1), x.tensor_split([2], 2), x.hsplit([1, 3])),
            lambda x: (x.sum(1, True).squeeze(1), x.squeeze(1), x[:, :1].squeeze()),
            lambda x: (x.rot90(1, (2, 1)), x.fliplr(), x[0].T, x.narrow(1, -2, 2)),
            lambda x: (x.permute(0, -1, 1).transpose(0, 1), torch.linalg.diagonal(x, offset=2)),
            lambda x: x.slice_scatter(x[:, :2], 1, 1, 4, 2).select_scatter(x[..., 0], 2, -1),
        ],
        (
            lambda x: (x[:1, :, :1].squeeze((0, 1, 2)), torch.unbind_copy(x), torch.t_copy(x[0])),
            lambda x: (torch.view_copy(x, (2, -1)), torch.expand_copy(x[:1], (2, 3, -1, -1))),
        ),
    ),
}
