"""`onnxfix compare`, and the files that it writes."""

import json
import runpy
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

from graphs import parse

TEXT = """(float[n, 8] x) => (float[n, 8] y) {
    a = Relu(x) b = Mul(a, k) c = Mul(b, far) y = Sin(c) }"""


@pytest.fixture(autouse=True)
def _models(cli):
    for name, k in {"a": 1.0, "b": 1.0002, "nan": np.nan}.items():
        text = TEXT if name != "b" else TEXT.replace("a = ", "r = ").replace("(a,", "(r,")
        onnx.save(parse(text, k=k, far=100.0), f"{name}.onnx")


def test_text_and_status(cli):
    status, out, _ = cli("compare", "a.onnx", "b.onnx", "--input-shape", "x:3,8", "--seed", 1)
    assert status == 1
    assert "First break at Mul 'b'" in out
    assert "B's weight 'k' is 1.0002, not 1." in out
    assert cli("compare", "a.onnx", "b.onnx", "--atol", "0.5").status == 0
    assert cli("compare", "a.onnx", "b.onnx", "--input-range", "x:-2,-1").status == 0
    status, out, _ = cli("compare", "a.onnx", "--runtime", "onnxruntime:optimized")
    assert status == 0
    assert out.startswith("a.onnx on onnxruntime and a.onnx on onnxruntime:optimized match")


def test_json_is_strict(cli):
    out = cli("compare", "a.onnx", "nan.onnx", "--format", "json", "--html", "page.html").out
    document = json.loads(out, parse_constant=pytest.fail)
    first = document["first"]
    assert (first["name"], first["kind"], first["abs_error"]) == ("b", "break", None)
    assert first["problem"].startswith("is NaN")
    assert [row["differs"] for row in document["values"]] == [False, True, True, True]


def test_a_page_for_models_that_match_has_their_values(cli):
    assert cli("compare", "a.onnx", "a.onnx", "--html", "page.html").status == 0
    assert "Relu" in Path("page.html").read_text()


def test_the_command_in_a_reproduction_fails(cli, monkeypatch):
    for _ in range(2):
        assert cli("compare", "a.onnx", "b.onnx", "--repro", "bug").status == 1
    monkeypatch.chdir("bug")
    assert [len(onnx.load(f"{side}.onnx").graph.node) for side in "ab"] == [1, 1]
    assert not np.array_equal(np.load("expected.npz")["b"], np.load("actual.npz")["b"])
    command = shlex.split(Path("README.txt").read_text().splitlines()[-1])
    status, out, _ = cli(*command[1:])
    assert (status, "First break at Mul" in out) == (1, True)


def test_a_reproduction_overwrites_nothing_else(cli):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, err = cli("compare", "a.onnx", "b.onnx", "--repro", ".")
    assert (status, "exists already" in err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "nothing to compare"),
        ("missing.onnx", "missing.onnx"),
        ("b.onnx --rtol much", "takes a number"),
        ("b.onnx --memory nan", "memory must be"),
        ("b.onnx --input-range x:1", "NAME:LOW,HIGH"),
        ("b.onnx --html b.onnx", "would overwrite"),
        ("b.onnx --html no/page.html", "cannot write"),
        ("--runtime tvm --runtime tvm --runtime tvm", "two runtimes"),
    ],
)
def test_what_cannot_run(cli, words, complaint):
    status, _, err = cli("compare", "a.onnx", *words.split())
    assert (status, complaint in err) == (2, True)


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/compare.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "First break at LayerNormalization 'normal'" in out
    assert "The attribute epsilon is 0.01 in B, and 1e-05 in A." in out
    assert "actual.npz" in out
