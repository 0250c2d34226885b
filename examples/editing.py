"""Edit a model from Python: clamp a value, fuse a pattern into a plugin, and expose a value."""

import tempfile
from pathlib import Path

import onnx

import onnxfix

TEXT = """
<ir_version: 8, opset_import: ["" : 17]>
net (float[n, 2] x) => (float[n, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
    h = MatMul(x, w)
    gate = Sigmoid(h)
    silu = Mul(h, gate)
    y = Dropout(silu)
}
"""

with tempfile.TemporaryDirectory() as folder, onnxfix.load(onnx.parser.parse_model(TEXT)) as model:
    graph = model.graph
    h = graph.value("h")
    print(h, "is read by", [node.op for node in h.users])

    graph.value("w").constant = graph.value("w").constant / 2
    graph.insert_after(h, "Clip", [-6, 6], outputs=["clamped"])
    graph.bypass(graph.find(op="Dropout")[0])
    sigmoid, mul = graph.find(op="Sigmoid") + graph.find(op="Mul")
    graph.replace([sigmoid, mul], "acme::Silu", attributes={"fast": 1}, name="silu")
    graph.outputs += (h,)

    try:
        graph.insert_after(graph.value("x"), "Cast", attributes={"to": "float16"})
    except onnxfix.EditError as error:
        print("refused:", error)

    print(*graph.nodes, sigmoid, sep="\n")
    model.save(Path(folder, "edited.onnx"))
    onnx.checker.check_model(Path(folder, "edited.onnx"), full_check=True)
    print(model.outputs)
