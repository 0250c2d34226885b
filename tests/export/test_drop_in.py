"""Arguments, files and return values are those of torch.onnx.export."""

from __future__ import annotations

import contextlib
import inspect
import io
import os
from pathlib import Path
from typing import Any

import onnx
import pytest
import torch
from torch import Tensor, nn

import onnxfix
from export_support import (
    STOCK_PARAMETERS,
    TORCHSCRIPT,
    Apply,
    assert_matches,
    export,
    input_shapes,
    needs_dynamo,
    operators,
    run,
)


def network() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU()).eval()


def image() -> Tensor:
    return torch.randn(2, 3, 6, 6)


class Nested(nn.Module):
    def forward(self, pair: Any, unused: Tensor, named: Any, gain: Any = None) -> Any:
        total = pair[0] - 2 * pair[1] + 3 * named["a"]
        return {"total": total if gain is None else total * gain, "rest": [pair[0].relu()]}


def nested_args() -> tuple[Any, ...]:
    return [torch.randn(2), torch.randn(2)], torch.randn(3), {"a": torch.randn(2)}


def interface(path: Path) -> tuple[Any, ...]:
    return input_shapes(path), [output.name for output in onnx.load(path).graph.output]


def test_files_and_return_type_are_stock(tmp_path: Path, exporter: dict[str, Any]) -> None:
    results = []
    for name, function in (("stock", torch.onnx.export), ("ours", onnxfix.export)):
        path = tmp_path / name / "model.onnx"
        path.parent.mkdir()
        returned = function(network(), (image(),), str(path), **exporter)  # type: ignore[operator]
        results.append((type(returned), sorted(os.listdir(path.parent)), interface(path)))
    assert results[0] == results[1]


@pytest.mark.parametrize("keywords", [{}, {"gain": torch.tensor([2.0, 3.0])}], ids=["none", "gain"])
def test_nested_inputs_and_trailing_dict(
    tmp_path: Path, exporter: dict[str, Any], keywords: dict[str, Tensor]
) -> None:
    args = (*nested_args(), keywords)
    torch.onnx.export(Nested().eval(), args, str(tmp_path / "stock.onnx"), **exporter)
    report = export(Nested().eval(), args, tmp_path / "ours.onnx", **exporter)
    assert interface(tmp_path / "ours.onnx") == interface(tmp_path / "stock.onnx")
    assert report.max_error < 1e-5


@pytest.mark.skipif("kwargs" not in STOCK_PARAMETERS, reason="this torch has no kwargs")
def test_kwargs(path: Path, exporter: dict[str, Any]) -> None:
    pair, unused, named = nested_args()
    kwargs = {"gain": torch.randn(2), "named": named}
    assert export(Nested().eval(), (pair, unused), path, kwargs=kwargs, **exporter).max_error < 1e-5


def test_python_number_as_argument(path: Path, exporter: dict[str, Any]) -> None:
    model = Apply(lambda x, gain, y: x * gain - y)
    assert export(model, (torch.randn(2), 3, torch.randn(2)), path, **exporter).max_error < 1e-5


@pytest.mark.skipif(
    STOCK_PARAMETERS["export_params"].kind is inspect.Parameter.KEYWORD_ONLY,
    reason="this torch takes options by keyword only",
)
def test_positional_options(path: Path) -> None:
    mode = torch.onnx.TrainingMode.EVAL
    onnxfix.export(network(), image(), path, True, False, mode, ["in"], ["out"], None, 12)
    assert interface(path) == ({"in": [2, 3, 6, 6]}, ["out"])
    assert onnx.load(path).opset_import[0].version == 12


@pytest.mark.skipif("_" in STOCK_PARAMETERS, reason="this torch ignores unknown options")
def test_unknown_argument(path: Path) -> None:
    with pytest.raises(TypeError, match="opset"):
        onnxfix.export(network(), image(), path, opset=11)


def test_file_objects(path: Path, exporter: dict[str, Any]) -> None:
    model, buffer = network(), io.BytesIO()
    onnxfix.export(model, image(), buffer, **exporter)
    with path.open("wb") as file:
        onnxfix.export(model, image(), file, **exporter)
    assert os.listdir(path.parent) == [path.name]
    assert_matches(path, model, [image()])
    path.write_bytes(buffer.getvalue())
    assert_matches(path, model, [image()])


def test_symlink_is_written_through(path: Path) -> None:
    link = path.with_name("latest.onnx")
    link.symlink_to(path.name)
    model = network()
    onnxfix.export(model, image(), link, **TORCHSCRIPT)
    assert link.is_symlink()
    assert_matches(path, model, [image()])


def test_pipe_is_written_into(path: Path) -> None:
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        onnxfix.export(nn.ReLU(), image(), path, **TORCHSCRIPT)
        assert onnx.load_from_string(reader.read()).graph.node[0].op_type == "Relu"
    assert path.is_fifo()


def test_list_is_one_argument(path: Path) -> None:
    model = Apply(lambda pair: pair[0] - pair[1])
    assert export(model, [image(), image()], path, **TORCHSCRIPT).max_error == 0


@needs_dynamo
@pytest.mark.parametrize("export_params", [True, False])
def test_program_without_a_file(path: Path, export_params: bool) -> None:
    model, x = network(), image()
    program = onnxfix.export(model, (x,), export_params=export_params)
    assert isinstance(program.exported_program, torch.export.ExportedProgram)
    torch.testing.assert_close(program(x)[0], model(x), rtol=1e-3, atol=1e-4)
    program.save(path, external_data=True)
    assert_matches(path, model, [x])


@needs_dynamo
def test_program_outlives_its_file(path: Path) -> None:
    model, x = network(), image()
    program = onnxfix.export(model, (x,), path)
    for name in os.listdir(path.parent):
        (path.parent / name).write_bytes(b"")
    torch.testing.assert_close(program(x)[0], model(x), rtol=1e-3, atol=1e-4)


@needs_dynamo
def test_data_file_is_there_without_weights(path: Path) -> None:
    onnxfix.export(Apply(torch.relu), (image(),), path)
    assert sorted(os.listdir(path.parent)) == [path.name, f"{path.name}.data"]


@needs_dynamo
def test_external_data_off(path: Path) -> None:
    onnxfix.export(network(), (image(),), path, external_data=False)
    assert os.listdir(path.parent) == [path.name]


@needs_dynamo
def test_exported_program(path: Path) -> None:
    model = network()
    assert export(torch.export.export(model, (image(),)), f=path).max_error < 1e-4
    assert_matches(path, model, [image()])


def test_dynamic_axes_go_by_name(path: Path, exporter: dict[str, Any]) -> None:
    model = Apply(lambda a, b: a.sum() + b)
    axes = {"y": {0: "rows"}, "b": {0: "rows"}}
    names = {"input_names": ["a", "b"], "output_names": ["y"]}
    export(
        model, (torch.randn(2, 3), torch.randn(4, 3)), path, dynamic_axes=axes, **names, **exporter
    )
    assert input_shapes(path) == {"a": [2, 3], "b": ["rows", 3]}
    assert_matches(path, model, [torch.randn(2, 3), torch.randn(7, 3)])


def test_tensor_passed_twice_is_two_inputs(path: Path, exporter: dict[str, Any]) -> None:
    model, x = Apply(lambda a, b: a.sum() - 2 * b), torch.randn(3)
    export(model, (x, x), path, input_names=["a", "b"], dynamic_axes={"b": {0: "n"}}, **exporter)
    assert input_shapes(path) == {"a": [3], "b": ["n"]}
    assert_matches(path, model, [torch.randn(3), torch.randn(5)])


@needs_dynamo
def test_tensor_passed_twice_keeps_its_collected_shapes(path: Path) -> None:
    model, x = Apply(lambda a, b: a - 2 * b), torch.randn(3)
    collection = torch.export.ShapesCollection()
    collection[x] = {0: torch.export.Dim("n")}
    export(model, (x, x), path, dynamic_shapes=collection)
    assert_matches(path, model, [torch.randn(5), torch.randn(5)])


@needs_dynamo
def test_outputs_that_repeat_a_value_are_named_as_stock(tmp_path: Path) -> None:
    model, args = Apply(lambda x: (x, *[x.relu()] * 2)), (torch.randn(3),)
    torch.onnx.export(model, args, str(tmp_path / "stock.onnx"))
    export(model, args, tmp_path / "ours.onnx")
    assert interface(tmp_path / "ours.onnx") == interface(tmp_path / "stock.onnx")
    assert_matches(tmp_path / "ours.onnx", model, args)


def test_listed_axes_are_left_as_given(path: Path, exporter: dict[str, Any]) -> None:
    axes = {"x": [0]}
    export(network(), image(), path, input_names=["x"], dynamic_axes=axes, **exporter)
    assert axes == {"x": [0]}
    assert isinstance(input_shapes(path)["x"][0], str)


def test_without_parameters(path: Path, exporter: dict[str, Any]) -> None:
    model = nn.Conv2d(3, 4, 3).eval()
    report = export(model, image(), path, export_params=False, input_names=["x"], **exporter)
    assert list(input_shapes(path)) == ["x", "weight", "bias"]
    assert not onnx.load(path).graph.initializer
    assert report.max_error < 1e-4


def test_initializers_as_inputs(path: Path, exporter: dict[str, Any]) -> None:
    model = nn.Conv2d(3, 4, 3).eval()
    export(model, image(), path, keep_initializers_as_inputs=True, input_names=["x"], **exporter)
    assert list(input_shapes(path)) == ["x", "weight", "bias"]
    assert_matches(path, model, [image()])


def test_training_mode(path: Path) -> None:
    model = nn.Sequential(network(), nn.Dropout()).eval()
    options = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    with pytest.warns(onnxfix.ValidationSkippedWarning):
        export(model, image(), path, opset_version=14, **options, **TORCHSCRIPT)
    assert {"BatchNormalization", "Dropout"} <= set(operators(path))
    assert not model.training


def test_model_left_in_training_mode_is_exported_for_inference(path: Path) -> None:
    model = network().train()
    export(model, image(), path, **TORCHSCRIPT)
    assert_matches(path, model.eval(), [image()])


@pytest.mark.parametrize("compile_", [torch.jit.script, lambda m: torch.jit.trace(m, image())])
def test_script_module(path: Path, compile_: Any) -> None:
    model = nn.Sequential(
        network(), nn.Upsample(scale_factor=2.0), nn.GroupNorm(4, 32, affine=False)
    )
    report = export(compile_(model.eval()), image(), path, opset_version=13, **TORCHSCRIPT)
    assert report.max_error < 1e-3
    assert_matches(path, model, [image()])


def test_model_that_writes_to_its_input(path: Path, exporter: dict[str, Any]) -> None:
    x = torch.ones(3)
    assert export(Apply(lambda x: x.add_(1) * 2), x, path, **exporter).max_error == 0
    assert x.tolist() == [1, 1, 1]
    assert run(path, [x])[0].tolist() == [4, 4, 4]


def test_prints_nothing(path: Path, exporter: dict[str, Any], capfd: Any) -> None:
    export(network(), image(), path, **exporter)
    with pytest.raises(onnxfix.ExportError):
        export(Apply(lambda x: torch.linalg.eig(x)[0].real), torch.eye(3), path, **exporter)
    assert capfd.readouterr().out == ""


def test_patch(path: Path) -> None:
    stock = torch.onnx.export
    model = Apply(lambda x, grid: nn.functional.grid_sample(x, grid, align_corners=False))
    inputs = image(), torch.randn(2, 3, 3, 2)
    with contextlib.suppress(KeyError), onnxfix.patch(), onnxfix.patch():
        assert inspect.signature(torch.onnx.export) == inspect.signature(stock)
        torch.onnx.export(model, inputs, path, opset_version=11, **TORCHSCRIPT)
        raise KeyError
    assert torch.onnx.export is stock
    assert_matches(path, model, inputs)
