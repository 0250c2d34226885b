"""Folded results against onnxruntime, for settings that ONNX's node tests leave out."""

import itertools

import numpy as np
import pytest

from graphs import assert_close, fix, parse, run


def folds_correctly(node, opset=19, **constants):
    """Whether the node is folded. Either way, the result must be the runtime's."""
    model = parse(f"() => (y) {{ v = {node} y = Cast <to=11> (v) }}", opset, **constants)
    fixed = fix(model)
    assert_close(run(fixed.model, {}), run(model, {}))
    return set(fixed.ops) <= {"Identity"}


@pytest.mark.parametrize(
    "mode",
    [
        '"linear"',
        '"cubic"',
        '"cubic", exclude_outside=1, cubic_coeff_a=-0.5',
        '"nearest"',
        '"nearest", nearest_mode="floor"',
        '"nearest", nearest_mode="ceil"',
    ],
)
@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
)
def test_resize(mode, coordinates):
    op = f'Resize <mode={mode}, coordinate_transformation_mode="{coordinates}">'
    folded = []
    for before, after in itertools.product([1, 3, 7, 14], [1, 2, 6, 14, 37]):
        image = (1, 2, before, 4)
        folded.append(folds_correctly(f'{op} (x, "", "", s)', x=image, s=[1, 2, after, 4]))
        folded.append(folds_correctly(f'{op} (x, "", s)', x=image, s=[1, 1, after / 3 + 0.75, 2]))
    assert any(folded)


@pytest.mark.parametrize(
    ("node", "constants"),
    [
        ("MatMul (a, b)", {"a": (2, 3, 4), "b": (2, 4, 5)}),
        ("MatMul (a, b)", {"a": (4,), "b": (2, 4, 5)}),
        ("MatMul (a, b)", {"a": (2, 3, 4), "b": (4,)}),
        ("Gemm <transA=1, transB=1, beta=0.5> (a, b, c)", {"a": (4, 3), "b": (5, 4), "c": (3, 1)}),
        ('Einsum <equation="i,j->ij"> (a, b)', {"a": (3,), "b": (4,)}),
        ('Einsum <equation="...ik, ...jk"> (a, b)', {"a": (2, 1, 3, 4), "b": (1, 5, 2, 4)}),
        ("LayerNormalization <axis=1> (a, b)", {"a": (2, 3, 4), "b": (3, 4)}),
        ("NonZero (a)", {"a": np.arange(300).reshape(3, 4, 25) % 7}),
        ("OneHot <axis=0> (a, b, c)", {"a": [[0, -1], [5, 2]], "b": 3, "c": [2.0, 7.0]}),
        ("Compress <axis=1> (a, b)", {"a": (2, 4, 3), "b": [False, True, True]}),
    ],
)
def test_folds(node, constants):
    assert folds_correctly(node, **constants)


def test_softmax_before_opset_13_spans_the_later_axes():
    assert folds_correctly("Softmax (a)", 11, a=(2, 3, 4))


@pytest.mark.parametrize(
    ("node", "constants"),
    [
        ("ArgMax (a)", {"a": [1.0, np.nan, 2.0]}),
        ("Cast <to=6> (a)", {"a": [1e20]}),
        ("DequantizeLinear (a, b)", {"a": np.int8([1, 2]), "b": 0.5}),
    ],
)
def test_declines(node, constants):
    assert not folds_correctly(node, **constants)
