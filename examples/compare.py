"""Find where a converted model goes wrong: here, a converter changed an epsilon."""

import os
import tempfile

import numpy as np
import onnx

import onnxfix


def build(epsilon: float) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        block (float[batch, 16] x) => (float[batch, 16] y) {{
            hidden = MatMul(x, w)
            normal = LayerNormalization<epsilon = {epsilon}>(hidden, gain)
            active = Relu(normal)
            y = MatMul(active, w)
        }}""")
    rng = np.random.default_rng(0)
    for name, array in {"w": rng.normal(0, 0.1, (16, 16)), "gain": np.ones(16)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype("f"), name))
    return model


if __name__ == "__main__":
    # onnxfix compare original.onnx converted.onnx --repro bug
    result = onnxfix.compare(build(1e-5), build(1e-2))
    print(result)
    with tempfile.TemporaryDirectory() as folder:
        result.save_repro(folder)
        print("For the bug report:", ", ".join(sorted(os.listdir(folder))))
