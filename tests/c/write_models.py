"""Write the models that api_test.c works on into a new folder."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

HEADER = '<ir_version: 8, opset_import: ["" : 16, "local" : 1]> g '
WEIGHTS = """(float[n, 16] x) => (float[n, 16] y) {
    t = Transpose(w)
    p = MatMul(x, t)
    q = Identity(p)
    y = Add(q, b)
}"""
SAMPLING = """(float[1, 1, 4, 4] x, float[1, 2, 2, 2] grid) => (float[1, 1, 2, 2] y) {
    scales = Constant<value = float[4] {1, 1, 2, 2}>()
    large = Resize(x, "", scales)
    y = GridSample(large, grid)
}"""
NESTED = """(bool c, float[n] x) => (float[n] y) {
    y = If(c) <then_branch = a () => (float[n] u) { u = local.Twice(x) },
               else_branch = b () => (float[n] v) { v = Neg(x) }>
}
<domain: "local", opset_import: ["" : 16]> Twice (a) => (b) { b = Add(a, a) }"""
OBSTACLES = """(float[2, 5] x) => (float[2, 5] y) {
    y = Sign(x)
}"""

UNTIDY = """(float[n, 4] x, float[1] idle) => (float[2, 4] y)
    <int64[2] shape = {2, 4}, float[2] spare = {1, 2}> {
    y = Reshape(x, shape)
}"""


def untidy():
    """It has findings that are not about shapes, and flaws for `fix` to cure."""
    model = onnx.parser.parse_model(HEADER + UNTIDY)
    model.graph.name = ""
    model.graph.node[0].doc_string = 'File "/home/user/project/net.py", line 3, in forward'
    return model


def main(folder):
    folder.mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(HEADER + SAMPLING), folder / "sampling.onnx")
    onnx.save(onnx.parser.parse_model(HEADER + NESTED), folder / "nested.onnx")
    onnx.save(onnx.parser.parse_model(HEADER + OBSTACLES), folder / "obstacles.onnx")
    onnx.save(untidy(), folder / "untidy.onnx")
    model = onnx.parser.parse_model(HEADER + WEIGHTS)
    numbers = np.arange(256, dtype=np.float32).reshape(16, 16)
    model.graph.initializer.append(numpy_helper.from_array(numbers, "w"))
    model.graph.initializer.append(numpy_helper.from_array(numbers[1], "b"))
    onnx.save(model, folder / "inline.onnx")
    onnx.save(model, folder / "external.onnx", save_as_external_data=True, location="weights.bin")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
