"""Models from stock PyTorch for the tests of TensorRT and of an old onnxruntime."""

import torch
import torch.nn.functional as F
from torch import nn

from exported import exported_renderer, stock_export
from networks import Net


def build(name, *arguments):
    """The model and feeds that the function of this name makes, the same each time."""
    torch.manual_seed(0)
    return globals()[name](*arguments)


def export(module, shapes, opset, batched=True):
    names = [f"x{i}" for i in range(len(shapes))]
    axes = {name: {0: "batch"} for name in names if batched}
    inputs = tuple(torch.randn(shape) for shape in shapes)
    return stock_export(module, inputs, opset, input_names=names, dynamic_axes=axes)


def renderer():
    return exported_renderer(20)


def spatial_transformer():
    def formula(locate, image):
        theta = locate(image.flatten(1)).view(-1, 2, 3)
        grid = F.affine_grid(theta, image.shape, align_corners=False)
        return F.grid_sample(image, grid, align_corners=False)

    return export(Net(formula, nn.Linear(192, 6)), [(2, 3, 8, 8)], 20, batched=False)


def volume_registration():
    def formula(flow, volume):
        grid = flow(volume).tanh().permute(0, 2, 3, 4, 1)
        return F.grid_sample(volume, grid, align_corners=True)

    return export(Net(formula, nn.Conv3d(2, 3, 3, padding=1)), [(2, 2, 4, 5, 6)], 20)


def overlapping_patches():
    def formula(expand, patches):
        return F.fold(expand(patches).transpose(1, 2), (6, 6), 3)

    return export(Net(formula, nn.Linear(8, 18)), [(2, 16, 8)], 18, batched=False)


def dilated_pooling():
    layers = nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2, 1, dilation=2), nn.Conv2d(4, 2, 1)
    return export(nn.Sequential(*layers), [(2, 3, 12, 12)], 13)


def pooling_with_indices():
    def formula(encode, image):
        pooled, where = F.max_pool2d(encode(image), 2, return_indices=True)
        return pooled, where

    return export(Net(formula, nn.Conv2d(3, 4, 3, padding=1)), [(2, 3, 8, 8)], 13)


def squeezed_scores():
    def formula(score, tokens):
        scores = score(tokens.flatten(0, 1)).reshape(tokens.size(0), tokens.size(1), -1)
        return F.pad(scores, (0, 0, 0, tokens.size(0))).squeeze(2).softmax(1)

    return export(Net(formula, nn.Linear(8, 1)), [(2, 4, 8)], 13)


def bilinear_form():
    def formula(project, left, right):
        return torch.einsum("bI,bJ->bIJ", project(left), right).flatten(1)

    return export(Net(formula, nn.Linear(8, 4)), [(2, 8), (2, 3)], 13)


def causal_mask():
    def formula(project, x):
        scores = project(x) @ x.transpose(1, 2)
        return scores.masked_fill(~(scores > -1e4).tril(), -1e4).softmax(-1)

    return export(Net(formula, nn.Linear(8, 8)), [(2, 5, 8)], 17)


def majority_vote():
    def formula(classify, x):
        return (classify(x) > 0).long().sum(1).argmax(-1)

    return export(Net(formula, nn.Linear(8, 4)), [(2, 5, 8)], 17)


def reflecting_convolution():
    return export(nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"), [(2, 3, 6, 6)], 19)


def small_cnn(batched):
    features = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Upsample(scale_factor=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4)
    return export(nn.Sequential(*features, *head), [(2, 3, 8, 8)], 13, batched)


def transformer_block(batched):
    def formula(norm, project, mix, x):
        q, k, v = project(norm(x)).view(x.size(0), -1, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind(0)
        heads = (q @ k.transpose(-1, -2) / 8**0.5).softmax(-1) @ v
        return (x + F.gelu(mix(heads.transpose(1, 2).flatten(2))))[:, 1:]

    layers = nn.LayerNorm(16), nn.Linear(16, 48), nn.Linear(16, 16)
    return export(Net(formula, *layers), [(2, 5, 16)], 13, batched)


def lstm(batched):
    layer = nn.LSTM(6, 8, batch_first=True, bidirectional=True)
    return export(Net(lambda layer, x: layer(x)[0], layer), [(2, 5, 6)], 13, batched)
