"""NaN and infinity in weights, which are looked for on request."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxfix
from files import write, write_external
from graphs import parse
from onnxfix import _core
from rule_support import found, in_branch, in_function

CODE = "non-finite-weight"
INF, NAN = float("inf"), float("nan")
TYPES = [
    "FLOAT",
    "DOUBLE",
    "FLOAT16",
    "BFLOAT16",
    "FLOAT8E4M3FN",
    "FLOAT8E4M3FNUZ",
    "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ",
    "FLOAT8E8M0",
]


def messages(model):
    return [finding.message for finding in found(model, CODE, extra=[CODE])]


def using(body, **options):
    return parse(f"(float[2, 2] x, bool c) => (float[] y) {{ {body} }}", **options)


def layer(tensor):
    model = using("f = Cast<to = 1>(w) y = MatMul(x, f)")
    model.graph.initializer.append(tensor)
    return model


def test_it_runs_only_on_request():
    model = using("y = MatMul(x, w)", w=[1, NAN])
    assert _core.optional_codes() == [CODE]
    assert found(model, CODE) == found(model, CODE, extra=["unknown-shape"]) == []
    assert len(found(model, CODE, extra=CODE)) == 1
    with pytest.raises(onnxfix.OptionError, match="no finding has the code 'nan'"):
        onnxfix.load(model).check(extra=["nan"])


@pytest.mark.parametrize("is_raw", [True, False])
@pytest.mark.parametrize("name", TYPES)
def test_every_bit_pattern_is_read_as_numpy_reads_it(name, is_raw):
    element = getattr(TensorProto, name)
    dtype = helper.tensor_dtype_to_np_dtype(element)
    # All codes of the narrow types; of the wide ones, all values of the top 16 bits.
    codes = np.arange(2 ** min(8 * dtype.itemsize, 16), dtype=f"u{dtype.itemsize}")
    codes <<= max(8 * dtype.itemsize - 16, 0)
    with np.errstate(invalid="ignore"):
        numbers = codes.view(dtype).astype(np.float64)
    tensor = TensorProto(name="w", data_type=element, dims=codes.shape)
    if is_raw:
        tensor.raw_data = codes.tobytes()
    else:
        field = {4: tensor.float_data, 8: tensor.double_data}.get(dtype.itemsize)
        tensor.int32_data.extend(codes.tolist()) if field is None else field.extend(
            numbers.tolist()
        )
    counts = {"NaN": np.isnan(numbers), "+inf": numbers == INF, "-inf": numbers == -INF}
    listed = " and ".join(f"{hits.sum()} {kind}" for kind, hits in counts.items() if hits.any())
    assert messages(layer(tensor)) == [f"the weight 'w' holds {listed} among {len(codes)} numbers"]
    finite = codes[np.isfinite(numbers)].view(dtype)
    assert messages(layer(numpy_helper.from_array(finite, "w"))) == []


def test_complex_numbers_count_and_integers_do_not():
    assert messages(layer(numpy_helper.from_array(np.array([1, complex(0, NAN)]), "w"))) != []
    assert messages(layer(numpy_helper.from_array(np.full(4, -1, np.int32), "w"))) == []


@pytest.mark.parametrize("save", [write, write_external])
def test_the_last_number_of_a_large_weight_and_cancelling(save, tmp_path):
    weight = np.zeros((2, 100_001), np.float32)
    weight[-1, -1] = INF
    path = save(using("y = MatMul(x, w)", w=weight), tmp_path / "m.onnx")
    assert messages(path) == ["the weight 'w' holds 1 +inf among 200002 numbers"]

    def cancel(stage, done, total):
        if stage == "reading weights" and done:
            raise KeyboardInterrupt

    with onnxfix.load(path) as model:
        model._progress = cancel
        model.check()
        with pytest.raises(KeyboardInterrupt):
            model.check(extra=[CODE])


def test_missing_data_is_another_rules_matter(tmp_path):
    path = write_external(using("y = MatMul(x, w)", w=np.full((2, 999), NAN)), tmp_path / "m.onnx")
    (tmp_path / "weights.bin").unlink()
    assert messages(path) == []


def sparse():
    values = numpy_helper.from_array(np.array([1, NAN], np.float32), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([0, 3])), [2, 2])


@pytest.mark.parametrize(
    "attribute",
    [
        {"value": numpy_helper.from_array(np.array([INF, 1], np.float32))},
        {"value_floats": [1.0, NAN]},
        {"value_float": NAN},
        {"sparse_value": sparse()},
    ],
    ids=lambda attribute: next(iter(attribute)),
)
def test_constant_nodes(attribute):
    model = using("y = MatMul(x, w)")
    model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], **attribute))
    [finding] = found(model, CODE, extra=[CODE])
    assert finding.node == "w"
    assert f"its attribute '{next(iter(attribute))}' holds 1 " in finding.message


def test_sparse_weights_subgraphs_functions_and_the_weights_of_classic_models():
    with_sparse = using("y = MatMul(x, w)")
    with_sparse.graph.sparse_initializer.append(sparse())
    branch = in_branch("r = Add(x, w)", "r", w=[NAN] * 4)
    branch.graph.node[0].attribute[0].g.initializer.append(branch.graph.initializer.pop())
    function = in_function("w = Constant<value = float[2] {nan, 1}>() r = Add(x, w)", "r")
    classic = using(
        "y = ai.onnx.ml.LinearRegressor<coefficients = [1.0, nan]>(x)", domains=["ai.onnx.ml"]
    )
    for model in (with_sparse, branch, function, classic):
        assert len(messages(model)) == 1


@pytest.mark.parametrize(
    ("body", "weight", "is_fault"),
    [
        ("a = Add(x, w) s = Softmax(a) y = MatMul(s, x)", [[0, -INF], [0, 0]], False),
        ("a = Add(x, w) y = Softmax(a)", [[0.5, -INF], [0.25, 0.5]], False),
        ("a = Add(x, w) y = Softmax(a)", [[0.5, INF], [0.25, 0.5]], True),
        ("y = Add(x, w)", [0, INF], True),
        ("y = Min(x, w)", [0.5, INF], False),
        ("y = Where(c, w, x)", -INF, False),
        ('y = Clip(x, "", w)', INF, False),
        ("y = Max(x, w)", [0, -INF], False),
        ("y = Where(c, w, x)", NAN, False),
        ("a = Add(x, w) y = Softmax(a)", [[0, NAN], [0, 0]], True),
        ("y = Mul(x, w)", NAN, True),
        ("t = Transpose(w) y = MatMul(x, t)", [[0, -INF], [0, 0]], True),
        ("a = Add(x, w) y = MatMul(a, x)", [0, INF], True),
        ("a = Add(x, w) y = Relu(a)", [0.5, INF], True),
        ("y = Mul(x, w)", [0.5, INF], True),
        ("i = Cast<to = 7>(x) y = Gather(w, i)", [[0.5, INF], [0.25, -INF]], True),
    ],
)
def test_masks_and_bounds_are_told_from_faults(body, weight, is_fault):
    assert len(messages(using(body, w=weight))) == is_fault


def test_attributes_that_are_meant():
    fill = "s = Shape(x) y = ConstantOfShape<value = float[1] {nan}>(s)"
    imputer = "y = ai.onnx.ml.Imputer<imputed_value_floats = [0.0], replaced_value_float = nan>(x)"
    assert messages(using(fill)) == messages(using(imputer, domains=["ai.onnx.ml"])) == []


def test_a_ruined_model_does_not_flood():
    weights = {f"w{i}": [NAN, NAN] for i in range(200)}
    listed = messages(using(f"y = Sum(x, {', '.join(weights)})", **weights))
    assert (len(listed), listed[-1]) == (11, "NaN or infinity is in 200 tensors in all")
