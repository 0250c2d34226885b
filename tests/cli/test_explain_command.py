import runpy
from pathlib import Path

import onnx
import pytest

import onnxfix
from graphs import parse
from onnxfix import _core

ROOT = Path(__file__).parents[2]


def test_the_page_of_findings_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "generate_findings.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run `make generate`"
    assert "| [`unsorted-nodes`](#unsorted-nodes) | error | yes |" in tool["page"]()


def test_every_code_is_explained(cli):
    for code in _core.finding_codes():
        heading, body, _ = onnxfix.explain(code).split("\n\n")
        assert heading.startswith(code)
        assert len(body) > 60
        assert "](" not in body
    assert cli("explain", "error[shape-conflict]:") == (
        0,
        onnxfix.explain("shape-conflict") + "\n",
        "",
    )


def test_mistyped_names_get_suggestions(cli):
    onnx.save(parse("(float[n] x) => (float[n] logits) { logits = Relu(x) }"), "m.onnx")
    for words, hint in [
        (["unknwon-shape"], "did you mean 'unknown-shape'?"),
        (["m.onnx", "logit"], "did you mean 'logits'?"),
        (["missing.onnx"], "missing.onnx"),
    ]:
        status, out, err = cli("explain", *words)
        assert (status, out) == (2, "")
        assert hint in err
    with pytest.raises(onnxfix.OptionError, match="name of a value"):
        onnxfix.load("m.onnx").explain(3)
    assert "every shape follows from the inputs" in cli("explain", "m.onnx").out


def test_a_file_alone_explains_outputs_and_other_findings_once(cli):
    model = parse(
        """(float[n] x) => (float[?] a, float[?] b, float c, float[n] fine) { u = Unique(x)
        a = Relu(u) b = Neg(u) p = NonZero(x) f = Cast<to = 1>(p) c = ReduceSum<keepdims = 0>(f)
        fine = Relu(x) }"""
    )
    model.graph.node[0].name = "evil\x1b[2J\n{name}"
    onnx.save(model, "m.onnx")
    status, out, _ = cli("explain", "m.onnx")
    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if line[:1] == "'"] == [
        "'a'",
        "'b'",
        "'p'",
    ]
    assert out.count("distinct elements") == out.count("as above") == out.count("help:") == 1
    assert "evil\\x1b[2J\\n{name}" in out


def test_a_file_with_many_outputs_explains_the_first_that_need_it(cli):
    outputs = ", ".join(f"float[n] fine{i}, float[?] v{i + 1}" for i in range(25))
    nodes = " ".join(f"fine{i} = Neg(x) v{i + 1} = Relu(v{i})" for i in range(25))
    onnx.save(parse(f"(float[n] x, float[?] v0) => ({outputs}) {{ {nodes} }}"), "m.onnx")
    out = cli("explain", "m.onnx").out
    explained = [line.split()[0] for line in out.splitlines() if line[:1] == "'"]
    assert explained == [f"'v{i + 1}'" for i in range(10)]
    assert "not shown: 15 more outputs" in out


def test_a_file_alone_explains_a_conflict_that_its_outputs_hide(cli):
    text = "(float[2] x, float[3] z) => (float[6] y) { a = Add(x, z) y = Reshape(a, six) }"
    onnx.save(parse(text, six=[6]), "m.onnx")
    assert "conflict at node 'a' (Add)" in cli("explain", "m.onnx").out


def test_the_example(capsys):
    runpy.run_path(str(ROOT / "examples" / "explain.py"))
    out = capsys.readouterr().out
    assert "lost at node '/filter/NonZero' (NonZero) in module filter" in out
    assert "axis 0 of 'weight' is 4, in a weight" in out
    assert "shape-conflict (error or warning)" in out
