"""Which value is blamed."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxfix
from graphs import parse
from onnxfix import compare
from small_models import bert, chain, resnet, rewriting, round_to_half, run_file, scaled

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.planted_faults import false_alarms, trials

X = {"x": np.random.default_rng(0).standard_normal((6, 8)).astype("f")}
IMAGES = {"r0": np.random.default_rng(0).standard_normal((2, 4, 6, 6)).astype("f")}
TOKENS = {"ids": np.arange(12).reshape(2, 6), "mask": np.arange(12).reshape(2, 6) < 10}


@pytest.mark.parametrize(("build", "feeds"), [(resnet, IMAGES), (bert, TOKENS)])
def test_planted_faults_are_located_and_equal_models_raise_no_alarm(build, feeds, tmp_path):
    path = tmp_path / "original.onnx"
    onnx.save(build(), path)
    assert [trial for trial in trials(path, [feeds], 20, 0) if trial.outcome == "missed"] == []
    assert not any(false_alarms(path, feeds).values())


def test_a_subtle_fault_is_found_where_it_enters():
    text = "(float[n, 8] x) => (float[n, 8] y) { a = Mul(x, k) b = Mul(a, far) y = Sin(b) }"
    a = parse(text, k=1.0, far=100.0)
    result = compare(a, scaled(a, "k", 1.0002), inputs=X)
    assert (result.first.name, result.first.kind, result.first.weights) == ("a", "break", ("k",))
    assert [row.differs for row in result.values] == [False, False, True]


def test_a_differing_attribute_is_named():
    a, b = (chain("Relu(b)", f"LeakyRelu<alpha = {alpha}>(b)") for alpha in (0.1, 0.2))
    assert "The attribute alpha is 0.2 in B, and 0.1 in A." in compare(a, b, inputs=X).summary


@pytest.mark.parametrize("leak", [0.0, 1e-5])
def test_a_masked_fault_is_not_blamed(leak):
    text = """(float[n, 8] x) => (float[n, 8] y) {
        a = Add(x, shift) p = Softmax(a) l = Mul(a, leak) s = Add(p, l) y = Mul(s, k) }"""
    a, b = parse(text, shift=1.0, leak=leak, k=2.0), parse(text, shift=2.0, leak=leak, k=2.2)
    result = compare(a, b, inputs=X)
    assert result.first.name == "y"
    assert result.notes == ["Earlier differences do not account for the outputs: 'a'."]


def test_the_first_of_two_faults_is_blamed():
    b = scaled(scaled(chain(), "w1", 1.01), "w2", 3)
    assert compare(chain(), b, inputs=X).first.name == "a"


def test_a_fused_value_is_not_mistaken_for_its_namesake():
    fused = onnxfix.load(resnet())
    fused.fix()
    b = onnx.load_from_string(fused.to_bytes())
    assert "BatchNormalization" not in [node.op_type for node in b.graph.node]
    for node in b.graph.node:  # Other tools keep the convolution's name.
        for names in (node.input, node.output):
            names[:] = [f"c{name[1]}" if name in ("n0", "n1", "n2") else name for name in names]
    assert compare(resnet(), scaled(b, "v1", 1.01), inputs=IMAGES).first.name == "d1"
    weight = next(node.input[1] for node in b.graph.node if node.output[0] == "c1")
    first = compare(resnet(), scaled(b, weight, 1.01), inputs=IMAGES).first
    assert (first.name, first.name_in_b) == ("n1", "c1")


def test_an_operand_that_follows_only_from_a_type_does_not_hide_a_pair():
    text = "(float[1, 2, 5] x) => (float[1, 2, 5] y) {{ {} y = Relu(d) }}"
    # torch.export's exporter gives a convolution without a bias these zeros.
    zeros = "z = CastLike(zero, n) bias = Expand(z, two) d = Conv(n, v, bias)"
    a = parse(
        text.format(f"c = Conv(x, w) n = Neg(c) {zeros}"),
        w=(2, 2, 1),
        v=(2, 2, 1),
        zero=0.0,
        two=[2],
    )
    b = parse(text.format("f = Conv(x, w) d = Conv(f, v)"), w=(2, 2, 1), v=(2, 2, 1))
    first = compare(a, scaled(b, "w", -1.05)).first
    assert (first.name, first.nodes) == ("n", ("f",))


def test_another_layout_is_not_blamed():
    text = "(float[8, 8] x) => (float[8, 8] y) {{ {} a = Relu({}) b = Exp(a) c = Mul(b, k) {} }}"
    a = parse(text.format("", "x", "y = Identity(c)"), k=2.0)
    b = parse(text.format("t = Transpose(x)", "t", "y = Transpose(c)"), k=3.0)
    result = compare(a, b)
    assert result.first.name in ("c", "y")
    assert "c" in result.first.nodes
    assert "The fault lies between 'x' and" in str(result)


@pytest.mark.parametrize("runtime", ["onnxruntime", rewriting(round_to_half)])
def test_a_value_that_means_something_else_is_not_blamed(runtime):
    text = "(float[n, 8] x) => (float[n, 8] y) { a = Mul(x, j) b = Mul(a, k) y = Add(b, m) }"
    # B moves a factor from one node to the next, which is no fault.
    a, b = parse(text, j=2.0, k=3.0, m=1.0), parse(text, j=3.0, k=2.0, m=1.5)
    assert compare(a, b, runtime=runtime, inputs=X).first.name == "y"


def test_a_value_is_not_paired_with_one_that_comes_before_its_source():
    fused = ("a = MatMul(x, w1) b = Add(a, bias)", "b = Gemm(x, w1, bias)")
    wrong = ("e = Tanh(d)", "s = Sin(d) t = Add(s, bias) u = Abs(t) e = Div(t, u)")
    result = compare(chain(), chain(*fused, *wrong), inputs=X)
    assert (result.first.name, result.first.after) == ("e", ("d",))


def test_a_wrong_value_that_equals_a_later_one_by_chance_is_blamed():
    text = "(float[n, 8] x) => (bool[n, 8] y) {{ a = Tanh(x) b = {}(a, k) y = Not(b) }}"
    a, b = (parse(text.format(op), k=0.0) for op in ("Greater", "Less"))
    assert compare(a, b, inputs=X).first.name == "b"


@pytest.mark.parametrize("names", ["a b c d", "d c b a", "p q r s"])
def test_an_added_node_is_not_paired_with_the_next_one(names):
    text = """(float[n, 8] x) => (float[n, 8] y) {{
        {0} = Sin(x) {4} {2} = MatMul({1}, u) {3} = MatMul({2}, v) y = Neg({3}) }}"""
    weights = {"u": (8, 8), "v": (8, 8), "k": 1.1}
    first, second, *rest = names.split()
    a = parse(text.format(*"abcd", "b = Tanh(a)"), **weights)
    scaling = f"t = Tanh({first}) {second} = Mul(t, k)"
    b = parse(text.format(first, second, *rest, scaling), **weights)
    found = compare(a, b, inputs=X).first
    assert (found.name, found.name_in_b) == ("b", second)


LOOP = """(float[n, 8] x) => (float[n, 8] y) { a = Tanh(x) e = Exp(k) m = Mul(a, e) d = Sub(m, x)
    y = Loop(twice, "", d) <body = b (int64 i, bool c, float[n, 8] s) => (bool o, float[n, 8] t) {
        o = Identity(c) half = Constant<value_float = 0.5>() u = Mul(s, half)
        v = LeakyRelu<alpha = 0.1>(u) t = Sin(v) }> }"""


@pytest.mark.parametrize(
    ("old", "new", "name", "cause"),
    [
        ("Sin", "Cos", "y", "B has Cos where A has Sin at 't' in the body of 'y'."),
        ("t = Sin(v)", "w = Sin(v) t = Neg(w)", "y", "B applies Neg at 't' in the body of 'y'"),
        ("0.1", "0.2", "y", "The attribute alpha of 'v' in the body of 'y' is 0.2 in B"),
        ("0.5", "0.25", "y", "B's weight 'half' in the body of 'y' is 0.25, not 0.5."),
        ("Sub(m, x)", "Sub(x, m)", "d", "B's Sub reads 'x', 'm', and A's reads 'm', 'x'."),
        ("Exp", "Neg", "m", "B's operand 'e', which is computed from constants, is -0, not 1."),
        ("Tanh", "Identity", "a", "A applies Tanh, and B does not."),
    ],
)
def test_the_cause_of_a_break_is_named(old, new, name, cause):
    a, b = (parse(text, k=0.0, twice=2) for text in (LOOP, LOOP.replace(old, new)))
    result = compare(a, b, inputs=X)
    assert result.first.name == name
    assert result.summary[-2].startswith("It differs even when")
    assert result.summary[-1].startswith(cause)


def test_drift_is_told_from_a_break():
    board = rewriting(round_to_half)
    result = compare(chain(), runtime=board, inputs=X)
    assert result.first.kind == "drift"
    assert result.first.name == next(row.name for row in result.values if row.differs)
    assert len(result.first.contributors) == 3
    first = compare(chain(), scaled(chain(), "w2", 1.02), runtime=board, inputs=X).first
    assert (first.kind, first.name) == ("break", "d")


def test_quantization_drifts():
    pair = "q = QuantizeLinear(b, step, z) r = DequantizeLinear(q, step, z) c = Relu(r)"
    b = chain("c = Relu(b)", pair, step=0.08, z=np.int8(0))
    assert compare(chain(), b, inputs=X).first.kind == "drift"


def test_a_quantizer_may_stand_in_for_relu():
    pair = "c = Identity(b) q = QuantizeLinear(c, step, z) r = DequantizeLinear(q, step, z)"
    b = chain("c = Relu(b)", pair, "MatMul(c", "MatMul(r", step=0.04, z=np.uint8(0))
    b.graph.node[1].output[0] = "c"
    del b.graph.node[2]
    first = compare(chain(), b, inputs=X).first
    assert (first.kind, first.name, first.name_in_b) == ("drift", "c", "r")


def test_quantized_numbers_are_not_paired_with_real_ones():
    text = "(int64[5] i) => (float[5] y) {{ {} y = Exp(g) }}"
    table = np.linspace(-1, 1, 9, dtype="f")
    a = parse(text.format("g = Gather(t, i)"), t=table)
    body = "q = Gather(t, i) g = DequantizeLinear(q, step)"
    b = parse(text.format(body), t=np.round(table * 127).astype(np.int8), step=1 / 127)
    first = compare(a, b, inputs={"i": np.arange(5)}).first
    assert (first.kind, first.name_in_b) == ("drift", "g")


def test_an_overflow_is_a_break():
    a = parse("(float[n, 8] x) => (float[n, 8] y) { s = Mul(x, k) y = Div(s, k) }", k=6e4)
    text = """(float[n, 8] x) => (float[n, 8] y) {
        s = Mul(x, k) h = Cast<to = 10>(s) w = Cast<to = 1>(h) y = Div(w, k) }"""
    first = compare(a, parse(text, k=6e4), inputs=X).first
    assert (first.kind, first.name) == ("break", "s")
    assert first.problem.startswith("overflows float16")


def fuse_wrongly(graph):
    shown = {output.name for output in graph.output}
    for first, second in zip(graph.node, graph.node[1:]):
        if (first.op_type, second.op_type) == ("Add", "Relu") and first.output[0] not in shown:
            second.op_type = "Abs"


def test_a_fusion_bug_is_found_by_bisection(tmp_path):
    result = compare(chain(), runtime=rewriting(fuse_wrongly), inputs=X)
    assert (result.first.name, result.first.nodes) == ("c", ("b", "c"))
    assert "bisecting" in str(result)
    result.save_repro(tmp_path)
    assert [node.op_type for node in onnx.load(tmp_path / "b.onnx").graph.node] == ["Add", "Relu"]


def test_the_node_that_b_cannot_load_is_located(tmp_path):
    result = compare(chain(), chain("Tanh", "Nothing"), inputs=X)
    assert (result.matches, result.first.kind, result.first.op) == (False, "failure", "Nothing")
    result.save_repro(tmp_path)
    assert len(onnx.load(tmp_path / "b.onnx").graph.node) == 1


def test_a_failure_of_two_nodes_together():
    def refuse(graph):
        before = graph.SerializeToString()
        fuse_wrongly(graph)
        assert graph.SerializeToString() == before

    first = compare(chain(), runtime=rewriting(refuse), inputs=X).first
    assert (first.kind, first.nodes) == ("failure", ("b", "c"))


def test_a_wrong_shape_is_blamed_for_the_failure_that_follows():
    a, b = (chain("Relu(b)", f"Transpose<perm = {perm}>(b)") for perm in ([0, 1], [1, 0]))
    result = compare(a, b, inputs=X)
    assert (result.first.kind, result.first.name) == ("break", "c")
    assert "B then fails at MatMul" in str(result)


def test_a_fault_in_a_subgraph_is_blamed_on_its_node():
    text = """(float[n, 8] x) => (float[n, 8] y) { a = Relu(x) b = If(on) <
        then_branch = t () => (float[n, 8] p) { p = Mul(a, k) },
        else_branch = e () => (float[n, 8] q) { q = Neg(a) }> y = Exp(b) }"""
    a, b = (parse(text, on=np.array(True), k=k) for k in (1.0, 1.1))
    assert compare(a, b, inputs=X).first.op == "If"


def test_little_memory_gives_small_parts_and_the_same_result():
    sizes = []

    def board(path, feeds):
        sizes.append(len(onnx.load(path).graph.node))
        return run_file(path, feeds)

    a, b = resnet(), scaled(resnet(), "w1", 1.01)
    roomy = compare(a, b, runtime=board, inputs=IMAGES)
    assert len(sizes) <= 6
    sizes.clear()
    tight = compare(a, b, runtime=board, inputs=IMAGES, memory=0.01)
    assert max(sizes[1:]) < sizes[0] / 3
    assert (tight.first, tight.values) == (roomy.first, roomy.values)
