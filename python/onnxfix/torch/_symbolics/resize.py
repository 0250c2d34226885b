"""F.interpolate. It becomes Resize where that samples the same positions, and Gather elsewhere."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch

from onnxfix.torch._symbolics import _resampling
from onnxfix.torch._symbolics._common import Size, cast, quotient, with_shape
from onnxfix.torch._symbolics._resampling import Stretch
from onnxfix.torch._symbolics._spatial import is_single_or_less, per_axis, spatial_sizes
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._symbolics.adaptive_pooling import adaptive_avg_pool
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import TORCHSCRIPT

# The mode and the number of spatial axes.
_OPERATORS = {
    **{f"upsample_nearest{count}d": ("nearest", count) for count in (1, 2, 3)},
    **{f"_upsample_nearest_exact{count}d": ("nearest-exact", count) for count in (1, 2, 3)},
    "upsample_linear1d": ("linear", 1),
    "upsample_bilinear2d": ("linear", 2),
    "upsample_trilinear3d": ("linear", 3),
    "upsample_bicubic2d": ("cubic", 2),
    "_upsample_bilinear2d_aa": ("linear_aa", 2),
    "_upsample_bicubic2d_aa": ("cubic_aa", 2),
    "_upsample_lanczos2d_aa": ("lanczos_aa", 2),
}
_SCRIPT_MODES = {"bilinear": "linear", "trilinear": "linear", "bicubic": "cubic"}
# Where in a pixel of the output the nearest one is looked for.
_NEAREST_OFFSETS = {"nearest": 0.0, "nearest-exact": 0.5}
_ANTIALIASED = {"antialias": 1, "exclude_outside": 1}
_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "nearest": {"mode": "nearest"},
    "nearest-exact": {"mode": "nearest"},
    "linear": {"mode": "linear"},
    "cubic": {"mode": "cubic"},
    "linear_aa": {"mode": "linear", **_ANTIALIASED},
    "cubic_aa": {"mode": "cubic", "cubic_coeff_a": -0.5, **_ANTIALIASED},
}
# A scale is tried on each length below this, if the axis is dynamic.
_LENGTHS_TRIED = 1 << 14
_LARGEST_DENOMINATOR = 1 << 10


def upsample(mode: str, count: int, g: Builder, x: Value, size: Any, *rest: Any) -> Value:
    """After ``align_corners``, if the mode has it, come the scales, in a list or one by one."""
    align_corners, scales = (False, rest) if mode in _NEAREST_OFFSETS else (rest[0], rest[1:])
    is_listed = len(scales) == 1 and (count > 1 or isinstance(scales[0], list))
    stretches = _stretches(g, x, count, size, scales[0] if is_listed else list(scales))
    return _resize(g, x, stretches, mode, align_corners, is_sized=size is not None)


for _name, _kind in _OPERATORS.items():
    symbolic(_name)(functools.partial(upsample, *_kind))


@symbolic("__interpolate", only=TORCHSCRIPT)
def interpolate(
    g: Builder,
    x: Value,
    size: Any,
    scales: Any,
    mode: str,
    align_corners: bool | None,
    recomputes_scales: bool | None = None,
    _antialias: bool = False,  # Torch's own scripts refuse it.
) -> Any:
    """F.interpolate in a script."""
    given = scales if size is None else size
    if x.rank is None and not isinstance(given, list):
        return NotImplemented
    count = len(given) if x.rank is None else x.rank - 2
    stretches = _stretches(g, x, count, size, scales)
    if mode == "area":
        return adaptive_avg_pool(count, g, x, [stretch.after for stretch in stretches])
    is_sized = size is not None or recomputes_scales is not False  # None means True in a script.
    if is_sized:
        stretches = [stretch._replace(scale=None) for stretch in stretches]
    mode = _SCRIPT_MODES.get(mode, mode)
    return _resize(g, x, stretches, mode, bool(align_corners), is_sized)


def _stretches(g: Builder, x: Value, count: int, size: Any, scales: Any) -> list[Stretch]:
    if isinstance(scales, Value) and scales.rank == 1:
        scales = [g.op("Gather", scales, axis) for axis in range(count)]
    factors = [
        cast(g, scale, torch.float64) if isinstance(scale, Value) else scale or None
        for scale in (scales if isinstance(scales, list) else [scales] * count)
    ]
    befores = spatial_sizes(g, x, count)
    if size is not None:
        return list(map(Stretch, befores, per_axis(g, size, count), factors))
    return [Stretch(n, _scaled(g, n, factor), factor) for n, factor in zip(befores, factors)]


def _scaled(g: Builder, length: Size, scale: Any) -> Size:
    if not isinstance(scale, Value):
        if isinstance(length, int):
            return int(length * scale)
        numerator, denominator = float(scale).as_integer_ratio()
        if denominator <= _LARGEST_DENOMINATOR:
            return quotient(g, length * numerator, denominator)
    return cast(g, cast(g, length, torch.float64) * scale, torch.int64)


def _resize(
    g: Builder, x: Value, stretches: list[Stretch], mode: str, align_corners: bool, is_sized: bool
) -> Value:
    if x.shape is None:
        x = x.known_as((None,) * (2 + len(stretches)))
    operand = _operand_of_resize(x, stretches, mode, align_corners, is_sized)
    if operand is None and mode in _NEAREST_OFFSETS:
        return _resampling.nearest(g, x, stretches, _NEAREST_OFFSETS[mode])
    if operand is None:
        return _resampling.filtered(g, x, stretches, _resampling.FILTERS[mode], align_corners)

    coordinates = "align_corners" if align_corners else "half_pixel"
    attributes = {
        "coordinate_transformation_mode": "asymmetric" if mode in _NEAREST_OFFSETS else coordinates,
        "nearest_mode": "floor",
        **_ATTRIBUTES[mode],
    }
    if operand == "scales":
        return g.op("Resize", x, None, [1.0, 1.0, *(s.scale for s in stretches)], **attributes)
    afters, axes = [s.after for s in stretches], list(range(2, 2 + len(stretches)))
    y = g.op("Resize", x, None, None, afters, axes=axes, **attributes)
    return with_shape(y, [*(x.shape or ())[:2], *afters])  # type: ignore[list-item]


def _operand_of_resize(
    x: Value, stretches: list[Stretch], mode: str, align_corners: bool, is_sized: bool
) -> str | None:
    """Say whether Resize gives PyTorch's result from "scales", from "sizes", or from neither."""
    is_nearest = mode in _NEAREST_OFFSETS
    if mode not in _ATTRIBUTES or (mode.endswith("_aa") and align_corners):
        return None
    if not (is_single_or_less(x) or (is_nearest and x.dtype == torch.uint8)):
        return None
    if not is_sized and all(_scale_serves(s, mode, align_corners) for s in stretches):
        return "scales"
    if align_corners or all(_size_serves(s, mode) for s in stretches):
        return "sizes"
    return None


def _scale_serves(stretch: Stretch, mode: str, align_corners: bool) -> bool:
    scale = stretch.scale
    if scale is None or isinstance(scale, Value):
        return False
    is_known = isinstance(stretch.before, int)
    befores = np.array([stretch.before]) if is_known else np.arange(2, _LENGTHS_TRIED)
    exact = befores * scale
    afters = np.floor(exact)
    # Runtimes find the size in float32, and ONNX's own inference from a float32 scale.
    for dtype in (np.float32, np.float64):
        if not np.array_equal(np.floor(befores.astype(dtype) * dtype(np.float32(scale))), afters):
            return False
    is_rounded = afters != exact
    if align_corners or mode.endswith("_aa"):
        return not is_rounded.any()
    takes_shortcut = (afters == befores) | ((afters == 2 * befores) & (mode == "nearest"))
    if (is_rounded & takes_shortcut).any():
        return False
    return mode not in _NEAREST_OFFSETS or _picks_alike(mode, int(afters[-1]), scale, 1 / scale)


def _size_serves(stretch: Stretch, mode: str) -> bool:
    before, after, scale = stretch
    if isinstance(before, int) and isinstance(after, int) and not isinstance(scale, Value):
        if scale is not None and before * scale != after:
            return False
        return mode not in _NEAREST_OFFSETS or (
            min(before, after) > 0 and _picks_alike(mode, after, after / before, before / after)
        )
    # A computed size is nearly always that of another level of a pyramid, where Resize picks
    # PyTorch's pixels. A fixed one meets every ratio, and at some of those Resize does not.
    is_alike = mode not in _NEAREST_OFFSETS or (mode == "nearest" and isinstance(after, Value))
    return scale is None and is_alike


def _picks_alike(mode: str, count: int, scale: float, ratio: float) -> bool:
    """Resize divides by the scale and PyTorch multiplies by the ratio, and each one rounds."""
    targets = np.arange(count, dtype=np.float32)
    in_torch = (targets + np.float32(_NEAREST_OFFSETS[mode])) * np.float32(ratio)
    return np.array_equal(np.floor(targets / np.float32(scale)), np.floor(in_torch))
