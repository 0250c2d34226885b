"""A talking-face renderer that stock PyTorch cannot export below opset 16.

It resizes a sketch of the face to each of its scales, lets the sketch steer SPADE blocks, and
warps a reference image by the flow that it predicts.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SKETCH_CHANNELS = 15
INPUT_NAMES = ["image", "sketch"]
OUTPUT_NAMES = ["frame", "flow"]
DYNAMIC_AXES = {
    "image": {0: "batch", 2: "height", 3: "width"},
    "sketch": {0: "batch", 2: "height", 3: "width"},
}


class Spade(nn.Module):
    """Instance normalisation whose scale and shift are convolutions of the sketch."""

    def __init__(self, channels: int, hidden: int = 16) -> None:
        super().__init__()
        self.norm = nn.InstanceNorm2d(channels, affine=False)
        self.shared = nn.Conv2d(SKETCH_CHANNELS, hidden, 3, padding=1)
        self.scale = nn.Conv2d(hidden, channels, 3, padding=1)
        self.shift = nn.Conv2d(hidden, channels, 3, padding=1)

    def forward(self, features: Tensor, sketch: Tensor) -> Tensor:
        hidden = F.relu(self.shared(self.fit(sketch, features)))
        modulated: Tensor = self.norm(features) * (1 + self.scale(hidden)) + self.shift(hidden)
        return modulated

    def fit(self, sketch: Tensor, features: Tensor) -> Tensor:
        return F.interpolate(sketch, size=features.shape[2:], mode="bilinear", align_corners=False)


class NormalizingSpade(Spade):
    """Also normalises the sketch, directly after it is resized."""

    def fit(self, sketch: Tensor, features: Tensor) -> Tensor:
        return F.instance_norm(super().fit(sketch, features))


class Renderer(nn.Module):
    """Takes an image and a sketch whose height and width are multiples of 4."""

    def __init__(self, norm_after_resize: bool = False, channels: int = 32) -> None:
        super().__init__()
        spade = NormalizingSpade if norm_after_resize else Spade
        self.encoder = nn.Sequential(
            nn.Conv2d(3, channels // 2, 3, stride=2, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(channels // 2, channels, 3, stride=2, padding=1),
        )
        self.spade_1 = spade(channels)
        self.spade_2 = spade(channels)
        self.shuffle = nn.PixelShuffle(2)
        self.spade_3 = spade(channels // 4)
        self.to_flow = nn.Conv2d(channels // 4, 2, 3, padding=1)

    def forward(self, image: Tensor, sketch: Tensor) -> tuple[Tensor, Tensor]:
        features = F.leaky_relu(self.spade_1(self.encoder(image), sketch), 0.2)
        features = F.leaky_relu(self.spade_2(features, sketch), 0.2)
        features = F.leaky_relu(self.spade_3(self.shuffle(features), sketch), 0.2)
        flow = 0.1 * torch.tanh(self.to_flow(features))
        flow = F.interpolate(flow, size=image.shape[2:], mode="bilinear", align_corners=False)
        grid = _identity_grid(image) + flow.permute(0, 2, 3, 1)
        return F.grid_sample(image, grid, padding_mode="border", align_corners=False), flow


def _identity_grid(image: Tensor) -> Tensor:
    """Return the centre of each pixel as (x, y), from -1 to 1."""
    height, width = image.shape[2:]
    ys = (2 * torch.arange(height).float() + 1) / height - 1
    xs = (2 * torch.arange(width).float() + 1) / width - 1
    return torch.stack((xs[None, :].expand(height, width), ys[:, None].expand(height, width)), 2)


def build(norm_after_resize: bool = False) -> Renderer:
    """Return a renderer in eval mode, with the same random weights every time."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return Renderer(norm_after_resize).eval()


def example_inputs(batch: int = 1, height: int = 128, width: int = 128) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(1)
    image = torch.rand(batch, 3, height, width, generator=generator)
    sketch = torch.rand(batch, SKETCH_CHANNELS, height, width, generator=generator)
    return image, sketch
