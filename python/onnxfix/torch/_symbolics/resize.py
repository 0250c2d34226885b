"""Interpolation below opset 11, where torch writes an operator that samples other positions."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._builder import Builder, Value
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._versions import TORCHSCRIPT

_SCRIPT_MODES = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}


@symbolic(
    "upsample_nearest1d",
    "upsample_nearest2d",
    "upsample_nearest3d",
    only=TORCHSCRIPT,
    opsets=range(11),
)
def nearest(g: Builder, x: Value, size: Any, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "nearest", False)


@symbolic(
    "upsample_linear1d",
    "upsample_bilinear2d",
    "upsample_trilinear3d",
    only=TORCHSCRIPT,
    opsets=range(11),
)
def linear(g: Builder, x: Value, size: Any, align_corners: bool, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "linear", align_corners)


@symbolic("upsample_bicubic2d", only=TORCHSCRIPT, opsets=range(11))
def cubic(g: Builder, x: Value, size: Any, align_corners: bool, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "cubic", align_corners)


@symbolic("__interpolate", only=TORCHSCRIPT, opsets=range(11))
def interpolate(
    g: Builder, x: Value, size: Any, scales: Any, mode: str, align_corners: bool | None, *rest: Any
) -> Any:
    """F.interpolate in a script. ``rest`` asks to recompute the scales, or to antialias."""
    if mode not in _SCRIPT_MODES or any(rest):
        return NotImplemented
    return _resize(g, x, size, scales, _SCRIPT_MODES[mode], bool(align_corners))


def _resize(g: Builder, x: Value, size: Any, scales: Any, mode: str, align_corners: bool) -> Any:
    given = scales if size is None else size
    if isinstance(given, (int, float)) and x.rank is not None:
        given = [given] * (x.rank - 2)
    if not isinstance(given, list):
        return NotImplemented
    coordinates = "align_corners" if align_corners else "half_pixel"
    return g.op(
        "Resize",
        x,
        None,
        *((given, None) if size is None else (None, given)),
        axes=list(range(2, 2 + len(given))),
        mode=mode,
        coordinate_transformation_mode="asymmetric" if mode == "nearest" else coordinates,
        nearest_mode="floor",
    )
