"""A command for `onnxfix compare --command`, and a demonstration of it.

    onnxfix compare model.onnx --command "python board_command.py {model} {inputs} {outputs}"

Copy this file, and make `run_on_board` convert the model, send it to the board and run it there.
Without arguments, it compares a small model with the pretended board below.
"""

import shlex
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def run_on_board(model_path: str, feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The board that we pretend to have ignores the slope of LeakyRelu."""
    model = onnx.load(model_path)
    for node in model.graph.node:
        if node.op_type == "LeakyRelu":
            node.ClearField("attribute")
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return {
        info.name: array for info, array in zip(session.get_outputs(), session.run(None, feeds))
    }


def serve(model_path: str, inputs_path: str, outputs_path: str) -> None:
    with np.load(inputs_path) as inputs:
        outputs = run_on_board(model_path, dict(inputs))
    # np.savez(outputs_path, **outputs) does the same, unless a value is called "file".
    with zipfile.ZipFile(outputs_path, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)


def demonstrate() -> None:
    import onnxfix

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        head (float[2, 16] x) => (float[2, 16] y) {
            [center] centered = Neg(x)
            [activation] active = LeakyRelu<alpha=0.2>(centered)
            [squash] y = Tanh(active)
        }""")
    command = shlex.join([sys.executable, __file__]) + " {model} {inputs} {outputs}"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "head.onnx")
        onnx.save(model, path)
        first = onnxfix.compare(path, runtime=command).first
    print(f"The board goes wrong at '{first.node}' ({first.op}), by {first.abs_error:.2f}.")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        serve(*sys.argv[1:])
    else:
        demonstrate()
