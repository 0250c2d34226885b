"""Load models in one release of onnxruntime, for generate_onnxruntime.py.

It reads a pickled list of questions, each a list of models. It writes lines of JSON: the kernels,
and then each question's error, which is empty if any of its models loads. It runs on Python 3.8.
"""

from __future__ import annotations

import json
import pickle
import sys

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as core


def _error(models: list[bytes], options: onnxruntime.SessionOptions) -> str:
    messages = []
    for model in models:
        try:
            onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            messages.append(str(error))
        else:
            return ""
    return messages[0]


def _kernels() -> list[tuple[str, str]]:
    """The domain and name of each CPU kernel. Old releases do not list them."""
    if not hasattr(core, "get_all_opkernel_def"):
        return []
    kernels = core.get_all_opkernel_def()
    return [(k.domain, k.op_name) for k in kernels if k.provider == "CPUExecutionProvider"]


def main() -> None:
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    replies, sys.stdout = sys.stdout, sys.stderr
    print(json.dumps(_kernels()), file=replies, flush=True)
    for models in pickle.load(sys.stdin.buffer):
        print(json.dumps(_error(models, options)), file=replies, flush=True)


if __name__ == "__main__":
    main()
