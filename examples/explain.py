"""Find out why an output's shape is unknown, and where two sizes that clash come from."""

import tempfile
from pathlib import Path

import onnx

import onnxfix
from onnxfix.cli import main

DETECTOR = """
<ir_version: 8, opset_import: ["" : 17]>
detector (float[n, 4] boxes, float[n] scores) => (float[?, ?] kept) {
    limit = Constant<value_float = 0.5>()
    ["/filter/Greater"] good = Greater(scores, limit)
    ["/filter/NonZero"] where = NonZero(good)
    first = Constant<value_int = 0>()
    rows = Gather(where, first)
    ["/filter/Gather"] chosen = Gather(boxes, rows)
    kept = Relu(chosen)
}
"""

CLASSIFIER = """
<ir_version: 8, opset_import: ["" : 17]>
classifier (float[batch, 2, 3] x) => (float[batch, 1] y) <float[4, 1] weight = {1, 2, 3, 4}> {
    flat = Flatten(x)
    ["/head/MatMul"] y = MatMul(flat, weight)
}
"""

with tempfile.TemporaryDirectory() as folder:
    path = str(Path(folder, "detector.onnx"))
    onnx.save(onnx.parser.parse_model(DETECTOR), path)
    print("$ onnxfix explain detector.onnx kept")
    main(["explain", path, "kept"])

print("\n>>> print(model.explain('y'))")
print(onnxfix.load(onnx.parser.parse_model(CLASSIFIER)).explain("y"))

print("\n>>> print(onnxfix.explain('shape-conflict'))")
print(onnxfix.explain("shape-conflict"))
