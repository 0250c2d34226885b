"""LinearAttention, CausalConvWithState and GroupedMatMul."""

import numpy as np
import pytest

from formula_support import Case, normal


def linear_attention(rule, sizes, queries=4, values=0, past=True, wide=False, **options):
    heads = values or 2

    def inputs(batch, length):
        return [
            normal(batch, length, queries * 3),
            normal(batch, length, 2 * 3, seed=1) / 3,
            normal(batch, length, heads * 5),
            normal(batch, heads, 3, 5) if past else None,
            -abs(normal(batch, length, heads * (3 if wide else 1))) if "gated" in rule else None,
            normal(batch, length, heads if wide else 1) / 4 if "delta" in rule else None,
        ]

    attrs = {"update_rule": rule, "q_num_heads": queries, "kv_num_heads": 2, "v_num_heads": values}
    runs = [inputs(*size) for size in sizes]
    return Case("LinearAttention", 29, *runs, **({"outputs": 2} | attrs | options))


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("wide", [False, True])
def test_few_tokens_need_no_loop(rule, wide):
    fixed = linear_attention(rule, [(2, 3), (1, 3)], wide=wide, past=wide).check(9, 13)
    assert "Scan" not in fixed.ops


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize("outputs", [2, 3])
def test_any_number_of_tokens(rule, outputs):
    case = linear_attention(rule, [(2, 3), (1, 40), (2, 0)], outputs=outputs, scale=0.5)
    assert "Scan" in case.check(11, 22).ops


@pytest.mark.parametrize("sizes", [[(2, 3)], [(1, 33)], [(2, 3), (1, 4)]])
def test_more_value_heads_than_key_heads(sizes):
    linear_attention("gated_delta", sizes, queries=2, values=6, outputs=3).check(13)


def test_linear_attention_refusals():
    linear_attention("gated", [(1, 2)], update_rule="delta").refuses("update rule")
    linear_attention("gated", [(1, 2)], values=4).refuses("heads")


@pytest.mark.parametrize(("kernel", "dilation"), [(1, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize("past", [False, True])
@pytest.mark.parametrize("activation", ["none", "silu"])
def test_causal_convolution(kernel, dilation, past, activation):
    def inputs(length):
        history = normal(2, 3, (kernel - 1) * dilation, seed=1) if past else None
        return [normal(2, 3, length), normal(3, 1, kernel), normal(3), history]

    options = {"outputs": 2, "dilation": dilation, "activation": activation}
    Case("CausalConvWithState", 29, inputs(5), inputs(1), inputs(0), **options).check()
    Case("CausalConvWithState", 29, inputs(5), **options).check(9)


def test_causal_convolution_refusals():
    inputs = [normal(2, 3, 5), normal(3, 1, 2)]
    Case("CausalConvWithState", 27, inputs, outputs=2, opaque=True).refuses("channels")
    Case("CausalConvWithState", 27, inputs, outputs=2, activation="relu").refuses("activation")


@pytest.mark.parametrize("token_counts", [[1], [6], [3, 5, 0]])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(token_counts, transposed):
    def formula(x, weights, groups, bias):
        equation = "mk,msnk->msn" if transposed else "mk,mskn->msn"
        return np.einsum(equation, x, weights[groups]) + bias[groups]

    weights = normal(5, 3, 4) if transposed else normal(5, 4, 3)
    runs = [
        [normal(n, 4), weights, np.arange(2 * n, dtype="i4").reshape(n, 2) * 3 % 5, normal(5, 3)]
        for n in token_counts
    ]
    Case("GroupedMatMul", 29, *runs, transB=transposed, formula=formula).check()
