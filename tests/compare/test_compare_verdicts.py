"""Whether two models match."""

import numpy as np
import pytest

import onnxfix
from graphs import parse
from onnxfix import compare
from small_models import chain, rewriting, scaled


def unary(body, output="float[n, 8] y", **weights):
    return parse(f"(float[n, 8] x) => ({output}) {{ {body} }}", **weights)


def test_equal_models_are_traced_only_on_request():
    result = compare(chain(), chain())
    assert (result.matches, result.max_error, result.first, result.values) == (True, 0, None, [])
    assert len({shapes["x"] for shapes in result.input_shapes}) > 1
    assert [row.name for row in compare(chain(), chain(), trace=True).values] == list("abcdey")
    with pytest.raises(onnxfix.Error, match="nothing to reproduce"):
        result.save_repro("unused")


def test_a_verdict_without_a_trace():
    result = compare(chain(), scaled(chain(), "w1", 2), trace=False)
    assert (result.matches, result.first, result.outputs[0].differs) == (False, None, True)


def test_a_difference_at_one_size_only():
    ends = {"zero": [0]}
    a, b = (unary("c = Relu(x) y = Slice(c, zero, end)", end=[n], **ends) for n in (99, 3))
    result = compare(a, b, inputs=[{"x": np.ones((n, 8), "f")} for n in (2, 5)])
    assert (result.first.name, result.first.run, result.first.weights) == ("y", 1, ("end",))
    assert result.first.problem == "has shape [3, 8], not [5, 8]"
    assert "They differ with x [5, 8]." in result.summary


def test_tiny_outputs_do_not_pass_under_atol():
    a, b = (unary("y = Mul(x, k)", k=k) for k in (1e-6, 2e-6))
    assert compare(a, b).first.weights == ("k",)
    assert not compare(a, b, trace=False).matches
    assert compare(a, b, atol=1e-4).matches


def test_an_output_that_cancels_to_zero_raises_no_alarm():
    a = unary("s = Mul(x, k) t = Div(s, k) y = Sub(t, x)", k=3.3)
    b = unary("s = Div(x, k) t = Mul(s, k) y = Sub(t, x)", k=3.3)
    result = compare(a, b, input_shapes={"x": (50, 8)})
    assert result.matches
    assert result.max_error > 0
    assert "cancel" in result.notes[0]


@pytest.mark.parametrize(("nudge", "matches"), [(1e-7, True), (0.5, False)])
def test_a_tie_may_fall_either_way(nudge, matches):
    body = "s = Add(x, k) y = ArgMax<axis = 1, keepdims = 0>(s)"
    a, b = (unary(body, "int64[n] y", k=[0.0] * 7 + [k]) for k in (0.0, nudge))
    result = compare(a, b, inputs={"x": np.full((2, 8), 0.5, "f")})
    assert (result.matches, result.max_error) == (matches, 7)
    assert "tie" in result.notes[0] if matches else result.first.name == "s"


def test_random_operators_are_named_and_hide_no_fault():
    body = "a = Mul(x, k) p = Sigmoid(a) r = RandomNormalLike<seed = {}>(p) y = Add(r, p)"
    a, b = (unary(body.format(seed), k=2.0) for seed in (1.0, 2.0))
    result = compare(a, b)
    assert result.matches
    assert "RandomNormalLike" in result.notes[0]
    assert compare(a, scaled(b, "k", 1.1)).first.name == "a"


def test_outputs_of_unlike_random_operators_are_left_out():
    outputs = "float[n, 8] y, float[n, 8] z"
    a, b = (unary(f"y = Relu(x) z = Random{k}Like(x)", outputs) for k in ("Normal", "Uniform"))
    result = compare(a, b)
    assert (result.matches, [row.name for row in result.outputs]) == (True, ["y"])
    assert "'z' depends on the random RandomNormalLike" in result.notes[0]


def test_interfaces_pair_by_name_and_then_by_position():
    renamed = parse("(float[n, 8] p) => (float[n, 8] q) { q = Relu(p) }")
    result = compare(unary("y = Relu(x)"), renamed)
    assert (result.matches, len(result.notes)) == (True, 2)
    both = "y = Relu(x) z = Neg(x)"
    a = unary(both, "float[n, 8] y, float[n, 8] z")
    assert compare(a, unary(both, "float[n, 8] z, float[n, 8] y")).matches
    result = compare(a, unary(both))
    assert (result.matches, result.outputs[1].problem) == (False, "is missing from B")


def test_sequences_are_compared_by_item():
    text = "(float[4, 8] x) => (seq(float[1, 8]) y) { a = Mul(x, k) y = SplitToSequence(a) }"
    assert compare(parse(text, k=2.0), parse(text, k=2.0)).matches
    assert compare(parse(text, k=2.0), parse(text, k=3.0)).first.name == "a"


def test_nothing_is_known_if_a_or_every_model_cannot_run():
    with pytest.raises(onnxfix.ValidationError, match="cannot load"):
        compare(chain("Tanh", "Nothing"), chain())
    with pytest.raises(onnxfix.ValidationError, match="division"):
        compare(chain(), runtime=rewriting(lambda graph: 1 / 0))


@pytest.mark.parametrize("options", [{}, {"b": b"", "rtol": -1}, {"runtime": ["tvm"] * 3}])
def test_bad_options(options):
    with pytest.raises(onnxfix.OptionError):
        compare(chain(), **options)


@pytest.mark.parametrize("x", [np.full((2, 8), np.nan), np.zeros((0, 8))])
def test_agreement_on_no_numbers_is_noted(x):
    (note,) = compare(chain(), chain("Tanh", "Sin"), inputs={"x": x}).notes
    assert "'y' empty or all NaN" in note
    assert compare(chain(), chain(), inputs=[{"x": x}, {"x": np.ones((1, 8))}]).notes == []


def test_the_condition_under_which_models_differ_is_shown():
    text = "(float[2] x, bool c) => (float[2] y) {{ a = {}(x) y = Where(c, x, a) }}"
    result = compare(parse(text.format("Sin")), parse(text.format("Cos")))
    assert "They differ with x [2], c = False." in result.summary
