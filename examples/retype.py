"""Token ids that enter as float16: `check` finds the fault, and `retype` cures it."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import onnxfix

model = onnx.parser.parse_model("""
    <ir_version: 8, opset_import: ["" : 17]>
    embed (float16[n] ids) => (float[n] rows, bool[n] is_end) {
        indices = Cast<to = 7>(ids)
        rows = Gather(table, indices)
        is_end = Equal(ids, end)
    }""")
for name, array in {"table": np.arange(5000, dtype=np.float32), "end": np.float16(2048)}.items():
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))


def show(path: Path, dtype: str) -> None:
    ids = np.array([7, 2048, 2049, 4097], dtype)
    rows, is_end = onnxruntime.InferenceSession(path).run(None, {"ids": ids})
    print(f"{dtype}: rows {rows.astype(int).tolist()}, is_end {is_end.tolist()}")


with tempfile.TemporaryDirectory() as folder:
    before, after = Path(folder, "before.onnx"), Path(folder, "after.onnx")
    onnx.save(model, before)
    with onnxfix.load(before) as loaded:
        print(*loaded.check())
        loaded.retype("ids", "int32").save(after)
        print("findings now:", loaded.check())
    show(before, "float16")
    show(after, "int32")
