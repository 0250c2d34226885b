import random

import numpy as np
import pytest

from formula_support import Case, normal
from graphs import run


def random_attention(seed):
    rng = random.Random(seed)
    opset, flat = rng.choice([23, 24, 25]), rng.random() < 0.5
    heads, shared = rng.choice([(2, 2), (4, 2), (3, 1)])
    cache = rng.choice(["none", "past", "counts"] if opset > 23 else ["none", "past"])
    mask_type, mask_rank = rng.choice([None, bool, np.float32]), rng.randint(2, 4)
    shortfall = rng.randint(0, 1) if opset > 23 else 0
    attrs = {"is_causal": rng.randint(0, 1), "qk_matmul_output_mode": rng.randint(0, 3)}
    choices = {"scale": 0.3, "softcap": 1.5, "softmax_precision": 11}
    if opset == 25:
        choices |= {"left_window_size": rng.randint(0, 2), "right_window_size": rng.randint(0, 2)}
    attrs |= {name: value for name, value in choices.items() if rng.random() < 0.4}
    if "softcap" in attrs:  # ONNX's reference caps the product of mode 0 too; see the test below
        attrs["qk_matmul_output_mode"] = rng.randint(1, 3)
    if flat:
        attrs |= {"q_num_heads": heads, "kv_num_heads": shared}

    def inputs(batch, queries, keys, past):
        def tensor(count, length, size, seed):
            shape = (batch, length, count * size) if flat else (batch, count, length, size)
            return normal(*shape, seed=seed)

        width = keys + past * (cache == "past") - shortfall
        mask = normal(*(batch, heads, queries, width)[-mask_rank:])
        mask[..., 0, :] = -np.inf
        return [
            *(tensor(heads, queries, 4, 0), tensor(shared, keys, 4, 1), tensor(shared, keys, 3, 2)),
            {None: None, bool: mask > -0.5, np.float32: mask}[mask_type],
            *(normal(batch, shared, past, size) if cache == "past" else None for size in (4, 3)),
            *([np.arange(batch) * 2] if cache == "counts" else []),
        ]

    runs = inputs(2, 3, 5, 2), inputs(3, 6, 5, 0), inputs(1, 1, 3, 4)
    return Case("Attention", opset, *runs, opaque=rng.random() < 0.3, outputs=4, **attrs)


@pytest.mark.parametrize("seed", range(60))
def test_random_attention(seed):
    random_attention(seed).check(*[(11,), (13,), (22,)][seed % 3])


def plain_inputs(keys=5, dtype=np.float32):
    return [normal(2, 2, n, 4, dtype=dtype, seed=i) for i, n in enumerate((3, keys, keys))]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 3e-3), (np.float64, 1e-12)])
def test_other_precisions(dtype, tolerance):
    case = Case("Attention", 23, [*plain_inputs(dtype=dtype), normal(3, 5) > 0], is_causal=1)
    case.check(9, 13, rtol=tolerance, atol=tolerance)


def test_product_is_shown_before_it_is_capped():
    def formula(*_):
        return run(case.model, case.feeds[0])

    case = Case("Attention", 23, plain_inputs(), outputs=4, softcap=0.5, formula=formula)
    case.check()


def test_plain_attention_is_five_nodes():
    fixed = Case("Attention", 23, plain_inputs()).check(13)
    assert sorted(fixed.ops) == ["MatMul", "MatMul", "Mul", "Softmax", "Transpose"]


def test_newer_versions_stay_whole_where_they_can():
    Case("Attention", 25, [*plain_inputs(), normal(3, 5)]).check(23, 24, kept=True)
    Case("Attention", 25, plain_inputs(), left_window_size=1).check(24)
    Case("Attention", 25, [*plain_inputs(), normal(3, 4)]).check(23)


@pytest.mark.parametrize("goal", [13, 24])
def test_narrow_mask_of_opset_23_is_broadcast(goal):
    def formula(q, k, v, _):
        case = Case("Attention", 23, [q, k, v])
        return run(case.check(13).model, case.feeds[0])

    runs = [[*plain_inputs(keys), normal(3, 1)] for keys in (5, 2)]
    Case("Attention", 23, *runs, formula=formula).check(goal, kept=goal == 24)


def test_attention_refusals():
    Case("Attention", 23, plain_inputs()).without_rank().refuses("rank of 'x0'")
    Case("Attention", 23, plain_inputs(), qk_matmul_output_mode=4).refuses("out of range")
    Case("Attention", 23, [*plain_inputs(), None, normal(2, 2, 1, 4)]).refuses("cache")
    Case("Attention", 23, [normal(1, 2, 4)] * 3).refuses("heads")


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [0, 4, 8])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("indexed", [False, True])
def test_rotary_embedding(interleaved, turned, flat, indexed):
    def inputs(batch, length):
        table = (9,) if indexed else (batch, length)
        return [
            normal(batch, length, 24) if flat else normal(batch, 3, length, 8),
            *(normal(*table, (turned or 8) // 2, seed=seed) for seed in (1, 2)),
            np.arange(batch * length).reshape(batch, length) % 9 if indexed else None,
        ]

    attrs = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 3}
    Case("RotaryEmbedding", 23, inputs(2, 3), inputs(1, 5), **attrs).check(9, 13)
    Case("RotaryEmbedding", 23, inputs(2, 3), opaque=True, **attrs).check(14)


@pytest.mark.parametrize("turned", [-2, 3, 10])
def test_rotated_size_must_fit(turned):
    inputs = [normal(1, 2, 3, 8), normal(1, 3, 4), normal(1, 3, 4)]
    Case("RotaryEmbedding", 23, inputs, rotary_embedding_dim=turned).refuses("rotated size")


@pytest.mark.parametrize("axis", [1, -2, -1])
@pytest.mark.parametrize(
    ("mode", "starts"), [("linear", None), ("linear", [0, 2]), ("circular", [4, 13])]
)
def test_tensor_scatter(axis, mode, starts):
    def inputs(length):
        return [normal(2, 5, 5, 5), normal(2, 5, 5, 5, seed=1).take(range(length), axis), starts]

    Case("TensorScatter", 24, inputs(3), inputs(1), axis=axis, mode=mode).check()


def test_tensor_scatter_refuses_the_batch_axis():
    Case("TensorScatter", 24, [normal(2, 3), normal(2, 3)], axis=0).refuses("axis")


def test_empty_batch():
    runs = [[normal(n, 3, 8), normal(n, 5, 4), normal(n, 5, 4)] for n in (2, 0)]

    def formula(query, *_):
        return run(case.model, case.feeds[0]) if len(query) else query

    case = Case("Attention", 23, *runs, q_num_heads=4, kv_num_heads=2, formula=formula)
    case.check()
