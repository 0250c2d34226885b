"""Reshapes, transposes and repeats in terms of each other."""

import numpy as np
import pytest

from graphs import parse
from target_support import cured, declined, limit, only, refusing, target_file, without

WITH_EMPTY = [{}, {"n": 0}, {"n": 1}]


def single(call, shape, rank, opset=13, dtype="float", **weights):
    output = f"{dtype}[{', '.join('?' * rank)}]" if rank else dtype
    return parse(f"({dtype}{shape} x) => ({output} y) {{ y = {call} }}", opset, **weights)


@pytest.mark.parametrize("shape", ["[2, 1, 3, 4]", "[n, 1, 3, 4]", "[n, 1, h, w]"])
@pytest.mark.parametrize(
    ("call", "rank", "opset"),
    [
        ("Flatten <axis = 1> (x)", 2, 9),
        ("Flatten <axis = -1> (x)", 2, 14),
        ("Flatten <axis = 0> (x)", 2, 13),
        ("Squeeze <axes = [1]> (x)", 3, 11),
        ("Unsqueeze(x, axes)", 6, 13),
    ],
)
def test_reshape_serves_for_the_others(call, rank, opset, shape):
    model = single(call, shape, rank, opset, axes=[-1, 0])
    cured(model, without("Flatten Squeeze Unsqueeze"), "write-as-reshape", sizes=WITH_EMPTY)


def test_a_squeeze_of_unknown_axes_stays():
    declined(single("Squeeze(x)", "[n, 3]", 1), without("Squeeze"), "Squeeze")


def test_the_others_serve_for_reshape():
    target = without("Reshape")
    cured(single("Reshape(x, s)", "[n, 1, 6]", 3, s=[0, 6, 1]), target, "write-as-squeeze")
    cured(single("Reshape(x, s)", "[n, 2, 6]", 2, s=[0, 12]), target, "reshape-to-flatten")
    declined(single("Reshape(x, s)", "[n, 2, 6]", 3, s=[0, 3, 4]), target, "Reshape")


@pytest.mark.parametrize("shape", ["[2, 2, 6]", "[n, 2, 6]"])
def test_zero_and_minus_one_are_spelled_out(shape):
    model = single("Reshape(x, s)", shape, 3, 14, s=[0, -1, 4])
    target = refusing("Reshape", "constant(in1) and values(in1) < 1")
    cured(model, target, "spell-out-shape", sizes=[{}])


def test_any_transpose_at_rank_four():
    rng = np.random.default_rng(3)
    target = refusing("Transpose", "rank(in0) != 4")
    for _ in range(15):
        rank = int(rng.choice([3, 5, 6, 7]))
        shape = f"[n, 2, {str(rng.integers(1, 4, rank - 2).tolist())[1:]}"
        perm = rng.permutation(rank).tolist()
        if perm.index(0) < perm.index(1):
            perm.reverse()
        model = single(f"Transpose <perm = {perm}> (x)", shape, rank, int(rng.choice([9, 14])))
        cured(model, target, "merge-axes", sizes=WITH_EMPTY)


def test_a_transpose_that_moves_data_needs_transpose():
    declined(single("Transpose(x)", "[n, m]", 2), without("Transpose"), "Transpose")


BLOCKS = [
    "DepthToSpace <blocksize = 2> (x)",
    'DepthToSpace <blocksize = 2, mode = "CRD"> (x)',
    "SpaceToDepth <blocksize = 2> (x)",
]


@pytest.mark.parametrize("call", BLOCKS)
@pytest.mark.parametrize("shape", ["[1, 12, 4, 6]", "[n, 12, h, w]"])
def test_blocks(call, shape):
    model, sizes = single(call, shape, 4, 11), [{"h": 4, "w": 6}]
    missing = "DepthToSpace SpaceToDepth"
    cured(model, without(missing), "blocks-to-transpose", sizes=sizes)
    low = without(missing, limit("Transpose Reshape", "rank(out0) > 4"))
    cured(model, low, "blocks-to-transpose", sizes=sizes)
    cured(model, only("Conv ConvTranspose"), "blocks-to-conv", sizes=sizes)


def test_blocks_of_unknown_channels_have_no_conv():
    declined(single(BLOCKS[2], "[1, c, 4, 4]", 4), only("Conv"), "SpaceToDepth")


@pytest.mark.parametrize(
    ("operators", "change"),
    [
        ("Concat", "repeat-by-concat"),
        ("Gather", "repeat-by-gather"),
        ("Expand Reshape", "tile-to-expand"),
        ("Mul Reshape", "expand-by-broadcasting"),
    ],
)
def test_tile(operators, change):
    cured(single("Tile(x, r)", "[1, 2, 3]", 3, r=[2, 300, 3]), only(operators), change)


def test_tile_of_dynamic_sizes_and_repeats():
    text = "(int32[n, 3] x, int64[2] r) => (int32[?, ?] y) { y = Tile(x, r) }"
    feeds = {"r": np.int64([2, 3])}
    cured(parse(text), without("Tile"), "tile-to-expand", feeds=feeds, sizes=WITH_EMPTY)
    declined(parse(text), only("Concat Gather"), "Tile")
    model = single("Tile(x, r)", "[n, 3]", 2, r=[2, 3])
    cured(model, refusing("Tile", "rank(in0) != 4"), "merge-axes")


@pytest.mark.parametrize("dtype", ["float", "int64", "uint8", "bool"])
@pytest.mark.parametrize(
    ("operators", "change"),
    [
        ("Tile Unsqueeze", "expand-to-tile"),
        ("Mul And Cast", "expand-by-broadcasting"),
        ("Add Or Cast", "expand-by-broadcasting"),
        ("Concat Unsqueeze", "repeat-by-concat"),
    ],
)
def test_expand(operators, change, dtype):
    model = single("Expand(x, s)", "[1, n, 1]", 4, dtype=dtype, s=[2, 3, 1, 4])
    cured(model, only(operators), change, sizes=WITH_EMPTY)


def test_a_large_expand_needs_only_small_factors():
    model = single("Expand(x, s)", "[1, 1, 2]", 3, s=[300, 200, 2])
    assert cured(model, only("Mul"), "expand-by-broadcasting").model.ByteSize() < 5000


def test_expand_to_a_computed_shape():
    text = "(float[n, 1] x, int64[2] s) => (float[?, ?] y) { y = Expand(x, s) }"
    options = {"feeds": {"s": np.int64([4, 2])}, "sizes": [{"n": 1}, {"n": 4}]}
    cured(parse(text), without("Expand"), "expand-by-broadcasting", **options)
    declined(parse(text), without("Expand ConstantOfShape Tile"), "Expand")


def test_a_short_shape_is_lengthened():
    model = parse("(float[n, 2, 1] x, int64[1] s) => (float[n, 2, ?] y) { y = Expand(x, s) }")
    cured(
        model,
        refusing("Expand", "count(in1) < rank(in0)"),
        "spell-out-shape",
        feeds={"s": np.int64([4])},
    )


def test_concat_limits():
    many = single(f"Concat <axis = -1> ({', '.join('x' * 21)})", "[n, 2]", 2)
    cured(many, refusing("Concat", "len(ins) > 10"), "concat-in-groups")
    deep = single("Concat <axis = 4> (x, x)", "[n, 2, 3, 1, 2]", 5)
    cured(deep, refusing("Concat", "axis > 3"), "merge-axes")


@pytest.mark.parametrize(
    ("op", "text"),
    [
        ("Size", "(int64 y) { y = Size(x) }"),
        ("EyeLike", "(float[n, m] y) { y = EyeLike(x) }"),
        ("EyeLike", "(int64[n, m] y) { y = EyeLike <k = -1, dtype = 7> (x) }"),
        ("Trilu", "(float[n, m] y) { y = Trilu <upper = 0> (x) }"),
        ("ConstantOfShape", "(float[n, m] y) { s = Shape(x) y = ConstantOfShape(s) }"),
    ],
)
def test_operators_that_read_sizes(op, text):
    cured(parse(f"(float[n, m] x) => {text}"), without(op), "decompose")


def test_part_of_a_shape():
    model = parse("(float[n, m] x) => (int64[1] y) { y = Shape <start = -1> (x) }")
    cured(model, refusing("Shape", "has(start)"), "decompose")


def test_a_range_of_floats():
    text = """(int64 n) => (float[?] y) { f = Cast <to = 1> (n) y = Range(start, f, step) }"""
    target = target_file(limit("Range", "type(in0) == float32"), unsupported=["NonZero"])
    cured(parse(text, start=-2.0, step=2.0), target, "range-of-integers", feeds={"n": np.array(7)})
    declined(parse(text, start=0.5, step=2.0), target, "Range")
