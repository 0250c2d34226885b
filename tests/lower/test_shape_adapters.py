"""Shape, Reshape, Split, Slice, Range and constants."""

import itertools

import numpy as np
import pytest

from adapter_support import converts, refuses
from graphs import fix, parse

LARGEST = 2**63 - 1


@pytest.mark.parametrize("span", ["start=1", "end=-1", "start=-9,end=2", "start=2,end=1", "end=0"])
@pytest.mark.parametrize("goal", [9, 13])
def test_shape_takes_a_part(span, goal):
    converts(parse(f"(float[a,b,c] x) => (int64[?] y) {{ y = Shape<{span}>(x) }}", 15), goal)


def reshape(signature, shape="", **weights):
    body = f"{shape} y = Reshape<allowzero=1>(x, s)"
    return parse(f"({signature}) => (float[?,?,?] y) {{ {body} }}", 18, **weights)


@pytest.mark.parametrize("goal", [9, 11, 13])
def test_reshape_keeps_zeros_of_a_run_time_shape(goal):
    cases = [{"a": 2, "b": 6, "s": s} for s in ([3, 2, 2], [1, -1, 4])]
    for (a, b), s in itertools.product([(0, 3), (2, 0)], itertools.product([0, 2], repeat=3)):
        cases += [{"a": a, "b": b, "s": s}] * (0 in s)
    converts(reshape("float[a,b] x, int64[3] s"), goal, *cases, {"a": 0, "s": [2, -1, 5]})


@pytest.mark.parametrize("shape", [[3, 4, 0], [0, 0, 7], [0, 3, 0]])
def test_reshape_keeps_constant_zeros(shape):
    converts(reshape("float[0,3,4] x", s=shape), 11)


@pytest.mark.parametrize(
    ("parts", "is_plain"), [("a, b, six", True), ("a, m, six", True), ("b, a, six", False)]
)
def test_reshape_stays_plain_where_a_zero_cannot_matter(parts, is_plain):
    shape = f"a = Shape<end=1>(x) b = Shape<start=1,end=2>(x) s = Concat<axis=0>({parts})"
    model = reshape("float[n,k,2,3] x", shape, six=[6], m=[-1])
    cases = [{"n": 2, "k": 5}, {"n": 2, "k": 0}] + [{"n": 0, "k": 3}] * ("m" not in parts)
    assert ("Expand" not in converts(model, 11, *cases)) == is_plain
    sizes = fix(model, opset=11).model.graph.output[0].type.tensor_type.shape.dim
    assert {size.dim_param or size.dim_value for size in sizes} == {"n", "k", 6}


def test_reshape_with_zeros_needs_the_rank_of_its_output():
    refuses(reshape("float[a] x, int64[r] s"), 13, "allowzero", lowest=14)


def split(body, opset, inputs="", **weights):
    outputs = "float[?,?] p, float[?,?] q, float[?,?] r"
    return parse(f"(float[2,n] x {inputs}) => ({outputs}) {{ p, q, r = {body} }}", opset, **weights)


@pytest.mark.parametrize("goal", [9, 11, 13, 17])
def test_split_into_a_number_of_parts(goal):
    model = split("Split<axis=-1,num_outputs=3>(x)", 18)
    converts(model, goal, {"n": 6}, {"n": 7}, {"n": 8})
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 7
    assert converts(model, goal) == ["Split"]


def test_split_by_run_time_sizes():
    model = split("Split<axis=1>(x, s)", 13, ", int64[3] s")
    assert "Slice" in converts(model, 11, {"n": 6, "s": [1, 2, 3]}, {"n": 4, "s": [4, 0, 0]})


@pytest.mark.parametrize("attributes", ["axis=1", "axis=1,split=[1,2,3]"])
@pytest.mark.parametrize("goal", [13, 18])
def test_split_goes_up(attributes, goal):
    assert converts(split(f"Split<{attributes}>(x)", 11), goal, {"n": 6}) == ["Split"]


@pytest.mark.parametrize("step", [1, 2, -1, -3, LARGEST])
def test_slice_by_run_time_bounds_at_opset_9(step):
    text = "(float[2,n] x, int64[1] s, int64[1] e) => (float[2,?] y) { y = Slice(x, s, e, a, t) }"
    bounds = [-LARGEST, -6, -2, 0, 3, 5, 99]
    cases = [{"n": n, "s": [s], "e": [e]} for n in (0, 1, 5) for s in bounds for e in bounds]
    assert "Slice" not in converts(parse(text, 13, a=[-1], t=[step]), 9, *cases)


def test_slice_bounds_move_between_inputs_and_attributes():
    text = "(float[m,n] x) => (float[?,?] y) { y = %s }"
    model = parse(text % "Slice(x, s, e, a)", 13, s=[1, -2], e=[LARGEST, -1], a=[-1, 0])
    assert converts(model, 9) == ["Slice"]
    assert converts(parse(text % "Slice<starts=[1],ends=[3]>(x)", 9), 13) == ["Slice"]


@pytest.mark.parametrize("end", [2**31 - 1, LARGEST])
def test_backward_slice_to_the_largest_integer_is_refused_at_opset_9(end):
    model = parse("(float[n] x) => (float[?] y) { y = Slice(x, s, e, s, s) }", 13, s=[-1], e=[end])
    refuses(model, 9, "runtimes disagree", lowest=10)


def test_slice_needs_constant_steps_at_opset_9():
    text = "(float[n] x, int64[1] t) => (float[?] y) { y = Slice(x, s, s, s, t) }"
    refuses(parse(text, 13, s=[0]), 9, "'steps' must be constant", lowest=10)


@pytest.mark.parametrize(("name", "dtype"), [("int32", "i4"), ("int64", "i8"), ("float", "f4")])
def test_range_before_opset_11(name, dtype):
    model = parse(f"({name} s, {name} e, {name} d) => ({name}[?] y) {{ y = Range(s, e, d) }}", 11)
    triples = itertools.product([-3, 0, 7], [-4, 0, 7.5], [-2, 1, 3.5])
    cases = [{key: np.array(n).astype(dtype) for key, n in zip("sed", t)} for t in triples]
    assert "Range" not in converts(model, 9, *cases)


def test_half_range_counts_in_float32():
    text = "(float16 e) => (float16[?] y) { y = Range(s, e, d) }"
    model = parse(text, 27, s=np.float16(2040), d=np.float16(1))
    counted = np.arange(2040, 2060).astype(np.float16)
    converts(model, 11, {"e": np.float16(2060)}, expected=lambda e: [counted], tolerance=0)


@pytest.mark.parametrize(
    ("output", "attribute"),
    [
        ("float", "value_float=1.5"),
        ("float[2]", "value_floats=[1.0,2.5]"),
        ("int64", "value_int=3"),
        ("int64[2]", "value_ints=[3,4]"),
        ("string", 'value_string="a"'),
        ("string[2]", 'value_strings=["a","bc"]'),
    ],
)
def test_constant_forms_become_a_tensor(output, attribute):
    converts(parse(f"() => ({output} y) {{ y = Constant<{attribute}>() }}", 13), 11)


def test_constant_of_shape_at_opset_8():
    text = "(int64[2] s) => (int32[?,?] y) { y = ConstantOfShape<value=int32[1]{7}>(s) }"
    assert converts(parse(text, 13), 8, {"s": [2, 3]}) == ["Expand"]
