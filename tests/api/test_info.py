"""Parameters, sizes and multiply-accumulates."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfix
from files import dense, write, write_external
from graphs import parse, session

MICROSOFT = "com.microsoft"


def info_of(text, shapes=None, opset=17, **weights):
    model = parse(text, opset, [MICROSOFT, "my"], ir_version=10, **weights)
    return onnxfix.load(model).info(shapes)


def one_node(op, shapes, opset=23, dtype=TensorProto.FLOAT, **attributes):
    """An input for each shape. None omits one, and a number is an int32 constant."""
    domain, _, name = op.rpartition("::")
    names = ["" if shape is None else f"x{i}" for i, shape in enumerate(shapes)]
    pairs = list(zip(names, shapes))
    outputs = ["y", "state"] if name in ("CausalConvWithState", "LinearAttention") else ["y"]
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain and MICROSOFT, **attributes)],
        "g",
        [helper.make_tensor_value_info(n, dtype, s) for n, s in pairs if isinstance(s, list)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.array(s, np.int32), n) for n, s in pairs if isinstance(s, int)],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def reasons(info):
    return {row["node"]: row["reason"] for row in info.uncounted}


def assert_counts_what_runs(op, shapes, **attributes):
    """When every operand is 1, each multiply-accumulate adds 1 to some output."""
    model = one_node(op, shapes, 17, **attributes)
    feeds = {f"x{i}": np.ones(shape, np.float32) for i, shape in enumerate(shapes)}
    info = onnxfix.load(model).info()
    assert (info.macs, info.uncounted) == (session(model).run(None, feeds)[0].sum(), [])


@pytest.mark.parametrize(
    ("op", "shapes", "attributes"),
    [
        ("MatMul", [[5], [5]], {}),
        ("MatMul", [[5], [2, 5, 3]], {}),
        ("MatMul", [[2, 3, 5], [5]], {}),
        ("MatMul", [[7, 1, 3, 5], [2, 5, 4]], {}),
        ("MatMul", [[0, 5], [5, 4]], {}),
        ("Gemm", [[5, 3], [5, 4]], {"transA": 1}),
        ("Gemm", [[3, 5], [4, 5]], {"transB": 1}),
        ("Einsum", [[2, 3, 5], [2, 4, 5]], {"equation": "bid,bjd->bij"}),
        ("Einsum", [[7, 2, 3, 5], [7, 2, 5, 4]], {"equation": "...ik,...kj->...ij"}),
        ("Einsum", [[3], [4]], {"equation": "i,j"}),
        ("ms::FusedConv", [[1, 2, 6, 6], [4, 2, 3, 3]], {"activation": "Relu"}),
        ("ms::FusedGemm", [[3, 5], [5, 4]], {"activation": "Relu"}),
        ("ms::FusedMatMul", [[2, 5, 3], [2, 4, 5]], {"transA": 1, "transB": 1}),
        (
            "ms::FusedMatMul",
            [[5, 2, 3], [5, 2, 4]],
            {"transA": 1, "transBatchA": 1, "transBatchB": 1},
        ),
    ],
)
def test_products_count_what_onnxruntime_adds_up(op, shapes, attributes):
    assert_counts_what_runs(op, shapes, **attributes)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_random_convolutions_count_what_onnxruntime_adds_up(op):
    rng = np.random.default_rng(0)
    for _ in range(15):
        rank, groups, batch, ins, outs = rng.integers(1, 4, 5).tolist()
        kernel, strides, dilations = rng.integers(1, 4, (3, rank)).tolist()
        channels = [groups * outs, ins] if op == "Conv" else [groups * ins, outs]
        shapes = [[batch, groups * ins, *rng.integers(7, 10, rank).tolist()], channels + kernel]
        assert_counts_what_runs(op, shapes, group=groups, strides=strides, dilations=dilations)


IMAGE, KERNEL, CONVOLVED = [1, 2, 6, 6], [4, 2, 3, 3], 4 * 4 * 4 * 18
LEFT, RIGHT, TOKENS = [3, 5], [5, 4], [2, 5, 12]
BYTES = {"dtype": TensorProto.UINT8}


def attention(keys, heads=3, key_width=4, value_width=4):
    """Of two rows of five queries."""
    return 2 * heads * 5 * keys * (key_width + value_width)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "expected"),
    [
        ("Conv", [IMAGE, KERNEL, [4]], {"pads": [1] * 4}, 4 * 6 * 6 * 18),
        ("DeformConv", [IMAGE, KERNEL, [1, 18, 4, 4]], {}, CONVOLVED),
        ("ConvInteger", [IMAGE, KERNEL], BYTES, CONVOLVED),
        ("CausalConvWithState", [[2, 3, 7], [3, 1, 4]], {"opset": 29}, 2 * 3 * 7 * 4),
        (
            "ms::QLinearConv",
            [[1, 6, 6, 2], [], [], KERNEL, [], [], [], []],
            {"channels_last": 1},
            CONVOLVED,
        ),
        ("MatMulInteger", [LEFT, RIGHT], BYTES, 60),
        ("ms::QGemm", [LEFT, [], [], [4, 5], [], []], {"transB": 1}, 60),
        ("ms::DynamicQuantizeMatMul", [LEFT, RIGHT, []], {}, 60),
        ("ms::MatMulIntegerToFloat", [LEFT, RIGHT, [], []], {}, 60),
        ("ms::GemmFastGelu", [LEFT, RIGHT], {}, 60),
        ("ms::MatMulNBits", [[2, 3, 32], [4, 1, 16], [4]], {"K": 32, "N": 4}, 6 * 32 * 4),
        ("ms::MatMulBnb4", [[3, 32], [64], [4]], {"K": 32, "N": 4}, 3 * 32 * 4),
        ("ms::MoE", [[3, 5], [3, 8], [8, 5, 7], None, [8, 7, 5]], {"k": 2}, 3 * 2 * 70),
        ("Einsum", [[2, 3], [3, 5], [5, 7]], {"equation": "ij,jk,kl->il"}, 30 + 70),
        ("Einsum", [[2, 3]], {"equation": "ij->ji"}, 0),
        ("RNN", [[7, 2, 3], [1, 5, 3], [1, 5, 5]], {"hidden_size": 5}, 14 * (15 + 25)),
        ("GRU", [[2, 7, 3], [1, 15, 3], [1, 15, 5]], {"layout": 1}, 14 * (45 + 75)),
        (
            "LSTM",
            [[7, 2, 3], [2, 20, 3], [2, 20, 5]],
            {"direction": "bidirectional"},
            14 * (120 + 200),
        ),
        (
            "ms::DynamicQuantizeLSTM",
            [[7, 2, 3], [1, 3, 20], [1, 5, 20]],
            {"hidden_size": 5},
            14 * (60 + 100),
        ),
        ("Attention", [[2, 3, 5, 4], [2, 1, 7, 4], [2, 1, 7, 6]], {}, attention(7, value_width=6)),
        (
            "Attention",
            [TOKENS, [2, 5, 4], [2, 5, 4], None, [2, 1, 9, 4], [2, 1, 9, 4]],
            {"q_num_heads": 3, "kv_num_heads": 1},
            attention(14),
        ),
        (
            "LinearAttention",
            [TOKENS, TOKENS, TOKENS],
            {"opset": 29, "q_num_heads": 3, "kv_num_heads": 3, "update_rule": "linear"},
            10 * 3 * 16 * 2,
        ),
        ("ms::Attention", [TOKENS, [12, 36]], {"num_heads": 3}, 10 * 12 * 36 + attention(5)),
        (
            "ms::QAttention",
            [TOKENS, [12, 36], [36], [], [], None, None, None, [2, 2, 3, 9, 4]],
            {"num_heads": 3},
            10 * 12 * 36 + attention(14),
        ),
        ("ms::MultiHeadAttention", [TOKENS, *[[2, 7, 12]] * 2], {"num_heads": 3}, attention(7)),
        ("ms::MultiHeadAttention", [[2, 5, 3, 3, 4]], {"num_heads": 3}, attention(5)),
        (
            "ms::GroupQueryAttention",
            [[2, 5, 20], None, None, None, None, [2], 11],
            {"num_heads": 3, "kv_num_heads": 1},
            attention(11),
        ),
    ],
)
def test_operators_by_formula(op, shapes, attributes, expected):
    info = onnxfix.load(one_node(op, shapes, **attributes)).info()
    assert (info.macs, info.uncounted) == (expected, [])


def test_quantized_and_grouped_operators():
    text = """(uint8[1, 2, 6, 6] x, uint8[4, 2, 3, 3] k, uint8[4, 5] w, float s, uint8 z,
               float[3, 5] t, float[8, 5, 4] experts, int64[3, 2] chosen) => (uint8[] y) {
        c = QLinearConv(x, s, z, k, s, z, s, z)
        y = QLinearMatMul(c, s, z, w, s, z, s, z)
        g = GroupedMatMul(t, experts, chosen)
    }"""
    expected = {"QLinearConv": CONVOLVED, "QLinearMatMul": 64 * 5, "GroupedMatMul": 120}
    assert info_of(text, opset=29).macs_by_operator == expected


SCORES = """(float[batch, n, 8] x) => (float[] y) {
    q = MatMul(x, w)  k = Transpose<perm = [0, 2, 1]>(x)  y = MatMul(q, k)
}"""


def test_dynamic_sizes_give_a_formula_and_a_figure_at_stated_sizes():
    info = info_of(SCORES, w=(8, 8))
    assert info.macs_formula == "8 * batch * n * n + 64 * batch * n"
    assert info.assumed_sizes == {"batch": 1, "n": 128}
    assert info.macs == eval(info.macs_formula, dict(info.assumed_sizes))


def test_sizes_can_be_pinned_without_changing_the_model():
    model = onnxfix.load(parse(SCORES, w=(8, 8)))
    before = model.to_bytes()
    info = model.info({"x": (2, 3, 8)})
    assert (info.macs, info.macs_formula, info.assumed_sizes) == (528, None, {})
    assert model.info({"x": (None, 3, 8)}).macs_formula == "264 * batch"
    with pytest.raises(onnxfix.OptionError, match="no input 'z'"):
        model.info({"z": (1,)})
    assert model.to_bytes() == before


def test_a_formula_is_python_whatever_the_dimensions_are_called():
    model = one_node("Conv", [["batch size", 2, None], [4, 2, 3]], strides=[2])
    formula = onnxfix.load(model).info().macs_formula
    for size in (9, 10):
        pinned = onnxfix.load(model).info({"x0": (3, 2, size)}).macs
        assert eval(formula, {"batch_size": 3, "x0_dim2": size}) == pinned == 3 * 4 * 4 * 6


def test_a_long_formula_is_left_out():
    layers = " ".join(f"v{i + 1} = Conv<strides = [2, 2]>(v{i}, k)" for i in range(5))
    info = info_of(f"(float[n, 1, h, w] v0) => (float[] v5) {{ {layers} }}", k=(1, 1, 1, 1))
    assert (info.macs_formula, info.assumed_sizes) == (None, {"n": 1, "h": 224, "w": 224})
    assert info.macs == sum(side**2 for side in (112, 56, 28, 14, 7))


def test_sizes_are_assumed_that_the_model_can_take():
    text = "(float[b, n] x) => (float[] y) { y = MatMul(x, w) }"
    assert info_of(text, w=(512, 2)).assumed_sizes == {"b": 1, "n": 512}
    assert 77 in info_of(text, w=(77, 2)).assumed_sizes.values()
    doubled = "(float[b, n] x) => (float[] y) { d = Concat<axis = 1>(x, x) y = MatMul(d, w) }"
    assert "inner dimensions differ" in reasons(info_of(doubled, w=(77, 2)))["y"]


def test_huge_counts_are_exact():
    side = 2**40 + 1
    assert onnxfix.load(one_node("MatMul", [[side, side]] * 2)).info().macs == side**3


BRANCHES = """(float[n, 8] x, bool c) => (float[] y) {{
    {}
    y = If(condition) <
        then_branch = a () => (float[] p) {{ p = MatMul(x, narrow) }},
        else_branch = b () => (float[] q) {{ q = Gemm(x, wide) }}>
}}"""


@pytest.mark.parametrize(
    ("condition", "expected", "formula"),
    [
        ("condition = Identity(c)", {"Gemm": 32}, None),
        ("condition = Constant<value = bool {1}>()", {"MatMul": 16}, "16 * n"),
        ("s = Size(x)  condition = Equal(s, eight)", {"MatMul": 16}, None),
    ],
)
def test_if_counts_the_branch_that_runs_or_else_the_costlier(condition, expected, formula):
    info = info_of(BRANCHES.format(condition), narrow=(8, 2), wide=(8, 4), eight=8)
    assert (info.macs_by_operator, info.macs_formula) == (expected, formula)


LOOP = """(float[2, 8] x, int64 given) => (float[] y) {{
    y = Loop({}, , x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] u) {{
        d = Identity(c)  u = MatMul(v, w)
    }}>
}}"""


def test_loops_count_every_iteration_or_say_that_they_cannot():
    known, unknown = (info_of(LOOP.format(n), w=(8, 8), five=5) for n in ("five", "given"))
    assert (known.macs, known.uncounted) == (5 * 128, [])
    assert unknown.macs == 128
    assert "only one is counted" in reasons(unknown)["y"]


def test_scan_counts_every_step():
    text = """(float[2, steps, 8] x) => (float[] y) {
        y = Scan<num_scan_inputs = 1, scan_input_axes = [1],
                 body = b (float[] v) => (float[] u) { u = MatMul(v, w) }>(x)
    }"""
    assert info_of(text, w=(8, 8)).macs_formula == "128 * steps"


def test_a_function_counts_at_each_call_unless_it_is_recursive():
    text = """(float[2, 8] x) => (float[] y) { h = my.F(x, a)  y = my.F(h, b)  z = my.R(x) }
    <domain: "my", opset_import: ["" : 17]> F (v, w) => (u) { u = MatMul(v, w) }
    <domain: "my", opset_import: ["my" : 1]> R (v) => (u) { u = my.R(v) }"""
    info = info_of(text, a=(8, 4), b=(4, 3))
    assert info.macs_by_operator == {"MatMul": 64 + 24}
    assert list(reasons(info).values()) == ["its function is recursive or too large"]


def test_what_cannot_be_counted_is_listed():
    text = """(float[n, 8] x, bool[n] keep) => (float[] y) <float[n, 8] plugged> {
        plugged = my.Plugin(x)  y = MatMul(plugged, w)
        some = Compress<axis = 0>(x, keep)  depends = MatMul(some, w)
        wrong = MatMul(w)
    }"""
    for info, rows in ((info_of(text, w=(8, 2)), 1), (info_of(text, {"x": (3, 8)}, w=(8, 2)), 3)):
        assert info.macs == 16 * rows
        assert list(reasons(info)) == ["plugged", "depends", "wrong"]
        assert "depends on data" in reasons(info)["depends"]


def test_an_invalid_graph_is_still_described():
    info = info_of("(float[2] x) => (float[2] y) { y = MatMul(nothing, w) }", w=(2, 2))
    assert (info.parameters, info.operators, info.macs) == (4, {"MatMul": 1}, None)
    assert "'nothing'" in reasons(info)[None]


def test_what_counts_as_a_parameter():
    text = """(float[2] x) => (float[2] y) {
        weight = Constant<value = double[3] {1, 2, 3}>()
        listed = Constant<value_floats = [1.0, 2.0]>()
        scalar = Constant<value = float {1}>()
        shape = Constant<value = int64[2] {1, 2}>()
        y = If(x) <then_branch = a () => (float[] p) <int8[2] p = {1, 2}> {},
                   else_branch = b () => (float[] q) { q = my.F() }>
    }
    <domain: "my", opset_import: ["" : 17]>
    F () => (u) { u = Constant<value = int8[2] {1, 2}>() }"""
    model = parse(text, w=(5, 2))
    values, indices = np.ones(2, np.float16), np.array([1, 7])
    sparse = numpy_helper.from_array(values, "s"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*sparse, [100]))
    model.graph.initializer.append(helper.make_tensor("n", TensorProto.INT4, [5], [0] * 5))
    model.graph.initializer.append(onnx.TensorProto(name="bad", data_type=1, dims=[2**62, 2**62]))
    info = onnxfix.load(model).info()
    assert {dtype: tuple(row.values()) for dtype, row in info.weights.items()} == {
        "float32": (12, 48),
        "float64": (3, 24),
        "int8": (4, 4),
        "float16": (2, 4),
        "int4": (5, 3),
    }
    assert (info.parameters, info.file_bytes) == (26, None)


def test_sizes_need_no_data_file(tmp_path):
    inline = onnxfix.load(write(dense(), tmp_path / "inline.onnx")).info()
    assert inline.file_bytes == (tmp_path / "inline.onnx").stat().st_size
    path = write_external(dense(), tmp_path / "m.onnx")
    size = (tmp_path / "weights.bin").stat().st_size
    (tmp_path / "weights.bin").unlink()
    info = onnxfix.load(path).info()
    assert (inline.external_bytes, info.external_bytes) == (0, size)
    assert (info.macs, info.parameters) == (inline.macs, inline.parameters) == (2048, 2048)


def test_input_shapes_are_not_blamed_for_an_earlier_conflict():
    text = """(float[n, 3] x) => (float[] a, float[] b, float[] c) {
        a = MatMul(x, wrong) b = MatMul(x, right) c = Add(x, rows) }"""
    model = onnxfix.load(parse(text, wrong=(4, 2), right=(3, 2), rows=(5, 3)))
    info = model.info({"x": (5, 3)})
    assert (info.macs, [row["node"] for row in info.uncounted]) == (30, ["a"])
    with pytest.raises(onnxfix.OptionError, match="with these input shapes, node 'c'"):
        model.info({"x": (4, 3)})
    findings = model.fix(input_shapes={"x": (5, 3)}).findings
    assert [(f.code, f.node) for f in findings if f.node] == [("shape-conflict", "a")]


@pytest.mark.parametrize(
    ("shape", "nodes", "weight", "sizes", "macs"),
    [
        ("b, c, h, w", "y = Conv(x, k)", (2, 3, 1, 1), [1, 3, 224, 224], 6 * 224**2),
        ("b, c, h, w", "y = Conv<group = 2>(x, k)", (2, 3, 1, 1), [1, 6, 224, 224], 6 * 224**2),
        ("?, ?, ?, ?", "a = Sub(x, mean) y = Conv(a, k)", (2, 3, 1, 1), [1, 3, 224, 224], 301056),
        ("b, mels, length", "y = Conv(x, k)", (2, 80, 1), [1, 80, 128], 160 * 128),
        ("b, seq, d", "a = Add(x, places) y = MatMul(a, k)", (5, 2), [1, 77, 5], 770),
    ],
)
def test_a_dynamic_axis_that_a_weight_fixes(shape, nodes, weight, sizes, macs):
    text = f"(float[{shape}] x) => (float[] y) {{ {nodes} }}"
    info = onnxfix.load(parse(text, k=weight, mean=(3, 1, 1), places=(77, 5))).info()
    assert (list(info.assumed_sizes.values()), info.macs, info.uncounted) == (sizes, macs, [])
