"""What `check` says of onnxruntime, held against the installed one where the two overlap."""

import numpy as np
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from graphs import fix, parse, random_inputs, run
from target_support import obstacles, verdicts

INSTALLED = f"onnxruntime:{onnxruntime.__version__}"


def unary(op, dtype, opset, shape="[2, 3]", result=None, operands="x", **weights):
    text = f"({dtype}{shape} x) => ({result or dtype + shape} y) {{ y = {op}({operands}) }}"
    return parse(text, opset, **weights)


def resize(mode, shape, scales):
    result = f"float{[size * scale for size, scale in zip(shape, scales)]}"
    op, scales = f'Resize<mode="{mode}">', [float(scale) for scale in scales]
    return unary(op, "float", 13, str(shape), result, "x, , s", s=scales)


def pool(attributes, result, op="MaxPool"):
    op = f"{op}<kernel_shape=[2, 2], {attributes}>"
    return unary(op, "float", 12, "[1, 1, 6, 6]", f"float[1, 1, {result}]")


def one_hot(indices, depth, values):
    weights = {"d": np.asarray(3, depth), "v": np.asarray([0, 1], values)}
    return unary("OneHot", indices, 11, "[2]", f"{values}[2, 3]", "x, d, v", **weights)


def where(dtype):
    text = f"(bool[3] c, {dtype}[3] a, {dtype}[3] b) => ({dtype}[3] y) {{ y = Where(c, a, b) }}"
    return parse(text, 13)


# The model, the releases that fail on it, and those that do not.
CASES = {
    "no kernel for the type": (unary("Erf", "double", 13), "1.6 1.32", ""),
    "a later kernel": (unary("Cos", "double", 13), "1.6 1.28", "1.29 1.32"),
    "where on booleans": (where("bool"), "1.6 1.32", ""),
    "where on int8": (where("int8"), "1.30", "1.31"),
    "small integers": (unary("Add", "int16", 14, operands="x, x"), "1.8 1.20", "1.21"),
    "float16 by casts": (unary("Erf", "float16", 13), "", "1.6 1.32"),
    "float16 in an old operator": (
        unary("GlobalMaxPool", "float16", 13, "[1, 2, 1, 1]"),
        "",
        "1.6 1.32",
    ),
    "by its function": (unary("HardSwish", "float", 14), "", "1.8 1.32"),
    "before it has a function": (unary("Relu", "int64", 17), "1.12 1.32", ""),
    "once it has a function": (unary("Relu", "int64", 18), "1.16", "1.17 1.32"),
    "no kernel for the version": (unary("Identity", "float", 19), "1.15", "1.16"),
    "one hot": (one_hot("int64", "int64", "int64"), "", "1.6 1.32"),
    "one hot of int32": (one_hot("int32", "int64", "int64"), "1.6 1.32", ""),
    "linear in 1-D": (resize("linear", [4], [2]), "1.6 1.32", ""),
    "linear in space": (resize("linear", [1, 2, 4, 4], [1, 1, 2, 2]), "", "1.6 1.32"),
    "linear with channels last": (resize("linear", [1, 4, 4, 2], [1, 2, 2, 1]), "1.9 1.11", "1.12"),
    "linear across channels": (resize("linear", [1, 2, 4, 4], [1, 2, 2, 2]), "1.6 1.32", ""),
    "cubic in 3-D": (resize("cubic", [2, 3, 4], [1, 1, 2]), "1.6 1.32", ""),
    "pads as large as the kernel": (
        pool("pads=[2, 0, 0, 0], count_include_pad=1", "7, 5", "AveragePool"),
        "1.6 1.32",
        "",
    ),
    "small pads": (pool("pads=[1, 0, 0, 1]", "6, 6"), "", "1.6 1.32"),
    "same padding with dilations": (
        pool('dilations=[2, 2], auto_pad="SAME_UPPER"', "6, 6"),
        "1.6 1.32",
        "",
    ),
    "even lrn": (unary("LRN<size=2>", "float", 13, "[1, 4, 3, 3]"), "1.6 1.32", ""),
    "reflecting past the axis": (
        unary('Pad<mode="reflect">', "float", 13, "[2, 3]", "float[2, 6]", "x, p", p=[0, 0, 0, 3]),
        "1.25 1.32",
        "",
    ),
    "reflecting within it": (
        unary('Pad<mode="reflect">', "float", 13, "[2, 3]", "float[2, 5]", "x, p", p=[0, 0, 0, 2]),
        "",
        "1.6 1.32",
    ),
    "cubic with channels last": (resize("cubic", [1, 4, 4, 2], [1, 2, 2, 1]), "1.21", "1.22 1.32"),
    "wrapping twice": (
        unary('Pad<mode="wrap">', "float", 19, "[2, 3]", "float[2, 7]", "x, p", p=[0, 4, 0, 0]),
        "1.16 1.30",
        "1.31",
    ),
}


def is_right(model, reference):
    feeds = random_inputs(reference)
    try:
        [actual] = run(model, feeds)
    except Exception:  # onnxruntime's errors share no other base
        return False
    [expected] = ReferenceEvaluator(reference).run(None, feeds)
    return actual.shape == expected.shape and np.allclose(actual, expected, 2e-3, 1e-3)


@pytest.mark.parametrize("name", CASES)
def test_verdict_in_each_release(name):
    model, failing, working = CASES[name]
    releases = f"{failing} {working}".split()
    assert [r for r in releases if obstacles(model, f"onnxruntime:{r}")] == failing.split()


@pytest.mark.parametrize("name", CASES)
def test_the_installed_release_agrees(name):
    model = CASES[name][0]
    assert is_right(model, model) == (not obstacles(model, INSTALLED))


@pytest.mark.parametrize(
    "name",
    [
        *("where on booleans", "before it has a function", "one hot of int32", "linear in 1-D"),
        *("linear across channels", "cubic in 3-D", "pads as large as the kernel"),
        "same padding with dilations",
    ],
)
def test_the_installed_release_is_right_after_fix(name):
    model = CASES[name][0]
    fixed = fix(model, target=INSTALLED).model
    assert obstacles(fixed, INSTALLED) == []
    assert is_right(fixed, model)


@pytest.mark.parametrize(
    ("release", "opset", "ir_version"), [("1.6", 13, 7), ("1.12", 17, 8), ("1.17", 20, 9)]
)
def test_fix_goes_down_to_the_opset_and_ir_version_of_a_release(release, opset, ir_version):
    model, target = unary("Abs", "float", 23), f"onnxruntime:{release}"
    assert "opset" in verdicts(model, target)
    fixed = fix(model, target=target).model
    assert (fixed.opset_import[0].version, verdicts(fixed, target)) == (opset, [])
    assert fixed.ir_version <= ir_version


def test_fix_leaves_an_opset_that_has_no_kernel():
    model = unary("RandomUniformLike", "float", 22)
    assert verdicts(model, "onnxruntime:1.32") == ["refuses RandomUniformLike"]
    fixed = fix(model, target="onnxruntime:1.32").model
    assert fixed.opset_import[0].version == 21
    assert run(fixed, random_inputs(model))[0].shape == (2, 3)


def test_a_contrib_operator_has_its_first_release():
    text = """(float[1, 1, 3, 3] x, float[1, 2, 2, 2] g) => (float[1, 1, 2, 2] y) {
        y = com.microsoft.GridSample(x, g) }"""
    model = parse(text, 11, ["com.microsoft"])
    [finding] = obstacles(model, "onnxruntime:1.7")
    assert finding.message.endswith("it works from onnxruntime 1.9")
    assert obstacles(model, "onnxruntime:1.9") == []
