"""Resize and Upsample for targets that lack them, or some of their options."""

import random

import numpy as np
import pytest

from layer_support import layer
from target_support import cured, declined, limit, only, refusing, without

TRANSFORM = "coordinate_transformation_mode"
EMPTY = np.zeros(0, np.float32)
IMAGE = "n, 2, h, w"
SIZES = ({}, {"h": 1, "w": 1}, {"n": 1, "h": 7, "w": 2})


def resize(shape, scales=None, sizes=None, transform=None, opset=19, roi=None, **options):
    if transform:
        options[TRANSFORM] = transform
    if isinstance(scales, list):
        scales = np.float32(scales)
    nothing = EMPTY if opset < 13 else None
    operands = [nothing if each is None else each for each in (roi, scales)]
    return layer("Resize", shape, *operands, *([sizes] if sizes else []), opset=opset, **options)


def needing(when, others=""):
    """A target whose Resize must meet the condition."""
    return only(f"Resize Upsample {others}", limit("Resize Upsample", f"not ({when})"))


PLAIN = f"{TRANSFORM} == 'half_pixel'"
RESPELLED = [
    (resize(IMAGE, [1, 1, 2, 1.5], None, "pytorch_half_pixel", mode="linear"), PLAIN),
    (resize("1, 2, 6, 7", None, [1, 2, 3, 2], "pytorch_half_pixel", 11, mode="cubic"), PLAIN),
    (resize(IMAGE, [1, 1, 2, 3], None, "asymmetric", nearest_mode="floor"), PLAIN),
    (resize(IMAGE, [1, 1, 4, 3]), f"{TRANSFORM} == 'asymmetric' and nearest_mode == 'floor'"),
    (resize("n, 2, 8, 6", [1, 1, 0.5, 0.5], None, "asymmetric", nearest_mode="floor"), PLAIN),
    (resize("n, 2, 1, 1", [1, 1, 5, 3], None, "align_corners", mode="linear"), "mode == 'nearest'"),
    (resize(IMAGE, [1, 1, 2, 2], mode="linear", nearest_mode="floor"), "not has(nearest_mode)"),
    (resize(IMAGE, [1, 1, 2, 2], mode="linear", antialias=1), "antialias == 0"),
    (resize(IMAGE, [1, 1, 2, 2], roi=EMPTY), "not present(in1)"),
    (resize(IMAGE, [1, 1, 2, 2]), "present(in1)"),
    (
        resize(IMAGE, [3, 2], None, "pytorch_half_pixel", mode="linear", axes=[3, 2]),
        f"{PLAIN} and not has(axes)",
    ),
    (resize(IMAGE, [1, 1, 2, 2], None, "half_pixel_symmetric", mode="linear"), PLAIN),
    (
        resize("1, 2, 4, 6", None, [8, 20], axes=[2, 3], keep_aspect_ratio_policy="not_larger"),
        "keep_aspect_ratio_policy == 'stretch'",
    ),
]


@pytest.mark.parametrize(("model", "wanted"), RESPELLED)
def test_an_equivalent_spelling_stays_one_resize(model, wanted):
    assert cured(model, needing(wanted), "respell-resize", sizes=SIZES).ops == ["Resize"]


@pytest.mark.parametrize(
    "model",
    [
        resize(IMAGE, [1, 1, 0.5, 0.5], None, "pytorch_half_pixel", mode="linear"),
        resize("1, 2, 6, 6", None, [1, 2, 1, 3], "pytorch_half_pixel", mode="linear"),
        resize(IMAGE, [1, 1, 1.5, 2], None, "asymmetric", nearest_mode="floor"),
        resize(IMAGE, [1, 1, 2, 2], None, "align_corners", mode="linear"),
    ],
)
def test_a_mode_that_samples_elsewhere_is_no_equivalent(model):
    declined(model, needing(PLAIN), "Resize")


def test_scales_become_sizes_only_where_the_ratio_samples_alike():
    target = needing("present(in3)", "Shape Gather Concat")
    cured(resize("n, 2, 4, 5", [1, 1, 1.5, 3], mode="linear"), target, "resize-scales-to-sizes")
    declined(resize(IMAGE, [1, 1, 1.5, 2], mode="linear"), target, "Resize")
    declined(resize("1, 2, 5, 5", [1, 1, 1.5, 2], mode="linear"), target, "Resize")


@pytest.mark.parametrize(
    ("transform", "change"),
    [("align_corners", "resize-scales-to-sizes"), ("half_pixel", "resize-to-gather")],
)
def test_scales_that_arrive_at_run_time(transform, change):
    model = resize("1, 2, 5, 7", "2", None, transform, mode="linear", axes=[2, 3])
    target = refusing("Resize", "present(in2) and not constant(in2)")
    cured(model, target, change, feeds={"x2": np.float32([1.7, 0.6])})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_sizes_become_scales(mode):
    target = needing("not present(in3)")
    model = resize("1, 2, 3, 11", None, [1, 2, 7, 13], mode=mode)
    assert cured(model, target, "resize-sizes-to-scales").ops == ["Resize"]
    declined(resize("1, 2, h, w", None, [1, 2, 7, 13], mode=mode), target, "Resize")


@pytest.mark.parametrize(
    "model",
    [
        resize("n, 2, w", [1, 1, 2.5], mode="linear"),
        resize("1, 2, w", None, [1, 2, 9], "pytorch_half_pixel", 11, mode="linear"),
        resize("h, w", [2, 1.5], mode="cubic"),
        resize("n, h, w, 3", [1, 2, 3, 1], mode="linear"),
        resize(IMAGE, [2, 1.5, 2, 3]),
        resize("n, 2, 3, h, w", [1, 1, 2, 1.5, 2], mode="linear"),
        resize("1, 2, 3, 4, 5", None, [1, 2, 5, 3, 9], "align_corners", 13, mode="linear"),
        layer("Upsample", "n, 2, w", [1.0, 1.0, 2.0], opset=9),
    ],
)
def test_other_ranks_and_axes_go_through_planes(model):
    planar = f"rank(in0) == 4 and all(factors()[:2] == 1) and {TRANSFORM} != 'pytorch_half_pixel'"
    if model.graph.node[0].op_type == "Upsample":
        planar = "rank(in0) == 4"
    cured(
        model, refusing("Resize Upsample", f"not ({planar})"), "resize-through-planes", sizes=SIZES
    )


def test_integers_are_not_interpolated_twice():
    model = resize("1, 2, 3, 4, 5", [1, 1, 2, 2, 2], mode="linear", dtype="uint8")
    declined(model, needing("rank(in0) == 4", "Reshape"), "Resize")


def test_a_large_factor_takes_several_steps():
    target = needing("max(factors()) <= 8")
    fixed = cured(resize(IMAGE, [1, 1, 16, 12]), target, "resize-in-steps", sizes=SIZES)
    assert fixed.ops == ["Resize", "Resize"]
    declined(resize(IMAGE, [1, 1, 11, 11]), target, "Resize")
    declined(resize(IMAGE, [1, 1, 16, 16], mode="linear"), target, "Resize")


@pytest.mark.parametrize("op", ["ConvTranspose", "Expand", "Tile", "Concat"])
@pytest.mark.parametrize("opset", [8, 10, 13])
def test_whole_nearest_factors_repeat(op, opset):
    shape, scales = "n, 2, 3, 4", [1.0, 1.0, 2.0, 3.0]
    model = {
        8: layer("Upsample", shape, opset=8, scales=scales),
        10: layer("Resize", shape, scales, opset=10),
        13: resize(shape, scales, opset=13),
    }[opset]
    change = "resize-to-conv-transpose" if op == "ConvTranspose" else "resize-to-copies"
    assert op in cured(model, only(f"{op} Unsqueeze Reshape"), change).ops


def test_what_does_not_repeat_is_not_copied():
    target = only("ConvTranspose Expand Unsqueeze Reshape")
    declined(resize("1, 2, 3, 4", [1, 1, 2, 3], None, "asymmetric"), target, "Resize")


BY_GATHER = only("Gather Mul Add Where"), "resize-to-gather"
BY_MATMUL = only("MatMul Transpose Where"), "resize-to-matmul"


@pytest.mark.parametrize("seed", range(24))
def test_any_static_resize_is_gathered_or_multiplied(seed):
    rng = random.Random(seed)
    transforms = "half_pixel asymmetric align_corners pytorch_half_pixel half_pixel_symmetric"
    options = {"mode": rng.choice(["nearest", "linear", "cubic"])}
    if options["mode"] == "nearest":
        options["nearest_mode"] = rng.choice(["floor", "ceil", "round_prefer_ceil"])
    else:
        options["antialias"] = rng.randrange(2)
    if options["mode"] == "cubic":
        options |= {"exclude_outside": rng.randrange(2), "cubic_coeff_a": -0.5}
    if seed % 4 < 2:
        options["scales"] = [1, 1, rng.choice([0.6, 1.3, 2]), rng.choice([0.5, 2.7])]
    else:
        options["sizes"] = [1, 2, rng.choice([4, 5, 9]), rng.choice([4, 13])]
    model = resize("1, 2, 7, 8", transform=rng.choice(transforms.split()), **options)
    cured(model, *(BY_GATHER if seed % 2 else BY_MATMUL))


def test_a_tie_that_float32_misses_is_still_a_tie():
    options = {"transform": "asymmetric", "nearest_mode": "round_prefer_ceil"}
    cured(resize("1, 1, 7, 13", None, [1, 1, 8, 14], **options), *BY_GATHER)


@pytest.mark.parametrize("way", [BY_GATHER, BY_MATMUL])
def test_a_constant_crop_extrapolates(way):
    options = {"mode": "linear", "extrapolation_value": 7.0, "transform": "tf_crop_and_resize"}
    roi = np.float32([0, 0, -0.2, 0.3, 1, 1, 0.8, 1.4])
    cured(resize("1, 2, 5, 6", None, [1, 2, 7, 4], roi=roi, **options), *way)
    declined(resize("1, 2, 5, 6", None, [1, 2, 7, 4], roi="8", **options), way[0], "Resize")


@pytest.mark.parametrize(
    "model",
    [
        resize(IMAGE, [1, 1, 2, 1.5], mode="cubic"),
        layer("Resize", IMAGE, [1.0, 1.0, 2.0, 1.5], opset=10, mode="linear"),
    ],
)
def test_dynamic_sizes_are_gathered_at_computed_positions(model):
    cured(model, without("Resize Upsample"), "resize-to-gather", sizes=SIZES[::2])
    declined(model, BY_MATMUL[0], "Resize")
