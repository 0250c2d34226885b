import json
import runpy
from pathlib import Path

import pytest

from files import dense, write, write_external
from graphs import parse

ROOT = Path(__file__).parents[2]


def test_the_example_prints_what_the_manual_shows(capsys):
    runpy.run_path(str(ROOT / "examples/info.py"))
    table, _, last = capsys.readouterr().out.rstrip().rpartition("\n")
    assert f"$ onnxfix info classifier.onnx\n{table}\n```" in (ROOT / "docs/info.md").read_text()
    assert f"{8 * (16 * 32 * 32 * 27 + 160):,}" in last


def test_json(cli):
    path = write(dense(), Path("m.onnx"))
    status, out, _ = cli("info", path, "--format", "json", "--input-shape", "x:3,32")
    assert status == 0
    assert json.loads(out) == {
        "path": "m.onnx",
        "producer": None,
        "producer_version": None,
        "ir_version": 8,
        "opsets": {"ai.onnx": 17},
        "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 32]}],
        "outputs": [{"name": "y", "dtype": "float32", "shape": ["n", 32]}],
        "nodes": 5,
        "operators": {"MatMul": 2, "Identity": 1, "Relu": 1, "Transpose": 1},
        "parameters": 2048,
        "weights": {"float32": {"parameters": 2048, "bytes": 8192}},
        "file_bytes": path.stat().st_size,
        "external_bytes": 0,
        "macs": 6144,
        "macs_by_operator": {"MatMul": 6144},
        "macs_formula": None,
        "assumed_sizes": {},
        "uncounted": [],
    }


def test_names_cannot_break_json(cli):
    model = parse("(float[2] x) => (float[2] y) { y = Magic(x) }")
    model.graph.node[0].op_type = model.graph.node[0].name = '"\\\x1b\n猫XX'
    Path("m.onnx").write_bytes(model.SerializeToString().replace(b"XX", b"\xff!"))
    info, name = json.loads(cli("info", "m.onnx", "--format=json").out), '"\\\x1b\n猫\ufffd!'
    assert (info["operators"], info["uncounted"][0]["node"]) == ({name: 1}, name)


def test_external_data_is_part_of_the_size(cli):
    assert ", and 8.19 kB of external data" in cli("info", write_external(dense(), Path("m"))).out


def test_uncounted_nodes_are_grouped_and_the_figure_is_a_lower_bound(cli):
    nodes = " ".join(f"v{i} = Magic(x)" for i in range(5))
    out = cli("info", write(parse(f"(float x) => (float v0) {{ {nodes} }}"), Path("m"))).out
    assert "MACs        at least 0\n" in out
    assert "  Magic 'v0', 'v1', 'v2' and 2 others: the cost of this operator is not known" in out


def test_an_invalid_graph(cli):
    status, out, _ = cli("info", write(parse("(float x) => (float y) { y = Relu(z) }"), Path("m")))
    assert status == 0
    assert "MACs        unknown\n" in out
    assert "  the graph is invalid: node 'y' (Relu) reads 'z'" in out


@pytest.mark.parametrize(
    ("rows", "shown"), [(488, "999,424 (999 k)"), (489, "1,001,472 (1 M)"), (2**62, "(over 999 E)")]
)
def test_large_figures_are_rounded_too(rows, shown, cli):
    assert shown in cli("info", write(dense(), Path("m")), f"--input-shape=x:{rows},32").out


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--format=xml", "xml"),
        ("--input-shape=x", "NAME:DIMS"),
        ("--input-shape=x:1", "has 2 dimensions"),
        ("--input-shape=x:1,7", "cannot run"),
    ],
)
def test_bad_options(option, cause, cli):
    status, out, err = cli("info", write(dense(), Path("m")), option)
    assert (status, out) == (2, "")
    assert cause in err
