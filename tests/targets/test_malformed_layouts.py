"""Extreme numbers in any operand, attribute or size must be declined or cured, never crash."""

import copy

import numpy as np
import pytest
from onnx import numpy_helper

from graphs import fix
from target_support import limit, without
from test_indexing_cures import MAKERS, NUMBERS, gather, graph, grid, scatter_nd
from test_pad_cures import SPATIAL, padded, pool
from test_shape_cures import BLOCKS, single
from test_strided_slices import STEPS, focus, sliced, unshuffle

ROUNDS = 15
EXTREMES = [0, -1, 1, 65, -65, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]
TARGET = without(
    "Pad Tile Expand Split ScatterND DepthToSpace SpaceToDepth SequenceAt SplitToSequence",
    STEPS,
    limit("Transpose", "rank(in0) > 4"),
    limit("Gather", "rank(in0) > 2"),
)
MODELS = [
    sliced("[2, 3, 9, 8]", [(2, 0, 9, 2), (1, -1, 0, -2)]),
    focus(),
    unshuffle([0, 1, 3, 5, 2, 4], "1"),
    padded(SPATIAL, then="y = Conv <pads = [1, 1, 0, 0], strides = [1, 1]> (p, k)"),
    padded(SPATIAL, "reflect", then=pool("Max")),
    single("Tile(x, r)", "[2, 3]", 2, r=[2, 3]),
    single("Expand(x, s)", "[1, 3, 1]", 3, s=[2, 3, 4]),
    single(BLOCKS[0], "[1, 8, 2, 2]", 4),
    gather([1, 3, 5]),
    scatter_nd(grid([0, 2], [1, 2])),
    graph("float[2, 7] x", 2, f"{MAKERS['listed']} y = SequenceAt(s, one)", **NUMBERS),
]


def damage(model, rng):
    number, parts = EXTREMES[rng.integers(len(EXTREMES))], model.graph
    tensors = [t for t in parts.initializer if t.data_type == t.INT64]
    attributes = [a for node in parts.node for a in node.attribute if a.type in (a.INT, a.INTS)]
    sizes = list(parts.input[0].type.tensor_type.shape.dim)
    at = rng.integers(len(tensors) + len(attributes) + len(sizes))
    place = [*tensors, *attributes, *sizes][at]
    if at < len(tensors):
        array = numpy_helper.to_array(place).copy()
        array.flat[rng.integers(array.size)] = number
        place.CopyFrom(numpy_helper.from_array(array, place.name))
    elif at >= len(tensors) + len(attributes):
        place.dim_value = max(number, 0)
    elif place.ints:
        place.ints[rng.integers(len(place.ints))] = number
    else:
        place.i = number


@pytest.mark.parametrize("index", range(len(MODELS)))
def test_extreme_numbers(index):
    rng = np.random.default_rng(index)
    for _ in range(ROUNDS):
        model = copy.deepcopy(MODELS[index])
        damage(model, rng)
        fixed = fix(model, target=TARGET).model
        assert [v.name for v in fixed.graph.input] == [v.name for v in model.graph.input]
        assert [v.name for v in fixed.graph.output] == [v.name for v in model.graph.output]
