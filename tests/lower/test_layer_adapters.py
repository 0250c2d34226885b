"""Quantization, training modes and recurrent layouts."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from adapter_support import converts, refuses
from graphs import parse, run

SCALES = {
    "": np.float32(0.25),
    "axis=1": np.float32([0.5, 0.25, 0.02, 2, 1]),
    "axis=-2": np.float32([0.5, 0.25, 0.02, 2, 1]),
    "axis=1,block_size=2": np.linspace(0.01, 1, 18, dtype=np.float32).reshape(2, 3, 3),
}
TIES = {"x": (np.arange(-15, 15, dtype=np.float32) ** 3 / 8).reshape(2, 5, 3)}


@pytest.mark.parametrize("options", SCALES)
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
@pytest.mark.parametrize("goal", [9, 11, 13])
def test_quantize_and_dequantize(options, dtype, goal):
    attributes = f"<{options}>" if options else ""
    body = f"q = QuantizeLinear{attributes}(x, s, z) y = DequantizeLinear{attributes}(q, s, z)"
    scale = SCALES[options]
    zero = np.arange(3, 3 + scale.size, dtype=dtype).reshape(scale.shape)
    text = f"(float[2,5,3] x) => ({dtype}[2,5,3] q, float[2,5,3] y) {{ {body} }}"
    ops = converts(parse(text, 21, s=scale, z=zero), goal, {}, TIES)
    stays = dtype != "int16" and "block" not in options and goal >= (13 if options else 10)
    assert (ops == ["QuantizeLinear", "DequantizeLinear"]) == stays


@pytest.mark.parametrize("options", ["", "axis=1"])
def test_output_dtype_becomes_a_zero_point(options):
    text = "(float[2,5,3] x) => (int8[2,5,3] q) { q = QuantizeLinear<output_dtype=3>(x, s) }"
    assert converts(parse(text, 23, s=SCALES[options]), 13, TIES) == ["QuantizeLinear"]


def test_half_scales():
    body = "q = QuantizeLinear(x, s) y = DequantizeLinear(q, s)"
    model = parse(f"(float16[n] x) => (float16[n] y) {{ {body} }}", 23, s=np.float16(0.125))
    converts(model, 13, {"n": 40})


def test_integers_are_quantized_at_opset_19():
    model = parse("(int32[n] x) => (uint8[n] q) { q = QuantizeLinear(x, s) }", 13, s=2.0)
    converts(model, 19, {"x": np.int32([1, 3, 900])}, expected=lambda x: [np.uint8([0, 2, 255])])


def test_four_bit_results_are_refused():
    text = "(float[4] x) => (int4[4] q) { q = QuantizeLinear<output_dtype=22>(x, s) }"
    refuses(parse(text, 21, s=1.0), 13, "int4", lowest=21)


@pytest.mark.parametrize("goal", [9, 10])
def test_dynamic_quantization(goal):
    text = "(float[n] x) => (uint8[n] q, float s, uint8 z) { q, s, z = DynamicQuantizeLinear(x) }"
    cases = {"n": 30}, {"x": np.float32([1, 2.3])}, {"x": np.zeros(2, np.float32)}
    converts(parse(text, 11), goal, *cases)


def test_integer_product_at_opset_9():
    text = "(uint8[n,3] x, uint8[3,2] w) => (int32[n,2] y) { y = MatMulInteger(x, w, p, q) }"
    converts(parse(text, 10, p=np.uint8(200), q=np.uint8([3, 250])), 9)


def dropout(operands, opset=13, **weights):
    text = f"(float[n] x) => (float[n] y, bool[n] mask) {{ y, mask = Dropout({operands}) }}"
    return parse(text, opset, **weights)


def test_dropout():
    assert "Dropout" not in converts(dropout("x, ratio, on", ratio=0.3, on=False), 9)
    assert "Dropout" not in converts(dropout("x, ratio, on", ratio=0.0, on=True), 11)
    text = "(float[n] x) => (float[n] y) { y, mask = Dropout%s }"
    converts(parse(text % "<seed=1>(x, ratio)", 13, ratio=0.3), 9)
    converts(parse(text % "<ratio=0.3>(x)", 9), 13)
    refuses(dropout("x, ratio, on", ratio=0.3, on=True), 11, "training mode", lowest=12)
    refuses(dropout("x", 11), 13, "mask")


def batch_norm(outputs, call, opset, dtype="float"):
    body = f"{call}(x, scale, bias, mean, variance)"
    weights = {"scale": (3,), "bias": (3,), "mean": (3,), "variance": [0.5, 1.0, 2.0]}
    text = f"({dtype}[n,3,k] x) => ({dtype}[n,3,k] y {outputs}) {{ {body} }}"
    return parse(text, opset, **weights)


def test_batch_normalization():
    plain = "y = BatchNormalization<epsilon=0.1>"
    assert converts(batch_norm("", plain, 15), 9) == ["BatchNormalization"]
    assert converts(batch_norm("", plain, 9), 15) == ["BatchNormalization"]
    converts(batch_norm("", plain, 15, "float16"), 11, tolerance=1e-3)


def test_batch_normalization_in_training_mode():
    outputs = ", float[3] m, float[3] v"
    call = "y, m, v = BatchNormalization<training_mode=1,momentum=0.7,epsilon=0.1>"
    model = batch_norm(outputs, call, 15)

    def expected(x):
        return ReferenceEvaluator(model).run(None, {"x": x})

    converts(model, 11, {"n": 1}, {"n": 4}, expected=expected)
    old = batch_norm(outputs, "y, m, v, p, q = BatchNormalization<momentum=0.7,epsilon=0.1>", 9)
    converts(old, 15, expected=expected)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_batch_first_layout(op, gates):
    def model(layout, x, state, y):
        operands = 'x, w, r, "", "", h' + ", h" * (op == "LSTM")
        call = f'{op}<layout={layout},hidden_size=4,direction="bidirectional">({operands})'
        signature = f"(float[{x}] x, float[{state}] h) => (float[{y}] y, float[{state}] last)"
        weights = {"w": (2, 4 * gates, 3), "r": (2, 4 * gates, 4)}
        return parse(f"{signature} {{ y, last = {call} }}", 14, **weights)

    def expected(x, h):
        feeds = {"x": x.swapaxes(0, 1), "h": h.swapaxes(0, 1)}
        y, last = run(model(0, "t,n,3", "2,n,4", "t,2,n,4"), feeds)
        return [y.transpose(2, 0, 1, 3), last.swapaxes(0, 1)]

    cases = {"n": 3, "t": 5}, {"n": 1, "t": 2}
    converts(model(1, "n,t,3", "n,2,4", "n,t,2,4"), 11, *cases, expected=expected)
