"""Models as stock PyTorch exports them."""

import io
import sys
import warnings
from pathlib import Path

import onnx
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
import renderer


def stock_export(module, inputs, opset, **options):
    """Return the model and its feeds."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module.eval(), inputs, file, opset_version=opset, dynamo=False, **options)
    model = onnx.load_from_string(file.getvalue())
    return model, {info.name: tensor.numpy() for info, tensor in zip(model.graph.input, inputs)}


def exported_renderer(opset=16, size=32, **options):
    names = {"input_names": renderer.INPUT_NAMES, "output_names": renderer.OUTPUT_NAMES}
    inputs = renderer.example_inputs(1, size, size)
    return stock_export(renderer.build(), inputs, opset, **names, **options)
