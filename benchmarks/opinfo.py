"""Export every operator of PyTorch's OpInfo suite, and judge each file against eager PyTorch."""

from __future__ import annotations

import argparse
import collections
import contextlib
import fnmatch
import functools
import gc
import io
import json
import logging
import os
import re
import signal
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

import onnxfix
from benchmarks import opinfo_samples
from benchmarks.opinfo_samples import Sample

TOOLS: dict[str, tuple[Any, dict[str, Any]]] = {
    "onnxfix": (onnxfix.export, {}),
    "onnxfix-dynamo": (onnxfix.export, {"dynamo": True}),
    "onnxfix-torchscript": (onnxfix.export, {"dynamo": False}),
    "dynamo": (torch.onnx.export, {"dynamo": True, "verbose": False}),
    "torchscript": (torch.onnx.export, {"dynamo": False}),
}
# From best to worst. An operator has the verdict of its worst sample.
VERDICTS = ("right", "refused", "not as asked", "warned", "silently wrong")
_RTOL, _ATOL = 1e-3, 1e-4
_SECONDS_PER_OPERATOR = 600
_WARNS_OF_THE_RESULT = (onnxfix.MismatchWarning, onnxfix.ValidationSkippedWarning)


def judge(sample: Sample, tool: str, opset: int, path: Path) -> tuple[str, str]:
    """Return the verdict and its reason."""
    export, options = TOOLS[tool]
    inputs = tuple(tensor.clone() for tensor in sample.traced)
    names = [f"x{i}" for i in range(len(inputs))]
    with warnings.catch_warnings(record=True) as caught, contextlib.redirect_stderr(io.StringIO()):
        warnings.simplefilter("always")
        try:
            export(sample.model, inputs, path, opset_version=opset, input_names=names, **options)
        except Exception as error:
            return "refused", _gist(error)
    model = onnx.load(path, load_external_data=False)
    written = next(entry.version for entry in model.opset_import if not entry.domain)
    custom = {node.op_type for node in model.graph.node if node.domain} - {"GridSample"}
    if written != opset or custom:
        return "not as asked", f"opset {written}, custom operators {sorted(custom)}"
    warned = any(issubclass(warning.category, _WARNS_OF_THE_RESULT) for warning in caught)
    try:
        _compare(sample, path)
    except Exception as error:
        return "warned" if warned else "silently wrong", _gist(error)
    notes = (f"{w.category.__name__}: {_gist(w.message)}" for w in caught if _is_ours(w))
    return "right", " ".join(notes)


def _is_ours(warning: warnings.WarningMessage) -> bool:
    return issubclass(warning.category, onnxfix.OnnxfixWarning)


def _compare(sample: Sample, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    onnx.checker.check_model(path)
    _widen_bfloat16_outputs(path)
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    for inputs in (sample.traced, sample.other):
        # An input that is also an output has a suffix.
        positions = {i.name: int(re.findall(r"\d+", i.name)[0]) for i in session.get_inputs()}
        feeds = {name: inputs[i].detach().contiguous().numpy() for name, i in positions.items()}
        expected = opinfo_samples.run_eager(sample.model, inputs)
        for got, want in zip(session.run(None, feeds), expected, strict=True):
            readable = want.float() if want.dtype == torch.bfloat16 else want
            np.testing.assert_allclose(got, readable.detach().numpy(), _RTOL, _ATOL, strict=True)


def _widen_bfloat16_outputs(path: Path) -> None:
    """numpy has no such type. Nor has an opset below 13, which onnxruntime overlooks."""
    model = onnx.load(path, load_external_data=False)
    for output in model.graph.output:
        if output.type.tensor_type.elem_type == onnx.TensorProto.BFLOAT16:
            onnx.checker.check_model(path, full_check=True)
            cast = onnx.helper.make_node("Cast", [output.name], [f"{output.name}.float"], to=1)
            model.graph.node.append(cast)
            output.name, output.type.tensor_type.elem_type = cast.output[0], onnx.TensorProto.FLOAT
            path.write_bytes(model.SerializeToString())


def _gist(error: Any) -> str:
    causes = []
    while error is not None:
        causes.append(" ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:400])
        error = error.__cause__
    return " <- ".join([*causes[:1], *causes[1:][-1:]])


def _judge_operator(op: Any, tool: str, opset: int) -> tuple[str, str] | None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        verdicts = [judge(sample, tool, opset, path) for sample in opinfo_samples.samples(op)]
    return max(verdicts, key=lambda v: (VERDICTS.index(v[0]), v[1]), default=None)


def _isolated(ops: dict[str, Any], tool: str, opset: int) -> Iterator[tuple[str, Any]]:
    """Judge in a child process, which is replaced when an operator kills it."""
    waiting = collections.deque(ops)
    while waiting:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                for name in waiting:
                    signal.alarm(_SECONDS_PER_OPERATOR)
                    line = json.dumps(_judge_operator(ops[name], tool, opset))
                    os.write(writer, f"{line}\n".encode())
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader) as lines:
            for line in lines:
                yield waiting.popleft(), json.loads(line)
        status = os.waitpid(child, 0)[1]
        if waiting:
            yield waiting.popleft(), ("refused", f"the process ended with status {status}")


def _prepare() -> None:
    from torch.onnx._internal.exporter._registration import onnxscript_apis as apis

    # dynamo would parse the source of its whole library again for each export.
    apis.get_torchlib_ops = functools.cache(apis.get_torchlib_ops)
    torch.set_num_threads(1)
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    gc.freeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="operator names, with wildcards")
    parser.add_argument("--tools", nargs="+", default=["onnxfix"], choices=TOOLS)
    parser.add_argument("--opsets", nargs="+", type=int, default=[11])
    parser.add_argument("--results", type=Path, help="a folder for a JSON file per tool and opset")
    args = parser.parse_args()
    _prepare()
    ops = {
        name: op
        for name, op in opinfo_samples.candidates().items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in args.patterns)
    }
    for tool in args.tools:
        for opset in args.opsets:
            results = {}
            for name, result in _isolated(ops, tool, opset):
                if result is not None:
                    results[name] = result
                    if any(result[1:]):
                        print(f"{tool} {opset} {name}: {result[0]}: {result[1]}", flush=True)
            counts = collections.Counter(verdict for verdict, _ in results.values())
            print(f"{tool} at opset {opset}, of {len(results)}: {dict(counts)}", flush=True)
            if args.results:
                args.results.mkdir(parents=True, exist_ok=True)
                file = args.results / f"{tool}-{opset}.json"
                earlier = json.loads(file.read_text()) if file.exists() else {}
                file.write_text(json.dumps({**earlier, **results}, indent=0))


if __name__ == "__main__":
    main()
