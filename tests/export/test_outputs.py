"""Outputs that are no ordinary tensors."""

import pytest
import torch

import onnxfix
from export_support import Apply, run


def test_a_dynamic_size_is_an_output(exporter, path):
    model, axes = Apply(lambda x: (x + 1, x.shape[0])), {"x": {0: "batch"}}
    onnxfix.export(
        model, (torch.ones(2, 4),), path, input_names=["x"], dynamic_axes=axes, **exporter
    )
    assert run(path, [torch.ones(3, 4)])[1] == 3


def test_bfloat16_output_needs_opset_13(exporter, path):
    options = {**exporter, "opset_version": 11}
    with pytest.raises(onnxfix.OpsetError, match="bfloat16"):
        onnxfix.export(Apply(lambda x: x.bfloat16()), (torch.ones(2),), path, **options)
    assert not path.exists()
