"""When the default exporter fails, the other one gives the same interface."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import Any

import onnx
import pytest
import torch
from torch import Tensor, nn

import onnxfix
from export_support import Apply, assert_matches, export, input_shapes, needs_dynamo, opset_of, run
from onnxfix.torch import _versions

pytestmark = needs_dynamo


class Picky(nn.Module):
    """Refuses one exporter, as a model with unsupported code would."""

    def __init__(self, refuses: str | None = "dynamo") -> None:
        super().__init__()
        self.refuses = refuses
        self.linear = nn.Linear(32, 32)
        self.eval()

    def forward(self, x: Tensor, unused: Tensor, more: Any, *, gain: float, bias: Tensor) -> Any:
        running = {"dynamo": torch.compiler.is_compiling(), "torchscript": torch.jit.is_tracing()}
        if self.refuses is not None and running[self.refuses]:
            raise NotImplementedError(f"not with {self.refuses}")
        return {"y": gain * self.linear(x) + bias, "z": more["a"][0] - more["a"][1]}


def example() -> tuple[tuple[Any, ...], dict[str, Any]]:
    more = {"a": [torch.randn(4), torch.randn(4)]}
    return (torch.randn(2, 32), torch.randn(5), more), {"gain": 2.0, "bias": torch.randn(32)}


def dynamic_shapes() -> dict[str, Any]:
    length = torch.export.Dim("length")
    more = {"a": [(length,), {0: length}]}
    return {"x": {0: "batch"}, "unused": None, "more": more, "gain": None, "bias": None}


@pytest.mark.parametrize(
    "options",
    [
        dict,
        lambda: {"dynamic_shapes": dynamic_shapes()},
        lambda: {"input_names": ["p", "q"], "dynamic_axes": {"q": {0: "n"}, "p": {0: "batch"}}},
    ],
    ids=["static", "dynamic_shapes", "dynamic_axes"],
)
def test_same_interface_as_dynamo(tmp_path: Path, options: Any) -> None:
    args, kwargs = example()
    # Simplifying would fuse the weights, whose names are part of the comparison.
    common = {"kwargs": kwargs, "output_names": ["y", "z"], "simplify": False, **options()}
    direct, fallen = tmp_path / "direct.onnx", tmp_path / "fallen.onnx"
    assert export(Picky(None), args, direct, **common).exporter == "dynamo"
    with pytest.warns(onnxfix.FallbackWarning, match="not with dynamo"):
        report = export(Picky(), args, fallen, **common)

    assert report.exporter == "torchscript"
    assert report.max_error < 1e-5
    assert list(input_shapes(fallen).items()) == list(input_shapes(direct).items())
    assert (tmp_path / "fallen.onnx.data").exists()
    assert "linear.weight" in [tensor.name for tensor in onnx.load(fallen).graph.initializer]


def test_returns_a_program() -> None:
    model, (args, kwargs) = Picky(), example()
    with pytest.warns(onnxfix.FallbackWarning):
        program = onnxfix.export(model, args, kwargs=kwargs)
    expected = list(model(*args, **kwargs).values())
    torch.testing.assert_close(list(program(*args, bias=kwargs["bias"])), expected)


def test_explicit_choice_is_honoured(path: Path) -> None:
    args, kwargs = example()
    with pytest.raises(torch.onnx.errors.OnnxExporterError, match="not with dynamo"):
        export(Picky(), args, path, kwargs=kwargs, dynamo=True)


def test_translation_table_is_never_ignored(path: Path) -> None:
    args, kwargs = example()
    table = {torch.ops.aten.erf.default: lambda x: x}
    with pytest.raises(onnxfix.ExportError, match="not with dynamo"):
        export(Picky(), args, path, kwargs=kwargs, custom_translation_table=table)


def test_graph_that_cannot_be_lowered(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    fix = onnxfix.Model.fix

    def refuse_new(model: Any, **options: Any) -> Any:
        if model.opset >= 18:
            raise onnxfix.OpsetError("too new")
        return fix(model, **options)

    model = Apply(lambda x: (x.relu(), x))
    direct = onnxfix.export(model, (torch.randn(3),)).model.graph
    monkeypatch.setattr(onnxfix.Model, "fix", refuse_new)
    with pytest.warns(onnxfix.FallbackWarning, match="too new"):
        program = onnxfix.export(model, (torch.randn(3),), path, opset_version=11)
    assert opset_of(path) == 11
    assert program.exported_program is not None
    graph = onnx.load(path).graph
    names = [value.name for value in (*graph.input, *graph.output)]
    assert names == [value.name for value in (*direct.inputs, *direct.outputs)]


def test_script_module(path: Path) -> None:
    model = nn.Linear(3, 2).eval()
    with pytest.warns(onnxfix.FallbackWarning):
        export(torch.jit.script(model), (torch.randn(2, 3),), path, dynamic_shapes=({0: "batch"},))
    assert_matches(path, model, [torch.randn(5, 3)])


@dataclasses.dataclass
class Pair:
    left: Tensor
    right: Tensor


def test_registered_dataclass(path: Path) -> None:
    def swap(pair: Pair) -> Pair:
        assert not torch.compiler.is_compiling()
        return Pair(pair.right.relu(), pair.left.neg())

    torch.export.register_dataclass(Pair)
    with pytest.warns(onnxfix.FallbackWarning):
        report = export(Apply(swap), (Pair(torch.randn(2), torch.randn(3)),), path)
    assert report.max_error == 0
    assert input_shapes(path) == {"inputs_0_left": [2], "inputs_0_right": [3]}


def test_where_torchscript_is_the_default(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_versions, "exporters", lambda: ("torchscript", "dynamo"))
    args, kwargs = example()
    options = {"kwargs": kwargs, "dynamic_axes": {"x": {0: "batch"}}}
    with pytest.warns(onnxfix.FallbackWarning):
        assert onnxfix.export(Picky("torchscript"), args, path, **options) is None
    assert input_shapes(path) == {
        "x": ["batch", 32],
        "more_a_0": [4],
        "more_a_1": [4],
        "bias": [32],
    }
    assert os.listdir(path.parent) == [path.name]


def test_both_fail(path: Path) -> None:
    with pytest.raises(onnxfix.ExportError, match=r"(?s)dynamo.*torchscript.*eig") as caught:
        export(Apply(lambda x: torch.linalg.eig(x)[0].real), torch.eye(3), path)
    assert isinstance(caught.value, torch.onnx.errors.UnsupportedOperatorError)


def skewed(dynamo: float, torchscript: float) -> Apply:
    """A model to which each exporter adds an error of its own."""

    def forward(x: Tensor) -> Tensor:
        return x + dynamo * torch.compiler.is_compiling() + torchscript * torch.jit.is_tracing()

    return Apply(forward)


def test_mismatch_falls_back(path: Path) -> None:
    with pytest.warns(onnxfix.FallbackWarning, match="dynamo.*differs.*by up to 1"):
        report = export(skewed(1, 0), torch.zeros(3), path, validate="error")
    assert (report.exporter, report.max_error) == ("torchscript", 0)
    assert_matches(path, skewed(1, 0), [torch.randn(3)])


def test_first_choice_stays_if_both_mismatch(path: Path) -> None:
    with pytest.raises(onnxfix.MismatchError, match="torchscript exporter does no better"):
        export(skewed(2, 1), torch.zeros(3), path, validate="error")
    assert os.listdir(path.parent) == []
    with pytest.warns(onnxfix.MismatchWarning):
        report = export(skewed(2, 1), torch.zeros(3), path)
    assert (report.exporter, report.max_error) == ("dynamo", 2)
    assert run(path, [torch.zeros(3)])[0].tolist() == [2, 2, 2]


def test_mismatch_is_written_if_the_other_fails(path: Path) -> None:
    def forward(x: Tensor) -> Tensor:
        assert not torch.jit.is_tracing()
        return x + int(torch.compiler.is_compiling())

    with pytest.warns(onnxfix.MismatchWarning, match="(?i)torchscript"):
        assert export(Apply(forward), torch.zeros(3), path).exporter == "dynamo"
    assert path.exists()


def test_axis_that_dynamo_freezes(path: Path) -> None:
    model = Apply(lambda x: x[:3].sum() if torch.compiler.is_compiling() else x.sum())
    with pytest.warns(onnxfix.FallbackWarning, match=r"axis 0 \('n'\)"):
        export(model, torch.randn(3), path, input_names=["x"], dynamic_axes={"x": {0: "n"}})
    assert_matches(path, model, [torch.randn(7)])


def test_graph_that_the_runtime_cannot_load(path: Path) -> None:
    onnxfix.register_symbolic(
        "aten::erf", lambda g, x: g.op("Cast", g.op("Erf", g.op("Cast", x, to=11)), to=1)
    )
    model = Apply(lambda x: x.erf() * 0 if torch.compiler.is_compiling() else x * 0)
    with pytest.warns(onnxfix.FallbackWarning, match="cannot load"):
        assert export(model, torch.randn(3), path).exporter == "torchscript"


def test_custom_operator_is_no_reason_to_fall_back(path: Path) -> None:
    calls = []
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("mine::Erf", x))
    model = Apply(lambda x: calls.append(torch.jit.is_tracing()) or x.erf())
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="cannot load"):
        export(model, torch.randn(3), path, custom_opsets={"mine": 1})
    assert not any(calls)


def test_returned_input_without_the_optimizer(path: Path) -> None:
    model = Apply(lambda x: (x, x + int(torch.compiler.is_compiling()), x))
    with pytest.warns(onnxfix.FallbackWarning):
        export(model, torch.randn(3), path, optimize=False)
    assert list(input_shapes(path)) == ["inputs_0"]
    assert_matches(path, model, [torch.randn(3)])
