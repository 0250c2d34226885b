"""The spelling and the opset that a target chooses for GridSample."""

import pytest

from graphs import all_nodes, assert_close, fix, fix_and_compare, parse, random_inputs, run
from target_support import obstacles, target_file


def warp(opset=16, attributes=""):
    inputs = "(float[n, 2, h, w] x, float[n, 3, 4, 2] grid) => (float[n, 2, 3, 4] y)"
    return parse(f"{inputs} {{ y = GridSample {attributes} (x, grid) }}", opset)


def spellings(fixed):
    return [(n.domain, n.op_type) for n in all_nodes(fixed.model.graph) if "rid" in n.op_type]


def test_without_the_operator_it_is_decomposed():
    fixed = fix_and_compare(warp(), target=target_file(unsupported=["GridSample"]))
    assert spellings(fixed) == []


def test_an_old_opset_does_not_bring_a_contrib_operator():
    assert spellings(fix(warp(), opset=11)) == [("com.microsoft", "GridSample")]
    assert spellings(fix_and_compare(warp(), target=target_file(opsets=11))) == []


@pytest.mark.parametrize("domain", ["mmdeploy", "mmcv"])
def test_a_declared_plugin_is_preferred_to_a_decomposition(domain):
    target = target_file(opsets=11, plugins=[f"{domain}::grid_sampler"])
    fixed = fix(warp(), target=target)
    assert spellings(fixed) == [(domain, "grid_sampler")]
    assert obstacles(fixed.model, target) == []
    feeds = random_inputs(warp())
    assert_close(run(fix(fixed.model, opset=16).model, feeds), run(warp(), feeds))


def test_the_users_spelling_stands():
    fixed = fix(warp(), target=target_file(opsets=11), grid_sample="mmdeploy")
    assert (spellings(fixed), fixed.report.findings) == ([("mmdeploy", "grid_sampler")], [])
    fixed = fix(warp(), target=target_file(opsets=11), grid_sample="com.microsoft")
    assert spellings(fixed) == [("com.microsoft", "GridSample")]
    assert [f.code for f in fixed.report.findings] == ["target-refuses"]


def test_a_contrib_operator_raises_the_opset_to_become_standard():
    old = fix(warp(), opset=11).model
    fixed = fix_and_compare(old, target=target_file(opsets=[9, 17]))
    assert (spellings(fixed), fixed.model.opset_import[0].version) == ([("", "GridSample")], 16)
    assert spellings(fix_and_compare(old, target=target_file(opsets=[9, 17]), opset=11)) == []
