"""An ignored code is neither listed nor cured, and the others are not affected."""

import pytest

import onnxfix
from graphs import parse


def ignoring(model, *codes):
    loaded = onnxfix.load(model)
    loaded._ignored = codes
    return loaded


def test_the_codes_of_a_target_are_ignored_one_by_one():
    text = """(float[2, 3] x) => (float[2, 3] y, bool[2, 3] mask, float[2, 3] z) {
        y, mask = Dropout(x) z = Bernoulli(x) }"""
    model = parse(text)
    codes = {finding.code for finding in ignoring(model).check("rknn")}
    assert {"target-refuses", "target-wrong-result"} <= codes
    for code in codes:
        assert {finding.code for finding in ignoring(model, code).check("rknn")} == codes - {code}


@pytest.mark.parametrize("codes", [(), ("resize-without-shape",)])
def test_an_ignored_resize_is_not_pinned(codes):
    text = '(float[1, 1, 2, 2] x) => (float[1, 1, 4, 4] y) { y = Resize(x, "", scales) }'
    report = ignoring(parse(text, scales=[1.0, 1, 2, 2]), *codes).fix(simplify=False)
    assert ("pin-resize" in [change.name for change in report.changes]) == (not codes)
    assert report.findings == []


def test_a_mistyped_code_is_refused():
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    with pytest.raises(onnxfix.OptionError, match="no finding has the code 'local-paths'"):
        ignoring(model, "local-paths").fix()
