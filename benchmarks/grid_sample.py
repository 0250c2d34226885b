"""Decomposed GridSample beside onnxruntime's own: `python -m benchmarks.grid_sample`.

Time is the least CPU time of a run on one thread. Memory is how far the runs raise the peak
resident size of a fresh process, so it includes the output.
"""

from __future__ import annotations

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

import onnxfix
from benchmarks import machine


class Case(NamedTuple):
    shape: tuple[int, ...]
    mode: str = "linear"
    padding: str = "zeros"
    flow: str = "small"  # or "random": every point anywhere in the image
    sizes: str = "static"


IMAGE = (1, 32, 256, 256)
CASES = [
    Case(IMAGE),
    Case(IMAGE, sizes="dynamic"),
    Case(IMAGE, flow="random"),
    Case(IMAGE, padding="border"),
    Case(IMAGE, padding="reflection"),
    Case(IMAGE, mode="nearest"),
    Case(IMAGE, mode="cubic"),
    Case((1, 3, 512, 512)),
    Case((1, 16, 16, 64, 64)),
]


def native_model(case: Case) -> bytes:
    batch, channels, *space = (
        str(size) if case.sizes == "static" else f"d{axis}" for axis, size in enumerate(case.shape)
    )
    image = f"float[{batch}, {channels}, {', '.join(space)}]"
    grid = f"float[{batch}, {', '.join(space)}, {len(space)}]"
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["" : 20]> g ({image} x, {grid} grid) => ({image} y)'
        f'{{ y = GridSample<mode = "{case.mode}", padding_mode = "{case.padding}">(x, grid) }}'
    ).SerializeToString()


def decomposed(model: bytes) -> bytes:
    with onnxfix.load(model) as loaded:
        loaded.fix(opset=11, grid_sample="decompose")
        return loaded.to_bytes()


def inputs(case: Case) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    batch, _, *space = case.shape
    grid = 2 * rng.random((batch, *space, len(space)), np.float32) - 1
    if case.flow == "small":
        grid *= 0.02
        axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in space), indexing="ij", sparse=True)
        for position, axis in enumerate(reversed(axes)):
            grid[..., position] += axis
    return {"x": rng.standard_normal(case.shape, np.float32), "grid": grid}


def peak_mebibytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(model: bytes, case: Case, runs: int) -> tuple[float, float, np.ndarray]:
    """Milliseconds, mebibytes, and a sample of the output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds, times = inputs(case), []
    before = peak_mebibytes()
    for _ in range(runs):
        start = time.process_time()
        sample = session.run(None, feeds)[0].ravel()[::101].copy()
        times.append(time.process_time() - start)
    return 1000 * min(times), peak_mebibytes() - before, sample


def measure_afresh(model: bytes, case: Case, runs: int) -> tuple[float, float, np.ndarray]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(measure, model, case, runs).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    print(f"{machine.describe()}, onnxruntime {onnxruntime.__version__}\n")
    print("| Input | Sampling | Native ms | Decomposed ms | Ratio | Native MiB | Decomposed MiB |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for case in CASES:
        model = native_model(case)
        native_time, native_memory, expected = measure_afresh(model, case, runs)
        our_time, our_memory, actual = measure_afresh(decomposed(model), case, runs)
        if case.mode != "nearest":  # where a rounding error picks another pixel
            np.testing.assert_allclose(actual, expected, atol=1e-3)
        print(
            f"| {'x'.join(map(str, case.shape))}, {case.sizes} "
            f"| {case.mode}, {case.padding}, {case.flow} flow "
            f"| {native_time:.1f} | {our_time:.1f} | {our_time / native_time:.1f} "
            f"| {native_memory:.0f} | {our_memory:.0f} |"
        )


if __name__ == "__main__":
    main()
