"""Compare `check` with onnx.checker and onnxruntime on damaged models.

As a program it runs a long campaign: parity.py COUNT [FIRST_SEED].
"""

import os
import pickle
import random
import re
import resource
import sys
import traceback
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

import onnxfix

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))

from conditions import BY_CODE
from graphs import node_cases, session
from mutations import mutate
from sound_models import all_models

# A warning under another code is about something else, and so is no agreement.
CODES = {*BY_CODE, "shape-conflict"}
EXCUSES = {"negative size", "noted in a subgraph", "no shape rule"}


def objection(model, full_check):
    """Why onnx.checker refuses the model, or None."""
    try:
        onnx.checker.check_model(model, full_check=full_check)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError) as error:
        return str(error)
    except (IndexError, RuntimeError, MemoryError) as error:  # from inside its inference
        return repr(error)
    return None


def _example(kind):
    if kind.HasField("optional_type"):
        return _example(kind.optional_type.elem_type)
    if kind.HasField("sequence_type"):
        return [_example(kind.sequence_type.elem_type)]
    shape = [d.dim_value if d.dim_value > 0 else 2 for d in kind.tensor_type.shape.dim]
    return np.ones(shape, helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type))


def runs(model):
    """Whether onnxruntime loads the model and runs it, on ones."""
    try:
        loaded = session(model)
        kinds = {info.name: info.type for info in model.graph.input}
        loaded.run(None, {each.name: _example(kinds[each.name]) for each in loaded.get_inputs()})
    except Exception:  # its errors have no common class
        return False
    return True


def _uncured(model, findings):
    """A finding that is marked fixable and outlasts a fix, or that `fix` and `check` differ on."""
    loaded = onnxfix.load(model)
    listed = loaded.fix(simplify=False).findings
    try:
        written = loaded.to_bytes()
    except onnxfix.LoadError:  # a data file is missing
        return [finding for finding in listed if finding.fixable]
    left = onnxfix.load(written).check()
    promised = {(f.code, f.message) for f in findings if f.fixable}
    return [f for f in {*listed, *left} if f.fixable or (f.code, f.message) in promised]


def _excuse(model, findings):
    """Why only full_check objects, if it is one of the differences that the docs state."""
    if re.search(r"dim_value: -", str(model.graph)):
        return "negative size"
    if any(finding.code == "shape-conflict" for finding in findings):
        return "noted in a subgraph"
    if any(node.domain.startswith("ai.onnx.") for node in model.graph.node):
        return "no shape rule"
    return "missed"


def judge(model):
    """What the checker says, whether we agree, and the evidence if we do not."""
    plain = objection(model, False)
    full = plain or objection(model, True)
    theirs = "refused" if plain else "refused by full_check" if full else "accepted"
    try:
        findings = onnxfix.load(model).check()
    except onnxfix.LoadError as error:
        return theirs, "false error" if not full and runs(model) else "agreed", str(error)
    errors = [str(finding) for finding in findings if finding.severity == "error"]
    warns = any(finding.severity == "warning" and finding.code in CODES for finding in findings)
    if full and not errors and not warns:
        return theirs, "missed" if plain else _excuse(model, findings), full
    if errors and not full and runs(model):
        return theirs, "false error", errors[0]
    if any(finding.fixable for finding in findings) and (left := _uncured(model, findings)):
        return theirs, "not cured", str(left[0])
    return theirs, "agreed", ""


def trial(seed, *pools):
    """Judge a mutant of a model from one of the pools, which hold (name, model) pairs."""
    rng = random.Random(seed)
    name, original = rng.choice(rng.choice(pools))
    model, change = mutate(original, rng)
    return (*judge(model), f"{name}: {change}")


def _apart(seeds, pools):
    """In a child process, since the checker and the runtime crash on some of these models."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        try:
            with open(writer, "wb") as pipe:
                for seed in seeds:
                    pickle.dump(trial(seed, *pools), pipe)
                    pipe.flush()
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        while pipe.peek(1):
            yield pickle.load(pipe)
    os.waitpid(child, 0)


def campaign(count, first, pools):
    tally, seed = Counter(), first
    while seed < first + count:
        batch = range(seed, min(seed + 1000, first + count))
        results = list(_apart(batch, pools))
        if len(results) < len(batch):
            results.append(("unknown", "crashed", "", ""))
        for theirs, ours, evidence, change in results:
            tally[theirs, ours] += 1
            if ours not in {"agreed", *EXCUSES}:
                print(
                    seed,
                    theirs,
                    ours,
                    change,
                    " ".join(evidence.split())[:300],
                    sep=" | ",
                    flush=True,
                )
            seed += 1
    for (theirs, ours), number in sorted(tally.items()):
        print(f"{number:7} {theirs}: {ours}")
    return tally


def small_node_cases():
    models = ((name, case.model) for name, case in sorted(node_cases().items()))
    return [(name, m) for name, m in models if m.ByteSize() < 4000 and not objection(m, True)]


if __name__ == "__main__":
    first_seed = int(sys.argv[2]) if sys.argv[2:] else 0
    starts = [list(all_models().items()), small_node_cases()]
    outcomes = campaign(int(sys.argv[1]), first_seed, starts)
    # What full_check's inference of single operators still finds alone is counted, and no failure.
    is_faulty = any(ours in ("false error", "not cured") for _, ours in outcomes)
    sys.exit(is_faulty or ("refused", "missed") in outcomes)
