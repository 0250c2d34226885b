"""A model for each runtime's row of docs/errors.md, by the first message that the row quotes."""

import numpy as np

from graphs import parse

IMAGE = "float[1, 2, 4, 4] x"


def graph(body, inputs=IMAGE, output="float[?, ?, ?, ?]", opset=13, **options):
    return parse(f"({inputs}) => ({output} y) {{ {body} }}", opset, **options)


def resize(attributes, scale=2.0, opset=13):
    return graph(f'y = Resize <{attributes}> (x, "", s)', opset=opset, s=[1.0, 1.0, scale, scale])


def with_sizes(node):
    """`node` reads `two`, the sizes [2, 2], which the model computes from its input's shape."""
    return f"shape = Shape(x) half = Div(shape, divisor) two = Gather(half, last) {node}"


SIZES = {"divisor": [1, 1, 2, 2], "last": [2, 3]}
DYNAMIC = graph("y = Relu(x)", "float[n, 3, h, w] x", opset=12)
GRID_SAMPLE = graph("y = GridSample(x, grid)", f"{IMAGE}, float[1, 3, 3, 2] grid", opset=16)
SQUEEZE_IF = """shape = Shape(x) size = Gather(shape, one) single = Equal(size, one)
    y = If(single) <then_branch = a () => (float[] p) { p = Squeeze(x, one) },
                    else_branch = b () => (float[] q) { q = Identity(x) }>"""

TENSORRT = {
    "No importer registered for op:": GRID_SAMPLE,
    "getPluginCreator could not find plugin": graph("y = my.Warp(x)", domains=["my"]),
    "IIfConditionalOutputLayer inputs must have the same shape": graph(
        SQUEEZE_IF, "float[1, c, 224, 224] x", "float[]", one=[1]
    ),
    "Cannot infer squeeze dimensions from a dynamic shape": graph(
        "y = Squeeze(x)", "float[n, 3, 224, 224] x", "float[?, ?, ?]"
    ),
    "Your ONNX model has been generated with INT64 weights": graph(
        "y = Slice(x, one, end, one)", one=[1], end=[2**63 - 1]
    ),
    "does not support cubic interpolation": resize('mode="cubic"'),
    "Antialiasing is not supported currently": resize('mode="linear", antialias=1', 0.5, 18),
    "Resize scales must be an initializer": graph(
        'scales = Concat <axis=0> (a, b) y = Resize(x, "", scales)', a=[1.0, 1.0], b=[2.0, 2.0]
    ),
    "Axis input must be an initializer": graph(
        with_sizes("axes = Add(two, step) y = ReduceSum(x, axes)"), step=[0, 1], **SIZES
    ),
    "only supports input K as an initializer": graph(
        with_sizes("k = Gather(two, first) y, i = TopK(x, k)"), first=[0], **SIZES
    ),
    "does not support BOOL input type for the Gather operator": graph(
        "mask = Greater(x, zero) y = Gather <axis=1> (mask, i)",
        output="bool[?, ?, ?, ?]",
        zero=0.0,
        i=[1, 0, 1],
    ),
    "does not support UINT8 types for intermediate tensors": graph(
        "p = Abs(x) byte = Cast <to=2> (p) y = Cast <to=1> (byte)"
    ),
    "Attribute reduction is not supported": graph(
        'y = ScatterND <reduction="add"> (x, i, u)', opset=16, i=[[0, 1], [0, 1]], u=(2, 4, 4)
    ),
    "does not support the indices output in MaxPool": graph(
        "p, y = MaxPool <kernel_shape=[2, 2], strides=[2, 2]> (x)", output="int64[?, ?, ?, ?]"
    ),
    "only supports symmetric quantization": graph(
        "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)", s=0.1, z=np.int8(3)
    ),
}
RKNN = {
    "Unsupport onnx opset": graph("y = HardSwish(x)", opset=17),
    "Please set the 'inputs' / 'input_size_list' parameters": DYNAMIC,
    "Loading dynamic inputs model is not support": DYNAMIC,
    "No lowering found for:": GRID_SAMPLE,
    "unsupport cpu": graph("y = Min(x, other)", f"{IMAGE}, float[1, 2, 4, 4] other"),
    "Meet unsupported operator:": graph("y = Abs(x)", opset=12),
    "KeyError: 'LayerNormalization'": graph("y = LayerNormalization(x, w)", opset=17, w=(4,)),
    "Could not find OrtValue with name ''": graph(
        '"", y = GRU <hidden_size=2> (x, w, r)',
        "float[3, 1, 4] x",
        "float[?, ?, ?]",
        w=(1, 6, 4),
        r=(1, 6, 2),
    ),
}
TVM = {
    "The following operators are not supported for frontend ONNX": graph(
        "y = LSTM <hidden_size=2> (x, w, r)", "float[3, 1, 4] x", w=(1, 8, 4), r=(1, 8, 2)
    ),
    "Unsupported PRelu slope shape": graph("y = PRelu(x, slope)", slope=(2, 1, 1)),
    "unable to unify": graph("y = PRelu(x, slope)", opset=9, slope=(2, 1, 1)),
    "cannot handle ShapeExpr inputs": graph(
        "shape = Shape(x) rest = Mod(shape, steps) pads = Concat <axis=0> (zeros, rest)"
        " y = Pad(x, pads)",
        "float[1, 3, h, w] x",
        steps=[1, 1, 5, 5],
        zeros=[0, 0, 0, 0],
    ),
    "Dynamic pads are not supported yet": graph(
        "shape = Shape(x) w = Gather(shape, axis) rest = Mod(w, step)"
        " pads = Concat <axis=0> (zeros, rest) y = Pad(x, pads)",
        "float[1, 3, h, w] x",
        axis=[3],
        step=[5],
        zeros=[0] * 7,
    ),
    "Dynamic Split not yet supported": graph(
        "shape = Shape(x) h = Gather(shape, axis) rest = Sub(h, one)"
        " sizes = Concat <axis=0> (one, rest) a, y = Split <axis=2> (x, sizes)",
        "float[1, 3, h, w] x",
        axis=[2],
        one=[1],
    ),
    "TopK k must be a constant": graph(
        "shape = Shape(x) w = Gather(shape, axis) k = Div(w, two) y, i = TopK(x, k)",
        "float[1, 3, h, w] x",
        axis=[3],
        two=[2],
    ),
}
ONNXRUNTIME = {
    "Unsupported model IR version": graph("y = Relu(x)", ir_version=10),
    "is under development and support for this is limited": graph("y = Relu(x)", opset=19),
    "Could not find an implementation for": graph(
        "y = Where(c, x, z)", "bool[4] c, bool[4] x, bool[4] z", "bool[4]"
    ),
    "Error merging shape info for output": parse(
        "(float[2, 3] x) => (float[2, 3] y) <float[2, 5] r> { r = Relu(x) y = Neg(r) }"
    ),
    "No Op registered for": graph("y = HardSwish(x)", opset=13),
    "The input tensor cannot be reshaped to the requested shape": graph(
        "y = Reshape(x, s)", "float[n, 2, 4] x", "float[?, ?]", s=[1, 8]
    ),
}
MODELS = {"TensorRT": TENSORRT, "RKNN": RKNN, "TVM": TVM, "onnxruntime": ONNXRUNTIME}
