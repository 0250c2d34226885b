import numpy as np
import pytest

from adapter_support import converts
from formula_support import Case, normal
from graphs import parse


def standardized(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(
        x.var(axes, keepdims=True) + np.float32(1e-5)
    )


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
@pytest.mark.parametrize("with_bias", [False, True])
def test_layer_normalization(axis, with_bias):
    runs = [
        [normal(*shape), normal(*shape[axis:], seed=1), normal(4, seed=2) if with_bias else None]
        for shape in [(2, 3, 4), (1, 5, 4)]
    ]
    Case("LayerNormalization", 17, *runs, outputs=3, axis=axis, epsilon=0.1).check(9, 11, 13)


def test_layer_normalization_has_the_customary_form():
    case = Case("LayerNormalization", 17, [normal(2, 4), normal(4), normal(4)], constant=(1, 2))
    assert " ".join(case.check().ops) == "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add"


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-12)])
def test_statistics_keep_their_precision(dtype, tolerance):
    inputs = [normal(2, 16, dtype=dtype) * 1000, np.ones(16, dtype)]
    case = Case(
        "LayerNormalization", 17, inputs, formula=lambda x, _: standardized(x, -1).astype(dtype)
    )
    case.check(rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("axis", [0, -1, -2])
def test_rms_normalization(axis):
    runs = [[normal(n, 3, 4), normal(4)] for n in (2, 1)]
    Case("RMSNormalization", 23, *runs, axis=axis).check(9, 11, 22)


def test_rms_normalization_gives_the_type_of_its_scale():
    def formula(x, scale):
        x = x.astype(np.float32)
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale

    inputs = [normal(2, 8, dtype=np.float16) * 1000, normal(8)]
    Case("RMSNormalization", 23, inputs, formula=formula).check()


def test_only_a_positive_axis_needs_the_rank():
    inputs = [normal(2, 4), normal(4)]
    Case("LayerNormalization", 17, inputs, axis=1).without_rank().refuses("rank of 'x0'")


def group_norm(x, scale, bias):
    y = standardized(x.reshape(len(x), 2, -1), -1).reshape(x.shape)
    scale, bias = (
        np.repeat(w, x.shape[1] // len(w)).reshape(-1, *[1] * (x.ndim - 2)) for w in (scale, bias)
    )
    return (y * scale + bias).astype(x.dtype)


@pytest.mark.parametrize("opaque", [False, True])
@pytest.mark.parametrize("shapes", [[(2, 6)], [(2, 6, 3, 2), (1, 6, 1, 5)]])
@pytest.mark.parametrize(("opset", "goal"), [(18, 11), (21, 11), (21, 18), (18, 21)])
def test_group_normalization(opset, goal, shapes, opaque):
    count = 2 if opset == 18 else 6
    runs = [[normal(*shape), normal(count), normal(count, seed=1)] for shape in shapes]
    case = Case("GroupNormalization", opset, *runs, opaque=opaque, formula=group_norm, num_groups=2)
    case.check(goal, kept=goal == 21)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2e-3), (np.float64, 1e-12)])
def test_group_normalization_in_other_precisions(dtype, tolerance):
    inputs = [normal(2, 4, 5, dtype=dtype) * 500, normal(4, dtype=dtype), normal(4, dtype=dtype)]
    case = Case("GroupNormalization", 21, inputs, formula=group_norm, num_groups=2)
    case.check(9, 13, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("groups", [0, 4, 2**40])
def test_groups_must_divide_the_channels(groups):
    inputs = [normal(1, 6, 2), normal(6), normal(6)]
    Case("GroupNormalization", 21, inputs, num_groups=groups).refuses("groups")


@pytest.mark.parametrize("attrs", [{}, {"axes": [-1]}])
def test_mean_variance_normalization(attrs):
    runs = [[normal(n, 3, 2, 4)] for n in (2, 3)]
    Case("MeanVarianceNormalization", 29, *runs, epsilon=0.5, **attrs).check()
    Case("MeanVarianceNormalization", 29, [np.ones((2, 3, 2, 4), "f4")], **attrs).check()


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize(("axis", "size"), [(-1, 4), (-1, 1), (-2, 4)])
def test_only_the_plain_form_invites_fusion(op, dtype, axis, size):
    inputs = [normal(2, 3, 4, dtype=dtype), normal(size, dtype=dtype)]
    fixed = Case(op, 23, inputs, constant=[1], axis=axis).check(rtol=3e-3, atol=1e-3)
    assert ("Pow" in fixed.ops) == ((axis, size) == (-1, 4))


def test_group_normalization_has_the_customary_form():
    runs = [[normal(n, 4, n + 1, n + 2), normal(4), normal(4)] for n in (1, 2)]
    case = Case("GroupNormalization", 21, *runs, constant=(1, 2), formula=group_norm, num_groups=2)
    assert " ".join(case.check().ops) == "Reshape InstanceNormalization Shape Reshape Mul Add"


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize(("size", "is_fusable"), [(1, False), (4, True)])
def test_what_follows_a_scale_of_ones_is_not_taken_for_the_scale(op, size, is_fusable):
    body = f"a = {op}(x, s) b = Mul(a, c) y = Add(b, c)"
    model = parse(f"(float[n, 4] x) => (float[n, 4] y) {{ {body} }}", 23, s=[1.0] * 4, c=(size,))
    assert ("Pow" in converts(model, 11)) == is_fusable


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_scale_that_may_broadcast_does_not_invite_fusion(op):
    model = parse(f"(float[n, 4] x, float[k] s) => (float[n, 4] y) {{ y = {op}(x, s) }}", 23)
    assert "Pow" not in converts(model, 11, {"k": 1}, {"k": 4})
