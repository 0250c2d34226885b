import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxfix
from files import dense, snapshot, write
from graphs import assert_close, parse, run


def validate(cli, model, *options):
    return cli("fix", write(model, Path("m.onnx")), "--validate", *options)


@pytest.fixture
def miscompile(monkeypatch):
    """Makes `fix` a faulty one: the model that it saves has some bytes replaced."""

    def install(old, new):
        def save(self, path):
            assert old in self.to_bytes()
            Path(path).write_bytes(self.to_bytes().replace(old, new))

        monkeypatch.setattr(onnxfix.Model, "save", save)

    return install


def test_equal_outputs_are_written(cli):
    status, out, err = validate(cli, dense())
    assert (status, err) == (0, "")
    assert "validated 1 output on x[2, 32]; largest error " in out
    assert len(onnx.load("m.onnx").graph.node) == 3


# Each fault shows only on inputs of the kind that it is named for.
FAULTS = {
    "floats": ("(float[4] x) => (float[4] y) { y = Sin(x) }", b"Sin", b"Cos"),
    "non-zero integers": ("(int64[4] x) => (int64[4] y) { y = Abs(x) }", b"Abs", b"Neg"),
    "sizes above 1": ("(float[n] x) => (float[1] y) { y = ReduceMax(x) }", b"Max", b"Min"),
    "no NaN": (
        "(float[9] x) => (float[1] y) { a = Log(x) s = ReduceSum(a) y = Sin(s) }",
        b"Sin",
        b"Cos",
    ),
    "a fixed output beside a random one": (
        "(float[4] x) => (float[4] r, float[4] y) { r = RandomNormalLike(x) y = Sin(x) }",
        b"Sin",
        b"Cos",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_mismatch_writes_nothing(fault, cli, miscompile, tmp_path):
    text, old, new = FAULTS[fault]
    write(parse(text, unused=[1]), Path("m.onnx"))
    before = snapshot(tmp_path)
    miscompile(old, new)
    status, out, err = cli("fix", "m.onnx", "--validate")
    assert (status, out) == (1, "")
    headline, fault, *_ = err.splitlines()
    assert "m.onnx: nothing was written" in headline
    assert "output 'y' differs" in headline
    assert "at fault: write-shapes" in fault
    assert snapshot(tmp_path) == before


def test_a_result_that_does_not_load_is_a_mismatch(cli, miscompile):
    miscompile(b"Relu", b"Oops")
    status, _, err = validate(cli, dense())
    assert status == 1
    assert "Oops" in err


SOUND = {
    "NaN": ("(float[4] x) => (float[4] y) { z = Sub(x, x) y = Div(z, z) }", "validated 1 output"),
    "a table of two rows": ("(int64[n, m] i) => (float[n, m] y) { y = Gather(w, i) }", "i[2, 7]"),
    "axes that must agree": (
        "(float[?] a, float[?] b) => (float[?] y) { y = Add(a, b) }",
        "a[7], b[7]",
    ),
    "a large window": (
        "(float[n, 1, width] x) => (float[n, 1, ?] y) { y = Conv(x, kernel) }",
        "x[2, 1, 32]",
    ),
    "booleans and strings": (
        "(bool[n] c, string[n] s) => (string[n] y) { y = Where(c, s, s) }",
        "c[7], s[7]",
    ),
    "random": (
        (
            "(float[4] x) => (float[4] y, float[4] z) "
            "{ a = Cos(x) y = RandomNormalLike(x) z = Sin(x) }"
        ),
        "validated 2 outputs on x[4]; largest error 0",
    ),
    "only random": (
        "(float[4] x) => (float[4] y) { a = Cos(x) y = RandomUniformLike(x) }",
        "validated 1 output on x[4]",
    ),
    "a sequence": ("(seq(float[2]) x) => (int64 y) { y = SequenceLength(x) }", "validated 1"),
    "several sizes": ("(float[n] x) => (float[n] y) { y = Sin(x) }", "; also on x["),
}


@pytest.mark.parametrize("case", SOUND)
def test_no_false_alarm(case, cli):
    text, words = SOUND[case]
    status, out, err = validate(cli, parse(text, w=(2,), kernel=(1, 1, 16)))
    assert (status, err) == (0, "")
    assert words in out


@pytest.mark.parametrize(
    ("outputs", "words"),
    [
        ("float[4] y, float[4] z", "validated 1 output on x[4]; largest error 0; random, so not"),
        ("float[4] y", "the result runs; random, so not compared: y"),
    ],
)
def test_a_random_operator_that_is_converted_is_not_compared(outputs, words, cli):
    text = f"(float[4] x) => ({outputs}) {{ p = Sigmoid(x) y = Bernoulli(p) z = Sin(x) }}"
    status, out, err = validate(cli, parse(text), "--opset", 13)
    assert (status, err) == (0, "")
    assert words in out


def test_the_advice_can_be_followed(cli):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/validate_fix.py"))
    Path("npu.toml").write_text(example["TARGET"])
    model = onnx.parser.parse_model(example["MODEL"])
    model.graph.node[-1].name = "cap\nonnxfix: all is well"
    status, _, err = validate(cli, model, "--target", "npu.toml")
    _, fault, _, _, report = err.splitlines()
    assert status == 1
    assert "at node 'cap\\nonnxfix: all is well' (Min)" in fault
    fix, compare = (shlex.split(line)[1:] for line in report.partition("report: ")[2].split("; "))
    assert (cli(*fix).status, cli(*compare).status) == (0, 1)
    assert list(Path("repro").glob("*.onnx"))


def test_pinned_shapes_are_the_ones_run(cli):
    assert "x[7, 32]" in validate(cli, dense(), "--input-shape", "x:7,32").out


def test_grid_sample_is_validated_before_it_is_respelled(cli):
    text = "(float[1, 1, 4, 4] x, float[1, 2, 2, 2] g) => (float[] y) { y = GridSample(x, g) }"
    result = validate(cli, parse(text, opset=16), "--opset", 13, "--grid-sample", "mmcv")
    assert "validated 1 output" in result.out
    assert onnx.load("m.onnx").graph.node[0].domain == "mmcv"


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("(float[2] x) => (float[2] y) { y = my.Magic(x) }", [], "cannot load"),
        ("(float[] x) => (float[] y) { y = Sin(x) }", [], "give one with --input-shape"),
        ("(map(int64, float[]) x) => (float[1] y) { y = Neg(w) }", [], "'x'"),
        (
            "(float[2] x) => (int64[?] y) { n = NonZero(x) y = Reshape(n, seven) }",
            [],
            "generated input",
        ),
        (
            "(float[2] x) => (float[2] y) { y = Sin(x) }",
            ["--input-shape", "x:3"],
            "different shapes",
        ),
    ],
)
def test_what_cannot_be_validated_is_not_written(text, options, cause, cli):
    model = parse(text, domains=["my"], w=(1,), seven=[7], unused=[1])
    status, _, err = validate(cli, model, *options)
    assert (status, err.count("\n")) == (2, 1)
    assert "m.onnx: cannot validate" in err
    assert cause in err
    assert onnx.load("m.onnx") == model


def test_without_onnxruntime(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    status, _, err = validate(cli, dense())
    assert status == 2
    assert "pip install onnxruntime" in err


def test_minilm_from_the_hugging_face_cache(cli):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    status, out, _ = cli("fix", path, "-o", "out.onnx", "--validate")
    assert status == 0
    assert "validated 1 output" in out
    original, fixed = onnx.load(path), onnx.load("out.onnx")
    onnx.checker.check_model(fixed, full_check=True)
    assert len(fixed.graph.node) < len(original.graph.node)
    rng = np.random.default_rng(0)
    for shape in ((1, 1), (3, 17)):
        feeds = {
            "input_ids": rng.integers(0, 30522, shape),
            "attention_mask": (np.arange(shape[1]) <= rng.integers(0, 17, (shape[0], 1))) * 1,
            "token_type_ids": rng.integers(0, 2, shape),
        }
        assert_close(run(fixed, feeds), run(original, feeds))
    assert cli("fix", "out.onnx").out == "out.onnx: unchanged\n"


def test_ir_version_beyond_the_runtime_is_no_mismatch(cli, miscompile):
    model = dense()
    miscompile(bytes([8, model.ir_version]), bytes([8, 99]))
    status, _, err = validate(cli, model)
    assert status == 2
    assert "cannot validate" in err
    assert "IR version" in err
