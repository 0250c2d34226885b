"""Norms after operators that make the TorchScript exporter lose the channel count."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from export_support import TORCHSCRIPT, Apply, assert_matches, export, operators


def with_statistics(norm: Any) -> nn.Module:
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    return norm  # type: ignore[no-any-return]


def with_weights(norm: nn.Module) -> nn.Module:
    for parameter in norm.parameters():
        nn.init.normal_(parameter)
    return norm


def resize(x: Tensor) -> Tensor:
    return F.interpolate(x, size=[2 * size for size in x.shape[2:]])


LOSERS: dict[str, Callable[[Tensor], Tensor]] = {
    "resize": resize,
    "pad": lambda x: F.pad(x, (1, 1) * (x.dim() - 2), mode="replicate"),
    "reshape": lambda x: x.reshape(x.shape[0], -1, *x.shape[2:]),
}
# The number of spatial axes, and the layer.
NORMS: dict[str, tuple[int, Callable[[], nn.Module]]] = {
    "instance1d": (1, lambda: nn.InstanceNorm1d(4)),
    "instance2d": (2, lambda: nn.InstanceNorm2d(4)),
    "instance3d": (3, lambda: nn.InstanceNorm3d(4)),
    "instance_affine": (2, lambda: with_weights(nn.InstanceNorm2d(4, affine=True))),
    "instance_tracked": (
        2,
        lambda: with_statistics(nn.InstanceNorm2d(4, track_running_stats=True)),
    ),
    "batch": (2, lambda: with_statistics(nn.BatchNorm2d(4, affine=False))),
    "batch_untracked": (2, lambda: with_weights(nn.BatchNorm2d(4, track_running_stats=False))),
    "batch_bare": (1, lambda: nn.BatchNorm1d(4, affine=False, track_running_stats=False)),
    "group": (2, lambda: nn.GroupNorm(2, 4, affine=False)),
    "group_affine": (3, lambda: with_weights(nn.GroupNorm(2, 4))),
    "layer": (2, lambda: Apply(lambda x: F.layer_norm(x, x.shape[1:]))),
    "layer_listed": (2, lambda: Apply(lambda x: F.layer_norm(x, [x.shape[2], x.shape[3]]))),
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("loser", LOSERS)
@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("opset", [11, 13])
def test_norm(path: Path, opset: int, norm: str, loser: str, dynamic: bool) -> None:
    spatial, make = NORMS[norm]
    model = Apply(lambda x, layer: layer(LOSERS[loser](x)), make())
    x = torch.randn(2, 4, *[5] * spatial)
    axes = {"x": {axis: f"size{axis}" for axis in range(x.dim()) if axis != 1}} if dynamic else None
    export(model, x, path, input_names=["x"], dynamic_axes=axes, opset_version=opset, **TORCHSCRIPT)
    assert_matches(path, model, [torch.randn(3, 4, *[7] * spatial) if dynamic else x + 1])


def test_channel_axis_stays_dynamic(path: Path, exporter: dict[str, Any]) -> None:
    model = Apply(lambda x: F.instance_norm(resize(x)))
    axes = {"x": {1: "channels"}}
    export(model, torch.randn(2, 4, 5, 5), path, input_names=["x"], dynamic_axes=axes, **exporter)
    assert_matches(path, model, [torch.randn(2, 7, 5, 5)])


def test_channel_count_that_depends_on_data(path: Path) -> None:
    model = Apply(lambda x, keep: F.instance_norm(x[:, keep > 0]))
    x = torch.randn(2, 4, 5)
    export(model, (x, torch.tensor([1.0, 0, 1, 0])), path, opset_version=13, **TORCHSCRIPT)
    assert_matches(path, model, [x, torch.tensor([1.0, 1, 1, 0])])


@pytest.mark.skipif(torch.__version__.startswith("1.10"), reason="eager needs a batch axis")
def test_unbatched(path: Path, exporter: dict[str, Any]) -> None:
    model = Apply(lambda x, norm: norm(F.pad(x, (1, 1, 1, 1))), nn.InstanceNorm2d(3))
    export(model, torch.randn(3, 5, 5), path, **exporter)
    assert_matches(path, model, [torch.randn(3, 5, 5)])


@pytest.mark.parametrize(
    "make",
    [
        lambda: with_weights(nn.GroupNorm(2, 8)),
        lambda: nn.BatchNorm1d(8, affine=False, track_running_stats=False),
    ],
    ids=["group", "batch"],
)
def test_no_spatial_axes(path: Path, make: Callable[[], nn.Module]) -> None:
    model = make().eval()
    export(model, torch.randn(5, 8), path, opset_version=11, **TORCHSCRIPT)
    assert_matches(path, model, [torch.randn(5, 8)])


@pytest.mark.parametrize("norm", ["instance2d", "batch", "group"])
def test_known_channel_count_needs_no_new_operators(path: Path, norm: str) -> None:
    model = NORMS[norm][1]().eval()
    export(model, torch.randn(2, 4, 5, 5), path, opset_version=8, simplify=False, **TORCHSCRIPT)
    assert_matches(path, model, [torch.randn(2, 4, 5, 5)])


def test_missing_weights_fold_into_constants(path: Path) -> None:
    model = Apply(lambda x: F.instance_norm(F.interpolate(x, scale_factor=2.0)))
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, **TORCHSCRIPT}
    export(model, torch.randn(2, 4, 5, 5), path, opset_version=13, **options)
    assert operators(path) == ["Resize", "InstanceNormalization"]
