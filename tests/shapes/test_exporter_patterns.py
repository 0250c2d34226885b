"""The chains of shape arithmetic that exporters write, and how short their results are."""

import numpy as np
import pytest

from graphs import fix_and_compare, parse
from shape_support import assert_true_shapes

NUMBERS = {f"_{i}": [i] for i in (0, 1, 2, 3, 4, 7)} | {f"minus{i}": [-i] for i in (1, 3)}
CONSTANTS = NUMBERS | {
    "end": [2**63 - 1],
    "start": [-(2**63) + 1],
    "pairs": [-1, 2],
    "scalar0": 0,
    "scalar1": 1,
    "half": np.float32(0.5),
    "unit": np.float32(1),
    "scale": np.float32([0.8]),
}
ONES = "ConstantOfShape <value = int64[1] {1}>"
PADDED = """h7 = Mod (h, _7) gap = Sub (_7, h7) pad = Mod (gap, _7)
    given = Concat <axis=0> (_0, _0, _0, pad) count = Shape (given) missing = Sub (_4, count)
    zeros = ConstantOfShape <value = int64[1] {0}> (missing) all = Concat <axis=0> (given, zeros)
    rows = Reshape (all, pairs) back = Slice (rows, minus1, start, _0, minus1)
    columns = Transpose (back) pads = Reshape (columns, minus1) padded = Pad (x, pads)"""

PATTERNS = {
    "pad to a multiple": (PADDED + " y = Neg (padded)", ["7 * ((h + 6) // 7)", "w"]),
    "window partition and back": (
        PADDED
        + """ tall = Shape <end=1> (padded) windows = Div (tall, _7)
        split = Concat <axis=0> (windows, _7, w) a = Reshape (padded, split)
        flat = Concat <axis=0> (minus1, w) b = Reshape (a, flat) y = Slice (b, _0, h)""",
        ["h", "w"],
    ),
    "expand": (
        f"""target = Concat <axis=0> (w, minus1, minus1) rank = Shape (target) ones = {ONES} (rank)
        marks = Mul (ones, minus1) kept = Equal (target, marks) sizes = Where (kept, ones, target)
        y = Expand (x, sizes)""",
        ["w", "h", "w"],
    ),
    "repeat": (
        f"""times = Concat <axis=0> (_2, w, _1) rank = Shape (times) ones = {ONES} (rank)
        wide = Expand (x, ones) y = Tile (wide, times)""",
        [2, "h * w", "w"],
    ),
    "chunk": (
        """up = Add (h, _1) size = Div (up, _2) twice = Mul (size, _2) a = Slice (x, _0, size)
        b = Slice (x, size, twice) y = Concat <axis=0> (b, a)""",
        ["h", "w"],
    ),
    "roll": (
        "a = Slice (x, minus3, end) b = Slice (x, _0, minus3) y = Concat <axis=0> (a, b)",
        ["h", "w"],
    ),
    "differences": (
        "a = Slice (x, _2, end) b = Slice (x, _1, minus1) y = Sub (a, b)",
        ["max(0, h - 2)", "w"],
    ),
    "interpolate": (
        """real = Cast <to=1> (h) scaled = Mul (real, scale) down = Floor (scaled)
        size = Cast <to=7> (down) more = Add (size, _1) sizes = Concat <axis=0> (more, w)
        y = Resize (x, "", "", sizes)""",
        ["4 * h // 5 + 1", "w"],
    ),
    "index_put": (
        """last = Squeeze (h) rows = Range (scalar0, last, scalar1) index = Unsqueeze (rows, _1)
        y = ScatterND (x, index, x)""",
        ["h", "w"],
    ),
    "arange before Range": (f"ones = {ONES} (h) a = NonZero (ones) y = Cast <to=1> (a)", [1, "h"]),
    "arange of pixel centres": (
        "last = Squeeze (h) real = Cast <to=1> (last) y = Range (half, real, unit)",
        ["h"],
    ),
    "ceiling division": (
        """real = Cast <to=1> (h) three = Cast <to=1> (_3) part = Div (real, three) up = Ceil (part)
        size = Cast <to=7> (up) y = ConstantOfShape (size)""",
        ["(h + 2) // 3"],
    ),
    "flatten and restore": (
        """shape = Shape (x) count = ReduceProd (shape) flat = Reshape (x, count)
        target = Concat <axis=0> (minus1, w) y = Reshape (flat, target)""",
        ["h", "w"],
    ),
}


def build(text):
    sizes = "h = Shape <end=1> (x) w = Shape <start=1> (x)"
    return parse(f"(float[h, w] x) => (float[] y) {{ {sizes} {text} }}", 18, **CONSTANTS)


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern(name):
    text, expected = PATTERNS[name]
    sizes = [{"h": h, "w": w} for h in (1, 2, 5, 14, 15) for w in (1, 3)]
    assert assert_true_shapes(build(text), sizes)["y"] == expected


def test_patches_of_an_image():
    model = build(
        """rows = Div (h, _4) columns = Div (w, _4) sizes = Concat <axis=0> (rows, _4, columns, _4)
        y = Reshape (x, sizes)"""
    )
    assert assert_true_shapes(model, [{"h": 8, "w": 4}])["y"] == ["h // 4", 4, "w // 4", 4]


def test_a_computed_zero_copies_the_size_of_the_input():
    model = parse(
        """(float[4, n] x) => (int64[2] y) {
            n = Shape <start=1> (x) sizes = Concat <axis=0> (n, rest) v = Reshape (x, sizes)
            y = Shape (v) }""",
        rest=[-1],
    )
    assert assert_true_shapes(model, [{"n": 3}])["v"] == ["n", 4]
    fix_and_compare(model, [{"n": 0}, {"n": 3}])
