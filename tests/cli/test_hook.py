"""`fix --hook`, and `fix` for several targets: a file is written only where that helps."""

import os
from pathlib import Path

import onnx
import pytest

import onnxfix
from cli_models import POINTER, activations, incurable, sound, unshaped
from files import dense, names, snapshot, write, write_external
from graphs import assert_close, node_cases, parse, random_inputs, run

M = Path("m.onnx")


def operators():
    return [node.op_type for node in onnx.load(M).graph.node]


def lacking(name, *unsupported):
    Path(f"{name}.toml").write_text(f"unsupported = {list(unsupported)}")
    return f"--target={name}.toml"


def assert_same_results(model):
    feeds = random_inputs(model)
    assert_close(run(onnx.load(M), feeds), run(model, feeds))


@pytest.mark.parametrize(
    ("model", "flags", "expected"),
    [
        (unshaped(), "", ["Resize", "Identity", "Relu"]),
        (unshaped(), "--simplify", ["Resize", "Relu"]),
        (unshaped(), "--validate", ["Resize", "Identity", "Relu"]),
        (sound(), "--simplify", ["Relu"]),
        (sound(), "--opset 13", ["Identity", "Relu"]),
        (sound(), "--target tensorrt:8.2", ["Identity", "Relu"]),
    ],
)
def test_it_fails_once(model, flags, expected, cli, tmp_path):
    write(model, M)
    status, out, err = cli("fix", "--hook", M, *flags.split())
    assert (status, out.splitlines()[0], err) == (1, "m.onnx: fixed", "")
    assert operators() == expected
    assert_same_results(model)
    before = snapshot(tmp_path)
    assert cli("fix", "--hook", M, *flags.split()) == (0, "m.onnx: unchanged\n", "")
    assert snapshot(tmp_path) == before
    assert cli("check", M, *(flags.split() if " " in flags else [])).out == "m.onnx: ok\n"


@pytest.mark.parametrize(
    ("model", "flags", "status", "words"),
    [
        (sound(), "", 0, "unchanged"),
        (sound(), "--opset 17 --target onnxruntime", 0, "unchanged"),
        (sound(), "--opset 13 --ignore wrong-opset", 0, "unchanged"),
        (sound(), "--target tensorrt:8.2 --ignore target-opset", 0, "unchanged"),
        (unshaped(), "--ignore resize-without-shape", 0, "unchanged"),
        (unshaped(), "--select shape-conflict", 0, "unchanged"),
        (unshaped(), "--dry-run", 1, "would change"),
        (activations(), "--simplify", 0, "unchanged"),
        (incurable(), "", 1, "warning[unknown-operator]"),
        (parse("(float[2] x) => (float[2] y) { y = Sin(z) }"), "--simplify", 1, "[invalid-graph]"),
    ],
)
def test_it_leaves_a_file_alone(model, flags, status, words, cli, tmp_path):
    write(model, M)
    before = snapshot(tmp_path)
    result = cli("fix", "--hook", M, *flags.split())
    assert (result.status, result.err) == (status, "")
    assert words in result.out
    assert snapshot(tmp_path) == before


def test_an_opset_out_of_reach(cli, tmp_path):
    model = parse('(string[2] x) => (bool[2] y) { y = RegexFullMatch<pattern = "a">(x) }', opset=20)
    write(model, M)
    before = snapshot(tmp_path)
    for command in (["check"], ["fix", "--hook"]):
        status, out, _ = cli(*command, M, "--opset=13")
        assert status == 1
        assert "should have 13; `onnxfix fix --opset 13` says what is in the way\n" in out
    status, _, err = cli("fix", M, "--opset=13")
    assert (status, err.splitlines()[-1]) == (2, "onnxfix: The lowest opset that would work is 20.")
    assert snapshot(tmp_path) == before


def test_an_ignored_opset_stays_when_something_else_is_cured(cli):
    assert cli("fix", "--hook", write(unshaped(), M), "--opset=13", "--ignore=wrong-opset").status
    assert (onnxfix.load(M).opset, onnxfix.load(M).check()) == (17, [])


def test_local_paths_are_cured_unless_ignored(cli):
    model = unshaped()
    model.graph.node[0].doc_string = "/home/ada/project/net.py(12): forward\n"
    write(model, M)
    assert cli("fix", "--hook", M, "--ignore=local-path").status == 1
    assert b"/home/ada" in M.read_bytes()
    assert cli("fix", "--hook", M).status == 1
    assert b"/home/ada" not in M.read_bytes()


def test_links_and_pointers_are_passed_over(cli, tmp_path):
    write(unshaped(), M)
    Path("link.onnx").symlink_to(M)
    Path("dangling.onnx").symlink_to("gone")
    Path("pointer.onnx").write_text(POINTER)
    before = snapshot(tmp_path)
    status, out, err = cli("fix", "--hook", "link.onnx", "dangling.onnx", "pointer.onnx")
    assert (status, out.count("passed over"), err) == (0, 3, "")
    assert snapshot(tmp_path) == before
    assert cli("fix", "pointer.onnx").status == 2


def test_a_data_file_stays_as_it_is(cli, tmp_path):
    write_external(dense(), tmp_path / M)
    weights = snapshot(tmp_path)["weights.bin"]
    assert cli("fix", "--hook", "--simplify", M).status == 1
    assert snapshot(tmp_path)["weights.bin"] == weights
    assert names(tmp_path) == ["m.onnx", "weights.bin"]
    assert_same_results(dense())


def test_a_new_data_file_is_pointed_out(cli, tmp_path, monkeypatch):
    """As for a model that passes 2 GB."""
    save = onnxfix.Model.save
    monkeypatch.setattr(onnxfix.Model, "save", lambda *given: save(*given, external_data=True))
    out = cli("fix", "--hook", "--simplify", write(dense(), M)).out
    [data] = set(names(tmp_path)) - {"m.onnx"}
    assert f"  new data file: {data} (`git add` it with the model)\n" in out


def test_a_name_that_starts_with_a_dash(cli):
    assert cli("fix", "--hook", write(unshaped(), Path("-M.ONNX"))).out.startswith("-M.ONNX: fixed")
    assert "unknown option" in cli("fix", "-gone.onnx").err


@pytest.mark.parametrize("flag", ["--output=out.onnx", "--input-shape=x:2"])
def test_flags_that_would_change_every_file(flag, cli):
    assert "--hook cures findings in place" in cli("fix", "--hook", write(sound(), M), flag).err


@pytest.mark.parametrize("flags", ["", "--validate", "--hook", "--hook --simplify"])
def test_one_file_for_several_targets(flags, cli, tmp_path):
    targets = lacking("a", "Softsign"), lacking("b", "HardSwish")
    out = cli("fix", write(activations(), M), *targets, *flags.split()).out
    assert ("steps, each of which matched" in out) == (flags == "--validate")
    assert not {"Softsign", "HardSwish"} & set(operators())
    assert_same_results(activations())
    assert cli("check", M, *targets).status == 0
    before = snapshot(tmp_path)
    assert cli("fix", M, *targets, *flags.split()) == (0, "m.onnx: unchanged\n", "")
    assert snapshot(tmp_path) == before


def test_a_cure_for_one_target_may_not_break_another(cli):
    """The picky one takes no part of Softsign. The Resize is still worth curing."""
    model = unshaped()
    model.graph.node[-1].op_type = "Softsign"
    Path("picky.toml").write_text('operators = ["Resize", "Identity", "Softsign"]')
    targets = lacking("a", "Softsign"), "--target=picky.toml"
    status, out, _ = cli("fix", "--hook", write(model, M), *targets)
    assert (status, operators()) == (1, ["Resize", "Identity", "Softsign"])
    assert "a refuses it" in out
    assert "[fixable]" not in out
    assert "some cures do not suit every target" in out
    assert cli("check", M, "--target=picky.toml").out == "m.onnx: ok\n"
    assert cli("fix", "--hook", M, *targets).out.startswith("m.onnx: unchanged\n")


def test_several_targets_get_the_opset_and_sizes_that_were_asked_for(cli):
    flags = "--target=onnxruntime,openvino --opset=13 --input-shape=x:3,1,2,2 -o out.onnx"
    assert cli("fix", write(unshaped(), M), *flags.split()).status == 0
    fixed = onnxfix.load("out.onnx")
    assert (fixed.opset, fixed.outputs[0].shape) == (13, (3, 1, 4, 4))


DEMANDS = [
    "",
    "--opset 11",
    "--opset 13 --target tensorrt:8.2",
    "--target rknn",
    "--target tvm:0.10",
    "--target tensorrt:8.2,rknn",
    "--target onnxruntime:1.12,tvm --opset 13",
]


@pytest.mark.parametrize("simplify", ["--no-simplify", "--simplify"])
@pytest.mark.parametrize("demand", DEMANDS)
def test_a_second_run_changes_nothing(demand, simplify, cli, tmp_path):
    stride = 1 if os.environ.get("ONNXFIX_EVERY_CASE") else 193
    cases = list(node_cases().items())[DEMANDS.index(demand) % stride :: stride]
    paths = [write(case.model, Path(f"{name}.onnx")) for name, case in cases]
    original = snapshot(tmp_path)
    lines = cli("check", *paths, *demand.split()).out.splitlines()
    fixable = {line.partition(":")[0] for line in lines if line.endswith("[fixable]")}
    cli("fix", "--hook", *paths, simplify, *demand.split())
    once = snapshot(tmp_path)
    written = {name for name in once if once[name] != original[name]}
    assert written <= fixable or simplify == "--simplify"
    assert written or not demand
    cli("fix", "--hook", *paths, simplify, *demand.split())
    assert snapshot(tmp_path) == once
