"""Run a model in whichever onnxruntime this Python has: MODEL INPUTS.npz OUTPUTS.npz."""

import sys

import numpy as np
import onnxruntime


def main(model: str, inputs: str, outputs: str) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = np.load(inputs)
    np.savez(outputs, *session.run(None, {i.name: feeds[i.name] for i in session.get_inputs()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
