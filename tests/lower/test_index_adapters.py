"""Gathers, scatters, and operators that find positions."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from adapter_support import converts, refuses, unranked
from graphs import parse

REDUCTIONS = ["none", "add", "mul", "max", "min"]


def indices(shape, size, seed=0):
    return np.random.default_rng(seed).integers(-np.array(size), size, shape)


def by_reference(model):
    return lambda **feeds: ReferenceEvaluator(model).run(None, feeds)


def test_gather_counts_from_the_front_before_opset_11():
    text = "(float[2,n] x %s) => (float[2,3] y) { y = Gather<axis=1>(x, i) }"
    assert "Less" in converts(parse(text % ", int64[3] i", 13), 10, {"i": [-1, 0, -3]})
    assert converts(parse(text % "", 13, i=[2, 0, 2]), 10) == ["Gather"]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_elements(axis):
    body = f"y = GatherElements<axis={axis}>(x, i)"
    text = f"(float[a,b,c] x, int64[p,q,r] i) => (float[p,q,r] y) {{ {body} }}"
    cases = [{"a": 3, "b": 4, "c": 5, "i": indices(s, 3)} for s in [(2, 3, 4), (3, 1, 5)]]
    assert "GatherElements" not in converts(parse(text, 13), 9, *cases)


@pytest.mark.parametrize(("batch", "length"), [(0, 1), (0, 3), (1, 1), (1, 2), (2, 1)])
@pytest.mark.parametrize("goal", [9, 11])
def test_gather_nd(batch, length, goal):
    output = ",".join("?" * (5 - batch - length))
    body = f"y = GatherND<batch_dims={batch}>(x, i)"
    text = f"(float[a,b,c] x, int64[a,b,{length}] i) => (float[{output}] y) {{ {body} }}"
    cases = [{"a": a, "b": b, "c": 4, "i": indices((a, b, length), 2)} for a, b in [(2, 3), (4, 2)]]
    converts(parse(text, 13), goal, *cases)


def test_int32_index_tuples():
    text = "(float[3,2] x, int32[2,1] i) => (float[2,2] y) { y = GatherND(x, i) }"
    converts(parse(text, 29), 11, {"i": np.int32([[2], [-3]])}, expected=lambda x, i: [x[[2, 0]]])


def scatter_nd(reduction, opset=18, count="n", dtype="float"):
    inputs = f"{dtype}[a,3,c] x, int64[{count},2] i, {dtype}[{count},c] u"
    body = f'y = ScatterND<reduction="{reduction}">(x, i, u)'
    return parse(f"({inputs}) => ({dtype}[a,3,c] y) {{ {body} }}", opset)


def scatter_elements(reduction, opset=18, dtype="float"):
    inputs = f"{dtype}[a,b] x, int64[m,n] i, {dtype}[m,n] u"
    body = f'y = ScatterElements<axis=-1,reduction="{reduction}">(x, i, u)'
    return parse(f"({inputs}) => ({dtype}[a,b] y) {{ {body} }}", opset)


@pytest.mark.parametrize("reduction", REDUCTIONS[1:])
@pytest.mark.parametrize("goal", [10, 11, 16])
def test_scatter_nd_combines_repeated_indices(reduction, goal):
    cases = [{"a": 2, "c": 2, "n": n, "i": indices((n, 2), [2, 3])} for n in (0, 1, 2, 37)]
    one_target = {"a": 1, "c": 1, "n": 17, "i": np.zeros((17, 2), np.int64)}
    model = scatter_nd(reduction)
    ops = converts(model, goal, *cases, one_target, expected=by_reference(model))
    assert (ops == ["ScatterND"]) == (goal == 16 and reduction in ("add", "mul"))
    assert not {"Loop", "MatMul"} & set(ops)


def test_scatter_keeps_infinities_to_their_own_target():
    case = {"a": 2, "c": 1, "i": [[0, 0], [1, 1], [0, 0], [1, 2]]}
    updates = np.float32([[1], [np.inf], [2], [np.nan]])
    ops = converts(scatter_nd("add", count="4"), 9, {**case, "u": updates})
    assert ops.count("Where") == 3


@pytest.mark.parametrize("reduction", REDUCTIONS[1:])
@pytest.mark.parametrize("dtype", ["float", "int64", "bool"])
def test_scatter_elements_combines_repeated_indices(reduction, dtype):
    cases = [{"a": 3, "b": 4, "m": m, "n": n, "i": indices((m, n), 4)} for m, n in [(3, 9), (2, 1)]]
    model = scatter_elements(reduction, dtype=dtype)
    converts(model, 11, *cases, expected=by_reference(model))


@pytest.mark.parametrize("dtype", ["float", "int32"])
@pytest.mark.parametrize(("width", "moves_slices"), [("a", True), ("m", False)])
def test_scatter_elements_sorts_expanded_indices_once(width, moves_slices, dtype):
    inputs = f"{dtype}[a,b] x, int64[n] i, {dtype}[{width},n] u"
    body = """s = Shape(u)
        e = Expand(i, s)
        y = ScatterElements<axis=1,reduction="add">(x, e, u)"""
    model = parse(f"({inputs}) => ({dtype}[a,b] y) {{ {body} }}", 18)
    cases = [{"a": 3, "m": 2, "b": 4, "n": n, "i": indices((n,), 4)} for n in (1, 9)]
    ops = converts(model, 11, *cases, expected=by_reference(model))
    assert ("Transpose" in ops) == moves_slices
    assert ("CumSum" in ops) == (dtype == "int32")


@pytest.mark.parametrize("dtype", ["float", "int32"])
def test_scatter_mean(dtype):
    kind = np.dtype(dtype.replace("float", "float32"))
    case = {"x": np.array([[1, -2, 3]], kind), "i": [[0, 1, 0]], "u": np.array([[1, -3, 6]], kind)}
    mean = np.array([[8 / 3, -2.5, 3]] if dtype == "float" else [[2, -3, 3]], kind)
    for goal in (11, 18):
        converts(scatter_elements("mean", 29, dtype), goal, case, expected=lambda **_: [mean])


def test_scatters_become_scatter_and_back():
    case = {"a": 2, "c": 4, "n": 2, "i": [[-1, 0], [0, -2]]}
    assert "Scatter" in converts(scatter_nd("none"), 9, case)
    case = {"a": 2, "b": 3, "m": 1, "n": 2, "i": [[-1, 0]]}
    assert "Scatter" in converts(scatter_elements("none"), 9, case)
    text = "(float[3] x, int64[1] i, float[1] u) => (float[3] y) { y = Scatter(x, i, u) }"
    assert converts(parse(text, 9), 18) == ["ScatterElements"]


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("options", ["axis=1,keepdims=0", "axis=-2"])
@pytest.mark.parametrize(("dtype", "last"), [("float", 1), ("int64", 0), ("int64", 1)])
def test_ties_go_to_the_same_end(op, options, dtype, last):
    output = "?" if "keepdims" in options else "?,?"
    body = f"y = {op}<{options},select_last_index={last}>(x)"
    model = parse(f"({dtype}[m,n] x) => (int64[{output}] y) {{ {body} }}", 13)
    kind = dtype.replace("float", "float32")
    converts(model, 11, *({"x": indices(shape, 1).astype(kind)} for shape in [(5, 6), (1, 3)]))


@pytest.mark.parametrize("axis", [-1, -2, 0])
def test_one_hot_with_negative_indices(axis):
    text = f"(int64[n] i) => (float[?,?] y) {{ y = OneHot<axis={axis}>(i, depth, values) }}"
    model = parse(text, 11, depth=3, values=[2.0, 5.0])
    assert "Less" in converts(model, 9, {"i": np.arange(-7, 5)})


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("dtype", ["float", "int8"])
def test_top_k(largest, dtype):
    body = f"y, i = TopK<axis=-2,largest={largest}>(x, k)"
    model = parse(f"({dtype}[m,n] x) => ({dtype}[2,n] y, int64[2,n] i) {{ {body} }}", 11, k=[2])
    x = np.array([[-128, 3], [127, 3], [0, -1]], dtype.replace("float", "float32"))
    converts(model, 9, {"x": x})


def test_top_k_goes_up():
    text = "(float[n] x) => (float[2] y, int64[2] i) { y, i = TopK<k=2>(x) }"
    assert converts(parse(text, 9), 13) == ["TopK"]


@pytest.mark.parametrize("time", [0, 1])
def test_reverse_sequence_at_opset_9(time):
    body = f"y = ReverseSequence<time_axis={time},batch_axis={1 - time}>(x, k)"
    model = parse(f"(float[n,n,2] x, int64[n] k) => (float[n,n,2] y) {{ {body} }}", 10)
    converts(model, 9, {"n": 3, "k": [1, 3, 2]}, {"n": 1, "k": [1]})


def test_refusals():
    refuses(unranked(scatter_nd("max")), 11, "ranks", lowest=18)
    refuses(unranked(scatter_elements("add")), 11, "ranks", lowest=16)
    refuses(scatter_nd("add"), 9, "'K' must be a positive constant", lowest=10)
    refuses(scatter_elements("mean", 29, "uint64"), 18, "mean", lowest=29)
    text = "(int64[n] x) => (int64[2] y, int64[2] i) { y, i = TopK<largest=0>(x, k) }"
    refuses(parse(text, 11, k=[2]), 10, "fit in float64", lowest=11)
    text = "(float[2,2] x, int64[n] i) => (float[] y) { y = GatherND(x, i) }"
    refuses(parse(text, 11), 10, "length of its index tuples", lowest=11)
