"""A table row for each rewrite that must fire, and for each case where it must decline."""

from typing import NamedTuple

import pytest

from graphs import fix_and_compare, parse, random_inputs, run

# The second makes every named dimension 1, where broadcasting changes its meaning.
SIZES = ({}, {"n": 1, "m": 1, "h": 1, "w": 1})


class Case(NamedTuple):
    text: str
    ops: str
    weights: dict
    opset: int
    sizes: tuple
    feeds: dict


def case(text, ops, *, opset=17, sizes=SIZES, feeds=None, **weights):
    """`ops` are the operators that must remain, in order."""
    return Case(text, ops, weights, opset, sizes, feeds)


def table(**cases):
    return pytest.mark.parametrize("row", cases.values(), ids=cases)


def with_output_ranks(model, row):
    """`chain` leaves the output's rank out, which onnx.checker does not allow."""
    results = run(model, {**random_inputs(model, row.sizes[0]), **(row.feeds or {})})
    for info, result in zip(model.graph.output, results):
        info.type.tensor_type.shape.SetInParent()
        for _ in range(result.ndim - len(info.type.tensor_type.shape.dim)):
            info.type.tensor_type.shape.dim.add()
    return model


def simplified(row):
    model = parse(row.text, row.opset, **row.weights)
    fixed = fix_and_compare(with_output_ranks(model, row), row.sizes, row.feeds)
    assert fixed.ops == row.ops.split()
    return fixed


def assert_fires(row, rewrite):
    assert simplified(row).fired[rewrite] > 0


def assert_declines(row, rewrite):
    assert simplified(row).fired[rewrite] == 0


def chain(shape, *steps, out="float[]"):
    """A graph from x whose steps end in y. A last Tanh keeps y from being an output."""
    inputs = shape if " x" in shape else f"float[{shape}] x"
    return f"({inputs}) => ({out} z) {{ {' '.join(steps)} z = Tanh(y) }}"
