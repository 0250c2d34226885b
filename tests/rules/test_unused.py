"""Inputs and weights that no output depends on."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper

import onnxfix
from graphs import fix, fix_and_compare, parse
from rule_support import found, in_branch, in_function, in_loop

BIG = (256,)


def relu(extra="", inputs="", outputs="", **options):
    text = f"(float[256] x {inputs}) => (float[256] y {outputs}) {{ y = Relu(x) {extra} }}"
    return parse(text, **options)


def names(graph):
    return [tensor.name for tensor in graph.initializer]


def assert_kept(model):
    assert found(model, "unused-weight") == []
    assert names(fix(model, simplify=False).model.graph) == names(model.graph)


@pytest.mark.parametrize(("shape", "severity"), [((256,), "warning"), ((255,), "note")])
def test_only_a_weight_of_some_size_is_a_warning(shape, severity):
    [finding] = found(relu(w=shape), "unused-weight")
    assert (finding.severity, finding.fixable) == (severity, True)
    assert finding.message == f"no output depends on the weight 'w' ({shape[0] * 4} bytes)"
    assert names(fix_and_compare(relu(w=shape), simplify=False).model.graph) == []


def test_hundreds_are_one_finding():
    inputs = "".join(f", float[1] i{n}" for n in range(300))
    model = relu(inputs=inputs, **{f"w{n}": BIG for n in range(300)})
    [weights], [unused] = found(model, "unused-weight"), found(model, "unused-input")
    assert weights.message.endswith("'w7' and 292 more (307 kB)")
    assert unused.message.endswith("'i7' and 292 more")


def test_dead_nodes_stay_with_their_small_weights():
    assert_kept(relu("a = Add(x, w)", w=(1,)))
    fixed = fix_and_compare(relu("a = Add(x, w)", w=(1,), unread=(1,)), simplify=False)
    assert (fixed.ops, names(fixed.model.graph)) == (["Relu", "Add"], ["w"])


def test_dead_readers_go_with_the_weight_and_other_dead_nodes_stay():
    model = relu("a = Sin(x) b = Add(a, w) c = Cos(b)", w=BIG)
    assert len(found(model, "unused-weight")) == 1
    assert fix_and_compare(model, simplify=False).ops == ["Relu", "Sin"]


def test_a_dead_if_that_reads_or_holds_a_weight():
    branches = """z = If(c) <then_branch = t () => (float[256] u) { u = Add(x, w) },
                             else_branch = e () => (float[256] v) { v = Neg(x) }>"""
    outer, inner = relu(branches, ", bool c", w=BIG), relu(branches, ", bool c", w=BIG)
    inner.graph.node[1].attribute[0].g.initializer.append(inner.graph.initializer.pop())
    for model in (outer, inner):
        assert "'w'" in found(model, "unused-weight")[0].message
        assert fix_and_compare(model, simplify=False).ops == ["Relu"]


def test_a_weight_inside_a_branch():
    model = in_branch("r = Abs(x) dead = Neg(w)", "r", w=BIG)
    model.graph.node[0].attribute[0].g.initializer.append(model.graph.initializer.pop())
    assert "'w'" in found(model, "unused-weight")[0].message
    fixed = fix_and_compare(model, simplify=False)
    assert fixed.ops == ["If", "Abs", "Neg"]
    assert names(fixed.model.graph.node[0].attribute[0].g) == []


@pytest.mark.parametrize(("count", "is_weight"), [(256, True), (3, False)])
def test_a_constant_node_is_a_weight_if_it_is_large(count, is_weight):
    model = relu()
    tensor = numpy_helper.from_array(np.ones(count, np.float32))
    model.graph.node.append(helper.make_node("Constant", [], ["k"], value=tensor))
    assert len(found(model, "unused-weight")) == is_weight
    assert len(fix(model, simplify=False).model.graph.node) == 2 - is_weight


@pytest.mark.parametrize("is_used", [False, True])
def test_a_sparse_weight(is_used):
    model = relu("z = Add(x, s)", outputs=", float[256] z") if is_used else relu()
    values = numpy_helper.from_array(np.ones(2, np.float32), "s")
    indices = numpy_helper.from_array(np.array([1, 5]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, BIG))
    assert len(found(model, "unused-weight")) == (not is_used)
    assert len(fix(model, simplify=False).model.graph.sparse_initializer) == is_used


def test_a_weight_that_a_caller_may_override_is_an_input():
    model = relu(inputs=", float[256] w", w=BIG)
    assert_kept(model)
    assert "overridable weight 'w'" in found(model, "unused-input")[0].message


def test_before_ir_version_4_every_weight_was_listed_as_an_input():
    model = relu(inputs=", float[256] w", w=BIG, opset=8, ir_version=3)
    assert (len(found(model, "unused-weight")), found(model, "unused-input")) == (1, [])
    graph = fix_and_compare(model, simplify=False).model.graph
    assert (names(graph), [value.name for value in graph.input]) == ([], ["x"])


@pytest.mark.parametrize(
    "model",
    [
        in_branch("r = Add(x, w)", "r", w=(4,)),
        in_loop("r = Add(x, w)", "r", w=(4,)),
        in_function("r = Add(x, w)", "r", operands="x, w", w=(4,)),
        in_function("r = Neg(x)", "r", operands="x, w", w=(4,)),
        relu(outputs=", float[256] w", w=BIG),
        relu("= my.Log(w)", domains=["my"], w=BIG),
        relu('z = my.Look<table = "w">(x)', outputs=", float[] z", domains=["my"], w=BIG),
        parse("() => () {}", w=BIG),
        parse("() => (float[256] a) {}", a=BIG, b=BIG),
    ],
    ids=[
        "branch",
        "loop",
        "function",
        "operand",
        "output",
        "effect",
        "attribute",
        "container",
        "no-nodes",
    ],
)
def test_weights_that_are_used_out_of_sight(model):
    assert_kept(model)
    assert found(model, "unused-input") == []


@pytest.mark.parametrize("operands", ["x", 'x, ""'])
def test_a_weight_that_a_node_may_have_lost_stays(operands):
    model = parse(f"(float[256] x) => (float[256] y) {{ y = Add({operands}) }}", w=BIG)
    assert len(found(model, "invalid-node")) == 1
    assert_kept(model)


def test_the_size_is_told_without_the_data_file(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(relu(w=(1000,)), path, save_as_external_data=True, location="gone")
    (tmp_path / "gone").unlink()
    [finding] = found(path, "unused-weight")
    assert (finding.severity, finding.message[-12:]) == ("warning", "(4000 bytes)")


def test_a_training_graph_may_use_anything():
    model = relu(inputs=", float[1] label", rate=BIG)
    model.training_info.add().algorithm.node.append(
        helper.make_node("Mul", ["rate", "label"], ["u"])
    )
    assert_kept(model)
    assert found(model, "unused-input") == []


def test_an_annotation_keeps_only_the_weights_that_it_names():
    model = relu(scale=BIG, other=BIG)
    annotation = model.graph.quantization_annotation.add(tensor_name="y")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="scale")
    assert "the weight 'other' " in found(model, "unused-weight")[0].message
    assert names(fix(model, simplify=False).model.graph) == ["scale"]


def test_an_ignored_weight_stays():
    model = onnxfix.load(relu(w=BIG))
    model._ignored = ["unused-weight"]
    model.fix(simplify=False)
    assert names(onnx.load_from_string(model.to_bytes()).graph) == ["w"]


@pytest.mark.parametrize("extra", ["", "dead = Neg(mask)"])
@pytest.mark.parametrize("simplify", [False, True])
def test_an_unused_input_stays(extra, simplify):
    fixed = fix_and_compare(relu(extra, ", float[2] mask"), simplify=simplify)
    [finding] = fixed.report.findings
    assert (finding.severity, finding.fixable) == ("note", False)
    assert finding.message == "no output depends on the input 'mask'"


def test_an_input_is_used_if_its_shape_is_or_if_it_is_returned():
    assert found(relu("s = Shape(a)", ", float[n] a", ", int64[1] s"), "unused-input") == []
    assert found(relu("", ", float[n] a", ", float[n] a"), "unused-input") == []


@st.composite
def untidy_models(draw):
    """Random wiring leaves nodes and weights unused, at the top and in branches."""
    weights = {f"w{i}": (1, 1, 2, 2) for i in range(draw(st.integers(0, 3)))}
    values, nodes = ["x", *weights], []
    for i in range(draw(st.integers(1, 6))):
        a, b = draw(st.sampled_from(values)), draw(st.sampled_from(values))
        forms = [
            f"v{i} = Add({a}, {b})",
            (
                f'r{i} = Resize({a}, "", scales)'
                f" v{i} = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r{i})"
            ),
            f"""v{i} = If(c) <
                then_branch = t () => (float[] t{i}) {{ d{i} = Neg({b}) t{i} = Abs({a}) }},
                else_branch = e () => (float[] e{i}) {{ e{i} = Sin({a}) }}>""",
        ]
        nodes.append(draw(st.sampled_from(forms)))
        values.append(f"v{i}")
    body = " ".join(draw(st.permutations(nodes)))
    result = draw(st.sampled_from(values))
    model = parse(
        f"(float[1, 1, 2, 2] x, bool c) => (float[1, 1, 2, 2] y) {{ {body} y = Neg({result}) }}",
        scales=[1.0, 1, 2, 2],
        **weights,
    )
    model.graph.node[0].doc_string = draw(st.sampled_from(["", "/home/alice/net.py(3): f"]))
    return model


@settings(max_examples=60, derandomize=True, deadline=None)
@given(untidy_models())
def test_whatever_is_fixable_goes_without_simplifying(model):
    fixed = fix_and_compare(model, simplify=False)
    assert [finding for finding in onnxfix.load(fixed.model).check() if finding.fixable] == []
