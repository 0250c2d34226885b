"""Quantized operators keep their integers bit for bit."""

import numpy as np
import pytest

from graphs import parse
from target_support import cured, declined, limit, only, refusing, without

NO_QUANTIZATION = (
    "QuantizeLinear DequantizeLinear DynamicQuantizeLinear "
    "QLinearConv QLinearMatMul ConvInteger MatMulInteger"
)
FLOAT_ARITHMETIC = "Add Sub Mul Div Round Clip"
PAIR = """(float[n, 3] x) => (float[n, 3] y) {
    q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, s, z) }"""
WEIGHT = "(float[n] x) => (float[n] y) { w = DequantizeLinear(q, s, z)  y = Mul(x, w) }"


def numbers(dtype, *shape):
    info = np.iinfo(dtype)
    return np.random.default_rng(len(shape)).integers(info.min, info.max, shape, dtype, True)


def keeps(model, target, change, **feeds):
    return cured(model, target, change, feeds=feeds, rtol=0, atol=0)


def wide_input():
    return np.linspace(-20, 20, 3000, dtype="f4").reshape(-1, 3)


@pytest.mark.parametrize(
    ("opset", "s", "z"),
    [(11, 0.1, np.uint8(7)), (13, [0.1, 0.02, 1.0], numbers("i1", 3)), (21, 0.001, np.int16(-5))],
)
def test_a_pair_needs_no_integer_type(opset, s, z):
    keeps(parse(PAIR, opset, s=s, z=z), only(FLOAT_ARITHMETIC), "fake-quantize", x=wide_input())


def test_a_pair_in_half_precision_stays():
    model = parse(PAIR.replace("float", "float16"), 19, s=np.float16(0.1), z=np.uint8(7))
    declined(model, only(FLOAT_ARITHMETIC), "DequantizeLinear")


@pytest.mark.parametrize("z", [np.uint8(128), np.int8(-128)])
def test_a_pair_moves_to_the_type_where_its_zero_point_is_zero(z):
    both = "QuantizeLinear DequantizeLinear"
    target = only(both, limit(both, "values(in2) != 0"))
    fixed = keeps(parse(PAIR, 13, s=0.1, z=z), target, "shift-zero-point", x=wide_input())
    assert fixed.ops == both.split()


def test_a_weight_moves_to_the_other_type():
    model = parse(WEIGHT, 13, q=numbers("u1", 300), s=0.1, z=np.uint8(128))
    target = refusing("DequantizeLinear", "type(in0) == uint8")
    assert "DequantizeLinear" in keeps(model, target, "shift-zero-point", x=np.ones(300, "f4")).ops


def test_a_weight_is_dequantized_within_the_allowance():
    small, large = (
        parse(WEIGHT, 13, q=numbers("i1", n), s=0.1, z=np.int8(3)) for n in (300, 500_000)
    )
    assert keeps(small, only("Mul"), "dequantize-weight", x=np.ones(300, "f4")).ops == ["Mul"]
    declined(large, only("Mul"), "DequantizeLinear")


@pytest.mark.parametrize(
    ("inputs", "when"), [("x, s", "len(ins) < 3"), ("x, s, z", "len(ins) > 2")]
)
def test_a_default_zero_point_comes_or_goes(inputs, when):
    text = f"(float[n, 3] x) => (uint8[n, 3] y) {{ y = QuantizeLinear({inputs}) }}"
    model = parse(text, 13, s=[0.1, 0.2, 0.3], z=np.zeros(3, "u1"))
    keeps(model, refusing("QuantizeLinear", when), "respell-zero-point", x=wide_input())


def test_a_zero_point_that_names_the_type_stays():
    text = "(float[n] x) => (int8[n] y) { y = QuantizeLinear(x, s, z) }"
    target = only("QuantizeLinear", limit("QuantizeLinear", "len(ins) > 2"))
    declined(parse(text, 13, s=0.1, z=np.int8(0)), target, "QuantizeLinear")


def test_dynamic_quantization():
    text = """(float[n, 3] x) => (uint8[n, 3] y, float s, uint8 z) {
        y, s, z = DynamicQuantizeLinear(x) }"""
    keeps(parse(text, 13), without(NO_QUANTIZATION), "decompose", x=wide_input() + 3)


@pytest.mark.parametrize(("channels", "products"), [(4, 1), (300, 2)])
def test_an_integer_convolution_is_exact_past_the_digits_of_float32(channels, products):
    text = f"""(uint8[n, {channels}, h, w] x) => (int32[n, 2, h, w] y) {{
        y = ConvInteger<pads = [1, 1, 1, 1]>(x, k, a, b) }}"""
    kernel = numbers("u1", 2, channels, 3, 3) | 128
    model = parse(text, 13, k=kernel, a=np.uint8(3), b=np.uint8(1))
    x = numbers("u1", 2, channels, 4, 5) | 128
    fixed = keeps(model, without(NO_QUANTIZATION), "integer-product-to-float", x=x)
    assert fixed.ops.count("Conv") == products


@pytest.mark.parametrize("terms", [5, 2000])
def test_an_integer_product_of_two_inputs(terms):
    text = f"""(uint8[n, {terms}] x, uint8[{terms}, 3] w) => (int32[n, 3] y) {{
        y = MatMulInteger(x, w, a, b) }}"""
    model = parse(text, 13, a=np.uint8(255), b=np.array([0, 1, 9], "u1"))
    target = without(NO_QUANTIZATION, limit("MatMul", "type(in0) != float32"))
    x, w = numbers("u1", 4, terms) // 2, numbers("u1", terms, 3) | 128
    keeps(model, target, "integer-product-to-float", x=x, w=w)


@pytest.mark.parametrize("terms", ["k", 5000])
def test_a_sum_that_might_be_rounded_stays(terms):
    text = f"""(uint8[2, {terms}] x, uint8[{terms}, 3] w) => (int32[2, 3] y) {{
        y = MatMulInteger(x, w) }}"""
    target = only("Cast Floor Add Sub Mul MatMul", limit("MatMul", "type(in0) != float32"))
    declined(parse(text, 13), target, "MatMulInteger")


def scales(weight_scale):
    zeros = {"xz": np.uint8(120), "wz": np.zeros(np.shape(weight_scale), "u1") + np.uint8(128)}
    return {"xs": 0.02, "ws": weight_scale, "ys": 0.13, "yz": np.uint8(100), **zeros}


@pytest.mark.parametrize("missing", ["QLinearConv", NO_QUANTIZATION])
@pytest.mark.parametrize("weight_scale", [0.01, [0.01, 0.02, 0.003, 0.007]])
def test_a_quantized_convolution(weight_scale, missing):
    text = """(uint8[n, 6, h, w] x) => (uint8[n, 4, ?, ?] y) {
        y = QLinearConv<group = 2, pads = [1, 0, 1, 2], strides = [2, 1]>(
            x, xs, xz, k, ws, wz, ys, yz, bias) }"""
    bias = np.array([-900, 0, 77, 4000], "i4")
    model = parse(text, 11, k=numbers("u1", 4, 3, 3, 3), bias=bias, **scales(weight_scale))
    keeps(model, without(missing), "split-off-rescaling", x=numbers("u1", 2, 6, 30, 30))


@pytest.mark.parametrize("opset", [10, 21])
@pytest.mark.parametrize("weight_scale", [0.01, [0.01, 0.02, 0.003]])
def test_a_quantized_matrix_product(weight_scale, opset):
    text = """(uint8[b, n, 16] x) => (uint8[b, n, 3] y) {
        y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz) }"""
    model = parse(text, opset, w=numbers("u1", 16, 3), **scales(weight_scale))
    keeps(model, without(NO_QUANTIZATION), "split-off-rescaling", x=numbers("u1", 2, 500, 16))


def test_a_result_with_several_scales_stays():
    text = "(uint8[3, 4] x) => (uint8[3, 3] y) { y = QLinearMatMul(x, xs, xz, w, ws, wz, ys, yz) }"
    weights = {**scales(0.01), "ys": [0.1, 0.2, 0.3], "yz": np.zeros(3, "u1")}
    model = parse(text, 13, w=numbers("u1", 4, 3), **weights)
    declined(model, without("QLinearMatMul"), "QLinearMatMul")
