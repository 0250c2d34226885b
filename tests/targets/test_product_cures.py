"""Einsum, Gemm and MatMul."""

import pytest

from layer_support import layer
from target_support import cured, declined, limit, only, refusing, without


def einsum(equation, rank, *shapes):
    return layer("Einsum", *shapes, rank=rank, equation=equation)


def refusing_equation(equation):
    return refusing("Einsum", f"equation == '{equation}'")


@pytest.mark.parametrize(
    ("equation", "rank", "shapes", "plain"),
    [
        ("...ij,...jk->...ik", 4, ["n, 2, 3, 4", "n, 2, 4, 5"], "abij,abjk->abik"),
        ("...ij,...jk->...ik", 4, ["n, 2, 3, 4", "1, 2, 4, 5"], "abij,bjk->abik"),
        ("bA, aA", 2, ["n, 3", "4, 3"], "bc,ac->ab"),
        ("ba", 2, ["n, 3"], "ba->ab"),
    ],
)
def test_an_equation_is_spelled_out(equation, rank, shapes, plain):
    fixed = cured(einsum(equation, rank, *shapes), refusing_equation(equation), "spell-out-einsum")
    assert fixed.model.graph.node[-1].attribute[0].s.decode() == plain


def test_an_ellipsis_that_may_broadcast_becomes_a_matmul():
    equation = "...ij,...jk->...ik"
    model, sizes = einsum(equation, 3, "n, 3, 4", "m, 4, 5"), [{"n": 1, "m": 3}, {"n": 2, "m": 2}]
    assert cured(model, refusing_equation(equation), "decompose", sizes=sizes).ops == ["MatMul"]


def test_diagonals_and_many_operands_are_decomposed():
    cured(einsum("ii,ij,jk->k", 1, "3, 3", "3, n", "n, 2"), without("Einsum"), "decompose")


GEMMS = [
    layer("Gemm", "4, n", (4, 5), (1, 5), transA=1, alpha=0.5, beta=2.0),
    layer("Gemm", "n, 4", "5, 4", "n, 1", transB=1, alpha=3.0, opset=9),
    layer("Gemm", "n, 4", (4, 5), (), opset=7),
    layer("Gemm", "n, 4", (4, 5), (5,), beta=0.0),
    layer("Gemm", "n, 4", (4, 5), opset=11),
]


@pytest.mark.parametrize("model", GEMMS)
def test_gemm_becomes_a_fully_connected_layer(model):
    odd = "transA == 1 or transB == 0 or alpha != 1 or beta != 1 or not present(in2)"
    target = without("MatMul", limit("Gemm", odd), limit("Gemm", "shape(in2) != [5]"))
    cured(model, target, "plain-gemm")


@pytest.mark.parametrize("model", GEMMS)
def test_gemm_becomes_matmul(model):
    cured(model, without("Gemm"), "gemm-to-matmul")


def test_integers_are_not_scaled_by_a_fraction():
    declined(layer("Gemm", "2, 4", "4, 5", dtype="int32", alpha=0.5), without("Gemm"), "Gemm")


UNLIKE = "shape(in0)[-3] != shape(in1)[-3]"


@pytest.mark.parametrize(
    ("left", "right", "rank", "when", "change"),
    [
        ("4", "4", 0, "rank(ins) == 1", "matmul-raise-rank"),
        ("4", "n, 4, 5", 2, "rank(ins) == 1", "matmul-raise-rank"),
        ("n, 3, 4", "4", 2, "rank(in0) != rank(in1)", "matmul-raise-rank"),
        ("n, 4", "4, 5", 2, "rank(ins) != 4", "matmul-raise-rank"),
        ("n, m, 3, 4", (4, 5), 4, "rank(ins) > 2", "matmul-flatten-batches"),
        ("2, 3, 4", "1, 4, 5", 3, UNLIKE, "matmul-match-batches"),
        ("n, 1, 2, 3, 4", "m, 1, 4, 5", 5, "rank(ins) > 3", "matmul-match-batches"),
    ],
)
def test_matmul_changes_rank(left, right, rank, when, change):
    model = layer("MatMul", left, right, rank=rank)
    cured(model, refusing("MatMul", when), change, sizes=[{}, {"n": 1, "m": 1}])


@pytest.mark.parametrize(("op", "change"), [("Gemm", "matmul-to-gemm"), ("Conv", "matmul-to-conv")])
@pytest.mark.parametrize(("left", "opset"), [("n, 4", 9), ("n, 3, 4", 17), ("4", 13)])
def test_matmul_with_one_matrix_is_a_layer(op, change, left, opset):
    target = without("MatMul ReduceSum" + " Gemm" * (op == "Conv"))
    fixed = cured(layer("MatMul", left, (4, 5), opset=opset), target, change)
    assert op in fixed.ops


def test_matmul_is_a_sum_for_integers_and_vectors():
    target = only("Mul ReduceSum Unsqueeze Squeeze Reshape Gemm Conv")
    cured(layer("MatMul", "n, 3, 4", "4, 5", dtype="int32"), target, "matmul-to-sum")
    cured(layer("MatMul", "n, 1, 4", "n, 4, 5"), target, "matmul-to-sum")
    declined(layer("MatMul", "n, 3, 4", "n, 4, 5"), target, "MatMul")
