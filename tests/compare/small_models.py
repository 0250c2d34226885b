"""Small models to compare, and runtimes that misbehave."""

import numpy as np
import onnx
import onnxruntime

from graphs import parse

CHAIN = """(float[n, 8] x) => (float[n, 8] y) {
    a = MatMul(x, w1) b = Add(a, bias) c = Relu(b) d = MatMul(c, w2) e = Tanh(d) y = Add(e, x) }"""


def chain(*changes, **weights):
    """`changes` are pieces of the text, each followed by its replacement."""
    text = CHAIN
    for old, new in zip(changes[::2], changes[1::2]):
        assert old in text
        text = text.replace(old, new)
    return parse(text, w1=(8, 8), bias=(8,), w2=(8, 8), **weights)


def scaled(model, name, factor):
    result = onnx.ModelProto.FromString(model.SerializeToString())
    (tensor,) = [t for t in result.graph.initializer if t.name == name]
    array = onnx.numpy_helper.to_array(tensor)
    tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(array * factor, array.dtype), name))
    return result


def _weights(shapes):
    rng = np.random.default_rng(0)
    return {
        name: (rng.standard_normal(shape) * spread + mean).astype(np.float32)
        for name, (shape, spread, mean) in shapes.items()
    }


def resnet(blocks=3):
    lines, shapes = [], {"head": ((4, 5), 1, 0)}
    for i in range(blocks):
        lines.append(f"""
            c{i} = Conv<pads = [1, 1, 1, 1]>(r{i}, w{i})
            n{i} = BatchNormalization(c{i}, g{i}, b{i}, b{i}, g{i})
            a{i} = Relu(n{i}) d{i} = Conv(a{i}, v{i}, b{i})
            s{i} = Add(d{i}, r{i}) r{i + 1} = Relu(s{i})""")
        shapes[f"w{i}"], shapes[f"v{i}"] = ((4, 4, 3, 3), 0.2, 0), ((4, 4, 1, 1), 0.5, 0)
        shapes[f"g{i}"], shapes[f"b{i}"] = ((4,), 0.1, 1), ((4,), 0.1, 0)
    text = f"""(float[n, 4, 6, 6] r0) => (float[n, 5] y) {{ {"".join(lines)}
        p = GlobalAveragePool(r{blocks}) f = Flatten(p) y = Gemm(f, head) }}"""
    return parse(text, **_weights(shapes))


def bert(layers=2):
    lines, shapes = [], {"table": ((30, 8), 1, 0)}
    for i in range(layers):
        lines.append(f"""
            q{i} = MatMul(h{i}, wq{i}) k{i} = MatMul(h{i}, wk{i}) v{i} = MatMul(h{i}, wv{i})
            t{i} = Transpose<perm = [0, 2, 1]>(k{i}) s{i} = MatMul(q{i}, t{i})
            m{i} = Add(s{i}, penalty) p{i} = Softmax(m{i}) c{i} = MatMul(p{i}, v{i})
            r{i} = Add(c{i}, h{i}) n{i} = LayerNormalization(r{i}, g{i}, b{i})
            u{i} = MatMul(n{i}, wu{i}) z{i} = Add(u{i}, b{i}) e{i} = Erf(z{i})
            f{i} = Mul(e{i}, z{i}) o{i} = Add(f{i}, n{i})
            h{i + 1} = LayerNormalization(o{i}, g{i}, b{i})""")
        shapes.update({f"w{kind}{i}": ((8, 8), 0.3, 0) for kind in "qkvu"})
        shapes[f"g{i}"], shapes[f"b{i}"] = ((8,), 0.1, 1), ((8,), 0.1, 0)
    text = f"""(int64[n, t] ids, bool[n, t] mask) => (float[n, t, 8] h{layers}) {{
        h0 = Gather(table, ids) wide = Unsqueeze(mask, one) penalty = Where(wide, zero, low)
        {"".join(lines)} }}"""
    return parse(text, one=[1], zero=0.0, low=-3.4e38, **_weights(shapes))


def run_file(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


def rewriting(rewrite):
    """A runtime that changes each graph before it runs it."""

    def board(path, feeds):
        model = onnx.load(path)
        rewrite(model.graph)
        return run_file(model.SerializeToString(), feeds)

    return board


def round_to_half(graph):
    """Round each node's result to float16."""
    nodes = []
    for node in graph.node:
        name, node.output[0] = node.output[0], f"{node.output[0]}.exact"
        cast = onnx.helper.make_node
        nodes += [node, cast("Cast", [f"{name}.exact"], [f"{name}.half"], to=10)]
        nodes.append(cast("Cast", [f"{name}.half"], [name], to=1))
    graph.CopyFrom(onnx.helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
