"""RNN, GRU and LSTM."""

import numpy as np
import pytest

from graphs import assert_close, fix, parse, random_inputs, run
from target_support import cured, declined, limit, only, refusing, without

ALL = "RNN GRU LSTM"
BOTH = 'direction = "bidirectional"'
LENGTHS = {"lengths": np.int32([4, 1, 2])}


def recurrent(op, options="", operands="", steps=4, batch=3, opset=14, first="y", **constants):
    """`operands` lists the optional ones by letter: bias, lengths, states, peepholes."""
    width = 5 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    count = 2 if BOTH in options else 1
    states = ["h", "c"] if op == "LSTM" else ["h"]
    weights = {"w": (count, width, 2), "r": (count, width, 5)}
    inputs, names = [f"float[{steps}, {batch}, 2] x"], ["x", "w", "r"]
    for letter, name, declared in [
        ("b", "b", (count, 2 * width)),
        ("l", "lengths", f"int32[{batch}]"),
        *(("s", f"{state}0", f"float[{count}, {batch}, 5]") for state in states),
        ("p", "p", (count, 15)),
    ]:
        if letter in operands and isinstance(declared, str) and name not in constants:
            inputs.append(f"{declared} {name}")
        elif letter in operands:
            weights[name] = constants.get(name, declared)
        names.append(name if letter in operands else '""')
    while names[-1] == '""':
        names.pop()
    outputs = ["float[?, ?, ?, ?] y"] * bool(first) + [f"float[?, ?, ?] {s}" for s in states]
    attributes = ", ".join(filter(None, ["hidden_size = 5", options]))
    model = parse(
        f"""({", ".join(inputs)}) => ({", ".join(outputs)}) {{
        y, {", ".join(states)} = {op} <{attributes}> ({", ".join(names)}) }}""",
        opset,
        **weights,
    )
    model.graph.node[0].output[0] = first
    return model


def feeds_for(model):
    return LENGTHS if "lengths" in [each.name for each in model.graph.input] else None


ODD = """activations = ["HardSigmoid", "Relu", "Softsign", "Sigmoid", "ScaledTanh", "LeakyRelu"],
    activation_alpha = [0.3, 0.8, 0.1], activation_beta = [0.4, 0.7]"""


@pytest.mark.parametrize(
    "model",
    [
        recurrent("RNN", batch="n", opset=7),
        recurrent("RNN", f"{BOTH}, clip = 0.7", "bls"),
        recurrent("GRU", "", "b", batch="n", opset=9),
        recurrent("GRU", f"{BOTH}, linear_before_reset = 1", "bs", batch="n"),
        recurrent("GRU", 'direction = "reverse", clip = 0.5, linear_before_reset = 1', "bl"),
        recurrent("GRU", "", "s", steps=1, first=""),
        recurrent("LSTM", BOTH, "bs", batch="n", opset=11),
        recurrent("LSTM", f"{BOTH}, clip = 0.6", "blsp"),
        recurrent("LSTM", "input_forget = 1", "b", first=""),
        recurrent("LSTM", f"{BOTH}, {ODD}", "b"),
    ],
)
def test_a_fixed_length_is_unrolled(model):
    cured(model, without(ALL), "unroll-recurrent", feeds=feeds_for(model))


def test_an_empty_sequence_ends_in_zeros():
    feeds = {"lengths": np.int32([0, 4, 2])}
    cured(recurrent("GRU", "", "bls"), without(ALL), "unroll-recurrent", feeds=feeds)


@pytest.mark.parametrize(
    "model",
    [
        recurrent("LSTM", steps="t"),
        recurrent("LSTM", steps=513),
        recurrent("RNN", 'activations = ["Affine"]'),
        recurrent("RNN", 'activations = ["Unheard"]'),
        recurrent("GRU", "", "b", b=(1, 7)),
    ],
)
def test_what_is_long_or_malformed_is_not_unrolled(model):
    declined(model, without(ALL), model.graph.node[0].op_type)


def test_the_batch_first_layout_is_unrolled_too():
    fixed = fix(recurrent("GRU", "layout = 1", "b", steps=3, batch=4), target=without(ALL))
    assert fixed.fired["unroll-recurrent"]
    feeds = random_inputs(fixed.model)
    y, h = run(recurrent("GRU", "", "b"), {"x": feeds["x"].transpose(1, 0, 2)})
    assert_close(run(fixed.model, feeds), [y.transpose(2, 0, 1, 3), h.transpose(1, 0, 2)])


@pytest.mark.parametrize("when", ["direction == 'bidirectional'", "direction != 'forward'"])
@pytest.mark.parametrize(
    "model",
    [
        recurrent("LSTM", f"{BOTH}, {ODD}", "bsp", steps="t"),
        recurrent("GRU", BOTH, "bl", opset=11),
        recurrent("RNN", BOTH, steps="t", first=""),
    ],
)
def test_directions_run_apart(model, when):
    fixed = cured(model, refusing(ALL, when), "split-directions", feeds=feeds_for(model))
    assert fixed.ops.count(model.graph.node[0].op_type) == 2


def test_samples_run_apart():
    target = only("GRU Slice Concat", limit("GRU", "shape(in0)[1] != 1"))
    cured(recurrent("GRU", BOTH, "bls"), target, "split-batch", feeds=LENGTHS)
    declined(recurrent("GRU", batch=65), target, "GRU")


def test_only_operands_without_effect_are_dropped():
    target = only("LSTM", limit("LSTM", "present(in4) or present(in5) or present(in6)"))
    zeros = np.zeros((1, 3, 5), np.float32)
    idle = {"h0": zeros, "c0": zeros, "p": np.zeros((1, 15), np.float32)}
    model = recurrent("LSTM", "", "lsp", lengths=np.int32([4, 4, 4]), **idle)
    cured(model, target, "drop-idle-operands")
    declined(recurrent("LSTM", "", "l", **LENGTHS), target, "LSTM")


def test_missing_operands_are_written():
    missing = " or ".join(f"not present({name})" for name in ["in3", "in4", "in5", "in6", "out0"])
    model = recurrent("LSTM", BOTH, steps="t", batch="n", first="")
    cured(model, refusing("LSTM", missing), "write-recurrent-operands")
