"""Dead code, duplicates, folding, branches and input shapes."""

import numpy as np
import onnx
import pytest

import onnxfix
from graphs import fix, fix_and_compare, parse, run
from rewrite_cases import assert_declines, assert_fires, case, chain, simplified, table


def initializers(fixed):
    return [tensor.name for tensor in fixed.model.graph.initializer]


def test_dead_nodes_and_their_weights_go():
    fixed = simplified(case(chain("n", "a = Mul(x, w) b = Exp(a) y = Relu(x)"), "Relu Tanh", w=2.0))
    assert fixed.fired["remove-dead-node"] == 2
    assert initializers(fixed) == []


def test_an_unused_input_stays():
    fixed = simplified(
        case(chain("float[n] x, float[2] k, float[2] w", "y = Relu(x)"), "Relu Tanh", w=(2,))
    )
    assert [info.name for info in fixed.model.graph.input] == ["x", "k", "w"]
    assert initializers(fixed) == ["w"]


def test_what_only_a_subgraph_reads_is_alive():
    branch = "g () => (float[n] r) { r = %s(a) }"
    steps = f"a = Exp(x) y = If<then_branch = {branch % 'Neg'}, else_branch = {branch % 'Abs'}>(c)"
    simplified(case(chain("float[n] x, bool c", steps), "Exp If Neg Abs Tanh"))


@table(
    same=case(chain("n", "a = Exp(x) b = Exp(x) y = Sub(a, b)"), "Exp Sub Tanh"),
    commuted=case(
        chain("n", "e = Exp(x) a = Add(x, e) b = Add(e, x) y = Mul(a, b)"), "Exp Add Mul Tanh"
    ),
    default_attribute=case(
        chain("n", "a = Softmax(x) b = Softmax<axis = -1>(x) y = Mul(a, b)"), "Softmax Mul Tanh"
    ),
    equal_constants=case(
        chain("n", "a = Mul(x, p) b = Mul(x, q) y = Add(a, b)"), "Mul Add Tanh", p=2.0, q=2.0
    ),
)
def test_duplicate_nodes_merge(row):
    assert_fires(row, "merge-duplicate-node")


@table(
    swapped=case(
        chain("n", "e = Exp(x) a = Sub(x, e) b = Sub(e, x) y = Mul(a, b)"), "Exp Sub Sub Mul Tanh"
    ),
    other_attribute=case(
        chain("n", "a = Elu(x) b = Elu<alpha = 2.0>(x) y = Mul(a, b)"), "Elu Elu Mul Tanh"
    ),
    random=case(
        chain(
            "n",
            "a = RandomUniformLike<seed = 1.0>(x)",
            "b = RandomUniformLike<seed = 1.0>(x) y = Add(a, b)",
        ),
        "RandomUniformLike RandomUniformLike Add Tanh",
    ),
    sibling_branches=case(
        chain(
            "float[n] x, bool c",
            "y = If<then_branch = g () => (float[n] r) { r = Exp(x) },",
            "else_branch = h () => (float[n] r) { r = Exp(x) }>(c)",
        ),
        "If Exp Exp Tanh",
    ),
)
def test_different_nodes_stay(row):
    assert_declines(row, "merge-duplicate-node")


def test_large_weights_merge_only_if_every_byte_agrees():
    weight = np.random.default_rng(0).standard_normal(40000).astype("f")
    nearly = weight.copy()
    nearly[12345] += 1
    steps = "a = Add(x, p) b = Mul(a, q) y = Sub(b, r)"
    fixed = simplified(
        case(chain("40000", steps), "Add Mul Sub Tanh", p=weight, q=weight, r=nearly)
    )
    assert initializers(fixed) == ["p", "r"]


def test_sparse_weights_find_their_twins():
    weights = {f"w{i}": np.eye(1, 1000, 100 + i % 3, "f") for i in range(6)}
    fixed = simplified(
        case(chain("1000", f"y = Sum(x, {', '.join(weights)})"), "Sum Tanh", **weights)
    )
    assert initializers(fixed) == ["w0", "w1", "w2"]


def test_fillings_merge_by_their_value():
    steps = [
        f"{name} = ConstantOfShape<value = float[1] {{{number}}}>(s)"
        for name, number in zip("abc", [1, 2, 1])
    ]
    text = chain("n", "s = Shape(x)", *steps, "y = Concat<axis = 0>(a, b, c)")
    simplified(case(text, "Shape ConstantOfShape ConstantOfShape Concat Tanh"))


def test_signed_zeros_and_types_are_different_constants():
    steps = "a = Div(x, p) b = Div(x, q) y = Min(a, b)"
    assert_declines(
        case(chain("n", steps), "Div Div Min Tanh", p=0.0, q=-0.0), "merge-duplicate-constant"
    )


def test_a_chain_of_large_constants_folds():
    steps = "a = Transpose(w) b = Mul(a, k) c = Reshape(b, s) y = MatMul(x, c)"
    row = case(chain("n, 20", steps), "MatMul Tanh", w=(100, 70), k=(100,), s=[20, -1])
    assert simplified(row).fired["fold-constant"] == 3


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1"])
@pytest.mark.parametrize("shape", [(33, 50), (2, 700), (1201, 515), (300000, 2), (32, 64)])
def test_a_transposed_weight_is_written_exactly(shape, dtype, tmp_path):
    weight = np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)
    text = "() => (float[n, m] y) { t = Transpose(w) y = my.Use(t) }"
    onnx.save(parse(text, domains=["my"], w=weight), tmp_path / "in.onnx")
    with onnxfix.load(tmp_path / "in.onnx") as model:
        model.fix()
        model.save(tmp_path / "out.onnx")
        assert model.to_bytes() == (tmp_path / "out.onnx").read_bytes()
    (written,) = onnx.load(tmp_path / "out.onnx").graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(written), weight.T)


def test_a_transposed_weight_merges_with_its_twin():
    weight = np.random.default_rng(0).standard_normal((40, 50)).astype("f")
    steps = "t = Transpose(w) a = Add(x, t) y = Mul(a, k)"
    fixed = simplified(case(chain("40", steps), "Add Mul Tanh", w=weight, k=weight.T))
    assert len(initializers(fixed)) == 1


def test_a_convolution_of_constants_folds():
    window = "group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 2, 0, 1]"
    steps = f"a = Conv<{window}>(k, w, b) y = Add(x, a)"
    row = case(chain("1", steps), "Add Tanh", k=(2, 4, 7, 6), w=(6, 2, 3, 2), b=(6,))
    assert_fires(row, "fold-constant")


def test_a_constant_output_keeps_its_name():
    fixed = fix_and_compare(parse("(float[2, 3] x) => (int64[2] y) { y = Shape(x) }"))
    assert [node.op_type for node in fixed.model.graph.node] == ["Constant"]


@pytest.mark.parametrize(
    "step", ["a = Expand(k, s)", "a = Tile(k, s)", "a = ConstantOfShape<value = float[1] {3}>(s)"]
)
def test_a_large_filling_is_not_written_out(step):
    model = parse(chain("n, 1000", step, "y = MatMul(x, a)"), k=[[2.0]], s=[1000, 1000])
    assert fix_and_compare(model).model.ByteSize() < 2000


def test_many_small_fillings_share_one_allowance():
    count, size = 40, 25000
    steps = [f"e{i} = Expand(k{i}, s)" for i in range(count)]
    steps.append(f"y = Concat<axis = 0>(x, {', '.join(f'e{i}' for i in range(count))})")
    model = parse(chain("n", *steps), s=[size], **{f"k{i}": i / 50 for i in range(count)})
    fixed = fix_and_compare(model)
    assert 0 < fixed.ops.count("Expand") < count
    assert fixed.model.ByteSize() - model.ByteSize() <= 10**6


def listed_integers():
    """Each takes one byte in the file, and would take eight once folded."""
    model = parse("(int64[n] x) => (int64[n] y) { a = Neg(w) y = Gather(a, x) }")
    weight = onnx.helper.make_tensor("w", onnx.TensorProto.INT64, [500000], [1] * 500000)
    model.graph.initializer.append(weight)
    return model


def shared_strings():
    shapes = {f"s{i}": [2**i, -1] for i in range(10)}
    outputs = ", ".join(f"string[?, ?] y{s}" for s in shapes)
    steps = " ".join(f"a{s} = Reshape(w, {s}) y{s} = Gather(a{s}, x)" for s in shapes)
    return parse(f"(int64[n] x) => ({outputs}) {{ {steps} }}", w=["x" * 100] * 4096, **shapes)


def annotated_weight():
    """The annotation keeps the old weight beside the new."""
    model = parse(chain("n", "a = Neg(w) y = Add(x, a)"), w=(500000,))
    model.graph.quantization_annotation.add(tensor_name="w")
    return model


def filling_after_many_small_folds():
    steps = " ".join(f"k{i + 1} = Neg(k{i})" for i in range(20000))
    return parse(chain("n", steps, "e = Expand(k20000, s) y = MatMul(x, e)"), k0=2.0, s=[800, 1000])


@pytest.mark.parametrize(
    "build", [listed_integers, shared_strings, annotated_weight, filling_after_many_small_folds]
)
def test_folding_counts_only_the_bytes_that_it_frees(build):
    model = build()
    fixed = fix(model).model
    assert fixed.ByteSize() - model.ByteSize() <= 10**6
    assert fix(fixed).model == fixed


def test_a_weight_that_one_node_reads_twice_pays_for_its_result():
    row = case(chain("500000", "a = Mul(w, w) y = Add(x, a)"), "Add Tanh", w=(500000,))
    assert_fires(row, "fold-constant")


QUANTIZED = np.arange(600, dtype="i1").reshape(20, 30)


@table(
    dequantize=case(
        chain("n, 20", "w = DequantizeLinear(q, s) y = MatMul(x, w)"),
        "DequantizeLinear MatMul Tanh",
        q=QUANTIZED,
        s=0.01,
    ),
    pair=case(
        chain("n, 20", "q = QuantizeLinear(f, s) w = DequantizeLinear(q, s) y = MatMul(x, w)"),
        "QuantizeLinear DequantizeLinear MatMul Tanh",
        f=(20, 30),
        s=0.01,
    ),
    cast_and_scale=case(
        chain("n, 20", "c = Cast<to = 1>(q) w = Mul(c, s) y = MatMul(x, w)"),
        "Cast Mul MatMul Tanh",
        q=QUANTIZED,
        s=0.01,
    ),
    overridable=case(
        chain("float[2] x, float[2] w", "a = Neg(w) y = Add(x, a)"),
        "Neg Add Tanh",
        feeds={"w": np.ones(2, "f")},
        w=(2,),
    ),
)
def test_not_folded(row):
    assert_declines(row, "fold-constant")


def test_before_ir_version_4_an_initializer_is_constant_and_an_input():
    text = "(float[2] x, float[2] w) => (float[2] y) { a = Neg(w) y = Add(x, a) }"
    fixed = fix_and_compare(parse(text, opset=8, ir_version=3, w=(2,)))
    assert fixed.ops == ["Add"]
    assert fixed.model.ir_version == 3
    assert [info.name for info in fixed.model.graph.input] == ["x", *initializers(fixed)]


@pytest.mark.parametrize(
    "steps",
    [
        "k = Constant<value = float[2] {1, 2}>() a = Neg(k) r = Add(x, a) q = Exp(r)",
        "k = Constant<value = float[2] {1, 2}>() a = Neg(k) r = Add(x, a) q = Identity(a)",
    ],
)
def test_before_ir_version_4_a_branch_folds_into_constant_nodes(steps):
    branch = f"g () => (float[2] r, float[2] q) {{ {steps} }}"
    text = f"""(float[2] x, bool c) => (float[2] y, float[2] z) {{
        y, z = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    assert not {"Neg", "Identity"} & {*fix_and_compare(parse(text, opset=9, ir_version=3)).ops}


def test_outputs_that_are_inputs_weights_or_listed_twice():
    outputs = ", ".join(f"float[2] {name}" for name in "xwyyzr")
    text = f"(float[2] x) => ({outputs}) {{ y = Exp(x) z = Exp(x) r = Identity(w) }}"
    assert fix_and_compare(parse(text, w=(2,))).ops == ["Exp", "Identity", "Identity"]


def test_an_inlined_branch_may_return_one_value_twice():
    branch = "g () => (float[n] r, float[n] r) { r = Exp(x) }"
    text = f"""(float[n] x) => (float[n] y, float[n] z) {{
        y, z = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    fixed = fix(parse(text, c=True))
    assert fixed.ops == ["Exp", "Identity"]
    np.testing.assert_array_equal(run(fixed.model, {"x": np.zeros(1, "f")}), [[1], [1]])


def test_weights_that_a_training_graph_may_update_are_not_folded():
    model = parse(chain("2", "a = Neg(w) y = Add(x, a)"), w=(2,))
    model.training_info.add().update_binding.add(key="w", value="new_w")
    assert fix(model).ops == ["Neg", "Add", "Tanh"]


def test_the_ir_version_is_not_raised():
    model = parse(chain("n", "y = Identity(x)"), opset=11, ir_version=5)
    assert fix_and_compare(model).model.ir_version == 5


def test_unsorted_nodes_are_sorted():
    model = parse("(float[n] x) => (float[n] y) { y = Exp(b) b = Abs(a) a = Neg(x) }")
    fixed = fix_and_compare(model, simplify=False)
    assert fixed.ops == ["Neg", "Abs", "Exp"]


def test_simplification_goes_on_past_a_custom_operator():
    steps = """a = Identity(x) b = my.Thing(a) c = my.Thing(a)
        d = Identity(b) e = Neg(k) y = Sum(c, d, e)"""
    fixed = fix(parse(chain("n", steps), domains=["my"], k=1.0))
    assert fixed.ops == ["Thing", "Thing", "Sum", "Tanh"]


# What the TorchScript exporter writes for x.squeeze(1) when it does not know the size.
SQUEEZE_IF_SINGLE = (
    "s = Shape(x) d = Gather(s, one) c = Equal(d, one)",
    "p = If<then_branch = g () => (float[] r) { t = Squeeze(x, one) r = Exp(t) },",
    "else_branch = h () => (float[] r) { r = Identity(x) }>(c)",
    "y = If<then_branch = g () => (float[] r) { t = Neg(p) r = Cos(t) },",
    "else_branch = h () => (float[] r) { r = Sin(p) }>(c)",
)


@table(
    taken=case(chain("n, 1", *SQUEEZE_IF_SINGLE), "Squeeze Exp Neg Cos Tanh", one=[1]),
)
def test_decided_branches_are_inlined(row):
    assert simplified(row).fired["inline-branch"] == 2


def test_pinning_a_size_decides_a_branch():
    model = parse(chain("n, m", *SQUEEZE_IF_SINGLE, out="float[n, m]"), one=[1])
    assert fix_and_compare(model, [{"m": 2}], input_shapes={"x": ["n", 2]}).ops == ["Sin", "Tanh"]


def test_an_open_branch_stays():
    ops = "Shape Gather Equal If Squeeze Exp Identity If Neg Cos Sin Tanh"
    assert_declines(case(chain("n, m", *SQUEEZE_IF_SINGLE), ops, one=[1]), "inline-branch")


def test_a_loop_body_is_simplified_but_its_state_is_not_frozen():
    steps = """y = Loop<body = g (int64 i, bool c, float[] v) => (bool d, float[] r) {
        d = Identity(c) s = Shape(v) f = Cast<to = 1>(s) k = Neg(one) a = Mul(f, k)
        r = Concat<axis = 0>(v, a) }>(count, , x)"""
    simplified(
        case(chain("2", steps), "Loop Identity Shape Cast Mul Concat Tanh", count=3, one=0.1)
    )


TWO_INPUTS = """(float[batch, 3, h] x, float[batch, 1, 1] k) => (float[batch, size] y) {
    a = Add(x, k) s = Shape<end = 1>(a) t = Concat<axis = 0>(s, rest) y = Reshape(a, t) }"""


def shapes(fixed):
    with onnxfix.load(fixed.model) as model:
        return [info.shape for info in model.inputs + model.outputs]


def test_pinning_one_input_pins_every_use_of_the_name():
    model = parse(TWO_INPUTS, rest=[-1])
    fixed = fix_and_compare(model, [{"batch": 2, "h": 5}], input_shapes={"x": [2, 3, 5]})
    assert shapes(fixed) == [(2, 3, 5), (2, 1, 1), (2, 15)]
    assert fixed.ops == ["Add", "Reshape"]


def test_renaming():
    fixed = fix(parse(TWO_INPUTS, rest=[-1]), input_shapes={"x": ["n", 3, None]})
    assert shapes(fixed)[:2] == [("n", 3, "h"), ("n", 1, 1)]
    assert shapes(fixed)[2][0] == "n"


def test_a_fixed_batch_can_be_opened():
    model = onnx.shape_inference.infer_shapes(
        parse("(float[1, 3] x) => (float[1, 3] y) { a = Relu(x) y = Exp(a) }")
    )
    fixed = fix(model, input_shapes={"x": ["n", 3]})
    assert shapes(fixed) == [("n", 3), ("n", 3)]
    assert run(fixed.model, {"x": np.zeros((4, 3), "f")})[0].shape == (4, 3)


@pytest.mark.parametrize(
    ("input_shapes", "message"),
    [
        ({"z": [1]}, "no input 'z'; the inputs are 'x', 'k'"),
        ({"x": [1, 3]}, "has 3 dimensions, not 2"),
        ({"x": [-4, 3, 1]}, "'-4' is neither"),
        ({"x": [2, 3, 1], "k": [3, 1, 1]}, r"\(Add\) cannot run.*float32\[2, 3, 1\]"),
    ],
)
def test_bad_input_shapes_change_nothing(input_shapes, message):
    model = onnxfix.load(parse(TWO_INPUTS, rest=[-1]))
    before = model.to_bytes()
    with pytest.raises(onnxfix.OptionError, match=message):
        model.fix(input_shapes=input_shapes)
    assert model.to_bytes() == before


@pytest.mark.parametrize("op", ["Identity", "Transpose", "Relu", "Sigmoid"])
def test_a_long_chain_needs_no_recursion(op):
    model = parse("(float[n, 2] v0) => (float[n, 2] y) { y = Tanh(v40000) }")
    model.graph.node.extend(
        onnx.helper.make_node(op, [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(40000))
    )
    with onnxfix.load(model) as loaded:
        after = loaded.fix().operators[op][1]
    assert after == {"Identity": 0, "Transpose": 0, "Relu": 1, "Sigmoid": 40000}[op]
