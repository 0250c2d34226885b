"""Random weights under which a wrong rewrite shows in the outputs."""

from __future__ import annotations

import torch
from torch import nn


def randomise(module: nn.Module, example: tuple[object, ...]) -> None:
    """Replace every uniform parameter and every BatchNorm statistic, using torch's global seed.

    Fresh models are full of zeros and ones. These hide errors, and exporters merge equal tensors.
    """
    with torch.no_grad():
        _randomise_parameters(module)
        norms = [m for m in module.modules() if getattr(m, "running_var", None) is not None]
        if norms:
            hooks = [norm.register_forward_pre_hook(_fit_statistics) for norm in norms]
            module(*example)
            for hook in hooks:
                hook.remove()


def _randomise_parameters(module: nn.Module) -> None:
    for parameter in module.parameters():
        first = parameter.flatten()[0]
        if (parameter == first).all():
            parameter.normal_(float(first), 0.1 if first else 0.02)


def _fit_statistics(norm: nn.Module, inputs: tuple[torch.Tensor]) -> None:
    # Statistics near the scale of the input keep a deep network from vanishing or overflowing.
    scale = float(inputs[0].square().mean().sqrt())
    norm.running_mean.normal_(0, 0.1 * scale)
    norm.running_var.uniform_(0.7 * scale**2, 1.3 * scale**2)
    # FrozenBatchNorm2d keeps these two as buffers.
    norm.weight.normal_(1, 0.1)
    norm.bias.normal_(0, 0.1)
