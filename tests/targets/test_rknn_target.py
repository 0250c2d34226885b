"""What Rockchip's toolkits object to, by release and chip, and what `fix` makes of it."""

import numpy as np
import pytest

from graphs import fix, fix_and_compare, parse
from target_support import cured, limit, obstacles, target_file, verdicts

WEIGHTS = {
    "zero": [0],
    "one": [1],
    "two": [2],
    "three": [3],
    "end": [99],
    "half": 0.5,
    "unit": 1.0,
    "root": 1.4142135,
    "square": 2.0,
    "minus": -1.0,
    "row": (6,),
    "keys": (1, 4, 6, 6),
    "kernel": (4, 4, 3, 3),
    "wide": (8, 16, 3, 3),
    "twice": [1.0, 1.0, 2.0, 2.0],
    "uneven": [1.0, 1.0, 1.25, 1.25],
    "border": [0, 0, 1, 1, 0, 0, 1, 1],
}
GELU = "d = Div(x, root) e = Erf(d) a = Add(e, unit) m = Mul(x, a) y = Mul(m, half)"
NORM = """p = Pow(x, square) v = ReduceMean<axes = [-1]>(p) a = Add(v, half) s = Sqrt(a)
          y = Div(x, s)"""
STRIDED = "y = Slice(x, zero, end, two, two)"
FOCUS = """e = Slice(x, zero, end, two, two) o = Slice(x, one, end, two, two)
           a = Slice(e, zero, end, three, two) b = Slice(o, zero, end, three, two)
           c = Slice(e, one, end, three, two) d = Slice(o, one, end, three, two)
           f = Concat<axis = 1>(a, b, c, d) y = Conv<pads = [1, 1, 1, 1]>(f, wide)"""


def model_of(body, opset=12, x="float[1, 4, 6, 6] x", y="float[?, ?, ?, ?] y", **weights):
    words = body.replace(",", " ").replace("(", " ").replace(")", " ").split()
    used = {name: value for name, value in WEIGHTS.items() if name in words}
    return parse(f"({x}) => ({y}) {{ {body} }}", opset, ir_version=6, **used, **weights)


def on_nodes(model, target):
    return [verdict for verdict in verdicts(model, target) if verdict != "opset"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "y = Abs(x)",
            {"rknn": "", "rknn:2.2": "", "rknn:2.1": "refuses", "rknn1:1.7.1": "refuses"},
        ),
        ("y = Neg(x)", {"rknn": "", "rknn:1.6": "refuses", "rknn1": "refuses"}),
        ("y = Sum(x, x)", {"rknn": "", "rknn:1.6": "refuses", "rknn1": ""}),
        ("y = Min(x, x)", {"rknn": "refuses", "rknn:1.5": "", "rknn1": "refuses"}),
        (STRIDED, {"rknn": "cpu-fallback", "rknn:1.3": "refuses", "rknn1": "refuses"}),
        (STRIDED, {"rknn@rk3566": "cpu-fallback", "rknn@rv1106": "refuses"}),
        ("y = Slice(x, one, end, two, one)", {"rknn@rv1106": "", "rknn1": ""}),
        ("y = Exp(x)", {"rknn@rv1103b": "cpu-fallback", "rknn@rk2118": "refuses"}),
        ("y = Log(x)", {"rknn": "cpu-fallback", "rknn@rv1103b": "refuses"}),
        ("y = Softmax(x)", {"rknn": "", "rknn@rk3568": "cpu-fallback"}),
        ("y = Erf(x)", {"rknn": "cpu-fallback", "rknn:1.6": "refuses", "rknn1": "refuses"}),
        (GELU, {"rknn": "", "rknn:1.6": "", "rknn@rv1106": "", "rknn1": ""}),
        (NORM, {"rknn": "", "rknn:1.2": "", "rknn1": ""}),
        ("y = Sqrt(x)", {"rknn": "", "rknn:1.2": "refuses"}),
        ("y = Softplus(x)", {"rknn": "", "rknn1": "refuses"}),
        ("s = Softplus(x) t = Tanh(s) y = Mul(x, t)", {"rknn": "", "rknn1": ""}),
        ("y = Div(unit, x)", {"rknn": "cpu-fallback", "rknn1": "refuses"}),
        ("y = Div(x, row)", {"rknn": "", "rknn1": ""}),
        ("y = Pow(x, minus)", {"rknn": "cpu-fallback", "rknn1": "refuses"}),
        ("y = Pow(x, square)", {"rknn": "", "rknn1": ""}),
        ("y = MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(x)", {"rknn": "refuses"}),
        ("y = MaxPool<kernel_shape = [2, 2], ceil_mode = 1>(x)", {"rknn": "", "rknn1": "refuses"}),
        ("y = Conv<dilations = [2, 1]>(x, kernel)", {"rknn": "", "rknn1": ""}),
        ("y = Conv(x, x)", {"rknn": "", "rknn:1.5": "refuses", "rknn1:1.6": "refuses"}),
        ('y = Resize<mode = "cubic">(x, twice, twice)', {"rknn": "refuses", "rknn1": "refuses"}),
        ('y = Resize<mode = "linear">(x, twice, twice)', {"rknn": "", "rknn1": ""}),
        (
            'y = Resize<mode = "linear">(x, twice, uneven)',
            {"rknn": "cpu-fallback", "rknn1": "refuses"},
        ),
        ("y = Pad(x, border, half)", {"rknn": "", "rknn1": "refuses"}),
        ('y = Pad<mode = "reflect">(x, border)', {"rknn": "", "rknn1": ""}),
        ("s = MatMul(x, keys) p = Softmax(s) y = MatMul(p, x)", {"rknn": "refuses"}),
        ("s = MatMul(x, x) p = Softmax(s) y = MatMul(p, x)", {"rknn": ""}),
    ],
)
def test_verdicts_by_release_and_chip(body, expected):
    model = model_of(body)
    found = {target: on_nodes(model, target) for target in expected}
    assert {target: " ".join(v.split()[0] for v in found[target]) for target in found} == expected


@pytest.mark.parametrize("target", ["rknn", "rknn:1.3", "rknn@rv1106", "rknn1"])
def test_focus_becomes_one_convolution(target):
    model = model_of(FOCUS)
    assert all(finding.fixable for finding in obstacles(model, target))
    fixed = fix_and_compare(model, target=target)
    assert fixed.ops == ["Conv"]
    assert obstacles(fixed.model, target) == []


@pytest.mark.parametrize("body", ["y = Abs(x)", "y = Neg(x)", "y = Sum(x, x, x)", "y = Mean(x, x)"])
@pytest.mark.parametrize("target", ["rknn:1.4", "rknn:2.1"])
def test_simple_operators_are_decomposed(body, target):
    model = model_of(body)
    assert obstacles(model, target)
    assert obstacles(fix_and_compare(model, target=target).model, target) == []


def test_grid_sample_comes_with_release_2_5():
    model = model_of("y = GridSample(x, g)", 16, "float[1, 4, 6, 6] x, float[1, 3, 3, 2] g")
    assert verdicts(model, "rknn") == ["cpu-fallback GridSample"]
    assert "it works from rknn 2.5.0" in obstacles(model, "rknn:2.3.2")[0].message
    assert "GridSample" not in fix_and_compare(model, target="rknn:2.3.2").ops


def test_layer_normalization_gets_its_defaults_written():
    cured(model_of("y = LayerNormalization(x, row)", 17), "rknn", "write-defaults")


@pytest.mark.parametrize(("target", "highest"), [("rknn", 19), ("rknn:1.5", 12), ("rknn1", 12)])
def test_a_newer_opset_is_lowered(target, highest):
    assert verdicts(model_of("y = Relu(x)", highest), target) == []
    model = model_of("y = Relu(x)", highest + 1)
    assert verdicts(model, target) == ["opset"]
    assert fix_and_compare(model, target=target).model.opset_import[0].version == highest


@pytest.mark.parametrize("target", ["rknn", "rknn@rk2118", "rknn1"])
def test_an_open_size_is_the_only_finding_and_comes_with_advice(target):
    body = "s = Shape(x) n = Gather(s, zero) t = Concat<axis = 0>(n, rest) y = Reshape(x, t)"
    model = model_of(body, x="float[n, 4, 6, 6] x", rest=[2, 2, 36])
    (finding,) = obstacles(model, target)
    assert "--input-shape" in finding.message
    fixed = fix(model, target=target, input_shapes={"x": (1, 4, 6, 6)})
    assert obstacles(fixed.model, target) == []


@pytest.mark.parametrize(
    ("x", "body", "expected"),
    [
        ("float x", "y = Add(x, keys)", ["refuses"]),
        ("int16[1, 4, 6, 6] x", "y = Cast<to = 1>(x)", ["refuses"]),
        ("uint8[1, 4, 6, 6] x", "y = Cast<to = 1>(x)", ["refuses Cast"]),
        ("uint8[1, 4, 6, 6] x", "y = DequantizeLinear(x, half)", []),
        ("float[1, 4, 6, 6] x, int64[4] s", "y = Reshape(x, s)", ["refuses Reshape"]),
        ("float[2, 1, 6, 6] x", "y = MatMul(x, keys)", ["refuses MatMul"]),
        ("float[2, 4, 6, 6] x", "y = MatMul(x, keys)", []),
        (
            "float[2, 3, 4, 6, 6] x",
            "m = Mul(x, row) y = ReduceSum<axes = [0], keepdims = 0>(m)",
            ["refuses Mul"],
        ),
        (
            "float[1, 4, 6, 6] x",
            "c = Constant<value_float = 2.0>() y = Mul(x, c)",
            ["refuses Constant"],
        ),
        ("float[1, 4, 6, 6] x", "y = Relu(keys)", ["wrong-result"]),
    ],
)
def test_inputs_and_outputs(x, body, expected):
    assert verdicts(model_of(body, x=x), "rknn") == expected


def last_state(direction="forward", length=5, lengths="", opset=14):
    n = 2 if direction == "bidirectional" else 1
    weights = {"w": (n, 12, 2), "r": (n, 12, 4)}
    if lengths:
        weights |= {"b": (n, 24), "l": np.array([5, 2, 3], np.int32)}
    body = f'u, y = GRU<hidden_size = 4, direction = "{direction}">(x, w, r{lengths})'
    return parse(
        f"(float[{length}, 3, 2] x) => (float[{n}, 3, 4] y) {{ {body} }}", opset, **weights
    )


@pytest.mark.parametrize("opset", [9, 14])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_the_last_state_of_a_gru_is_taken_from_its_sequence(direction, opset):
    fixed = cured(last_state(direction, opset=opset), "rknn", "state-from-sequence")
    assert fixed.ops.count("GRU") == 1


@pytest.mark.parametrize("options", [{"length": "t"}, {"lengths": ", b, l"}])
def test_the_last_state_is_not_taken_from_a_step_that_may_vary(options):
    target = target_file(limit("GRU", "not used(out0)"))
    assert not fix(last_state(**options), target=target).fired["state-from-sequence"]


def test_a_known_condition_is_folded_wrongly_and_so_inlined():
    body = """s = Shape(x) n = Gather(s, zero) c = Equal(n, one)
        y = If(c) <then_branch = t() => (float[1, 4, 6, 6] p) { p = Relu(x) },
                   else_branch = e() => (float[1, 4, 6, 6] q) { q = Tanh(x) }>"""
    model = model_of(body)
    assert verdicts(model, "rknn") == ["wrong-result If"]
    assert fix_and_compare(model, target="rknn").ops == ["Relu"]
