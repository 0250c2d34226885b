"""Slices with steps, alone and as the first layer of YOLOv5."""

import itertools

import numpy as np
import pytest

from graphs import assert_close, fix, parse, random_inputs, run
from target_support import cured, declined, limit, obstacles, only, refusing, target_file, without

END = 2**63 - 1
STEPS = limit("Slice", "steps() != 1")
NO_STEPS = target_file(STEPS)
YOLO = [(0, 0), (1, 0), (0, 1), (1, 1)]


def unknown(rank):
    return ", ".join("?" * rank)


def sliced(shape, cuts, dtype="float", opset=13):
    """Each cut is (axis, start, end, step)."""
    axes, starts, ends, steps = map(list, zip(*cuts))
    text = f"({dtype}{shape} x) => ({dtype}[{unknown(shape.count(',') + 1)}] y)"
    body = "{ y = Slice(x, starts, ends, axes, steps) }"
    return parse(text + body, opset, starts=starts, ends=ends, axes=axes, steps=steps)


WAYS = {
    "slice-to-conv": "Slice Conv",
    "slice-to-pool": "Slice AveragePool",
    "slice-to-reshape": "Slice Reshape Concat",
    "slice-to-gather": "Gather",
    "slice-to-concat": "Slice Concat",
}


@pytest.mark.parametrize("change", WAYS)
@pytest.mark.parametrize("opset", [10, 18])
def test_each_way_takes_odd_sizes(change, opset):
    model = sliced("[2, 3, 9, 11]", [(2, 0, END, 2), (-1, 1, -1, 3), (1, 1, 3, 1)], opset=opset)
    cured(model, only(WAYS[change], STEPS), change)


@pytest.mark.parametrize(
    "operators", ["Slice Reshape Concat", "Gather", "Split Reshape Concat Cast"]
)
def test_any_static_slice(operators):
    rng = np.random.default_rng(0)
    bounds = [*range(-9, 10), -END - 1]
    for _ in range(15):
        shape = rng.integers(3, 9, rng.integers(1, 5)).tolist()
        cuts = []
        for axis in rng.permutation(len(shape))[:2].tolist():
            step = int(rng.choice([-3, -2, -1, 2, 3, 4]))
            ends = [int(rng.integers(0, 2)), int(rng.choice([-1, 7, 99]))]
            if step < 0:
                ends = [ends[1], bounds[rng.choice([0, 9, -1])]]
            cuts.append((axis, *ends, step))
        model = sliced(str(shape), cuts, rng.choice(["float", "int64", "bool"]))
        fixed = fix(model, target=only(operators, STEPS))
        change = next(name for name in fixed.fired if name.startswith(("slice-", "one-axis")))
        cured(model, only(operators, STEPS), change, rtol=0, atol=0)


@pytest.mark.parametrize("step", [-1, -3])
def test_a_long_axis_is_reversed_in_few_slices(step):
    model = sliced("[n, 700, 2]", [(1, -2, -END, step)])
    fixed = cured(model, only("Slice Reshape Concat", STEPS), "slice-to-concat")
    assert fixed.ops.count("Slice") < 64


@pytest.mark.parametrize("cut", [(1, END, 2), (-4, -1, 3), (-1, -END, -1), (5, 0, -2), (0, 0, 2)])
def test_dynamic_sizes(cut):
    sizes = [{"n": n, "w": w} for n, w in [(0, 3), (2, 0), (1, 1), (2, 6), (2, 7)]]
    model = sliced("[n, w]", [(1, *cut)], "int32")
    cured(model, NO_STEPS, "slice-to-gather", sizes=sizes)


def test_a_backward_start_that_may_precede_the_axis():
    model = sliced("[w]", [(0, -3, -END, -1)])
    cured(model, NO_STEPS, "decompose", sizes=[{"w": w} for w in (1, 2, 3, 6)])


def test_dynamic_images_without_range():
    model = sliced("[n, 3, h, w]", [(2, 1, END, 2), (3, 0, END, 2)])
    sizes = [{"h": 6, "w": 7}, {"h": 7, "w": 6}]
    cured(model, without("Range NonZero", STEPS), "slice-to-conv", sizes=sizes)
    cured(model, only("Slice AveragePool", STEPS), "slice-to-pool", sizes=sizes)


def test_computed_bounds():
    model = parse(
        "(float[8] x, int32[1] a, int32[1] b) => (float[?] y) { y = Slice(x, a, b, axes, steps) }",
        axes=np.int32([0]),
        steps=np.int32([3]),
    )
    cured(model, NO_STEPS, "slice-to-gather", feeds={"a": np.int32([-7]), "b": np.int32([99])})


def test_infinities_stay_in_their_pixels():
    x = np.float32([np.inf, np.nan, -np.inf, 1, np.nan, 2, 3, np.inf]).reshape(1, 2, 1, 4)
    cured(sliced("[1, 2, 1, 4]", [(3, 0, END, 2)]), NO_STEPS, "slice-to-conv", feeds={"x": x})


def test_the_rank_stays_at_four():
    target = only("Slice Reshape", STEPS, limit("Slice Reshape", "rank(out0) > 4"))
    cured(sliced("[2, 4, 6, 3]", [(1, 1, END, 2), (2, 0, END, 2)]), target, "slice-to-reshape")


def test_what_no_rewrite_is_sure_of_stays():
    computed = "(float[8] x, int64[1] s) => (float[?] y) { y = Slice(x, a, b, a, s) }"
    declined(parse(computed, a=[0], b=[8]), without("Slice"), "Slice")
    declined(sliced("[8]", [(0, 5, END, -2)]), NO_STEPS, "Slice")
    integers = sliced("[1, 2, 4, 4]", [(2, 0, END, 2)], "int32")
    declined(integers, only("Slice Conv AveragePool", STEPS), "Slice")


def test_limits_of_plain_slices():
    model = sliced("[n, 3, 4, 5, 6]", [(4, 1, -1, 1), (1, -2, END, 1)])
    cured(model, refusing("Slice", "count(in1) > 1"), "one-axis-at-a-time")
    cured(model, only("Split"), "slice-to-split")
    cured(model, only("Slice Reshape", limit("Slice", "rank(in0) != 4")), "merge-axes")


@pytest.mark.parametrize(
    ("opset", "size", "call"),
    [
        (9, "6", "<axis = 1, split = [1, 2, 3]> (x)"),
        (13, "w", "<axis = -1> (x)"),
        (13, "w", "<axis = 1> (x, sizes)"),
        (18, "w", "<axis = 1, num_outputs = 3> (x)"),
    ],
)
def test_split_to_slices(opset, size, call):
    outputs = "float[n, ?] a, float[n, ?] b, float[n, ?] c"
    model = parse(
        f"(float[n, {size}] x) => ({outputs}) {{ a, b, c = Split {call} }}", opset, sizes=[1, 2, 3]
    )
    sizes = [{"w": 6}, {"w": 8}] if opset == 18 else [{"w": 6}]
    cured(model, without("Split"), "split-to-slices", sizes=sizes)


def test_split_sizes_are_written_out():
    text = "(float[5] x) => (float[3] a, float[2] b) { a, b = Split <num_outputs = 2> (x) }"
    cured(parse(text, 18), refusing("Split", "has(num_outputs)"), "write-split-sizes")


def focus(shape="[n, 3, 8, 12]", order=YOLO, block=(2, 2), conv="<pads = [1, 1, 1, 1]>", **options):
    """Options: `chained` Slices, the `ends` for each start, the `kernel`, and the `opset`."""
    lines, weights = [], {}
    for part, starts in enumerate(order):
        cuts = [
            (2 + i, s, options.get("ends", {}).get(s, END), block[i]) for i, s in enumerate(starts)
        ]
        source = "x"
        for link, group in enumerate([[cut] for cut in cuts] if options.get("chained") else [cuts]):
            name = f"p{part}_{link}"
            weights.update({f"{name}{key}": list(v) for key, v in zip("asez", zip(*group))})
            lines.append(f"{name} = Slice({source}, {name}s, {name}e, {name}a, {name}z)")
            source = name
        order = [*order[:part], source, *order[part + 1 :]]
    lines.append(f"c = Concat <axis = 1> ({', '.join(order)})")
    lines.append("y = Relu(c)" if conv is None else f"y = Conv {conv} (c, w, bias)")
    kernel = options.get("kernel", (4, 3 * len(order), *[3] * len(block)))
    text = f"(float{shape} x) => (float[{unknown(len(block) + 2)}] y) {{ {' '.join(lines)} }}"
    return parse(text, options.get("opset", 11), w=kernel, bias=(kernel[0],), **weights)


def merged(model, target=NO_STEPS, **options):
    return cured(model, target, "merge-blocks-into-conv", atol=1e-4, **options)


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("chained", [True, False])
@pytest.mark.parametrize("shape", ["[1, 3, 8, 12]", "[n, 3, h, w]"])
def test_yolo_becomes_one_conv(shape, chained, simplify):
    sizes = [{"h": 8, "w": 12}, {"h": 2, "w": 6}]
    fixed = merged(focus(shape, chained=chained), sizes=sizes, simplify=simplify)
    assert fixed.ops == ["Conv"]
    attributes = {a.name: list(a.ints) for a in fixed.model.graph.node[-1].attribute}
    attributes.pop("dilations", None)
    assert attributes == {"kernel_shape": [6, 6], "strides": [2, 2], "pads": [2, 2, 2, 2]}


@pytest.mark.parametrize("target", ["rknn", "rknn:1.4", "rknn1", "rknn1:1.4"])
def test_rknn_takes_yolo_and_any_step(target):
    """rknn1 1.4 has opset 9, where the Slices first become Gathers."""
    cuts = [(3, 1, END, 2), (1, 0, END, 2), (3, -1, -END, -2)]
    for model in [*(sliced("[1, 3, 4, 301]", [cut]) for cut in cuts), focus("[1, 3, 160, 160]")]:
        fixed, feeds = fix(model, target=target), random_inputs(model)
        assert obstacles(fixed.model, target) == []
        assert_close(run(fixed.model, feeds), run(model, feeds), atol=1e-4)
    assert fixed.ops == ["Conv"]


def test_slices_on_the_cpu_are_merged_too():
    target = target_file(limit("Slice", "steps() != 1", "cpu"))
    assert merged(focus(), target).ops == ["Conv"]


def test_slices_that_the_target_takes_stay():
    assert fix(focus(), target=without("Erf")).ops == ["Slice"] * 4 + ["Concat", "Conv"]


def test_any_order_block_and_window():
    rng = np.random.default_rng(1)
    for block in [(3,), (1, 2), (2, 3), (3, 3), (4, 2), (2, 2, 2)] * 2:
        order = rng.permutation(list(itertools.product(*map(range, block)))).tolist()
        pads, strides = rng.integers(0, 3, 2 * len(block)), rng.integers(1, 3, len(block))
        kernel = (2, 3 * len(order), *rng.integers(1, 4, len(block)).tolist())
        shape = str(["n", 3, *(4 * b for b in block)]).replace("'", "")
        conv = f"<pads = {pads.tolist()}, strides = {strides.tolist()}>"
        assert merged(focus(shape, order, block, conv, kernel=kernel)).ops == ["Conv"]


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
def test_automatic_padding(mode):
    conv = f'<auto_pad = "{mode}", strides = [2, 1]>'
    assert merged(focus(conv=conv, kernel=(4, 12, 3, 2))).ops == ["Conv"]


@pytest.mark.parametrize("shape", ["[1, 3, 9, 8]", "[n, 3, h, w]"])
@pytest.mark.parametrize("conv", ["", "<pads = [1, 1, 1, 1]>"])
def test_a_last_odd_row_stays_out(shape, conv):
    merged(focus(shape, conv=conv, ends={0: -1}), sizes=[{"h": 9, "w": 8}, {"h": 6, "w": 7}])


def test_blocks_that_start_later():
    order = [(row + 1, column + 2) for row, column in YOLO]
    merged(focus("[n, 3, h, w]", order), sizes=[{"h": 9, "w": 8}])


@pytest.mark.parametrize(
    "options",
    [
        {"conv": "<dilations = [2, 2], pads = [2, 2, 2, 2]>"},
        {"conv": "<group = 2>", "kernel": (4, 6, 1, 1)},
        {"conv": None},
    ],
)
def test_without_a_conv_that_can_take_them(options):
    fixed = cured(focus(**options), NO_STEPS, "slices-to-space-to-depth")
    assert fixed.ops.count("SpaceToDepth") == 1


@pytest.mark.parametrize("order", [YOLO[:3], [*YOLO[:3], (0, 0)], [*YOLO[:3], (2, 1)]])
def test_parts_that_are_not_a_whole_block(order):
    fixed = cured(focus(order=order, ends={0: 6, 1: 7, 2: 8}), NO_STEPS, "slice-to-conv", atol=1e-4)
    assert not fixed.fired["merge-blocks-into-conv"]


def test_space_to_depth_before_a_conv():
    text = """(float[n, 3, h, w] x) => (float[n, 4, ?, ?] y) {
        c = SpaceToDepth <blocksize = 2> (x)
        y = Conv <pads = [1, 0, 1, 2]> (c, k) }"""
    model = parse(text, 9, k=(4, 12, 3, 3))
    assert merged(model, without("SpaceToDepth"), sizes=[{"h": 4, "w": 6}]).ops == ["Conv"]


def unshuffle(perm, batch="n", group=1):
    text = f"""(float[{batch}, 4, 6, 6] x) => (float[{batch}, 4, ?, ?] y) {{
        a = Reshape(x, apart)
        t = Transpose <perm = {perm}> (a)
        c = Reshape(t, together)
        y = Conv <pads = [1, 1, 1, 1], group = {group}> (c, k) }}"""
    return parse(text, apart=[-1, 4, 3, 2, 3, 2], together=[-1, 16, 3, 3], k=(4, 16 // group, 3, 3))


LOW_RANKS = refusing("Transpose", "rank(in0) > 4")


@pytest.mark.parametrize("batch", ["1", "n"])
@pytest.mark.parametrize(
    ("perm", "group"), [([0, 1, 3, 5, 2, 4], 2), ([0, 5, 3, 1, 2, 4], 1), ([0, 3, 1, 5, 2, 4], 1)]
)
def test_pixel_unshuffle_before_a_conv(perm, group, batch):
    assert merged(unshuffle(perm, batch, group), LOW_RANKS).ops == ["Conv"]


@pytest.mark.parametrize("perm", [[0, 1, 3, 5, 4, 2], [1, 0, 3, 5, 2, 4], [0, 1, 2, 5, 3, 4]])
def test_other_transposes_are_not_merged(perm):
    assert not fix(unshuffle(perm), target=LOW_RANKS).fired["merge-blocks-into-conv"]
