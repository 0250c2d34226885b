"""onnxruntime's own operators, against onnxruntime where it runs them on a CPU."""

import numpy as np
import pytest

from graphs import fix, parse
from shape_support import assert_true_shapes, errors_of, shapes

SIZES = [{"b": 1, "s": 3, "p": 2}, {"b": 2, "s": 1, "p": 5}]
INPUTS = {
    "x": "float[b, s, 16]",
    "memory": "float[b, p, 16]",
    "narrow": "float[b, s, 8]",
    "rows": "float[s, 16]",
    "image": "float[b, 4, s, p]",
    "cache": "float[b, 2, p, 8]",
    "half_cache": "float[b, 1, p, 8]",
    "both_caches": "float[2, b, 2, p, 8]",
    "ids": "int32[b, s]",
    "positions": "int64[b, s]",
    "q": "uint8[b, s, 16]",
    "q_rows": "uint8[s, 16]",
    "q_image": "uint8[b, 4, s, p]",
    "q_last": "uint8[b, s, p, 4]",
    "mask": "bool[b, 1, 1]",
}
WEIGHTS = {
    "v16": (16,),
    "v4": (4,),
    "v48": (48,),
    "w": (16, 4),
    "qkv": (16, 48),
    "table": (9, 16),
    "angles": (9, 4),
    "kernel": (6, 4, 3, 3),
    "qw": np.ones((16, 4), np.uint8),
    "q_qkv": np.ones((16, 48), np.uint8),
    "q_kernel": np.ones((6, 4, 3, 3), np.uint8),
    "q_gates": np.ones((1, 16, 8), np.uint8),
    "q_recurrence": np.ones((1, 2, 8), np.uint8),
    "q_table": np.ones((9, 8), np.uint8),
    "table_scales": (9, 1),
    "blocks": np.ones((4, 1, 8), np.uint8),
    "sc": np.float32(0.5),
    "zp": np.uint8(1),
    "sc1": np.float32([0.5]),
    "zp1": np.uint8([1]),
}
WINDOW = "kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 1]"
NODES = [
    "y = Gelu (x)",
    "y = FastGelu (x, v16)",
    "y = BiasGelu (x, v16)",
    "y = QuickGelu (x)",
    "y = Trilu (x)",
    "y, mean, deviation, sum = SkipLayerNormalization (x, x, v16, v16)",
    "y, mean, deviation, sum = SkipSimplifiedLayerNormalization (x, x, v16)",
    'y, index, sum = EmbedLayerNormalization (ids, "", table, table, "", v16, v16, ids)',
    f'y = FusedConv <{WINDOW}, activation="Relu"> (image, kernel)',
    'y = FusedGemm <activation="Relu"> (rows, w, v4)',
    "y = FusedMatMul <transB=1> (x, memory)",
    "y = FusedMatMul <transBatchA=1, transBatchB=1, transA=1> (x, narrow)",
    "y = TransposeMatMul <transA=1> (x, narrow)",
    "y = MatMulNBits <K=16, N=4, bits=4, block_size=16> (x, blocks, v4)",
    "y = GatherBlockQuantized <block_size=16> (q_table, positions, table_scales)",
    "y = Attention <num_heads=2> (x, qkv, v48)",
    "y = Attention <num_heads=2, qkv_hidden_sizes=[20, 20, 8]> (x, qkv, v48)",
    'y, present = Attention <num_heads=2> (x, qkv, v48, "", both_caches)',
    'y, present = QAttention <num_heads=2> (q, q_qkv, v48, sc, sc, "", zp, zp, both_caches)',
    "y = MultiHeadAttention <num_heads=2> (x, x, narrow)",
    "y = MultiHeadAttention <num_heads=2> (x, cache, cache)",
    "y, k, v = MultiHeadAttention <num_heads=2> (x, memory, memory)",
    'y, k, v = MultiHeadAttention <num_heads=2> (x, x, x, "", "", "", cache, cache)',
    "y = RotaryEmbedding <num_heads=2, rotary_embedding_dim=8> (x, positions, angles, angles)",
    "y = QuantizeLinear (x, sc, zp)",
    "y = DequantizeLinear (q, sc, zp)",
    "y = DynamicQuantizeMatMul (x, qw, sc)",
    "y = MatMulIntegerToFloat (q, qw, sc, sc)",
    "y = QGemm (q_rows, sc, zp, qw, sc, zp)",
    'y = QGemm (q_rows, sc, zp, qw, sc, zp, "", sc, zp)',
    "y = QLinearAdd (q_rows, sc, zp, q, sc, zp, sc, zp)",
    "y = QLinearMul (q, sc, zp, q_rows, sc, zp, sc, zp)",
    "y = QLinearSigmoid (q, sc, zp, sc, zp)",
    "y = QLinearLeakyRelu (q, sc, zp, sc, zp)",
    "y = QLinearSoftmax <opset=13> (q, sc, zp, sc, zp)",
    "y = QLinearWhere (mask, q_rows, sc, zp, q_rows, sc, zp, sc, zp)",
    "y = QLinearConcat <axis=1> (sc, zp, q, sc, zp, q, sc, zp)",
    "y = QLinearGlobalAveragePool (q_image, sc, zp, sc, zp)",
    "y = QLinearGlobalAveragePool <channels_last=1> (q_last, sc, zp, sc, zp)",
    f"y = QLinearAveragePool <{WINDOW}> (q_image, sc, zp, sc, zp)",
    f"y = QLinearConv <{WINDOW}, channels_last=1> (q_last, sc, zp, q_kernel, sc, zp, sc, zp)",
    """y, h, c = DynamicQuantizeLSTM <hidden_size=2>
        (x, q_gates, q_recurrence, "", "", "", "", "", sc1, zp1, sc1, zp1)""",
]


def build(node, before="", domain="com.microsoft."):
    words = set((before + node).replace("(", " ").replace(")", " ").replace(",", " ").split())
    inputs = ", ".join(f"{type_text} {name}" for name, type_text in INPUTS.items() if name in words)
    text = f"({inputs}) => (y) {{ {before} {node.replace(' = ', ' = ' + domain, 1)} }}"
    weights = {name: value for name, value in WEIGHTS.items() if name in words}
    return parse(text, domains=["com.microsoft"], **weights)


@pytest.mark.parametrize("node", NODES)
def test_shapes_are_those_of_onnxruntime(node):
    assert_true_shapes(build(node), SIZES)


def test_rms_norm_in_the_standard_domain():
    model = build("y = SimplifiedLayerNormalization (x, v16)", domain="")
    assert assert_true_shapes(model, SIZES)["y"] == ["b", "s", 16]
    assert [finding.code for finding in fix(model).report.findings] == ["unknown-operator"]


def test_group_query_attention_with_a_growing_cache():
    lengths = """new = Shape <start=1, end=2> (x) old = Shape <start=2, end=3> (half_cache)
        sum = Add (new, old) total = Cast <to=6> (sum) batch = Shape <end=1> (x)
        one = Constant <value = int32 {1}> () last = Sub (total, one) ends = Expand (last, batch)"""
    node = """y, k, v = GroupQueryAttention <num_heads=2, kv_num_heads=1>
        (x, narrow, narrow, half_cache, half_cache, ends, total)"""
    assert assert_true_shapes(build(node, lengths), SIZES)["k"] == ["b", 1, "s + p", 8]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("y = GroupNorm <groups=2, activation=0> (image, v4, v4)", ["b", 4, "s", "p"]),
        ("y = BiasSplitGelu (x, v16)", ["b", "s", 8]),
        ("y = GemmFastGelu (x, w)", ["b", "s", 4]),
    ],
)
def test_operators_of_other_devices(node, expected):
    assert shapes(build(node))["y"] == expected


@pytest.mark.parametrize("node", ["y = FusedConv (image)", 'y = BiasGelu ("", v16)'])
def test_a_missing_operand_is_a_finding(node):
    assert [finding.code for finding in errors_of(fix(build(node)))] == ["invalid-node"]
