"""The benchmark's PyTorch models: real architectures at real size, with seeded random weights.

    model = MODELS["bert"]
    torch.onnx.export(model.module(), model.inputs("example"), path, dynamo=True,
                      input_names=model.input_names, output_names=model.output_names,
                      dynamic_shapes=model.dynamic_shapes())

Inputs come at three sizes: "static" for an export with fixed shapes, "example" for a dynamic
export (no dynamic axis is 1, which torch.export would freeze), and "second", at which every dynamic
axis differs from the example.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree
from torchvision import models as vision

from .weights import randomise

SIZES = ("static", "example", "second")


@dataclass(frozen=True)
class TorchModel:
    build: Callable[[], nn.Module]
    draw: Callable[..., tuple[Any, ...]]
    sizes: tuple[tuple[int, ...], ...]  # the arguments of `draw`, in the order of SIZES
    dynamic_axes: dict[str, dict[int, str]]  # every input, in flattened order
    output_names: list[str]

    @property
    def input_names(self) -> list[str]:
        return list(self.dynamic_axes)

    def module(self) -> nn.Module:
        example = self.inputs("static")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            module = self.build().eval()
            randomise(module, example)
        return module

    def inputs(self, size: str) -> tuple[Any, ...]:
        """The positional arguments of the module at one of SIZES."""
        index = SIZES.index(size)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(1 + index)
            return self.draw(*self.sizes[index])

    def feeds(self, size: str) -> dict[str, Any]:
        """The same inputs as arrays, by ONNX input name."""
        tensors = pytree.tree_leaves(self.inputs(size))
        return {name: tensor.numpy() for name, tensor in zip(self.input_names, tensors)}

    def dynamic_shapes(self) -> tuple[Any, ...]:
        """`dynamic_axes` in the form that the dynamo exporter takes."""
        structure = pytree.tree_structure(self.inputs("example"))
        return pytree.tree_unflatten([dict(axes) for axes in self.dynamic_axes.values()], structure)


class DeepLab(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = vision.segmentation.deeplabv3_resnet50(weights_backbone=None)

    def forward(self, image: Tensor) -> Tensor:
        return self.net(image)["out"]


class Raft(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = vision.optical_flow.raft_small()

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        return self.net(first, second, num_flow_updates=2)[-1]


class FasterRcnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.net = vision.detection.fasterrcnn_resnet50_fpn(
            weights_backbone=None, min_size=320, max_size=512, rpn_post_nms_top_n_test=200
        )
        # Spread the class scores, or none passes the threshold and every output is empty.
        nn.init.normal_(self.net.roi_heads.box_predictor.cls_score.weight, std=0.1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        found = self.net([image])[0]
        return found["boxes"], found["labels"], found["scores"]


class Bert(nn.Module):
    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.net = BertModel(BertConfig())

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> tuple[Tensor, Tensor]:
        result = self.net(input_ids=ids, attention_mask=mask, token_type_ids=types)
        return result.last_hidden_state, result.pooler_output


class Gpt2(nn.Module):
    def __init__(self) -> None:
        from transformers import GPT2Config, GPT2LMHeadModel

        super().__init__()
        self.net = GPT2LMHeadModel(GPT2Config())

    def forward(self, ids: Tensor, mask: Tensor, past: list[Tensor]) -> tuple[Tensor, ...]:
        from transformers import DynamicCache

        cache = DynamicCache(list(zip(past[::2], past[1::2])))
        result = self.net(input_ids=ids, attention_mask=mask, past_key_values=cache, use_cache=True)
        layers = result.past_key_values.layers
        return (result.logits, *(t for layer in layers for t in (layer.keys, layer.values)))


class Whisper(nn.Module):
    def __init__(self) -> None:
        from transformers import WhisperConfig, WhisperForConditionalGeneration

        super().__init__()
        # The default configuration is that of whisper-tiny.
        self.net = WhisperForConditionalGeneration(WhisperConfig())

    def forward(self, features: Tensor, ids: Tensor, mask: Tensor) -> Tensor:
        # Without a mask, transformers calls torch.diff, which TorchScript cannot export.
        return self.net(
            features, decoder_input_ids=ids, decoder_attention_mask=mask, use_cache=False
        ).logits


def _images(batch: int, height: int = 224, width: int = 224) -> tuple[Tensor]:
    return (torch.randn(batch, 3, height, width),)


def _image_pair(batch: int, height: int, width: int) -> tuple[Tensor, Tensor]:
    return _images(batch, height, width) + _images(batch, height, width)


def _photo(height: int, width: int) -> tuple[Tensor]:
    return (torch.rand(3, height, width),)


def _padding_mask(batch: int, length: int) -> Tensor:
    # Some padding, so that the mask matters to the outputs and tracing cannot drop it.
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, 1:3] = 0
    return mask


def _sentences(batch: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    shape = (batch, length)
    return torch.randint(30000, shape), _padding_mask(*shape), torch.randint(2, shape)


def _continuation(batch: int, length: int, past: int) -> tuple[Tensor, Tensor, list[Tensor]]:
    cache = [torch.randn(batch, 12, past, 64) for _ in _CACHE]
    return torch.randint(50000, (batch, length)), _padding_mask(batch, past + length), cache


def _speech(batch: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    shape = (batch, length)
    return torch.randn(batch, 80, 3000), torch.randint(50000, shape), _padding_mask(*shape)


_CACHE = [f"{layer}_{kind}" for layer in range(12) for kind in ("key", "value")]
_BATCH = {0: "batch"}
_IMAGE = {0: "batch", 2: "height", 3: "width"}
_TEXT = {0: "batch", 1: "sequence"}
_IMAGE_SIZES = ((1, 224, 224), (2, 224, 224), (3, 131, 170))
_BATCH_SIZES = ((1,), (2,), (3,))

MODELS = {
    "resnet50": TorchModel(vision.resnet50, _images, _IMAGE_SIZES, {"image": _IMAGE}, ["logits"]),
    "shufflenet": TorchModel(
        vision.shufflenet_v2_x1_0, _images, _IMAGE_SIZES, {"image": _IMAGE}, ["logits"]
    ),
    "deeplabv3": TorchModel(
        DeepLab, _images, ((1, 224, 224), (2, 128, 160), (3, 99, 70)), {"image": _IMAGE}, ["logits"]
    ),
    "raft": TorchModel(
        Raft,
        _image_pair,
        ((1, 128, 160), (2, 128, 160), (3, 168, 136)),
        {"first": _IMAGE, "second": _IMAGE},
        ["flow"],
    ),
    "swin": TorchModel(vision.swin_t, _images, _BATCH_SIZES, {"image": _BATCH}, ["logits"]),
    "vit": TorchModel(vision.vit_b_16, _images, _BATCH_SIZES, {"image": _BATCH}, ["logits"]),
    "fasterrcnn": TorchModel(
        FasterRcnn,
        _photo,
        ((320, 400), (320, 400), (371, 290)),
        {"image": {1: "height", 2: "width"}},
        ["boxes", "labels", "scores"],
    ),
    "bert": TorchModel(
        Bert,
        _sentences,
        ((1, 32), (2, 16), (3, 23)),
        {"input_ids": _TEXT, "attention_mask": _TEXT, "token_type_ids": _TEXT},
        ["hidden", "pooled"],
    ),
    "gpt2": TorchModel(
        Gpt2,
        _continuation,
        ((1, 4, 9), (2, 4, 9), (3, 7, 5)),
        {
            "input_ids": _TEXT,
            "attention_mask": {0: "batch", 1: "total"},
            **{f"past_{name}": {0: "batch", 2: "past"} for name in _CACHE},
        },
        ["logits", *(f"present_{name}" for name in _CACHE)],
    ),
    "whisper": TorchModel(
        Whisper,
        _speech,
        ((1, 8), (2, 8), (1, 13)),
        {"features": _BATCH, "decoder_ids": _TEXT, "decoder_mask": _TEXT},
        ["logits"],
    ),
}
