"""How large is a model, and how much arithmetic does one run take?"""

import contextlib
import os
import tempfile

import numpy as np
import onnx

import onnxfix
from onnxfix.cli import main

model = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["" : 17]>
classifier (float[batch, 3, height, width] image) => (float[batch, 10] logits) {
    features = Conv<pads = [1, 1, 1, 1]>(image, kernel)
    active = Relu(features)
    pooled = GlobalAveragePool(active)
    flat = Flatten(pooled)
    logits = MatMul(flat, head)
}
""")
for name, shape in {"kernel": (16, 3, 3, 3), "head": (16, 10)}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))

with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
    stack.callback(os.chdir, os.getcwd())
    os.chdir(folder)
    onnx.save(model, "classifier.onnx")
    main(["info", "classifier.onnx"])

    with onnxfix.load("classifier.onnx") as classifier:
        info = classifier.info(input_shapes={"image": (8, 3, 32, 32)})
    print(f"Eight small images take {info.macs:,} multiply-accumulates.")
