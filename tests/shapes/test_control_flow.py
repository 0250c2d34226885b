"""Shapes through subgraphs, sequences and local functions."""

import numpy as np
import pytest

from graphs import fix_and_compare, parse
from shape_support import assert_true_shapes, shapes

SIZES = [{"n": 1, "m": 4}, {"n": 2, "m": 1}, {"n": 7, "m": 3}]
WITH_EMPTY = [*SIZES, {"n": 0, "m": 2}]


def branching(condition, then, otherwise):
    return parse(
        f"""(float[n, 3] x, bool c) => (float[?, ?] y) {{
            size = Shape <end=1> (x)
            test = {condition}
            v = If (test) <then_branch = t () => (float[?, ?] a) {{ a = {then} }},
                           else_branch = e () => (float[?, ?] b) {{ b = {otherwise} }}>
            y = Relu (v) }}""",
        two=[2],
        zero=[0],
    )


@pytest.mark.parametrize("truth", [False, True])
def test_branches_keep_what_they_agree_on(truth):
    model = branching("Identity (c)", "Concat <axis=1> (x, x)", "Neg (x)")
    found = assert_true_shapes(model, SIZES, {"c": np.array(truth)}, resolved=False)
    assert found["v"] == ["n", "unk__0"]


@pytest.mark.parametrize("condition", ["Less (size, two)", "Equal (size, zero)"])
def test_a_condition_on_sizes_gives_an_expression(condition):
    model = branching(condition, "Concat <axis=1> (x, x)", "Neg (x)")
    assert_true_shapes(model, SIZES)
    fix_and_compare(model, WITH_EMPTY)


def looping(body, results="float[?, ?] next", outputs="v", initial="x", carried="float[?, ?]"):
    return parse(
        f"""(float[n, 3] x, float[m, 3] z) => (float[n, 3] y) {{
            size = Shape <end=1> (z)
            trips = Squeeze (size)
            empty = SequenceEmpty ()
            {outputs} = Loop (trips, "", {initial}) <body = b (int64 i, bool go, {carried} old)
                => (bool on, {results}) {{ on = Identity (go) {body} }}>
            y = Relu (x) }}""",
        zero=[0],
        one=[1],
    )


def test_a_loop_keeps_a_shape_that_its_body_keeps():
    assert assert_true_shapes(looping("next = Neg (old)"), SIZES)["v"] == ["n", 3]


def test_a_value_that_grows_evenly_has_a_final_size():
    model = looping("next = Concat <axis=0> (old, x)")
    assert assert_true_shapes(model, SIZES)["v"] == ["n * m + n", 3]


@pytest.mark.parametrize("body", ["Concat <axis=0> (old, old)", "Transpose (old)"])
def test_other_changes_leave_the_size_open(body):
    found = assert_true_shapes(looping(f"next = {body}"), SIZES, resolved=False)
    assert found["v"][0].startswith("unk__")


def test_the_counter_stays_within_the_trip_count():
    body = """next = Neg (old) start = Unsqueeze (i, zero) end = Add (start, one)
              row = Slice (z, start, end)"""
    model = looping(body, "float[?, ?] next, float[?, ?] row", "v, rows")
    assert assert_true_shapes(model, SIZES)["rows"] == ["m", 1, 3]
    fix_and_compare(model, SIZES)


def test_a_list_built_in_a_loop_can_be_joined():
    model = looping(
        "next = SequenceInsert (old, x)", "seq(float[]) next", "v", "empty", "seq(float[])"
    )
    model.graph.node.extend(parse("() => () { w = ConcatFromSequence <axis=0> (v) }").graph.node)
    assert assert_true_shapes(model, SIZES)["w"] == ["n * m", 3]


def test_a_loop_that_may_stop_early_has_no_trip_count():
    model = parse(
        """(float[n] x) => (float[?, ?] y) {
            y = Loop (five, yes) <body = b (int64 i, bool go) => (bool on, float[?] row) {
                total = ReduceSum <keepdims=0> (x)
                on = Less (total, limit)
                row = Neg (x) }> }""",
        five=5,
        yes=True,
        limit=0.0,
    )
    assert assert_true_shapes(model, SIZES, resolved=False)["y"] == ["unk__0", "n"]


def test_scan_with_axes():
    model = parse(
        """(float[n] first, float[n, m] x) => (float[?] last, float[?, ?] y) {
            last, y = Scan (first, x) <num_scan_inputs=1, scan_input_axes=[1],
                scan_output_axes=[-1],
                body = b (float[?] old, float[?] item) => (float[?] next, float[?] twice) {
                    next = Add (old, item)
                    twice = Concat <axis=0> (next, item) }> }"""
    )
    found = assert_true_shapes(model, SIZES)
    assert (found["last"], found["y"]) == (["n"], ["2 * n", "m"])


@pytest.mark.parametrize(
    ("split", "operands", "expected"),
    [
        ("<axis=1> (x, s)", {"s": 4, "i": -1}, ["n", 2]),
        ("<axis=1> (x, s)", {"s": [1, 6, 3], "i": 1}, ["n", 6]),
        ("<axis=1, keepdims=0> (x)", {"i": 9}, ["n"]),
        ("<axis=0> (x, s)", {"s": 3, "i": 0}, ["min(n, 3)", 10]),
        ("<axis=0> (x)", {"i": -1}, [1, 10]),
    ],
)
def test_items_of_a_split(split, operands, expected):
    text = (
        f"(float[n, 10] x) => (float[] y) {{ p = SplitToSequence {split} y = SequenceAt (p, i) }}"
    )
    assert assert_true_shapes(parse(text, **operands), SIZES)["y"] == expected


def test_edits_keep_each_item_apart():
    model = parse(
        """(float[n, 3] x, float[m, 3] z) => (float[?, ?] y) {
            a = SequenceConstruct (x, z)
            b = SequenceInsert (a, z, zero)
            c = SequenceErase (b)
            first = SequenceAt (c, zero)
            count = SequenceLength (b)
            line = Range (zero, count, one)
            y = ConcatFromSequence <axis=0> (b) }""",
        zero=0,
        one=1,
    )
    found = assert_true_shapes(model, SIZES)
    assert (found["first"], found["line"], found["y"]) == (["m", 3], [3], ["n + 2 * m", 3])


def test_sequence_map():
    model = parse(
        """(float[n, m] x) => (float[?, ?, ?] y) {
            rows = SplitToSequence <keepdims=0> (x)
            mapped = SequenceMap (rows, x) <body = b (float[?] row, float[?, ?] whole)
                => (float[?, ?] sum) { sum = Add (row, whole) }>
            y = ConcatFromSequence <axis=-1, new_axis=1> (mapped) }"""
    )
    assert assert_true_shapes(model, SIZES)["y"] == ["n", "m", "n"]


def test_each_call_has_its_own_shapes_and_may_return_sizes():
    model = parse(
        """(float[n, 3] x, float[m] z) => (float[?, ?] y) {
            a = local.Twice <along=1> (x)
            b = local.Twice <along=0> (z)
            size = local.Sizes (a)
            y = ConstantOfShape (size) }
        <domain: "local", opset_import: ["" : 17]>
        Twice <along> (t) => (u) { u = Concat <axis: int = @along> (t, t) }
        <domain: "local", opset_import: ["" : 17, "local" : 1]>
        Sizes (t) => (u) { v = local.Twice <along=0> (t) u = Shape (v) }""",
        domains=["local"],
    )
    found = shapes(model)
    assert (found["a"], found["b"], found["y"]) == (["n", 6], ["2 * m"], ["2 * n", 6])
    fix_and_compare(model, WITH_EMPTY)
