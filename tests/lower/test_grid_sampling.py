"""GridSample, AffineGrid and DeformConv."""

import itertools

import numpy as np
import pytest

from graphs import assert_close, fix, parse
from image_cases import Const, assert_refused, by_reference, by_runtime, convert, noise, one_node

MODES = ("linear", "nearest", "cubic")
PADDINGS = ("zeros", "border", "reflection")
EVERY_WAY = list(itertools.product(MODES, PADDINGS, (0, 1)))
DECOMPOSE = {"grid_sample": "decompose"}


def example(image, points, dtype=np.float32):
    grid = noise(image[0], *points, len(points)) / 4
    return {"x": noise(*image, dtype=dtype), "Grid": grid.astype(dtype)}


def sampler(feeds, mode="linear", padding="zeros", align=0, opset=20, **options):
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": align}
    return one_node("GridSample", opset, feeds, **attributes, **options)


def is_decomposed(fixed):
    return not {"GridSample", "grid_sampler", "Loop", "If"} & set(fixed.ops)


@pytest.mark.parametrize(("mode", "padding", "align"), EVERY_WAY)
def test_images(mode, padding, align):
    feeds = [example((2, 3, 5, 6), (4, 7)), example((1, 2, 7, 2), (9, 1))]
    model = sampler(feeds[0], mode, padding, align, dynamic=True)
    assert is_decomposed(convert(model, 11, *feeds, **DECOMPOSE))


@pytest.mark.parametrize(("mode", "padding", "align"), EVERY_WAY[:12])
def test_volumes_fall_back(mode, padding, align):
    feeds = [example((2, 2, 3, 4, 5), (3, 2, 4)), example((1, 3, 5, 2, 3), (2, 5, 1))]
    model = sampler(feeds[0], mode, padding, align, dynamic=True)
    assert is_decomposed(convert(model, 16 if align else 13, *feeds))


@pytest.mark.parametrize(
    ("mode", "image", "points"),
    [
        ("linear", (2, 2, 5), (7,)),
        ("cubic", (2, 2, 5), (7,)),
        ("cubic", (1, 1, 3, 4, 3), (2, 1, 2)),
        ("linear", (1, 1, 2, 3, 2, 3), (2, 1, 2, 2)),
    ],
)
def test_other_ranks(mode, image, points):
    feeds = example(image, points)
    assert is_decomposed(convert(sampler(feeds, mode), 13, feeds, oracle=by_reference))


@pytest.mark.parametrize("opset", [9, 10, 13, 16, 20, 22])
@pytest.mark.parametrize("mode", MODES)
def test_decomposes_at_any_opset(opset, mode):
    feeds = example((2, 3, 5, 6), (4, 7))
    model = sampler(feeds, mode, "reflection")
    assert is_decomposed(convert(model, opset, feeds, **DECOMPOSE))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("opset", [11, 17])
def test_doubles_fall_back_and_keep_their_precision(mode, opset):
    feeds = example((2, 3, 5, 6), (4, 7), np.float64)
    model = sampler(feeds, mode, "reflection")
    assert is_decomposed(convert(model, opset, feeds, rtol=1e-11, atol=1e-11))


@pytest.mark.parametrize("mode", MODES)
def test_half_precision_counts_pixels_past_2048(mode):
    feeds = example((1, 1, 30, 3000), (8, 8), np.float16)
    wide = {name: array.astype(np.float32) for name, array in feeds.items()}
    expected = [by_runtime(sampler(wide, mode), wide)[0].astype(np.float16)]
    options = {"oracle": lambda *_: expected, "rtol": 2e-3, "atol": 4e-3, **DECOMPOSE}
    convert(sampler(feeds, mode), 11, feeds, **options)


def test_nearest_keeps_large_integers():
    feeds = {"x": 2**60 + np.arange(4).reshape(1, 1, 2, 2)}
    feeds["Grid"] = np.float32([[[[0.5, -0.5], [0.5, 0.5], [3, 0]]]])
    expected = [np.int64([[[[2**60 + 1, 2**60 + 3, 0]]]])]
    convert(sampler(feeds, "nearest"), 13, feeds, oracle=lambda *_: expected)


@pytest.mark.parametrize(
    ("image", "points"), [((0, 2, 3, 3), (2, 2)), ((1, 2, 3, 3), (0, 2)), ((1, 2, 3, 3), (2, 0))]
)
def test_empty(image, points):
    feeds = example(image, points)
    expected = [np.zeros(image[:2] + points, np.float32)]
    convert(sampler(feeds, dynamic=True), 11, feeds, oracle=lambda *_: expected, **DECOMPOSE)


@pytest.mark.parametrize(("mode", "padding", "align"), EVERY_WAY)
def test_wild_coordinates_read_zero_or_the_image(mode, padding, align):
    wild = [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e10, -1e19]
    grid = np.float32([[[[value, 0] for value in wild], [[0, value] for value in wild]]])
    feeds = {"x": np.full((1, 1, 4, 5), 7, np.float32), "Grid": grid}
    expected = [np.full((1, 1, 2, len(wild)), 0 if padding == "zeros" else 7, np.float32)]
    convert(
        sampler(feeds, mode, padding, align), 11, feeds, oracle=lambda *_: expected, **DECOMPOSE
    )


@pytest.mark.parametrize("mode", MODES)
def test_infinite_pixels_stay_inside(mode):
    feeds = {
        "x": np.full((1, 1, 2, 2), np.inf, np.float32),
        "Grid": np.float32([[[[9, 0], [0, -9]]]]),
    }
    expected = [np.zeros((1, 1, 1, 2), np.float32)]
    convert(sampler(feeds, mode), 11, feeds, oracle=lambda *_: expected, **DECOMPOSE)


@pytest.mark.parametrize("spelling", ["com.microsoft", "mmdeploy", "mmcv"])
@pytest.mark.parametrize("opset", [13, 16, 20])
def test_custom_spellings_are_raised_or_decomposed(spelling, opset):
    feeds = example((2, 3, 5, 6), (4, 7))
    standard = sampler(feeds, "nearest", "border", 1)
    custom = fix(standard, opset=11, grid_sample=spelling).model
    assert [node.domain for node in custom.graph.node] == [spelling]
    options = DECOMPOSE if opset < 16 else {}
    fixed = convert(custom, opset, feeds, oracle=lambda *_: by_runtime(standard, feeds), **options)
    assert is_decomposed(fixed) == (opset < 16)
    assert {node.domain for node in fixed.model.graph.node} == {""}


@pytest.mark.parametrize("spelling", ["mmdeploy", "mmcv"])
def test_plugins_get_neither_cubic_nor_half_precision(spelling):
    feeds, half = (example((1, 2, 5, 6), (4, 7), dtype) for dtype in (np.float32, np.float16))
    assert is_decomposed(convert(sampler(feeds, "cubic"), 11, feeds, grid_sample=spelling))
    assert is_decomposed(fix(sampler(half), opset=11, grid_sample=spelling))


def test_refusals():
    feeds = example((1, 1, 2, 2), (2, 2))
    assert_refused(sampler({**feeds, "x": np.int32(feeds["x"])}), 11, "only for floats")
    assert_refused(sampler(feeds, "quintic"), 11, "mode or padding is unknown")
    assert_refused(sampler(example((1,) * 7, (1,) * 5), "cubic"), 11, "too many spatial axes")
    unranked = parse("(float[] x, float[] g) => (float[] y) { y = GridSample(x, g) }", 20)
    assert_refused(unranked, 11, "rank", **DECOMPOSE)


@pytest.mark.parametrize("align", [0, 1])
@pytest.mark.parametrize(
    "sizes", [((2, 3, 4, 5), (3, 1, 2, 7)), ((2, 1, 3, 4, 5), (1, 2, 2, 6, 3))]
)
def test_affine_grid(align, sizes):
    spatial = len(sizes[0]) - 2
    feeds = [{"theta": noise(s[0], spatial, spatial + 1), "Size": np.int64(s)} for s in sizes]
    options = {"rank": spatial + 2, "align_corners": align}
    convert(one_node("AffineGrid", 20, feeds[0], dynamic=True, **options), 11, *feeds)
    theta = {"theta": feeds[0]["theta"]}
    convert(one_node("AffineGrid", 20, {**theta, "size": Const(sizes[0])}, **options), 9, theta)


def test_affine_grid_puts_a_lone_pixel_in_the_middle():
    feeds = {"theta": np.float32([[[1, 0, 0], [0, 1, 0]]])}
    inputs = {**feeds, "size": Const([1, 1, 1, 2])}
    model = one_node("AffineGrid", 20, inputs, rank=4, align_corners=1)
    assert_close(by_runtime(fix(model, opset=11).model, feeds), [np.float32([[[[-1, 0], [1, 0]]]])])


def test_affine_grid_needs_its_rank():
    text = "(float[] theta, int64[n] size) => (float[] y) { y = AffineGrid(theta, size) }"
    assert_refused(parse(text, 20), 11, "2-D or 3-D")


@pytest.mark.parametrize("seed", range(12))
def test_deform_conv(seed):
    rng = np.random.default_rng(seed)
    kernel, strides, dilations = rng.integers(1, (4, 4, 3, 3, 3, 3)).reshape(3, 2)
    pads, (group, offset_group) = rng.integers(0, 3, 4), rng.integers(1, 3, 2).tolist()

    def inputs(batch, *size):
        out = (size + pads[:2] + pads[2:] - (kernel - 1) * dilations - 1) // strides + 1
        taps = offset_group * kernel.prod()
        mask = {"mask": noise(batch, taps, *out) / 4} if seed % 2 else {}
        return {"x": noise(batch, 4, *size), "offset": noise(batch, 2 * taps, *out) / 2, **mask}

    feeds = [inputs(2, 6, 7), inputs(1, 9, 5)]
    weight = Const(noise(6, 4 // group, *kernel) / 8, np.float32)
    bias = Const(noise(6), np.float32) if seed % 3 else None
    operands = {"x": None, "w": weight, "offset": None, "b": bias, **feeds[0]}
    window = {"strides": strides, "dilations": dilations, "pads": pads}
    groups = {"group": group, "offset_group": offset_group}
    model = one_node("DeformConv", 22, operands, dynamic=True, **window, **groups)
    assert "Conv" in convert(model, 11, *feeds).ops


@pytest.mark.parametrize("opset", [9, 11, 18, 19])
def test_deform_conv_as_pytorch_writes_it_at_opset_18(opset):
    feeds = {"x": noise(1, 2, 4, 4), "w": noise(3, 2, 2, 2), "offset": noise(1, 8, 3, 3) / 4}
    expected = by_runtime(one_node("DeformConv", 19, feeds), feeds)
    convert(one_node("DeformConv", 18, feeds), opset, feeds, oracle=lambda *_: expected)


def test_deform_conv_needs_its_kernel():
    inputs = {"x": noise(1, 1, 3, 3), "w": noise(1, 1, 2, 2), "offset": noise(1, 8, 2, 2)}
    assert_refused(one_node("DeformConv", 19, inputs, dynamic=True), 11, "static size")
