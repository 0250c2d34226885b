"""Convolution, padding, and moving pixels between space and channels."""

from __future__ import annotations

import pytest
import torch
import torch.nn.functional as F

from export_support import BEFORE_TORCH_1_12, TORCHSCRIPT, assert_exports, operators


def test_same_padding_and_computed_kernels(exports, path):
    def convolve(x, w):
        blur = torch.ones(3, 3).expand(x.shape[1], 1, 3, 3)
        return (
            F.conv2d(x, w, padding="same", dilation=(3, 2)),
            F.conv2d(x, w, w[:, 0, 0, 0], padding="valid"),
            F.conv1d(x[:, :, 0], w[..., 0], padding="same"),
            F.conv3d(x[:, :, None], w[:, :, None], padding="same", dilation=2),
            F.conv2d(x, blur, padding=1, groups=x.shape[1]),
            F.conv_transpose2d(x, w.transpose(0, 1), None, 2, 1, 1),
            F.conv_transpose2d(x, w.transpose(0, 1), w[:, 0, 0, 0], 1, 1, 2, dilation=3),
        )

    exports(convolve, *([torch.randn(n, 2, 7, 8), torch.randn(3, 2, 2, 3)] for n in (2, 3)))
    assert "MatMul" not in operators(path)


def test_groups_from_the_batch(exports):
    def modulate(x, w):
        n, c, height, width = x.shape
        stacked, bias = x.reshape(1, n * c, height, width), w[:, :, 0, 0, 0].flatten()
        return (
            F.conv2d(stacked, w.flatten(0, 1), bias, (2, 1), (1, 2), (1, 2), groups=n),
            F.conv2d(stacked, w.flatten(0, 1), padding="same", groups=n),
            F.conv1d(stacked[:, :, 0], w.flatten(0, 1)[:, :, 0], groups=n),
            F.conv_transpose2d(stacked, w.transpose(1, 2).flatten(0, 1), bias, 2, 1, 1, groups=n),
        )

    inputs = ([torch.randn(n, 2, 5, 6), torch.randn(n, 4, 2, 3, 3)] for n in (2, 3, 1))
    exports(modulate, *inputs)


def test_kernel_and_padding_from_the_input(path):
    def correlate(x):
        return F.conv2d(x, x[:, :, 1:], padding=x.shape[2] // 2), F.conv2d(x[0], x, padding="same")

    inputs = [torch.randn(2, 2, 5, 6)], [torch.randn(2, 2, 8, 3)]
    assert_exports(correlate, *inputs, path=path, **TORCHSCRIPT)


def pad(x):
    to_multiple = (0, 4 - x.shape[3] % 4, 0, 4 - x.shape[2] % 4)
    modes = ("constant", "reflect", "replicate", "circular")
    return (
        *(F.pad(x, to_multiple, mode) for mode in modes),
        *(F.pad(x, (-2, 3, 1, -1), mode) for mode in modes),
        F.pad(x[..., :5], (-3, 4, 0, 0), "reflect"),
        F.pad(x[..., :5], (-5, 2, 0, 0), "replicate"),
        F.pad(x, (0, 8 - x.shape[3], 0, 0, 1, 0), value=float("-inf")),
        F.pad(x.long(), (1, 1), value=3),
        F.pad(x > 0, (1, 0), value=1 if BEFORE_TORCH_1_12 else True),  # Its tracer takes no bool.
        F.pad(x[None], (1, 2, 0, 1, 1, 0), "circular"),
    )


def test_pad(exports):
    exports(pad, [torch.randn(2, 2, 7, 10)])


@pytest.mark.parametrize("opset", [11, 19])
def test_pad_at_dynamic_sizes(path, opset):
    inputs = [torch.randn(2, 2, 7, 10)], [torch.randn(3, 2, 9, 7)]
    assert_exports(pad, *inputs, path=path, opset_version=opset, **TORCHSCRIPT)


def test_unfold_and_fold(exports):
    def refold(x):
        window = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": (1, 2), "stride": (1, 2)}
        patches = F.unfold(x, **window)
        return (
            patches,
            F.fold(patches, x.shape[2:], **window),
            F.fold(patches[0], x.shape[2:], **window),
        )

    exports(refold, [torch.randn(2, 2, 6, 7)], [torch.randn(2, 2, 6, 4)])


def test_patch_size_from_the_input(path):
    def refold(x):
        side = x.shape[2] // 2
        window = {"kernel_size": side, "stride": side - 1, "padding": 1}
        patches = F.unfold(x, **window)
        return patches, F.fold(patches, x.shape[2:], **window), F.lp_pool2d(x, 2, (side, 2))

    inputs = [torch.randn(2, 2, 6, 7)], [torch.randn(3, 2, 9, 5)]
    assert_exports(refold, *inputs, path=path, **TORCHSCRIPT)


def test_shuffles(exports):
    def shuffle(x):
        return (
            *(F.pixel_shuffle(y, 2) for y in (x, x[0], x[None], x.long())),
            *(F.pixel_unshuffle(y, 2) for y in (x, x[0], x[None])),
            F.channel_shuffle(x, 4),
        )

    exports(shuffle, [torch.randn(2, 8, 4, 6)], [torch.randn(2, 8, 10, 6)])
