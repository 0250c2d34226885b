"""Shape arithmetic in the spellings that TVM's Relax frontend follows."""

import numpy as np
import pytest

from graphs import fix, fix_and_compare, parse
from target_support import cured, declined, verdicts

SIZES = ({"n": 1, "h": 2}, {"n": 3, "h": 6})
NUMBERS = {"zero": 0, "one": 1, "first": [0], "second": [1], "third": [2], "rest": [-1]}


def with_shape(body, opset=17, inputs="float[n, 4, h] x", rank=2, **weights):
    """`s` is the shape of `x`."""
    output = f"float[{', '.join('?' * rank)}] y"
    return parse(f"({inputs}) => ({output}) {{ s = Shape(x) {body} }}", opset, **NUMBERS, **weights)


@pytest.mark.parametrize("simplify", [True, False])
@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize(
    "size",
    [
        "k = Gather(s, third)",
        "a = Gather(s, third) k = Mul(a, two)",
        "a = Gather(s, third) b = Gather(s, first) k = Mul(a, b)",
        "a = Gather(s, third) b = Add(a, a) c = Neg(b) k = Sub(a, c) ",
        "a = Gather(s, outer) k = ReduceProd(a)",
        "a = Gather(s, third) b = Cast<to = 6>(a) k = Cast<to = 7>(b)",
    ],
)
def test_sizes_are_read_one_at_a_time(size, opset, simplify):
    body = f"{size} t = Concat<axis = 0>(rest, k) r = Tile(x, thrice) y = Reshape(r, t)"
    model = with_shape(body, opset, two=[2], outer=[0, 2], thrice=[1, 3, 1])
    cured(model, "tvm", "respell-sizes", sizes=SIZES, simplify=simplify)


def test_the_bounds_of_a_chunk_are_followed():
    body = "a = Gather(s, third) b = Div(a, two) c = Slice(x, first, b, third) y = Mul(c, c)"
    cured(with_shape(body, rank=3, two=[2]), "tvm", "respell-sizes", sizes=SIZES)


@pytest.mark.parametrize("seed", range(8))
def test_random_arithmetic_keeps_its_value(seed):
    rng = np.random.default_rng(seed)
    lines = ["v0 = Gather(s, outer)"]
    for i in range(1, 5):
        op = rng.choice(["Add", "Mul", "Div"])
        other = "divisors" if op == "Div" else rng.choice(["divisors", f"v{rng.integers(i)}"])
        lines.append(f"v{i} = {op}(v{i - 1}, {other})")
    body = " ".join(lines) + " c = ConstantOfShape(v4) y = Exp(c)"
    model = with_shape(body, outer=[2, 0], divisors=rng.integers(1, 4, 2))
    cured(model, "tvm", "respell-sizes", sizes=SIZES, simplify=False)


def test_a_list_of_one_index_gave_a_size_up_to_0_25():
    body = "a = Gather(s, third) b = Div(a, two) c = Slice(x, first, b, third) y = Mul(c, c)"
    model = with_shape(body, rank=3, two=[2])
    assert verdicts(model, "tvm:0.25") == []
    assert verdicts(model, "tvm:0.26") == ["refuses Slice"]


def test_sizes_that_are_data_stay():
    model = with_shape("y = Reshape(x, t)", inputs="float[n, 4, h] x, int64[2] t")
    declined(model, "tvm", "Reshape")


@pytest.mark.parametrize("shape", [[1, 5, 1], [5, 1], [2, 1, 5, 1]])
def test_an_expand_names_the_sizes_that_it_keeps(shape):
    rank = max(len(shape), 3)
    model = with_shape("y = Expand(x, t)", inputs="float[n, 1, h] x", rank=rank, t=shape)
    cured(model, "tvm", "respell-sizes", sizes=SIZES)


def test_a_shape_becomes_a_tensor_for_other_operators():
    body = (
        "a = Gather(s, zero) b = Unsqueeze(a, first) t = Concat<axis = 0>(b, second) y = Tile(w, t)"
    )
    fixed = cured(with_shape(body, w=(1, 3)), "tvm", "sizes-to-tensor", sizes=SIZES, simplify=False)
    assert fixed.ops[-2:] == ["Reshape", "Tile"]


@pytest.mark.parametrize(
    "scale",
    [
        "f = Cast<to = 1>(a) g = Sqrt(f)",
        "f = Cast<to = 1>(a) d = Div(f, three) g = Floor(d)",
        "m = Max(a, one) b = Sub(m, a) g = Cast<to = 1>(b)",
    ],
)
def test_a_size_becomes_a_tensor_for_other_operators(scale):
    model = with_shape(f"a = Gather(s, zero) {scale} y = Mul(x, g)", rank=3, three=3.0)
    cured(model, "tvm", "sizes-to-tensor", sizes=SIZES, simplify=False)


def sliced_from_batch_size(end, axis, step=1):
    body = "a = Slice(s, first, second) y = Slice(x, a, end, axis, step)"
    return with_shape(body, rank=3, end=[end], axis=[axis], step=[step])


@pytest.mark.parametrize(("end", "axis"), [(2**63 - 1, 2), (-1, 2), (-2, -1), (99, 1), (-3, 1)])
def test_bounds_beside_a_computed_one_move_into_the_axis(end, axis):
    sizes = (*SIZES, {"n": 0, "h": 1}, {"n": 1, "h": 0})
    cured(sliced_from_batch_size(end, axis), "tvm", "respell-sizes", sizes=sizes, simplify=False)


@pytest.mark.parametrize(("end", "step"), [(-3, 1), (-1, -1)])
def test_bounds_that_could_wrap_round_stay(end, step):
    model = sliced_from_batch_size(end, 2, step)
    assert verdicts(model, "tvm") == ["wrong-result Slice"]
    assert not fix(model, target="tvm", simplify=False).fired["respell-sizes"]


def test_a_range_gets_the_size_of_what_it_is_added_to():
    body = "a = Gather(s, last) r = Range(zero, a, one) f = Cast<to = 1>(r) y = Add(f, x)"
    cured(with_shape(body, rank=3, last=2), "tvm", "align-sizes", sizes=SIZES)


def length_of_range(start):
    body = f"""a = Gather(s, zero) r = Range({start}, a, one) t = Shape(r)
               e = Expand(w, t) y = Relu(e)"""
    return with_shape(body, rank=1, w=(1,))


def test_the_length_of_a_range_is_its_limit():
    fixed = cured(length_of_range("zero"), "tvm", "respell-sizes", sizes=SIZES, simplify=False)
    assert "Range" not in fix(fixed.model, target="tvm").ops
    assert "Range" in fix(length_of_range("one"), target="tvm", simplify=False).ops


def test_the_parts_of_a_concat_get_the_same_sizes():
    body = """p = MaxPool<kernel_shape = [2], strides = [2]>(x) u = Resize(p, , scales)
              y = Concat<axis = 1>(u, x)"""
    model = with_shape(body, rank=3, scales=[1.0, 1.0, 2.0])
    cured(model, "tvm", "align-sizes", sizes=SIZES)


def test_scattered_indices_get_the_size_of_the_updates():
    body = """a = Gather(s, zero) r = Range(zero, a, one) i = Unsqueeze(r, second)
              u = Relu(x) y = ScatterND(x, i, u)"""
    cured(with_shape(body, rank=3), "tvm", "align-sizes", sizes=SIZES)


def test_sizes_of_which_either_may_be_1_are_not_aligned():
    model = parse("(float[a] x, float[b] z) => (float[c] y) { y = Add(x, z) }")
    assert verdicts(model, "tvm") == ["refuses Add"]
    sizes = ({"a": 1, "b": 3}, {"a": 3, "b": 1})
    assert not fix_and_compare(model, sizes, target="tvm").fired["align-sizes"]


@pytest.mark.parametrize(
    "body",
    [
        """a = Gather(s, zero) b = Unsqueeze(a, first) t = Concat<axis = 0>(b, rest)
           y = Reshape(x, t)""",
        "a = Slice(s, first, second) t = Concat<axis = 0>(a, rest) y = Reshape(x, t)",
        """a = Gather(s, zero) b = Add(a, a) c = Unsqueeze(b, first) t = Concat<axis = 0>(c, rest)
           r = Reshape(x, t) y = Add(r, r)""",
        """a = Slice(s, third, far) p = Slice(table, first, a, second) f = Gather(x, zero)
           y = Add(f, p)""",
    ],
)
def test_what_relax_follows_passes(body):
    assert verdicts(with_shape(body, far=[9], table=(4, 16)), "tvm") == []
