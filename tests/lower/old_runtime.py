"""Running models in an old onnxruntime, which lives in the Python that ONNXFIX_OLD_PYTHON names.

As a script, this is the process on the other side. Arrays cross as .npy, which any numpy reads.
"""

import atexit
import functools
import io
import os
import pickle
import subprocess
import sys

import numpy as np

OLD_PYTHON = os.environ.get("ONNXFIX_OLD_PYTHON")
NEWEST_OPSET = 17


def _pack(array):
    buffer = io.BytesIO()
    np.save(buffer, array.astype(str) if array.dtype == object else array)
    return buffer.getvalue()


def _unpack(data):
    array = np.load(io.BytesIO(data))
    return array.astype(object) if array.dtype.kind == "U" else array


@functools.cache
def _process():
    process = subprocess.Popen(
        [OLD_PYTHON, "-E", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    atexit.register(process.communicate)
    return process


def run_old(model, feeds):
    """Like `graphs.run`. A failure on the other side is a RuntimeError."""
    process = _process()
    packed = {name: _pack(np.asarray(array)) for name, array in feeds.items()}
    pickle.dump((model.SerializeToString(), packed), process.stdin, protocol=4)
    process.stdin.flush()
    try:
        answer = pickle.load(process.stdout)
    except EOFError:
        _process.cache_clear()
        answer = "the old onnxruntime crashed"
    if isinstance(answer, str):
        raise RuntimeError(answer)
    return [_unpack(data) for data in answer]


def _serve():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    while sys.stdin.buffer.peek(1):
        model, feeds = pickle.load(sys.stdin.buffer)
        try:
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            outputs = session.run(None, {name: _unpack(data) for name, data in feeds.items()})
            answer = [_pack(output) for output in outputs]
        except Exception as error:
            answer = str(error)
        pickle.dump(answer, sys.stdout.buffer, protocol=4)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
