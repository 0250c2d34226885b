"""Element-wise operators, on the values where a naive translation goes wrong."""

import itertools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxfix
from export_support import BEFORE_TORCH_1_12, EXPORTERS, Apply, assert_matches, operators, run

FINITE = [0.0, 1.0, -1.0, 0.1, -0.1, 0.5, 2.0, -2.5, 7.0, 100.0, -100.0]
EDGES = [*FINITE, -0.0, 1e30, -1e-30, math.inf, -math.inf, math.nan]


def pairs(values, others=None):
    return tuple(map(torch.tensor, zip(*itertools.product(values, others or values))))


def divisions(x, y):
    modes = (torch.div(x, y, rounding_mode=mode) for mode in ("floor", "trunc"))
    by_numbers = (torch.div(x, n, rounding_mode="floor") for n in (3, -3, 2, -4))
    return *modes, *by_numbers, x // y, x % y, x % 4, x % -3, torch.fmod(x, y), torch.divide(x, y)


def test_division_of_floats(exports):
    exports(divisions, pairs(FINITE))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_division_of_integers(exports, dtype):
    large = torch.iinfo(dtype).max // 2 + 3
    operands = pairs([-7, -6, -1, 0, 5, 6, large, -large], [-3, -1, 2, 3])
    exports(divisions, [x.to(dtype) for x in operands])


@pytest.mark.parametrize("name", EXPORTERS)
def test_integer_division_is_pythons(name, path):
    model = Apply(lambda x, y: (torch.div(x, y, rounding_mode="floor"), x % y))
    onnxfix.export(model, (torch.tensor(5), torch.tensor(2)), path, **EXPORTERS[name])
    numbers = st.integers(-(2**62), 2**62)

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(numbers, numbers.filter(bool))
    def check(x, y):
        assert tuple(map(int, run(path, [torch.tensor(x), torch.tensor(y)]))) == divmod(x, y)

    check()


@pytest.mark.skipif((-torch.tensor(1)).floor_divide(2) == 0, reason="torch's // truncates")
def test_negated_floor_division_of_a_size(exports):
    exports(
        lambda x: F.pad(x, (0, -(-x.shape[0] // 4) * 4 - x.shape[0])) + (3 - x.shape[0]) // 2,
        [torch.randn(6)],
        [torch.randn(9)],
        [torch.randn(8)],
    )


def test_floor_division_of_a_size_stays_one_node(exports, path):
    exports(lambda x: x.new_ones(x.shape[0] // 2) * x[0], [torch.randn(6)], [torch.randn(9)])
    assert "Div" in operators(path)
    assert "Mod" not in operators(path)


def test_binary_functions_at_the_edges(exports):
    names = [
        "atan2",
        "hypot",
        "logaddexp",
        "logaddexp2",
        "xlogy",
        "fmax",
        "fmin",
        "heaviside",
        "isclose",
        "nextafter",
    ]
    functions = [*(getattr(torch, name) for name in names), torch.special.xlog1py]
    exports(lambda x, y: tuple(f(x, y) for f in functions), pairs(EDGES))


def test_unary_functions_at_the_edges(exports):
    names = "sinh cosh asinh atanh expm1 log1p exp2 trunc frac isposinf isneginf deg2rad"
    functions = [*(getattr(torch, name) for name in names.split())]
    if not BEFORE_TORCH_1_12:  # Its own kernel gives NaN for -inf.
        functions.append(F.logsigmoid)
    activations = [
        lambda x: F.softplus(x, beta=3, threshold=0.2),
        lambda x: F.threshold(x, 0.1, -9),
        lambda x: F.celu(x, 0.5),
        torch.special.entr,
    ]
    exports(lambda x: tuple(f(x) for f in functions + activations), [torch.tensor(EDGES)])


def test_functions_of_finite_numbers(exports):
    def model(x, y):
        signs = torch.copysign(x, y), torch.signbit(x), x.sgn(), torch.copysign(x, -2)
        powers = torch.ldexp(x, y / 8), torch.float_power(x.abs(), y / 8), *torch.frexp(x)
        return *signs, *powers, torch.sinc(x), torch.addcdiv(x, y, x.exp(), value=2)

    exports(model, pairs(FINITE))


def test_integers_become_floats(exports):
    exports(lambda x, y: (torch.atan2(x, y), x.log1p(), torch.xlogy(x, y)), pairs([0, 1, 5]))


def test_small_arguments_and_neighbours_keep_their_digits(exporter, path):
    model = Apply(lambda x, y: (x.log1p(), x.expm1(), torch.nextafter(x, y)))
    inputs = pairs([1e-12, -3e-9, 0.25, 0.0, 1.0], [-9.0, 9.0])
    onnxfix.export(model, inputs, path, **exporter)
    for got, want, rtol in zip(run(path, inputs), model(*inputs), (1e-5, 1e-5, 0)):
        np.testing.assert_allclose(got, want.numpy(), rtol=rtol)


def test_bitwise_operators(exports):
    def model(x, y):
        return x & y, x | 6, x ^ y, ~x, (x > 0) & (y > 0), ~(x > y)

    exports(model, pairs([-5, 0, 3, 255]))


def test_float64_is_not_taken_apart(exporter, path):
    with pytest.raises(onnxfix.ExportError, match="convert it to float32"):
        onnxfix.export(Apply(torch.frexp), (torch.ones(2, dtype=torch.float64),), path, **exporter)


@pytest.mark.skipif(BEFORE_TORCH_1_12, reason="this torch's own kernel reads the base")
def test_uninitialised_base_with_beta_zero_is_not_read(exporter, path):
    model = Apply(lambda base, x: torch.baddbmm(base, x, x, beta=0, alpha=0.5))
    inputs = torch.full((2, 3, 3), math.nan), torch.randn(2, 3, 3)
    onnxfix.export(Apply(lambda base, x: model(base, x) + base.isnan()), inputs, path, **exporter)
    assert_matches(path, lambda base, x: x @ x / 2 + 1, inputs)
