"""The runtimes, commands and functions that `compare` runs models in."""

import os
import pickle
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from graphs import parse
from mock_runtime import Fragile
from onnxfix import OptionError
from onnxfix._comparing import _run_command, _runners
from onnxfix._comparing._arrays import read_npz, restored, write_npz
from onnxfix._comparing._isolation import Isolated
from onnxfix._comparing._runners import make_runner
from onnxfix._validation import CannotRun, RunFailed

X = np.array([-1, 2], np.float32)
NEGATE = "(float[n] x) => (float[n] y) { y = Neg(x) }"


@pytest.fixture
def load(tmp_path):
    def load(spec, text=NEGATE, **weights):
        path = tmp_path / "a {inputs} $(model).onnx"
        onnx.save(parse(text, **weights), path)
        return make_runner(spec).load(path)

    return load


def shell(script, files="{model} {inputs} {outputs}"):
    return f"sh -c {shlex.quote(script)} board {files}"


@pytest.mark.parametrize("spec", ["onnxruntime", "ONNXRuntime:optimized", "onnxruntime:cpu"])
def test_onnxruntime_runs_and_ignores_other_feeds(load, spec):
    outputs = load(spec).run({"x": X, "other": X})
    assert {name: array.tolist() for name, array in outputs.items()} == {"y": [1, -2]}


def test_optimizations_are_off_unless_asked_for(load, monkeypatch):
    import onnxruntime

    levels, real = [], onnxruntime.InferenceSession

    def spy(path, options, **rest):
        levels.append(options.graph_optimization_level.name)
        return real(path, options, **rest)

    monkeypatch.setattr(onnxruntime, "InferenceSession", spy)
    load("onnxruntime")
    load("onnxruntime:optimized")
    assert levels == ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"]


def test_bfloat16_crosses_in_both_directions(load):
    text = """(bfloat16[2] a, float[2] x) => (float[2] b, bfloat16[2] y) {
        b = Cast<to=1>(a) y = Cast<to=16>(x) }"""
    outputs = load("onnxruntime", text).run({"a": X.astype(ml_dtypes.bfloat16), "x": X * 2})
    assert outputs["b"].tolist() == [-1, 2]
    assert outputs["y"].dtype == ml_dtypes.bfloat16
    assert outputs["y"].tolist() == [-2, 4]


def test_refusal_and_failure_differ(load):
    with pytest.raises(CannotRun, match="onnxruntime cannot load"):
        load("onnxruntime", "(float[n] x) => (float[n] y) { y = Nonsense(x) }")
    loaded = load("onnxruntime", "(float[n] x) => (float[1] y) { y = Gather(x, i) }", i=[5])
    with pytest.raises(RunFailed, match="fails in onnxruntime"):
        loaded.run({"x": X})


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("openvnio", "did you mean 'openvino'"),
        ("rknn", "choose from onnxruntime, openvino, tvm"),
        ("onnxruntime:warp", "cpu.*not 'warp'"),
        (3, "a name, a command or a function"),
        ("run {model}", "lacks {inputs} and {outputs}"),
        ("run '{model} {inputs} {outputs}", "cannot be split"),
        ("run {model} {inputs} > {outputs}", "no shell"),
    ],
)
def test_bad_runtime(spec, message):
    with pytest.raises(OptionError, match=message):
        make_runner(spec)


def test_missing_package_is_named(monkeypatch):
    monkeypatch.setattr(_runners, "_is_installed", lambda module: module != "tvm")
    with pytest.raises(CannotRun, match=r"pip install apache-tvm$"):
        make_runner("tvm")


@pytest.mark.parametrize("wrap", [lambda y: y, lambda y: [y], lambda y: {"y": y}])
def test_function_cannot_harm_the_feeds(load, wrap):
    feeds = {"x": X.copy()}
    loaded = load(lambda path, feeds: wrap(np.negative(feeds["x"], out=feeds["x"])))
    assert loaded.run(feeds)["y"].tolist() == [1, -2]
    assert feeds["x"].tolist() == [-1, 2]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "returned None"),
        ([X, X], "2 outputs, but the model has 1"),
        ({"z": X}, "did not give 'y' and gave 'z'"),
        ({"y": object()}, "not an array"),
    ],
)
def test_function_with_wrong_results(load, result, message):
    with pytest.raises(CannotRun, match=message):
        load(lambda path, feeds: result).run({"x": X})


def test_files_keep_any_name_and_type(tmp_path):
    values = {"file": X, "/a/b:0": np.array(3), "x.npy": np.array(["é", "bc"], object)}
    values["half"] = X.astype(ml_dtypes.bfloat16)
    write_npz(tmp_path / "v.npz", {**values, "list": [X, X]})
    read = read_npz(tmp_path / "v.npz", ["list"])
    assert len(read.pop("list")) == 2
    assert list(read) == list(values)
    for name, array in values.items():
        back = restored(read[name], "bfloat16", name)
        assert (back.dtype, back.tolist()) == (array.dtype, array.tolist())


def test_command_gets_each_path_as_one_word(load, tmp_path):
    write_npz(tmp_path / "made.npz", {"y": X.astype(">f4")})
    script = f'test -f "$1" && cp "$2" {tmp_path}/got.npz && cp {tmp_path}/made.npz "$3"'
    y = load(shell(script)).run({"x": X})["y"]
    assert (y.dtype, y.tolist()) == (X.dtype, [-1, 2])
    assert np.load(tmp_path / "got.npz")["x"].tolist() == [-1, 2]


def test_command_with_folders(load):
    folders = "{model} {input_folder} {output_folder}"
    assert load(shell('cp "$2/0.npy" "$3"', folders)).run({"x": X})["y"].tolist() == [-1, 2]
    with pytest.raises(CannotRun, match=r"wrote '1\.npy' in .* not '0\.npy'"):
        load(shell('cp "$2/0.npy" "$3/1.npy"', folders)).run({"x": X})


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        ("seq 5000 >&2; exit 3", RunFailed, r"status 3; its last words:\n  4991\n(.|\n)*5000$"),
        ("kill -KILL $$", RunFailed, "ended by SIGKILL"),
        ("echo no board >&2", CannotRun, "did not write {outputs}.*\n  no board"),
        ('echo garbage > "$3"', CannotRun, "not an .npz file"),
        ('mkdir "$3"', CannotRun, "cannot be read"),
        ('cp "$2" "$3"', CannotRun, "did not give 'y' and gave 'x'"),
    ],
)
def test_command_that_misbehaves(load, script, error, message):
    with pytest.raises(error, match=message):
        load(shell(script)).run({"x": X})


def test_command_that_does_not_exist(load, tmp_path):
    with pytest.raises(CannotRun, match=r"cannot start .*: No such file"):
        load(f"{tmp_path}/absent {{model}} {{inputs}} {{outputs}}").run({"x": X})


def test_outputs_are_never_unpickled(load, tmp_path, monkeypatch):
    np.savez(tmp_path / "made.npz", y=np.array([{}], object))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(CannotRun, match="pickled objects"):
        load(shell(f'cp {tmp_path}/made.npz "$3"')).run({"x": X})


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_interrupt_ends_the_command(load, monkeypatch):
    started, wait = [], subprocess.Popen.wait

    def interrupted(process, timeout=None):
        if not started:
            started.append(process)
            raise KeyboardInterrupt
        return wait(process, timeout)

    monkeypatch.setattr(subprocess.Popen, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        load(shell("exec sleep 60")).run({"x": X})
    assert started[0].returncode == -signal.SIGTERM
    assert not os.path.exists(started[0].args[-2])


def test_isolated_runtime_may_crash(load):
    loaded = load(Isolated(Fragile, "fragile", []))
    with pytest.raises(RunFailed, match="fails in fragile: too short"):
        loaded.run({"x": X[:1]})
    with pytest.raises(RunFailed, match=r"fragile was ended by SIGKILL.*\n  going down"):
        loaded.run({"x": X[:0]})
    assert loaded.run({"x": X})["y"].tolist() == [1, -2]


def test_example_locates_the_board_s_fault(capsys, monkeypatch):
    script = Path(__file__).parents[2] / "examples" / "board_command.py"
    serve = runpy.run_path(str(script))["serve"]
    # Starting Python for each part would take seconds.
    monkeypatch.setattr(_run_command, "_execute", lambda words, log: serve(*words[2:]))
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert "goes wrong at 'activation' (LeakyRelu)" in capsys.readouterr().out
