"""Models from stock PyTorch on TVM's Relax frontend."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from exported import exported_renderer, stock_export
from graphs import fix, run
from remote import assert_repaired, runtime
from target_support import obstacles

pytestmark = pytest.mark.real_runtime

IMAGE, TOKENS = (2, 4, 8, 8), (2, 5, 8)
STATIC, BATCH, LENGTH, PLANE = {}, {0: "n"}, {0: "n", 1: "t"}, {0: "n", 2: "h", 3: "w"}


class Net(nn.Module):
    """Calls the function with the input and the parts."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ParameterList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def shuffle_unit(x, conv):
    n, c, h, w = x.shape
    left, right = x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w).chunk(2, 1)
    return torch.cat([left, conv(right).relu()], 1)


def skip_connection(x, conv):
    deep = conv(functional.max_pool2d(x, 2))
    return torch.cat([x, functional.interpolate(deep, scale_factor=2)], 1)


def focus(x, conv):
    parts = [x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]]
    return conv(torch.cat(parts, 1))


def pyramid_head(x, conv):
    return functional.interpolate(conv(x), size=x.shape[2:], mode="bilinear")


def learned_positions(x, table, linear):
    return linear(x + table(torch.arange(x.shape[1])))


def object_queries(x, queries):
    return (queries.repeat(x.shape[0], 1, 1) @ x.transpose(1, 2)).softmax(-1)


def best_tokens(x, score):
    return x.gather(1, score(x).topk(2, 1)[1].expand(-1, -1, 8))


def recurrent(x, cell):
    return cell(x)[0]


MODELS = {
    "cnn": lambda: nn.Sequential(
        nn.Conv2d(4, 4, 3, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU6(),
        nn.MaxPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 3),
    ),
    "transformer": lambda: nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)),
    "style": lambda: nn.Sequential(
        nn.ReflectionPad2d(1), nn.Conv2d(4, 4, 3), nn.InstanceNorm2d(4), nn.PReLU()
    ),
    "shuffle": lambda: Net(shuffle_unit, nn.Conv2d(2, 2, 1)),
    "unet": lambda: Net(skip_connection, nn.Conv2d(4, 4, 3, padding=1)),
    "focus": lambda: Net(focus, nn.Conv2d(16, 4, 3, padding=1)),
    "pyramid": lambda: Net(pyramid_head, nn.Conv2d(4, 2, 2, 2)),
    "positions": lambda: Net(learned_positions, nn.Embedding(16, 8), nn.Linear(8, 4)),
    "queries": lambda: Net(object_queries, torch.randn(1, 3, 8)),
    "pruning": lambda: Net(best_tokens, nn.Linear(8, 1)),
    "lstm": lambda: Net(recurrent, nn.LSTM(8, 4, batch_first=True)),
    "gru": lambda: Net(recurrent, nn.GRU(8, 4, batch_first=True, bidirectional=True)),
}


def export(name, shape, axes, opset=17):
    torch.manual_seed(0)
    options = {"input_names": ["x"], "dynamic_axes": {"x": axes}}
    return stock_export(MODELS[name](), (torch.randn(shape),), opset, **options)


@pytest.mark.parametrize(
    ("name", "shape", "axes", "opset"),
    [
        ("style", IMAGE, STATIC, 17),
        ("style", IMAGE, PLANE, 17),
        ("shuffle", IMAGE, BATCH, 17),
        ("unet", IMAGE, PLANE, 17),
        ("focus", IMAGE, PLANE, 17),
        ("pyramid", IMAGE, STATIC, 11),
        ("pyramid", IMAGE, BATCH, 17),
        ("positions", TOKENS, LENGTH, 17),
        ("queries", TOKENS, BATCH, 17),
        ("pruning", TOKENS, LENGTH, 17),
        ("lstm", TOKENS, STATIC, 17),
        ("gru", TOKENS, BATCH, 17),
    ],
)
def test_it_is_repaired(name, shape, axes, opset):
    assert_repaired("tvm", *export(name, shape, axes, opset))


def assert_right_and_passed(model, feeds):
    real, expected = runtime("tvm"), run(model, feeds)
    assert obstacles(model, real.target) == []
    assert real.verdict(model, feeds, expected) == ("right", "")
    assert real.verdict(fix(model, target=real.target).model, feeds, expected) == ("right", "")


@pytest.mark.parametrize(
    ("name", "shape", "axes"),
    [
        ("cnn", IMAGE, STATIC),
        ("cnn", IMAGE, PLANE),
        ("unet", IMAGE, BATCH),
        ("transformer", TOKENS, STATIC),
        ("transformer", TOKENS, BATCH),
    ],
)
def test_no_false_alarm(name, shape, axes):
    assert_right_and_passed(*export(name, shape, axes))


def test_the_renderer_with_static_shapes_stays_right():
    assert_right_and_passed(*exported_renderer())


@pytest.mark.parametrize("axes", [BATCH, PLANE])
def test_the_renderer_with_dynamic_axes_is_repaired(axes):
    assert_repaired("tvm", *exported_renderer(dynamic_axes={"image": axes, "sketch": axes}))
