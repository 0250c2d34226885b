"""What a part holds, and how a bad request is refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfix
from files import field, locations, point_at, snapshot, write, write_external
from graphs import assert_close, parse, random_inputs, run
from onnxfix._cutting import cut as cut_with_notes
from onnxfix._cutting import save_part

X = np.float32([[1, -2, 3, -4], [-5, 6, -7, 8]])


def cut(model, inputs=None, outputs=None, check=True):
    part = onnx.load_from_string(onnxfix.load(model).cut(inputs, outputs).to_bytes())
    if check:
        onnx.checker.check_model(part, full_check=True)
    return part


def refusal(model, inputs=None, outputs=None):
    loaded = onnxfix.load(model)
    before = loaded.to_bytes()
    with pytest.raises(onnxfix.OptionError) as caught:
        loaded.cut(inputs, outputs)
    assert loaded.to_bytes() == before
    return str(caught.value)


def names(items):
    return [item.name for item in items]


def ops(model):
    return [node.op_type for node in model.graph.node]


def shapes(model):
    loaded = onnxfix.load(model)
    return {info.name: info.shape for info in loaded.inputs + loaded.outputs}


def residual():
    return parse(
        """(float[n, 4] x, float[n, 4] mask) => (float[n, 4] y) {
            [first] stem = MatMul(x, w1)
            [act] hidden = Relu(stem)
            [second] branch = MatMul(hidden, w2)
            [join] total = Add(branch, stem)
            [gate] y = Mul(total, mask)
        }""",
        w1=(4, 4),
        w2=(4, 4),
    )


def test_a_part_has_types_and_only_its_own_weights():
    model = residual()
    part = cut(model, "stem", "total")
    assert ops(part) == ["Relu", "MatMul", "Add"]
    assert names(part.graph.initializer) == ["w2"]
    assert names(part.graph.value_info) == ["hidden", "branch"]
    assert shapes(part) == {"stem": ("n", 4), "total": ("n", 4)}
    w2 = numpy_helper.to_array(model.graph.initializer[1])
    assert_close(run(part, {"stem": X}), [np.maximum(X, 0) @ w2 + X])


def test_defaults_order_and_duplicates():
    assert names(cut(residual(), outputs="total").graph.input) == ["x"]
    part = cut(residual(), ["mask", "total", "mask"])
    assert (names(part.graph.input), names(part.graph.output)) == (["mask", "total"], ["y"])
    assert names(cut(residual(), None, ["y", "stem", "y"]).graph.output) == ["y", "stem"]
    assert "at least one output" in refusal(residual(), None, [])
    with pytest.raises(TypeError, match="string"):
        onnxfix.load(residual()).cut([1])
    with pytest.raises(TypeError, match="string, not by bytes"):
        onnxfix.load(residual()).cut(b"x")


def test_a_listed_input_stays_even_if_it_is_not_needed():
    model = onnxfix.load(residual())
    notes = cut_with_notes(model, ["x", "hidden"], ["branch"])
    assert notes == ["no output depends on the input 'x'"]
    assert names(model.inputs) == ["x", "hidden"]


@pytest.mark.parametrize("name", ["x", "hidden", "y"])
def test_an_input_may_be_an_output(name):
    part = cut(residual(), name, name)
    assert not part.graph.node
    assert shapes(part) == {name: ("n", 4)}
    assert_close(run(part, {name: X}), [X])


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        (
            "hidden",
            "total",
            "'x': node 'join' (Add) reads 'stem', which comes from before the cut; adding 'stem'",
        ),
        ("stem", None, "lacks the input 'mask': node 'gate' (Mul) reads 'mask'; adding 'mask' to"),
        ("hidden", None, "adding 'stem' and 'mask' to the inputs"),
        ("total", "hidden", "node 'first' (MatMul) reads 'x'; the output 'hidden' does not depend"),
        ([], "x", "lacks the input 'x'; the output 'x' does not depend"),
    ],
)
def test_an_open_cut_says_what_would_close_it(inputs, outputs, message):
    assert message in refusal(residual(), inputs, outputs)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("hiden", "; did you mean 'hidden'?"),
        ("bracnh", "; did you mean 'branch'?"),
        ("TOTAL", "; did you mean 'total'?"),
        ("hid", "; did you mean 'hidden'?"),
        ("branch_output", ""),
        ("branch:0", "; did you mean 'branch'?"),
        ("w3", "; did you mean 'w1' or 'w2'?"),
        ("second", "; 'second' is a node: did you mean its output 'branch'?"),
        ("secnod", "; 'second' is a node: did you mean its output 'branch'?"),
        ("stem,mask", "; give each name separately, without commas"),
        ("q", ""),
        ("", ""),
    ],
)
def test_a_mistyped_name_gets_suggestions(typed, hint):
    assert refusal(residual(), None, typed) == f"no value is named '{typed}'{hint}"


def test_suggestions_among_many_long_names():
    chain = [f"{'/block' * 40}/{i}/out" for i in range(3000)]
    model = parse("(float[1] x) => () {}")
    model.graph.node.extend(helper.make_node("Neg", [a], [b]) for a, b in zip(["x", *chain], chain))
    assert refusal(model, None, chain[1234][:-1]).endswith(f"; did you mean '{chain[1234]}'?")


def test_one_output_of_a_node_is_given_while_its_sibling_is_computed():
    model = parse(
        "(float[2, 4] x) => (float[2, 2] y) { a, b = Split<axis = 1>(x) y = Sub(a, b) }", 13
    )
    given = np.ones((2, 2), "f")
    assert_close(run(cut(model, ["x", "a"]), {"x": X, "a": given}), [given - X[:, 2:]])
    assert ops(cut(model, ["a", "b"])) == ["Sub"]


@pytest.mark.parametrize("ir_version", [3, 8])
def test_weights_and_constants_as_inputs_and_outputs(ir_version):
    model = parse(
        """(float[2, 4] x, float[4] w, float[4] v) => (float[2, 4] y) {
            c = Constant<value = float[1] {2}>()
            a = Mul(x, w) b = Mul(a, c) y = Add(b, v)
        }""",
        8,
        ir_version=ir_version,
        w=[1.0, 2, 3, 4],
        v=(4,),
    )
    head = cut(model, outputs="b")
    assert (names(head.graph.input), names(head.graph.initializer)) == (["x", "w"], ["w"])
    fed = cut(model, ["x", "w", "c"], "b")
    assert not fed.graph.initializer
    assert_close(run(fed, {"x": X, "w": X[0], "c": np.float32([3])}), [X * X[0] * 3])
    assert_close(run(cut(model, [], ["w", "c"]), {}), [np.float32([1, 2, 3, 4]), np.float32([2])])


def test_a_plain_initializer_as_an_input():
    part = cut(residual(), ["hidden", "w2"], "branch")
    assert shapes(part)["w2"] == (4, 4)
    assert_close(run(part, {"hidden": X, "w2": np.eye(4, dtype="f")}), [X])


def nested():
    return parse(
        """(float[2, 4] x, bool c) => (float[2, 4] y) {
            a = Neg(x) b = Abs(x) unrelated = Mul(x, v)
            [choose] y = If(c) <
                then_branch = t () => (float[2, 4] r) {
                    r = If(c) <then_branch = tt () => (float[2, 4] deep) { deep = Mul(b, w) },
                               else_branch = te () => (float[2, 4] same) { same = Neg(b) }> },
                else_branch = e () => (float[2, 4] same) { same = Identity(a) }>
        }""",
        w=[2.0],
        v=[3.0],
    )


def test_what_subgraphs_capture_is_kept_or_asked_for():
    part = cut(nested(), ["x", "a", "c"])
    assert (ops(part), names(part.graph.initializer)) == (["Abs", "If"], ["w"])
    assert_close(run(part, {"x": X, "a": X, "c": np.array(True)}), [abs(X) * 2])
    assert "node 'choose' (If) reads 'b'" in refusal(nested(), ["a", "c"])


@pytest.mark.parametrize("name", ["deep", "same"])
def test_a_value_inside_a_subgraph_is_refused(name):
    assert f"'{name}' is inside a subgraph of node 'choose' (If)" in refusal(nested(), None, name)
    assert f"did you mean '{name}'?" in refusal(nested(), None, name + "s")


def test_expressions_become_names_and_equal_sizes_share_one():
    model = parse(
        """(float[n, 1, h, size0] x) => (float[n, 1, "(h + 3) // 4", size0] y) {
            a = MaxPool<kernel_shape = [1, 1], strides = [2, 1]>(x)
            b = Neg(a)
            c = Add(a, b)
            y = MaxPool<kernel_shape = [1, 1], strides = [2, 1]>(c)
        }"""
    )
    assert shapes(cut(model, outputs="a"))["a"] == ("n", 1, "(h + 1) // 2", "size0")
    assert shapes(cut(model, ["a", "b"])) == {
        "a": ("n", 1, "size1", "size0"),
        "b": ("n", 1, "size1", "size0"),
        "y": ("n", 1, "(size1 + 1) // 2", "size0"),
    }


def test_an_input_that_depends_on_data_may_be_empty():
    model = parse(
        """(float[n] x) => (int64[1, ?] y) {
            found = NonZero(x) first = Slice(found, zero, one, one) y = Neg(first)
        }""",
        zero=[0],
        one=[1],
    )
    part = cut(model, "found")
    assert shapes(part) == {"found": (1, "size0"), "y": (1, "min(1, size0)")}
    assert run(part, {"found": np.zeros((1, 0), np.int64)})[0].shape == (1, 0)


def reshaping(batch, flat="Flatten"):
    return parse(
        f"""(float[{batch}, 2, 2] x) => (float[{batch}, 2, 2] y) {{
            shape = Shape(x) flat = {flat}(x) a = Relu(flat) y = Reshape(a, shape)
        }}"""
    )


def test_a_known_shape_from_before_the_cut_becomes_a_constant():
    part = cut(reshaping(2), "a")
    assert ops(part) == ["Reshape"]
    assert_close(run(part, {"a": X}), [X.reshape(2, 2, 2)])


def test_a_size_from_before_the_cut_is_read_from_an_input():
    part = cut(reshaping("n"), "a")
    assert shapes(part) == {"a": ("n", 4), "y": ("n", 2, 2)}
    for rows in (1, 2):
        assert_close(run(part, {"a": X[:rows]}), [X[:rows].reshape(rows, 2, 2)])


def test_a_size_that_no_input_has_is_asked_for():
    assert "adding 'shape' to the inputs" in refusal(reshaping("n", "Flatten<axis = 0>"), "a")


def test_what_depends_on_a_given_value_is_never_taken_as_known():
    model = parse(
        "(float[2, n] x) => (int64 y) { shape = Shape(x) y = Gather(shape, axis) }", axis=0
    )
    assert "lacks the input 'x'" in refusal(model, "axis")


def test_sequences_and_optionals():
    model = parse(
        """(float[n, 4] x) => (float[?, 4] y) {
            twice = Concat<axis = 0>(x, x)
            items = SequenceConstruct(twice, twice)
            joined = ConcatFromSequence<axis = 0>(items)
            maybe = Optional(joined)
            y = OptionalGetElement(maybe)
        }"""
    )
    (items,) = run(cut(model, outputs="items"), {"x": X})
    (maybe,) = run(cut(model, "items", "maybe"), {"items": items})
    assert_close(run(cut(model, "maybe"), {"maybe": maybe}), [np.tile(X, (4, 1))])


def custom(declarations=""):
    return parse(
        f"""(float[n, 4] x) => (float[n, 4] y) {declarations} {{
            a = Neg(x) b = my.Plugin(a) y = Relu(b)
        }}""",
        domains=["my"],
    )


def test_values_of_custom_operators_have_the_declared_type():
    model = custom("<float[n, 4] b>")
    assert shapes(cut(model, "a", "b")) == {"a": ("n", 4), "b": ("n", 4)}
    assert_close(run(cut(model, "b"), {"b": X}), [np.maximum(X, 0)])


def test_an_undeclared_value_has_the_type_that_its_readers_need():
    model = onnxfix.load(custom())
    assert "the rank of 'b' is unknown" in cut_with_notes(model, "b", None)[0]
    assert model.inputs == [("b", "float32", None)]
    assert_close(run(onnx.load_from_string(model.to_bytes()), {"b": X}), [np.maximum(X, 0)])


def test_unknown_types_and_ranks_are_not_invented():
    opaque = parse("(float[2] x) => (int64[?] y) { b = my.Plugin(x) y = Shape(b) }", domains=["my"])
    assert "element type is unknown" in refusal(opaque, "b")
    notes = cut_with_notes(onnxfix.load(opaque), None, "b")
    assert notes == ["the type of 'b' is unknown, which onnx.checker does not accept"]
    squeezed = parse("(float[n, m] x) => (float[] y) { a = Squeeze(x) y = Neg(a) }")
    part = cut(squeezed, "a", check=False)
    assert shapes(part)["a"] is None
    assert_close(run(part, {"a": X[0]}), [-X[0]])


def test_a_conflict_elsewhere_does_not_matter():
    model = parse(
        """(float[2, 4] x) => (float[2, 4] y) <float[2, 4] bad> {
            a = Neg(x) bad = Add(a, w) y = Relu(bad)
        }""",
        w=(3,),
    )
    assert_close(run(cut(model, outputs="a"), {"x": X}), [-X])
    assert_close(run(cut(model, "bad"), {"bad": X}), [np.maximum(X, 0)])


def test_only_the_functions_that_are_called_stay():
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    model = parse(
        f"""(float[2, 4] x) => (float[2, 4] y) {{ a = local.Other(x) y = local.Outer(a) }}
        {header} Inner (p) => (q) {{ q = Neg(p) }}
        {header} Other (p) => (q) {{ q = Abs(p) }}
        {header} Outer (p) => (q) {{ q = local.Inner(p) }}""",
        domains=["local"],
    )
    part = cut(model, "a")
    assert names(part.functions) == ["Inner", "Outer"]
    assert_close(run(part, {"a": X}), [-X])


def test_sparse_weights_and_annotations_follow_their_values():
    model = parse(
        "(float[4] x) => (float[4] y) { a = Add(x, s1) y = Add(a, s2) }", k1=[0.5], k2=[0.25]
    )
    for name in ("s1", "s2"):
        values = numpy_helper.from_array(np.float32([7]), name)
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64([1])), [4])
        model.graph.sparse_initializer.append(sparse)
    for tensor, scale in (("x", "k1"), ("y", "k2")):
        annotation = model.graph.quantization_annotation.add(tensor_name=tensor)
        annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=scale)
    part = cut(model, "a", check=False)
    assert [sparse.values.name for sparse in part.graph.sparse_initializer] == ["s2"]
    assert [entry.tensor_name for entry in part.graph.quantization_annotation] == ["y"]
    assert names(part.graph.initializer) == ["k2"]
    assert_close(run(part, {"a": X[0]}), [X[0] + np.float32([0, 7, 0, 0])])


def test_training_information_stays_only_with_the_whole_model():
    model = residual()
    model.graph.initializer.append(numpy_helper.from_array(np.float32(1), "rate"))
    model.training_info.add().update_binding.add(key="rate", value="y")
    more = cut(model, outputs=["y", "stem"])
    assert more.training_info == model.training_info
    assert "rate" in names(more.graph.initializer)
    assert not cut(model, outputs="total").training_info


def test_metadata_and_unknown_fields_survive():
    model, unknown = residual(), field(999, b"from the future")
    model.doc_string = model.graph.doc_string = model.graph.node[1].doc_string = "words"
    model.graph.output[0].doc_string = "the result"
    model.metadata_props.add(key="author", value="someone")
    for message in (model, model.graph, model.graph.node[1], model.graph.initializer[1]):
        message.MergeFromString(unknown)
    part = cut(model, ["stem", "mask"])
    assert part.doc_string == part.graph.doc_string == "words"
    assert part.metadata_props == model.metadata_props
    assert part.graph.node[0] == model.graph.node[1]
    assert part.graph.output == model.graph.output
    assert part.SerializeToString().count(unknown) == 4


def wide():
    text = "(float[n, 32] x) => (float[n, 32] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    return parse(text, a=(32, 32), b=(32, 32))


def test_a_part_takes_only_its_own_external_data(tmp_path):
    source = write_external(wide(), tmp_path / "in" / "m.onnx")
    onnxfix.load(source).cut("h").save(tmp_path / "part.onnx")
    assert locations(tmp_path / "part.onnx") == {"b": "part.onnx.data"}
    assert (tmp_path / "part.onnx.data").read_bytes() == wide().graph.initializer[1].raw_data


def test_a_model_past_2_gb(tmp_path):
    size = 2**31 + 4096
    model = parse("(int64[n] i) => (float[n] y) { a = Gather(table, i) y = Add(a, last) }")
    for name, offset, length in (("table", 0, size), ("last", size, 4)):
        tensor = model.graph.initializer.add(name=name, data_type=1, dims=[length // 4])
        point_at(tensor, location="sparse", offset=offset, length=length)
    with open(tmp_path / "sparse", "wb") as file:
        file.seek(size)
        file.write(np.float32(5).tobytes())
    path = write(model, tmp_path / "m.onnx")
    assert_close(run(cut(path, "a"), {"a": X[0]}), [X[0] + 5])
    # In place, the large half keeps its data file, so that the test need not copy 2 GB.
    onnxfix.load(path).cut(outputs="a").save(path)
    assert locations(path) == {"table": "sparse"}
    assert shapes(path) == {"i": ("n",), "a": ("n",)}


def test_save_part_leaves_the_model_alone(tmp_path):
    model, path = onnxfix.load(custom()), tmp_path / "part.onnx"
    before = model.to_bytes()
    types = {"b": (X.dtype, X.shape), "x": ("float32", None)}
    assert save_part(model, path, ["x", "a", "b"], ["y"], types=types, prune_inputs=True) == ["b"]
    assert shapes(path) == {"b": (2, 4), "y": (2, 4)}
    assert onnx.load(path).graph.input[0].type.tensor_type.elem_type == TensorProto.FLOAT
    with pytest.raises(onnxfix.SaveError):
        save_part(model, tmp_path / "absent" / "part.onnx", None, ["a"])
    assert model.to_bytes() == before


def test_a_part_can_be_fixed_and_cut_again(tmp_path):
    model = onnxfix.load(write(wide(), tmp_path / "m.onnx"))
    before = snapshot(tmp_path)
    assert model.cut(outputs=["h", "y"]).cut(outputs="h") is model
    assert model.fix().findings == []
    feeds = random_inputs(wide())
    expected = feeds["x"] @ numpy_helper.to_array(wide().graph.initializer[0])
    assert_close(run(onnx.load_from_string(model.to_bytes()), feeds), [expected])
    assert snapshot(tmp_path) == before
