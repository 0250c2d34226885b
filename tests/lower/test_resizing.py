"""Resize and Upsample."""

import numpy as np
import pytest

from image_cases import (
    Const,
    assert_refused,
    by_reference,
    by_runtime,
    convert,
    floats,
    noise,
    one_node,
)

X, OTHER = {"x": noise(2, 3, 8, 10)}, {"x": noise(1, 2, 13, 7)}
TRANSFORMS = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
ROUNDINGS = ("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")


def resize(opset, scales=None, sizes=None, transform="half_pixel", x=X, roi=None, **attributes):
    empty = floats() if opset < 13 else None
    inputs = {**x, "roi": roi or empty, "scales": floats(*scales) if scales else empty}
    if sizes:
        inputs["sizes"] = Const(sizes)
    return one_node("Resize", opset, inputs, coordinate_transformation_mode=transform, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("operand", [{"scales": [1.5, 0.75]}, {"sizes": [5, 12]}])
@pytest.mark.parametrize("axes", [[2, 3], [-1, 2]])
def test_plain_resize_stays_one(mode, operand, axes):
    model = resize(19, **operand, axes=axes, mode=mode, dynamic=True)
    ops = convert(model, 11, X, OTHER, oracle=by_reference).ops
    assert ops.count("Resize") == 1
    assert "ReduceSum" not in ops


def test_a_tie_that_float32_misses_is_still_a_tie():
    x = {"x": noise(1, 1, 7, 7)}
    options = {"mode": "nearest", "nearest_mode": "round_prefer_ceil", "dynamic": True}
    model = resize(19, sizes=[1, 1, 8, 8], transform="asymmetric", x=x, **options)
    pixels = [0, 1, 2, 3, 4, 4, 5, 6]
    convert(model, 9, x, oracle=lambda *_: [x["x"][:, :, pixels][..., pixels]])


def test_empty_inputs_come_and_go():
    lowered = convert(resize(19, sizes=[2, 3, 5, 5]), 11, X).model
    assert all(lowered.graph.node[0].input)
    assert convert(lowered, 19, X).model.graph.node[0].input[1:3] == ["", ""]


def test_region_follows_the_axes():
    roi = floats(0.1, 0.3, 0.9, 1.2)
    options = {"roi": roi, "axes": [3, 2], "mode": "linear", "extrapolation_value": 5.0}
    convert(resize(18, None, [4, 6], "tf_crop_and_resize", **options), 11, X, oracle=by_reference)


@pytest.mark.parametrize("seed", range(40))
def test_newer_options(seed):
    rng = np.random.default_rng(seed)
    mode = str(rng.choice(["nearest", "linear", "cubic"]))
    options = {"mode": mode, "axes": [2, 3], "dynamic": seed % 2}
    options["transform"] = str(rng.choice([*TRANSFORMS, "half_pixel_symmetric"]))
    if mode == "nearest":
        options["nearest_mode"] = str(rng.choice(ROUNDINGS))
    else:
        options["antialias"] = int(rng.integers(4) > 0)
        options["exclude_outside"] = int(rng.integers(2) and options["antialias"])
        options["cubic_coeff_a"] = float(rng.choice([-0.5, -0.75]))
    if rng.integers(2):
        options["scales"] = rng.choice([0.25, 0.375, 0.5, 0.75, 1, 1.25, 2], 2).tolist()
    else:
        options["sizes"] = rng.integers(2, 17, 2).tolist()
        policy = rng.choice(["stretch", "not_larger", "not_smaller"])
        options["keep_aspect_ratio_policy"] = str(policy)
    # Powers of two, so that no pixel is chosen by a rounding error.
    feeds = [{"x": noise(2, 2, 8, 16)}, {"x": noise(1, 3, 16, 8)}][: 1 + seed % 2]
    convert(resize(19, x=feeds[0], **options), 11, *feeds, oracle=by_reference)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialias_with_sizes_at_run_time(mode):
    feeds = [{**X, "Sizes": np.int64([2, 3, 3, 4])}, {**OTHER, "Sizes": np.int64([1, 2, 1, 9])}]
    inputs = {**X, "roi": None, "scales": None, **feeds[0]}
    model = one_node("Resize", 18, inputs, dynamic=True, mode=mode, antialias=1, exclude_outside=1)
    assert "Resize" not in convert(model, 11, *feeds).ops


def test_antialias_is_dropped_where_nothing_shrinks():
    model = resize(18, [1, 1, 2, 1.5], mode="linear", antialias=1, exclude_outside=1, dynamic=True)
    assert convert(model, 11, X, OTHER).ops == ["Resize"]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 4e-3), (np.float64, 1e-12)])
def test_antialias_in_other_precisions(dtype, tolerance):
    x = {"x": noise(1, 2, 8, 12, dtype=dtype)}
    model = resize(18, [1, 1, 0.5, 0.25], x=x, mode="cubic", antialias=1)
    convert(model, 11, x, oracle=by_reference, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {"scales": [2, 3], "transform": "half_pixel_symmetric", "dynamic": True},
        {"sizes": [4, 9], "keep_aspect_ratio_policy": "not_larger"},
    ],
)
def test_options_that_change_nothing_keep_resize(options):
    assert convert(resize(19, mode="linear", axes=[2, 3], **options), 13, X).ops == ["Resize"]


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_tf_half_pixel_goes_up(rounding):
    options = {"transform": "tf_half_pixel_for_nn", "nearest_mode": rounding, "dynamic": True}
    fixed = convert(resize(11, [1, 1, 0.5, 2.5], **options), 13, X, OTHER)
    assert b"tf_half_pixel" not in fixed.model.SerializeToString()
    assert ("Resize" in fixed.ops) == (rounding == "floor")


@pytest.mark.parametrize("opset", [7, 9, 10])
@pytest.mark.parametrize(
    "options",
    [
        {"scales": [1, 1, 2, 3], "dynamic": True},
        {"sizes": [2, 3, 16, 15], "transform": "asymmetric", "nearest_mode": "floor"},
        {"scales": [1, 1, 1.5, 2], "transform": "asymmetric", "mode": "linear", "dynamic": True},
    ],
)
def test_old_operators_serve_where_exact(opset, options):
    feeds = [X, OTHER] if "dynamic" in options else [X]
    ops = convert(resize(13, **options), opset, *feeds).ops
    assert ops == ["Resize" if opset == 10 else "Upsample"]


@pytest.mark.parametrize("opset", [9, 10])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_other_resizes_below_opset_11(opset, mode, transform):
    convert(resize(13, [1, 1, 0.5, 1.5], None, transform, mode=mode), opset, X)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scales", [[1, 1, 1.5, 2], [1, 1, 0.75, 0.375], [1, 1, 0.75, 2.5]])
def test_opset_10(mode, scales):
    model = one_node("Resize", 10, {**X, "scales": floats(*scales)}, mode=mode)
    convert(model, 19, X)
    convert(model, 9, X)
    feeds = {**X, "Scales": np.float32(scales)}
    convert(one_node("Resize", 10, feeds, mode=mode), 11, feeds)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("opset", [9, 10, 11, 19])
def test_upsample_goes_up(mode, opset):
    model = one_node("Upsample", 7, X, dynamic=True, mode=mode, scales=[1.0, 1.0, 2.5, 2.0])
    assert convert(model, opset, X, OTHER).ops == ["Upsample" if opset == 9 else "Resize"]


def test_a_single_output_pixel():
    for transform in TRANSFORMS:
        model = resize(18, None, [2, 3, 1, 1], transform, mode="linear", antialias=1)
        convert(model, 11, X, oracle=by_runtime)


def test_refusals():
    shrink = {"scales": [1, 1, 0.5, 0.5], "mode": "linear", "antialias": 1}
    assert_refused(resize(18, x={"x": np.uint8(abs(X["x"]))}, **shrink), 13, "needs floats")
    crop = {"transform": "tf_crop_and_resize", "roi": floats(0, 0, 0, 0, 1, 1, 1, 1)}
    assert_refused(resize(18, **shrink, **crop), 13, "tf_crop_and_resize")
    assert_refused(resize(13, sizes=[2, 3, 4, 4], **crop), 10, "tf_crop_and_resize")
    assert_refused(one_node("Upsample", 9, {**X, "s": np.ones(4, np.float32)}), 7, "constant")
