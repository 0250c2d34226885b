"""Pads that a target objects to: merged into the window after them, or built from other nodes."""

import numpy as np
import pytest

from graphs import fix, parse
from target_support import cured, declined, limit, only, refusing, without

NO_PAD = without("Pad")
SPATIAL = [0, 0, 1, 0, 0, 0, 1, 1]


def padded(pads, mode="constant", shape="[n, 2, 6, 7]", then="", fill=0, opset=19, dtype="float32"):
    """`then` is the rest of the graph, which reads `p`."""
    name = {"float32": "float"}.get(dtype, dtype)
    output = f"{name}[{', '.join('?' * (len(pads) // 2))}] {'y' if then else 'p'}"
    call = f'<mode = "{mode}"> (x, pads, fill)'
    if opset < 11:
        call = f'<mode = "{mode}", pads = {pads}, value = {float(fill)}> (x)'
    text = f"({name}{shape} x) => ({output}) {{ p = Pad {call} {then} }}"
    return parse(
        text, opset, pads=pads, fill=np.array(fill, dtype), k=(3, 2, 3, 3), k5=(3, 5, 1, 1)
    )


def pool(op, extra=""):
    return f"y = {op}Pool <kernel_shape = [3, 3], strides = [2, 2] {extra and ','} {extra}> (p)"


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"then": "y = Conv <pads = [1, 1, 0, 0]> (p, k)"},
        {"then": "y = Conv (p, k)", "opset": 9},
        {"then": 'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 2]> (p, k)'},
        {"then": 'y = Conv <auto_pad = "SAME_UPPER"> (p, k)', "shape": "[n, 2, h, w]"},
        {"then": "y = Conv (p, k)", "pads": [0, 0, -1, 2, 0, 0, 1, -2]},
        {"then": "y = Conv (p, k5)", "pads": [0, 1, 1, 0, 0, 2, 0, 0]},
        {"then": pool("Average")},
        {"then": pool("Average", "count_include_pad = 1, pads = [1, 1, 1, 1]")},
        {"then": pool("Average", "ceil_mode = 1"), "shape": "[n, 2, 5, 6]"},
        {"then": pool("Max"), "fill": -np.inf},
        {"then": pool("Max", "ceil_mode = 1"), "fill": -np.inf},
        {"then": pool("Max"), "mode": "edge"},
        {"then": pool("Max"), "mode": "reflect"},
    ],
)
def test_pad_is_merged(options, simplify):
    fixed = cured(padded(**{"pads": SPATIAL, **options}), NO_PAD, "absorb-pad", simplify=simplify)
    assert set(fixed.ops[:-1]) <= {"Slice"}


@pytest.mark.parametrize(
    "options",
    [
        {"then": pool("Max")},
        {"then": pool("Max"), "mode": "reflect", "pads": [0, 0, 2, 0, 0, 0, 0, 0]},
        {"then": pool("Max", "pads = [1, 1, 1, 1]"), "mode": "reflect"},
        {"then": pool("Max"), "mode": "edge", "pads": [0, 0, 3, 0, 0, 0, 0, 0]},
        {"then": pool("Max"), "mode": "wrap"},
        {"then": pool("Average"), "mode": "edge"},
        {"then": pool("Average", "pads = [1, 1, 1, 1]")},
        {"then": pool("Average", "ceil_mode = 1")},
        {"then": "y = Conv (p, k)", "fill": 1},
        {"then": "y = Conv (p, k)", "mode": "reflect"},
        {"then": "y = Conv (p, k)", "pads": [1, 0, 0, 0, 0, 0, 0, 0]},
        {"then": "y = Conv (p, k5)", "pads": [0, 3, 0, 0, 0, 0, 0, 0], "fill": 1},
    ],
)
def test_what_would_change_the_results_is_not_merged(options):
    fixed = cured(padded(**{"pads": SPATIAL, **options}), NO_PAD, "pad-to-concat")
    assert not fixed.fired["absorb-pad"]


def test_a_pad_that_the_target_takes_stays_without_simplification():
    model = padded(SPATIAL, then="y = Conv (p, k)")
    assert fix(model, target=without("Erf"), simplify=False).ops == ["Pad", "Conv"]


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_any_amounts(mode):
    rng = np.random.default_rng(2)
    for _ in range(8):
        rank = int(rng.integers(1, 5))
        pads = [2, *rng.integers(-1, 3, 2 * rank - 1).tolist()]
        dtype = str(rng.choice(["float32", "int64", "uint8"]))
        model = padded(pads, mode, str([5] * rank), fill=3, dtype=dtype)
        cured(model, only("Slice Concat"), "pad-to-concat")
        if mode != "constant":
            cured(model, only("Gather"), "pad-to-gather")


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect"])
@pytest.mark.parametrize("opset", [10, 13])
def test_dynamic_sizes(mode, opset):
    model = padded([0, 20, 2, 0, 1, 9], mode, "[n, h, w]", fill=1.5, opset=opset)
    cured(model, NO_PAD, "pad-to-concat", sizes=[{"h": 21, "w": 10}, {"n": 1, "h": 24, "w": 11}])


def test_a_crop_that_is_longer_than_the_axis():
    cured(padded([0, -4, 0, 3], shape="[n, 3]", fill=2), NO_PAD, "pad-to-concat")


def test_amounts_that_are_computed():
    text = (
        "(float[n, 4] x, int64[4] pads, float fill) => (float[?, ?] y) { y = Pad(x, pads, fill) }"
    )
    for pads in [[1, 0, 2, 3], [-1, 2, 0, -3]]:
        cured(parse(text), NO_PAD, "pad-to-concat", feeds={"pads": np.int64(pads)})
    declined(parse(text.replace("Pad", 'Pad <mode = "edge">')), NO_PAD, "Pad")


def test_limits_of_a_target_that_has_pad():
    cured(padded([0, 0, -1, 1, 0, 0, 2, -2]), refusing("Pad", "padding() < 0"), "crop-by-slice")
    cured(padded(SPATIAL), refusing("Pad", "sum(padding()) > 2"), "one-axis-at-a-time")
    four = only("Pad Reshape", limit("Pad", "rank(in0) != 4"))
    cured(padded([0, 2, 0, 1], "reflect", "[n, 5]"), four, "merge-axes")


def test_axes_are_spelled_out():
    text = '(float[n, 4] x) => (float[n, 7] y) { y = Pad(x, pads, "", axes) }'
    model = parse(text, 18, pads=[1, 2], axes=[-1])
    assert "Concat" not in fix(model, target=refusing("Pad", "present(in3)")).ops
    cured(model, NO_PAD, "pad-to-concat")


def test_zeros_come_from_a_conv():
    target = only("Conv")
    cured(padded([0, 0, 3, 0, 0, 0, 1, 2], shape="[n, 2, h, w]"), target, "pad-to-conv")
    declined(padded(SPATIAL, fill=1), target, "Pad")
    declined(padded(SPATIAL, "edge"), target, "Pad")
