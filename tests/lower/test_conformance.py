"""ONNX's node tests: each passes at the new opset or is refused."""

import re
from collections import Counter

import pytest

from conformance import judge, names_for, newest_opset
from old_runtime import OLD_PYTHON

FLOORS = {9: 0.92, 10: 0.92, 11: 0.92, 13: 0.95}


# onnxruntime 1.12.1 gets these wrong in the very operator that the test started with.
OLD_RUNTIME_FAULTS = re.compile(r"test_reduce_\w+_empty_set|test_reversesequence_batch")


def score(goal, upward=False, **options):
    """The share that passes, once it is asserted that the rest are refused or have no kernel."""
    verdicts = {name: judge(name, goal, **options) for name in names_for(goal, upward)}
    wrong = {name: why for name, (verdict, why) in verdicts.items() if verdict == "wrong"}
    if options.get("old"):
        wrong = {name: why for name, why in wrong.items() if not OLD_RUNTIME_FAULTS.match(name)}
    assert wrong == {}
    counts = Counter(verdict for verdict, _ in verdicts.values())
    return counts["pass"] / (len(verdicts) - counts["unusable"])


@pytest.mark.parametrize("goal", FLOORS)
def test_down(goal):
    assert score(goal) >= FLOORS[goal]


def test_down_without_simplifying():
    assert score(11, simplify=False) >= FLOORS[11]


def test_up():
    assert score(newest_opset(), upward=True) >= 0.99


@pytest.mark.skipif(not OLD_PYTHON, reason="`make test-old-runtime` runs it")
def test_down_in_an_old_runtime():
    assert score(11, old=True) >= FLOORS[11]
