"""What `check` says of TensorRT in each release, and what `fix` makes of it."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from graphs import assert_close, fix, fix_and_compare, parse, run
from target_support import cured, declined, obstacles, target_file, verdicts
from tensorrt_cases import CASES, RELEASES


def boundaries(case):
    """The first and last release, and those on both sides of each change."""
    effects = [case.effects.get(release) for release in RELEASES]
    changes = [i for i in range(1, len(RELEASES)) if effects[i] != effects[i - 1]]
    chosen = {0, len(RELEASES) - 1, *changes, *(i - 1 for i in changes)}
    return [RELEASES[i] for i in sorted(chosen)]


def gravest_effect(case, release):
    found = verdicts(case.model, f"tensorrt:{release}")
    return next((e for e in ("refuses", "wrong-result") if f"{e} {case.op}" in found), None)


@pytest.mark.parametrize("name", CASES)
def test_effect_in_each_release(name):
    case = CASES[name]
    found = {release: gravest_effect(case, release) for release in boundaries(case)}
    assert found == {release: case.effects.get(release) for release in found}


@pytest.mark.parametrize(
    ("name", "release"),
    [
        (name, release)
        for name, case in CASES.items()
        for release in RELEASES
        if case.cured_from
        and release in case.effects
        and release in (*boundaries(case), case.cured_from)
        and RELEASES.index(release) >= RELEASES.index(case.cured_from)
    ],
)
def test_fix_cures(name, release):
    case, target = CASES[name], f"tensorrt:{release}"
    assert all(finding.fixable for finding in obstacles(case.model, target))
    fixed = fix(case.model, target=target).model
    onnx.checker.check_model(fixed)
    assert_close(run(fixed, case.feeds()), case.expected())
    assert obstacles(fixed, target) == []


@pytest.mark.parametrize("name", [n for n, c in CASES.items() if c.effects and not c.cured_from])
def test_fix_leaves_what_has_no_cure(name):
    case = CASES[name]
    declined(case.model, f"tensorrt:{max(case.effects, key=RELEASES.index)}", case.op)


@pytest.mark.parametrize(
    ("name", "release", "first"),
    [("grid sample", "8.2", "8.5"), ("einsum diagonal", "8.6", "10.12"), ("gelu", "9.3", "10.0")],
)
def test_a_finding_names_the_first_release_that_works(name, release, first):
    found = [f for f in obstacles(CASES[name].model, f"tensorrt:{release}") if f.op]
    assert [f.message.rpartition("; ")[2] for f in found] == [f"it works from tensorrt {first}"]


@pytest.mark.parametrize("name", ["grid sample linear", "grid sample cubic"])
def test_a_newer_mode_name_keeps_the_native_grid_sample(name):
    assert fix(CASES[name].model, target="tensorrt").ops == ["GridSample"]


def test_a_lower_opset_keeps_the_attribute_that_trilu_needs():
    model = parse("(float[n, 4] x) => (float[n, 4] y) { y = Trilu<upper=1>(x) }", 22)
    assert fix_and_compare(model, target="tensorrt:8.6").ops == ["Trilu"]


def test_a_function_is_inlined_before_9():
    text = """(float[n, 4] x) => (float[n, 4] y) { y = local.Twice(x) }
        <domain: "local", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }"""
    model = parse(text, 17, ["local"])
    assert verdicts(model, "tensorrt:9.0") == []
    assert cured(model, "tensorrt:8.6", "inline-function").ops == ["Add"]


def plugin_model(domain, name):
    call = f"{domain}.{name}" if domain else name
    text = f"(float[1, 8, 4] x, float[1, 8, 2] s) => (float[1, 5, 4] y) {{ y = {call}(x, s) }}"
    return parse(text, 11, [domain] if domain else [])


@pytest.mark.parametrize("domain", ["", "TRT", "trt.plugins"])
def test_nvidias_plugins_are_found_in_any_domain(domain):
    model = plugin_model(domain, "EfficientNMS_TRT")
    assert verdicts(model, "tensorrt:8.0") == verdicts(model, "tensorrt") == []
    assert len(verdicts(model, "tensorrt:7.2")) == 1


def test_another_plugin_must_be_declared():
    model = plugin_model("mine", "Decode")
    assert verdicts(model, "tensorrt") == ["refuses mine::Decode"]
    assert verdicts(model, target_file(base="tensorrt", plugins=["mine::Decode"])) == []


def largest_integer(model):
    return max(abs(int(n)) for t in model.graph.initializer for n in numpy_helper.to_array(t).flat)


@pytest.mark.parametrize(("start", "end", "step"), [(1, 2**63 - 1, 2), (-1, 1 - 2**63, -1)])
def test_slice_bounds_are_clamped_for_releases_without_int64(start, end, step):
    text = "(float[n, k] x) => (float[n, m] y) { y = Slice(x, a, b, axis, s) }"
    model = parse(text, 13, a=[start], b=[end], axis=[1], s=[step])
    assert verdicts(model, "tensorrt:8.6") == ["risk Slice"]
    fixed = fix_and_compare(model, sizes=[{"k": 1}, {"k": 6}], target="tensorrt:8.6").model
    assert largest_integer(fixed) <= 2**31
    assert verdicts(fixed, "tensorrt:8.6") == []
    assert verdicts(model, "tensorrt:9.0") == []


@pytest.mark.parametrize(
    ("body", "big", "is_harmed"),
    [
        ("y = Min(x, big)", 2**40, False),
        ("y = Min(x, big)", -(2**40), True),
        ("y = Max(x, big)", -(2**40), False),
        ("y = Clip(x, , big)", 2**40, False),
        ("y = Clip(x, big)", 2**40, True),
        ("b = Identity(big)  y = Mul(x, b)", 2**31, True),
        ("y = Mul(x, big)", 2**31 - 1, False),
    ],
)
def test_a_large_constant_is_harmless_only_as_a_bound(body, big, is_harmed):
    model = parse(f"(int64[n] x) => (int64[n] y) {{ {body} }}", 13, big=big)
    assert len(verdicts(model, "tensorrt:8.6")) == is_harmed


WIDE = np.array([-70000, -32769, -300, -1, 0, 127, 128, 255, 256, 32768, 65535, 70000])


@pytest.mark.parametrize("narrow", [2, 4, 5])  # uint8, uint16, int16
@pytest.mark.parametrize("source", ["int32", "int64"])
def test_a_cast_through_a_missing_type_still_wraps_around(narrow, source):
    text = f"({source}[12] x) => (float[12] y) {{ b = Cast<to={narrow}>(x)  y = Cast<to=1>(b) }}"
    cured(parse(text, 13), "tensorrt", "skip-narrow-type", feeds={"x": WIDE.astype(source)})


def test_a_cast_through_bytes_still_truncates():
    text = "(float[3] x) => (float[3] y) { b = Cast<to=2>(x)  y = Cast<to=1>(b) }"
    feeds = {"x": np.float32([0.9, 17.5, 255.2])}
    cured(parse(text, 13), "tensorrt:8.2", "skip-narrow-type", feeds=feeds)


def test_an_integer_becomes_an_output_of_bytes_through_float():
    model = parse("(int64[12] x) => (uint8[12] y) { y = Cast<to=2>(x) }", 13)
    cured(model, "tensorrt", "wrap-through-float", feeds={"x": WIDE})


def test_a_cast_stays_if_no_arithmetic_can_wrap_its_input():
    text = "(int8[3] x) => (float[3] y) { b = Cast<to=4>(x)  y = Cast<to=1>(b) }"
    declined(parse(text, 13), "tensorrt", "Cast")


@pytest.mark.parametrize(
    "text",
    [
        "(float[3] x) => (int16[3] y) { y = Cast<to=5>(x) }",
        "(int16[3] x) => (float[3] y) { y = Cast<to=1>(x) }",
    ],
)
def test_a_missing_type_stays_in_the_interface(text):
    declined(parse(text, 13), "tensorrt", "Cast")
