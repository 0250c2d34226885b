"""Ids stay exact on every way to their lookup, and `check` knows those ways."""

import operator

import numpy as np
import pytest

import onnxfix
from graphs import parse, run
from retyping import LOOKUP, TABLE, half, lookup, ops, retype

IDS = np.array([5, 2048, 2049, 4097], np.int32)
BRANCHES = """c = Constant<value = bool {1}>()
    v = If(c) <then_branch = t () => (float16[4] a) { a = Identity(ids) },
               else_branch = e () => (float16[4] b) { b = Add(ids, one) }>"""
LOOP = """v = Loop(two, "", ids) <body = b (int64 n, bool go, float16[4] s)
    => (bool on, float16[4] t) {{ on = Identity(go) t = {} }}>"""
SCAN = """v = Scan(ids) <num_scan_inputs = 1,
    body = b (float16 s) => (float16 t) { t = Add(s, one) }>"""
CONSTANTS = {
    "one": half(1),
    "zero": half(0),
    "top": half(2048),
    "pair": half(1, 2),
    "half": half(0.5),
    "two": 2,
    "i0": [0],
    "i3": [3],
    "i4": [4],
    "pads": [1, 0],
    "square": [2, 2],
    "mask": [True, False, True, True],
}
# The way, what comes out for IDS, and whether check follows it
WAYS = [
    ("v = Identity(ids)", IDS, True),
    ("a = Reshape(ids, square) b = Transpose(a) v = Reshape(b, i4)", IDS[[0, 2, 1, 3]], True),
    ("a = Unsqueeze(ids, i0) v = Squeeze(a, i0)", IDS, True),
    ("a = Slice(ids, i3, i4) v = Expand(a, i3)", [4097] * 3, True),
    ("v = Gather(ids, i3)", [4097], True),
    ("a, v = Split(ids)", IDS[2:], True),
    ("v = Concat<axis = 0>(pair, ids)", [1, 2, *IDS], True),
    ("v = Where(mask, ids, zero)", [5, 0, 2049, 4097], True),
    ("v = Pad(ids, pads, one)", [1, *IDS], True),
    ("s = Shape(ids) n = Size(ids) v = Reshape(ids, s)", IDS, True),
    ("v = Cast<to = 1>(ids)", IDS, True),
    ("a = Cast<to = 1>(ids) b = Identity(a) v = Cast<to = 10>(b)", IDS, True),
    ("v = CastLike(ids, two)", IDS, True),
    ("k = CastLike(two, ids) v = Add(ids, k)", IDS + 2, True),
    ("a = Add(one, ids) v = Sub(a, pair_sum)", IDS - 2, True),
    ("v = Clip(ids, one)", IDS, True),
    ("v = Max(ids, top)", [2048, 2048, 2049, 4097], True),
    (
        "a = Sub(ids, top) b = Min(a, top) c = Relu(b) v = Add(c, top)",
        [2048, *IDS[1:3], 4096],
        True,
    ),
    ("v = Round(ids)", IDS, True),
    ("a = Add(ids, half) v = Floor(a)", IDS, False),
    ("a = Mul(ids, pair_sum) v = Div(a, pair_sum)", IDS, False),
    ("v = Mod<fmod = 1>(ids, top)", IDS % 2048, False),
    (BRANCHES, IDS, True),
    (LOOP.format("Identity(s)"), IDS, True),
    (LOOP.format("Add(s, one)"), IDS + 2, True),
    (SCAN, IDS + 1, True),
]


def warnings_of(model):
    return [f.message for f in onnxfix.load(model).check() if f.code == "lossy-index"]


@pytest.mark.parametrize(("body", "expected", "is_found"), WAYS)
def test_ids_arrive_exact(body, expected, is_found):
    model = lookup(body, **CONSTANTS, pair_sum=half(3))
    assert len(warnings_of(model)) == is_found
    for dtype in ("int32", "int64", "uint16"):
        result, notes = retype(model, ids=dtype)
        assert run(result, {"ids": IDS.astype(dtype)})[0].tolist() == list(expected)
        assert "float16" not in notes
        assert warnings_of(result) == []


@pytest.mark.parametrize("opset", [11, 13, 21])
def test_the_reported_case_needs_no_cast(opset):
    text = """(float16[n] ids) => (float[n] y, bool[n] e) <int64[n] i> {
        [cast] i = Cast<to = 7>(ids) [embed] y = Gather(table, i) [is_end] e = Equal(ids, end) }"""
    result, notes = retype(parse(text, opset, table=TABLE, end=half(2048)), ids="int32")
    y, e = run(result, {"ids": IDS})
    assert (y.tolist(), e.tolist(), notes) == (IDS.tolist(), [False, True, False, False], "")
    assert [node.name for node in result.graph.node] == ["embed", "is_end"]
    assert len(result.graph.initializer) == 2


@pytest.mark.parametrize(
    ("opset", "body", "expected"),
    [
        (9, "v = Clip<min = 6.0, max = 4000.0>(ids)", [6, 2048, 2049, 4000]),
        (9, "v = Pad<pads = [1, 0], value = 3.0>(ids)", [3, *IDS]),
        (11, "v = Clip(ids, one)", IDS),
        (8, "v = Max(ids, one)", IDS),
        (7, "c = Less(top, ids) v = Cast<to = 10>(c)", [0, 0, 1, 1]),
        (9, "c = Greater(ids, top) v = Where(c, ids, one)", [1, 1, 2049, 4097]),
    ],
)
def test_old_opsets_that_take_no_integers(opset, body, expected):
    result, _ = retype(lookup(body, opset=opset, one=half(1), top=half(2048)), ids="int32")
    assert run(result, {"ids": IDS})[0].tolist() == list(expected)


COMPARISONS = {
    "Equal": operator.eq,
    "Less": operator.lt,
    "LessOrEqual": operator.le,
    "Greater": operator.gt,
    "GreaterOrEqual": operator.ge,
}


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64", "float64"])
@pytest.mark.parametrize("op", COMPARISONS)
def test_comparisons_with_any_constant(op, dtype):
    bounds = [0.5, -0.5, 0, 127, 127.5, -128.5, 2**24, 2**31, -(2**31), 1e30, -1e30]
    bounds = np.array([*bounds, np.inf, -np.inf, np.nan], np.float32)
    text = f"(float[n, 1] x) => (bool[] a, bool[] b) {{ a = {op}(x, k) b = {op}(k, x) }}"
    result, _ = retype(parse(text, k=bounds), x=dtype)
    limits = np.iinfo("int32" if dtype == "float64" else dtype)
    numbers = [limits.min, limits.max, 0, 1, 127, min(2**24 + 1, limits.max)]
    a, b = run(result, {"x": np.array(numbers, dtype)[:, None]})
    compare = COMPARISONS[op]
    assert a.tolist() == [[compare(x, k) for k in bounds.tolist()] for x in numbers]
    assert b.tolist() == [[compare(k, x) for k in bounds.tolist()] for x in numbers]


def test_a_comparison_with_another_input():
    model = parse("(float16[4] ids, float16[4] other) => (bool[4] e) { e = Equal(ids, other) }")
    result, notes = retype(model, ids="int32")
    [e] = run(result, {"ids": IDS, "other": half(5.5, 2048, 2048, 4096)})
    assert (e.tolist(), notes) == ([False, True, False, False], "")


def test_a_constant_is_taken_before_its_cast():
    text = "(float16[4] ids) => (bool[4] e) { k = CastLike(end, ids) e = Equal(ids, k) }"
    result, notes = retype(parse(text, end=2049), ids="int32")
    assert run(result, {"ids": IDS})[0].tolist() == [False, False, True, False]
    assert (ops(result), notes) == (["Equal"], "")


def test_a_constant_that_the_file_has_rounded_is_reported():
    model = parse("(float16[4] ids) => (bool[4] e) { e = Equal(ids, end) }", end=half(50257))
    assert "50272, which may have been rounded" in retype(model, ids="int32")[1]


def test_the_position_of_the_greatest_id():
    model = parse("(float16[3] ids) => (int64[1] at) { at = ArgMax(ids) }")
    assert run(retype(model, ids="int32")[0], {"ids": IDS[:3]})[0].tolist() == [2]


def test_only_the_calls_that_gain_are_inlined():
    functions = """<domain: "f", opset_import: ["" : 17]> Flat (a) => (b) { b = Identity(a) }
        <domain: "f", opset_import: ["" : 17]> Wave (a) => (b) { b = Sin(a) }"""
    model = lookup("v = f.Flat(ids) w = f.Wave(ids)", functions=functions, domains=["f"])
    assert len(warnings_of(model)) == 1
    result, _ = retype(model, ids="int32")
    assert run(result, {"ids": IDS})[0].tolist() == IDS.tolist()
    assert [op for op in ops(result) if op in ("Flat", "Wave")] == ["Wave"]


def test_a_branchs_result_that_is_also_an_output():
    text = f"(float16[4] ids) => (float[4] y, float16[4] v) {{ {BRANCHES} {LOOKUP} }}"
    result, notes = retype(parse(text, table=TABLE, one=half(1)), ids="int32")
    y, v = run(result, {"ids": IDS})
    assert (y.tolist(), v.dtype) == (IDS.tolist(), np.float16)
    assert notes == "the output 'v' is float16, which rounds numbers above 2048"


def test_a_rounding_that_stays_before_a_lookup_is_reported():
    model = lookup("v = Cast<to = 10>(ids)", "float[4] ids")
    assert "as float16, which can round" in retype(model, ids="float64")[1]


@pytest.mark.parametrize("product", ["Mul(ids, m)", "Mul(m, ids)"])
def test_ids_under_a_mask(product):
    model = lookup(f"m = Cast<to = 10>(keep) v = {product}", "float16[4] ids, bool[4] keep")
    assert len(warnings_of(model)) == 1
    result, notes = retype(model, ids="int32")
    keep = np.array([False, True, True, True])
    assert run(result, {"ids": IDS, "keep": keep})[0].tolist() == (IDS * keep).tolist()
    assert (warnings_of(result), notes) == ([], "")


def test_a_lookup_inside_a_branch():
    text = f"""(float16[4] v, bool c) => (float[4] z) {{
        z = If(c) <then_branch = t () => (float[4] y) {{ {LOOKUP} }},
                   else_branch = e () => (float[4] b) {{ b = Cast<to = 1>(v) }}> }}"""
    model = parse(text, table=TABLE)
    assert len(warnings_of(model)) == 1
    result, _ = retype(model, v="int32")
    for c in (True, False):
        assert run(result, {"v": IDS, "c": np.array(c)})[0].tolist() == IDS.tolist()


@pytest.mark.parametrize(
    ("given", "advised"), [("int64", "int64"), ("int32", "int32"), ("float", "int32")]
)
def test_the_advice_for_a_narrow_cast_on_the_way_works(given, advised):
    model = lookup("v = Cast<to = 10>(ids)", f"{given}[4] ids")
    [message] = warnings_of(model)
    assert "passes through float16" in message
    assert message.endswith(f"--input ids:{advised}")
    result, _ = retype(model, ids=advised)
    assert run(result, {"ids": IDS.astype(advised)})[0].tolist() == IDS.tolist()
    assert warnings_of(result) == []


@pytest.mark.parametrize(
    "node",
    [
        "y = GatherElements(table, i)",
        "y = GatherND(table, i)",
        "y = ScatterElements(table, i, one)",
        "y = ScatterND(table, i, one)",
        "y = OneHot(i, depth, pair)",
        "y = com.microsoft.GatherBlockQuantized(table, i, one)",
        "j = Cast<to = 6>(ids) y, m = com.microsoft.EmbedLayerNormalization(j, , table, table)",
    ],
)
def test_every_kind_of_index_operand(node):
    shape = "1, 1" if "Embed" in node or "ND" in node else "1"
    text = f"(bfloat16[{shape}] ids) => (float[] y) {{ i = Cast<to = 7>(ids) {node} }}"
    for rows in (257, 258):
        table = (rows, 1) if "Embed" in node else (rows,)
        model = parse(text, 17, ["com.microsoft"], table=table, depth=rows, one=(1,), pair=(2,))
        assert len(warnings_of(model)) == (rows == 258)
    assert warnings_of(retype(model, ids="int32")[0]) == []


def test_one_hot_of_floats():
    text = "(float16[4] ids) => (float[] y) { y = OneHot(ids, depth, pair) }"
    model = parse(text, depth=5000, pair=[0.0, 1.0])
    assert len(warnings_of(model)) == 1
    [y] = run(retype(model, ids="int32")[0], {"ids": IDS})
    assert y.argmax(1).tolist() == IDS.tolist()


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("v = Identity(ids)", "float[4] ids"),
        ("v = Cast<to = 10>(ids)", "uint8[4] ids"),
        ("v = Cast<to = 2>(ids)", "float16[4] ids"),
        ("a = Mul(ids, top) v = Floor(a)", "float16[4] ids"),
        ("v = Clip(ids, , top)", "float16[4] ids"),
        ("a = Cast<to = 7>(ids) v = Add(a, far)", "float16[4] ids"),
        ("v = Shape(ids)", "float16[4] ids"),
    ],
)
def test_no_false_alarm(body, inputs):
    assert warnings_of(lookup(body, inputs, top=half(2048), far=5000)) == []


def test_the_advice_quotes_a_name_for_the_shell():
    model = lookup("v = Identity(ids)")
    model.graph.input[0].name = model.graph.node[0].input[0] = "a b'c"
    assert warnings_of(model)[0].endswith("--input 'a b'\\''c':int32")


@pytest.mark.parametrize(
    ("body", "dtype", "k"),
    [
        ("v = Mul(ids, k)", "float16", half(0.1)),  # 50 * 0.1 is 5 only after rounding
        ("v = Sub(ids, k)", "uint8", np.uint8(60)),  # wraps around
    ],
)
def test_arithmetic_that_depends_on_the_old_type_stays_in_it(body, dtype, k):
    model = lookup(body, f"{dtype}[2] ids", k=k)
    result, notes = retype(model, ids="int32")
    assert f"node 'v' ({body[4:7]}) reads 'ids' as {dtype}" in notes
    [expected] = run(model, {"ids": np.array([50, 70], dtype)})
    assert run(result, {"ids": np.array([50, 70], np.int32)})[0].tolist() == expected.tolist()
