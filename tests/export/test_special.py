"""Special functions over their whole domains, against torch's float64 results."""

import math

import numpy as np
import pytest
import torch
from torch import special

import onnxfix
from export_support import BEFORE_TORCH_1_12, TORCHSCRIPT, Apply, run

_MAGNITUDES = [*np.logspace(-30, 30, 61), *np.arange(0, 12, 1 / 64), *range(12, 80, 3)]
_EDGES = [1 - 2**-24, 1 - 2**-12, math.inf, math.nan]
EVERYWHERE = torch.tensor([sign * x for x in (*_MAGNITUDES, *_EDGES) for sign in (1, -1)]).float()
# Farther out, rounding the argument alone moves a wave by more than the tolerance.
MODERATE = EVERYWHERE[~(EVERYWHERE.abs() > 12) | EVERYWHERE.isinf()]

ERROR = ["erfc", "erfcx", "erfinv", "ndtr", "ndtri", "log_ndtr"]
GROWING = ["i0", "i1", "i0e", "i1e"] + [
    f"{scaled}modified_bessel_k{order}" for scaled in ("", "scaled_") for order in (0, 1)
]
WAVES = ["bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "spherical_bessel_j0", "airy_ai"]
POLYNOMIALS = [name for name in dir(special) if "_polynomial_" in name]


def available(names):
    functions = [getattr(special, name) for name in names if hasattr(special, name)]
    if not functions:
        pytest.skip("this torch has none of these functions")
    return functions


def assert_accurate(functions, inputs, path, options, rtol, atol):
    model = Apply(lambda *xs: tuple(function(*xs) for function in functions))
    options = {**options, "opset_version": 11, "validate": "off"}
    onnxfix.export(model, tuple(torch.ones_like(x) for x in inputs), path, **options)
    for function, got in zip(functions, run(path, inputs)):
        want = function(*(x.double() for x in inputs)).to(inputs[0].dtype).numpy()
        assert got.dtype == want.dtype
        np.testing.assert_allclose(got, want, rtol, atol, err_msg=str(function))


def test_tails_keep_their_digits(path):
    functions = available([name for name in ERROR if name != "ndtr"] + GROWING)
    # Releases disagree on the scaled Bessel functions of infinity.
    x = EVERYWHERE[~EVERYWHERE.isinf()] if BEFORE_TORCH_1_12 else EVERYWHERE
    assert_accurate(functions, [x], path, TORCHSCRIPT, 1e-5, 1e-37)


def test_gamma_and_its_derivatives(exporter, path):
    functions = [torch.lgamma, torch.digamma, special.ndtr, lambda x: torch.polygamma(0, x)]
    functions += [lambda x: torch.polygamma(3, torch.where(x < -80, -x, x))]
    functions += [lambda x: torch.mvlgamma(torch.where(x > 1.5, x, x.new_ones(()) * 2), 3)]
    assert_accurate(functions, [EVERYWHERE], path, exporter, 1e-5, 2e-6)


def test_trigamma_and_waves(path):
    functions = [getattr(special, name) for name in WAVES if hasattr(special, name)]
    functions.append(lambda x: torch.polygamma(1, x / 16 - 0.125 * (x < 0)))
    assert_accurate(functions, [MODERATE], path, TORCHSCRIPT, 1e-5, 5e-6)


def test_float64_is_as_precise(path):
    functions = [*available(ERROR[:5] + GROWING), torch.lgamma]
    # Right beside a negative pole, torch's own digamma is less precise than this.
    functions.append(lambda x: torch.digamma(torch.where(x < 0, x - 0.5, x)))
    assert_accurate(functions, [EVERYWHERE.double()], path, TORCHSCRIPT, 1e-11, 1e-14)


def test_functions_of_two_arguments(exporter, path):
    values = [*np.logspace(-4, 3, 22), 0, 2, 4, 1010, -1, -2.25, math.inf]
    grid = torch.tensor(values).float()
    functions = [torch.igamma, torch.igammac, special.zeta]
    assert_accurate(functions, [grid[:, None], grid], path, exporter, 1e-4, 1e-30)


def test_other_types_and_aliases(exports):
    def model(whole, x):
        return (
            torch.lgamma(whole),
            torch.erfc(whole > 2),
            special.zeta(whole + 1, 2),
            special.zeta(3, x),
            special.psi(x[0]),
            special.gammainc(x, x[0]),
            x.polygamma(1),
            special.multigammaln(x + 1, 2),
        )

    exports(model, *[(torch.randint(1, 9, (n,)), torch.rand(n) + 0.1) for n in (3, 5)])


def test_polynomials_of_a_constant_degree(path):
    functions = [lambda x, f=f: f(x, 5) for f in available(POLYNOMIALS)]
    functions += [lambda x, n=n: special.legendre_polynomial_p(x, n) for n in (-1, 0, 1)]
    assert_accurate(functions, [torch.linspace(-2, 2, 33)], path, TORCHSCRIPT, 1e-5, 1e-5)


def test_a_degree_in_a_tensor_has_a_bound(path):
    functions = available(["chebyshev_polynomial_u"])
    x, n = torch.linspace(-1.25, 1.25, 11), torch.tensor([[-1], [-0.5], [1], [2.75], [9], [64]])
    assert_accurate(functions, [x, n], path, TORCHSCRIPT, 1e-4, 1e-4)
    with pytest.raises(Exception, match="out of data bounds"):
        run(path, [x, n + 1])


def test_a_constant_degree_has_a_bound(path):
    (legendre,) = available(["legendre_polynomial_p"])
    with pytest.raises(onnxfix.ExportError, match="at most 512"):
        onnxfix.export(Apply(lambda x: legendre(x, 513)), (torch.rand(2),), path, **TORCHSCRIPT)
