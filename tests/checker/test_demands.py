"""What operators demand beyond their signatures: each row of demands.def has a case."""

import re
from pathlib import Path

import pytest

import onnxfix
from graphs import parse

TABLE = Path(__file__).parents[2] / "csrc" / "rules" / "demands.def"
SEVERITIES = {"BAD_ATTRIBUTE": "error", "ODD_ATTRIBUTE": "warning", "BAD_OPERAND": "warning"}

# "opset: node". An operand is named by its type (float, int64, bool or uint8) and its sizes, and
# {broken|sound} marks where the faulty node and its twin differ.
CASES = """
17: y = Cast<to = {0|1}>(f2)
17: y = SequenceEmpty<dtype = {0|1}>()
18: y, z = Split{|<num_outputs = 2>}(f4)
17: y = Resize(f1_1_2_2{|, "", f4})
17: y = Resize(f1_1_2_2, "", {f4|""}, i4)
17: y{, m, v|} = BatchNormalization(f2_3, f3, f3, f3, f3)
18: y = ScatterND<reduction = "{sum|add}">(f4, i1_1, f1)
21: y = GroupNormalization<num_groups = {0|2}>(f1_4_2, f4, f4)
23: y = Attention<q_num_heads = {0|2}, kv_num_heads = 2>(f1_2_4, f1_2_4, f1_2_4)
23: y = Attention<q_num_heads = 2{|, kv_num_heads = 2}>(f1_2_4, f1_2_4, f1_2_4)
23: y = RotaryEmbedding{|<num_heads = 1>}(f1_2_4, f1_2_2, f1_2_2)
29: y, s = LinearAttention<HEADS, update_rule = "{x|linear}">(f1_2_4, f1_2_4, f1_2_4)
29: y, s = CausalConvWithState<activation = "{relu|silu}">(f1_2_4, f2_1_3)
20: y = Gelu<approximate = "{erf|tanh}">(f2)
29: y = Unpack<bits = {9|4}>(u2, i)
17: y = Constant<value_int = {0|1}>()
17: y = ConstantOfShape<value = float{|[1]} ONE>(i1)
17: y = ArgMax<keepdims = {2|1}>(f2)
17: y = MaxPool<kernel_shape = [2], auto_pad = "{SAME|SAME_UPPER}">(f1_1_4)
17: y = MaxPool<kernel_shape = [2], dilations: ints = [{|1}]>(f1_1_4)
18: y = Col2Im<strides = [{1|1, 1}]>(f1_4_4, i2, i2)
17: y = SoftmaxCrossEntropyLoss<reduction = "{max|sum}">(f2_3, i2)
9: y = Flatten<axis = {-1|1}>(f2_3)
17: y = BatchNormalization<training_mode = {1|0}>(f2_3, f3, f3, f3, f3)
13: y{, m|} = BatchNormalization(f2_3, f3, f3, f3, f3)
23: y, k{|, v} = Attention(f1_1_2_4, f1_1_2_4, f1_1_2_4, "", f1_1_3_4, f1_1_3_4)
17: y = Reshape(f4, {i1_1|i1})
17: y = ConstantOfShape({i|i1})
17: y = Resize(f1_1_2_2, "", "", {i1_4|i4})
17: y, z = TopK(f4, {i|i1})
17: y = EyeLike({f2_2_2|f2_2})
17: y = Trilu({f2|f2_2})
17: y = Dropout(f2, {f1|f})
17: y = Range({f2|f}, f, f)
20: y = DFT(f1_4_1, {i1|i})
17: y = ReverseSequence(f2_2, {i2_1|i2})
17: y = OneHot(i2, i, {f3|f2})
20: y = AffineGrid(f1_2_3, {i3|i4})
17: y = RoiAlign(f1_1_4_4, f2_4, {i|i2})
17: y = Gemm(f2_3, f3_4, {f3|f4})
17: y = NegativeLogLikelihoodLoss(f2_3, i2, {f2|f3})
17: y = NegativeLogLikelihoodLoss(f2_3_4, {i2_3|i2_4})
17: y = DFT({f1_4_3|f1_4_2})
20: y = DFT<inverse = 1, onesided = 1>({f1_4_1|f1_4_2})
17: y = STFT(f1_8_1, i, {f1_4|f4})
29: y = SwiGLU(f2_4, {f2_1|f2_4})
17: y = MaxUnpool<kernel_shape = [2]>(f1_1_2, {i1_2_2|i1_1_2})
24: y = TensorScatter(f2_4_3, f2_1_3, {i3|i2})
23: y, k, v = Attention(f1_1_2_4, f1_1_2_4, f1_1_2_4, "", f1_1_3_4, {f1_3_4|f1_1_3_4})
23: y = Attention(f1_1_2_4, f1_1_2_4, {f1_1_3_4|f1_1_2_4})
29: y, s = LinearAttention<HEADS, update_rule = "gated">(f1_2_4, f1_2_4, f1_2_4, "", f{3|1}_2_4)
29: y, s = CausalConvWithState(f1_2_4, f2_1_3, {f3|f2})
29: y = GroupedMatMul(f4_3, f2_3_5, i4_1, {f2_4|f2_5})
""".strip().splitlines()
TYPES = {"f": "float", "i": "int64", "b": "bool", "u": "uint8"}


def rows():
    for breach, rest in re.findall(r"(?ms)^(?:DEMAND|TESTED)\((\w+),(.*?\")\)$", TABLE.read_text()):
        yield breach, re.findall(r'"([^"]*)"', rest)[-1]


def findings(case, side):
    opset, node = re.sub(r"\{(.*?)\|(.*?)\}", rf"\{side}", case).split(": ", 1)
    node = node.replace("HEADS", "q_num_heads = 1, kv_num_heads = 1").replace("ONE", "{1}")
    names = sorted(set(re.findall(r"\b[fibu][\d_]*\b", node)))
    sizes = {name: f"[{name[1:].replace('_', ',')}]" if name[1:] else "" for name in names}
    inputs = ", ".join(f"{TYPES[name[0]]}{sizes[name]} {name}" for name in names)
    model = parse(f"({inputs}) => () {{ {node} }}", opset=int(opset))
    for attribute in model.graph.node[0].attribute:
        if not attribute.i:  # as proto3 writes it
            attribute.ClearField("i")
    return [f for f in onnxfix.load(model).check() if f.code in ("invalid-node", "shape-conflict")]


def test_each_row_has_a_case():
    assert len(list(rows())) == len(CASES)


@pytest.mark.parametrize(("case", "row"), list(zip(CASES, rows())), ids=CASES)
def test_demand(case, row):
    breach, message = row
    assert [(f.severity, f.message) for f in findings(case, 1)] == [(SEVERITIES[breach], message)]
    assert findings(case, 2) == []


def test_an_odd_operand_in_a_branch_is_only_a_note():
    text = """(float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (float[2] u) { u = Dropout(x, x) },
                   else_branch = e () => (float[2] v) { v = Neg(x) }> }"""
    found = [f for f in onnxfix.load(parse(text)).check() if f.code == "shape-conflict"]
    assert [(finding.node, finding.severity) for finding in found] == [("u", "note")]
