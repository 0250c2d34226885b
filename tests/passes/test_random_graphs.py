import os

import pytest

from graphs import assert_close, fix, fix_and_compare, session
from random_graphs import random_graph

# Raise it to search further.
GRAPHS = int(os.environ.get("ONNXFIX_RANDOM_GRAPHS", "200"))


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_a_random_graph_keeps_its_results(seed):
    model, feeds = random_graph(seed)
    fixed = fix_and_compare(model, sizes=()).model
    before, after = session(model), session(fixed)
    for inputs in feeds:
        if not all(x.size for x in inputs.values()):
            # Rewrites must hold for empty inputs, but the written shapes need not.
            del fixed.graph.value_info[:]
            for written, original in zip(fixed.graph.output, model.graph.output):
                written.CopyFrom(original)
            after = session(fixed)
        assert_close(after.run(None, inputs), before.run(None, inputs), atol=1e-4)


def test_the_graphs_exercise_many_rewrites_and_empty_inputs():
    graphs = [random_graph(seed) for seed in range(60)]
    assert len({name for model, _ in graphs for name in fix(model).fired}) >= 15
    assert sum(not all(x.size for x in feeds[-1].values()) for _, feeds in graphs) >= 10
