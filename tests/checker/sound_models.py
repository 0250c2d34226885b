"""Valid models that between them use every kind of message, for tests to damage."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from graphs import parse

ML = "ai.onnx.ml"


def plain():
    model = parse(
        """(float[n, 3] x) => (float[n, 2] y) <float[n, 3] a> {
            a = LeakyRelu<alpha = 0.5>(x)
            k = Constant<value = float[2] {1, 2}>()
            y = Gemm<transB = 1>(a, w, k)
        }""",
        w=(2, 3),
    )
    helper.set_model_props(model, {"author": "a", "licence": "b"})
    return model


def branching():
    return parse(
        """(float[2] x, bool c) => (float[2] y) {
            a = Sin(x)
            y = If(c) <then_branch = t () => (float[2] u) { u = Add(a, x) },
                       else_branch = e () => (float[2] v) { v = Neg(x) }>
        }"""
    )


def looping():
    return parse(
        """(float[2] x) => (float[2] y, float[3, 2] z) {
            y, z = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s)
                => (bool d, float[2] t, float[2] u) { d = Identity(c) t = Add(s, x) u = Neg(t) }>
        }""",
        n=3,
    )


def calling():
    return parse(
        """(float[2] x) => (float[2] y) { y = my.Outer<slope = 0.5>(x) }
        <domain: "my", opset_import: ["" : 17, "my" : 1]>
        Outer <slope> (p) => (q) { r = my.Inner(p) q = LeakyRelu<alpha: float = @slope>(r) }
        <domain: "my", opset_import: ["" : 17]>
        Inner (p) => (q) { k = Constant<value = float[1] {2}>() q = Mul(p, k) }
        <domain: "my", opset_import: ["" : 17]>
        Idle (p) => (q) { r = Cos(p) q = Softmax<axis = 0>(r) }""",
        domains=["my"],
    )


def sparse():
    model = parse("(float[2, 3] x) => (float[2, 3] y) { k = Constant() y = Add(x, k) }")
    values = numpy_helper.from_array(np.float32([1, 2]), "s")
    indices = numpy_helper.from_array(np.int64([[0, 1], [1, 2]]))
    tensor = helper.make_sparse_tensor(values, indices, [2, 3])
    model.graph.node[0].attribute.append(helper.make_attribute("sparse_value", tensor))
    tensor.indices.CopyFrom(helper.make_tensor("", TensorProto.INT64, [2], [1, 5]))
    model.graph.sparse_initializer.append(tensor)
    return model


def classical():
    return parse(
        f"""(float[n, 2] x) => (seq(map(int64, float[])) y) {{
            a = {ML}.Scaler<offset = [0.0, 1.0], scale = [1.0, 2.0]>(x)
            y = {ML}.ZipMap<classlabels_int64s = [0, 1]>(a)
        }}""",
        domains=[ML],
    )


def containers():
    return parse(
        """(seq(float[2]) s, optional(float[2]) o) => (seq(float[2]) y, bool h) {
            t = OptionalGetElement(o)
            y = SequenceInsert(s, t)
            h = OptionalHasElement(o)
        }"""
    )


def listed():
    """Weights that are written element by element."""
    model = parse(
        """(int64[1] i) => (string[1] a, double[1] b, uint32[1] c, float[2] d)
        <string[2] s = {"p", "q"}, double[2] f = {1, 2}, uint32[2] u = {1, 2}, float h = {2}> {
            a = Gather(s, i) b = Gather(f, i) c = Gather(u, i) d = DequantizeLinear(q, h)
        }""",
        opset=21,
    )
    model.graph.initializer.append(helper.make_tensor("q", TensorProto.INT4, [2], [1, 2]))
    return model


def old():
    text = "(float[2] x, float[2] w) => (float[2] y) { a = Add(x, w) y = Relu(a) }"
    return parse(text, opset=8, ir_version=3, w=(2,))


def contributed():
    text = "(float[2] x) => (float[2] y) { y = com.microsoft.Gelu(x) }"
    return parse(text, domains=["com.microsoft"])


def all_models() -> dict[str, onnx.ModelProto]:
    makers = plain, branching, looping, calling, sparse, classical, containers, listed, old
    return {make.__name__: make() for make in (*makers, contributed)}
