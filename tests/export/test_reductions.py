"""Reductions, losses, products and stacking, with dynamic sizes."""

import math

import pytest
import torch
import torch.nn.functional as F

from export_support import BEFORE_TORCH_1_12


def test_moments(exports):
    def model(x):
        plain = x.var(), x.std(False), x.var(1), x.std((0, 2), unbiased=False, keepdim=True)
        return *plain, *torch.var_mean(x, 1, keepdim=True), *torch.std_mean(x, dim=(), keepdim=True)

    exports(model, [torch.randn(2, 3, 4) + 50], [torch.randn(3, 5, 4)])


def test_truth_and_counts(exports):
    def model(x):
        truth = x.all(), x.any(), x.all(1), x.any(0, keepdim=True), x[:0].all(0), (x > 0).any(-1)
        return *truth, x.count_nonzero(), x.count_nonzero(1), x.nansum(1), x.nanmean(0)

    other = torch.tensor([[0.5, -0.5, 0], [math.nan, 1, 0], [-1, 0.2, 0.1]])
    exports(model, [torch.tensor([[0.0, 1], [2, -2]])], [other])


def test_distances_and_integrals(exports):
    def model(x, y):
        distances = [torch.dist(x, y, p) for p in (0, 1, 2, 3.5, math.inf)]
        areas = torch.trapz(x), torch.trapz(x, y, dim=0), torch.trapz(x, y[:, 0], dim=0)
        rest = F.pairwise_distance(x, y, 3), x.renorm(2, 0, 1.5), torch.trapz(x, dx=0.5)
        return *distances, *areas, *rest, x.sum_to_size(1, 4)

    exports(model, [torch.randn(3, 4), torch.randn(3, 4)], [torch.randn(3, 4), torch.randn(3, 4)])


@pytest.mark.parametrize("reduction", ["none", "mean"])
def test_classification_losses(exports, reduction):
    if BEFORE_TORCH_1_12 and reduction == "mean":
        pytest.skip("this torch's own mean of smoothed losses counts the ignored targets")
    weight = torch.tensor([0.5, 1.0, 3.0])

    def model(x, target):
        options = {"weight": weight, "reduction": reduction}
        return (
            F.cross_entropy(x, target, ignore_index=1, reduction=reduction),
            F.cross_entropy(x, target, ignore_index=1, label_smoothing=0.2, **options),
            F.cross_entropy(x, x.flip(1).softmax(1), label_smoothing=0.1, **options),
            F.nll_loss(x, target, **options),
        )

    def inputs(n):
        return torch.randn(n, 3, 4), torch.randint(3, (n, 4))

    exports(model, inputs(2), inputs(5))


def test_regression_and_margin_losses(exports):
    def model(x, y):
        side, chance = y.sign(), y.sigmoid()
        return (
            F.l1_loss(x, y, reduction="sum"),
            F.smooth_l1_loss(x, y, beta=0.4, reduction="none"),
            F.huber_loss(x, y, delta=0.7),
            F.soft_margin_loss(x, side),
            F.hinge_embedding_loss(x, side, margin=0.3),
            F.margin_ranking_loss(x, y, side, margin=0.2),
            F.triplet_margin_loss(x, y, x * y, swap=True, p=3),
            F.binary_cross_entropy(x.sigmoid(), chance),
            F.binary_cross_entropy_with_logits(x * 50, chance, pos_weight=torch.arange(4.0)),
        )

    exports(model, [torch.randn(3, 4), torch.randn(3, 4)], [torch.randn(5, 4), torch.randn(5, 4)])


def test_products(exports):
    def model(x, v):
        square = x @ x.t()
        return (
            torch.outer(v, x[:, 0]),
            torch.vdot(v, v),
            torch.inner(v, v[None]),
            torch.kron(v.view(2, 2), v),
            torch.addr(x, x[:, 0], v, beta=2, alpha=3),
            torch.addmv(x[:, 0], x, v, alpha=2),
            torch.addbmm(square, x[None], x.t()[None], beta=0.5),
        )

    exports(model, [torch.randn(3, 4), torch.randn(4)], [torch.randn(2, 4), torch.randn(4)])


def test_stacking(exports):
    def model(x, v):
        raised = *torch.atleast_3d(x, v, v[0]), torch.atleast_2d(v), torch.atleast_1d(v[0])
        stacks = torch.hstack([v, v[0]]), torch.hstack([x, x]), torch.vstack([x, v])
        others = torch.dstack([v, v]), torch.column_stack([x.t(), v]), x.ravel(), v.tile(2, 3)
        moved = x[None].movedim((0, -1), (-1, 1)), x.swapaxes(0, 1)
        return *raised, *stacks, *others, *moved, *torch.meshgrid(v, x[:, 0], v[0], indexing="xy")

    exports(model, [torch.randn(3, 4), torch.randn(4)], [torch.randn(2, 4), torch.randn(4)])


@pytest.mark.skipif(torch.__version__.startswith("1."), reason="torch 1.x cannot trace unflatten")
def test_unflatten(exports):
    def model(x):
        return x.unflatten(1, (2, -1)).transpose(1, 2), x.unflatten(0, (x.shape[0], 1))

    exports(model, [torch.randn(3, 4)], [torch.randn(2, 4)])
