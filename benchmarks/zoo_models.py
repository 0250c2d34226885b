"""Real architectures to export: the smallest member of each family, with seeded random weights."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, Callable

import torch
from torch import Tensor, nn
from torchvision import models as vision

from benchmarks.models import MODELS


@dataclasses.dataclass(frozen=True)
class Entry:
    """``draw`` makes the inputs at each of ``sizes``. The first is the example."""

    build: Callable[[], nn.Module]
    draw: Callable[..., tuple[Any, ...]]
    sizes: tuple[tuple[int, ...], ...]
    axes: tuple[dict[int, str], ...]


class Calling(nn.Module):
    def __init__(self, function: Callable[..., Any], *layers: nn.Module) -> None:
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*self.layers, *inputs)


ZOO: dict[str, Entry] = {}
_BATCH = {0: "batch"}
_IMAGE = {0: "batch", 2: "height", 3: "width"}
_CLIP = {0: "batch", 2: "frames", 3: "height", 4: "width"}


def _pixels(batch: int, *sizes: int) -> tuple[Tensor]:
    return (torch.rand(batch, 3, *sizes),)


def _add_image_model(name: str, build: Callable[[], nn.Module], only: tuple[int, ...] = ()) -> None:
    """``only`` is the size of a model that takes no other. The example has a batch of one."""
    sizes = ((1, *only), (3, *only)) if only else ((1, 224, 224), (2, 131, 170))
    ZOO[name] = Entry(build, _pixels, sizes, (_BATCH if only else _IMAGE,))


# torchvision

_CLASSIFIERS = """alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet
    inception_v3 mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_y_400mf resnet18 resnext50_32x4d
    wide_resnet50_2 shufflenet_v2_x0_5 squeezenet1_1 vgg11"""
_OPTIONS: dict[str, dict[str, Any]] = {
    "googlenet": {"init_weights": False},
    "inception_v3": {"init_weights": False},
}
for _name in _CLASSIFIERS.split():
    _build = functools.partial(vision.get_model, _name, **_OPTIONS.get(_name, {}))
    _add_image_model(f"torchvision/{_name}", _build)
for _name in ("maxvit_t", "swin_t", "swin_v2_t", "vit_b_32"):
    _add_image_model(f"torchvision/{_name}", functools.partial(vision.get_model, _name), (224, 224))
for _name in ("deeplabv3_mobilenet_v3_large", "fcn_resnet50", "lraspp_mobilenet_v3_large"):
    _build = functools.partial(vision.get_model, _name, weights_backbone=None)
    _add_image_model(f"torchvision/{_name}", _build)

for _name in ("r3d_18", "mc3_18", "r2plus1d_18", "s3d"):
    _sizes = (
        ((1, 16, 224, 224), (2, 18, 232, 224))
        if _name == "s3d"
        else ((1, 8, 64, 64), (2, 6, 45, 70))
    )
    _build = functools.partial(vision.get_model, _name)
    ZOO[f"torchvision/{_name}"] = Entry(_build, _pixels, _sizes, (_CLIP,))
_add_image_model("torchvision/swin3d_t", vision.video.swin3d_t, (8, 112, 112))
_add_image_model("torchvision/mvit_v2_s", vision.video.mvit_v2_s, (16, 224, 224))


def _detector(name: str, options: dict[str, Any]) -> nn.Module:
    net = vision.get_model(name, weights_backbone=None, num_classes=2, **options)
    for path, layer in net.named_modules():
        # Spread the scores, so that some pass the threshold and few are tied.
        if path.endswith(("cls_score", "cls_logits")):
            nn.init.normal_(layer.weight, std=0.05)
        # SSD's best scores would round to the same number just below 1, in no defined order.
        if name == "ssd300_vgg16" and "classification_head.module_list." in path:
            layer.weight.data *= 0.1
    return Calling(lambda net, image: net([image])[0], net)


_SMALL = {"min_size": 256, "max_size": 384}
_TWO_STAGE = {**_SMALL, "rpn_post_nms_top_n_test": 50, "box_detections_per_img": 8}
_ONE_STAGE = {"score_thresh": 0.01, "detections_per_img": 8}
_DETECTORS = {
    "fasterrcnn_mobilenet_v3_large_fpn": _TWO_STAGE,
    "maskrcnn_resnet50_fpn": _TWO_STAGE,
    "keypointrcnn_resnet50_fpn": _TWO_STAGE,
    "retinanet_resnet50_fpn": {**_SMALL, **_ONE_STAGE},
    "fcos_resnet50_fpn": {**_SMALL, **_ONE_STAGE},
    "ssd300_vgg16": _ONE_STAGE,
    "ssdlite320_mobilenet_v3_large": _ONE_STAGE,
}
for _name, _options in _DETECTORS.items():
    ZOO[f"torchvision/{_name}"] = Entry(
        functools.partial(_detector, _name, _options),
        lambda *size: (torch.rand(3, *size),),
        ((240, 320), (301, 222)),
        ({1: "height", 2: "width"},),
    )

# Optical flow and transformers

for _name, _source in (
    ("raft", "torchvision"),
    *((n, "transformers") for n in ("bert", "gpt2", "whisper")),
):
    _model = MODELS[_name]
    _axes = tuple(_model.dynamic_axes.values())
    ZOO[f"{_source}/{_name}"] = Entry(
        _model.build, _model.draw, (_model.sizes[0], (2, *_model.sizes[2][1:])), _axes
    )


def _detr() -> nn.Module:
    from transformers import DetrForObjectDetection

    def detect(net: nn.Module, image: Tensor) -> tuple[Tensor, Tensor]:
        result = net(image)
        return result.logits, result.pred_boxes

    return Calling(detect, DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"))


_add_image_model("transformers/detr", _detr)

# timm


def _timm(name: str, **options: Any) -> nn.Module:
    import timm

    return timm.create_model(name, **options)


_TIMM_AT_ANY_SIZE = """convnextv2_atto tf_efficientnet_lite0 ghostnet_100 mobilenetv4_conv_small
    mobilevit_xxs dm_nfnet_f0 resnest14d edgenext_xx_small poolformer_s12 pvt_v2_b0
    xcit_nano_12_p16_224 focalnet_tiny_srf repvgg_a0"""
_TIMM_AT_ONE_SIZE = {
    "deit_tiny_distilled_patch16_224": 224,
    "eva02_tiny_patch14_224": 224,
    "levit_128s": 224,
    "resmlp_12_224": 224,
    "coatnet_nano_rw_224": 224,
    "halonet26t": 256,
    "swin_tiny_patch4_window7_224": 224,
}
for _name in _TIMM_AT_ANY_SIZE.split():
    _add_image_model(f"timm/{_name}", functools.partial(_timm, _name))
ZOO["timm/dla34"] = Entry(
    functools.partial(_timm, "dla34"), _pixels, ((1, 224, 224), (2, 128, 192)), (_IMAGE,)
)
for _name, _side in _TIMM_AT_ONE_SIZE.items():
    _add_image_model(f"timm/{_name}", functools.partial(_timm, _name), (_side, _side))

# kornia


def _homography(batch: int) -> Tensor:
    return torch.eye(3) + torch.randn(batch, 3, 3) * torch.tensor([0.1, 0.1, 2]) * torch.tensor(
        [[1], [1], [0.01]]
    )


def _corners(batch: int) -> Tensor:
    return torch.tensor([[0.0, 0], [20, 0], [20, 20], [0, 20]]) + 3 * torch.rand(batch, 4, 2)


def _kornia(function: Callable[..., Any]) -> nn.Module:
    import kornia

    return Calling(functools.partial(function, kornia))


_WARPS: dict[str, tuple[Callable[..., Any], Callable[[int], Tensor]]] = {
    "warp_perspective": (lambda k, x, m: k.geometry.warp_perspective(x, m, (20, 24)), _homography),
    "warp_affine": (lambda k, x, m: k.geometry.warp_affine(x, m[:, :2], x.shape[2:]), _homography),
    "homography_warp": (lambda k, x, m: k.geometry.homography_warp(x, m, (9, 8)), _homography),
    "rotate": (lambda k, x, angle: k.geometry.rotate(x, angle), lambda n: 90 * torch.rand(n)),
    "crop_and_resize": (lambda k, x, box: k.geometry.crop_and_resize(x, box, (8, 9)), _corners),
}
_FILTERS: dict[str, Callable[..., Any]] = {
    "gaussian_blur2d": lambda k, x: k.filters.gaussian_blur2d(x, (5, 5), (1.5, 1.5)),
    "box_blur": lambda k, x: k.filters.box_blur(x, 3),
    "median_blur": lambda k, x: k.filters.median_blur(x, 3),
    "bilateral_blur": lambda k, x: k.filters.bilateral_blur(x, 3, 0.1, (1.5, 1.5)),
    "motion_blur": lambda k, x: k.filters.motion_blur(x, 5, 30.0, 0.5),
    "sobel": lambda k, x: k.filters.sobel(x),
    "laplacian": lambda k, x: k.filters.laplacian(x, 3),
    "unsharp_mask": lambda k, x: k.filters.unsharp_mask(x, (3, 3), (1.0, 1.0)),
    "canny": lambda k, x: k.filters.canny(x, hysteresis=False)[0],
    "pyrdown": lambda k, x: k.geometry.pyrdown(x),
    "resize": lambda k, x: k.geometry.resize(x, (11, 9)),
}
_SMALL_IMAGES = ((1, 32, 40), (3, 27, 25))
for _name, (_function, _operand) in _WARPS.items():
    ZOO[f"kornia/{_name}"] = Entry(
        functools.partial(_kornia, _function),
        lambda n, *size, operand=_operand: (*_pixels(n, *size), operand(n)),
        _SMALL_IMAGES,
        (_IMAGE, _BATCH),
    )
for _name, _function in _FILTERS.items():
    _build = functools.partial(_kornia, _function)
    ZOO[f"kornia/{_name}"] = Entry(_build, _pixels, _SMALL_IMAGES, (_IMAGE,))
