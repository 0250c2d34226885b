"""Pooling: sliding, adaptive and fractional, and unpooling."""

from __future__ import annotations

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from export_support import BEFORE_RUNTIME_1_20, TORCHSCRIPT, assert_exports, needs_dynamo, operators


def with_ties(*shape):
    return torch.randint(-3, 3, shape).float()


def pool_adaptively(x):
    line, volume = x.flatten(2), x[None]
    return (
        F.adaptive_avg_pool2d(x, 1),
        F.adaptive_avg_pool2d(x, (4, 13)),
        F.adaptive_avg_pool2d(x[0], (None, 3)),
        F.adaptive_avg_pool2d(x.double(), 2),
        F.adaptive_avg_pool2d(x, (x.shape[2] // 2, x.shape[3] - 1)),
        F.adaptive_avg_pool1d(line, 7),
        F.adaptive_avg_pool3d(volume, (2, 3, 2)),
        F.interpolate(x, scale_factor=0.75, mode="area"),
        *F.adaptive_max_pool2d(x, 1, return_indices=True),
        *F.adaptive_max_pool2d(x[0], (4, 2), return_indices=True),
        *F.adaptive_max_pool1d(line, 7, return_indices=True),
        *F.adaptive_max_pool3d(volume, (2, 5, 3), return_indices=True),
    )


def test_adaptive(exports):
    exports(pool_adaptively, [with_ties(2, 3, 8, 10)])


def test_adaptive_at_dynamic_sizes(path):
    others = [with_ties(3, 3, 7, 5)], [with_ties(2, 3, 21, 30)]
    assert_exports(pool_adaptively, [with_ties(2, 3, 8, 10)], *others, path=path, **TORCHSCRIPT)


def test_regular_windows_stay_plain_pools(path):
    def pool(x):
        sizes = (1, 4, (3, 7))
        pools = F.adaptive_max_pool2d(x, 2), F.avg_pool2d(x, x.size(3))
        return *(F.adaptive_avg_pool2d(x, n) for n in sizes), *pools

    assert_exports(
        pool, [torch.randn(2, 3, 12, 8)], [torch.randn(3, 3, 12, 8)], path=path, **TORCHSCRIPT
    )
    assert sorted(operators(path)) == [*["AveragePool"] * 3, "GlobalAveragePool", "MaxPool"]


def test_infinity_stays_in_its_windows(path):
    x = torch.randn(1, 1, 11)
    x[0, 0, 2], x[0, 0, 10] = float("inf"), float("nan")
    assert_exports(lambda x: F.adaptive_avg_pool1d(x, 4), [x], path=path, **TORCHSCRIPT)


def slide(x):
    return (
        F.avg_pool2d(x, 2, divisor_override=1),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, divisor_override=5),
        # The optimizer of that onnxruntime fuses the Pad, and then does not count it.
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=not BEFORE_RUNTIME_1_20),
        F.avg_pool2d(x[0], 2, 3, 1, ceil_mode=True, count_include_pad=False),
        F.avg_pool2d(x.double(), (3, 2), 2, 1, ceil_mode=True),
        F.avg_pool1d(x[0], 3, ceil_mode=True),
        F.avg_pool3d(x, 2, 1, 1),
        F.lp_pool2d(x, 2, 3, 2, ceil_mode=True),
        F.local_response_norm(x, 2, alpha=0.5),
        F.max_pool1d(x[0], 2, 3, 1, ceil_mode=True),
        *F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        *F.max_pool2d(x, 2, 3, 1, dilation=3, ceil_mode=True, return_indices=True),
        *F.max_pool3d(x, 2, 1, dilation=(1, 2, 2), return_indices=True),
    )


def test_sliding(exports):
    exports(slide, [with_ties(2, 3, 7, 10)])


@pytest.mark.parametrize("opset", [11, 22])
def test_sliding_at_dynamic_sizes(path, opset):
    others = [with_ties(3, 3, 7, 12)], [with_ties(2, 3, 11, 8)]
    options = {"path": path, "opset_version": opset, **TORCHSCRIPT}
    assert_exports(slide, [with_ties(2, 3, 8, 10)], *others, **options)


def test_window_taken_from_the_input(path):
    """torch.export fixes the size of a window that does not cover the whole input."""

    def pool(x):
        half = (x.size(2) // 2, x.size(3) // 2)
        return (
            F.max_pool1d(x[0], x.size(3)),
            F.avg_pool1d(x[0], kernel_size=x.size(3)),
            F.adaptive_avg_pool2d(x, x.size(2) // 2),
            F.adaptive_max_pool1d(x[0], x.size(2)),
            F.avg_pool2d(x, x.size()[2:]),
            F.avg_pool2d(x, half, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, half, 2, 1, count_include_pad=False),
            F.avg_pool2d(x, half, divisor_override=2),
            *F.max_pool2d(x, 3, half, 1, return_indices=True),
        )

    others = [with_ties(3, 3, 7, 13)], [with_ties(1, 3, 4, 5)]
    assert_exports(pool, [with_ties(2, 3, 8, 10)], *others, path=path, **TORCHSCRIPT)


@needs_dynamo
def test_dynamic_sizes_on_dynamo(path):
    def pool(x):
        return (
            F.max_pool1d(x[0], 2),
            F.max_pool1d(x[0], x.size(3)),
            F.avg_pool2d(x, x.shape[2:]),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.adaptive_avg_pool1d(x[0], 5),
            F.adaptive_avg_pool2d(x, (4, x.shape[3] // 2)),
            *F.adaptive_max_pool2d(x, 4, return_indices=True),
        )

    assert_exports(pool, [with_ties(2, 3, 8, 10)], [with_ties(2, 3, 11, 7)], path=path, dynamo=True)


def test_other_types(path):
    def pool(x):
        pixels, half = (x * 20 + 100).to(torch.uint8), x.half()
        return (
            F.max_pool2d(x.long(), 2),
            F.adaptive_avg_pool2d(half, 3),
            F.avg_pool2d(half, 2),
            F.interpolate(half, scale_factor=0.7, mode="bilinear"),
            F.interpolate(pixels, (5, 4)),
            F.max_pool2d(pixels, 3, 2, 1),
            *F.adaptive_max_pool2d(x.double(), 3, return_indices=True),
        )

    if torch.__version__ < "2.5":
        pytest.skip("it lacks these types on the CPU")
    inputs = [with_ties(1, 2, 8, 10)], [with_ties(1, 2, 7, 5)]
    assert_exports(pool, *inputs, path=path, **TORCHSCRIPT)


def test_function_scripted_while_tracing(path):
    @torch.jit.script_if_tracing
    def pool(x):
        return F.avg_pool2d(F.adaptive_avg_pool2d(F.max_pool2d(x, 2), [3, 3]), 2)

    assert_exports(pool, [torch.randn(1, 2, 8, 10)], path=path, **TORCHSCRIPT)


def test_unpool(exports):
    def unpool(x):
        return (
            F.max_unpool1d(*F.max_pool1d(x[0], 2, return_indices=True), 2),
            F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
            F.max_unpool2d(*F.max_pool2d(x, 3, 2, 1, return_indices=True), 3, 2, 1, x.shape),
            F.max_unpool3d(*F.max_pool3d(x, 2, return_indices=True), 2),
        )

    exports(unpool, [torch.randn(2, 4, 8, 10)], [torch.randn(3, 4, 8, 10)])


def test_fractional(path):
    def pool(x, samples):
        image = nn.FractionalMaxPool2d(2, (3, 5), None, True, samples[..., :2].contiguous())
        return *image(x[:, :, 0]), *nn.FractionalMaxPool3d(2, (2, 1, 4), None, True, samples)(x)

    assert_exports(
        pool,
        *([torch.randn(2, 3, 5, 8, 9), torch.rand(2, 3, 3)] for _ in range(2)),
        path=path,
        **TORCHSCRIPT,
    )
