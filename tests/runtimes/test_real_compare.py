"""`onnxfix compare`, with onnxruntime against the real OpenVINO and TVM."""

import json
import os
import subprocess

import onnx
import pytest

from graphs import parse
from remote import ENVIRONMENTS, SOURCES

pytestmark = pytest.mark.real_runtime


def cnn():
    return parse(
        """(float[n, 3, h, w] image) => (float[n, 5] y) {
            a = Conv<pads=[1, 1, 1, 1]>(image, k1)
            b = Relu(a)
            d = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)
            e = Conv(d, k2)
            f = GlobalAveragePool(e)
            g = Flatten(f)
            y = Gemm(g, head) }""",
        k1=(4, 3, 3, 3),
        k2=(6, 4, 3, 3),
        head=(6, 5),
    )


def transformer():
    return parse(
        """(int64[b, s] ids, int64[b, s] mask) => (float[b, s, 8] y) {
            x = Gather(table, ids)
            q = MatMul(x, wq)
            k = MatMul(x, wk)
            kt = Transpose<perm=[0, 2, 1]>(k)
            scores = MatMul(q, kt)
            kept = Cast<to=1>(mask)
            hidden = Sub(one, kept)
            penalty = Mul(hidden, low)
            bias = Unsqueeze(penalty, axes)
            masked = Add(scores, bias)
            weights = Softmax(masked)
            mixed = MatMul(weights, x)
            total = Add(x, mixed)
            y = LayerNormalization(total, gain, shift) }""",
        table=(100, 8),
        wq=(8, 8),
        wk=(8, 8),
        gain=(8,),
        shift=(8,),
        one=1.0,
        low=-1e4,
        axes=[1],
    )


def awkward_interface():
    """An unused input, one that is passed on, outputs that share a tensor, a scalar and a shape."""
    return parse(
        """(float[2] unused, float[2, 3] x, float[3] kept, float s) =>
           (float[2, 3] a, float[2, 3] b, float[3] same, float t, int64[2] shape, bool[2, 3] c) {
            a = Relu(x) b = Identity(a) same = Identity(kept)
            t = Neg(s) shape = Shape(x) c = Less(x, kept) }"""
    )


def compare(folder, model, runtime):
    onnx.save(model, folder / "model.onnx")
    python = ENVIRONMENTS / runtime.split(":")[0] / "bin/python"
    words = ["compare", folder / "model.onnx", "--runtime", runtime, "--format", "json"]
    done = subprocess.run(
        [python, "-m", "onnxfix", *words],
        env={**os.environ, "PYTHONPATH": str(SOURCES)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize("runtime", ["openvino", "tvm"])
@pytest.mark.parametrize("network", [cnn, transformer, awkward_interface])
def test_right_results_raise_no_alarm(tmp_path, runtime, network):
    status, report = compare(tmp_path, network(), runtime)
    assert (status, report["first"]) == (0, None)


def with_fault(text, opset, **weights):
    return parse(
        f"""(float[1, 3, 12, 12] image) => (float[1, 4, h, w] y) {{
            a = Conv(image, k)
            b = Tanh(a)
            [suspect] c = {text}
            d = Neg(c)
            y = Sigmoid(d) }}""",
        opset,
        k=(4, 3, 3, 3),
        **weights,
    )


@pytest.mark.parametrize(
    ("runtime", "node", "weights"),
    [
        ("openvino", 'Resize<mode="linear", antialias=1>(b, , , to)', {"to": [1, 4, 4, 4]}),
        (
            "tvm",
            'MaxPool<kernel_shape=[3, 3], strides=[3, 3], auto_pad="SAME_LOWER">(b)',
            {},
        ),
    ],
    ids=["openvino", "tvm"],
)
def test_wrong_operator_is_located(tmp_path, runtime, node, weights):
    status, report = compare(tmp_path, with_fault(node, 19, **weights), runtime)
    assert (status, report["first"]["node"]) == (1, "suspect")
