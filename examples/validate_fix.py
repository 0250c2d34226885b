"""A rewrite for a target changes a model's results, and `fix` names it instead of keeping it.

The target has no Min, so Min becomes arithmetic. That is exact for finite numbers, but this model
overflows to infinity and relies on Min to cap it.
"""

import tempfile
from pathlib import Path

import onnx.parser

import onnxfix

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
capped (float[8, 2] x) => (float[8, 2] y) <float[2, 2] w = {3e38, 3e38, 3e38, 3e38}> {
    size = Abs(x)
    score = MatMul(size, w)
    y = Min(score, x)
}
"""
TARGET = 'operators = ["Abs", "MatMul", "Add", "Sub", "Mul", "Floor", "Clip", "Neg"]'


def main() -> None:
    proto = onnx.parser.parse_model(MODEL)
    # As PyTorch's exporter records them.
    proto.graph.node[2].name = "cap"
    proto.graph.node[2].doc_string = "net.py(31): forward"

    with tempfile.TemporaryDirectory() as folder, onnxfix.load(proto) as model:
        target = Path(folder, "npu.toml")
        target.write_text(TARGET)
        try:
            model.fix(target=target, validate=True)
        except onnxfix.MismatchError as error:
            print(error)


if __name__ == "__main__":
    main()
