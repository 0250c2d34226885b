"""Seeded random graphs, made of what exporters write and what the rewrites look for.

A move proposes a few nodes. onnxruntime runs them at every size, and they stay only if it can, so
the generator needs no shape rules that could share a mistake with ours.
"""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from graphs import session

END = 2**63 - 1
SIZES = (
    {"n": 2, "h": 4, "w": 6},
    {"n": 3, "h": 7, "w": 5},
    {"n": 1, "h": 1, "w": 1},
    {"n": 0, "h": 4, "w": 4},
)
ALWAYS_RUN = 2  # the later sizes are dropped once the graph cannot run at them
INPUT_SHAPES = (["n", 4, "h", "w"], ["n", 1, 6], ["h", 4], [2, 3, 1, 4], ["w"])
LARGEST = 5000


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.rng.choice([11, 13, 17, 18])
        self.nodes, self.weights, self.count = [], [], 0
        self.inputs = {f"x{i}": shape for i, shape in enumerate(self.rng.sample(INPUT_SHAPES, 2))}
        self.runs = [
            {
                name: self.floats([sizes.get(d, d) for d in shape])
                for name, shape in self.inputs.items()
            }
            for sizes in SIZES
        ]

    def floats(self, shape):
        return np.asarray(self.numbers.standard_normal(shape), "f")

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), self.name()))
        return self.weights[-1].name

    def op(self, op, *inputs, outputs=1, **attributes):
        names = [i if isinstance(i, str) else self.constant(i) for i in inputs]
        self.nodes.append(
            helper.make_node(op, names, [self.name() for _ in range(outputs)], **attributes)
        )
        return self.nodes[-1].output[0] if outputs == 1 else list(self.nodes[-1].output)

    def with_axes(self, op, x, axes, since=13, **attributes):
        if self.opset < since:
            return self.op(op, x, axes=axes, **attributes)
        return self.op(op, x, axes, **attributes)

    def pick(self):
        names = list(self.runs[0])
        return names[-1] if self.rng.random() < 0.65 else self.rng.choice(names)

    def shape(self, x):
        return self.runs[0][x].shape

    def axis(self, x, extra=0):
        rank = len(self.shape(x)) + extra
        return self.rng.randrange(-rank, rank)

    def size(self, x, axis):
        """One size as a vector, the long way round."""
        size = self.op("Gather", self.op("Shape", x), axis)
        if self.rng.random() < 0.2:
            size = self.op("Div", self.op("Mul", size, 6), 6)
        return self.with_axes("Unsqueeze", size, [0])

    def model(self, nodes, inputs, outputs):
        def infos(shapes):
            return [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()
            ]

        used = {name for node in nodes for name in node.input}
        weights = [weight for weight in self.weights if weight.name in used]
        graph = helper.make_graph(nodes, "g", infos(inputs), infos(outputs), weights)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8
        )

    def try_move(self, move):
        start = len(self.nodes)
        try:
            y = move(self, self.pick())
            needed = {
                name: None
                for node in self.nodes[start:]
                for name in node.input
                if name in self.runs[0]
            }
            runner = session(self.model(self.nodes[start:], needed, {y: None}))
        except Exception:
            del self.nodes[start:]
            return
        results = [self.try_run(runner, {name: run[name] for name in needed}) for run in self.runs]
        ranks = {None if result is None else result.ndim for result in results[:ALWAYS_RUN]}
        if None in ranks or len(ranks) > 1 or not results[0].size:
            del self.nodes[start:]
            return
        self.runs = [
            {**run, y: result} for run, result in zip(self.runs, results) if result is not None
        ]

    @staticmethod
    def try_run(runner, feeds):
        try:
            (result,) = runner.run(None, feeds)
        except Exception:
            return None
        return result if result.size <= LARGEST and np.all(np.abs(result) < 100) else None


def unary(g, x):
    return g.op(g.rng.choice(["Relu", "Neg", "Abs", "Tanh", "Identity", "Dropout", "Sigmoid"]), x)


def binary(g, x):
    return g.op(g.rng.choice(["Add", "Sub", "Mul", "Max"]), x, g.pick())


def with_constant(g, x):
    shape = [g.rng.choice([1, 1, size]) for size in g.shape(x)][g.rng.randrange(4) :]
    constant = (
        np.full(shape, g.rng.choice([0, 1]), "f") if g.rng.random() < 0.4 else g.floats(shape)
    )
    return g.op(g.rng.choice(["Add", "Sub", "Mul"]), *g.rng.sample([x, constant], 2))


def casts(g, x):
    return g.op(
        "Cast", g.op("Cast", x, to=g.rng.choice([TensorProto.DOUBLE, TensorProto.FLOAT])), to=1
    )


def transpose(g, x):
    rank = len(g.shape(x))
    return g.op("Transpose", x, perm=g.rng.sample(range(rank), rank))


def unsqueeze(g, x):
    return g.with_axes("Unsqueeze", x, [g.axis(x, 1)])


def squeeze(g, x):
    return g.with_axes(
        "Squeeze", x, [g.rng.choice([i for i, n in enumerate(g.shape(x)) if n == 1])]
    )


def flatten(g, x):
    return g.op("Flatten", x, axis=g.axis(x))


def constant_reshape(g, x):
    shape = [g.rng.choice([0, 0, 1, 2, 4]) for _ in range(g.rng.randrange(3))]
    shape.insert(g.rng.randint(0, len(shape)), -1)
    return g.op("Reshape", x, shape)


def computed_reshape(g, x):
    axes = list(range(len(g.shape(x))))
    if g.rng.random() < 0.3:
        g.rng.shuffle(axes)
    parts = [g.size(x, axis) for axis in axes]
    at = g.rng.randrange(len(parts))
    parts[at : at + 2] = g.rng.choice(
        [[[-1]], [g.op("Mul", parts[at], [*parts, [1]][at + 1])], [[1], *parts[at : at + 2]]]
    )
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0))


def regroup(g, x):
    """Split or join axes between two transposes."""
    y = transpose(g, x)
    shape = [0] * g.rng.randrange(len(g.shape(x))) + g.rng.choice([[-1], [2, -1], [-1, 2], [1, -1]])
    perm = g.rng.sample(range(len(shape)), len(shape))
    return g.op("Transpose", g.op("Reshape", y, shape), perm=perm)


def slice_(g, x):
    axis, step = g.axis(x), g.rng.choice([1, 1, 1, 2, -1])
    start, end = (
        g.rng.choice([0, 0, 1, 2, -1, -2]),
        g.rng.choice([1, 2, 3, -1, END if step > 0 else -END]),
    )
    if g.rng.random() < 0.3:
        other = g.pick()
        end = g.op("Sub", g.size(other, g.axis(other)), [g.rng.randrange(2)])
    return g.op("Slice", x, [start], end if isinstance(end, str) else [end], [axis], [step])


def halves(g, x):
    axis = g.axis(x)
    cut = g.shape(x)[axis] // 2
    parts = [g.op("Slice", x, [a], [b], [axis]) for a, b in [(0, cut), (cut, END)]]
    return g.op("Concat", *g.rng.sample(parts, 2), axis=axis)


def concat(g, x):
    other, axis = g.rng.choice([x, g.pick()]), g.axis(x)
    # Given an empty input of the wrong shape, onnxruntime returns whatever was in memory.
    for run in g.runs:
        np.concatenate([run[x], run[other]], axis)
    return g.op("Concat", x, other, axis=axis)


def gather(g, x):
    return g.op("Gather", x, g.rng.choice([0, -1, [0], [0, 1], [[0]]]), axis=g.axis(x))


def reduce(g, x):
    op = g.rng.choice(["ReduceSum", "ReduceMean", "ReduceMax"])
    return g.with_axes(
        op, x, [g.axis(x)], 13 if op == "ReduceSum" else 18, keepdims=g.rng.randrange(2)
    )


def expand(g, x):
    other = g.pick()
    expanded = g.op("Expand", x, g.op("Shape", other))
    return g.op("Add", expanded, other) if g.rng.random() < 0.5 else expanded


def fill(g, x):
    value = numpy_helper.from_array(np.array([g.rng.choice([0, 1, 2])], "f"))
    return g.op("ConstantOfShape", g.op("Shape", x), value=value)


def add_size(g, x):
    other = g.pick()
    return g.op("Add", x, g.op("Cast", g.size(other, g.axis(other)), to=1))


def pad(g, x):
    rank = len(g.shape(x))
    return g.op("Pad", x, [g.rng.randrange(2) if i % rank > 1 else 0 for i in range(2 * rank)])


def window(g, x):
    spatial = len(g.shape(x)) - 2
    kernel, strides = [g.rng.choice([1, 2, 3])] * spatial, [g.rng.choice([1, 2])] * spatial
    op = g.rng.choice(["Conv", "Conv", "MaxPool", "AveragePool"])
    pads = [g.rng.randrange(kernel[0])] * 2 * spatial
    # A window larger than its input is undefined.
    assert all(
        min(run[x].shape[2:]) + 2 * pads[0] >= kernel[0] or i >= ALWAYS_RUN
        for i, run in enumerate(g.runs)
    )
    g.runs = [run for run in g.runs if min(run[x].shape[2:]) + 2 * pads[0] >= kernel[0]]
    weight = [g.floats([3, g.shape(x)[1], *kernel]) / 3] if op == "Conv" else []
    return g.op(op, x, *weight, kernel_shape=kernel, strides=strides, pads=pads)


def norm(g, x):
    scale, shift, mean, spread = (g.floats(g.shape(x)[1]) for _ in range(4))
    return g.op("BatchNormalization", x, scale, shift, mean, spread**2 + 0.5)


def linear(g, x):
    return g.op("Add", g.op("MatMul", x, g.floats([g.shape(x)[-1], 4]) / 2), g.floats(4))


MOVES = (
    *(
        unary,
        binary,
        with_constant,
        casts,
        transpose,
        unsqueeze,
        squeeze,
        flatten,
        constant_reshape,
    ),
    *(
        computed_reshape,
        slice_,
        halves,
        concat,
        gather,
        reduce,
        expand,
        fill,
        add_size,
        pad,
        window,
    ),
    *(norm, linear, regroup),
)


def random_graph(seed, moves=14):
    """A model, and inputs at each size where it runs."""
    g = Generator(seed)
    favourites = g.rng.sample(MOVES, g.rng.randint(3, len(MOVES)))
    for _ in range(moves):
        g.try_move(g.rng.choice(favourites))
    g.try_move(unary)
    values = [name for name in g.runs[0] if name not in g.inputs]
    outputs = {name: [None] * len(g.shape(name)) for name in [*g.rng.sample(values, 1), values[-1]]}
    feeds = [{name: run[name] for name in g.inputs} for run in g.runs]
    return g.model(g.nodes, g.inputs, outputs), feeds
