"""Each condition of onnx.checker gives its finding, and `fix` cures exactly those that say so."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxfix
import sound_models
from conditions import BY_CODE
from graphs import assert_close, fix, parse, random_inputs, run
from parity import CODES, objection, runs

CASES = [(code, name) for code, cases in BY_CODE.items() for name in cases]


def repeat(items):
    items.append(items[0])
    return items[-1]


def garble(model):
    model.ParseFromString(model.SerializeToString().replace(b"XX", b"\xc0\x80"))


def leaky(graph):
    graph.node.append(helper.make_node("LeakyRelu", ["x"], ["spare"], alpha=1.0))
    return graph.node[-1].attribute[0]


def reshape(graph, **fields):
    graph.node.append(helper.make_node("Reshape", ["x", "sizes"], ["spare"]))
    graph.initializer.add(name="sizes", data_type=onnx.TensorProto.INT64, **fields)


def shorthands(model):
    graph, functions = model.graph, model.functions

    def default(name, value):
        functions[0].attribute_proto.append(helper.make_attribute(name, value))
        return functions[0].attribute_proto[-1]

    def chain(length):
        for i in range(length):
            link = repeat(functions)
            link.name, link.node[0].op_type = f"F{i}", f"F{i - 1}" if i else "Inner"

    attributes = {each.name: each for node in graph.node for each in node.attribute}
    absent = onnx.AttributeProto()
    return {
        "m": model,
        "g": graph,
        "n": graph.node,
        "f": functions,
        **{each.__name__: each for each in (repeat, garble, leaky, reshape, default, chain)},
        "w": next(iter(graph.initializer), None),
        "x": graph.input[0].type.tensor_type,
        "y": graph.output[0].type.tensor_type,
        "alpha": attributes.get("alpha"),
        "then": attributes.get("then_branch", absent).g,
        "other": attributes.get("else_branch", absent).g,
        "body": attributes.get("body", absent).g,
        "s": attributes.get("sparse_value", absent).sparse_tensor,
        "listed": next((each.indices for each in graph.sparse_initializer), None),
    }


def complaints(model):
    """What `check` holds against the model's validity."""
    return [f for f in onnxfix.load(model).check() if f.code in CODES]


@pytest.mark.parametrize("name", sound_models.all_models())
def test_the_sound_models_are_sound(name):
    model = getattr(sound_models, name)()
    assert objection(model, True) is None
    assert runs(model)
    assert complaints(model) == []


@pytest.mark.parametrize(("code", "name"), CASES)
def test_condition(code, name):
    start, statement, verdict, words = BY_CODE[code][name]
    model = getattr(sound_models, start)()
    exec(statement, shorthands(model))
    assert objection(model, True)
    [finding] = [f for f in complaints(model) if f.code == code]
    assert finding.severity + "+" * finding.fixable == verdict
    assert words in finding.message

    if not finding.fixable:
        return
    for simplify in (False, True):
        fixed = fix(model, simplify=simplify)
        assert fixed.report.changes
        assert objection(fixed.model, True) is None
        assert complaints(fixed.model) == []
        assert [f for f in fixed.report.findings if f.code == code] == []
    if name != "outer value returned":
        sound = getattr(sound_models, start)()
        feeds = random_inputs(sound)
        assert_close(run(fixed.model, feeds), run(sound, feeds))


def test_a_returned_outer_value_keeps_its_meaning():
    model = sound_models.branching()
    then = model.graph.node[1].attribute[0].g
    then.output[0].name = "x"
    feeds = {
        **random_inputs(model),
        "c": np.array(True),
    }
    assert_close(run(fix(model, simplify=False).model, feeds), [feeds["x"]])


def test_of_two_imports_the_last_holds_as_in_onnxruntime():
    model = parse("(float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax<axis = 1>(x) }", opset=11)
    model.opset_import.add(domain="", version=13)
    [finding] = complaints(model)
    assert (finding.severity, finding.fixable) == ("warning", True)
    fixed, feeds = fix(model).model, random_inputs(model)
    assert [each.version for each in fixed.opset_import] == [13]
    assert_close(run(fixed, feeds), run(model, feeds))


def test_the_ml_domain_is_imported_at_a_version_that_its_nodes_fit():
    text = """(int64[2] x) => (float[2] y) {
        y = ai.onnx.ml.LabelEncoder<keys_int64s = [1], values_floats = [2.0]>(x) }"""
    assert fix(parse(text)).model.opset_import[1] == helper.make_opsetid("ai.onnx.ml", 2)


def test_an_invalid_graph_hides_no_other_finding():
    text = """(float[2] x) => (float[] y, float[2] z) {
        a = Add(x, ghost) b = Sin(spectre) c = Neg(c) z = Add(x, w) y = Relu(x) }"""
    for target in (None, "tensorrt:8.2"):
        findings = onnxfix.load(parse(text, w=[1])).check(target)
        assert {
            ("invalid-graph", "a"),
            ("invalid-graph", "b"),
            ("invalid-graph", "c"),
            ("type-conflict", "z"),
            ("missing-type", None),
        } <= {(finding.code, finding.node) for finding in findings}
        assert not any(finding.fixable for finding in findings)


def test_check_and_a_failed_fix_mend_nothing():
    model = sound_models.plain()
    model.graph.name = ""
    model.graph.node[0].input[0] = "ghost"
    loaded = onnxfix.load(model)
    loaded.check()
    with pytest.raises(onnxfix.InvalidGraphError):
        loaded.fix()
    assert loaded.to_bytes() == model.SerializeToString()


def test_an_ignored_flaw_is_not_mended():
    model = sound_models.plain()
    model.graph.name = ""
    loaded = onnxfix.load(model)
    loaded._ignored = ["invalid-model"]
    loaded.fix()
    assert onnx.load_from_string(loaded.to_bytes()).graph.name == ""


def test_a_flood_of_flaws_is_summed_up():
    model = sound_models.plain()
    model.graph.node.add(op_type="Sum", input=["ghost"] * 1005, output=["z"])
    findings = complaints(model)
    assert len(findings) == 1001
    assert findings[-1].message.startswith("5 more")


def test_layer_normalization_takes_any_attribute():
    text = "(float[2, 3] x) => (float[2, 3] y) { y = LayerNormalization<mine = 1>(x, w) }"
    model = parse(text, w=(3,))
    assert objection(model, True) is None
    assert complaints(model) == []


def test_fix_never_drops_the_last_import():
    model = sound_models.plain()
    model.opset_import[0].domain, model.graph.name = "com.microsoft", ""
    assert "missing-opset" in {finding.code for finding in complaints(fix(model).model)}
