"""affine_grid, and torchvision's operators."""

from __future__ import annotations

import pytest
import torch
import torch.nn.functional as F

from export_support import TORCHSCRIPT, Apply, assert_exports


def grids(x, theta):
    flat = theta[:, :2, :3]
    return (
        F.affine_grid(flat, x[:, :, 0].shape, align_corners=False),
        F.affine_grid(flat, [x.shape[0], 1, 1, x.shape[3]], align_corners=True),
        F.grid_sample(x, F.affine_grid(theta, x.shape, align_corners=True), align_corners=True),
    )


def test_affine_grid(exports):
    exports(grids, *([torch.randn(2, 2, 3, n, 6), torch.randn(2, 3, 4)] for n in (4, 7)))


def test_affine_grid_as_an_operator(path):
    assert_exports(
        grids,
        [torch.randn(2, 2, 3, 4, 6), torch.randn(2, 3, 4)],
        opset_version=20,
        path=path,
        **TORCHSCRIPT,
    )


def test_deform_conv2d(exports):
    ops = pytest.importorskip("torchvision.ops")

    def deform(x, predict, plain, grouped):
        fields = predict(F.interpolate(x, scale_factor=1.0))
        strided = fields[:, :, ::2, ::2]
        return plain(x, fields[:, :18]), grouped(x, strided[:, :36], strided[:, 36:].sigmoid())

    model = Apply(
        deform,
        torch.nn.Conv2d(4, 54, 3, padding=1),
        ops.DeformConv2d(4, 3, 3, padding=1, bias=False),
        ops.DeformConv2d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2),
    )
    exports(model, [torch.randn(2, 4, 7, 8)], [torch.randn(3, 4, 10, 5)])


def regions(count, size):
    corners = torch.rand(count, 2) * size
    boxes = torch.cat([corners - 2, corners + torch.rand(count, 2) * size], 1)
    return [
        torch.randn(2, 12, size // 2, size),
        torch.cat([torch.randint(2, (count, 1)), boxes], 1),
    ]


@pytest.mark.parametrize("opset", [11, 17])
def test_regions(exports, opset):
    ops = pytest.importorskip("torchvision.ops")

    def pool(x, rois):
        return (
            *(ops.roi_align(x, rois, (2, 3), 0.5, n, a) for n in (-1, 2) for a in (False, True)),
            *(ops.ps_roi_align(x, rois, (2, 3), 0.5, n) for n in (-1, 2)),
            ops.roi_pool(x, rois, (2, 3), 0.5),
            ops.ps_roi_pool(x, rois, (2, 3), 0.5),
        )

    exports(pool, regions(5, 16), regions(20, 22), opset_version=opset)
