"""model.graph: what it reads, what each edit does, and what it refuses."""

import runpy
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import onnxfix
from graphs import assert_close, parse, run
from onnxfix import EditError, StaleHandleError, _core

X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)
CHAIN = "(float[n, 3] x) => (float[n, 3] y) { a = Relu(x) b = Add(a, w) y = Neg(b) }"
BRANCHES = """(float[n, 3] x, bool c) => (float[n, 3] y) {
    a = Relu(x)
    y = If(c) <then_branch = yes () => (float[n, 3] t) { t = Neg(a) },
               else_branch = no () => (float[n, 3] e) { e = Abs(x) }>
    late = Exp(x)
}"""
PLUGIN = "(float[n, 3] x) => (float[n, 3] y) <float[n, 3] p> { p = acme.Op(x) y = Neg(p) }"


def chain(**options):
    model = onnxfix.load(parse(CHAIN, w=[1.0, 2.0, 3.0], **options))
    return model, model.graph


def saved(model):
    proto = onnx.load_from_string(model.to_bytes())
    onnx.checker.check_model(proto, full_check=True)
    return proto


def result(model, **feeds):
    return run(saved(model), {"x": X, **feeds})[0]


def test_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples/editing.py"))
    out = capsys.readouterr().out
    assert "<Node 'silu': acme::Silu('clamped') -> 'y'>" in out
    assert "refused: node 'h' (MatMul) would be invalid" in out
    assert "<stale Node>" in out


def test_reading_changes_nothing():
    proto = parse(BRANCHES)
    model = onnxfix.load(proto)
    graph = model.graph
    branch = graph.node("y")
    assert [node.op for node in graph.nodes] == ["Relu", "If", "Exp"]
    assert [node.name for node in graph.find(op="[NA]*")] == ["t", "e"]
    assert graph.find(op="::Exp", name="la*") == [graph.node("late")]
    assert [value.name for value in branch.captures] == ["a", "x"]
    assert branch.attributes["then_branch"] == graph.value("t").graph == branch.subgraphs[0]
    assert branch.subgraphs[0].owner == branch
    assert graph.value("a").users == (graph.node("t"),)
    assert repr(graph.value("a")) == "<Value 'a': float32[n, 3]>"
    assert len({graph.value("x"), graph.inputs[0], model.graph.node("a").inputs[0]}) == 1
    with pytest.raises(onnxfix.OptionError, match="did you mean 'late'"):
        graph.value("latee")
    assert model.to_bytes() == proto.SerializeToString()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(600, dtype=np.float32).reshape(20, 30).T,
        np.array([1, 2], ">i4"),
        np.array(True),
        np.zeros((0, 2), np.float16),
        np.array(["a", "é"], object),
        np.array([1j], np.complex64),
        np.array([1.5, -2], ml_dtypes.bfloat16),
        np.array([1, -2, 7], ml_dtypes.int4),
    ],
    ids=lambda array: str(array.dtype),
)
def test_constants_of_each_type_round_trip(array):
    model, graph = chain(opset=21)
    value = graph.add_constant(array, name="k")
    written = onnx.numpy_helper.to_array(saved(model).graph.initializer[-1])
    for copy in (value.constant, written, onnxfix.load(model.to_bytes()).graph.value("k").constant):
        assert (copy.shape, copy.tolist()) == (array.shape, array.tolist())
    assert not value.constant.flags.writeable


def test_numbers_take_the_type_that_the_operator_needs():
    model, graph = chain()
    half = graph.add_node("Cast", [graph.value("x")], {"to": np.float16}).outputs[0]
    cases = [
        ("Mul", [2, half], ["float16", "float16"]),
        ("Reshape", [half, [-1]], ["float16", "int64"]),
        ("Resize", [half, None, [1, 2]], ["float16", None, "float32"]),
        ("Where", [True, 1, 2.5], ["bool", "float32", "float32"]),
    ]
    for op, inputs, dtypes in cases:
        assert [v and v.dtype for v in graph.add_node(op, inputs).inputs] == dtypes
    saved(model)


def test_attributes():
    model, graph = chain()
    node = graph.replace(graph.node("a"), "LeakyRelu", attributes={"alpha": 2})
    assert_close(result(model), -(np.where(X < 0, 2 * X, X) + np.float32([1, 2, 3])))
    del node.attributes["alpha"]
    assert node.attributes == {}
    given = {"i": 1, "f": 0.5, "s": "é", "is": [1, 2], "fs": [1, 0.5], "ss": ["a"], "none": []}
    plugin = graph.add_node("acme::Op", [], {**given, "t": np.ones(2)}, version=3)
    assert plugin.attributes.pop("t").tolist() == [1, 1]
    assert plugin.attributes == given
    assert ("acme", 3) in [(entry.domain, entry.version) for entry in saved(model).opset_import]


@pytest.mark.parametrize("options", [{}, {"opset": 8, "ir_version": 3}])
def test_outputs_keep_their_names(options):
    model = onnxfix.load(parse("(float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }", **options))
    graph = model.graph
    node = graph.insert_after(graph.value("y"), "Mul", [2])
    assert_close(result(model), -2 * X)
    graph.bypass(node)
    assert_close(result(model), -X)
    graph.bypass(graph.nodes[0])
    assert_close(result(model), X)
    assert (model.inputs[0].name, model.outputs) == ("x", [("y", "float32", ("n", 3))])


def test_a_replacement_keeps_the_places_of_omitted_outputs():
    text = '(float[2, 3] x) => (float[2, 1] y) { n, "", y = LayerNormalization(x, w) }'
    model = onnxfix.load(parse(text, w=(3,)))
    model.graph.replace("n", "LayerNormalization", attributes={"epsilon": 1})
    assert_close(result(model), 1 / np.sqrt(X.var(1, keepdims=True) + 1))


def test_only_a_standard_replacement_drops_unused_outputs():
    graph = onnxfix.load(parse("(float[3] x) => (float[3] y) { y, mask = Dropout(x) }")).graph
    assert [value.name for value in graph.replace("y", "acme::Drop").outputs] == ["y", "mask"]
    assert [value.name for value in graph.replace("Drop", "Identity").outputs] == ["y"]


def test_names_of_outputs_that_are_given_hold():
    model, graph = chain()
    graph.replace("a", "Abs", outputs=["a"])
    graph.replace("y", "Identity", outputs=["scores"])
    graph.insert_after("scores", "Exp", outputs=["odds"])
    assert [node.output for node in saved(model).graph.node] == [["a"], ["b"], ["scores"], ["odds"]]
    assert_close(result(model), np.exp(np.abs(X) + np.float32([1, 2, 3])))
    with pytest.raises(EditError, match="'b' is taken"):
        graph.replace("Abs", "Neg", outputs=["b"])


def test_a_name_may_stand_for_a_handle():
    model, graph = chain()
    assert graph.find(op=["Neg", "R*"], name=["a", "b"]) == [graph.node("a")]
    plugin = graph.add_node("acme::Op", ["a", "", "w"])
    assert plugin.inputs == (graph.value("a"), None, graph.value("w"))
    graph.remove("Op")
    graph.node("b").set_input(0, "x")
    graph.outputs = ["a", "y"]
    graph.value("w").replace_uses("a")
    graph.bypass("b", -1)
    assert_close(run(saved(model), {"x": X}), [np.maximum(X, 0), -np.maximum(X, 0)])
    with pytest.raises(onnxfix.OptionError, match="no value is named 'nothing'"):
        graph.add_node("acme::Op", ["nothing"])


def test_attributes_are_updated_together():
    text = "(float[1, 1, 4] x) => (float[1, 1, n] y) { y = MaxPool<kernel_shape = [2]>(x) }"
    attributes = onnxfix.load(parse(text)).graph.nodes[0].attributes
    attributes.update(strides=[2])
    for refused in (lambda: attributes.update(strides=[1], nothing=1), attributes.clear):
        with pytest.raises(EditError):
            refused()
    assert attributes == {"kernel_shape": [2], "strides": [2]}


def test_a_node_may_keep_a_name_that_it_shares():
    graph = onnxfix.load(
        parse("(float[3] x) => (float[3] y) { [n] a = Abs(x) [n] y = Neg(a) }")
    ).graph
    graph.nodes[1].name = "n"
    assert [node.name for node in graph.nodes] == ["n", "n"]


def test_inputs_weights_and_dead_code():
    model, graph = chain()
    weight = graph.value("w")
    weight.constant = [3, 2, 1]
    assert_close(result(model), -(np.maximum(X, 0) + np.float32([3, 2, 1])))
    weight.replace_uses(graph.add_input("bias", "float32", [3]))
    graph.outputs = [graph.value("b")]
    graph.remove_unused()
    assert ([node.op for node in graph.nodes], graph.initializers) == (["Relu", "Add"], ())
    graph.node("b").set_input(-1, 1)
    graph.remove_input(graph.value("bias"))
    graph.value("b").name = "sum"
    graph.value("x").declare("float32", [2, 3])
    assert model.outputs == [("sum", "float32", (2, 3))]
    assert_close(result(model), np.maximum(X, 0) + 1)


def test_a_subgraph_may_read_a_later_value():
    model = onnxfix.load(parse(BRANCHES))
    graph = model.graph
    graph.node("t").set_input(0, graph.value("late"))
    graph.bypass(graph.node("e"))
    assert [node.op for node in graph.nodes] == ["Relu", "Exp", "If"]
    assert_close(result(model, c=np.array(True)), -np.exp(X))
    assert_close(result(model, c=np.array(False)), X)


def test_declared_shapes_follow_an_edit_into_subgraphs():
    model = onnxfix.load(parse(BRANCHES))
    model.graph.insert_after(model.graph.value("x"), "Unsqueeze", [[0]])
    assert model.outputs == [("y", "float32", (1, "n", 3))]
    assert_close(result(model, c=np.array(False)), np.abs(X)[None])


def test_a_plugin_keeps_its_declared_shape_only_while_its_inputs_keep_theirs():
    model = onnxfix.load(parse(PLUGIN, domains=["acme"]))
    graph = model.graph
    graph.insert_after(graph.value("x"), "Relu")
    assert model.outputs[0].shape == ("n", 3)
    tile = graph.insert_after(graph.value("x"), "Tile", [[1, 2]])
    assert graph.value("p").shape == (None, None)
    assert 3 not in model.outputs[0].shape
    graph.bypass(tile)
    assert model.outputs[0].shape == ("n", 3)


def test_an_output_keeps_its_names_of_dimensions_and_all_metadata():
    proto = parse("(float[n] x) => (int64[1, found] y) { y = NonZero(x) }")
    proto.graph.output[0].doc_string = proto.graph.node[0].doc_string = "kept"
    proto.graph.node[0].MergeFromString(b"\xf8\x07\x01")
    model = onnxfix.load(proto)
    model.graph.insert_after(model.graph.value("y"), "Abs")
    model.graph.nodes[0].name = "first"
    graph = saved(model).graph
    assert model.outputs == [("y", "int64", (1, "found"))]
    assert graph.output[0].doc_string == graph.node[0].doc_string == "kept"
    assert graph.node[0].SerializeToString().endswith(b"\xf8\x07\x01")


def test_loops_and_functions_are_checked_inside():
    text = """(float[2, 3] x, int64 k) => (float[2, 3] y) {
        f = local.Twice(x)
        y = Loop(k, "", f) <body = body (int64 i, bool c, float[2, 3] s) => (bool d, float[2, 3] t)
            { d = Identity(c) t = Neg(s) }>
    }
    <domain: "local", opset_import: ["" : 17]> Twice (a) => (b) { b = Add(a, a) }"""
    model = onnxfix.load(parse(text, domains=["local"]))
    graph = model.graph
    with pytest.raises(EditError, match=r"\(Loop\).*must have one type"):
        graph.insert_after(graph.value("t"), "Cast", attributes={"to": "int32"})
    with pytest.raises(EditError, match="in its function, Add"):
        graph.add_node("local::Twice", [True])
    graph.insert_after(graph.value("s"), "local::Twice")
    assert_close(result(model, k=np.array(2)), 8 * X)


def test_a_fault_that_the_model_came_with_blocks_no_edit_and_can_be_repaired():
    model = onnxfix.load(parse(CHAIN, w=[1, 2, 3]))
    model.graph.insert_after(model.graph.value("a"), "Abs")
    model.graph.node("b").set_input(1, [1, 2, 3])
    assert_close(result(model), -(np.maximum(X, 0) + np.float32([1, 2, 3])))


REFUSALS = {
    "'a' .Relu. cannot read 'y'.*cycle": lambda g: g.node("a").set_input(0, g.value("y")),
    "inside a subgraph": lambda g: g.node("late").set_input(0, g.value("t")),
    "cannot be an output outside": lambda g: setattr(g, "outputs", [g.value("t")]),
    "listed twice": lambda g: setattr(g, "outputs", g.outputs * 2),
    "needs an output": lambda g: setattr(g, "outputs", []),
    "'t' is taken": lambda g: setattr(g.value("a"), "name", "t"),
    "cannot have 2 inputs": lambda g: g.add_node("Relu", [g.value("x"), 1]),
    "Gelu needs opset 20": lambda g: g.add_node("Gelu", [g.value("x")]),
    "no operator 'Rleu'": lambda g: g.add_node("Rleu", [g.value("x")]),
    "imports version 17": lambda g: g.add_node("Relu", [g.value("x")], version=18),
    "no attribute 'axis'": lambda g: g.node("a").attributes.update(axis=1),
    "is a subgraph": lambda g: g.node("y").attributes.pop("then_branch"),
    r"\(Add\) would be invalid": lambda g: g.insert_after(g.value("a"), "Add", [[1, 2]]),
    r"\(If\).*one type": lambda g: g.insert_after(g.value("t"), "Cast", (), {"to": "int32"}),
    "input 1 of.*int64 cannot hold": lambda g: g.add_node("Reshape", [g.value("x"), [0.5]]),
    "int8 cannot hold 300": lambda g: g.add_constant(300, "int8"),
    "differ in length": lambda g: g.add_constant([[1], [1, 2]]),
    "no element type 'real'": lambda g: g.add_input("z", "real", []),
    r"node 't' \(Neg\) reads 'a'": lambda g: g.remove(g.node("a")),
    "'y' is an output": lambda g: g.remove(g.node("y")),
    "cannot remove the input 'c'": lambda g: g.remove_input(g.value("c")),
    "'y' would have no known type": lambda g: g.insert_after(g.value("y"), "acme::Op"),
    "makes 'a' float32.n, 3., not": lambda g: g.value("a").declare("float32", ["n", 4]),
    "is no constant": lambda g: setattr(g.value("a"), "constant", 1),
    "another model": lambda g: g.node("a").set_input(0, chain()[1].value("x")),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refused_edit_leaves_everything_as_it_was(message):
    proto = parse(BRANCHES)
    model, twin = onnxfix.load(proto), onnxfix.load(proto)
    with pytest.raises(EditError, match=message):
        REFUSALS[message](model.graph)
    assert model.to_bytes() == proto.SerializeToString()
    for each in (model, twin):
        each.graph.node("a").name = "edited"
    assert model.to_bytes() == twin.to_bytes()


def test_a_transaction_is_checked_and_undone_as_a_whole():
    model, graph = chain()
    before, add = model.to_bytes(), graph.node("b")
    with pytest.raises(EditError, match="one type"), graph.transaction():
        cast = graph.insert_after(graph.value("a"), "Cast", attributes={"to": "float64"})
    with pytest.raises(KeyError), graph.transaction():  # noqa: PT012
        graph.bypass(add)
        raise KeyError
    with pytest.raises(onnxfix.Error, match="inside a transaction"), graph.transaction():
        model.fix()
    assert (repr(cast), add.op, model.to_bytes()) == ("<stale Node>", "Add", before)
    with graph.transaction():
        graph.insert_after(graph.value("a"), "Cast", attributes={"to": "float64"})
        with pytest.raises(EditError, match="cycle"):
            add.set_input(1, graph.value("y"))
        graph.value("w").constant = np.ones(3)
    assert_close(result(model), -(np.maximum(X, 0) + np.ones(3)))


def test_handles_last_until_their_model_is_rewritten(tmp_path):
    model, graph = chain()
    node, value = graph.node("a"), graph.value("a")
    identity = graph.insert_after(value, "Identity")
    graph.value("w").constant = np.ones((100, 1, 3), np.float32)
    model.check()
    model.save(tmp_path / "m.onnx", external_data=True)
    assert value.users == (identity,)
    model.fix()
    for use in (lambda: node.op, lambda: value.shape, lambda: graph.remove(identity)):
        with pytest.raises(StaleHandleError, match="rewritten"):
            use()
    assert result(model).shape == (100, 2, 3)
    node = graph.node("a")
    with pytest.raises(StaleHandleError, match="closed"), graph.transaction():
        model.close()
    assert repr(node) == "<stale Node>"


REWRITES = {
    "fix": lambda model: model.fix(opset=13),
    "cut": lambda model: model.cut(outputs="b"),
    "retype": lambda model: model.retype("x", "float16"),
    "close": lambda model: model.close(),
}


@pytest.mark.parametrize("rewrite", REWRITES)
def test_handles_go_stale_while_another_thread_edits(rewrite):
    model, graph = chain()
    value, node = graph.value("a"), graph.node("b")
    started, errors = threading.Event(), []

    def work():
        try:
            while True:
                graph.insert_after(value, "Abs")
                started.set()
        except Exception as error:
            errors.append(type(error))
            started.set()

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    started.wait()
    REWRITES[rewrite](model)
    thread.join(60)
    assert (errors, repr(node)) == ([StaleHandleError], "<stale Node>")


def test_the_core_trusts_no_number():
    model, graph = chain()
    first = graph.nodes[0]._number >> 32 << 32
    for number in (-1, 0, 1, first, first + 999, first + 2**32 + 1):
        for request in ("node", "constant"):
            with pytest.raises(ReferenceError):
                _core.graph_request(model._handle, request, (number,))
    with pytest.raises(ReferenceError):
        _core.graph_request(model._handle, "nodes", (first + 1, False))
    with pytest.raises(IndexError):
        _core.graph_request(model._handle, "add_node", (0,))


def test_threads_take_turns():
    model, graph = chain()

    def work():
        for _ in range(20):
            graph.insert_after(graph.value("b"), "Add", [1])
            model.to_bytes()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(result(model), -(np.maximum(X, 0) + np.float32([61, 62, 63])))
