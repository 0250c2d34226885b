"""onnxruntime's own operators, for targets that have only the standard ones."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import assert_close, fix, parse, random_inputs, run
from layer_support import layer
from target_support import cured, declined, without

STANDARD = without("")
CHANGE = "contrib-to-standard"
TOKENS = "2, s, 8"
RNG = np.random.default_rng(0)


def contrib(op, *operands, **options):
    return layer(f"com.microsoft.{op}", *operands, **options)


def bytes_of(*shape, dtype=np.uint8):
    return RNG.integers(0, 100, shape).astype(dtype)


MASK = np.int32([[1, 1, 0], [1, 0, 0]])
PROJECTION = (8, 24), (24,)
WINDOW = {"pads": [1, 1, 1, 1], "kernel_shape": [3, 3]}
FUSED = [
    contrib("Gelu", TOKENS),
    contrib("BiasGelu", TOKENS, (8,), opset=11),
    contrib("FastGelu", TOKENS, (8,)),
    contrib("QuickGelu", TOKENS),
    contrib("Trilu", TOKENS, 1, upper=0),
    contrib("FusedConv", "n, 2, 5, 5", (3, 2, 3, 3), (3,), activation="Relu", **WINDOW),
    contrib(
        "FusedConv",
        "1, 2, 5, 5",
        (3, 2, 1, 1),
        None,
        "1, 3, 5, 5",
        activation="Clip",
        activation_params=[-0.5, 1.0],
    ),
    contrib(
        "FusedGemm", "n, 4", (5, 4), (5,), transB=1, activation="LeakyRelu", activation_alpha=0.2
    ),
    contrib("FusedMatMul", "2, 3, 4", "2, 5, 4", transB=1, alpha=0.5),
    contrib("FusedMatMul", "4, 2, 3", "4, 2, 5", transBatchA=1, transBatchB=1, transA=1, alpha=2.0),
    contrib("TransposeMatMul", "n, 4, 3", (4, 5), transA=1),
    contrib("SkipLayerNormalization", TOKENS, TOKENS, (8,), (8,), (8,), opset=12),
    contrib("SkipSimplifiedLayerNormalization", TOKENS, TOKENS, (8,), (8,), epsilon=0.1),
    layer("SimplifiedLayerNormalization", TOKENS, (8,), epsilon=0.1, axis=-1),
    contrib("Attention", TOKENS, *PROJECTION, num_heads=2, unidirectional=1),
    contrib("Attention", TOKENS, *PROJECTION, np.int32([3, 1]), num_heads=2, opset=11),
    contrib(
        "Attention",
        TOKENS,
        (8, 14),
        (14,),
        MASK,
        None,
        "2, 2, s, s",
        num_heads=2,
        qkv_hidden_sizes=[4, 4, 6],
        scale=0.3,
    ),
    contrib("MultiHeadAttention", "2, 5, 8", "2, 3, 8", "2, 3, 4", (20,), MASK, num_heads=2),
    contrib("RotaryEmbedding", "2, 3, 8", MASK.astype(np.int64), (4, 2), (4, 2), interleaved=1),
]


@pytest.mark.parametrize("model", FUSED, ids=lambda model: model.graph.node[0].op_type)
def test_a_fused_operator_comes_apart(model):
    assert cured(model, STANDARD, CHANGE).model.graph.node[0].domain == ""


def test_embeddings_come_apart():
    model = parse(
        """(int32[2, s] ids, int32[2, s] parts, int32[2, s] mask)
        => (float[2, s, 4] y, int32[2] n) {
        y, n = com.microsoft.EmbedLayerNormalization(ids, parts, w, p, t, g, b, mask) }""",
        domains=["com.microsoft"],
        w=(5, 4),
        p=(6, 4),
        t=(2, 4),
        g=(4,),
        b=(4,),
    )
    cured(model, STANDARD, CHANGE, feeds={"mask": MASK})


def gelu(x):
    return run(layer("Gelu", "a, b, c", opset=20), {"x0": x})[0]


def group_norm(x, scale, bias):
    groups = x.reshape(2, -1, 2, 2)
    centered = groups - groups.mean((1, 3), keepdims=True)
    y = (centered / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape)
    return y * scale + bias


def silu(x):
    return x / (1 + np.exp(-x))


def fast_gelu(x):
    return x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (contrib("BiasAdd", TOKENS, "8", TOKENS), lambda x, bias, skip: x + bias + skip),
        (
            contrib("BiasSplitGelu", TOKENS, "8"),
            lambda x, bias: (x + bias)[..., :4] * gelu((x + bias)[..., 4:]),
        ),
        (contrib("GemmFastGelu", TOKENS, "8, 3", "3"), lambda x, w, bias: fast_gelu(x @ w + bias)),
        (
            contrib("GroupNorm", "2, 3, 5, 4", "4", "4", groups=2, activation=1),
            lambda *operands: silu(group_norm(*operands)),
        ),
        (
            contrib("SkipGroupNorm", "2, 3, 5, 4", "4", "4", "2, 4", "4", groups=2, activation=0),
            lambda x, g, b, skip, bias: group_norm(x + skip[:, None, None] + bias, g, b),
        ),
    ],
)
def test_operators_without_a_cpu_kernel_follow_their_definition(model, expected):
    fixed, feeds = fix(model, target=STANDARD), random_inputs(model)
    assert fixed.fired[CHANGE]
    assert_close(run(fixed.model, feeds)[0], expected(*feeds.values()))


def quantized(op, shape, *operands, result=TensorProto.UINT8, **options):
    model = contrib(op, f"uint8: {shape}", *operands, **options)
    model.graph.output[0].type.tensor_type.elem_type = result
    return model


IN, OUT = (0.0371, np.uint8(41)), (0.0533, np.uint8(17))
IMAGE = "1, 4, 4, 4"
FLOAT = TensorProto.FLOAT
WEIGHT = bytes_of(4, 4)
QUANTIZED = [
    quantized("DequantizeLinear", IMAGE, *IN, result=FLOAT),
    quantized("QLinearAdd", IMAGE, *IN, bytes_of(4), *OUT, *OUT),
    quantized("QLinearMul", IMAGE, *IN, bytes_of(4), *OUT, OUT[0]),
    quantized("QLinearSigmoid", IMAGE, *IN, 0.004, np.uint8(0)),
    quantized("QLinearLeakyRelu", IMAGE, *IN, *OUT, alpha=0.3),
    quantized("QLinearSoftmax", IMAGE, *IN, 1 / 256, np.uint8(0), axis=1, opset=13),
    quantized("QLinearAveragePool", IMAGE, *IN, *OUT, channels_last=1, **WINDOW),
    quantized("QLinearGlobalAveragePool", IMAGE, *IN, *OUT),
    quantized("QLinearConv", IMAGE, *IN, bytes_of(2, 4, 1, 1), *IN, *OUT, channels_last=1),
    quantized("MatMulIntegerToFloat", IMAGE, WEIGHT, 0.1, 0.2, IN[1], OUT[1], (4,), result=FLOAT),
    quantized("QGemm", "4, 4", *IN, WEIGHT, *IN, np.int32([5, -9, 0, 70]), *OUT, transB=1),
    contrib("DynamicQuantizeMatMul", IMAGE, WEIGHT, *IN, (4,)),
    contrib("QLinearConcat", *OUT, "4, 4", *IN, WEIGHT, *OUT, axis=1, dtype="uint8", rank=2),
    contrib("QLinearWhere", "bool: 4, 4", "4, 4", *IN, WEIGHT, *OUT, *OUT, dtype="uint8"),
    contrib("QuantizeLinear", "float: 4, 4", *IN, dtype="uint8"),
]


@pytest.mark.parametrize("model", QUANTIZED, ids=lambda model: model.graph.node[0].op_type)
def test_a_quantized_operator_comes_apart(model):
    rng = np.random.default_rng(1)
    feeds = {
        name: rng.integers(0, 100, x.shape).astype(np.uint8)
        for name, x in random_inputs(model).items()
        if x.dtype == np.uint8
    }
    if model.graph.node[0].op_type == "QLinearSoftmax":
        model.graph.node[0].attribute.add(name="opset", i=13, type=2)
    cured(model, STANDARD, CHANGE, feeds=feeds)


@pytest.mark.parametrize(
    "model",
    [
        contrib("FusedConv", "n, 2, 5, 5", (3, 2, 3, 3), activation="Unheard"),
        contrib("BiasGelu", TOKENS, (7,)),
        contrib("Attention", TOKENS, *PROJECTION, None, "2, 2, 2, p, 4", num_heads=2),
        contrib("Attention", TOKENS, *PROJECTION, np.int32([3, 2, 0, 1]), num_heads=2),
        contrib("Attention", TOKENS, *PROJECTION, num_heads=0),
        contrib("MultiHeadAttention", "2, 3, 2, 3, 4", num_heads=2, rank=3),
        contrib("RotaryEmbedding", TOKENS, [0], (4, 2), (4, 2)),
    ],
)
def test_caches_packed_forms_and_malformed_nodes_stay(model):
    declined(model, STANDARD, f"com.microsoft::{model.graph.node[0].op_type}")
