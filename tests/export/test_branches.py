"""Python branches on sizes, and scripted ones."""

import functools

import onnx
import pytest
import torch
import torch.nn.functional as F

import onnxfix
from export_cases import CASES
from export_support import (
    BEFORE_TORCH_1_12,
    TORCHSCRIPT,
    Apply,
    assert_exports,
    export,
    needs_dynamo,
    operators,
)


def images(*sizes):
    return [(torch.randn(1, 2, *size),) for size in sizes]


@pytest.fixture
def on_dynamo(path):
    return functools.partial(assert_exports, path=path, dynamo=True)


@needs_dynamo
def test_skipped_padding_needs_no_if(on_dynamo, path):
    model = CASES["pad_only_when_size_is_odd"].build()
    on_dynamo(model, *images((8, 8), (7, 9), (6, 5), (3, 4), (1, 1)))
    assert "If" not in operators(path)


@needs_dynamo
def test_skipped_resize_needs_no_if(on_dynamo, path):
    def model(x):
        y = F.interpolate(F.avg_pool2d(x, 2), scale_factor=2.0)
        if y.shape[2:] != x.shape[2:]:
            y = F.interpolate(y, size=x.shape[2:], mode="bilinear")
        return x + y

    on_dynamo(model, *images((8, 8), (7, 9), (6, 5)))
    assert "If" not in operators(path)


@needs_dynamo
def test_different_computations_go_under_if(on_dynamo, path):
    def model(x, linear):
        if len(x) > 8:
            return linear(x[:8]) * torch.tensor([1.0, 2.0]), x
        if x.shape[0] % 2:
            return linear(x).relu() * torch.tensor([3.0, 4.0]), x + 1
        return linear(x), x + 2

    inputs = [(torch.randn(size, 3),) for size in (4, 1, 5, 8, 9, 40)]
    on_dynamo(Apply(model, torch.nn.Linear(3, 2)), *inputs)
    assert "If" in operators(path)
    weights = [item for item in onnx.load(path).graph.initializer if sorted(item.dims) == [2, 3]]
    assert len(weights) == 1


@needs_dynamo
def test_check_of_the_input_is_no_branch(on_dynamo, path):
    runs = []

    def model(x):
        runs.append(1)
        if x.shape[2] % 2:
            raise ValueError("the height is odd")
        return x + 1

    export(Apply(model), images((4, 4))[0], path, validate="off", dynamo=True, **HEIGHT)
    assert len(runs) == 1
    assert operators(path) == ["Add"]


HEIGHT = {"input_names": ["x"], "dynamic_axes": {"x": {2: "height"}}}


def test_branch_that_cannot_be_joined_is_reported(path, exporter):
    def model(x):
        return x.sum(1) if x.shape[2] % 2 else x + 1

    expected = "height" if BEFORE_TORCH_1_12 else r"(?s)height.*test_branches\.py"
    with pytest.warns(onnxfix.OnnxfixWarning, match=expected):
        export(Apply(model), images((4, 4))[0], path, **HEIGHT, **exporter)


@pytest.mark.parametrize(
    "name",
    ["transpose_unknown_rank_after_scripted_loop", "transpose_wrong_rank_after_scripted_branch"],
)
def test_ranks_after_scripted_code(path, name):
    case = CASES[name]
    assert_exports(case.build(), case.args(), case.other_args(), path=path, **TORCHSCRIPT)


class Recurrence(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        states = [x[0]]
        for step in range(x.size(0)):
            states.append(self.linear(states[-1] + x[step]).tanh())
        return torch.stack(states).transpose(0, -1)


@pytest.mark.parametrize("is_nested", [False, True])
def test_ranks_in_a_scripted_module(path, is_nested):
    script = torch.jit.script(Recurrence().eval())
    model = Apply(lambda x, layer: layer(x).transpose(-1, 1), script) if is_nested else script
    inputs = [(torch.randn(length, 2, 4),) for length in (3, 5, 1)]
    assert_exports(model, *inputs, path=path, opset_version=13, **TORCHSCRIPT)


@needs_dynamo
def test_one_graph_for_stages_of_which_the_example_skips_some(path):
    def model(x):
        for _ in range(4):
            if x.shape[2] % 2:
                x = F.pad(x, (0, x.shape[2] % 2))
            x = F.avg_pool1d(x, 2)
        return x

    lengths = (52, 64, 49, 43)
    assert_exports(model, *([torch.randn(2, 2, n)] for n in lengths), path=path, dynamo=True)
    assert "If" not in operators(path)
