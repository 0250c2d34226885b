"""Validation beyond the example: other values, and other sizes along the dynamic axes."""

from __future__ import annotations

import os

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import onnxfix
from export_support import TORCHSCRIPT, Apply, export, needs_dynamo
from onnxfix.torch._validating import _axes, _other_sizes, _other_values

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def traced(function, example, path, axes=None, **options):
    """Export with TorchScript. ``axes`` has the names of the dynamic axes of each input."""
    model = function if isinstance(function, nn.Module) else Apply(function)
    names = [f"x{i}" for i in range(len(example))]
    dynamic_axes = dict(zip(names, axes or ()))
    options = {"opset_version": 13, **TORCHSCRIPT, **options}
    return export(model, example, path, input_names=names, dynamic_axes=dynamic_axes, **options)


def outside(tensor):
    """The tensor as numpy has it. No tracer can follow what is done with that."""
    return tensor.detach().numpy()


SIGNED = torch.tensor([0.3, -1.2, 0.8, 1.7, -0.4, 0.1])
FROZEN_VALUES = {
    "round trip": (lambda x: x + torch.from_numpy(np.sort(outside(x))), SIGNED),
    "largest magnitude": (lambda x: x / float(abs(outside(x)).max()), SIGNED),
    "sign": (lambda x: x + 1 if outside(x).sum() > 0 else x - 1, SIGNED),
    "sign of positives": (lambda x: x + 1 if outside(x).sum() > 0 else x - 1, SIGNED.abs()),
    "far threshold": (lambda x: x + 1 if abs(outside(x)).max() < 9 else x - 1, SIGNED.abs()),
    "placeholder": (lambda x: x + 1 if outside(x).any() else x - 1, torch.zeros(2, 3)),
    "longest": (lambda n: n + int(outside(n).max()), torch.tensor([2, 4, 3])),
    "full mask": (lambda m: ~m if outside(m).all() else m.clone(), torch.ones(2, 5) > 0),
}


@pytest.mark.parametrize("name", FROZEN_VALUES)
def test_frozen_value(path, name):
    function, example = FROZEN_VALUES[name]
    with pytest.warns(onnxfix.MismatchWarning, match="on other values.*'x0'"):
        assert traced(function, (example,), path).max_error > 0.01


def test_translation_that_is_right_on_the_example_only(path, exporter):
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Identity", x))
    with pytest.raises(onnxfix.MismatchError, match="on other values"):
        export(Apply(torch.erf), torch.zeros(4), path, validate="error", **exporter)
    assert os.listdir(path.parent) == []


def test_other_inputs_are_varied_where_one_must_stay(path):
    def model(x, code):
        assert outside(code).tolist() == [3, 5, 4]
        return x * float(outside(x).max()) + code

    with pytest.warns(onnxfix.MismatchWarning, match=r"\('x0' mirrored\)"):
        traced(model, (torch.randn(3), torch.tensor([3, 5, 4])), path)


def test_inputs_stay_in_their_domain(path):
    """Each translation here is wrong outside the domain that its example keeps to."""
    onnxfix.register_symbolic("aten::abs", lambda g, x: g.op("Identity", x))
    onnxfix.register_symbolic("aten::t", lambda g, x: g.op("Identity", x))
    seen = []

    def model(positive, symmetric, edges, boxes, ids, mask, table):
        if not torch.jit.is_tracing():
            seen.append((edges, boxes, ids, mask))
        return positive.abs(), symmetric.t(), edges * 2, boxes * 2, table(ids), mask * 2

    square, corners = torch.randn(3, 3), torch.rand(5, 2)
    example = (
        torch.rand(5),
        square + square.t(),
        torch.randn(5).sort().values,
        torch.cat([corners, corners + 0.01], 1),
        torch.tensor([[6, 0, 3, 3, 1]]),
        torch.tensor([[1, 1, 1, 0, 0], [1, 0, 0, 0, 0]]),
    )
    axes = [{0: "n"}, {}, {0: "n"}, {0: "n"}, {1: "n"}, {1: "n"}]
    traced(Apply(model, nn.Embedding(7, 2)), example, path, axes)
    assert len({tuple(edges.tolist()) for edges, *_ in seen}) >= 5
    for edges, boxes, ids, mask in seen:
        assert (edges[1:] >= edges[:-1]).all()
        assert (boxes[:, 2:] >= boxes[:, :2]).all()
        assert 0 <= ids.min() <= ids.max() <= 6
        assert mask.any(1).all()
        assert mask.max() == 1


@quick
@given(
    shape=st.lists(st.integers(1, 5), max_size=3),
    dtype=st.sampled_from([torch.float16, torch.bfloat16, torch.float64, torch.uint8, torch.int64]),
    high=st.sampled_from([1, 2, 3, 50]),
    seed=st.integers(0, 99),
)
def test_nearby_values_keep_type_shape_and_range(shape, dtype, high, seed):
    example = torch.randint(high, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)
    before, rng = example.clone(), np.random.default_rng(seed)
    larger = [size + 2 for size in shape]
    others = [(style.apply(example, rng), shape) for style in _other_values.NEARBY]
    for other, sizes in (*others, (_other_values.resized(example, larger, rng, False), larger)):
        assert (other.dtype, list(other.shape)) == (dtype, sizes)
        if example.max() > 0:
            assert other.min() >= 0
        if not dtype.is_floating_point:
            assert other.max() <= max(example.max(), 1)
    assert torch.equal(example, before)


def size_of(tensor, axis):
    return outside(tensor).shape[axis]


FROZEN_SIZES = {
    "divisor": (lambda x: x.sum(1) / size_of(x, 1), "length=7"),
    "parity": (lambda x: x + size_of(x, 1) % 2, "length=7"),
    "shorter": (lambda x: x + int(size_of(x, 1) > 4), "length=3"),
    "longer": (lambda x: x + int(size_of(x, 1) > 11), "length=16"),
    "reshape": (lambda x: x.reshape(-1, size_of(x, 1)), "length=7"),
}


@pytest.mark.parametrize("name", FROZEN_SIZES)
def test_frozen_size_is_reported_by_name(path, name):
    function, size = FROZEN_SIZES[name]
    with pytest.warns(onnxfix.DynamicAxisWarning, match=f"at {size}:") as caught:
        traced(function, (torch.randn(2, 6),), path, [{0: "batch", 1: "length"}])
    warning = caught.pop(onnxfix.MismatchWarning)
    assert "axis 1 ('length') of input 'x0'" in str(warning.message)
    assert "batch" not in str(warning.message)


def test_frozen_size_as_an_error(path, exporter):
    onnxfix.register_symbolic("aten::flip", lambda g, x, _: g.op("Gather", x, [2, 1, 0]))
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}, **exporter}
    with pytest.raises(onnxfix.MismatchError, match="n=4") as caught:
        export(Apply(lambda x: x.flip(0)), torch.randn(3), path, validate="error", **options)
    assert isinstance(caught.value, onnxfix.ValidationError)
    assert os.listdir(path.parent) == []


def test_batch_of_one(path):
    with pytest.warns(onnxfix.DynamicAxisWarning, match="batch=1"):
        traced(lambda x: x + int(size_of(x, 0) == 1), (torch.randn(4, 2),), path, [{0: "batch"}])


def test_axes_with_other_names_differ(path):
    def model(x):
        return x + int(size_of(x, 0) == size_of(x, 1))

    traced(model, (torch.randn(4, 4),), path, [{0: "side", 1: "side"}])
    with pytest.warns(onnxfix.DynamicAxisWarning, match="'height'.*'width'"):
        traced(model, (torch.randn(4, 4),), path, [{0: "height", 1: "width"}])


def test_sizes_that_must_be_multiples(path):
    def unet(x):
        return torch.cat([x, F.interpolate(F.max_pool2d(x, 32), scale_factor=32)], 1)

    example, axes = (torch.randn(1, 1, 64, 64),), [{2: "height", 3: "width"}]
    traced(unet, example, path, axes)
    with pytest.warns(onnxfix.DynamicAxisWarning, match="at width=(96|160):"):
        traced(lambda x: unet(x) / size_of(x, 3), example, path, axes)


@pytest.mark.parametrize("total", ["total", "past + new"])
def test_sizes_that_depend_on_each_other(path, total):
    def attend(new, past, mask):
        return torch.cat([past, new], 1) * mask

    example = (torch.randn(1, 2), torch.randn(1, 5), torch.randn(1, 7))
    axes = [{1: "new"}, {1: "past"}, {1: total}]
    traced(attend, example, path, axes)
    with pytest.warns(onnxfix.DynamicAxisWarning, match=r"\('past'\) of input 'x1'"):
        traced(lambda *xs: attend(*xs) / size_of(xs[1], 1), example, path, axes)


def test_mask_stays_as_long_as_the_cache_and_the_new_tokens(path):
    def attend(new, past, mask):
        keys = torch.cat([past, new], 1)
        return keys * F.pad(mask, (0, size_of(keys, 1) - size_of(mask, 1)))

    example = (torch.randn(1, 2), torch.randn(1, 5), torch.ones(1, 7))
    assert traced(attend, example, path, [{1: "new"}, {1: "past"}, {1: "total"}]).max_error == 0


def test_labels_that_look_like_positions(path):
    model = Apply(lambda ids, table: table(ids) / size_of(ids, 0), nn.Embedding(3, 2))
    with pytest.warns(onnxfix.MismatchWarning, match="n=4"):
        traced(model, (torch.arange(3),), path, [{0: "n"}])


def test_axis_that_the_model_itself_fixes(path):
    with pytest.warns(onnxfix.DynamicAxisWarning, match=r"axis 1 \('width'\).* is 4, and the"):
        traced(nn.Linear(4, 2), (torch.randn(3, 4),), path, [{0: "batch", 1: "width"}])


@needs_dynamo
def test_limits_and_derived_dims_are_kept(path):
    seen = set()

    def model(x, y):
        if not torch.compiler.is_compiling():
            seen.add((len(x), len(y)))
        return x.sum() + y.sum()

    n = torch.export.Dim("n", min=3, max=6)
    shapes = (({0: n}, {0: 2 * n + 1}),)
    export(Apply(model), (torch.randn(4), torch.randn(9)), path, dynamic_shapes=shapes, dynamo=True)
    assert seen == {(3, 7), (4, 9), (5, 11), (6, 13)}


@needs_dynamo
def test_exported_program(path):
    onnxfix.register_symbolic("aten::flip", lambda g, x, _: g.op("Gather", x, [2, 1, 0]))
    shapes = (({0: torch.export.Dim("n", max=5)},),)
    program = torch.export.export(
        Apply(lambda x: x.flip(0)), (torch.randn(3),), dynamic_shapes=shapes
    )
    with pytest.warns(onnxfix.DynamicAxisWarning, match="axis 0 .* at .*=4"):
        export(program, (), path)


@needs_dynamo
def test_branch_far_from_the_example(path):
    def model(x):
        if x.shape[1] < 300:
            return x + 1
        return torch.from_numpy(np.sort(outside(x)))

    options = {"input_names": ["x"], "dynamic_axes": {"x": {1: "length"}}, "dynamo": True}
    with pytest.warns(onnxfix.DynamicAxisWarning, match=r"length=300.*branch at .*inputs.py:\d+"):
        export(Apply(model), torch.randn(2, 10), path, **options)


@needs_dynamo
def test_guard_that_repeats_what_the_model_demands(path):
    seen, positions = [], torch.randn(300)

    def model(x):
        seen.extend([] if torch.compiler.is_compiling() else [len(x)])
        return x + positions[: x.shape[0]]

    export(Apply(model), torch.randn(9), path, dynamic_shapes=(({0: "n"},),), dynamo=True)
    assert 301 in seen


@quick
@given(
    strides=st.lists(st.sampled_from([1, 2, 3, 7, 14, 16, 32]), min_size=1, max_size=2),
    counts=st.lists(st.integers(2, 9), min_size=2, max_size=2),
    offset=st.integers(0, 1),
)
def test_search_moves_every_axis_to_sizes_that_are_accepted(strides, counts, offset):
    offset *= set(strides) <= {2, 16, 32}
    tensor = torch.empty([stride * count + offset for stride, count in zip(strides, counts)])
    axes = [_axes.Axis("x", tensor, i, f"d{i}", {f"d{i}": 1}) for i in range(len(strides))]

    def accepts(shift):
        return all((a.shifted(shift) - offset) % stride == 0 for a, stride in zip(axes, strides))

    search = _other_sizes.Search(axes, accepts, 64)
    shifts = [*search.nearest(), *search.smaller(), *search.larger()]
    assert all(map(accepts, shifts))
    assert all(any(axis.shifted(shift) != axis.size for shift in shifts) for axis in axes)
    assert not search.stuck()
