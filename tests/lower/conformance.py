"""ONNX's node tests as a measure of opset conversion.

`python tests/lower/conformance.py 11 [WORD]` prints the figures for opset 11, and every test with
WORD in its name that does not pass.
"""

import argparse
import contextlib
import copy
import functools
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import onnxfix

sys.path.insert(0, str(Path(__file__).parent.parent))
from graphs import all_nodes, assert_close, fix, node_cases, parse, run, session
from old_runtime import run_old

# Operands that exporters write as constants, by their names in the operators' schemas.
STRUCTURAL = {
    *("axes", "axis", "split", "pads", "sizes", "scales", "roi", "shape", "size", "K", "k"),
    *("image_shape", "block_shape", "dft_length", "frame_step", "frame_length", "training_mode"),
    *("starts", "ends", "steps", "repeats", "depth", "num_mel_bins"),
}


def opset_of(model):
    return next((i.version for i in model.opset_import if i.domain in ("", "ai.onnx")), 0)


def _structural_inputs(model):
    names = set()
    for node in model.graph.node:
        if node.domain == "" and onnx.defs.has(node.op_type, opset_of(model)):
            formals = onnx.defs.get_schema(node.op_type, opset_of(model)).inputs
            names |= {n for n, formal in zip(node.input, formals) if formal.name in STRUCTURAL}
    return names


def _as_array(value):
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


@functools.cache
def prepared(name):
    """The model, inputs and outputs, or None unless it has plain tensors and passes as is."""
    case = node_cases()[name]
    graph = case.model.graph
    if not all(info.type.HasField("tensor_type") for info in [*graph.input, *graph.output]):
        return None
    model = copy.deepcopy(case.model)
    inputs, outputs = case.data_sets[0]
    feeds = {info.name: _as_array(value) for info, value in zip(graph.input, inputs)}
    for constant in _structural_inputs(model) & set(feeds):
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(constant), constant))
    del model.graph.input[:]
    model.graph.input.extend(info for info in graph.input if info.name in feeds)
    model.ir_version = max(model.ir_version, 4)
    expected = [_as_array(value) for value in outputs]
    try:
        assert_close(run(model, feeds), expected, case.rtol, case.atol)
    except Exception:
        return None
    return model, feeds, expected


def names_for(goal, upward=False):
    """The tests that must move to reach this opset, whether or not they are usable."""
    opsets = {name: opset_of(case.model) for name, case in node_cases().items()}
    return [name for name, n in opsets.items() if (0 < n < goal if upward else n > goal)]


def newest_opset():
    """The newest that the installed onnxruntime loads."""
    for opset in range(onnx.defs.onnx_opset_version(), 0, -1):
        with contextlib.suppress(Exception):
            session(parse("(float x) => (float y) { y = Neg(x) }", opset))
            return opset
    raise RuntimeError("onnxruntime loads no opset")


def judge(name, goal, simplify=True, old=False):
    """One of pass, refused, unusable, no-kernel and wrong, with the details."""
    if prepared(name) is None:
        return "unusable", ""
    model, feeds, expected = prepared(name)
    spelling = "decompose" if goal < 16 else None
    try:
        fixed = fix(model, opset=goal, grid_sample=spelling, simplify=simplify).model
    except onnxfix.OpsetError as error:
        return "refused", str(error)
    case = node_cases()[name]
    try:
        assert opset_of(fixed) == goal
        before = {node.domain for node in all_nodes(model.graph)}
        assert {node.domain for node in all_nodes(fixed.graph)} <= before | {""}
        onnx.checker.check_model(fixed, full_check=True)
        assert_close((run_old if old else run)(fixed, feeds), expected, case.rtol, case.atol)
    except Exception as error:
        return "no-kernel" if "NOT_IMPLEMENTED" in str(error) else "wrong", str(error)
    return "pass", ""


def report(goal, word, **options):
    for upward in (False, True):
        counts = Counter()
        for name in filter(lambda name: word in name, names_for(goal, upward)):
            verdict, details = judge(name, goal, **options)
            counts[verdict] += 1
            if verdict not in ("pass", "unusable"):
                print(verdict, name, " ".join(details.split())[:240])
        usable = sum(counts.values()) - counts.pop("unusable", 0)
        if usable:
            direction = "up" if upward else "down"
            print(f"{direction} to {goal}: {counts['pass'] / usable:.1%} of {usable}", dict(counts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opsets", help="such as 11 or 9,11,13")
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--no-simplify", dest="simplify", action="store_false")
    parser.add_argument("--old", action="store_true", help="run in ONNXFIX_OLD_PYTHON")
    arguments = parser.parse_args()
    for goal in arguments.opsets.split(","):
        report(int(goal), arguments.word, simplify=arguments.simplify, old=arguments.old)


if __name__ == "__main__":
    main()
