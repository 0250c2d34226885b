"""Finding the step of a fix that changes a model's results."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxfix
from files import snapshot, write
from graphs import all_nodes, assert_close, parse, random_inputs, run
from onnxfix._blaming._bisection import bisect
from onnxfix._blaming._steps import Replay, Step
from onnxfix._comparing._run_onnxruntime import OnnxRuntime
from onnxfix._comparing._runners import make_runner
from onnxfix._model import fix_options

# Every stage has work before, at and after the node that a test makes go wrong.
BUSY = """(float[n, 4] x) => (float[n, 4] y, float[n, 1, 4] early) {
    one = Constant<value = int64[1] {1}>()
    same = Identity(x)
    early = Unsqueeze(same, one)
    flat = Squeeze(early, one)
    soft = Softsign(flat)
    product = MatMul(soft, w)
    dense = Add(product, b)
    swish = HardSwish(dense)
    bent = Tanh(swish)
    wide = Unsqueeze(bent, one)
    wave = Cos(wide)
    sum = ReduceSum<keepdims = 0>(wave, one)
    minus = Neg(sum)
    y = Identity(minus)
}"""
LACKING = 'unsupported = ["Softsign", "Tanh", "Neg"]'


def busy():
    model = parse(BUSY, w=(4, 4), b=(4,))
    for line, node in enumerate(model.graph.node):
        node.name = f"/body/{node.output[0]}/{node.op_type}"
        node.doc_string = f"net.py({line}): forward"
    return model


@pytest.fixture
def target(tmp_path):
    def describe(text=LACKING):
        (tmp_path / "npu.toml").write_text(text)
        return tmp_path / "npu.toml"

    return describe


@pytest.fixture
def sabotage(monkeypatch, tmp_path_factory):
    """Makes onnxruntime mistake an operator that only one rewrite produces."""
    prepare = OnnxRuntime._prepare

    def install(op, spoil):
        def spoiled(self, file):
            model = onnx.load(file.path)
            for node in all_nodes(model.graph):
                if node.op_type == op:
                    spoil(node)
            path = write(model, tmp_path_factory.mktemp("spoiled") / "m.onnx")
            return prepare(self, file._replace(path=str(path)))

        monkeypatch.setattr(OnnxRuntime, "_prepare", spoiled)

    return install


def becomes(op):
    def spoil(node):
        node.op_type = op
        del node.attribute[:]

    return spoil


def doubles(node):
    node.attribute.append(helper.make_attribute("alpha", 2.0))


def refusal(model, **options):
    with onnxfix.load(model) as loaded:
        before = loaded.to_bytes()
        with pytest.raises(onnxfix.MismatchError) as caught:
            loaded.fix(validate=True, **options)
        assert loaded.to_bytes() == before
    return str(caught.value)


STAGES = {
    "simplify": ("Gemm", doubles, "(simplification) at node '/body/dense/Add' (Add, in", 6),
    "convert": ("HardSigmoid", becomes("Sin"), "(opset conversion) at node '/body/swish/", 7),
    "adapt": ("Exp", becomes("Sin"), "(rewriting for the target) at node '/body/bent/", 8),
}


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_is_named_with_its_node(stage, sabotage, target):
    op, spoil, words, line = STAGES[stage]
    sabotage(op, spoil)
    message = refusal(busy(), opset=11, target=target())
    headline, fault, first, remedy, report = message.splitlines()
    assert "output 'y' differs" in headline
    assert words in fault
    assert "one of" not in fault
    assert fault.endswith(f"net.py:{line})")
    assert f"'{busy().graph.node[line].output[0]}'" in first
    assert ("simplify=False" in remedy) == (stage == "simplify")
    assert "save_repro" in report


@pytest.mark.parametrize("stage", STAGES)
def test_a_result_that_does_not_load_names_the_step(stage, sabotage, target):
    op, _, words, _ = STAGES[stage]
    sabotage(op, becomes("Oops"))
    headline, fault, *_ = refusal(busy(), opset=11, target=target()).splitlines()
    assert "Oops" in headline
    assert words in fault


def test_a_result_that_fails_while_running_names_the_step(sabotage):
    sabotage("Gemm", lambda node: node.attribute.append(helper.make_attribute("transA", 1)))
    message = refusal(parse(BUSY.replace("n, ", "?, "), w=(4, 4), b=(4,)), opset=11)
    assert "(simplification) at node 'dense' (Add)" in message


def test_a_conversion_in_a_subgraph(sabotage):
    text = """(float[4] x) => (float[4] y) {
        s = ReduceMax<keepdims = 0>(x)  c = Equal(s, s)
        y = If(c) <then_branch = t () => (float[4] a) { a = HardSwish(x) },
                   else_branch = e () => (float[4] b) { b = Sin(x) }>
    }"""
    sabotage("HardSigmoid", becomes("Cos"))
    assert "at node 'a' (HardSwish)" in refusal(parse(text), opset=11)


def test_a_difference_that_reaches_no_output_is_not_blamed(sabotage):
    """The first value to diverge is of no consequence, and the second rewrite is."""
    text = """(float[4] x) => (float[4] y) {
        hidden = HardSwish(x)  gone = Sub(hidden, hidden)  a = Add(gone, x)  y = HardSwish(a)
    }"""
    sabotage("HardSigmoid", becomes("Cos"))
    assert "(opset conversion) at node 'y' (HardSwish)" in refusal(parse(text), opset=11)


def test_a_last_resort_that_turns_infinity_into_nan(target):
    text = """(float[8, 4] x) => (float[8, 4] y) {
        size = Abs(x)  huge = MatMul(size, w)  y = Min(huge, x)
    }"""
    model = parse(text, w=np.full((4, 4), 3e38, np.float32))
    lacking = target('operators = ["Abs", "MatMul", "Add", "Sub", "Mul", "Floor", "Clip", "Neg"]')
    message = refusal(model, target=lacking)
    assert "(rewriting for the target) at node 'y' (Min)" in message
    assert "NaN" in message


def test_amplified_rounding_is_told_from_a_wrong_rewrite():
    text = """(float[1, 4, 8, 8] x) => (float[1, 4, 8, 8] y) {
        c = Conv(x, w)  scaled = Mul(c, scale)  r = Relu(scaled)  phase = Mul(r, rate)
        y = Sin(phase)
    }"""
    message = refusal(parse(text, w=(4, 4, 1, 1), scale=(4, 1, 1), rate=1e6))
    assert "(simplification) at node 'scaled' (Mul)" in message
    assert "rounding that the model amplifies" in message
    assert "at fault" not in message
    assert "bug report" not in message


def test_a_sound_fix_is_the_same_with_validation(target, tmp_path):
    options = {"opset": 11, "target": target()}
    path = write(busy(), tmp_path / "m.onnx")
    before = snapshot(tmp_path)
    with onnxfix.load(path) as plain, onnxfix.load(path) as validated:
        assert validated.fix(validate=True, **options) == plain.fix(**options)
        assert validated.to_bytes() == plain.to_bytes()
    assert snapshot(tmp_path) == before


def test_what_cannot_be_validated_is_left_as_it_was():
    model = parse("(float[2] x) => (float[2] y) { y = my.Magic(x) }", domains=["my"], unused=[1])
    with onnxfix.load(model) as loaded:
        before = loaded.to_bytes()
        with pytest.raises(onnxfix.ValidationError, match="cannot validate"):
            loaded.fix(validate=True)
        assert loaded.to_bytes() == before


@pytest.mark.parametrize("opset", [11, 21])
def test_the_model_runs_after_every_step(opset, target, tmp_path):
    model = busy()
    path, options = (
        str(write(model, tmp_path / "m.onnx")),
        fix_options(opset, target(), {}, None, True),
    )
    replay = Replay(path, options)
    assert replay.steps == Replay(path, options).steps
    assert {step.stage for step in replay.steps} == {
        "read",
        "simplify",
        "convert",
        "adapt",
        "write",
    }
    assert any(step.unconverted for step in replay.steps)
    feeds = random_inputs(model)
    for step in replay.steps:
        if step.stop:
            outputs = replay.run_after(step, make_runner("onnxruntime"), feeds)
            assert_close(list(outputs.values()), run(model, feeds))
    with onnxfix.load(path) as plain, replay.model_after(replay.steps[-1]) as stepped:
        plain.fix(opset, target())
        assert stepped.to_bytes() == plain.to_bytes()


@pytest.mark.parametrize("seed", range(20))
def test_bisection_keeps_the_fault_among_its_suspects(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 300))
    fault, unknown = rng.integers(count), rng.random(count) < seed % 4 / 4
    steps = [Step("", "", None, None, None, None, None, i + 1, 0) for i in range(count)]
    tries = []

    def is_bad(step):
        tries.append(step)
        return None if unknown[step.stop - 1] else step.stop > fault

    span = bisect(steps, is_bad)
    assert fault in span
    if not unknown.any():
        assert len(span) == 1
        assert len(tries) <= count.bit_length()


def test_the_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/validate_fix.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "at fault: decompose" in out
    assert "at node 'cap' (Min" in out
    assert "net.py:31" in out


def test_a_conversion_that_is_given_up_and_tried_again_after_a_cure(sabotage, target):
    text = "(float[2, 3] x, float v) => (float[2, 5] y) { a = HardSwish(x)  y = Pad(a, p, v) }"
    sabotage("HardSigmoid", becomes("Sin"))
    message = refusal(
        parse(text, p=[0, 1, 0, 1]), target=target('opsets = 9\nunsupported = ["Pad"]')
    )
    assert "at fault: convert-node (opset conversion) at node 'a' (HardSwish)" in message


def test_a_decomposition_and_the_conversion_of_its_parts_are_one_suspect(sabotage):
    text = "(float[1, 1, 4, 4] x, float[1, 3, 3, 2] g) => (float[] y) { y = GridSample(x, g) }"
    sabotage("Floor", becomes("Sin"))
    message = refusal(parse(text), opset=11, grid_sample="decompose")
    assert "at fault: decompose-grid-sample (opset conversion) at node 'y'" in message
