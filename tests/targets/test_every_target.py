"""ONNX's node tests keep their results, whichever target they are fixed for.

A seeded part of them runs by default, and all with ONNXFIX_EVERY_CASE=1.
"""

import os
import random
import sys
from pathlib import Path

import onnx
import pytest

from graphs import assert_close, fix, node_cases, run
from target_support import obstacles, without

sys.path.insert(0, str(Path(__file__).parents[1] / "lower"))
from conformance import prepared

TARGETS = """tensorrt:7.2 tensorrt:8.2 tensorrt rknn:1.4.0 rknn rknn@rv1106 rknn1:1.4.0 rknn1
    tvm:0.6 tvm:0.19 tvm onnxruntime:1.12 onnxruntime openvino opencv:4.5.4 opencv:4.14 opencv"""
SAMPLE = 60


def assert_adapts(name, target):
    """Return whether anything was cured."""
    model, feeds, expected = prepared(name)
    last = model.graph.node[-1]
    target = target or without(f"{last.domain or 'ai.onnx'}::{last.op_type}")
    before = [f for f in obstacles(model, target) if f.severity == "error"]
    fixed = fix(model, target=target)
    left = [f for f in fixed.report.findings if f.severity == "error"]
    assert all(f.code.startswith("target-") for f in left)
    if any(f.op for f in before) and all(f.fixable for f in before):
        assert [f for f in left if f.op] == []
    onnx.checker.check_model(fixed.model)
    case = node_cases()[name]
    # The tests' own atol of 1e-7 is less than float32's rounding of one sum.
    assert_close(run(fixed.model, feeds), expected, case.rtol, max(case.atol, 1e-5))
    assert fix(fixed.model, target=target).report.changes == []
    return bool(before) and not left


@pytest.mark.parametrize(
    "target", [*TARGETS.split(), pytest.param(None, id="without-its-operator")]
)
def test_results_stay(target):
    names = sorted(name for name in node_cases() if "_expanded" not in name)
    if not os.environ.get("ONNXFIX_EVERY_CASE"):
        names = random.Random(str(target)).sample(names, SAMPLE)
    cures, failures = 0, []
    for name in filter(prepared, names):
        try:
            cures += assert_adapts(name, target)
        except Exception as error:
            failures.append(f"{name}: {' '.join(str(error).split())[:200]}")
    assert not failures, "\n".join(failures)
    assert cures or target == "onnxruntime"  # It runs every test that is usable.
