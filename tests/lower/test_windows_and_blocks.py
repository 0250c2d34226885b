"""Pools, ConvTranspose, RoiAlign, padding, and operators that move blocks of pixels."""

import itertools

import numpy as np
import pytest

from image_cases import Const, assert_refused, by_reference, convert, noise, one_node

X, OTHER = {"x": noise(2, 4, 8, 9)}, {"x": noise(1, 4, 11, 7)}


def pool_by_definition(op, kernel_shape, strides, dilations, pads, ceil_mode, **options):
    """Opset 22's wording. Runtimes have changed their minds about the last window."""

    def windows(size, axis):
        before, after, stride = pads[axis], pads[axis + 2], strides[axis]
        taps = np.arange(kernel_shape[axis]) * dilations[axis]
        room = size + before + after - taps[-1] - 1 + (stride - 1) * ceil_mode
        starts = [s - before for s in range(0, room + 1, stride) if s < size + before]
        return [[p for p in start + taps if p < size + after] for start in starts]

    def reduce(x, rows, columns):
        inside = [[p for p in ps if 0 <= p < n] for ps, n in zip((rows, columns), x.shape[2:])]
        values = x[:, :, inside[0]][..., inside[1]].reshape(*x.shape[:2], -1)
        if op == "MaxPool":
            return values.max(-1)
        if op == "LpPool":
            return np.linalg.norm(values, options["p"], -1)
        count = len(rows) * len(columns) if options["count_include_pad"] else values.shape[-1]
        return values.sum(-1) / count

    def oracle(_, feeds):
        x = feeds["x"]
        y = [[reduce(x, r, c) for c in windows(x.shape[3], 1)] for r in windows(x.shape[2], 0)]
        return [np.array(y, x.dtype).transpose(2, 3, 0, 1)]

    return oracle


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("seed", range(24))
def test_pools(op, seed):
    rng = np.random.default_rng(seed)
    kernel = rng.integers(1, 4, 2)
    window = {
        "kernel_shape": kernel,
        "strides": rng.integers(1, 4, 2),
        "dilations": rng.integers(1, 3 if seed % 3 == 0 else 2, 2),
        "pads": rng.integers(0, np.tile(kernel, 2)),
        "ceil_mode": int(seed % 8 > 0),
        **{"LpPool": {"p": 1 + seed % 3}, "AveragePool": {"count_include_pad": seed // 2 % 2}}.get(
            op, {}
        ),
    }
    model = one_node(op, 22, X, dynamic=seed % 2, **window)
    lowest = 10 if max(window["dilations"]) > 1 else 9
    for opset in (lowest, 11, 19):
        feeds = [X, OTHER][: 1 + seed % 2]
        ops = convert(model, opset, *feeds, oracle=pool_by_definition(op, **window)).ops
        assert op in ops or lowest == 10


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_last_window_is_settled_within_one_version(op):
    window = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}
    fixed = convert(one_node(op, 18, X, dynamic=True, **window), 13, X, OTHER)
    assert b"ceil_mode" not in fixed.model.SerializeToString()


def test_ordinary_ceil_mode_stays():
    model = one_node(
        "MaxPool", 22, X, dynamic=True, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1
    )
    assert convert(model, 11, X, OTHER).model.graph.node == model.graph.node


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_dilations_with_automatic_padding(auto_pad):
    window = {"kernel_shape": [2, 3], "strides": [2, 3], "dilations": [2, 2]}
    pads = {"SAME_UPPER": [0, 1, 1, 1], "SAME_LOWER": [1, 1, 0, 1], "VALID": [0] * 4}[auto_pad]
    oracle = pool_by_definition(
        "AveragePool", **window, pads=pads, ceil_mode=0, count_include_pad=0
    )
    convert(one_node("AveragePool", 19, X, auto_pad=auto_pad, **window), 11, X, oracle=oracle)


def test_max_pool_of_bytes_keeps_its_indices():
    x = {"x": noise(1, 2, 6, 6, dtype=np.int8)}
    convert(one_node("MaxPool", 12, x, outputs=2, kernel_shape=[2, 2], pads=[1] * 4), 11, x)


def test_pool_refusals():
    window = {"kernel_shape": [2, 2], "dilations": [2, 2], "strides": [2, 2]}
    assert_refused(one_node("MaxPool", 12, X, outputs=2, **window), 9, "indices")
    same = one_node("AveragePool", 19, X, dynamic=True, auto_pad="SAME_UPPER", **window)
    assert_refused(same, 11, "static sizes")
    long = one_node("LpPool", 18, X, dynamic=True, kernel_shape=[1, 999], dilations=[1, 2])
    assert_refused(long, 11, "too large")


@pytest.mark.parametrize(
    "options",
    [
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"output_shape": [16, 18]},
        {"output_shape": [16, 18], "auto_pad": "SAME_UPPER"},
    ],
)
@pytest.mark.parametrize("opset", [10, 11])
def test_conv_transpose_padding_is_written_out(options, opset):
    inputs = {**X, "w": Const(noise(4, 2, 3, 5), np.float32)}
    model = one_node("ConvTranspose", 18, inputs, strides=[2, 2], **options)
    (node,) = convert(model, opset, X).model.graph.node
    assert {attribute.name for attribute in node.attribute} == {"strides", "pads"}


def test_conv_transpose_output_shape_needs_static_sizes():
    inputs = {**X, "w": Const(noise(4, 2, 3, 3), np.float32)}
    model = one_node("ConvTranspose", 11, inputs, dynamic=True, output_shape=[9, 10])
    assert_refused(model, 10, "static sizes")


def boxes(count, image):
    """Large, thinner than a pixel, empty, partly outside, and with bins of whole pixels."""
    rng = np.random.default_rng(count)
    starts = rng.uniform(-4, 16, (count, 2)).round(1)
    sizes = rng.choice([0, 0.25, 1.5, 6, 12, 17.3], (count, 2))
    rois = np.float32(np.hstack([starts, starts + sizes]))
    return {**image, "Rois": rois, "batch": rng.integers(0, len(image["x"]), count)}


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 1, 2])
def test_roi_align_half_pixel(mode, ratio):
    feeds = [boxes(60, X), boxes(7, OTHER), boxes(0, X)]
    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
    convert(one_node("RoiAlign", 16, feeds[0], dynamic=True, mode=mode, **options), 11, *feeds)


def test_roi_align_goes_up_and_down_unchanged():
    feeds = boxes(9, X)
    model = one_node("RoiAlign", 10, feeds, output_height=2, output_width=2)
    lowered = convert(convert(model, 21, feeds).model, 10, feeds).model
    assert lowered.graph.node == model.graph.node


def test_roi_align_bounds_its_samples():
    assert_refused(one_node("RoiAlign", 16, boxes(2, X), sampling_ratio=2**40), 11, "samples")


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("opset", [10, 11, 18])
def test_pad_axes_and_modes(mode, dynamic, opset):
    inputs = {
        **X,
        "pads": Const([1, 0, 3, 2]),
        "fill": Const(1.5, np.float32),
        "axes": Const([-1, 2]),
    }
    model = one_node("Pad", 19, inputs, dynamic=dynamic, mode=mode)
    ops = convert(model, opset, *[X, OTHER][: 1 + dynamic]).ops
    assert ("Pad" in ops) == (mode != "wrap")


@pytest.mark.parametrize("pads", [[0, 0, 20, 1, 0, 0, 0, 30], [1, 0, -2, 3, 0, 0, 4, -1]])
def test_wrap_beyond_the_size_and_after_cropping(pads):
    pairs = list(zip(pads[:4], pads[4:]))
    crop = tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pairs)
    expected = [np.pad(X["x"][crop], np.maximum(pairs, 0), "wrap")]
    for operand, extra in [(Const(pads), {}), (np.int64(pads), {"Pads": np.int64(pads)})]:
        model = one_node("Pad", 19, {**X, "Pads": operand}, mode="wrap")
        convert(model, 11, {**X, **extra}, oracle=lambda *_: expected)


@pytest.mark.parametrize(("dtype", "opset"), [(bool, 11), (np.int32, 10), (np.uint8, 10)])
def test_pad_types(dtype, opset):
    x = {"x": abs(noise(3, 4)).astype(dtype)}
    convert(one_node("Pad", 13, {**x, "pads": Const([1, 0, 0, 2]), "v": Const(1, dtype)}), opset, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pad_goes_up(dtype):
    x = {"x": noise(3, 4, dtype=dtype)}
    model = one_node("Pad", 10, x, pads=[1, 0, 0, 2], value=2.5)
    convert(model, 21, x, oracle=lambda *_: [np.pad(x["x"], [(1, 0), (0, 2)], constant_values=2.5)])


def test_pad_refusals():
    x, pads = {"x": noise(3, dtype=np.float64)}, Const([1, 1])
    assert_refused(one_node("Pad", 11, {**x, "pads": np.int64([1, 1])}), 10, "'pads' must be")
    assert_refused(
        one_node("Pad", 11, {**x, "p": pads, "v": Const(0.1, np.float64)}), 10, "float32"
    )
    assert_refused(one_node("Pad", 11, {**x, "p": pads, "v": np.zeros(())}), 10, "must be constant")
    inputs = {**x, "p": pads, "v": None, "axes": np.int64([0])}
    assert_refused(one_node("Pad", 18, inputs), 13, "'axes' must be constant")


@pytest.mark.parametrize("shape", [[4, 12], [10, 5], [12, 8]])
def test_center_crop_pad(shape):
    feeds = [{**x, "Shape": np.int64(shape)} for x in (X, OTHER)]
    convert(one_node("CenterCropPad", 18, feeds[0], dynamic=True, axes=[-1, 2]), 11, *feeds)
    model = one_node("CenterCropPad", 18, {**X, "shape": Const(shape)}, axes=[-1, 2])
    assert set(convert(model, 9, X).ops) <= {"Slice", "Pad"}


@pytest.mark.parametrize("seed", range(18))
def test_col2im(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    kernel, strides, dilations = rng.integers(1, 4, (3, rank))
    pads = rng.integers(0, 3, 2 * rank)

    def inputs(batch, size):
        blocks = (size + pads[:rank] + pads[rank:] - (kernel - 1) * dilations - 1) // strides + 1
        return {"x": noise(batch, 2 * kernel.prod(), blocks.prod()), "Size": size}

    feeds = [inputs(batch, rng.integers(7, 10, rank)) for batch in (1, 2)]
    window = {"rank": rank + 2, "strides": strides, "dilations": dilations, "pads": pads}
    model = one_node("Col2Im", 18, {**feeds[0], "block": Const(kernel)}, dynamic=True, **window)
    convert(model, 11, *feeds, oracle=by_reference)
    x = {"x": feeds[0]["x"]}
    static = {**x, "size": Const(feeds[0]["Size"]), "block": Const(kernel)}
    convert(one_node("Col2Im", 18, static, **window), 9, x, oracle=by_reference)


def test_col2im_needs_its_blocks():
    inputs = {"x": noise(1, 4, 4), "size": Const([3, 3]), "block": np.int64([2, 2])}
    assert_refused(one_node("Col2Im", 18, inputs, rank=4), 11, "'block_shape' must be constant")


@pytest.mark.parametrize(("mode", "dynamic"), list(itertools.product(["CRD", "DCR"], [0, 1])))
def test_depth_and_space(mode, dynamic):
    feeds = [{"x": noise(2, 8, 4, 6)}, {"x": noise(1, 12, 2, 2)}][: 1 + dynamic]
    options = {"dynamic": dynamic, "blocksize": 2, "mode": mode}
    assert (
        "DepthToSpace" in convert(one_node("DepthToSpace", 13, feeds[0], **options), 10, *feeds).ops
    )
    model = one_node("SpaceToDepth", 28, feeds[0], **options)
    assert "SpaceToDepth" in convert(model, 11, *feeds, oracle=by_reference).ops
