"""Library functions that torch.export cannot follow, replaced for the length of an export."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """Move each class's boxes clear of the others', without branching on the number of boxes."""
    reach = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).max() + 1
    shifted = boxes + (idxs.to(boxes.dtype) * reach)[:, None]
    return torch.ops.torchvision.nms(shifted, scores, iou_threshold)


# (module, name, the module that defines the original, stand-in)
_STAND_INS = (
    ("torchvision.ops.boxes", "batched_nms", "torchvision.ops.boxes", _batched_nms),
    ("torchvision.ops", "batched_nms", "torchvision.ops.boxes", _batched_nms),
)


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    """Only in libraries that are already imported, and never over a user's own replacement."""
    with contextlib.ExitStack() as stack:
        for module_name, name, home, stand_in in _STAND_INS:
            module = sys.modules.get(module_name)
            original = getattr(module, name, None)
            if getattr(original, "__module__", None) == home:
                stack.callback(setattr, module, name, original)
                setattr(module, name, stand_in)
        yield
