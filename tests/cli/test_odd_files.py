"""Every command refuses a false model in the same words, and takes a true one under any name."""

import json
import os
from pathlib import Path

import onnx
import pytest

from files import (
    LFS_POINTER,
    child_environment,
    dense,
    hugging_face_cache,
    linux_only,
    point_at,
    python,
    snapshot,
    write,
    write_external,
)

# The model comes last, after "--".
COMMANDS = [
    "check",
    "fix -o out.onnx",
    "fix --validate --dry-run",
    "info",
    "explain",
    "cut -o out.onnx --outputs p",
    "retype -o out.onnx --input x:float64",
    "compare --runtime onnxruntime:optimized",
]
NAMES = ["my models/重み नमूना.ONNX", "-m.onnx", "no extension", "100% {a} 'b'.onnx"]
NOT_UTF8 = os.fsdecode(b"caf\xe9/m\xff.onnx")


def run_all(cli, path):
    for command in COMMANDS:
        status, out, err = cli(*command.split(), "--", path)
        assert (command, status, err) == (command, 0, "")
        assert out
        if "-o" in command.split():
            onnx.checker.check_model("out.onnx")


@pytest.mark.parametrize("name", [*NAMES, pytest.param(NOT_UTF8, marks=linux_only, id="latin-1")])
def test_any_path(name, cli):
    write_external(dense(), Path("first/m.onnx"), "重み 1.BIN")
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    Path("first/m.onnx").rename(path)
    Path("first/重み 1.BIN").rename(path.with_name("重み 1.BIN"))
    run_all(cli, name)
    assert cli("fix", "--", name).status == 0
    assert cli("fix", f"--output={name}2", "--", name).status == 0
    assert cli("compare", "--", name, f"{name}2").status == 0


@pytest.mark.parametrize("name", ["入力 0:/a", "-x"])
def test_any_name(name, cli):
    model = dense()
    model.graph.input[0].name = model.graph.node[1].input[0] = name
    write(model, Path("m.onnx"))
    for words in (
        ["fix", "-o", "out.onnx", "--validate", "--input-shape", f"{name}:2,32"],
        ["cut", "-o", "out.onnx", "--inputs", name, "--outputs", "p"],
        ["retype", "-o", "out.onnx", "--input", f"{name}:float64"],
        ["explain", "--", name],
    ):
        assert cli(words[0], "m.onnx", *words[1:])[::2] == (0, "")
        assert onnx.load("out.onnx").graph.input[0].name == name


def test_names_that_are_not_utf8(cli):
    model = dense()
    model.graph.input[0].name = model.graph.node[1].input[0] = "xQQ"
    model.graph.node[2].output[0] = model.graph.node[3].input[0] = "qQQ"
    model.graph.node[3].output[0] = model.graph.node[4].input[0] = "rQQ"
    model.graph.output[0].name = model.graph.node[4].output[0] = "yQQ"
    for path, op in (("a.onnx", "Relu"), ("b.onnx", "Tanh")):
        model.graph.node[3].op_type = op
        Path(path).write_bytes(model.SerializeToString().replace(b"QQ", b"\xff!"))
    status, out, err = cli("fix", "a.onnx", "-o", "out.onnx", "--validate")
    assert (status, err) == (1, "")
    assert out.count("warning") == out.count("is not UTF-8") == 1
    assert b"x\xff!" in Path("out.onnx").read_bytes()
    status, out, _ = cli("compare", "a.onnx", "b.onnx", "--html=r.html", "--repro=repro")
    assert status == 1
    assert r"'r\xff!'" in out
    assert cli("compare", "repro/a.onnx", "repro/b.onnx", "--inputs=repro/inputs.npz").status == 1


def test_in_an_ascii_locale(tmp_path):
    model = dense()
    model.graph.input[0].name = model.graph.node[1].input[0] = "入力"
    path = write_external(model, tmp_path / "猫" / "猫.onnx", "重み")
    ascii_only = child_environment(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    words = "fix", path, "--validate", "--input-shape", "入力:2,32", "-o", tmp_path / "犬.onnx"
    result = python("-m", "onnxfix", *words, env=ascii_only)
    assert (result.returncode, result.stderr) == (0, "")
    assert (
        onnx.load(tmp_path / "犬.onnx").graph.input[0].type.tensor_type.shape.dim[0].dim_value == 2
    )
    result = python("-m", "onnxfix", "check", "--format=sarif", f"{path}x", env=ascii_only)
    assert "%E7%8C%AB.onnxx" in result.stdout


@pytest.mark.parametrize("shared", [None, [], ["m.onnx"], ["weights.bin"]], ids=str)
def test_the_hugging_face_cache(shared, cli, tmp_path):
    source = (write if shared is None else write_external)(dense(), tmp_path / "in" / "m.onnx")
    link = hugging_face_cache(source, tmp_path / "cache", shared or [])
    before = snapshot(tmp_path / "cache")
    run_all(cli, link)
    assert snapshot(tmp_path / "cache") == before


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_names_the_cause(command, cli):
    Path("page.onnx").write_text("<!doctype html>")
    Path("folder.onnx").mkdir()
    Path("folder").mkdir()
    Path("link.onnx").symlink_to("gone")
    Path("loop").symlink_to("loop")
    os.mkfifo("pipe.onnx")
    causes = {"page.onnx": "a web page", "folder.onnx": "a folder", "folder": "a folder"}
    causes |= {"link.onnx": "broken symbolic", "loop": "broken symbolic", "pipe.onnx": "a pipe"}
    for path, cause in causes.items():
        status, out, err = cli(*command.split(), "--", path)
        assert (status, out) == (2, "")
        assert err.startswith(f"onnxfix: cannot read {path}: it is ")
        assert cause in err


@pytest.mark.parametrize("pointer", ["m.onnx", "weights.bin"])
def test_a_git_lfs_pointer_is_a_note_for_check_alone(pointer, cli):
    write_external(dense(), Path("m.onnx").absolute())
    Path(pointer).write_bytes(LFS_POINTER)
    for form, sign in (
        ("text", "m.onnx: note[lfs-pointer]: "),
        ("github", "::notice file=m.onnx"),
        ("sarif", '"ruleId": "lfs-pointer"'),
    ):
        status, out, err = cli("check", "m.onnx", "--format", form)
        assert (status, err) == (0, "")
        assert sign in out
    [row] = json.loads(cli("check", "m.onnx", "--format=json").out)
    assert (row["code"], row["severity"]) == ("lfs-pointer", "note")
    assert "git lfs pull" in row["message"]
    assert cli("check", "m.onnx", "--ignore=lfs-pointer").out == "m.onnx: ok\n"
    for command in (COMMANDS[1], COMMANDS[-1]):
        status, _, err = cli(*command.split(), "m.onnx")
        assert status == 2
        assert "Git LFS pointer" in err


def test_a_model_without_imports_is_a_finding_and_never_clean(cli):
    model = dense()
    del model.opset_import[:]
    write(model, Path("cut.onnx"))
    model.metadata_props.add(key="a", value="b")
    for path in ("cut.onnx", write(model, Path("whole.onnx"))):
        status, out, _ = cli("check", path)
        assert status == 1
        assert "error[missing-opset]" in out
    status, _, err = cli("check", "cut.onnx", "--ignore=missing-opset")
    assert status == 2
    assert "truncated" in err


@pytest.mark.parametrize("location", ["../private", "link"])
def test_no_runtime_is_handed_a_location_that_we_refuse(location, cli, monkeypatch):
    sessions = []
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *a, **k: sessions.append(a))
    model = dense()
    # fix removes it, so that only the original names the file.
    point_at(model.graph.initializer.add(name="spare", data_type=1, dims=[1]), location=location)
    write(model, Path("in/m.onnx"))
    Path("private").write_bytes(bytes(4))
    Path("in/link").symlink_to("../private")
    for command in (COMMANDS[2], COMMANDS[-1]):
        status, _, err = cli(*command.split(), "in/m.onnx")
        assert status == 2
        assert "outside the model's folder" in err
    assert sessions == []
