"""Models from stock PyTorch in RKNN-Toolkit2's converter, compiler and simulator."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import networks
from exported import exported_renderer
from graphs import fix, run
from networks import Net, conv, exported, image, sequence
from remote import assert_repaired, runtime
from target_support import obstacles, verdicts

pytestmark = pytest.mark.real_runtime
each_release = pytest.mark.parametrize("environment", ["rknn", "rknn-2.3.2"])

# The NPU, and so the simulator, computes in float16.
FLOAT16 = {"rtol": 1e-2, "atol": 1e-2}


def focus():
    """YOLOv5's first layer."""

    def layer(first, x):
        parts = [x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]]
        return F.silu(first(torch.cat(parts, 1)))

    return Net(layer, conv(12, 16)), (torch.randn(1, 3, 64, 64),)


def box_overlap():
    """The intersection of predicted boxes with an anchor."""

    def area(head, x):
        low, high = head(x).sigmoid().chunk(2, 1)
        return (torch.minimum(high + 1, low + 1) - torch.maximum(low, high)).prod(1)

    return Net(area, conv(3, 4)), image(8)


def selu_classifier():
    return nn.Sequential(nn.Linear(8, 8), nn.SELU(), nn.Linear(8, 3), nn.Softsign()), sequence()


def plain_rnn():
    return networks.recurrent(nn.RNN(8, 4, batch_first=True))


def unbiased_lstm():
    return networks.recurrent(nn.LSTM(8, 4, batch_first=True, bias=False))


def gru_classifier():
    layers = nn.GRU(8, 4, batch_first=True, bidirectional=True), nn.Linear(4, 3)
    return Net(lambda gru, head, x: head(gru(x)[1]), *layers), sequence()


def video_stem():
    layers = nn.Conv3d(2, 4, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2)
    return nn.Sequential(*layers), (torch.randn(1, 2, 4, 8, 8),)


def outlier_mask():
    def mask(first, x):
        return torch.where((x < -1) | (x > 1), 0, first(x))

    return Net(mask, conv(3, 3)), image(8)


@each_release
@pytest.mark.parametrize(
    ("network", "opset"),
    [
        (box_overlap, 17),
        (selu_classifier, 17),
        (unbiased_lstm, 17),
        (gru_classifier, 17),
        (video_stem, 17),
        (outlier_mask, 17),
        (networks.transformer, 20),
    ],
)
def test_it_is_repaired(environment, network, opset):
    assert_repaired(environment, *exported(network, opset), **FLOAT16)


@each_release
@pytest.mark.parametrize("network", [plain_rnn, networks.upscaler])
def test_a_long_decomposition_is_taken(environment, network):
    assert_repaired(environment, *exported(network, 17), **FLOAT16, seconds=90)


@pytest.mark.parametrize(("environment", "opset"), [("rknn-2.3.2", 16), ("rknn", 20)])
def test_the_renderer_is_repaired(environment, opset):
    """2.3.2 has no GridSample. 2.5.0 has, but neither reads opset 20.

    Its image is smooth: float16 moves a sample by up to 0.03 pixels at this size, whatever the
    model. The size is one at which float16 could not hold the position of each pixel in a list.
    """
    model, feeds = exported_renderer(opset, size=64)
    coarse = torch.from_numpy(feeds["image"][..., :4, :4])
    feeds["image"] = F.interpolate(coarse, (64, 64), mode="bilinear").numpy()
    assert_repaired(environment, model, feeds, **FLOAT16)


@each_release
def test_an_open_batch_is_repaired_by_giving_its_size(environment):
    model, feeds = exported(networks.cnn, 17, open_batch=True)
    assert verdicts(model, runtime(environment).target) == ["refuses"]
    assert_repaired(environment, model, feeds, input_shapes={"x": feeds["x"].shape}, **FLOAT16)


@each_release
def test_focus_stays_on_the_npu_after_fix(environment):
    real, (model, feeds) = runtime(environment), exported(focus, 12)
    assert set(verdicts(model, real.target)) == {"cpu-fallback Slice"}
    fixed = fix(model, target=real.target)
    assert fixed.ops == ["Conv", "Sigmoid", "Mul"]
    options = {"not_on_cpu": ["Slice", "Conv"], **FLOAT16}
    assert real.verdict(fixed.model, feeds, run(model, feeds), **options) == ("right", "")


@each_release
def test_other_strided_slices_leave_the_npu_until_fix(environment):
    """The toolkit recognises Focus in YOLOv5's own spelling, but no strided Slice as such."""

    def subsampler():
        return Net(lambda first, x: first(x)[..., ::2, 1::2].relu(), conv(3, 8)), image()

    real, (model, feeds) = runtime(environment), exported(subsampler, 12)
    expected, options = run(model, feeds), {"not_on_cpu": ["Slice", "Conv"], **FLOAT16}
    assert real.verdict(model, feeds, expected, **options)[1] == "RuntimeError: on the CPU: Slice"
    fixed = fix(model, target=real.target).model
    assert real.verdict(fixed, feeds, expected, **options) == ("right", "")


@each_release
@pytest.mark.parametrize("network", [networks.cnn, networks.transformer, networks.lstm])
def test_no_false_alarm(environment, network):
    real, (model, feeds) = runtime(environment), exported(network, 17)
    expected = run(model, feeds)
    assert obstacles(model, real.target) == []
    assert real.verdict(model, feeds, expected, **FLOAT16) == ("right", "")
    fixed = fix(model, target=real.target).model
    assert real.verdict(fixed, feeds, expected, **FLOAT16) == ("right", "")
