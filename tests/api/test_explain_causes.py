"""Each way to lose a dimension is traced to the right node, and to no bystander."""

import random

import onnx
import pytest

import onnxfix
from graphs import parse
from onnxfix._causes import LOSSES, ORIGINS


def explain(text, value="y", **options):
    with onnxfix.load(parse(text, **options)) as model:
        return model.explain(value)


def found(causes):
    return [(cause.subject, cause.kind, cause.node) for cause in causes]


BRANCHES = """(float[n] x, bool c) => (float[?] y) {{ y = If(c) <
    then_branch = a () => (float[?] t) {{ t = {} }},
    else_branch = b () => (float[?] e) {{ e = Identity(x) }}> }}"""
LOOP = """(float[n] x, int64 m, bool c) => (float[?] y, float[?, ?] z) { y, z = Loop(m, c, x) <
    body = b (int64 i, bool go, float[?] v) => (bool on, float[?] w, float[?] s) {
        on = Identity(go) w = Concat<axis = 0>(v, v) s = Relu(x) }> }"""
CONSTANTS = {"zero": [0], "one": [1], "five": [5], "scale": 0.37}

# The graph, and its problems: what is unknown, why, and the node that lost it.
LOST = {
    "two culprits": (
        """(float[n] x) => (float[?, ?] y) { u = Unique(x) p = NonZero(x) f = Cast<to = 1>(p)
        c = Unsqueeze(u, one) s = Add(c, f) y = Transpose(s) }""",
        [("axis 0", "data-dependent", "p"), ("axis 1", "data-dependent", "u")],
    ),
    "shape arithmetic": (
        """(float[n] x) => (float[?, ?] y) { p = NonZero(x) u = Unique(x) a = Shape(p) b = Shape(u)
        g = Gather(a, one) both = Concat<axis = 0>(b, g, five) s = Slice(both, one, five)
        y = ConstantOfShape(s) }""",
        [("axis 0", "data-dependent", "p")],
    ),
    "one element of an operand": (
        """(float[1, 1] x, int64[1] a, int64[1] b) => (float[?, ?] y) { p = Abs(a)
        s = Concat<axis = 0>(five, p) y = Expand(x, s) }""",
        [("axis 1", "input-data", "y")],
    ),
    "computed data": (
        """(float[n] x) => (float[?] y) { r = Relu(x) k = ArgMax(r) y = Slice(x, zero, k) }""",
        [("axis 0", "computed-data", "y")],
    ),
    "float": (
        """(float[n] x) => (float[?] y) { s = Shape(x) f = Cast<to = 1>(s) r = Sqrt(f)
        k = Cast<to = 7>(r) y = ConstantOfShape(k) }""",
        [("axis 0", "float", "y")],
    ),
    "custom operator": (
        "(float[n] x) => (float[?] y) { c = my.Op(x) y = Relu(c) }",
        [("the rank", "no-rule", "c")],
    ),
    "the shape of a custom operator": (
        "(float[n] x) => (float[?] y) { c = my.Op(x) s = Shape(c) y = ConstantOfShape(s) }",
        [("the rank", "no-rule", "c")],
    ),
    "unnamed": (
        "(float[?, 3] x) => (float[?, ?] y) { y = Transpose(x) }",
        [("axis 1", "unnamed-input", None)],
    ),
    "no shape": (
        "(float[] x) => (float[] y) { y = Relu(x) }",
        [("the rank", "untyped-input", None)],
    ),
    "squeeze": (
        "(float[n, 3] x) => (float[] y) { y = Squeeze(x) }",
        [("the rank", "squeeze", "y")],
    ),
    "branches": (BRANCHES.format("Concat<axis = 0>(x, x)"), [("axis 0", "branches", "y")]),
    "within a branch": (
        BRANCHES.format("Unique(x)"),
        [("axis 0", "branches", "y"), ("axis 0", "data-dependent", "t")],
    ),
    "loop": (LOOP, [("axis 0", "loop-carried", "y")]),
    "loop count": (
        LOOP.replace("y, z = Loop", "z, y = Loop")
        .replace("int64 m, ", "")
        .replace("(m,", "(five,"),
        [("axis 0", "loop-count", "z")],
    ),
    "function": (
        """(float[n] x) => (float[?] y) { a = my.F(x) y = my.G(a) }
        <domain: "my", opset_import: ["" : 17]> F (p) => (q) { u = Unique(p) q = Relu(u) }
        <domain: "my", opset_import: ["" : 17]> G (p) => (q) { q = Neg(p) }""",
        [("axis 0", "data-dependent", "u")],
    ),
    "sequence": (
        """(float[n] x, float[m] w, int64 i) => (float[?] y) { s = SequenceConstruct(x, w)
        y = SequenceAt(s, i) }""",
        [("axis 0", "sequence", "y")],
    ),
    "negative": (
        "(float[n, m] x) => (float[?, ?] y) { s = Shape(x) d = Sub(s, five) y = Reshape(x, d) }",
        [("axis 0", "maybe-negative", "y"), ("axis 1", "maybe-negative", "y")],
    ),
    "limit": (
        """(float[a] p, float[b] q, float[c] r, float[d] t) => (float[?] y) {
        j = Concat<axis = 0>(p, q, r, t) s = Shape(j) s2 = Mul(s, s) s4 = Mul(s2, s2)
        y = ConstantOfShape(s4) }""",
        [("axis 0", "too-complex", "y")],
    ),
    "no exact expression": (
        "(float[n] x) => (float[?] y) { s = Shape(x) p = Pow(s, s) y = ConstantOfShape(p) }",
        [("axis 0", "inexact", "y")],
    ),
    "inside a Scan": (
        """(float[3, n] x) => (float[?, ?] y) { y = Scan<num_scan_inputs = 1,
        body = b (float[?] e) => (float[?] u) { u = Unique(e) }>(x) }""",
        [("axis 1", "data-dependent", "u")],
    ),
    "through a Scan": (
        """(float[n] x) => (int64[?, ?] y) { p = NonZero(x) y = Scan<num_scan_inputs = 1,
        scan_output_axes = [-1], body = b (int64[?] e) => (int64[?] u) { u = Neg(e) }>(p) }""",
        [("axis 0", "data-dependent", "p")],
    ),
    "inside a SequenceMap": (
        """(float[n] x, int64 i) => (float[?] y) { s = SequenceConstruct(x, x)
        t = SequenceMap<body = b (float[?] e) => (float[?] u) { u = Unique(e) }>(s)
        y = SequenceAt(t, i) }""",
        [("axis 0", "sequence", "y"), ("axis 0", "data-dependent", "u")],
    ),
    "a shape of dynamic length": (
        "(int64[n] s) => (float[] y) { y = ConstantOfShape(s) }",
        [("the rank", "dynamic-rank", "y")],
    ),
}


@pytest.mark.parametrize("case", LOST)
def test_a_loss_is_traced_to_its_node(case):
    text, expected = LOST[case]
    explanation = explain(text, domains=["my"], **CONSTANTS)
    assert found(explanation.problems) == expected
    assert all(cause.reason in str(explanation) and cause.advice for cause in explanation.problems)


SCAN = "y = Scan<num_scan_inputs = 1, {} body = b (float[?] e) => (float[?] u) {{ u = Neg(e) }}>"


@pytest.mark.parametrize(
    ("shape", "nodes", "opset", "axes"),
    [
        ("5, 3", SCAN.format("") + "(x)", 17, [0, 1]),
        ("5, 3", SCAN.format("scan_input_axes = [-1],") + "(x)", 17, [1, 0]),
        ("2, 5, 3", SCAN.format("") + '("", x)', 8, [0, 1, 2]),
        (
            "5, 3",
            """s = SequenceConstruct(x, x) i = Constant<value_int = 0>()
            t = SequenceMap<body = b (float[?, ?] e) => (float[?, ?] u) { u = Transpose(e) }>(s)
            y = SequenceAt(t, i)""",
            17,
            [1, 0],
        ),
    ],
)
def test_numbers_are_followed_through_scans_and_sequences(shape, nodes, opset, axes):
    explanation = explain(f"(float[{shape}] x) => (float[] y) {{ {nodes} }}", opset=opset)
    assert [c.reason for c in explanation.causes] == [f"axis {i} of 'x', an input" for i in axes]


def test_sizes_that_only_the_file_knows():
    text = "(float[n] x) => (float[?, ?] y) <float[n, 7] t> { t = my.Op(x) y = Relu(t) }"
    assert found(explain(text, domains=["my"]).causes) == [
        ("axis 0", "declared", "t"),
        ("axis 1", "declared", "t"),
    ]


def test_an_empty_axis_in_a_conflict_is_no_unknown_one():
    explanation = explain("(float[2, 0] x, float[2, 3] z) => (float[] y) { y = Add(x, z) }")
    assert "axis 1 of 'x' is 0" in str(explanation)


def test_every_kind_has_words():
    from pathlib import Path

    table = (Path(__file__).parents[2] / "csrc/analysis/causes.def").read_text()
    assert set(table.split('"')[1::2]) == {*LOSSES, *ORIGINS}


def test_each_axis_names_the_input_that_decides_it():
    explanation = explain(
        """(float[1, 1] x, int64[1] a, int64[1] b) => (float[?, ?] y) {
        s = Concat<axis = 0>(b, a) y = Expand(x, s) }"""
    )
    assert [(c.axis, c.reason[-3:]) for c in explanation.causes] == [(0, "'b'"), (1, "'a'")]


def test_an_initializer_that_is_an_input_is_no_constant():
    explanation = explain("(int64[1] s) => (float[?] y) { y = ConstantOfShape(s) }", s=[3])
    assert found(explanation.causes) == [("axis 0", "overridable", "y")]


def test_an_unknown_element_type():
    explanation = explain(
        "(float[n] x) => (float[?] y) { c = my.Op(x) r = Relu(c) y = Neg(r) }", "r", domains=["my"]
    )
    assert (explanation.dtype, explanation.shape) == (None, None)
    assert [(c.subject, c.op) for c in explanation.causes] == [
        ("the element type", "my::Op"),
        ("the rank", "my::Op"),
    ]


def test_known_sizes_are_not_confused_with_equal_ones():
    explanation = explain(
        "(float[n, 4, 6, 6] x) => (float[?, ?, ?, ?] y) { c = Conv(x, w, b) y = Transpose(c) }",
        w=(4, 4, 3, 3),
        b=(4,),
    )
    assert (explanation.shape, explanation.problems) == ((4, 4, 4, "n"), ())
    assert [cause.reason for cause in explanation.causes] == [
        "axis 3 of 'x', an input, which is 6",
        "axis 2 of 'x', an input, which is 6",
        "axis 0 of 'w', a weight",
        "axis 0 of 'x', an input",
    ]


def test_a_conflict_shows_both_sides_and_the_frozen_axis():
    explanation = explain(
        """(float[n, 4] x, float[3, 4] z) => (float[?] y) { r = Reshape(x, frozen) t = Relu(r)
        sum = Add(t, z) y = Reshape(sum, flat) }""",
        frozen=[2, 4],
        flat=[12],
    )
    (conflict,) = explanation.problems
    assert (explanation.shape, conflict.kind, conflict.node) == ((12,), "conflict", "sum")
    assert [(s.value, s.axis, s.size, s.kind, s.node) for s in conflict.sides] == [
        ("t", 0, 2, "frozen", "r"),
        ("z", 0, 3, "input", None),
    ]
    assert "in place of the dynamic size n" in str(explanation)


def test_the_sides_of_a_product_and_of_a_type_conflict():
    product = explain("(float[2, 3] x) => (float[?, ?] y) { y = MatMul(x, w) }", w=(4, 5))
    assert [(s.value, s.axis, s.kind) for s in product.problems[0].sides] == [
        ("x", 1, "input"),
        ("w", 0, "weight"),
    ]
    mixed = explain(
        "(float[2] x) => (float[2] y) { h = Cast<to = 10>(x) n = Neg(h) y = Add(x, n) }"
    )
    assert [(s.size, s.node) for s in mixed.problems[0].sides] == [
        ("float32", None),
        ("float16", "h"),
    ]


@pytest.mark.parametrize(
    ("declared", "words"),
    [
        ("unk__12, 3", "says less"),
        ("n, 4", "contradicts"),
        ("7, 3", "contradicts"),
        ("n", "contradicts"),
    ],
)
def test_fix_does_what_the_note_on_a_declaration_promises(declared, words):
    with onnxfix.load(
        parse(f"(float[n, 3] x) => (float[{declared}] y) {{ y = Relu(x) }}")
    ) as model:
        before = model.explain("y")
        assert (before.declared, before.shape) == (f"float32[{declared}]", ("n", 3))
        assert words in before.note
        model.fix()
        assert model.explain("y").note is None


def test_a_long_chain_is_elided():
    steps = " ".join(f"v{i + 1} = Relu(v{i})" for i in range(5000))
    explanation = explain(
        f"(float[n] x) => (float[?] y) {{ v0 = Unique(x) {steps} y = Neg(v5000) }}"
    )
    assert len(explanation.causes[0].path) == 5002
    assert "Unique -> Relu -> Relu -> (4,996 more) -> Relu -> Relu -> Neg -> 'y'" in str(
        explanation
    )


@pytest.mark.parametrize("seed", range(10))
def test_axes_are_followed_through_random_layouts(seed):
    """Each axis is lost by a Compress of its own, and then shuffled in two ways."""
    rng = random.Random(seed)
    lines = [f"v{i + 1} = Compress<axis = {i}>(v{i}, c)" for i in range(3)]
    culprits, weights = ["v1", "v2", "v3"], {}
    for i in range(3, 12):
        order = weights[f"o{i}"] = rng.sample(range(3), 3)
        culprits = [culprits[axis] for axis in order]
        moved = f"v{i + 1} = Transpose<perm = {order}>(v{i})"
        rebuilt = f"s{i} = Shape(v{i}) g{i} = Gather(s{i}, o{i}) v{i + 1} = ConstantOfShape(g{i})"
        lines.append(rng.choice([moved, rebuilt]))
    text = f"(float[4, 4, 4] v0, bool[4] c) => (float[] v12) {{ {' '.join(lines)} }}"
    assert [cause.node for cause in explain(text, "v12", **weights).causes] == culprits


SCOPES = "['', 'layer1', 'layer1.0', 'layer1.0.conv1', 'conv2d_3']"


@pytest.mark.parametrize(
    ("name", "scopes", "module"),
    [
        ("/layer1/layer1.0/conv1/Conv", None, "layer1.0.conv1"),
        ("/net/layer.0/attention/self/Add_1", None, "net.layer.0.attention.self"),
        ("/a/a.0/a.0.1/Relu", None, "a.0.1"),
        ("/a/a.0_2/Relu", None, "a.0"),
        ("/block/relu_1/Relu", None, "block.relu"),
        ("/block/ln_1/Relu", None, "block.ln_1"),
        ("/up/Resize_1/Gather", None, "up"),
        ("/Relu", None, None),
        ("Relu_7", None, None),
        ("node_conv2d_3", SCOPES, "layer1.0.conv1"),
        ("node_relu", "['', 'relu']", None),
        ("node_relu", "['unclosed", None),
        ("node_relu", "['_empty_nn_module_stack_from_metadata_hook', 'relu']", None),
    ],
)
def test_the_module_of_a_node(name, scopes, module):
    model = parse("(float[n] x) => (float[n] y) { a = Relu(x) y = Relu(a) }")
    first, second = model.graph.node
    first.output[0] = second.input[0] = "/block/relu/Relu_output_0"
    second.name = name
    second.doc_string = "/home/me/net.py(12): forward"
    if scopes:
        second.metadata_props.append(
            onnx.StringStringEntryProto(key="pkg.torch.onnx.name_scopes", value=scopes)
        )
    explanation = onnxfix.load(model).explain(name)
    assert (explanation.value, explanation.module) == ("y", module)
    assert explanation.source == "/home/me/net.py:12"
