"""Pools, global pools and MaxUnpool."""

import random

import numpy as np
import pytest

from graphs import parse
from layer_support import layer
from target_support import cured, declined, limit, only, refusing, without

SIZES = ({"h": 17, "w": 18}, {"n": 1, "h": 16, "w": 21})
IMAGE, STATIC = "n, 2, h, w", "n, 2, 9, 8"


def pool(op, shape=IMAGE, kernel=(3, 3), **options):
    return layer(f"{op}Pool", shape, kernel_shape=kernel, **options)


HALVING = {"strides": [2, 2]}
PADDED = {"pads": [1, 0, 2, 1]}
LARGE = "kernel_shape > 7 or strides > 7"
CURES = {
    "spell-out-window": [
        (pool("Max", ceil_mode=1, **HALVING), "ceil_mode == 1"),
        (pool("Average", STATIC, auto_pad="SAME_LOWER", **HALVING), "auto_pad != 'NOTSET'"),
        (pool("Average", count_include_pad=1), "count_include_pad == 1"),
    ],
    "pad-at-run-time": [(pool("Max", auto_pad="SAME_UPPER", **HALVING), "auto_pad != 'NOTSET'")],
    "window-1d-to-2d": [(pool("Average", "n, 2, w", [3], pads=[1, 2], opset=7), "rank(in0) == 3")],
    "average-whole-windows": [
        (pool("Average", STATIC, **PADDED), "count_include_pad == 0"),
        (pool("Average", count_include_pad=1, **PADDED), "count_include_pad == 1"),
        (pool("Average", STATIC, **PADDED), "pads[:2] != pads[2:]"),
    ],
    "pool-pads-to-pad": [
        (pool("Max", **PADDED), "pads[:2] != pads[2:]"),
        (pool("Max", dtype="int8", **PADDED), "pads > 0"),
        (pool("Lp", **PADDED), "pads > 0"),
    ],
    "pool-3d-to-2d": [
        (
            pool(op, "n, 2, 5, h, w", [2, 3, 2], pads=[1, 1, 0, 0, 1, 1], strides=[2, 1, 2]),
            "rank(in0) == 5",
        )
        for op in ("Max", "Average")
    ],
    "split-pool": [
        (pool("Max", kernel=[13, 9], pads=[6, 4, 6, 4]), LARGE),
        (pool("Max", kernel=[11, 16], pads=[10, 0, 0, 0], strides=[3, 8]), LARGE),
        (pool("Average", kernel=[16, 8], strides=[16, 4]), LARGE),
    ],
    "pool-to-global-pool": [(pool("Average", STATIC, [9, 8]), LARGE)],
    "average-pool-to-conv": [(pool("Average", dilations=[2, 3], opset=19), "dilations > 1")],
    "pool-to-slices": [(pool("Max", dilations=[2, 3], **PADDED), "dilations > 1")],
    "lp-pool-to-average": [(pool("Lp", p=p, **PADDED, **HALVING), "true") for p in (1, 2, 3)],
}


@pytest.mark.parametrize(
    ("change", "model", "when"), [(name, *case) for name in CURES for case in CURES[name]]
)
def test_an_option_is_avoided(change, model, when):
    cured(model, refusing(model.graph.node[0].op_type, when), change, sizes=SIZES)


@pytest.mark.parametrize("seed", range(12))
def test_any_static_average_is_a_convolution(seed):
    rng = random.Random(seed)
    kernel = [rng.randint(2, 4), rng.randint(2, 4)]
    options = {
        "pads": [rng.randrange(size) for size in kernel * 2],
        "strides": [rng.randint(1, 3), rng.randint(1, 3)],
        "ceil_mode": seed % 2,
        "count_include_pad": seed // 2 % 2,
    }
    model = pool("Average", STATIC, kernel, opset=22, **options)
    cured(model, without("AveragePool"), "average-pool-to-conv")


@pytest.mark.parametrize(
    ("model", "when"),
    [
        (pool("Average", **PADDED), "count_include_pad == 0"),
        (pool("Average", kernel=[11, 11]), LARGE),
        (pool("Average", auto_pad="SAME_UPPER", **HALVING), "auto_pad != 'NOTSET'"),
        (pool("Max", STATIC, dilations=[2, 2], auto_pad="SAME_UPPER"), "auto_pad != 'NOTSET'"),
        (pool("Max", dtype="int8", dilations=[2, 2], **PADDED), "pads > 0"),
    ],
)
def test_a_window_without_an_exact_form_stays(model, when):
    op = model.graph.node[0].op_type
    declined(model, only(f"{op} Pad Mul", limit(op, when)), op)


@pytest.mark.parametrize("kind", ["Average", "Max", "Lp"])
def test_a_global_pool_is_a_reduction_or_a_pool(kind):
    op = f"Global{kind}Pool"
    cured(layer(op, IMAGE), without(op), "global-pool-to-reduction")
    cured(layer(op, STATIC), only(f"{kind}Pool"), "global-pool-to-pool")
    declined(layer(op, IMAGE), only(f"{kind}Pool"), op)


def test_a_large_global_pool_is_split():
    target = only("AveragePool", limit("AveragePool", LARGE))
    assert len(cured(layer("GlobalAveragePool", "n, 2, 56, 20"), target, "split-pool").ops) == 3


@pytest.mark.parametrize("shape", ["n, 2, w", "n, 2, 3, h, w"])
def test_a_global_pool_takes_two_axes(shape):
    target = refusing("GlobalMaxPool", "rank(in0) != 4")
    cured(layer("GlobalMaxPool", shape), target, "global-pool-to-2d")


@pytest.mark.parametrize(
    ("op", "axes", "keepdims"), [("Mean", [2, 3], 1), ("Mean", [0, 1, 2, 3], 0), ("Max", [1], 0)]
)
def test_a_reduction_is_a_global_pool(op, axes, keepdims):
    rank = 4 if keepdims else 4 - len(axes)
    model = layer(f"Reduce{op}", "2, 3, 4, 5", rank=rank, axes=axes, keepdims=keepdims)
    target = only("GlobalAveragePool GlobalMaxPool Reshape Transpose")
    cured(model, target, "reduction-to-global-pool")


def test_the_maximum_of_what_may_be_empty_is_no_pool():
    declined(layer("ReduceMax", IMAGE, axes=[2, 3]), only("GlobalMaxPool"), "ReduceMax")


@pytest.mark.parametrize(
    "options",
    [
        "kernel_shape = [3, 2], strides = [2, 1], pads = [1, 0, 2, 1]",
        "kernel_shape = [2, 3], strides = [2, 2], ceil_mode = 1, storage_order = 1",
        "kernel_shape = [2, 1], dilations = [2, 1]",
    ],
)
def test_indices_point_at_the_first_maximum(options):
    model = parse(f"""(float[n, 2, h, w] x) => (float[?, ?, ?, ?] y, int64[?, ?, ?, ?] i) {{
        y, i = MaxPool <{options}> (x) }}""")
    ties = np.random.default_rng(0).integers(0, 3, (2, 2, 7, 6)).astype(np.float32)
    cured(model, refusing("MaxPool", "present(out1)"), "compute-pool-indices", feeds={"x": ties})


def unpooling(shape):
    return parse(
        f"""(float[2, 2, 6, 4] x) => (float[?, ?, ?, ?] y) {{
        p, i = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        y = MaxUnpool <kernel_shape = [2, 2], strides = [2, 2]> (p, i{", s" * bool(shape)}) }}""",
        **({"s": shape} if shape else {}),
    )


def test_unpooling_scatters_unless_the_output_is_larger():
    cured(unpooling(None), without("MaxUnpool"), "unpool-to-scatter")
    cured(unpooling([2, 2, 6, 4]), without("MaxUnpool"), "unpool-to-scatter")
    declined(unpooling([2, 2, 7, 5]), without("MaxUnpool"), "MaxUnpool")


def test_a_maximum_that_may_be_infinite_is_no_pool():
    text = """(float[1, 2, 3, 3] x) => (float[1, 2, 1, 1] y) {
        l = Log(x) y = ReduceMax <axes = [2, 3]> (l) }"""
    declined(parse(text), only("Log GlobalMaxPool"), "ReduceMax")
