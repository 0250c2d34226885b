"""F.interpolate in every mode."""

from __future__ import annotations

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from export_support import TORCHSCRIPT, Apply, assert_exports, needs_dynamo, operators

WAYS = [
    {"mode": "nearest"},
    {"mode": "nearest-exact"},
    *(
        {"mode": mode, "align_corners": corners, "antialias": antialias}
        for mode in ("bilinear", "bicubic")
        for corners in (False, True)
        for antialias in (False, True)
    ),
]

pytestmark = pytest.mark.skipif(torch.__version__.startswith("1.10"), reason="it lacks these modes")


def resize_every_way(x):
    targets = {"size": (4, 48)}, {"scale_factor": (0.6, 1.05)}, {"scale_factor": 0.5}
    return (
        *(F.interpolate(x, **target, **way) for way in WAYS for target in targets),
        F.interpolate(x, scale_factor=1.5, mode="bilinear", recompute_scale_factor=True),
        F.interpolate(x, (1, 1), mode="bilinear"),
        F.interpolate(x.double(), (5, 9), mode="bicubic"),
        F.interpolate(x[0], scale_factor=1.7, mode="linear"),
        F.interpolate(x[0], 9, mode="nearest-exact"),
        F.interpolate(x[None], (3, 4, 5), mode="trilinear", align_corners=True),
        F.interpolate(x[None], scale_factor=1.5),
    )


def test_every_way_at_dynamic_sizes(path):
    others = [torch.randn(3, 2, 14, 20)], [torch.randn(2, 2, 5, 131)]
    assert_exports(resize_every_way, [torch.randn(2, 2, 13, 27)], *others, path=path, **TORCHSCRIPT)


def test_antialias_as_an_attribute(path):
    def resize(x):
        return tuple(
            F.interpolate(x, (4, 20), mode=m, antialias=True) for m in ("bilinear", "bicubic")
        )

    inputs = ([torch.randn(1, 2, *size)] for size in ((13, 27), (14, 20), (3, 131)))
    assert_exports(resize, *inputs, path=path, opset_version=18, **TORCHSCRIPT)
    assert operators(path).count("Resize") == 2


@needs_dynamo
def test_dynamic_sizes_on_dynamo(path):
    def resize(x):
        return (
            F.interpolate(x, scale_factor=0.5, mode="bicubic", antialias=True),
            F.interpolate(x, (5, 6), mode="bilinear", antialias=True),
            F.interpolate(x, scale_factor=0.7, mode="nearest-exact"),
            F.interpolate(x[0], scale_factor=1.5, mode="linear", align_corners=True),
        )

    inputs = [torch.randn(1, 2, 9, 13)], [torch.randn(1, 2, 9, 20)]
    assert_exports(resize, *inputs, path=path, dynamo=True)


@settings(max_examples=3, derandomize=True, deadline=None, database=None)
@given(
    st.tuples(st.integers(3, 30), st.integers(5, 30)),
    st.tuples(st.integers(2, 50), st.integers(2, 50)),
    st.floats(0.4, 2.5),
)
def test_any_static_size(tmp_path_factory, before, after, scale):
    """No output is one pixel wide, for which torch's antialiasing repeats the first row."""

    def resize(x):
        targets = {"size": after}, {"scale_factor": scale}
        return tuple(F.interpolate(x, **target, **way) for way in WAYS for target in targets)

    path = tmp_path_factory.mktemp("resize") / "model.onnx"
    assert_exports(resize, [torch.randn(1, 2, *before)], path=path, **TORCHSCRIPT)


def test_nearest_where_resize_would_round_otherwise(path):
    assert_exports(
        lambda x: F.interpolate(x, (64, 48)), [torch.randn(1, 1, 14, 20)], path=path, **TORCHSCRIPT
    )


def test_usual_cases_stay_resize(path):
    def resize(x, other):
        return (
            F.interpolate(x, scale_factor=2.0),
            F.interpolate(x, scale_factor=0.5, mode="bilinear"),
            F.interpolate(x, scale_factor=4.0, mode="bilinear", align_corners=True),
            F.interpolate(x, (7, 9), mode="bicubic"),
            F.interpolate(x, other.shape[2:]),
        )

    assert_exports(
        resize,
        *([torch.randn(1, 2, n, 6), torch.randn(1, 1, 2 * n - 1, 12)] for n in (6, 9)),
        path=path,
        **TORCHSCRIPT,
    )
    assert operators(path).count("Resize") == 5


@pytest.mark.skipif(not hasattr(torch._C._nn, "_upsample_lanczos2d_aa"), reason="torch lacks it")
def test_lanczos(path):
    model = Apply(lambda x: F.interpolate(x, (5, 17), mode="lanczos", antialias=True))
    assert_exports(
        model, [torch.randn(1, 2, 13, 9)], [torch.randn(1, 2, 4, 30)], path=path, **TORCHSCRIPT
    )


def resize_in_script(x):
    return (
        F.interpolate(x, scale_factor=0.7, mode="bilinear", recompute_scale_factor=True),
        F.interpolate(x, scale_factor=[1.3, 0.5], mode="bicubic"),
        F.interpolate(x, size=5, mode="area"),
        F.interpolate(x, size=[x.size(3), x.size(2)], mode="bilinear", align_corners=True),
    )


def test_script(path):
    class Script(torch.nn.Module):
        def forward(self, x):
            return resize_in_script(x)

    inputs = [torch.randn(1, 2, 13, 9)], [torch.randn(2, 2, 8, 20)]
    assert_exports(torch.jit.script(Script()), *inputs, path=path, **TORCHSCRIPT)
