"""A dynamic axis that a constant Reshape holds to one size."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, RuntimeException

from graphs import fix, parse, random_inputs, run
from rule_support import found, in_branch, in_function, in_loop

LINEAR = "y = MatMul(r, w)"


def reshaping(dims, shape, then="y = Relu(r)", first="a = Neg(x)", **weights):
    text = f"(float[{dims}] x) => (float[] y) {{ {first} r = Reshape(a, shape) {then} }}"
    return parse(text, **({"shape": shape} if shape else {}), **weights)


def sizes_of_x(*items):
    """Makes `shape` from numbers, and from axes of x, which are given as strings."""
    nodes = [
        f"p{i} = Shape<start = {item}, end = {int(item) + 1}>(x)"
        if isinstance(item, str)
        else f"p{i} = Constant<value_ints = [{item}]>()"
        for i, item in enumerate(items)
    ]
    parts = ", ".join(f"p{i}" for i in range(len(items)))
    return f"a = Neg(x) {' '.join(nodes)} shape = Concat<axis = 0>({parts})"


POOL = "a = MaxPool<kernel_shape = [4], strides = [4]>(x)"
FROZEN = {
    "batch": (
        reshaping("batch, 8, 2", [3, 16]),
        "'batch' (axis 0 of 'x') is dynamic, but the constant shape fits only the size 3",
    ),
    "unnamed": (reshaping("?, 4", [1, 2, 2]), "axis 0 of 'x' is dynamic"),
    "copied batch": (reshaping("n, seq, 8", [0, 5, 2, 4]), "'seq' (axis 1 of 'x')"),
    "computed length": (
        reshaping("n, seq, 8", None, first=sizes_of_x(2, "1", 2, 4)),
        "'n' (axis 0 of 'x') is dynamic, but the constant shape fits only the size 2",
    ),
    "range": (reshaping("1, 2, t", [1, 14], first=POOL), "the sizes 28 to 31"),
    "two axes": (reshaping("1, 2, h, w", [1, 98]), "where h * w is 49"),
    "soaked": (
        reshaping("batch, 8, 1, 1", [1, -1]),
        "'batch' (axis 0 of 'x') is dynamic, but the constant shape has 1 in that place",
    ),
    "soaked into weights": (reshaping("n, 4, 2", [2, -1], LINEAR, w=(8, 3)), "has 2 in that place"),
    "soaked in a head": (reshaping("N, 6, h, w", [1, 2, 3, -1]), "mixes the samples"),
    "soaked in second place": (reshaping("seq, batch, 8", [0, 1, -1]), "'batch' (axis 1 of 'x')"),
    "pixels become samples": (reshaping("n, 2, h, w", [-1, 18], LINEAR, w=(18, 3)), "h * w is 9"),
    "tokens become samples": (reshaping("n, seq, 8", [-1, 5, 2, 4]), "'seq' (axis 1 of 'x')"),
    "texts become rows": (reshaping("n, seq, 2", [-1, 40], LINEAR, w=(40, 3)), "the size 20"),
    "images become samples": (reshaping("n, 3, h, w", [-1, 3, 4, 5]), "h * w is 20"),
    "tokens become features": (reshaping("n, seq, 8", [0, 5, 2, -1]), "has 5 in that place"),
    "tokens become heads": (reshaping("seq, batch, 8", [5, -1, 4]), "mixes its positions"),
}
SOUND = {
    "static": reshaping("3, 8, 2", [3, 16]),
    "wildcard for the batch": reshaping("n, 8, 2", [-1, 16], LINEAR, w=(16, 3)),
    "copied": reshaping("n, seq, 8", [0, 0, 2, 4]),
    "copied and flattened": reshaping("n, 3, h, w", [0, -1]),
    "all flattened": reshaping("n, 8", [-1]),
    "tokens as rows": reshaping("n, seq, 8", [-1, 8], LINEAR, w=(8, 3)),
    "stacked frames": reshaping("n, seq, 8", [-1, 16], LINEAR, w=(16, 3)),
    "pixels as rows": reshaping("n, h, w, 8", [-1, 8], LINEAR, w=(8, 3)),
    "computed": reshaping("n, seq, 8", None, first=sizes_of_x("1", "0", 2, 4)),
    "axes that must be equal": reshaping("n, h, w", None, first=sizes_of_x("0", "1", "1")),
    "new axis": reshaping("n, 4", [1, -1, 4]),
    "static batch": reshaping("1, 6, h, w", [1, 6, -1]),
    "no batch": reshaping("points, 3", [1, -1]),
    "vector": reshaping("n", [2, -1]),
    "merged and parted": reshaping(
        "n, 4, 5", [1, -1, 5], "s = Softmax(r) y = Reshape(s, back)", back=[-1, 4, 5]
    ),
    "frames as samples": reshaping("n, t, 3, 4, 5", [-1, 3, 4, 5]),
    "heads as samples": reshaping("n, seq, 8", [-1, 2, 2]),
    "windows": reshaping(
        "n, seq, 8",
        None,
        "s = Softmax(r) back = Shape(x) y = Reshape(s, back)",
        first=sizes_of_x(-1, 5, 8),
    ),
    "pieces of signals": reshaping("n, t", [-1, 160]),
    "chunks of one recording": reshaping("1, t", [-1, 1, 16]),
    "groups of channels": reshaping("n, 8, t", [0, 2, -1]),
    "view as transposition": reshaping("n, seq, 8", [0, 8, -1]),
    "one row for a sample": reshaping("n, seq, 8", [0, 1, -1]),
    "statistic": reshaping("n, 4", [1, -1], "y = ReduceMax(r)"),
    "the first few": reshaping("n", [2, 2], first="a = Slice(x, zero, four)", zero=[0], four=[4]),
    "size from data": reshaping("n", [4], first="i = NonZero(x) a = Cast<to = 1>(i)"),
    "dead": reshaping("n, 4", [1, 4], "y = Relu(x)"),
}


@pytest.mark.parametrize("name", FROZEN)
def test_fires(name):
    model, words = FROZEN[name]
    [finding] = found(model, "frozen-axis")
    assert (finding.severity, finding.node, finding.fixable) == ("warning", "r", False)
    assert words in finding.message


@pytest.mark.parametrize("name", SOUND)
def test_stays_silent(name):
    assert found(SOUND[name], "frozen-axis") == []
    assert found(fix(SOUND[name]).model, "frozen-axis") == []


def test_declaring_the_size_is_a_cure():
    fixed = fix(FROZEN["batch"][0], input_shapes={"x": [3, 8, 2]})
    assert found(fixed.model, "frozen-axis") == []


def test_subgraphs_and_functions():
    body = "shape = Constant<value_ints = [1, 2, 2]>() r = Reshape(x, shape)"
    assert found(in_branch(body, "r"), "frozen-axis") == []
    assert "the size 1" in found(in_loop(body, "r"), "frozen-axis")[0].message
    [finding] = found(in_function(body, "r"), "frozen-axis")
    assert finding.message.endswith("the size 1 (the first of 2 such nodes)")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(1, 3), st.integers(1, 5))
def test_the_sizes_named_are_those_that_run(kernel, stride, length):
    first = f"a = MaxPool<kernel_shape = [{kernel}], strides = [{stride}]>(x)"
    model = reshaping("1, 2, t", [1, 2 * length], first=first)
    working = []
    for size in range(kernel, 22):
        try:
            run(model, random_inputs(model, {"t": size}))
            working.append(size)
        except (Fail, RuntimeException):
            pass
    [finding] = found(model, "frozen-axis")
    sizes = f"sizes {working[0]} to {working[-1]}" if working[1:] else f"size {working[0]}"
    assert finding.message.endswith(sizes)
