"""Scatters, searches, scans, order statistics and layout."""

from __future__ import annotations

import pytest

from export_support import TORCHSCRIPT, Apply, assert_exports, operators
from indexing_cases import FAMILIES

CONTROL_FLOW = {"If", "Loop", "SplitToSequence", "SequenceAt", "SequenceConstruct"}


@pytest.mark.parametrize("name", FAMILIES)
def test_family_with_dynamic_sizes(name, exports, path):
    family = FAMILIES[name]
    exports(Apply(family), family.inputs(6), family.inputs(9))
    assert not CONTROL_FLOW & set(operators(path))


@pytest.mark.parametrize("name", FAMILIES)
def test_family_with_static_sizes(name, path):
    family = FAMILIES[name]
    inputs = [family.inputs(6) for _ in range(3)]
    assert_exports(Apply(family), *inputs, path=path, opset_version=13, **TORCHSCRIPT)
    assert not CONTROL_FLOW & set(operators(path))
