"""Interpolation below opset 11, where torch writes an operator that samples other positions."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._builder import Builder, Value

_SCRIPT_MODES = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}


def nearest(g: Builder, x: Value, size: Any, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "nearest", False)


def linear(g: Builder, x: Value, size: Any, align_corners: bool, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "linear", align_corners)


def cubic(g: Builder, x: Value, size: Any, align_corners: bool, *scales: Any) -> Any:
    return _resize(g, x, size, scales[0], "cubic", align_corners)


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
