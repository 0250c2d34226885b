"""Nodes that were exported for training."""

import pytest

from graphs import parse
from rule_support import found, in_branch, in_function, in_loop

STATISTICS = {"s": (4,), "b": (4,), "m": (4,), "v": [1.0] * 4}
NORM = "BatchNormalization{}(x, s, b, m, v)"
ON = {"p": 0.5, "mode": True}


def findings(body, inputs="", **options):
    model = parse(f"(float[n, 4] x {inputs}) => (float[n, 4] y) {{ {body} }}", **options)
    return found(model, "training-mode")


@pytest.mark.parametrize(
    ("body", "options", "words"),
    [
        ("y = Dropout(x, p, mode)", ON, "at random"),
        ('y = Dropout(x, "", mode)', {"mode": True}, "at random"),
        ('mode = Constant<value = bool {1}>() y = Dropout(x, "", mode)', {}, "at random"),
        ("y = Dropout(x, p, mode)", {"inputs": ", bool mode", **ON}, "at random"),
        ("y = Dropout<is_test = 0>(x)", {"opset": 6}, "at random"),
        ("y = Dropout(x)", {"opset": 6}, "at random"),
        ("y, a, c = " + NORM.format("<training_mode = 1>"), STATISTICS, "statistics"),
        ("y, a, c, d, e = " + NORM.format(""), {"opset": 11, **STATISTICS}, "statistics"),
        ("y = " + NORM.format("<is_test = 0>"), {"opset": 6, **STATISTICS}, "statistics"),
        ("y = ai.onnx.preview.training.Adam(x)", {"domains": ["ai.onnx.preview.training"]}, "lack"),
        ("y = com.microsoft.ReluGrad(x, x)", {"domains": ["com.microsoft"]}, "lack"),
        (
            "y = com.microsoft.BiasDropout(x, x, x, p, mode)",
            {"domains": ["com.microsoft"], **ON},
            "at random",
        ),
    ],
)
def test_fires(body, options, words):
    [finding] = findings(body, **options)
    assert (finding.severity, finding.node, finding.fixable) == ("warning", "y", False)
    assert words in finding.message


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("y = Dropout(x, p)", {"p": 0.5}),
        ("y, mask = Dropout(x, p, mode)", {"p": 0.5, "mode": False}),
        ("y = Dropout(x, p, mode)", {"p": 0.0, "mode": True}),
        ("y = Dropout(x, p, mode)", {"p": 0.5, "inputs": ", bool mode"}),
        ("y, mask = Dropout<ratio = 0.5>(x)", {"opset": 9}),
        ("y = Dropout<is_test = 1>(x)", {"opset": 6}),
        ("y = Dropout<ratio = 0.0>(x)", {"opset": 6}),
        ("y = " + NORM.format("<training_mode = 0>"), STATISTICS),
        ("y = " + NORM.format("<momentum = 0.9>"), {"opset": 9, **STATISTICS}),
        ("y = " + NORM.format("<is_test = 1>"), {"opset": 6, **STATISTICS}),
        ("y = my.Dropout(x, p, mode)", {"domains": ["my"], **ON}),
        ("y = my.ImageGrad(x)", {"domains": ["my"]}),
    ],
)
def test_stays_silent(body, options):
    assert findings(body, **options) == []


def test_subgraphs_and_functions():
    body = "r = Dropout(x, p, mode)"
    [branch] = found(in_branch(body, "r", **ON), "training-mode")
    [loop] = found(in_loop(body, "r", **ON), "training-mode")
    [call] = found(in_function(body, "r", operands="x, p, mode", **ON), "training-mode")
    assert [branch.severity, loop.severity, call.severity] == ["note", "warning", "warning"]
    assert (
        found(in_function(body, "r", operands="x, p, mode", p=0.5, mode=False), "training-mode")
        == []
    )


def test_many_nodes_are_one_finding():
    chain = " ".join(f"d{i + 1} = Dropout(d{i}, p, mode)" for i in range(50))
    [finding] = findings(f"d0 = Neg(x) {chain} y = Neg(d50)", **ON)
    assert finding.node == "d1"
    assert finding.message.endswith("(the first of 50 such nodes)")
