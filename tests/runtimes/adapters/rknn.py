"""RKNN-Toolkit2 with its simulator. No board is involved."""

import contextlib
import ctypes
import os
import re
import sys
import tempfile
from importlib import metadata

import numpy as np
from rknn.api import RKNN

# `build` succeeds after these words, and the simulator runs the node, but the compiler has left it
# for a kernel of the user's own. A board then stops with "Unsupport CPU op".
NO_KERNEL = re.compile(r"No lowering found for.*|Meet RKNN unsupport Operator.*")


def version():
    # The first instance imports much, which the forked jobs then share.
    RKNN()
    return metadata.version("rknn-toolkit2")


@contextlib.contextmanager
def recording(texts):
    """Append to `texts` what is printed meanwhile, by native code too, and pass it on."""
    streams = {number: os.dup(number) for number in (1, 2)}
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        for number in streams:
            os.dup2(file.fileno(), number)
        try:
            yield
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            for number, original in streams.items():
                os.dup2(original, number)
                os.close(original)
            file.seek(0)
            texts.append(file.read())
            print(texts[-1])


def expect_zero(status, step):
    if status != 0:
        raise RuntimeError(f"{step} returned {status}")


def nodes_on_cpu(log):
    rows = re.findall(r"\] \d+ +(\w+) +\w+ +CPU ", log)
    return [op for op in rows if op not in ("InputOperator", "OutputOperator")]


def load(path, feeds, chip="rk3588", not_on_cpu=()):
    """It fails if the compiler leaves one of the operators `not_on_cpu` to the CPU."""
    toolkit, logs = RKNN(verbose=True), []
    with recording(logs):
        toolkit.config(target_platform=chip)
        expect_zero(toolkit.load_onnx(path), "load_onnx")
        expect_zero(toolkit.build(do_quantization=False), "build")
    if missing := NO_KERNEL.search(logs[0]):
        raise RuntimeError(missing[0])
    if slow := sorted(set(nodes_on_cpu(logs[0])) & set(not_on_cpu)):
        raise RuntimeError(f"on the CPU: {' '.join(slow)}")
    expect_zero(toolkit.init_runtime(), "init_runtime")

    def run(feeds):
        # It takes no float64, even for a model whose input has that type.
        arrays = [a.astype(np.float32) if a.dtype == np.float64 else a for a in feeds.values()]
        outputs = toolkit.inference(arrays, data_format=["nchw"] * len(arrays))
        if outputs is None:
            raise RuntimeError("inference returned nothing")
        return outputs

    return run
