import functools
import random

import numpy as np
import pytest

from formula_support import Case, normal


def einsum(equation, *runs, **options):
    formula = functools.partial(np.einsum, equation)
    return Case("Einsum", 12, *runs, formula=formula, equation=equation, **options)


def operands(*shapes):
    return [normal(*shape, seed=i) for i, shape in enumerate(shapes)]


@pytest.mark.parametrize("opaque", [False, True])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("->", [()]),
        (",i", [(), (3,)]),
        ("bA", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("iii->i", [(3, 3, 3)]),
        ("...ii ->...i", [(2, 3, 3)]),
        ("i,i", [(4,), (4,)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ijk,jkl", [(2, 3, 1), (1, 4, 2)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("i...,i...->...", [(2, 3), (2, 4, 1)]),
        ("a...b,b...->...a", [(2, 3), (3, 4, 5)]),
        ("ij,jk", [(2, 0), (0, 4)]),
    ],
)
def test_equation(equation, shapes, opaque):
    einsum(equation, operands(*shapes), opaque=opaque).check(11)


@pytest.mark.parametrize("seed", range(120))
def test_random_equation(seed):
    rng = random.Random(seed)
    terms = ["".join(rng.choices("abcdef", k=rng.randint(0, 4))) for _ in range(rng.randint(1, 4))]
    letters = sorted(set("".join(terms)))
    output = "".join(rng.sample(letters, rng.randint(0, len(letters))))
    first = {letter: rng.randint(1, 3) for letter in letters}
    second = {letter: rng.choice([size, size + 1]) for letter, size in first.items()}
    runs = [operands(*([size[c] for c in term] for term in terms)) for size in (first, second)]
    einsum(",".join(terms) + "->" + output, *runs).check(11, atol=1e-4)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i4", "u4", "i8", "f2", "f8"])
def test_element_types(dtype):
    x = np.arange(12).reshape(3, 4).astype(dtype)
    einsum("ij,kj->k", [x, x]).check(9, 11)


def test_attention_scores_need_no_reshape():
    runs = [operands((n, 2, t, 4), (n, 2, t, 4)) for n, t in [(2, 3), (1, 5)]]
    assert einsum("bhqd,bhkd->bhqk", *runs).check(11).ops == ["Transpose", "MatMul"]


def test_chain_never_forms_an_outer_product():
    fixed = einsum("ab,cd,bc->ad", operands((5, 6), (7, 8), (6, 7))).check(11)
    assert fixed.ops.count("MatMul") == 2
    assert "Mul" not in fixed.ops


def test_refusals():
    einsum("ij->i", operands((2, 3))).without_rank().refuses("rank of 'x0'")
    einsum("ii->i", operands((1, 3))).refuses("diagonal")
    einsum(",".join("i" * 65), operands(*[(2,)] * 65)).refuses("64 operands")
    einsum("ij,jk->z", operands((2, 3), (3, 4))).refuses("equation")
