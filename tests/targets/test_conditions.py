"""The language of a limit's condition."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxfix
from graphs import parse
from onnxfix import _core
from target_support import limit, obstacles, refusing, target_file

CONV = parse(
    "(float[n, 4, 8, 8] x) => (float[n, 6, 6, 3] y) { y = Conv <strides=[1, 2], group=2> (x, w) }",
    w=(6, 2, 3, 3),
)


def holds(condition, model=CONV):
    return bool(obstacles(model, refusing(model.graph.node[-1].op_type, condition)))


@pytest.mark.parametrize(
    "condition",
    [
        "group == 2 and auto_pad == 'NOTSET' and not has(auto_pad)",
        "strides > 1",
        "not all(strides > 1) and any(strides > 1)",
        "strides[-1] == 2 and len(strides) == 2 and sum(strides) == 3",
        "max(shape(in1)[2:]) == 3 and min(shape(in1)[:2]) == 2",
        "rank(in0) == 4 and count(in1) == 108 and type(out0) == float32",
        "type(ins) in [float16, float32] and kind(in0) == 'tensor'",
        "constant(in1) and initializer(in1) and fixed(in1) and not fixed(in0)",
        "static(in1) and not static(in0) and resolved(out0)",
        "not present(in2) and used(out0) and is_output(out0)",
        "made_by(in0) == 'input' and made_by(out0) == \"Conv\"",
        "not known(shape(in0)[0]) and opset == 17",
        "shape(in0)[0] == 1 or true",
        "'SET' in auto_pad and group not in [1, 3]",
        "abs(-7 % 4 - 2.5) == 1.5 and 1 + 2 * 3 == 7",
        "max(abs(values(in1))) > 0",
    ],
)
def test_holds(condition):
    assert holds(condition)
    assert not holds(f"not any({condition})")


@pytest.mark.parametrize(
    "unknown", ["shape(in0)[0] == 1", "rank(in2) == 1", "dilations > 1", "strides[5] == 1"]
)
def test_what_is_unknown_fires_neither_way(unknown):
    assert not holds(unknown)
    assert not holds(f"not ({unknown})")


@pytest.mark.parametrize(
    ("node", "condition"),
    [
        ("Slice(x, zero, nine, one, two)", "steps()[1] == 2 and steps()[0] == 1"),
        ("Pad(x, pads)", "all(padding() == [0, 1, 0, 2])"),
        ('Resize(x, "", scales)', "all(factors() == [1, 1.5])"),
        ("ReduceSum(x, one)", "all(reduced() == [false, true])"),
        ("Softmax(x)", "front_axis() == 1"),
        ("Add(x, scales1)", "broadcasts()"),
    ],
)
def test_facts_of_a_node(node, condition):
    weights = {"zero": [0], "one": [1], "two": [2], "nine": [9], "pads": [0, 1, 0, 2]}
    text = f"(float[n, 6] x) => (float[?, ?] y) {{ y = {node} }}"
    model = parse(text, scales=[1.0, 1.5], scales1=(6,), **weights)
    assert holds(condition, model)
    assert not holds(f"not ({condition})", model)


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ("stride > 1", "'stride' is no operand, type or attribute of Conv at column 1"),
        ("size(in0)", "no function 'size'"),
        ("rank(in0 == 4", "'\\)' is missing"),
        ("auto_pad == 'VALID", "quote is not closed"),
        ("1 < group < 3", "unexpected text"),
        ("group = 1", "unexpected text at column 7"),
        ("group >", "is missing"),
        ("(" * 5000, "too many terms"),
        ("-" * 5000, "too many terms"),
        ("1" + "+1" * 5000, "too many terms"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(condition, complaint):
    with pytest.raises(onnxfix.OptionError, match=complaint):
        holds(condition)


def _join(parts):
    return "({} {} {})".format(*parts)


NUMBERS = st.recursive(
    st.integers(-9, 9).map(str),
    lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner).map(" ".join),
    max_leaves=5,
)
TRUTHS = st.recursive(
    st.tuples(NUMBERS, st.sampled_from(["<", "<=", "==", "!=", ">", ">="]), NUMBERS).map(_join),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["and", "or"]), inner).map(" ".join)
        | inner.map("not {}".format)
    ),
    max_leaves=4,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TRUTHS)
def test_it_means_what_it_does_in_python(condition):
    assert holds(condition) == eval(condition)


@pytest.mark.parametrize("runtime", _core.list_runtimes(), ids=operator.itemgetter("name"))
def test_every_built_in_limit_is_well_formed(runtime):
    """They are read only when a node needs them, but a target file's are read at once."""
    limits = [limit(operators, when) for operators, _, _, when, _ in runtime["limits"]]
    own = [name for _, names in runtime["support"] for name in names.split()]
    target = target_file(*limits, limit("Conv"), plugins=sorted(set(own) - {"Conv"}))
    assert obstacles(CONV, target)
