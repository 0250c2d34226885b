"""Softmax and the normalizations."""

import numpy as np
import pytest

from graphs import parse
from target_support import cured, declined, only, refusing, without

STATISTICS = {"s": (4,), "b": (4,), "m": (4,), "v": np.float32([0.5, 1, 2, 3])}
CALLS = {
    "BatchNormalization": "BatchNormalization(x, s, b, m, v)",
    "InstanceNormalization": "InstanceNormalization<epsilon = 0.01>(x, s, b)",
    "LRN": "LRN<size = 3, alpha = 0.7, beta = 0.6, bias = 1.5>(x)",
    "MeanVarianceNormalization": "MeanVarianceNormalization(x)",
    "LpNormalization": "LpNormalization<axis = 1, p = 1>(x)",
    "Softmax": "Softmax<axis = 1>(x)",
    "LogSoftmax": "LogSoftmax<axis = 2>(x)",
}


def model_of(call, shape="n, 4, 3, w", opset=17, inputs="", **weights):
    return parse(
        f"(float[{shape}] x{inputs}) => (float[{shape}] y) {{ y = {call} }}", opset, **weights
    )


@pytest.mark.parametrize("opset", [9, 13, 18])
@pytest.mark.parametrize("op", CALLS)
def test_decompositions(op, opset):
    cured(model_of(CALLS[op], opset=opset, **STATISTICS), without(op), "decompose")


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_softmax_survives_large_and_masked_scores(op):
    feeds = {"x": np.float32([[1e4, 1e4 - 1, -1e4], [-np.inf, 0, 1]])}
    cured(model_of(f"{op}(x)", "n, 3"), without("Softmax LogSoftmax"), "decompose", feeds=feeds)


def test_log_softmax_is_never_the_logarithm_of_softmax():
    declined(model_of("LogSoftmax(x)"), only("Softmax Log"), "LogSoftmax")


def test_an_old_softmax_is_flattened_for_a_target_that_would_not():
    target = refusing("Softmax", "axis != rank(in0) - 1")
    cured(model_of("Softmax<axis = 1>(x)", opset=11), target, "reshape-around-axis")
    cured(model_of("Softmax<axis = 1>(x)", opset=13), target, "transpose-axis")


def test_a_zero_vector_has_no_direction():
    feeds = {"x": np.float32([[0, 0], [3, -4]])}
    for target in without("LpNormalization Cast Where"), without("LpNormalization"):
        cured(model_of("LpNormalization(x)", "n, 2"), target, "decompose", feeds=feeds)
    declined(model_of("LpNormalization<p = 3>(x)"), target, "LpNormalization")


def test_a_very_wide_lrn_is_declined():
    declined(model_of("LRN<size = 65>(x)"), without("LRN"), "LRN")


def test_batch_normalization_in_training():
    text = """(float[n, 4, 3] x) => (float[n, 4, 3] y, float[4] rm, float[4] rv) {{
        y, rm, rv{} = BatchNormalization<momentum = 0.8{}>(x, s, b, m, v) }}"""
    model = parse(text.format("", ", training_mode = 1"), 15, **STATISTICS)
    cured(model, refusing("BatchNormalization", "training_mode == 1"), "decompose")
    old = parse(text.format(", sm, sv", ""), 9, **STATISTICS)
    declined(old, without("BatchNormalization"), "BatchNormalization")


@pytest.mark.parametrize("shape", ["n, 4, w", "n, 4, 2, h, w"])
@pytest.mark.parametrize("op", ["BatchNormalization", "InstanceNormalization"])
def test_other_ranks(op, shape):
    model = model_of(CALLS[op], shape, **STATISTICS)
    assert op in cured(model, refusing(op, "rank(in0) != 4"), "change-norm-rank").ops


def test_a_run_time_scale_of_instance_normalization():
    model = model_of(CALLS["InstanceNormalization"], inputs=", float[4] s", b=(4,))
    fixed = cured(
        model, refusing("InstanceNormalization", "not constant(in1)"), "detach-norm-operands"
    )
    assert "InstanceNormalization" in fixed.ops


@pytest.mark.parametrize(
    ("call", "when", "weights"),
    [
        ("LayerNormalization<axis = 1>(x, s, b)", "axis != -1", {"s": (3, 4), "b": (3, 4)}),
        ("LayerNormalization(x, s)", "not present(in2)", {"s": (4,)}),
        ("LayerNormalization(x, s, b)", "rank(in1) != 1", {"s": (3, 4), "b": (4,)}),
        ("LayerNormalization(x, g, b)", "not constant(in1)", {"b": (4,)}),
        ("RMSNormalization<axis = 1>(x, s)", "axis != -1", {"s": (3, 4)}),
    ],
)
def test_the_plain_form_of_layer_normalization(call, when, weights):
    op = call.replace("<", "(").split("(")[0]
    model = model_of(call, "n, 3, 4", 23, ", float[4] g", **weights)
    assert op in cured(model, refusing(op, when), "plain-layer-norm").ops


def test_further_outputs_of_layer_normalization():
    text = "(float[n, 4] x) => (float[n, 4] y{}) {{ y, m, d = LayerNormalization(x, s) }}"
    target = refusing("LayerNormalization", "len(outs) > 1")
    fixed = cured(parse(text.format(""), s=(4,)), target, "drop-unused-outputs")
    assert fixed.ops == ["LayerNormalization"]
    cured(parse(text.format(", float[n, 1] d"), s=(4,)), target, "decompose")
