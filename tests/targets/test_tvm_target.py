"""What each release of TVM objects to, and what `fix` makes of it."""

import numpy as np
import onnx
import pytest
from onnx import helper

import onnxfix
from graphs import fix_and_compare, parse
from target_support import cured, obstacles, verdicts

RELEASES = range(6, 28)
OWN_OPSET = {6: 9, 7: 11}


def image_model(body, opset=13, x="1, 4, 6, 6", rank=4, **weights):
    return parse(
        f"(float[{x}] x) => (float[{', '.join('?' * rank)}] y) {{ {body} }}", opset, **weights
    )


def objections(model):
    """For each kind of finding on a node, the releases that have it."""
    found = {}
    for release in RELEASES:
        for verdict in set(verdicts(model, f"tvm:0.{release}")) - {"opset"}:
            found.setdefault(verdict, []).append(release)
    return found


def span(first, last):
    return list(range(first, last + 1))


SLOPES = [
    ((), {"refuses PRelu": [6, *span(22, 26)]}),
    ((1,), {"refuses PRelu": [6]}),
    ((1, 1, 1), {"refuses PRelu": [6, 22]}),
    ((4, 1, 1), {"refuses PRelu": [6, *span(22, 26)]}),
    ((1, 4, 1, 1), {"refuses PRelu": [6, 22]}),
    ((4,), {"wrong-result PRelu": [6, 7, 22]}),
    ((4, 6, 1), {"refuses PRelu": [6, 7, *span(22, 26)]}),
]


@pytest.mark.parametrize(("shape", "expected"), SLOPES)
def test_the_slopes_that_each_release_takes(shape, expected):
    assert objections(image_model("y = PRelu(x, s)", x="1, 4, 6, 4", s=shape)) == expected


@pytest.mark.parametrize("release", [6, 7, 8, 20, 22, 26, 27])
@pytest.mark.parametrize("shape", [shape for shape, _ in SLOPES])
def test_each_release_gets_a_prelu_that_it_takes(shape, release):
    model = image_model("y = PRelu(x, s)", OWN_OPSET.get(release, 13), "1, 4, 6, 4", s=shape)
    target = f"tvm:0.{release}"
    assert all(finding.fixable for finding in obstacles(model, target))
    assert obstacles(fix_and_compare(model, target=target).model, target) == []


def test_one_slope_for_many_channels_becomes_leaky_relu():
    model = image_model("y = PRelu(x, s)", 9, s=[0.25])
    (finding,) = obstacles(model, "tvm:0.6")
    assert "unable to unify" in finding.message
    assert "0.7" in finding.message
    assert fix_and_compare(model, target="tvm:0.6").ops == ["LeakyRelu"]


def test_the_oldest_release_takes_slopes_along_the_rows_of_a_matrix():
    assert verdicts(image_model("y = PRelu(x, s)", 9, "2, 4", 2, s=(4,)), "tvm:0.6") == []


SIZED = [
    ('y = Pad<mode = "reflect">(x, p)', {"p": [0, 0, 1, 1, 0, 0, 1, 1]}),
    ("y = Pad(x, p, v)", {"p": [0, 1, 1, 1, 0, 0, 1, 1], "v": 2.0}),
    ("y = Tile(x, p)", {"p": [1, 2, 1, 3]}),
    ("y = Expand(x, p)", {"p": [3, 4, 6, 6]}),
    ("y = Slice(x, a, b, c)", {"a": [1], "b": [4], "c": [2]}),
    ('y = Resize<mode = "nearest">(x, , s)', {"s": [1.0, 1.0, 2.0, 2.0]}),
    ("y, i = TopK(x, k)", {"k": [2]}),
    ("t = Tile(x, p) u = Relu(t) y = Tile(u, p)", {"p": [1, 2, 1, 1]}),
]


def size_operands(model):
    """Whether each operand that gives sizes comes from a Constant node."""
    made = {node.output[0] for node in model.graph.node if node.op_type == "Constant"}
    parts = {"Pad": slice(1, 2), "Resize": slice(-1, None)}
    operands = [node.input[parts.get(node.op_type, slice(1, None))] for node in model.graph.node]
    return [name in made for names in operands for name in names]


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize(("body", "weights"), SIZED)
def test_sizes_become_constant_nodes(body, weights, simplify):
    model = image_model(body, **weights)
    fixed = cured(model, "tvm:0.8", "initializer-to-constant", simplify=simplify)
    assert set(size_operands(fixed.model)) == {True}


@pytest.mark.parametrize(("body", "weights"), SIZED[:3])
def test_later_relay_fails_only_with_unfrozen_parameters(body, weights):
    model = image_model(body, **weights)
    op = model.graph.node[0].op_type
    found = objections(model)
    assert found[f"risk {op}"] == span(9, 19)
    assert set(found[f"refuses {op}"]) - {6} == {8}
    fixed = cured(model, "tvm:0.19", "initializer-to-constant")
    assert set(size_operands(fixed.model)) == {True}


def test_constant_nodes_survive_saving_and_another_fix(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(image_model("t = Pad(x, p) y = Tile(t, r)", p=[0, 1] * 4, r=[1, 2, 1, 2]), path)
    for _ in range(2):
        with onnxfix.load(path) as model:
            model.fix(target="tvm:0.8")
            model.save(path)
        assert size_operands(onnx.load(path)) == [True, True]


def test_sizes_that_are_computed_from_initializers_are_folded_first():
    model = image_model("t = Add(p, p) y = Tile(x, t)", p=[1, 2, 1, 1])
    fixed = cured(model, "tvm:0.8", "initializer-to-constant")
    assert (fixed.ops, size_operands(fixed.model)) == (["Tile"], [True])


def test_weights_stay_initializers():
    model = image_model("t = Tile(x, p) y = Conv(t, w)", p=[1, 1, 2, 2], w=(2, 4, 3, 3))
    fixed = cured(model, "tvm:0.8", "initializer-to-constant")
    assert [tensor.name for tensor in fixed.model.graph.initializer] == ["w"]


@pytest.mark.parametrize(
    ("layer", "op"),
    [("Conv(t, w)", "Conv"), ("AveragePool<kernel_shape = [3, 3]>(t)", "AveragePool")],
)
def test_a_pad_is_merged_where_that_is_exact(layer, op):
    model = image_model(f"t = Pad(x, p) y = {layer}", p=[0, 0, 1, 1] * 2, w=(2, 4, 3, 3))
    fixed = fix_and_compare(model, target="tvm:0.8")
    assert fixed.ops == [op]
    assert obstacles(fixed.model, "tvm:0.8") == []


def test_zeros_are_not_merged_into_a_max_pool_of_signed_values():
    model = image_model("t = Pad(x, p) y = MaxPool<kernel_shape = [2, 2]>(t)", p=[0, 0, 1, 1] * 2)
    assert cured(model, "tvm:0.8", "initializer-to-constant").ops == ["Pad", "MaxPool"]


def test_the_standard_opset_is_imported_first():
    model = image_model("y = Relu(x)", 9)
    model.opset_import.insert(0, helper.make_opsetid("com.example", 1))
    assert verdicts(model, "tvm:0.10") == ["opset"]
    assert verdicts(model, "tvm:0.11") == []
    fixed = cured(model, "tvm:0.6", "reorder-imports")
    assert fixed.model.opset_import[0].domain == ""


SCALES = {"s": [1.0, 1.0, 2.0, 2.0]}
FAULTS = [
    ("y = Softmax<axis = 1>(x)", 11, {}, {"wrong-result Softmax": [6, 7, *span(20, 23)]}),
    ("y = Softmax<axis = 3>(x)", 11, {}, {}),
    (
        "y = Conv<kernel_shape = [3, 3], pads = [0, 0, 1, 1]>(x, w)",
        9,
        {"w": (2, 4, 3, 3)},
        {"wrong-result Conv": [6, 7]},
    ),
    ("y = Conv<kernel_shape = [3, 3], pads = [1, 0, 1, 0]>(x, w)", 9, {"w": (2, 4, 3, 3)}, {}),
    ("y = Conv(x, w)", 9, {"w": (2, 4, 3, 3)}, {"refuses Conv": [6, 7]}),
    ("y = LeakyRelu(x)", 9, {}, {"refuses LeakyRelu": [6, 7]}),
    (
        "y = Slice(x, a, b, c, c)",
        10,
        {"a": [0], "b": [6], "c": [2]},
        {"wrong-result Slice": [6], "refuses Slice": [8]},
    ),
    (
        "y = Gather<axis = 1>(x, i)",
        11,
        {"i": [-1]},
        {"wrong-result Gather": [6, 7, *span(20, 24)]},
    ),
    (
        "y = ReduceMean(x, a)",
        18,
        {"a": [2, 3]},
        {"refuses ReduceMean": [6, 7, 8], "wrong-result ReduceMean": span(8, 20)},
    ),
    (
        'y = Gelu<approximate = "tanh">(x)',
        20,
        {},
        {"refuses Gelu": [6, 7, 8], "wrong-result Gelu": span(9, 23)},
    ),
    (
        'y = GridSample<mode = "linear">(x, g)',
        20,
        {"g": (1, 3, 3, 2)},
        {"refuses GridSample": span(6, 23)},
    ),
    (
        'y = Upsample<mode = "linear">(x, s)',
        9,
        SCALES,
        {"wrong-result Upsample": [6, 7], "refuses Upsample": span(20, 27)},
    ),
    (
        'y = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(x, e, e, t)',
        11,
        {"e": np.zeros(0, np.float32), "t": [1, 4, 12, 12]},
        {"refuses Resize": [6, 8, *span(20, 27)]},
    ),
]


@pytest.mark.parametrize(("body", "opset", "weights", "expected"), FAULTS)
def test_faults_by_release(body, opset, weights, expected):
    assert objections(image_model(body, opset, **weights)) == expected


@pytest.mark.parametrize("release", [6, 7, 8, 19, 20, 27])
@pytest.mark.parametrize(("body", "opset", "weights"), [row[:3] for row in FAULTS])
def test_faults_are_cured(body, opset, weights, release):
    target = f"tvm:0.{release}"
    fixed = fix_and_compare(image_model(body, opset, **weights), target=target)
    assert obstacles(fixed.model, target) == []
