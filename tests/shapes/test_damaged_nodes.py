"""No attribute, operand or shape may take a rule out of bounds. Meant for the sanitizers too."""

import os
import random

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from graphs import fix, node_cases
from shape_support import annotate, errors_of, shape_of, types_of
from test_microsoft import NODES, build
from test_node_cases import is_operand, prepare

ROUNDS = int(os.environ.get("ONNXFIX_SEEDS", "100")) // 25
NUMBERS = [0, 0, 1, 1, -1, 2, 3, -2, -5, 64, 65, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63)]


def damage_list(numbers, rng, choices=NUMBERS):
    numbers, at = list(numbers), rng.randint(0, len(numbers))
    numbers[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.choices(
        choices, k=rng.choice([0, 1, 1, 2])
    )
    return numbers


def damage_attribute(model, rng):
    node = rng.choice(model.graph.node)
    if onnx.defs.has(node.op_type) and not node.domain:
        for name, schema in onnx.defs.get_schema(node.op_type).attributes.items():
            is_absent = all(attribute.name != name for attribute in node.attribute)
            if is_absent and schema.type.name in ("INT", "INTS") and rng.random() < 0.3:
                node.attribute.add(name=name, type=int(schema.type))
    for attribute in rng.sample(list(node.attribute), min(len(node.attribute), 1)):
        if attribute.type == attribute.INT:
            attribute.i = rng.choice(NUMBERS)
        elif attribute.type == attribute.INTS:
            attribute.ints[:] = damage_list(attribute.ints, rng)
        elif attribute.type == attribute.STRING:
            attribute.s = bytes(damage_list(attribute.s, rng, b"ij.,-> \xff"))


def damage_input(model, rng):
    for info in rng.sample(list(model.graph.input), min(len(model.graph.input), 1)):
        shape = damage_list(shape_of(info.type) or [], rng, [*NUMBERS, "n", "n", "m", None])
        shape = rng.choice([shape, shape, shape, None, [1] * 64])
        dtype = info.type.tensor_type.elem_type
        info.CopyFrom(onnx.helper.make_tensor_value_info(info.name, dtype, shape))


def damage_constant(model, rng):
    for tensor in rng.sample(list(model.graph.initializer), min(len(model.graph.initializer), 1)):
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.int64 and array.size < 20:
            numbers = np.array(damage_list(array.flat, rng), np.int64)
            array = numbers.reshape(array.shape) if numbers.size == array.size else numbers
        elif array.dtype.kind in "fiub":
            array = np.resize(array, damage_list(array.shape, rng, [0, 1, 2, 3]))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def damage_operands(model, rng):
    node = rng.choice(model.graph.node)
    node.input[:] = damage_list(node.input, rng, ["", *node.input])
    if len(model.graph.output) > 1 and node.output[-1] == model.graph.output[-1].name:
        node.output[-1] = ""
        del model.graph.output[-1]


def assert_survives(model, rng):
    for _ in range(rng.randint(1, 2)):
        damages = [damage_attribute, damage_input, damage_constant, damage_operands]
        rng.choices(damages, [3, 3, 3, 1])[0](model, rng)
    fixed = fix(model)
    inputs = {info.name for info in model.graph.input}
    for name, type_proto in types_of(fixed.model).items():
        sizes = [size for size in shape_of(type_proto) or () if isinstance(size, int)]
        assert name in inputs or min(sizes, default=0) >= 0
    if not errors_of(fixed):
        annotate(fixed.model)


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_nodes(seed):
    rng = random.Random(seed)
    for case in node_cases().values():
        if len(case.model.graph.node) == 1:
            assert_survives(prepare(case, rng.choice([is_operand, lambda info: True])), rng)
    for node in NODES * 5:
        assert_survives(build(node), rng)
