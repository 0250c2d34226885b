"""Conv and ConvTranspose."""

import random

import pytest

from layer_support import layer
from target_support import cured, declined, limit, only, refusing, without

SIZES = ({"h": 7, "w": 8}, {"n": 1, "h": 10, "w": 9})
LAYOUT = "Pad Slice Reshape Unsqueeze Squeeze Transpose Concat Add Shape Gather Mul"


def conv(shape="n, 4, h, w", weight=(6, 4, 3, 2), bias=(6,), **options):
    return layer("Conv", shape, weight, *([bias] if bias else []), **options)


def deconv(shape="n, 4, h, w", weight=(4, 6, 3, 3), bias=(6,), **options):
    return layer("ConvTranspose", shape, weight, *([bias] if bias else []), **options)


AUTOMATIC = "auto_pad != 'NOTSET' or has(output_shape)"
UNEVEN = "pads[:2] != pads[2:]"
STRIDED = {"strides": [2, 3]}
CURES = {
    "spell-out-window": [
        (conv(), "not has(kernel_shape)"),
        (conv(auto_pad="SAME_LOWER", opset=7), "auto_pad != 'NOTSET'"),
        (conv("n, 4, 7, 8", auto_pad="SAME_UPPER", **STRIDED), "auto_pad != 'NOTSET'"),
        (deconv(auto_pad="SAME_UPPER", strides=[2, 2], opset=22), AUTOMATIC),
        (deconv("1, 4, 3, 3", output_shape=[8, 10], **STRIDED), AUTOMATIC),
        (deconv(pads=[1, 1, 1, 1], output_padding=[1, 1], **STRIDED), "has(output_padding)"),
        (deconv(pads=[1, 1, 0, 0], **STRIDED), UNEVEN),
    ],
    "pad-at-run-time": [
        (conv(auto_pad="SAME_UPPER", **STRIDED), "auto_pad != 'NOTSET'"),
        (conv(auto_pad="SAME_LOWER", strides=[2, 2], opset=11), "auto_pad != 'NOTSET'"),
    ],
    "window-1d-to-2d": [
        (conv("n, 4, w", (6, 4, 3), pads=[2, 1], dilations=[2], strides=[2]), "rank(in0) == 3"),
        (deconv("n, 4, w", (4, 6, 3), output_padding=[1], strides=[2], opset=9), "rank(in0) == 3"),
    ],
    "write-zero-bias": [(conv(bias=None), "not present(in2)")],
    "conv-bias-to-add": [
        (conv(bias="6"), "present(in2) and not constant(in2)"),
        (deconv(bias="6"), "present(in2) and not constant(in2)"),
    ],
    "conv-pads-to-pad": [
        (conv(pads=[1, 0, 2, 1], opset=9), UNEVEN),
        (conv(pads=[4, 4, 4, 4]), "pads > 3"),
    ],
    "conv-3d-to-2d": [
        (
            conv(
                "n, 4, 5, h, w",
                (6, 2, 3, 2, 2),
                group=2,
                pads=[1, 0, 1, 2, 1, 0],
                strides=[2, 1, 2],
            ),
            "rank(in0) == 5",
        ),
    ],
    "conv-stride-to-depth": [
        (conv("n, 4, 14, 8", (6, 4, 8, 4), strides=[4, 4], pads=[1, 0, 1, 0]), "strides > 2"),
    ],
    "split-groups": [
        (conv(weight=(6, 2, 3, 3), group=2), "group > 1"),
        (deconv(weight=(4, 3, 3, 3), group=2, **STRIDED), "group > 1"),
    ],
    "fold-dilations": [
        (conv(dilations=[2, 4]), "dilations[0] != dilations[1]"),
        (conv(dilations=[2, 2], pads=[1, 1, 1, 1], opset=9), "dilations > 1"),
        (deconv(dilations=[2, 3]), "dilations > 1"),
    ],
    "conv-transpose-pads-to-slice": [
        (deconv(pads=[1, 0, 2, 1], **STRIDED), "pads > 0"),
        (deconv(output_padding=[1, 2], **STRIDED), "has(output_padding)"),
    ],
    "conv-to-matmul": [(conv(weight="6, 2, 3, 2", group=2, **STRIDED), "not constant(in1)")],
}


@pytest.mark.parametrize(
    ("change", "model", "when"), [(name, *case) for name in CURES for case in CURES[name]]
)
def test_an_option_is_avoided(change, model, when):
    cured(model, refusing(model.graph.node[0].op_type, when), change, sizes=SIZES)


def test_small_strides_become_a_slice():
    target = only("Conv Slice", limit("Conv", "strides > 1"))
    cured(conv(pads=[1, 0, 1, 1], **STRIDED), target, "stride-to-slice", sizes=SIZES)
    declined(conv(strides=[5, 5]), target, "Conv")


@pytest.mark.parametrize("seed", range(12))
def test_any_convolution_is_a_simpler_operator(seed):
    rng = random.Random(seed)
    count, group = rng.randint(1, 3), rng.choice([1, 2])

    def each(low, high, times=1):
        return [rng.randint(low, high) for _ in range(count * times)]

    shape = ", ".join(["n", "4", *map(str, each(6, 8))])
    options = {
        "strides": each(1, 3),
        "dilations": each(1, 2),
        "pads": each(0, 2, 2),
        "group": group,
    }
    if seed % 2:
        model = conv(shape, (6, 4 // group, *each(1, 3)), **options)
        cured(model, only(f"MatMul {LAYOUT}"), "conv-to-matmul")
    else:
        extra = [rng.randrange(stride) for stride in options["strides"]]
        model = deconv(shape, (4, 6 // group, *each(1, 3)), output_padding=extra, **options)
        cured(model, without("ConvTranspose"), "conv-transpose-to-conv")


@pytest.mark.parametrize(
    ("model", "when"),
    [
        (conv(weight="6, 4, k, k"), "not constant(in1)"),
        (conv(weight="6, 4, 17, 17"), "not constant(in1)"),
        (conv("1, 300, 4, 4", (300, 1, 17, 17), None, group=300, pads=[8] * 4), "group > 1"),
        (deconv(output_shape=[8, 10], **STRIDED), AUTOMATIC),
        (deconv(weight=(4, 6, 1, 1), auto_pad="SAME_UPPER", **STRIDED), AUTOMATIC),
    ],
)
def test_what_is_unknown_disputed_or_too_large_stays(model, when):
    op = model.graph.node[0].op_type
    declined(model, refusing(op, when), op)
