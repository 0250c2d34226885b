import math

import numpy as np
import pytest

from formula_support import Case, normal


def gelu(x):
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def celu(alpha):
    return lambda x: np.maximum(x, 0) + np.minimum(0, alpha * np.expm1(x / alpha))


def in_double(formula):
    return lambda *xs: formula(*(x.astype(np.float64) for x in xs)).astype(xs[0].dtype)


ACTIVATIONS = [
    ("Gelu", 20, {}, gelu),
    ("Gelu", 20, {"approximate": "tanh"}, gelu_tanh),
    ("HardSwish", 22, {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("Mish", 22, {}, lambda x: x * np.tanh(np.logaddexp(0, x))),
    ("Swish", 24, {"alpha": 0.5}, lambda x: x / (1 + np.exp(-x / 2))),
    ("Celu", 28, {}, celu(1)),
    ("Celu", 28, {"alpha": 0.25}, celu(0.25)),
    ("Celu", 28, {"alpha": -2.0}, celu(-2)),
    ("SwiGLU", 28, {}, lambda x, y: x / (1 + np.exp(-x)) * y),
    ("GeGLU", 29, {}, lambda x, y: gelu(x) * y),
    ("GeGLU", 29, {"approximate": "tanh"}, lambda x, y: gelu_tanh(x) * y),
]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 2e-3)])
@pytest.mark.parametrize(("op", "opset", "attrs", "formula"), ACTIVATIONS)
def test_activation(op, opset, attrs, formula, dtype, tolerance):
    inputs = [normal(50, dtype=dtype) * 3, np.array([0, 60000, -15, np.nan, np.inf], dtype)]
    runs = [[x, np.full_like(x, 0.5)] if "GLU" in op else [x] for x in inputs]
    case = Case(op, opset, *runs, formula=in_double(formula), **attrs)
    case.check(9, 11, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("op", "opset", "attrs", "formula"), [ACTIVATIONS[i] for i in (2, 5, 6)])
def test_double_precision(op, opset, attrs, formula):
    case = Case(op, opset, [normal(50, dtype=np.float64) * 3], formula=formula, **attrs)
    case.check(rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize(("dtype", "rtol"), [("f2", 1e-3), ("f4", 1e-6), ("f8", 2e-15)])
@pytest.mark.parametrize(("op", "formula"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_accuracy_near_zero(op, formula, dtype, rtol):
    small = np.concatenate([np.logspace(-30, 1, 200), np.linspace(0, 1, 101), [np.inf, np.nan]])
    x = np.concatenate([small, -small]).astype(dtype)
    Case(op, 29, [x], formula=in_double(formula)).check(9, 13, rtol=rtol, atol=0)


def test_thresholded_relu():
    Case("ThresholdedRelu", 10, [normal(20)], [np.float32([0.5, -np.inf])], alpha=0.5).check(9)


def test_gelu_has_the_customary_form():
    fixed = Case("Gelu", 20, [normal(2, 3)]).check(17)
    assert fixed.ops == ["Div", "Erf", "Add", "Mul", "Mul"]


def test_unknown_approximation_is_refused():
    Case("Gelu", 20, [normal(2)], approximate="cubic").refuses("approximation")
