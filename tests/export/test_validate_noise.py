"""What PyTorch itself leaves open is no mismatch, and does not hide a real one."""

from __future__ import annotations

import dataclasses
import os

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils import _pytree

import onnxfix
from export_support import (
    BEFORE_RUNTIME_1_20,
    TORCHSCRIPT,
    Apply,
    export,
    input_shapes,
    needs_dynamo,
    run,
)
from onnxfix.torch._validating import _rounding, _trials

needs_interception = pytest.mark.skipif(
    _rounding._interceptor() is None, reason="this torch cannot intercept operators"
)


def traced(function, example, path, **options):
    model = function if isinstance(function, nn.Module) else Apply(function)
    return export(model, example, path, opset_version=13, **TORCHSCRIPT, **options)


def break_erf(by):
    """Make erf too large by this share."""
    onnxfix.register_symbolic(
        "aten::erf", lambda g, x: g.op("Mul", g.op("Erf", x), g.cast_like(g.constant(1 + by), x))
    )


def round_otherwise():
    """Give neg an error in the last place, as another order of summation would."""
    onnxfix.register_symbolic("aten::neg", lambda g, x: g.op("Mul", x, -(1 + 2.0**-22)))


def test_large_activations(path):
    layers = [nn.Linear(128, 128) for _ in range(10)]
    for layer in layers:
        layer.weight.data *= 8
    deep = nn.Sequential(*(part for layer in layers for part in (nn.ReLU(), layer)))
    round_otherwise()
    model, x = Apply(lambda x, net: net(-x.erf()), deep), torch.randn(256, 128)
    assert traced(model, x, path).max_error > 0.01
    break_erf(0.005)
    with pytest.warns(onnxfix.MismatchWarning):
        traced(model, x, path)


SENSITIVE = {
    "cancellation": lambda x: (-x).exp().log() + x,
    "variance": lambda x: ((-x + 99) * (-x + 99)).mean() - (x - 99).mean() ** 2,
    "floor": lambda x: (-x * 1e5).floor().long(),
    "comparison": lambda x: -x * 3 + x * 3 > 0,
    "argmax": lambda x: torch.stack([-x * 3, x * -3]).argmax(0),
    "selection": lambda x: x[(-x * 1e5).floor() % 2 == 0],
}


@needs_interception
@pytest.mark.parametrize("name", SENSITIVE)
def test_result_that_rounding_decides(path, name):
    round_otherwise()
    x = torch.randn(2000)
    traced(SENSITIVE[name], x, path)
    assert not np.array_equal(run(path, [x])[0], SENSITIVE[name](x).numpy())


@pytest.mark.parametrize("name", ["floor", "selection"])
def test_fault_beside_an_edge(path, name):
    break_erf(0.01)
    functions = {
        "floor": lambda x: (x.erf() * 1e4).floor().long(),
        "selection": lambda x: (x.erf() + 9 * x.erf() ** 2)[(x * 1e3).floor() % 2 == 0],
    }
    with pytest.warns(onnxfix.MismatchWarning, match="example inputs"):
        traced(functions[name], torch.randn(300), path)


def test_exact_edges_are_held_to(path):
    onnxfix.register_symbolic("aten::round", lambda g, x: g.op("Floor", g.op("Add", x, 0.5)))
    with pytest.warns(onnxfix.MismatchWarning, match="example inputs"):
        traced(lambda x: (x * 2).round(), torch.tensor([0.25, 0.3, 1.25]), path)


@needs_interception
def test_order_of_ties(path):
    def model(x):
        return x.relu().topk(30)[1], x[0][x[1].round().argsort(descending=True)]

    x = torch.randn(4, 40)
    assert traced(model, x, path).max_error >= 1


def test_first_of_equal_maxima_is_held_to(path):
    def last(g, x, axis, keep):
        return g.op("ArgMax", x, axis=axis, keepdims=int(keep), select_last_index=1)

    onnxfix.register_symbolic("aten::argmax", last)
    with pytest.warns(onnxfix.MismatchWarning):
        traced(lambda x: x.argmax(0), torch.tensor([1.0, 3.0, 3.0]), path)


@needs_interception
def test_tiny_outputs(path):
    x = torch.randn(9)
    traced(lambda x: (x.erf() * 1e-9, (x - 20).sigmoid(), F.elu(x * 1e-7)), x, path)
    break_erf(0.02)
    with pytest.warns(onnxfix.MismatchWarning, match="example inputs"):
        traced(lambda x: x.erf() * x.sigmoid() * 1e-9, x, path)


def test_own_tolerances_are_not_widened(path):
    round_otherwise()
    with pytest.warns(onnxfix.MismatchWarning, match="rtol 0, atol 0"):
        traced(torch.neg, torch.randn(9), path, rtol=0, atol=0)


def test_nan_and_infinity(path):
    x = torch.tensor([float("nan"), float("inf"), -1.0, 0.0, 2.5])
    assert traced(lambda x: (x.log(), 1 / x), x, path).max_error < 1e-6
    onnxfix.register_symbolic("aten::sqrt", lambda g, x: g.op("Sqrt", g.op("Abs", x)))
    if BEFORE_RUNTIME_1_20:  # Its Sqrt of infinity is NaN.
        x[1] = 4
    with pytest.warns(onnxfix.MismatchWarning, match="1 of 5"):
        traced(torch.sqrt, x, path)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(path, dtype):
    model = Apply(lambda x, layer: layer(x).erf() * x, nn.Linear(40, 40)).to(dtype)
    x = torch.randn(4, 40).to(dtype)
    try:
        model(x)
    except RuntimeError:
        pytest.skip("this torch lacks the type on the CPU")
    assert 0 < traced(model, x, path).max_error < 0.05
    assert onnxfix.load(path).outputs[0].dtype == str(dtype).removeprefix("torch.")
    break_erf(0.5)
    with pytest.warns(onnxfix.MismatchWarning):
        traced(model, x, path)


def test_type_without_a_kernel_is_compared_as_float32(path):
    model, x = nn.Conv2d(2, 40, 3).double().eval(), torch.randn(1, 2, 5, 5).double()
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="float32 copy.*Conv"):
        assert traced(model, x, path).max_error < 1e-5


def test_random_outputs_beside_others(path):
    def vae(x):
        return x + torch.randn_like(x), x.erf(), torch.rand_like(x[0]) < 0.5

    assert traced(vae, torch.randn(5), path, validate="error").max_error < 1e-6
    break_erf(0.1)
    with pytest.warns(onnxfix.MismatchWarning, match="'mean'") as caught:
        traced(vae, torch.randn(5), path, output_names=["sample", "mean"])
    assert "'sample'" not in str(caught.pop(onnxfix.MismatchWarning).message)


def test_shape_of_a_random_output(path):
    def model(x):
        return torch.rand(x.detach().numpy().shape) + x.sum()

    with pytest.warns(onnxfix.DynamicAxisWarning, match=r"shape \[3\], not \[4\]"):
        traced(model, torch.randn(3), path, input_names=["x"], dynamic_axes={"x": {0: "n"}})


class Restless(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.calls = 0

    def forward(self, x, history):
        self.calls += 1
        self.total += x.mul_(2)
        history.append(x)
        return self.total * self.calls + len(history) * history[0]


def test_model_that_changes_its_inputs_and_state(path, exporter):
    model, x, history = Restless().eval(), torch.randn(3), [torch.randn(3)]
    before, random_state = x.clone(), torch.get_rng_state()
    assert export(model, (x, history), path, **exporter).max_error < 1e-6
    assert (model.calls, model.total.tolist(), len(history)) == (0, [0, 0, 0], 1)
    assert torch.equal(x, before)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not model._forward_hooks


def test_model_that_needs_autograd(path):
    def model(x):
        assert torch.is_grad_enabled()
        return x + 1

    assert traced(model, torch.randn(3), path).max_error == 0


def test_fault_of_the_comparison_does_not_cost_the_export(path, monkeypatch):
    def exhausted(_):
        raise MemoryError("no room")

    monkeypatch.setattr(_trials.Trials, "on_other_values", exhausted)
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="MemoryError: no room"):
        traced(torch.relu, torch.randn(3), path)
    assert os.listdir(path.parent) == [path.name]


@dataclasses.dataclass
class Batch:
    image: torch.Tensor
    gain: float
    extras: dict


class GrowingCache:
    def __init__(self, *keys):
        self.keys = list(keys)


def test_objects_among_the_outputs(path, exporter):
    def model(x):
        return {"a": None, "b": Batch(x + 1, 2.0, {"c": x.erf()}), "d": GrowingCache(x * 2)}

    x = torch.randn(3)
    export(Apply(model), x, path, **exporter)
    np.testing.assert_allclose(run(path, [x]), torch.stack([x + 1, x.erf(), x * 2]), atol=1e-6)
    break_erf(0.1)
    with pytest.warns(onnxfix.MismatchWarning, match="'c'"):
        export(Apply(model), x, path, output_names=["b", "c", "d"], **exporter)


@needs_dynamo
@pytest.mark.filterwarnings("ignore::onnxfix._errors.FallbackWarning")
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_objects_among_the_inputs(path, exporter):
    class Decoder(nn.Module):
        def forward(self, batch, *, cache):
            assert exporter == "dynamo" or not torch.compiler.is_compiling()
            cache.keys[0] = torch.cat([cache.keys[0], batch.image * batch.gain])
            return cache.keys[0].sum() + batch.extras["bias"], cache

    batch, cache = Batch(torch.randn(2), 3.0, {"bias": torch.randn(1)}), GrowingCache(torch.ones(4))
    options = {"kwargs": {"cache": cache}, "dynamic_axes": {"cache_keys_0": {0: "past"}}}
    assert export(Decoder().eval(), (batch,), path, **options).exporter == exporter
    shapes = {"batch_image": [2], "batch_extras_bias": [1], "cache_keys_0": ["past"]}
    assert input_shapes(path) == shapes
    total, keys = run(path, [torch.ones(2), torch.ones(1), torch.zeros(3)])
    assert (total.tolist(), keys.tolist()) == ([7], [0, 0, 0, 3, 3])
    assert len(cache.keys[0]) == 4
    assert not {Batch, GrowingCache} & set(_pytree.SUPPORTED_NODES)
    onnx.checker.check_model(path)


@needs_dynamo
@pytest.mark.parametrize("with_autograd", [True, False])
def test_encoder_that_zeroes_its_padding_without_autograd(path, with_autograd):
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1)
    model = Apply(lambda x, padding, net: net(x, src_key_padding_mask=padding), encoder)
    padding = torch.tensor([[False] * 4, [False, False, True, True]])
    with torch.set_grad_enabled(with_autograd):
        report = export(model, (torch.randn(2, 4, 8), padding), path, **TORCHSCRIPT)
    assert report.max_error < 1e-5
