import json
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper

import onnxfix
from files import dense, names, snapshot, write, write_external
from graphs import assert_close, parse, random_inputs, run
from onnxfix.cli._arguments import COMMANDS

ESCAPE = "a\x1b]0;title\x07\n\x9b2J\u202eb"


def write_faulty(name="faulty.onnx", node_name="act"):
    """A warning and a note, neither of them fixable."""
    model = parse("(float[2] x) => (float[2] y) { y = HardSwish(x) }", opset=13)
    model.graph.node[0].name = node_name
    model.graph.node.add(op_type="NonZero", input=["x"], output=["z"])
    model.graph.output.append(helper.make_tensor_value_info("z", TensorProto.INT64, [1, None]))
    return write(model, Path(name))


@pytest.fixture
def model(cli):
    return write(dense(), Path("m.onnx"))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "name a command"),
        ("chekc m.onnx", "did you mean 'check'?"),
        ("--verbose", "unknown option '--verbose'"),
        ("check", "check needs a file"),
        ("info m.onnx m.onnx", "info takes one file"),
        ("check m.onnx --format yaml", "choose from text, json"),
        ("check m.onnx --ignore unknown-shapes", "did you mean 'unknown-shape'?"),
        ("fix m.onnx --dryrun", "did you mean '--dry-run'?"),
        ("fix m.onnx --dry-run=no", "takes no value"),
        ("fix m.onnx -o", "-o needs a value"),
        ("fix m.onnx -o --dry-run", "-o needs a value"),
        ("fix m.onnx m.onnx -o out.onnx", "-o takes one file"),
        ("fix m.onnx --opset new", "--opset takes a number"),
        ("fix m.onnx m.onnx --opset 99", "the opset must be from"),
        ("fix m.onnx --grid-sample mine", "unknown GridSample spelling"),
        ("fix m.onnx --input-shape 1,32", "NAME:DIMS"),
        ("fix m.onnx --input-shape x:1,32 --input-shape x:2,32", "twice"),
        ("fix m.onnx --input-shape z:1", "m.onnx: there is no input 'z'"),
    ],
)
def test_a_wrong_command_line_is_one_line_and_changes_nothing(
    line, complaint, cli, model, tmp_path
):
    before = snapshot(tmp_path)
    status, out, err = cli(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err
    assert snapshot(tmp_path) == before


def test_help_and_version(cli):
    assert cli("--version") == (0, f"onnxfix {onnxfix.__version__}\n", "")
    docs = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    for name, command in COMMANDS.items():
        assert f"\n  {name} " in cli("-h").out
        status, out, _ = cli(name, "--help")
        assert status == 0
        for option in command.options:
            assert option.flags[-1] in out
            assert option.flags[-1] in docs


def test_check(cli, model):
    assert cli("check", model) == (0, "m.onnx: ok\n", "")
    status, out, err = cli("check", write_faulty())
    assert (status, err) == (1, "")
    assert out.startswith("faulty.onnx: warning[unknown-operator]: node 'act' (HardSwish): ")
    assert out.endswith("\nfaulty.onnx: 1 warning, 1 note\n")


@pytest.mark.parametrize(
    ("options", "codes", "status"),
    [
        ("", ["unknown-operator", "unknown-shape"], 1),
        ("--ignore unknown-operator", ["unknown-shape"], 0),
        ("--select=unknown-operator", ["unknown-operator"], 1),
        ("--select unknown-shape --select type-conflict", ["unknown-shape"], 0),
        ("--select unknown-shape,unknown-operator --ignore unknown-shape", ["unknown-operator"], 1),
        ("--select type-conflict", [], 0),
    ],
)
def test_select_and_ignore(options, codes, status, cli):
    result = cli("check", "--format", "json", *options.split(), write_faulty())
    assert [row["code"] for row in json.loads(result.out)] == codes
    assert result.status == status


def test_json_is_one_array_whatever_becomes_of_the_files(cli, model):
    status, out, err = cli("check", "--format=json", "gone.onnx", write_faulty(), model)
    assert (status, err) == (2, "onnxfix: cannot read gone.onnx: No such file or directory\n")
    assert json.loads(out)[0] == {
        "path": "faulty.onnx",
        "code": "unknown-operator",
        "severity": "warning",
        "message": "it is not in opset 13; it first appears in opset 14",
        "node": "act",
        "op": "HardSwish",
        "source": None,
        "fixable": False,
    }


@pytest.mark.parametrize("command", ["check", "fix"])
def test_a_bad_file_does_not_stop_the_rest(command, cli, model):
    Path("cut.onnx").write_bytes(model.read_bytes()[:500])
    status, out, err = cli(command, "cut.onnx", model)
    assert (status, err.count("\n")) == (2, 1)
    assert err.startswith("onnxfix: cannot read cut.onnx: it is truncated")
    assert out.startswith("m.onnx: ")


@pytest.mark.parametrize("command", ["check", "fix", "info"])
def test_names_cannot_reach_the_terminal(command, cli):
    model = parse("(float[2] x) => (float[2] y) { y = Magic(x) }")
    model.producer_name = model.graph.node[0].name = model.graph.node[0].op_type = ESCAPE
    _, out, err = cli(command, write(model, Path(ESCAPE)))
    assert r"a\x1b]0;title\x07\n\x9b2J\u202eb" in out
    assert (out + err + cli(command, ESCAPE + "?").err).replace("\n", "").isprintable()


def test_names_cannot_break_json(cli):
    path = write_faulty(node_name=ESCAPE + '"\\\x7f猫XX')
    path.write_bytes(path.read_bytes().replace(b"XX", b"\xff!"))
    assert (
        json.loads(cli("check", "--format", "json", path).out)[0]["node"]
        == ESCAPE + '"\\\x7f猫\ufffd!'
    )


def test_fix_in_place_and_then_again(cli, model, tmp_path):
    status, out, err = cli("fix", model)
    assert (status, err) == (0, "")
    rows = [line.split() for line in out.splitlines()]
    assert rows[:2] == [["m.onnx:", "fixed"], ["operator", "before", "after"]]
    assert ["Transpose", "1", "0"] in rows
    assert ["all", "nodes", "5", "3"] in rows
    feeds = random_inputs(dense())
    assert_close(run(onnx.load(model), feeds), run(dense(), feeds))
    before = snapshot(tmp_path)
    assert cli("fix", model) == (0, "m.onnx: unchanged\n", "")
    assert cli("fix", model, "-o", "./m.onnx") == (0, "m.onnx: unchanged\n", "")
    assert snapshot(tmp_path) == before
    assert cli("fix", model, "-o", "copy.onnx").out == "m.onnx: unchanged, written to copy.onnx\n"
    assert Path("copy.onnx").read_bytes() == model.read_bytes()


def test_dry_run(cli, model, tmp_path):
    before = snapshot(tmp_path)
    for output in ([], ["-o", "out.onnx"]):
        assert cli("fix", model, "--dry-run", *output).out.startswith("m.onnx: would change\n")
    assert snapshot(tmp_path) == before


def test_the_options_of_fix_reach_the_core(cli):
    text = """(float[n, 1, 4, 4] x, float[n, 2, 2, 2] g) => (float[n, 1, 2, 2] y) {
        unused = Sin(x)
        y = GridSample(x, g)
    }"""
    source = parse(text, opset=16)
    source.graph.input[0].name = source.graph.node[0].input[0] = "x:0"
    source.graph.node[1].input[0] = "x:0"
    write(source, Path("-m.onnx"))
    line = "--opset 13 --grid-sample mmdeploy --input-shape x:0:5,1,4,4 --no-simplify -o out.onnx"
    assert cli("fix", *line.split(), "--", "-m.onnx").status == 0
    fixed = onnxfix.load("out.onnx")
    assert (fixed.opset, fixed.outputs[0].shape) == (13, (5, 1, 2, 2))
    assert [node.domain for node in onnx.load("out.onnx").graph.node] == ["", "mmdeploy"]


def test_fix_reports_what_remains(cli):
    status, out, _ = cli("fix", write_faulty(), "-o", "out.onnx")
    assert status == 1
    assert "\nout.onnx: warning[unknown-operator]" in out


def test_fix_tells_of_a_new_data_file(cli, tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx")
    assert "new data file: out.onnx.data" in cli("fix", path, "-o", "out.onnx").out
    assert "data file" not in cli("fix", path, "--validate").out
    assert names(tmp_path) == ["m.onnx", "out.onnx", "out.onnx.data", "weights.bin"]


def test_a_link_needs_an_output(cli, model):
    Path("link.onnx").symlink_to(model)
    status, out, err = cli("fix", "link.onnx")
    assert (status, out) == (2, "")
    assert "symbolic link" in err
    assert onnx.load(model) == dense()
