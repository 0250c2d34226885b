"""Naming a target, and describing one in a file."""

import json
import re

import pytest

import onnxfix
from graphs import parse
from onnxfix import _core
from onnxfix.cli import main
from target_support import limit, obstacles, target_file, verdicts

WARP = parse(
    "(float[1, 2, 5, 5] x, float[1, 3, 4, 2] g) => (float[1, 2, 3, 4] y) { y = GridSample(x, g) }",
    16,
)
PLUGIN = parse("(float[2] x) => (float[2] y) { y = acme.Glow <size = 3> (x) }", 13, ["acme"])


def findings(target, model=WARP):
    with onnxfix.load(model) as loaded:
        return loaded.check(target)


def test_a_finding_names_the_release_and_the_first_that_works():
    [finding] = obstacles(WARP, "tensorrt:8.4")
    assert (finding.code, finding.op, finding.fixable) == ("target-refuses", "GridSample", True)
    assert re.fullmatch("tensorrt:8.4 refuses it: .*; it works from tensorrt 8.5", finding.message)


@pytest.mark.parametrize("name", ["TensorRT:8.4", " tensorrt:8.4.3.1 ", "tensorrt:8.4.1.post1"])
def test_other_spellings_of_a_known_release(name):
    assert findings(name) == findings("tensorrt:8.4")


def test_an_unknown_version_takes_the_nearest_older_one_and_says_so():
    [note] = [f for f in findings("tensorrt:8.3") if f.code == "target-version"]
    assert note.severity == "note"
    assert re.search("tensorrt 8.3, .* 8.2$", note.message)
    assert obstacles(WARP, "tensorrt:8.3") == obstacles(WARP, "tensorrt:8.2")


def test_a_series_starts_at_its_oldest_known_release():
    assert obstacles(WARP, "tensorrt:7") == obstacles(WARP, "tensorrt:7.2")
    assert findings("tensorrt:7")[0].message.endswith("the oldest known release, 7.2")


@pytest.mark.parametrize("runtime", _core.list_runtimes(), ids=lambda runtime: runtime["name"])
def test_the_bare_name_is_the_newest_release(runtime):
    versions = [release[0] for release in runtime["releases"]]
    assert versions == sorted(versions, key=lambda text: [int(part) for part in text.split(".")])
    [finding] = [f for f in obstacles(PLUGIN, runtime["name"]) if f.op]
    assert finding.message.startswith(f"{runtime['name']}:{versions[-1]} refuses")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("trt", "unknown target 'trt'; choose from tensorrt, "),
        ("", "unknown target"),
        ("tensorrt:5", "older than the oldest"),
        ("tensorrt:latest", "no version"),
        ("tensorrt:", "no version"),
        ("tensorrt:99999999999999999999", "no version"),
        ("tensorrt@orin", "takes no chip"),
        ("rknn@z80", "chip"),
        ("absent.toml", "absent.toml: cannot read it"),
        (8.5, "a target is a name or the path"),
    ],
)
def test_bad_names(name, complaint):
    with pytest.raises(onnxfix.OptionError, match=complaint):
        findings(name)


def test_a_plugin_is_declared_on_top_of_a_runtime():
    assert "declare that in a target file" in obstacles(PLUGIN, "tensorrt")[0].message
    assert obstacles(PLUGIN, target_file(base="tensorrt", plugins=["acme::Glow"])) == []
    assert obstacles(PLUGIN, target_file(plugins=["*::Glow"])) == []
    assert obstacles(PLUGIN, target_file(plugins=["other::Glow"]))
    assert obstacles(WARP, target_file(base="tensorrt:8.4", plugins=["GridSample"])) == []


def test_a_plugin_may_have_limits():
    target = target_file(limit("acme::Glow", "size > 2", "wrong"), plugins=["acme::Glow"])
    assert verdicts(PLUGIN, target) == ["wrong-result acme::Glow"]


def test_a_limit_on_the_interface():
    found = obstacles(WARP, target_file(limit("input", "shape(in0)[-1] == 2")))
    assert [(f.node, "the input 'g'" in f.message) for f in found] == [(None, True)]


TEXT = """# Our board
unsupported = "Erf"

[[limits]]
operators = ["GridSample"]
effect = "cpu"
message = "zu größe Gitter"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_editors_write_it(tmp_path, encoding, newline):
    path = tmp_path / "My Board.TOML"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    for target in path, str(path):
        assert obstacles(WARP, target)[0].message == "My Board runs it on the CPU: zu größe Gitter"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("plugin = []", "unknown key 'plugin'; did you mean 'plugins'"),
        ("base = 'toaster'", "unknown target 'toaster'"),
        ("# to do", "it is empty"),
        ("base = 8", "must be text in quotes"),
        ("base = tensorrt", "not valid TOML"),
        ("opsets = [13, 11]", "highest opset must be from 13"),
        ("opsets = '11'", "one number or"),
        ("opsets = true", "one number or"),
        ("ir_version = 1", "from 3"),
        ("ir_version = '7'", "whole number"),
        ("operators = []", "is empty"),
        ("operators = ['Add, Mul']", "not one name"),
        ("operators = [1]", "list of names"),
        ("unsupported = ['gridsample']", "did you mean 'GridSample'"),
        ("unsupported = ['Glow']", "unknown operator 'Glow'"),
        ('name = "a\\u0000"', "NUL"),
        ("[limits]", r"under a heading \[\[limits"),
        ("[[limits]]\nwhen = 'true'", "limit 1: 'operators' must name"),
        ("[[limits]]\noperators = 'Add'\neffect = 'refuse'", "did you mean 'refused'"),
        ("[[limits]]\noperators = 'Add'\nplugins = []", "belongs above"),
        ("[[limits]]\noperators = 'Add'\nwhen = ''", "'when' is empty"),
        ("[[limits]]\noperators = 'Add'\nwhen = 'axis'", "no operand, type or attribute of Add"),
        ("name = 'é'".encode("latin-1"), "not UTF-8"),
        ("#" * 2**21, "at most 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, text, complaint):
    path = tmp_path / "board.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(onnxfix.OptionError, match=complaint) as caught:
        findings(path)
    assert str(caught.value).startswith(f"{path}: ")


def test_the_commands(tmp_path, capsys):
    path = tmp_path / "warp.onnx"
    path.write_bytes(WARP.SerializeToString())
    assert main(["check", "--target", "tensorrt:8.2", "--format", "json", str(path)]) == 1
    assert "target-refuses" in [row["code"] for row in json.loads(capsys.readouterr().out)]
    assert main(["fix", "--target=tensorrt:8.2", "--validate", str(path)]) == 0
    assert main(["check", "--target", "tensorrt:8.2", str(path)]) == 0


@pytest.mark.parametrize("command", ["check", "fix"])
@pytest.mark.parametrize("flags", [["--target=toaster"], ["--target=tvm", "--target=rkn"]])
def test_a_bad_target_is_one_complaint(command, flags, capsys):
    assert main([command, *flags, "a.onnx", "b.onnx"]) == 2
    assert len(capsys.readouterr().err.strip().splitlines()) == 1
