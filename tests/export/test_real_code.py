"""Idioms of real repositories that an exporter freezes, refuses or gets wrong."""

from __future__ import annotations

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import rnn

import onnxfix
from export_support import (
    BEFORE_RUNTIME_1_20,
    TORCHSCRIPT,
    Apply,
    assert_exports,
    export,
    needs_dynamo,
)

IMAGES = (torch.randn(1, 2, 6, 8),), (torch.randn(1, 2, 11, 7),)
SIDES = {"input_names": ["x"], "dynamic_axes": {"x": {2: "height", 3: "width"}}}


def test_sizes_as_plain_arguments(exports):
    def calls(x):
        n = x.shape[0]
        rows, columns = torch.triu_indices(n, n, 1)
        return (
            x[rows, columns],
            torch.tril_indices(n, 3, -1),
            x.unfold(0, n // 2, 2),
            x.clone().fill_diagonal_(7),
            x[:, :2].clone().fill_diagonal_(7, wrap=True),
            x[: divmod(n, 3)[1]] * math.exp(-n / 9) * math.log(n, 3) * np.log(n),
        )

    exports(calls, (torch.randn(4, 4),), (torch.randn(8, 8),))


def test_scale_factor_from_a_size(path):
    def calls(x):
        factor = (x.shape[3] + 0.1) / 5
        return (
            F.interpolate(x, scale_factor=(factor, 0.7), mode="bicubic"),
            F.interpolate(x[0], scale_factor=factor, mode="linear"),
            F.interpolate(x[0], scale_factor=factor, mode="linear", align_corners=True),
            F.interpolate(x[0], scale_factor=factor),
        )

    assert_exports(calls, *IMAGES, path=path, **TORCHSCRIPT)


@needs_dynamo
def test_symbolic_scale_factor(path):
    def resize(x):
        return F.interpolate(x[0], scale_factor=(x.shape[3] + 0.1) / 5, mode="linear")

    assert_exports(resize, *IMAGES, path=path, dynamo=True)


@needs_dynamo
def test_resize_inside_a_cond(path):
    def choose(x):
        return torch.cond(x.sum() > 0, lambda: F.interpolate(x, 2), lambda: -F.interpolate(x, 2))

    assert_exports(choose, IMAGES[0], (-IMAGES[0][0],), path=path, dynamo=True)


def test_scale_factor_from_a_fixed_size(path):
    def resize(x):
        return F.interpolate(x, scale_factor=9 / x.shape[2], mode="bilinear")

    assert_exports(resize, IMAGES[0], path=path, **TORCHSCRIPT)


@pytest.mark.skipif(BEFORE_RUNTIME_1_20, reason="it infers rank 0 for a Squeeze without axes")
def test_squeeze_of_a_batch_of_one(path):
    model = Apply(lambda x, head: (head(x.mean(2, True).squeeze()), x.squeeze(0)), nn.Linear(3, 2))
    batches = (torch.randn(1, 3, 4),), (torch.randn(5, 3, 4),)
    assert_exports(model, *batches, path=path, **TORCHSCRIPT)


@pytest.mark.parametrize("options", [{}, {"total_length": 9, "padding_value": -1.0}], ids=str)
@pytest.mark.parametrize("batch_first", [False, True])
def test_unpacked_length_and_padding(batch_first, options, path, capfd):
    def encode(x, lengths, layer):
        x = x if batch_first else x.transpose(0, 1)
        packed = rnn.pack_padded_sequence(x, lengths, batch_first, enforce_sorted=False)
        return rnn.pad_packed_sequence(layer(packed)[0], batch_first, **options)

    full = torch.randn(2, 5, 3), torch.tensor([3, 5])
    batch = 2 if torch.__version__ < "2.1" else 3  # Old torch freezes the first state's size.
    short = torch.randn(batch, 7, 3), torch.tensor([2, 4, 1][:batch])
    assert_exports(Apply(encode, nn.GRU(3, 2)), full, short, path=path, **TORCHSCRIPT)
    assert "shape inference" not in capfd.readouterr().err
    assert "_pad_packed_sequence" not in vars(torch._VF)


def test_another_sequence_is_the_longest(exports):
    def batch(x, y):
        return rnn.pad_sequence([x, y], True, -1.0), rnn.pad_sequence([x[:, 0] > 0, y[:, 0] > 0])

    first, second = ((torch.randn(m, 2), torch.randn(n, 2)) for m, n in ((2, 4), (5, 3)))
    exports(batch, first, second)


@needs_dynamo
def test_checks_that_torch_adds_on_sizes(path):
    def calls(x):
        steps = torch.arange(0, 1, 1 / x.shape[2])[: x.shape[2]]
        return F.conv1d(x, x.flip(2), padding=x.shape[2] - 1), x + steps

    assert_exports(calls, (torch.randn(1, 2, 6),), (torch.randn(1, 2, 9),), path=path, dynamo=True)


def test_lstm_with_a_projection(path):
    def encode(x, hidden, cell, layer):
        y, state = layer(x, (hidden, cell))
        return y, *state

    layer = nn.LSTM(3, 4, 2, proj_size=2, bidirectional=True, batch_first=True)
    inputs = torch.randn(2, 3, 3), torch.randn(4, 2, 2), torch.randn(4, 2, 4)
    assert_exports(Apply(encode, layer), inputs, path=path, **TORCHSCRIPT)
    single = Apply(lambda x, layer: layer(x)[0], nn.LSTM(3, 4, proj_size=2))
    assert_exports(single, inputs[:1], path=path)


@needs_dynamo
def test_branch_on_a_truncated_ratio(path):
    def choose(x):
        return x + 1 if int(x.shape[0] / 4) == 1 else x * 2

    assert_exports(choose, (torch.randn(5),), (torch.randn(9),), path=path, dynamo=True)


def test_a_frozen_orientation_is_reported(path):
    model = Apply(lambda x: x + 1 if x.shape[2] <= x.shape[3] else x - 1)
    with pytest.warns(onnxfix.DynamicAxisWarning, match="height"):
        onnxfix.export(model, (torch.randn(1, 1, 6, 12),), path, **SIDES, **TORCHSCRIPT)


def test_a_frozen_order_of_two_lengths_is_reported(path):
    model = Apply(lambda x, y: x.sum() if x.shape[1] < y.shape[1] else y.sum())
    options = {"input_names": ["x", "y"], "dynamic_axes": {"x": {1: "m"}, "y": {1: "n"}}}
    with pytest.warns(onnxfix.DynamicAxisWarning, match="'m'"):
        onnxfix.export(model, (torch.ones(1, 4), torch.ones(1, 32)), path, **options, **TORCHSCRIPT)


@pytest.mark.skipif(torch.__version__ < "2.1", reason="quantized tensors cannot be intercepted")
def test_quantized_model_may_be_one_step_off(path):
    tools = torch.ao.quantization
    model = nn.Sequential(tools.QuantStub(), nn.Conv2d(2, 4, 3), tools.DeQuantStub()).eval()
    model.qconfig = tools.default_qconfig
    image = torch.randn(1, 2, 24, 24)
    model = tools.prepare(model)
    model(image)
    report = export(tools.convert(model), (image,), path, opset_version=13, **TORCHSCRIPT)
    assert 0 < report.max_error < 0.1
