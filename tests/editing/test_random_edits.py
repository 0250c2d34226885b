"""Random edits, mirrored on a plain dictionary that numpy evaluates."""

import copy
import random

import numpy as np
import onnx
import pytest

import onnxfix
from graphs import assert_close, parse, run

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
OPS = {"Neg": np.negative, "Sin": np.sin, "Transpose": np.transpose, "Add": np.add}
OPS.update(Max=np.maximum, Identity=np.copy)


class Mirror:
    """Maps each value's handle to its operator and operands."""

    def __init__(self, graph):
        self.recipes = {graph.inputs[0]: None, graph.outputs[0]: ("Neg", graph.inputs)}
        self.result = graph.outputs[0]

    def evaluate(self):
        """Raises ValueError for a cycle or a conflict of shapes, and KeyError for a loose end."""
        known, waiting = {}, dict(self.recipes)
        while waiting:
            for value, recipe in list(waiting.items()):
                if recipe is None or not any(v in waiting for v in recipe[1]):
                    known[value] = OPS[recipe[0]](*(known[v] for v in recipe[1])) if recipe else X
                    del waiting[value]
                    break
            else:
                raise ValueError("cycle")
        return known, known[self.result]

    def redirect(self, old, new):
        for value, recipe in self.recipes.items():
            if recipe and value != new:
                self.recipes[value] = (recipe[0], [new if v == old else v for v in recipe[1]])
        self.result = new if self.result == old else self.result


def edit(rng, graph, mirror):
    """Changes the mirror even where the graph refuses."""
    values = list(mirror.recipes)
    value, other = rng.choice(values), rng.choice(values)
    op = rng.choice(list(OPS))
    extra = [other] if op in ("Add", "Max") else []
    kind = rng.choice(["add", "insert", "rewire", "rewire", "replace", "remove", "rename"])
    recipe = mirror.recipes[value]
    if kind == "rename":
        if recipe and value != mirror.result:
            value.name = f"v{rng.random()}"
    elif kind == "add" or not recipe:
        mirror.recipes[graph.add_node(op, [value, *extra]).outputs[0]] = (op, [value, *extra])
    elif kind == "insert":
        op = op if not extra else "Transpose"
        new = graph.insert_after(value, op).outputs[0]
        mirror.recipes[new] = (op, [value])
        mirror.redirect(value, new)
    elif kind == "replace":
        op = "Sin" if len(recipe[1]) == 1 else "Max"
        new = graph.replace(value.producer, op).outputs[0]
        mirror.recipes[new] = (op, mirror.recipes.pop(value)[1])
        mirror.redirect(value, new)
    elif kind == "rewire":
        mirror.recipes[value] = (recipe[0], [other, *recipe[1][1:]])
        value.producer.set_input(0, other)
    else:
        del mirror.recipes[value]
        graph.remove(value.producer)


def is_valid(mirror):
    try:
        mirror.evaluate()
    except (ValueError, KeyError):
        return False
    return True


@pytest.mark.parametrize("seed", range(8))
def test_random_edits_keep_the_model_valid_and_equal_to_its_mirror(seed):
    rng = random.Random(seed)
    model = onnxfix.load(parse("(float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"))
    graph = model.graph
    mirror, refusals = Mirror(graph), 0
    for step in range(60):
        trial = copy.copy(mirror)
        trial.recipes = dict(mirror.recipes)
        try:
            with graph.transaction():
                for _ in range(rng.choice([1, 1, 3])):
                    edit(rng, graph, trial)
            mirror = trial
        except onnxfix.EditError:
            assert not is_valid(trial)
            refusals += 1
        known, expected = mirror.evaluate()
        assert {v: v.shape for v in known} == {v: array.shape for v, array in known.items()}
        assert len(graph.nodes) == len(known) - 1
        if step % 10 == 9:
            proto = onnx.load_from_string(model.to_bytes())
            onnx.checker.check_model(proto, full_check=True)
            assert model.outputs == [("y", "float32", expected.shape)]
            assert_close(run(proto, {"x": X})[0], expected)
    assert 0 < refusals < 60
