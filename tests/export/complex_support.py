"""Helpers of the tests of complex numbers, transforms and attention."""

import torch


def real(*tensors):
    return tuple(torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in tensors)


def static_on_dynamo(exports, model, example, *others):
    """Check other sizes on TorchScript only. dynamo takes seconds to trace them symbolically."""
    exports(model, example, *(() if exports.keywords.get("dynamo") else others))
