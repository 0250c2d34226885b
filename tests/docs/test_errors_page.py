"""The commands of docs/errors.md, run as they are written there."""

import shlex

import onnx
import pytest

import onnxfix
from error_cases import MODELS
from graphs import assert_close, random_inputs, run
from onnxfix.cli import main
from onnxfix.cli._arguments import parse
from pages import rows_of_errors, spans

ROWS = [
    pytest.param(runtime, messages[0], cure, id=f"{runtime}: {messages[0]}")
    for runtime in MODELS
    for messages, cure in rows_of_errors(runtime)
]
# onnxruntime cannot run the original, which is what the row is about.
NO_REFERENCE = {"Could not find an implementation for": lambda c, x, z: [(c & x) | (~c & z)]}


def objections(source, target):
    with onnxfix.load(source) as model:
        findings = model.check(target)
    return [f.code for f in findings if f.severity != "note" or f.code == "target-risk"]


@pytest.mark.parametrize("runtime", MODELS)
def test_each_row_has_a_model(runtime):
    assert [messages[0] for messages, _ in rows_of_errors(runtime)] == list(MODELS[runtime])


@pytest.mark.parametrize(("runtime", "message", "cure"), ROWS)
def test_the_cure_is_true(runtime, message, cure, tmp_path, monkeypatch):
    model = MODELS[runtime][message]
    if cure.startswith("None"):
        with onnxfix.load(model) as loaded:
            loaded.fix(target=runtime.lower())
            assert objections(loaded.to_bytes(), runtime.lower())
        return
    monkeypatch.chdir(tmp_path)
    onnx.save(model, "model.onnx")
    words = shlex.split(spans(cure)[0])[1:]
    target = parse(words)[1].last("--target")
    expected_code = "target-" if target else "wrong-declaration"
    assert any(code.startswith(expected_code) for code in objections("model.onnx", target))
    assert main(words) == 0
    assert objections("out.onnx", target) == []
    fixed = onnx.load("out.onnx")
    feeds = random_inputs(fixed)
    expected = NO_REFERENCE[message](**feeds) if message in NO_REFERENCE else run(model, feeds)
    assert_close(run(fixed, feeds), expected)
