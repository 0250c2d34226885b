"""What the fuzzer found, and faults of the same kinds, each reduced to a few nodes."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import onnxfix
from graphs import fix, fix_and_compare, parse
from target_support import declined, limit, obstacles, refusing, target_file, without

SMALLEST, LARGEST = -(2**63), 2**63 - 1


def with_opset(model, opset):
    model.opset_import[0].version = opset
    return model


@pytest.mark.parametrize("opset", [0, 4097])
@pytest.mark.parametrize("op", ["Add", "GridSample"])
def test_a_function_is_not_converted_to_an_unknown_opset(op, opset):
    text = f"""(float[1, 2, 2, 2] x) => (float[] y) {{ y = local.F(x) }}
    <domain: "local", opset_import: ["" : 17]> F (p) => (q) {{ q = {op}(p, p) }}"""
    model = with_opset(parse(text, domains=["local"]), opset)
    with pytest.raises(onnxfix.OpsetError, match="only up to opset"):
        fix(model, grid_sample="mmcv")
    assert fix(model, target=without(op)).ops == ["F"]


def test_a_recurrent_layer_without_its_first_output_moves_to_float32():
    text = """(float16[3, 1, 2] x) => (float16[1, 1, 2] h) {
        s = Sin(x)
        "", h = RNN<hidden_size = 2>(s, w, w) }"""
    model = parse(text, w=np.full((1, 2, 2), 0.25, np.float16))
    target = target_file(limit("Sin RNN", "type(in0) == float16"))
    assert fix_and_compare(model, target=target, rtol=1e-2, atol=1e-2).fired["change-type"] == 2


def test_the_most_negative_axis_of_an_unknown_rank():
    model = parse(f"(float[] x) => (float[] y) {{ y = Hardmax<axis = {SMALLEST}>(x) }}")
    declined(model, refusing("Hardmax", None), "Hardmax")


RANKS_DIFFER = """If<then_branch = a () => (float[] a{0}) {{ a{0} = Squeeze(x, axes) }},
                     else_branch = b () => (float[] b{0}) {{ b{0} = Identity(x) }}>(c)"""


def test_a_branch_before_a_shape_that_cannot_be_read():
    text = f"""(bool c, float[1, 2] x) => (float[] y) {{
        t = {RANKS_DIFFER.format(1)} y = Reshape(t, s) }}"""
    model = parse(text, axes=[0], s=[2])
    model.graph.initializer[1].segment.end = 1
    declined(model, without("If"), "If")


def test_a_branch_before_another_whose_output_is_omitted():
    text = f"""(bool c, float[1, 2] x) => (float[] y) {{
        y = {RANKS_DIFFER.format(1)} z = {RANKS_DIFFER.format(2)} }}"""
    model = parse(text, axes=[0])
    model.graph.node[1].output[0] = ""
    assert "If" in fix(model, target=without("If"), simplify=False).ops


def test_strides_of_more_axes_than_we_follow():
    ones, strides = ", ".join(["1"] * 64), ", ".join([str(SMALLEST)] * 64)
    attributes = f'auto_pad = "SAME_UPPER", kernel_shape = [{ones}], strides = [{strides}]'
    text = f"(float[] x, float[] w) => (float[] y) {{ y = ConvTranspose<{attributes}>(x, w) }}"
    assert fix(parse(text), opset=13).ops == ["ConvTranspose"]


def test_the_last_import_stays():
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) z = Neg(x) }")
    model.opset_import[0].CopyFrom(helper.make_opsetid("com.microsoft", 1))
    fixed = fix(model)
    assert fixed.ops == ["Neg"]
    assert fix(fixed.model).model == fixed.model


def messages(model):
    with onnxfix.load(model) as loaded:
        return " ".join(finding.message for finding in loaded.check())


def test_a_refusal_at_an_unknown_opset_advises_no_higher_one():
    text = """(float[1, 1, 2, 2] x, float[1, 2, 2, 2] g) => (float[] y) {
        y = mmdeploy.grid_sampler<padding_mode = 9>(x, g) }"""
    model = with_opset(parse(text, domains=["mmdeploy"]), 0)
    with pytest.raises(onnxfix.OpsetError, match=r"padding is unknown$"):
        fix(model, grid_sample="decompose")


FAULTY_GRAPH = 'b () => (float[] z) { "" = Constant<value_int = 1>() z = Neg(x) }'


@pytest.mark.parametrize("call", ["Relu<__body", "com.microsoft.Gelu<body", "local.F<body"])
def test_a_graph_that_its_node_does_not_run_is_inferred_all_the_same(call):
    text = f"""(float[2] x) => (float[2] y) {{ y = {call} = {FAULTY_GRAPH}>(x) }}
    <domain: "local", opset_import: ["" : 17]> F <body> (p) => (q) {{ q = Relu(p) }}"""
    found = messages(parse(text, domains=["local", "com.microsoft"]))
    assert "output 0 is required" in found
    assert ("cannot hold a subgraph" in found) == (not call.startswith("local"))


def test_a_graph_attribute_that_refers_to_itself():
    branches = "then_branch: graph = @body, else_branch: graph = @body"
    text = f"""(bool c) => (bool y) {{
        y = local.F<body = b () => (bool z) {{ z = If<{branches}>(c) }}>(c) }}
    <domain: "local", opset_import: ["" : 17]> F <body> (c) => (q) {{ q = If<{branches}>(c) }}"""
    model = parse(text, domains=["local"])
    assert "refers to itself" in messages(model)
    with pytest.raises(onnxfix.InvalidGraphError, match="refers to itself"):
        fix(model)


@pytest.mark.parametrize(("declared", "axis"), [("float", 0), ("float[2]", LARGEST)])
def test_a_declared_rank_that_lacks_the_axis(declared, axis):
    text = f"""(float[] x) => (float[] y) <{declared} t> {{
        t = Concat<axis = {axis}>(x, x) y = Neg(t) }}"""
    assert fix(parse(text)).ops == ["Concat", "Neg"]


def test_no_elements_are_followed_into_a_declared_shape():
    text = "(float[] x) => (float[] y) <float[2] t> { t = Add(w, x) y = Neg(t) }"
    assert fix(parse(text, w=np.ones((2, 3), np.float32))).ops == ["Add", "Neg"]


def test_a_target_asks_about_a_node_of_no_known_opset():
    model = parse('(float[2] x) => (float[2] y) { y = Add(x, "") }')
    assert obstacles(with_opset(model, 0), "opencv:4.5.4")[0].code == "target-opset"


def test_a_condition_may_ask_anything_of_any_node():
    sources = (Path(__file__).parents[2] / "csrc/targets").glob("*facts.c")
    facts = re.findall(r'"(\w+)", OF_NODE', "".join(path.read_text() for path in sources))
    assert len(facts) > 30
    text = """(float[2] x) => (float[2] y) {
        a = my.Op() "" = my.Op(x) b = my.Op("", x) c = my.Op(x, "") y = Identity(x) }"""
    when = " or ".join(f"known({fact}()) == 2" for fact in facts) + " or true"
    target = target_file(limit("my::Op", when), operators=["my::Op", "Identity"])
    assert len(obstacles(parse(text, domains=["my"]), target)) == 4


def test_the_body_of_a_call_that_does_not_fit_is_inferred_all_the_same():
    text = """(float[2] x) => (float[2] y) { y = local.F(x, x) }
    <domain: "local", opset_import: ["" : 17]>
    F (p) => (q) { "" = Constant<value_int = 1>() q = Relu(p) }"""
    assert "more inputs or outputs than its function" in messages(parse(text, domains=["local"]))


def test_a_custom_grid_sample_stays_at_an_unknown_opset():
    text = "(float[1, 2, 2, 2] x) => (float[] y) { y = com.microsoft.GridSample(x, x) }"
    model = with_opset(parse(text, domains=["com.microsoft"]), 4097)
    assert fix(model, target="onnxruntime:1.9").model.graph.node == model.graph.node


def test_the_most_negative_axis_of_a_scan_is_explained():
    body = "b (float[2] item) => (float[2] out) { out = RandomNormal<shape = [2]>() }"
    text = f"""(float[] x) => (float[] y) {{
        y = Scan<num_scan_inputs = 1, scan_input_axes = [{SMALLEST}], body = {body}>(x) }}"""
    with onnxfix.load(parse(text)) as model:
        assert "Scan" in str(model.explain("y"))


@pytest.mark.parametrize("shape", ["196", "0, 0"])
def test_a_transform_whose_length_is_a_list(shape):
    text = f"(float[1, 4, 2] x, int64[{shape}] n) => (float[] y) {{ y = DFT(x, n) }}"
    with pytest.raises(onnxfix.OpsetError, match="its length must be one number"):
        fix(parse(text), opset=13)
