"""Random graphs, cut at random places, still give the same numbers in the declared shapes."""

import random
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import onnxfix
import random_graphs
from graphs import all_nodes, assert_close, session


def branch(g, x):
    def body(op):
        node = helper.make_node(op, [x], [g.name()])
        result = helper.make_tensor_value_info(node.output[0], TensorProto.FLOAT, None)
        return helper.make_graph([node], op, [], [result])

    condition = g.op("Greater", g.op("ReduceSum", x, keepdims=0), np.float32(0))
    return g.op("If", condition, then_branch=body("Neg"), else_branch=body("Tanh"))


def loop(g, x):
    count, going, state, still, result = (g.name() for _ in range(5))
    info = helper.make_tensor_value_info
    body = helper.make_graph(
        [
            helper.make_node("Identity", [going], [still]),
            helper.make_node("Sub", [state, x], [result]),
        ],
        "body",
        [info(count, 7, []), info(going, 9, []), info(state, 1, None)],
        [info(still, 9, []), info(result, 1, None)],
    )
    return g.op("Loop", np.int64(2), np.array(True), g.op("Abs", x), body=body)


@pytest.fixture(params=range(16))
def case(request, monkeypatch):
    """A model, feeds at several sizes, and a source of randomness. Every other has control flow."""
    if request.param % 2:
        monkeypatch.setattr(random_graphs, "MOVES", (*random_graphs.MOVES, *(branch, loop) * 4))
    model, feeds = random_graphs.random_graph(request.param, moves=10)
    feeds = [feed for feed in feeds if all(array.size for array in feed.values())]
    return model, feeds, random.Random(request.param)


def assert_declared(infos, arrays, sizes):
    """Inputs define names, and an output's expression uses only those."""
    for info, array in zip(infos, arrays):
        assert info.shape is None or len(info.shape) == array.ndim
        for declared, size in zip(info.shape or (), array.shape):
            if str(declared).isidentifier():
                assert sizes.setdefault(declared, size) == size
            elif declared is not None and "unk__" not in str(declared):
                assert eval(str(declared), dict(sizes)) == size


def run_part(part, runs):
    """The part's outputs by name, for each dict of values."""
    message = onnx.load_from_string(part.to_bytes())
    if all(info.shape is not None for info in part.inputs + part.outputs):
        onnx.checker.check_model(message, full_check=True)
    runner = session(message)
    for values in runs:
        feeds = {info.name: values[info.name] for info in part.inputs}
        results = runner.run(None, feeds)
        assert_declared(part.inputs + part.outputs, [*feeds.values(), *results], {})
        yield {info.name: result for info, result in zip(part.outputs, results)}


def alive(graph, position):
    """The values that exist before a node, and are read from there on."""
    made = [value.name for value in graph.input]
    made += [name for node in graph.node[:position] for name in node.output]
    later = helper.make_graph(graph.node[position:], "later", [], [])
    read = {name for node in all_nodes(later) for name in node.input}
    return [name for name in made if name in read | {value.name for value in graph.output}]


def test_parts_reproduce_the_model(case):
    model, feeds, rng = case
    whole = session(model)
    expected = [whole.run(None, feed) for feed in feeds]
    outputs = [value.name for value in model.graph.output]

    # A chain of parts, each fed by the one before it alone.
    places = sorted(rng.choices(range(len(model.graph.node)), k=3))
    borders = [None, *(alive(model.graph, place) for place in places), outputs]
    runs = feeds
    for first, last in zip(borders, borders[1:]):
        runs = list(run_part(onnxfix.load(model).cut(first, last), runs))
    assert_close([[values[name] for name in outputs] for values in runs], expected, 0, 0)

    # Any values as inputs, with those that a refusal asks for.
    inner = [name for node in model.graph.node for name in node.output]
    computed = run_part(onnxfix.load(model).cut(outputs=inner), feeds)
    runs = [{**feed, **values} for feed, values in zip(feeds, computed)]
    for inputs in (rng.sample(inner, 1), rng.sample(inner, 2)):
        try:
            part = onnxfix.load(model).cut(inputs)
        except onnxfix.OptionError as error:
            asked = re.search(
                "adding (.*) to the|lacks the inputs? ([^:;]*).*not depend", str(error)
            )
            part = onnxfix.load(model).cut(inputs + re.findall("'(.*?)'", asked[1] or asked[2]))
        assert_close([list(values.values()) for values in run_part(part, runs)], expected, 0, 0)
