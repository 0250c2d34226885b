"""Linear algebra: each family in one model, on matrices that need pivoting, at two batch sizes."""

import functools

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from torch import linalg

import onnxfix
from export_support import (
    BEFORE_TORCH_1_12,
    TORCHSCRIPT,
    Apply,
    assert_exports,
    assert_matches,
    needs_dynamo,
    operators,
    run,
)

INF = float("inf")


def needs(*names):
    missing = [name for name in names if not hasattr(linalg, name)]
    return pytest.mark.skipif(bool(missing), reason=f"this torch lacks linalg.{missing}")


def matrices(count, side):
    a = (0.5 * torch.randn(count, side, side) + 3 * torch.eye(side)).flip(1)
    a[:, 0, 0] = 0
    return a


def flat(*results):
    return tuple(x for r in results for x in ((r,) if isinstance(r, torch.Tensor) else r))


def swapped(a):
    return a.transpose(-1, -2)


@pytest.fixture
def traces(path):
    """For what torch.export cannot follow, or fixes the sizes of, and for variants of the rest."""
    return functools.partial(assert_exports, path=path, **TORCHSCRIPT)


def exported(function, example, path, **options):
    options = {"opset_version": 11, "validate": "off", **TORCHSCRIPT, **options}
    onnxfix.export(Apply(function), tuple(example), path, **options)


def test_inverse_solve_and_determinant(exports):
    def model(a, b, v):
        return flat(
            torch.inverse(a),
            linalg.inv_ex(a),
            linalg.solve(a, b),
            linalg.solve(a, v),
            linalg.solve(a[0], b),
            linalg.inv(a[:, 1:2, 1:2]),
            linalg.det(a),
            linalg.slogdet(a),
            torch.logdet(a * b[:, :1, :1]),
            linalg.matrix_power(a, -2),
            linalg.det(a.double()),
        )

    def inputs(n):
        return matrices(n, 3), torch.randn(n, 3, 2), torch.randn(3)

    exports(model, inputs(2), inputs(5), inputs(1))


@needs("solve_ex", "lu_solve")
def test_solve_from_the_right_and_for_a_batch_of_vectors(traces):
    def model(a, b):
        packed, swaps = linalg.lu_factor(a)
        return flat(
            linalg.solve_ex(a, b, left=False),
            linalg.solve(a, b[:, 0]),
            linalg.lu_solve(packed, swaps, b, left=False),
            linalg.lu_solve(packed, swaps, b, left=False, adjoint=True),
            linalg.lu_solve(packed, swaps, swapped(b), adjoint=True),
        )

    traces(model, *[(matrices(n, 3), torch.randn(n, 2, 3)) for n in (4, 5)])


def test_singular_matrices_are_reported_as_torch_reports_them(path):
    def model(a):
        return flat(linalg.inv_ex(a)[1], linalg.slogdet(a), linalg.cholesky_ex(a)[1])

    a = torch.tensor([[[1.0, 2], [2, 4]], [[0, 0], [0, 1]], [[2, 1], [1, 2]], [[0, 1], [1, 0]]])
    assert_exports(model, [a], path=path, **TORCHSCRIPT)


def test_an_empty_batch(path):
    def model(a):
        return flat(linalg.inv(a), linalg.slogdet(a))

    assert_exports(model, [matrices(2, 3)], [matrices(0, 3)], path=path, **TORCHSCRIPT)


def test_a_homography_whose_size_the_exporter_has_lost(exports, path):
    def model(source, target):
        points = F.pad(source, (0, 1), value=1.0)
        zeros = torch.zeros_like(points)
        linear = torch.cat([points, zeros, zeros, points], 2).reshape(source.shape[0], -1, 6)
        projective = -target[..., None] * source[:, :, None]
        a = torch.cat([linear, projective.reshape(source.shape[0], -1, 2)], 2)
        return linalg.solve(a.double(), target.reshape(-1, 8, 1).double()).float()

    corners = torch.tensor([[0.0, 0], [640, 0], [640, 480], [0, 480]])
    exports(model, *[tuple(corners + 20 * torch.randn(2, n, 4, 2)) for n in (2, 3)])
    assert not {"Loop", "If"} & set(operators(path))


@pytest.mark.parametrize("side", [2, 6])
def test_a_size_taken_from_the_example_is_checked_as_the_model_runs(path, side):
    axes = {"a": {1: "n", 2: "n"}}
    a = matrices(2, 3)
    exported(lambda a: linalg.inv(-a), [a], path, input_names=["a"], dynamic_axes=axes)
    np.testing.assert_allclose(run(path, [a])[0], linalg.inv(-a), atol=1e-5)
    with pytest.raises(Exception, match="out of data bounds"):
        run(path, [matrices(2, side)])


@needs_dynamo
def test_a_dynamic_matrix_size_is_declined(path):
    options = {"input_names": ["a"], "dynamic_axes": {"a": {1: "n", 2: "n"}}, "dynamo": True}
    with pytest.raises(onnxfix.ExportError, match="size of the matrix is dynamic"):
        exported(linalg.inv, [matrices(2, 3)], path, **options)


@pytest.mark.parametrize(
    ("function", "side", "cause"),
    [
        (linalg.inv, 257, "unrolled for 1 to 256"),
        (linalg.svdvals, 65, "unrolled for 1 to 64"),
        (lambda a: linalg.svd(a)[0], 2, "unique only up to sign"),
        (lambda a: linalg.eigh(a)[1], 2, "unique only up to sign"),
    ],
)
def test_what_has_no_exact_form_is_declined(path, function, side, cause):
    with pytest.raises(onnxfix.ExportError, match=cause):
        exported(function, [torch.eye(side)], path)


def test_what_needs_no_steps_takes_any_size(traces):
    def model(a):
        return flat(
            linalg.slogdet(a),
            torch.matrix_exp(a),
            torch.matrix_exp(20 * (a - swapped(a)).double()),
            linalg.matrix_power(a, 0),
            linalg.matrix_power(a, 5),
        )

    traces(model, [matrices(2, 3) / 2], [matrices(3, 5) / 2])


@pytest.mark.parametrize(
    ("function", "beyond"),
    [(linalg.slogdet, 1 + 1e-2 * torch.eye(40)), (torch.matrix_exp, -1e12 * torch.eye(2))],
)
def test_what_is_out_of_range_fails_as_the_model_runs(path, function, beyond):
    exported(function, [torch.eye(3)], path, input_names=["a"], dynamic_axes={"a": [0, 1]})
    run(path, [torch.eye(len(beyond))])
    with pytest.raises(Exception, match="out of data bounds"):
        run(path, [beyond])


@needs("lu", "solve_triangular")
def test_lu_and_triangular_systems(traces):
    def model(a, b):
        heavy = a + 8 * torch.eye(3)
        return flat(
            linalg.lu(b),
            linalg.lu_factor_ex(swapped(b)),
            torch.lu_solve(b, *torch.lu(a)),
            linalg.solve_triangular(heavy, b, upper=True),
            linalg.solve_triangular(a, swapped(b), upper=True, left=False, unitriangular=True),
            torch.triangular_solve(b, heavy[0], upper=False, transpose=True),
            linalg.tensorinv(a[0].reshape(3, 1, 3), 2),
            linalg.tensorsolve(a[0].reshape(3, 1, 3), b[0, :, :1].t(), dims=(0,)),
        )

    traces(model, *[(matrices(n, 3), torch.randn(n, 3, 2)) for n in (2, 4)])


def test_cholesky(traces):
    def model(a, b):
        positive = a @ swapped(a)
        factor = linalg.cholesky(positive)
        return flat(
            factor,
            linalg.cholesky_ex(positive, upper=True),
            torch.cholesky_solve(b, factor),
            torch.cholesky_inverse(swapped(factor)[0], upper=True),
        )

    traces(model, *[(matrices(n, 3), torch.randn(n, 3, 2)) for n in (2, 4)])


@needs("ldl_factor")
def test_ldl_with_blocks_of_one_and_two(traces):
    def model(a, b):
        packed, pivots, info = linalg.ldl_factor_ex(a)
        return packed, pivots, info, linalg.ldl_solve(packed, pivots, b)

    many = torch.randn(40, 4, 4).double(), torch.randn(40, 4, 2).double()
    assert {-1, 1} <= set(model(*many)[1].sign().flatten().tolist())
    traces(model, [x[:2] for x in many], many)


def test_qr_has_lapack_s_signs(traces):
    def model(a, other):
        packed, taus = torch.geqrf(a)
        return flat(
            linalg.qr(a),
            linalg.qr(a, "complete"),
            linalg.qr(swapped(a), "r")[1],
            linalg.householder_product(packed, taus),
            torch.ormqr(packed, taus, other, left=False),
            torch.ormqr(packed, taus, other, transpose=True),
        )

    special = torch.tensor([[[-2.0, 1], [0, 3], [0, 0]], [[0, 0], [0, 1], [0, 1]], [[0, 1]] * 3])
    traces(model, [torch.randn(2, 3, 2), matrices(2, 3)], [special, matrices(3, 3)])


def test_singular_values_and_their_uses(exports):
    def model(a):
        gram = swapped(a) @ a - 2
        return flat(
            linalg.svdvals(a),
            linalg.svd(swapped(a))[1],
            linalg.eigvalsh(gram.triu(), "U"),
            linalg.eigh(gram)[0],
            # The earlier default, 1e-15, inverts the rounding errors of float32.
            linalg.pinv(a, 1e-6) if BEFORE_TORCH_1_12 else linalg.pinv(a),
            linalg.matrix_rank(a),
        )

    deficient = torch.randn(4, 5, 1) * torch.tensor([1.0, 2])
    deficient[0] = 0
    shapes = [(3, 5), (2, 7), (2, 1)]
    inputs = [[torch.randn(*shape, 2)] for shape in shapes]
    exports(model, *inputs, [deficient])


def test_least_squares_has_residuals_only_at_full_rank(path):
    a, b = torch.randn(4, 2), torch.randn(4, 3)
    assert_exports(
        lambda a, b: flat(linalg.lstsq(a, b, driver="gelsd"), linalg.lstsq(a, b, 1e-5)),
        [a, b],
        [a[:, :1] * torch.tensor([1.0, 2]), b],
        path=path,
        **TORCHSCRIPT,
    )


def test_any_small_matrix(path):
    def model(a):
        return linalg.svdvals(a), linalg.eigvalsh(a), linalg.inv_ex(a)[0]

    exported(model, [matrices(1, 4)[0]], path)
    session = onnxruntime.InferenceSession(str(path))

    @settings(derandomize=True, max_examples=100, deadline=None, database=None)
    @given(arrays(np.int64, (4, 4), elements=st.integers(-3, 3)), st.sampled_from([1e-20, 1, 1e20]))
    def check(entries, scale):
        a = (entries * scale).astype(np.float32)
        values, eigenvalues, inverse = session.run(None, {session.get_inputs()[0].name: a})
        np.testing.assert_allclose(values / scale, np.linalg.svd(entries)[1], atol=2e-5)
        np.testing.assert_allclose(eigenvalues / scale, np.linalg.eigvalsh(entries), atol=2e-5)
        if abs(np.linalg.det(entries)) > 0.5:
            np.testing.assert_allclose(inverse * scale @ entries, np.eye(4), atol=1e-3)

    check()


def test_norms_of_singular_values_and_condition_numbers(traces):
    def model(a):
        nuclear = linalg.matrix_norm(a, "nuc"), torch.norm(a[0], "nuc")
        return flat(
            nuclear, linalg.norm(a, -2, (2, 1), keepdim=True), linalg.cond(a), linalg.cond(a, 1)
        )

    traces(model, [matrices(3, 2)], [matrices(4, 2)])


def test_norms(traces):
    def model(x):
        return flat(
            [linalg.vector_norm(x, p, dim=-1) for p in (0, 1, 2, 3.5, -1, INF, -INF)],
            [linalg.matrix_norm(x, p, (2, 0), keepdim=True) for p in ("fro", 1, -1, INF, -INF)],
            linalg.norm(x),
            linalg.norm(x[0], 1),
            linalg.vector_norm(x, keepdim=True, dtype=torch.float64),
            linalg.vector_norm(x[0, 0, 0]),
            x.norm(3, (0, 1)),
            torch.norm(x, dim=(1, 2)),
            torch.dist(x, x[0], 1),
            linalg.vector_norm(x.half(), dim=1) > 1.5,
        )

    odd = torch.randn(3, 2, 5)
    odd[0, 0, 1], odd[1, 1, 2], odd[2, 0] = float("nan"), INF, 0
    traces(model, [torch.randn(2, 3, 4)], [torch.randn(4, 2, 3)], [odd])


@pytest.mark.parametrize("features", [(6, 6), (3, 18)])
def test_distances(traces, features):
    def model(x, y):
        pairs = [torch.cdist(x, y, p) for p in (2, 1, INF)]
        return flat(pairs, torch.cdist(x, y[0], 0), F.pdist(y[0], 3))

    def inputs(count, other, width):
        return torch.randn(2, count, width), torch.randn(1, other, width)

    first, second = features
    same = torch.randn(1, 4, first)
    traces(model, inputs(4, 5, first), inputs(30, 2, second), (same.repeat(2, 1, 1), same))


@needs("vander", "cross")
def test_products_and_covariances(traces):
    def model(x, y, weights):
        return flat(
            linalg.cross(x, y[:1]),
            torch.cross(x.t(), y.t(), dim=0),
            linalg.multi_dot([weights, x, y.t(), y]),
            linalg.vander(x, N=4),
            torch.vander((weights * 9).long()),
            torch.cov(x.t()),
            torch.cov(weights, correction=0),
            torch.corrcoef(y.t()),
        )

    traces(model, *[(torch.randn(n, 3), torch.randn(n, 3), torch.rand(n)) for n in (4, 6)])


def test_float64_factorisations(traces):
    def model(a):
        factor = linalg.cholesky(a + 9 * torch.eye(2))
        return flat(linalg.qr(a), linalg.pinv(a), torch.cholesky_inverse(factor[0]))

    traces(model, [matrices(2, 2).double()], [matrices(3, 2).double()])


def _norm_in_a_loop(x):
    for _ in range(x.size(0)):
        x = torch.cat([x, x]).squeeze()
    return torch.norm(x, p=2, dim=[1]), torch.det(x[:3])


def test_a_script_that_loses_its_ranks(path):
    script, x = torch.jit.script(_norm_in_a_loop), torch.randn(2, 3)
    onnxfix.export(script, (x,), path, opset_version=13, validate="off", **TORCHSCRIPT)
    assert_matches(path, script, [x])


def test_weighted_covariance(path):
    def model(x, counts, weights):
        return torch.cov(x, fweights=counts, aweights=weights), torch.cov(x, fweights=counts)

    inputs = [(torch.randn(2, n), torch.randint(1, 4, (n,)), torch.rand(n)) for n in (4, 6)]
    assert_exports(model, *inputs, path=path, **TORCHSCRIPT)
