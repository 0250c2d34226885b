"""How often `check` predicts a real runtime's verdict on ONNX's node tests.

    python tests/runtimes/agreement.py tvm [--match REGEX] [--show]

Each test is tried in up to three forms:
  as-is     unchanged, with every operand an input
  exported  as an exporter would write it: weights and structural operands are constants, and the
            opset is at most the one that `export` chooses for the target
  fixed     that form after `fix`, if `check` rejected it and now passes it
"""

import argparse
import copy
import re
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import onnxfix
from onnxfix._model import export_opset

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("", "lower", "targets"))
from conformance import STRUCTURAL, opset_of
from graphs import fix, node_cases
from remote import FAILURES, runtime
from target_support import obstacles

WEIGHTS = {
    *("W", "w", "R", "P", "slope", "scale", "Scale", "bias", "input_mean", "input_var", "min"),
    *("max", "ratio", "constant_value", "values", "window", "x_scale", "x_zero_point", "y_scale"),
    *("y_zero_point", "w_scale", "w_zero_point", "iou_threshold", "score_threshold"),
    "max_output_boxes_per_class",
}
FORMS = ("as-is", "exported", "fixed")
USUAL_OPSET = 20
# RKNN's simulator computes in float16.
TOLERANCES = {"rknn": {"rtol": 1e-2, "atol": 1e-2}}


def plain_array(value):
    """None unless NumPy alone can hold it."""
    if isinstance(value, onnx.TensorProto):
        value = numpy_helper.to_array(value)
    if not isinstance(value, (np.ndarray, np.generic)):
        return None
    array = np.asarray(value)
    return array if array.dtype.type.__module__ == "numpy" and array.dtype.kind in "biuf" else None


def constant_operands(model):
    names = set()
    for node in model.graph.node:
        if not node.domain and onnx.defs.has(node.op_type, opset_of(model)):
            formals = [f.name for f in onnx.defs.get_schema(node.op_type, opset_of(model)).inputs]
            chosen = STRUCTURAL | WEIGHTS | ({"B", "C"} if len(formals) > 2 else set())
            names |= {name for name, formal in zip(node.input[1:], formals[1:]) if formal in chosen}
    return names


def as_exported(model, feeds, target):
    constants = constant_operands(model) & set(feeds)
    model, inputs = copy.deepcopy(model), model.graph.input
    del model.graph.input[:]
    model.graph.input.extend(info for info in inputs if info.name not in constants)
    model.graph.initializer.extend(numpy_helper.from_array(feeds[n], n) for n in sorted(constants))
    opset = max(min(opset_of(model), export_opset(target, USUAL_OPSET)), 7)
    model.ir_version = max(model.ir_version, 4)
    converted = fix(model, opset=opset, simplify=False).model
    return converted, {name: array for name, array in feeds.items() if name not in constants}


def is_rejected(model, target):
    return [f for f in obstacles(model, target) if f.severity == "error"]


def forms_of(name, target):
    """Yield each form's name, model, inputs and expected outputs."""
    case = node_cases()[name]
    model = case.model
    inputs, expected = ([plain_array(value) for value in side] for side in case.data_sets[0])
    if any(array is None for array in inputs + expected):
        yield "as-is", model, None, None
        return
    feeds = {info.name: array for info, array in zip(model.graph.input, inputs)}
    # Results that depend on a random generator cannot be compared.
    is_random = re.search("^test_(bernoulli|training_dropout(?!_zero)|random)", name)
    yield "as-is", model, None if is_random else feeds, expected
    if is_random or "_expanded" in name or not opset_of(model):
        return
    try:
        model, feeds = as_exported(model, feeds, target)
    except onnxfix.OpsetError:
        return
    yield "exported", model, feeds, expected
    if is_rejected(model, target):
        fixed = fix(model, target=target).model
        if not is_rejected(fixed, target):
            yield "fixed", fixed, feeds, expected


def share(counts, prediction, verdicts):
    total = sum(n for (predicted, _), n in counts.items() if predicted == prediction)
    hits = sum(counts[prediction, verdict] for verdict in verdicts)
    return f"{hits} of {total} ({hits / total:.1%})" if total else "none"


def measure(environment, names, forms, show):
    real = runtime(environment)
    counts = {form: Counter() for form in forms}
    for name in names:
        for form, model, feeds, expected in forms_of(name, real.target):
            if form not in forms:
                continue
            found = is_rejected(model, real.target)
            verdict, words = real.verdict(model, feeds, expected, **TOLERANCES.get(real.name, {}))
            counts[form]["rejects" if found else "passes", verdict] += 1
            if show and bool(found) != (verdict in FAILURES):
                words = " ".join((f"but {found[0].message}" if found else words).split())
                print(f"{name} {form}: {verdict}, {words[:100]}{words[100:][-160:]}", flush=True)
    for form, count in counts.items():
        loaded = share(count, "passes", ("fails to run", "wrong", "right", "loads"))
        sound, failed = (
            share(count, "passes", ("right", "loads")),
            share(count, "rejects", FAILURES),
        )
        print(f"| {real.target} | {form} | {loaded} | {sound} | {failed} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("environments", nargs="+")
    parser.add_argument("--match", default="", help="only tests whose name matches")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--quarters", default="0123", help="such as 012, to hold one out")
    parser.add_argument("--show", action="store_true", help="list each disagreement")
    options = parser.parse_args()
    names = [
        name
        for name in sorted(node_cases())
        if re.search(options.match, name) and str(zlib.crc32(name.encode()) % 4) in options.quarters
    ]
    print("| Runtime | Form | Passed: loads | Passed: no failure | Rejected: fails |")
    print("|---" * 5 + "|")
    for environment in options.environments:
        measure(environment, names, options.forms, options.show)


if __name__ == "__main__":
    main()
