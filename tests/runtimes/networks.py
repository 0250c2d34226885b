"""Small networks in the manner of well-known ones, for OpenCV and OpenVINO."""

import torch
import torch.nn.functional as F
from torch import nn

from exported import stock_export


class Net(nn.Module):
    """`function` gets the layers, and then the inputs."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*self.layers, *inputs)


def conv(inputs, outputs, size=3, **options):
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, **options)


def image(size=16):
    return (torch.randn(2, 3, size, size),)


def sequence():
    return (torch.randn(2, 6, 8),)


def cnn():
    def run(first, norm, second, head, x):
        x = F.max_pool2d(norm(first(x)).relu(), 3, 2, 1)
        return head(F.adaptive_avg_pool2d(x + second(x), 1).flatten(1)).softmax(1)

    return Net(run, conv(3, 8), nn.BatchNorm2d(8), conv(8, 8), nn.Linear(8, 5)), image()


def transformer():
    def run(norm, qkv, mlp, x):
        batch, length, width = x.shape
        parts = qkv(norm(x)).reshape(batch, length, 3, 2, width // 2).permute(2, 0, 3, 1, 4)
        weights = (parts[0] @ parts[1].transpose(-2, -1) * 0.5).softmax(-1)
        x = x + (weights @ parts[2]).transpose(1, 2).reshape(batch, length, width)
        return x + mlp(x)

    mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
    return Net(run, nn.LayerNorm(8), nn.Linear(8, 24), mlp), sequence()


def recurrent(layer):
    return Net(lambda rnn, head, x: head(rnn(x)[0]), layer, nn.LazyLinear(3)), sequence()


def lstm():
    return recurrent(nn.LSTM(8, 4, batch_first=True))


def two_way_gru():
    return recurrent(nn.GRU(8, 4, batch_first=True, bidirectional=True))


def styliser():
    norm = nn.InstanceNorm2d(4, affine=True)
    nn.init.normal_(norm.weight)
    return nn.Sequential(conv(3, 4), norm, nn.ReLU()), image(8)


def mobile_block():
    layers = conv(3, 8, 1), nn.ReLU6(), conv(8, 8, groups=8), nn.ReLU6(), conv(8, 4, 1)
    return nn.Sequential(*layers), (image()[0] * 9,)


def detector():
    """YOLOv8's neck and box decoding."""

    def run(down, mix, head, x):
        left, right = F.silu(down(x)).chunk(2, 1)
        x = torch.cat([left, F.interpolate(F.max_pool2d(right, 2), scale_factor=2.0)], 1)
        boxes, scores = head(F.silu(mix(x))).flatten(2).split((4, 3), 1)
        near, far = boxes.chunk(2, 1)
        anchors = torch.linspace(0, 1, 128).reshape(1, 2, 64)
        return torch.cat([anchors - near, anchors + far, scores.sigmoid()], 1)

    return Net(run, conv(3, 8, stride=2), conv(8, 8), conv(8, 7, 1)), image()


def best_boxes():
    """YOLOv10's choice of the best classes and places, without suppression."""

    def run(head, x):
        scores, index = head(x).permute(0, 2, 3, 1).flatten(1).sigmoid().topk(6)
        return torch.stack([scores, (index // 5).float(), (index % 5).float()], -1)

    return Net(run, conv(3, 5)), image(8)


def segmenter():
    """An average that leaves out the padding, as in Inception."""

    def run(first, head, x):
        x = first(x).relu()
        wide = F.max_pool2d(x, 3, 1, 1) + F.avg_pool2d(x, 3, 1, 1, False, False)
        return F.interpolate(head(wide), scale_factor=2.0, mode="bilinear")

    return Net(run, conv(3, 8, stride=2), conv(8, 4, 1)), image()


def upscaler():
    def run(body, x):
        return F.pixel_shuffle(body(x), 2) + F.interpolate(x, scale_factor=2.0, mode="bicubic")

    return Net(run, conv(3, 12)), image(8)


def vocoder():
    layers = nn.ReflectionPad1d(3), nn.Conv1d(6, 8, 7), nn.LeakyReLU(0.2)
    return nn.Sequential(*layers, nn.ConvTranspose1d(8, 2, 4, 2, 1), nn.Tanh()), sequence()


def causal_attention():
    """GPT-2's, with its boolean mask and the tanh form of Gelu."""
    mask = torch.ones(6, 6, dtype=torch.bool).tril()

    def run(qkv, x):
        query, key, value = qkv(x).split(8, 2)
        weights = torch.where(mask, query @ key.transpose(1, 2), -1e4).softmax(-1)
        return F.gelu(weights @ value, approximate="tanh")

    return Net(run, nn.Linear(8, 24)), sequence()


def global_norm():
    """Conv-TasNet's and MobileViTv2's norm over all of a sample."""

    def run(first, x):
        x = first(x)
        centred = x - x.mean((1, 2, 3), keepdim=True)
        return centred / ((centred * centred).mean((1, 2, 3), keepdim=True) + 1e-5).sqrt()

    return Net(run, conv(3, 8)), image(8)


def flip_averaging():
    return Net(lambda body, x: body(x) + body(x.flip(3)).flip(3), conv(3, 4)), image(8)


def volume_warp():
    """VoxelMorph's spatial transformer."""

    def run(flow, x):
        return F.grid_sample(x, flow(x).permute(0, 2, 3, 4, 1).tanh(), align_corners=True)

    return Net(run, nn.Conv3d(2, 3, 3, padding=1)), (torch.randn(1, 2, 4, 5, 6),)


def patch_folding():
    """The overlapping patches of VOLO and FuseFormer."""

    def run(mix, x):
        return F.fold(mix(F.unfold(x, 3, padding=1, stride=2)), (8, 8), 3, padding=1, stride=2)

    return Net(run, nn.Conv1d(27, 27, 1)), image(8)


def class_centres():
    """The sum of the features in each cell, as point-cloud networks pool."""

    def run(embed, x):
        return torch.zeros(2, 6, 8).scatter_add(-1, (x > 0).long(), embed(x))

    return Net(run, nn.Linear(8, 8)), sequence()


def volume_decoder():
    layers = nn.Conv3d(2, 3, 3, padding=1), nn.Upsample(scale_factor=2.0, mode="trilinear")
    return nn.Sequential(*layers), (torch.randn(1, 2, 3, 4, 5),)


def signal_decoder():
    return nn.Sequential(nn.Upsample(scale_factor=2.0), nn.Conv1d(6, 2, 3)), sequence()


def old_segmenter():
    """For opset 9, whose Upsample has no half_pixel."""
    return nn.Sequential(conv(3, 4), nn.Upsample(scale_factor=2.0, mode="bilinear")), image(8)


def old_pyramid():
    """For opset 9, with a level that is not twice the next."""
    return Net(lambda side, x: F.interpolate(side(x), size=(13, 13)), conv(3, 4)), image(7)


def text_reader():
    """CRNN's padded pool, on an odd width."""
    return nn.Sequential(conv(3, 4), nn.MaxPool2d(2, 2, 1, ceil_mode=True), conv(4, 4)), image(7)


def folding_penalty():
    """The Jacobian determinant, by which registration finds folds in a flow."""

    def run(jacobian, x):
        return (-torch.linalg.det(jacobian(x).permute(0, 2, 3, 1).reshape(-1, 2, 2))).relu()

    return Net(run, conv(3, 4)), image(8)


def exported(network, opset, open_batch=False):
    """Return the model and its feeds."""
    torch.manual_seed(0)
    module, inputs = network()
    module(*inputs)  # which sizes the lazy layers
    axes = {"x": {0: "batch"}, "y": {0: "batch"}} if open_batch else None
    return stock_export(
        module, inputs, opset, input_names=["x"], output_names=["y"], dynamic_axes=axes
    )
