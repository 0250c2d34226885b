"""onnxfix's own translations of PyTorch operators: a function and a row for each.

A symbolic for the TorchScript exporter alone may return NotImplemented, which leaves the node
to torch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnxfix.torch._symbolics import norms, sampling
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_BOTH = (TORCHSCRIPT, DYNAMO)
_TORCHSCRIPT_ONLY = (TORCHSCRIPT,)

BUILT_IN: list[tuple[str, Callable[..., Any], tuple[str, ...]]] = [
    ("aten::batch_norm", norms.batch_norm, _TORCHSCRIPT_ONLY),
    ("aten::grid_sampler", sampling.grid_sampler, _BOTH),
    ("aten::grid_sampler_2d", sampling.grid_sampler, _BOTH),
    ("aten::grid_sampler_3d", sampling.grid_sampler, _BOTH),
    ("aten::group_norm", norms.group_norm, _TORCHSCRIPT_ONLY),
    ("aten::instance_norm", norms.instance_norm, _BOTH),
    ("aten::layer_norm", norms.layer_norm, _TORCHSCRIPT_ONLY),
]
