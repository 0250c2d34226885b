"""Traced sizes are used where they hold for every input, and nowhere else."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor

import onnxfix
from export_support import TORCHSCRIPT, Apply, assert_matches, export, shapes

OPTIONS = {"opset_version": 13, "input_names": ["x"], **TORCHSCRIPT}


@pytest.fixture(autouse=True)
def unfold_left_to_torch(isolated: None) -> None:
    onnxfix.register_symbolic("aten::unfold", lambda *_: NotImplemented)


def windows(x: Tensor) -> Tensor:
    """Torch's symbolic for unfold needs the size of the axis, and loses it in the padding."""
    return F.pad(x, (1, 1)).unfold(1, 3, 1)


def test_fixed_sizes_are_lent(path: Path) -> None:
    export(Apply(windows), torch.randn(2, 6), path, **OPTIONS)
    assert_matches(path, windows, [torch.randn(2, 6)])


def test_dynamic_sizes_are_not(path: Path) -> None:
    with pytest.raises(onnxfix.ExportError, match=r"(?i)unfold"):
        export(Apply(windows), torch.randn(2, 6), path, dynamic_axes={"x": {1: "n"}}, **OPTIONS)


@pytest.mark.parametrize(
    "select",
    [
        lambda x: x[:, x[0] > 0],
        lambda x: x[:, : (x[0] > 0).sum()],
        lambda x: x.nonzero().t().float(),
    ],
    ids=["mask", "slice", "nonzero"],
)
def test_sizes_that_depend_on_data_are_not(path: Path, select: Any) -> None:
    with pytest.raises(onnxfix.ExportError, match=r"(?i)unfold"):
        export(Apply(lambda x: windows(select(x))), torch.ones(2, 6), path, **OPTIONS)


def declared_for_custom_node(path: Path) -> list[int | str]:
    graph = onnx.load(path).graph
    (node,) = [node for node in graph.node if node.domain == "acme"]
    assert not node.attribute
    (info,) = [info for info in (*graph.value_info, *graph.output) if info.name == node.output[0]]
    assert info.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    return shapes([info])[info.name]


@pytest.mark.parametrize("is_last", [False, True])
def test_custom_operator_gets_fixed_sizes(
    path: Path, exporter: dict[str, Any], is_last: bool
) -> None:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("acme::Erf", x))
    model = Apply(lambda x: x.erf() if is_last else x.erf().relu())
    export(model, torch.randn(2, 6), path, validate="off", **exporter)
    assert declared_for_custom_node(path) == [2, 6]


@pytest.mark.parametrize("is_last", [False, True])
def test_custom_operator_keeps_dynamic_sizes(
    path: Path, exporter: dict[str, Any], is_last: bool
) -> None:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("acme::Erf", x))
    model = Apply(lambda x: x.erf() if is_last else x.erf().relu())
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, **exporter}
    export(model, torch.randn(2, 6), path, validate="off", **options)
    batch, _ = declared_for_custom_node(path)
    assert batch != 2
    assert 2 not in [shape[0] for shape in shapes(onnx.load(path).graph.output).values()]


class Positives(torch.autograd.Function):
    @staticmethod
    def forward(_context: Any, x: Tensor) -> Tensor:
        return x[x > 0]

    @staticmethod
    def symbolic(g: Any, x: Any) -> Any:
        return g.op("acme::Positives", x)


def test_autograd_function_gets_type_and_rank_only(path: Path) -> None:
    export(
        Apply(lambda x: Positives.apply(x).relu()), torch.ones(5), path, validate="off", **OPTIONS
    )
    (length,) = declared_for_custom_node(path)
    assert length != 5
    assert [5] not in shapes(onnx.load(path).graph.output).values()
