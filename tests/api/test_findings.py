"""Each code fires on a model with the fault, and not on its sound twin."""

import re
from pathlib import Path

import onnx
import pytest

import onnxfix
from files import point_at
from graphs import node_cases, parse
from onnxfix import _core


def unary(body, inputs="float[2, 3] x", y="float[?, ?]", **options):
    return parse(f"({inputs}) => ({y} y) {{ {body} }}", **options)


def changed(model, pick, **fields):
    for name, value in fields.items():
        setattr(pick(model), name, value)
    return model


def calling(outputs):
    text = f"""(float[2] x) => (float[2] y) {{ y = my.F(x) }}
        <domain: "my", opset_import: ["" : 17]> F (p) => ({outputs}) {{ q = Neg(p) }}"""
    return parse(text, domains=["my"])


def cut_short(model):
    model.graph.initializer[0].raw_data = model.graph.initializer[0].raw_data[:-4]
    return model


def described(text):
    model = unary("y = Neg(x)")
    model.graph.doc_string = text
    return model


def upsampling(declared):
    return parse(
        f"""(float[n, 1, 2, 2] x) => (float[n, 1, 4, 4] y) {declared} {{
            r = Resize(x, "", scales)
            y = Relu(r)
        }}""",
        scales=[1.0, 1, 2, 2],
    )


# code: severity, the node, words of the message, the faulty model, its twin
CASES = {
    "invalid-model": (
        "warning",
        None,
        "no name",
        changed(unary("y = Neg(x)"), lambda model: model.graph, name=""),
        unary("y = Neg(x)"),
    ),
    "missing-opset": (
        "error",
        "y",
        "'com.microsoft'",
        unary("y = com.microsoft.Gelu(x)"),
        unary("y = com.microsoft.Gelu(x)", domains=["com.microsoft"]),
    ),
    "invalid-function": ("error", None, "'q' is listed twice", calling("q, q"), calling("q")),
    "invalid-tensor": (
        "error",
        None,
        "'w' has no element type",
        changed(unary("y = Add(x, w)", w=(3,)), lambda m: m.graph.initializer[0], data_type=0),
        unary("y = Add(x, w)", w=(3,)),
    ),
    "missing-type": (
        "warning",
        None,
        "'y' has no shape",
        unary("y = Neg(x)", y="float[]"),
        unary("y = Neg(x)"),
    ),
    "wrong-declaration": (
        "warning",
        "y",
        "is float32[2, 4], but it is float32[2, 3]",
        unary("y = Neg(x)", y="float[2, 4]"),
        unary("y = Neg(x)", y="float[2, 3]"),
    ),
    "invalid-graph": ("error", "y", "'ghost'", unary("y = Add(x, ghost)"), unary("y = Add(x, x)")),
    "invalid-node": (
        "error",
        "y",
        "axes",
        unary("y = Unsqueeze<axes = [0]>(x, a)", opset=13, a=[0]),
        unary("y = Unsqueeze<axes = [0]>(x)", y="float[1, 2, 3]", opset=11),
    ),
    "type-conflict": (
        "error",
        "y",
        "int64",
        unary("y = Add(x, w)", w=[1]),
        unary("y = Add(x, w)", w=[1.0]),
    ),
    "shape-conflict": (
        "error",
        "y",
        "[2, 3]",
        unary("y = Add(x, w)", w=(4,)),
        unary("y = Add(x, w)", w=(3,)),
    ),
    "unknown-operator": (
        "warning",
        "y",
        "first appears in opset 14",
        unary("y = HardSwish(x)", opset=13),
        unary("y = HardSwish(x)", opset=14),
    ),
    "unreadable-tensor": (
        "error",
        None,
        "'w'",
        cut_short(unary("y = Add(x, w)", w=(3,))),
        unary("y = Add(x, w)", w=(3,)),
    ),
    "unsorted-nodes": (
        "error",
        "a",
        "comes after",
        unary("y = Sin(a) a = Cos(x)"),
        unary("a = Cos(x) y = Sin(a)"),
    ),
    "resize-without-shape": (
        "warning",
        "r",
        "[n, 1, 4, 4]",
        upsampling(""),
        upsampling("<float[n, 1, 4, 4] r>"),
    ),
    "lossy-index": (
        "warning",
        "y",
        "--input x:int32",
        unary("i = Cast<to = 7>(x) y = Gather(w, i)", "float16[2] x", "float[2]", w=(2050,)),
        unary("i = Cast<to = 7>(x) y = Gather(w, i)", "float16[2] x", "float[2]", w=(2049,)),
    ),
    "frozen-axis": (
        "warning",
        "y",
        "only the size 2",
        unary("y = Reshape(x, s)", "float[n, 3] x", "float[?]", s=[6]),
        unary("y = Reshape(x, s)", "float[n, 3] x", "float[?]", s=[-1]),
    ),
    "training-mode": (
        "warning",
        "y",
        "at random",
        unary('y = Dropout(x, "", mode)', mode=True),
        unary('y = Dropout(x, "", mode)', mode=False),
    ),
    "non-finite-weight": (
        "warning",
        None,
        "1 NaN",
        unary("y = Add(x, w)", w=[1.0, 2, float("nan")]),
        unary("y = Add(x, w)", w=[1.0, 2, 3]),
    ),
    "local-path": (
        "warning",
        None,
        "'/home/me/net.pb'",
        described("converted from /home/me/net.pb"),
        described("converted from net.pb"),
    ),
    "unused-weight": (
        "warning",
        None,
        "'w'",
        unary("y = Neg(x)", w=(3, 100)),
        unary("y = MatMul(x, w)", w=(3, 100)),
    ),
    "unused-input": (
        "note",
        None,
        "'z'",
        unary("y = Neg(x)", "float[3] x, float[3] z", "float[3]"),
        unary("y = Add(x, z)", "float[3] x, float[3] z", "float[3]"),
    ),
    "unknown-shape": (
        "note",
        "a",
        "depends on data",
        unary("a = NonZero(x) y = Cast<to = 1>(a)"),
        unary("a = Shape(x) y = Cast<to = 1>(a)", y="float[2]"),
    ),
}


def test_every_code_has_a_case_and_a_section_in_the_docs():
    docs = (Path(__file__).parents[2] / "docs" / "findings.md").read_text()
    # tests/targets and tests/cli have the cases of these.
    kinds = "refuses", "wrong-result", "cpu-fallback", "risk", "opset", "version"
    codes = sorted([*CASES, "wrong-opset", "lfs-pointer", *(f"target-{kind}" for kind in kinds)])
    assert sorted(_core.finding_codes()) == codes
    assert sorted(re.findall(r"(?m)^### `(.*)`", docs)) == codes


@pytest.mark.parametrize("code", CASES)
def test_fires_on_the_fault_alone(code):
    severity, node, words, faulty, twin = CASES[code]
    [finding] = onnxfix.load(faulty).check(extra=[code])
    assert (finding.code, finding.severity, finding.node) == (code, severity, node)
    assert words in finding.message
    assert onnxfix.load(twin).check(extra=[code]) == []


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("code", [code for code in CASES if code != "invalid-graph"])
def test_fix_cures_exactly_the_fixable(code, simplify):
    model = onnxfix.load(CASES[code][3])
    [finding] = model.check(extra=[code])
    expected = [] if finding.fixable else [finding]
    usual = [] if code in _core.optional_codes() else expected
    assert model.fix(simplify=simplify).findings == usual
    assert onnxfix.load(model.to_bytes()).check(extra=[code]) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Sin(y) y = Cos(a)", "depends on its own output"),
        ("y = Sin(x) y = Cos(x)", "defined twice"),
        ("a = Sin(x)", "nothing defines the output 'y'"),
    ],
)
def test_kinds_of_invalid_graph(body, words):
    model = onnxfix.load(unary(body))
    [finding] = [f for f in model.check() if f.code != "unused-input"]
    assert finding.code == "invalid-graph"
    assert words in finding.message
    with pytest.raises(onnxfix.InvalidGraphError, match=words):
        model.fix()


def test_a_conflict_in_a_branch_is_only_a_note():
    body = """y = If(c) <then_branch = t () => (float[] u) { u = Add(x, w) },
                         else_branch = e () => (float[] v) { v = Neg(x) }>"""
    findings = onnxfix.load(unary(body, "float[2, 3] x, bool c", w=(4,))).check()
    assert [(f.node, f.severity) for f in findings if f.code == "shape-conflict"] == [("u", "note")]


def test_a_custom_operator_is_no_fault():
    [finding] = onnxfix.load(unary("a = my.Magic(x) y = Relu(a)", domains=["my"])).check()
    assert (finding.code, finding.op) == ("unknown-shape", "my::Magic")
    assert "no shape rule" in finding.message


def test_an_unreadable_constant_node():
    model = unary("k = Constant<value = float[3] {1, 2, 3}>() y = Add(x, k)")
    del model.graph.node[0].attribute[0].t.float_data[-1]
    [finding] = onnxfix.load(model).check()
    assert (finding.code, finding.node) == ("unreadable-tensor", "k")


def test_missing_data_of_a_custom_operators_attribute():
    model = unary("y = my.Magic<table = float[0] {}>(x)", domains=["my"])
    point_at(model.graph.node[0].attribute[0].t, location="gone")
    [finding] = [f for f in onnxfix.load(model).check() if f.severity == "error"]
    assert (finding.code, finding.node) == ("unreadable-tensor", "y")
    assert "'table'" in finding.message


def test_a_static_resize_needs_constant_sizes():
    model = upsampling("<float[n, 1, 4, 4] r>")
    for info in (*model.graph.input, *model.graph.value_info, *model.graph.output):
        info.type.tensor_type.shape.dim[0].dim_value = 1
    [finding] = onnxfix.load(model).check()
    assert (finding.code, finding.fixable) == ("resize-without-shape", True)


def test_the_text_of_a_finding_names_the_users_line():
    model = unary("y = HardSwish(x)", opset=13)
    model.graph.node[0].name = "act"
    model.graph.node[0].doc_string = "torch/nn/functional.py(9): f\nnet.py(12): forward\n"
    assert str(onnxfix.load(model).check()[0]) == (
        "warning[unknown-operator]: node 'act' (HardSwish): it is not in opset 13;"
        " it first appears in opset 14 (from net.py:12)"
    )


def test_no_error_on_valid_models():
    models = {name: case.model for name, case in node_cases().items()}
    models.update((str(path), path) for path in Path(onnx.__file__).parent.rglob("*.onnx"))
    errors = [
        f"{name}: {finding}"
        for name, model in models.items()
        for finding in onnxfix.load(model).check()
        if finding.severity == "error"
    ]
    assert errors == []


def test_a_lost_size_is_noted_only_where_it_was_lost():
    text = """(float[n] x) => (float[a, b] y) {
        found = NonZero(x) shape = Shape(found) y = ConstantOfShape(shape) }"""
    assert [(f.code, f.op) for f in onnxfix.load(parse(text)).check()] == [
        ("unknown-shape", "NonZero")
    ]
