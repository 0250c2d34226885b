from __future__ import annotations

from pathlib import Path

import onnx
import pytest

import renderer
from export_support import (
    TORCHSCRIPT,
    assert_matches,
    export,
    input_shapes,
    needs_dynamo,
    operators,
    opset_of,
    shapes,
)

NAMES = {"input_names": renderer.INPUT_NAMES, "output_names": renderer.OUTPUT_NAMES}


def check_export(
    path: Path, variant: bool, opset: int | None, dynamic: bool, **choice: bool
) -> str:
    """Return the exporter that ran."""
    model, inputs = renderer.build(variant), renderer.example_inputs()
    axes = renderer.DYNAMIC_AXES if dynamic else None
    report = export(model, inputs, path, opset_version=opset, dynamic_axes=axes, **NAMES, **choice)

    assert opset_of(path) == opset if opset else opset_of(path) >= 11
    custom = [name for name in operators(path) if "::" in name]
    assert custom == (["com.microsoft::GridSample"] if opset_of(path) < 16 else [])
    assert 0 < report.max_error < 1e-3
    assert_matches(path, model, inputs)
    if dynamic:
        assert input_shapes(path)["image"] == ["batch", 3, "height", "width"]
        assert_matches(path, model, renderer.example_inputs(2, 96, 160))
    return str(report.exporter)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("opset", [11, 13, 16, None])
@pytest.mark.parametrize("variant", [False, True], ids=["plain", "norm_after_resize"])
def test_torchscript(path: Path, variant: bool, opset: int | None, dynamic: bool) -> None:
    check_export(path, variant, opset, dynamic, **TORCHSCRIPT)


@needs_dynamo
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("variant", "opset"), [(False, 11), (True, 13), (True, 17)])
def test_dynamo(path: Path, variant: bool, opset: int, dynamic: bool) -> None:
    assert check_export(path, variant, opset, dynamic, dynamo=True) == "dynamo"


@needs_dynamo
@pytest.mark.parametrize(("variant", "opset", "dynamic"), [(True, 16, False), (False, None, True)])
def test_default_exporter(path: Path, variant: bool, opset: int | None, dynamic: bool) -> None:
    assert check_export(path, variant, opset, dynamic) == "dynamo"


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_resize_outputs_have_shapes(path: Path, dynamic: bool) -> None:
    axes = renderer.DYNAMIC_AXES if dynamic else None
    model, inputs = renderer.build(True), renderer.example_inputs()
    export(model, inputs, path, opset_version=13, dynamic_axes=axes, **NAMES, **TORCHSCRIPT)

    graph = onnx.load(path).graph
    declared = shapes([*graph.value_info, *graph.output])
    resized = [declared[node.output[0]] for node in graph.node if node.op_type == "Resize"]
    assert {shape[1] for shape in resized} == {15, 2}
    if dynamic:
        assert all(isinstance(shape[axis], str) for shape in resized for axis in (0, 2, 3))
    else:
        assert {tuple(shape[2:]) for shape in resized} == {(32, 32), (64, 64), (128, 128)}
        assert not {"Shape", "ConstantOfShape"} & set(operators(path))
