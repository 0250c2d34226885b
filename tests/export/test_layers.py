"""Bags of embeddings, the bilinear layer, and the norms that return statistics."""

from __future__ import annotations

import pytest
import torch
import torch.nn.functional as F

from export_support import TORCHSCRIPT, assert_exports, operators


def test_embedding_bag(exports, path):
    def bags(table, words, offsets, factors):
        modes = ("sum", "mean", "max")
        bounds = torch.cat([offsets, torch.ones_like(words).sum()[None]])
        return (
            *(F.embedding_bag(words, table, offsets, mode=mode) for mode in modes),
            *(F.embedding_bag(words, table, offsets, mode=mode, padding_idx=-2) for mode in modes),
            F.embedding_bag(words, table, offsets, mode="sum", per_sample_weights=factors),
            F.embedding_bag(words, table, bounds, include_last_offset=True),
            F.embedding_bag(words.view(-1, 2), table),
        )

    def inputs(words, offsets):
        return [
            torch.randn(5, 3),
            torch.tensor(words),
            torch.tensor(offsets),
            torch.rand(len(words)),
        ]

    exports(bags, inputs([1, 3, 0, 4, 3, 2], [0, 1, 2]), inputs([3, 3, 1, 0] * 2, [0, 0, 2, 7, 8]))
    assert "Loop" not in operators(path)


def test_bilinear(path):
    def apply(a, b, weight):
        return F.bilinear(a, b, weight, weight[:, 0, 0]), F.bilinear(a[0, 0], b[0, 0], weight)

    inputs = ([torch.randn(n, 2, 3), torch.randn(n, 2, 4), torch.randn(5, 3, 4)] for n in (2, 3))
    assert_exports(apply, *inputs, path=path, **TORCHSCRIPT)


def test_norms_with_statistics(exports):
    def normalize(x, weight, bias):
        batch = x.shape[0]
        running = bias.clone(), weight.abs()
        return (
            *torch.native_batch_norm(x, weight, bias, None, None, True, 0.1, 1e-3),
            *torch.native_batch_norm(x, None, bias, bias, weight.abs(), False, 0.1, 1e-3),
            F.batch_norm(x, *running, weight, bias, training=True),
            *torch.native_group_norm(x, weight, bias, batch, 4, 5, 2, 1e-3),
            *torch.native_layer_norm(x.transpose(1, 2), [4], weight, bias, 1e-3),
        )

    exports(normalize, *([torch.randn(n, 4, 5), torch.randn(4), torch.randn(4)] for n in (2, 3)))


@pytest.mark.skipif(torch.__version__ < "2.5", reason="its CPU norms take only one type")
def test_half_precision_with_float32_weights(exports):
    def normalize(x, weight, bias):
        return (
            F.batch_norm(x, bias, weight.abs(), weight, bias),
            F.instance_norm(x, weight=weight, bias=bias),
            F.group_norm(x, 2, weight, bias),
            F.layer_norm(x, [4], weight, bias),
        )

    exports(normalize, [torch.randn(2, 4, 4).half(), torch.randn(4), torch.randn(4)])
