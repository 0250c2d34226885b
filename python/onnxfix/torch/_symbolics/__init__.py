"""onnxfix's own translations of PyTorch operators: a function and a row for each.

A symbolic for the TorchScript exporter alone may return NotImplemented, which leaves the node
to torch. Of the rows that apply to an export, an operator's last one is used.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from onnxfix.torch._symbolics import norms, resize, sampling
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_BOTH = (TORCHSCRIPT, DYNAMO)
_TORCHSCRIPT_ONLY = (TORCHSCRIPT,)
_ANY_OPSET = range(sys.maxsize)
_BELOW_11 = range(11)

BUILT_IN: list[tuple[str, Callable[..., Any], tuple[str, ...], range]] = [
    ("aten::__interpolate", resize.interpolate, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::batch_norm", norms.batch_norm, _TORCHSCRIPT_ONLY, _ANY_OPSET),
    ("aten::grid_sampler", sampling.grid_sampler, _BOTH, _ANY_OPSET),
    ("aten::grid_sampler", sampling.grid_sampler_16, _TORCHSCRIPT_ONLY, range(16, 20)),
    ("aten::grid_sampler_2d", sampling.grid_sampler, _BOTH, _ANY_OPSET),
    ("aten::grid_sampler_3d", sampling.grid_sampler, _BOTH, _ANY_OPSET),
    ("aten::group_norm", norms.group_norm, _TORCHSCRIPT_ONLY, _ANY_OPSET),
    ("aten::instance_norm", norms.instance_norm, _BOTH, _ANY_OPSET),
    ("aten::layer_norm", norms.layer_norm, _TORCHSCRIPT_ONLY, _ANY_OPSET),
    ("aten::upsample_bicubic2d", resize.cubic, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_bilinear2d", resize.linear, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_linear1d", resize.linear, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_nearest1d", resize.nearest, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_nearest2d", resize.nearest, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_nearest3d", resize.nearest, _TORCHSCRIPT_ONLY, _BELOW_11),
    ("aten::upsample_trilinear3d", resize.linear, _TORCHSCRIPT_ONLY, _BELOW_11),
]
