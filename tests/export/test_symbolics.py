"""register_symbolic and the builder."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
import pytest
import torch
import torch.nn.functional as F

import onnxfix
from export_support import TORCHSCRIPT, Apply, assert_matches, export, needs_dynamo, operators
from onnxfix.torch._translating import _forms


def hypot(g: Any, x: Any, y: Any) -> Any:
    return g.op("Sqrt", g.op("Add", g.op("Pow", x, 2.0), g.op("Mul", y, y)))


def test_new_operator(path: Path, exporter: dict[str, Any]) -> None:
    onnxfix.register_symbolic("aten::hypot", hypot)
    inputs = torch.randn(2, 3), torch.randn(2, 3)
    export(Apply(torch.hypot), inputs, path, **exporter)
    assert "Sqrt" in operators(path)
    assert_matches(path, torch.hypot, inputs)


@needs_dynamo
def test_operators_that_torch_decomposes_for_autograd(path: Path) -> None:
    def softshrink(g: Any, x: Any, edge: float) -> Any:
        return g.op("Shrink", x, lambd=edge, bias=edge)

    onnxfix.register_symbolic("aten::softshrink", softshrink)
    onnxfix.register_symbolic("aten::hardshrink", lambda g, x, edge: g.op("Shrink", x, lambd=edge))
    kernels = dict(torch.ops.aten.softshrink.default.py_kernels)
    model = Apply(lambda x: F.softshrink(x, 0.25) + F.hardshrink(x))
    export(model, torch.randn(4, 5), path, dynamo=True)
    assert sorted(operators(path)) == ["Add", "Shrink", "Shrink"]
    assert_matches(path, model, [torch.randn(4, 5)])
    assert torch.ops.aten.softshrink.default.py_kernels == kernels


@needs_dynamo
@pytest.mark.parametrize("name", ["upsample_bilinear2d", "upsample_bicubic2d"])
def test_built_in_operators_that_torch_decomposes_for_autograd(path: Path, name: str) -> None:
    model = Apply(lambda x: getattr(torch.ops.aten, name).default(x, [5, 7], False))
    export(model, torch.randn(1, 2, 3, 4), path, dynamo=True)
    assert list(operators(path)) == ["Resize"]
    assert_matches(path, model, [torch.randn(1, 2, 3, 4)])


def test_arguments_are_the_same_on_both_exporters(path: Path, exporter: dict[str, Any]) -> None:
    calls = []

    def roll(g: Any, x: Any, shifts: list[int], dims: list[int]) -> Any:
        calls.append((x.dtype, x.shape, shifts, dims))
        return x

    def cumsum(g: Any, x: Any, dim: int, **keywords: Any) -> Any:
        calls.append((dim, keywords))
        return g.op("CumSum", g.op("Cast", x, to=keywords["dtype"]), dim)

    onnxfix.register_symbolic("aten::roll", roll)
    onnxfix.register_symbolic("aten::cumsum", cumsum)
    model = Apply(lambda x: x.roll([3], [1]).cumsum(1, dtype=torch.float64))
    export(model, torch.randn(2, 3), path, **exporter)
    assert calls == [(torch.float32, (2, 3), [3], [1]), (1, {"dtype": torch.float64})]
    assert_matches(path, model, [torch.randn(2, 3)])


def test_literals_take_the_type_of_their_fellows(path: Path, exporter: dict[str, Any]) -> None:
    onnxfix.register_symbolic("aten::neg", lambda g, x: g.op("Sub", 0, g.op("Mul", x, 1)))
    x = torch.randn(3, dtype=torch.float64)
    export(Apply(torch.neg), x, path, **exporter)
    assert_matches(path, torch.neg, [x])


def test_several_outputs_and_suffixed_attributes(path: Path, exporter: dict[str, Any]) -> None:
    def topk(g: Any, x: Any, k: int, dim: int, largest: bool, ordered: bool) -> Any:
        return g.op("TopK", x, [k], axis_i=dim, largest=largest, sorted=ordered, outputs=2)

    onnxfix.register_symbolic("aten::topk", topk)
    model = Apply(lambda x: tuple(x.topk(2, largest=False)))
    export(model, torch.randn(2, 5), path, **exporter)
    assert_matches(path, model, [torch.randn(2, 5)])


def test_lists_with_dynamic_sizes_and_absent_inputs(path: Path, exporter: dict[str, Any]) -> None:
    onnxfix.register_symbolic("aten::reshape", lambda g, x, shape: g.op("Reshape", x, shape))
    onnxfix.register_symbolic("aten::view", lambda g, x, shape: g.op("Reshape", x, shape))
    onnxfix.register_symbolic("aten::tanh", lambda g, x: g.op("Clip", g.op("Tanh", x), None, 2))
    model = Apply(lambda x: x.reshape(3, x.shape[0], 2).tanh())
    axes = {"x": {0: "batch"}}
    export(model, torch.randn(2, 6), path, input_names=["x"], dynamic_axes=axes, **exporter)
    assert_matches(path, model, [torch.randn(5, 6)])


def test_custom_operator(path: Path, exporter: dict[str, Any]) -> None:
    def erf(g: Any, x: Any) -> Any:
        return g.op("acme::Erf", x, terms=3, scale_f=2, taps=[0.5, 1], method="series")

    onnxfix.register_symbolic("aten::erf", erf)
    with pytest.warns(onnxfix.ValidationSkippedWarning, match="acme"):
        export(Apply(torch.erf), torch.randn(3), path, custom_opsets={"acme": 4}, **exporter)
    proto = onnx.load(path)
    assert ("acme", 4) in [(entry.domain, entry.version) for entry in proto.opset_import]
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in proto.graph.node[0].attribute}
    assert attributes == {"terms": 3, "scale": 2.0, "taps": [0.5, 1.0], "method": b"series"}
    assert isinstance(attributes["scale"], float)


def test_opset_keyword_chooses_the_form(path: Path, exporter: dict[str, Any]) -> None:
    def sampler(g: Any, x: Any, grid: Any, *_: Any) -> Any:
        return g.op("GridSample", x, grid, mode="bicubic", opset=16)

    onnxfix.register_symbolic("aten::grid_sampler", sampler)
    model = Apply(lambda x, grid: F.grid_sample(x, grid, "bicubic", align_corners=False))
    inputs = torch.randn(1, 2, 5, 5), torch.randn(1, 3, 3, 2)
    export(model, inputs, path, **{**exporter, "opset_version": 20})
    assert_matches(path, model, inputs)


@pytest.mark.parametrize(("opset", "expected"), [(11, "Erf"), (12, "Sin"), (13, "Cos")])
def test_min_opset(path: Path, opset: int, expected: str) -> None:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Cos", x), min_opset=13)
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Sin", x), min_opset=12)
    export(
        Apply(torch.erf), torch.randn(3), path, opset_version=opset, validate="off", **TORCHSCRIPT
    )
    assert operators(path) == [expected]


def test_symbolic_registered_with_torch_wins(path: Path) -> None:
    model = Apply(lambda x, grid: F.grid_sample(x, grid, align_corners=False))
    inputs = torch.randn(1, 2, 5, 5), torch.randn(1, 3, 3, 2)
    torch.onnx.register_custom_op_symbolic(
        "::grid_sampler", lambda g, *a: g.op("acme::Warp", *a[:2]), 11
    )
    try:
        export(model, inputs, path, opset_version=11, validate="off", **TORCHSCRIPT)
    finally:
        torch.onnx.utils.unregister_custom_op_symbolic("::grid_sampler", 11)
    assert operators(path) == ["acme::Warp"]


@needs_dynamo
def test_translation_table_wins(path: Path) -> None:
    from onnxscript import opset18

    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Cos", x))
    table = {torch.ops.aten.erf.default: lambda x: opset18.Sin(opset18.Identity(x))}
    export(Apply(torch.erf), torch.randn(3), path, custom_translation_table=table, validate="off")
    assert operators(path) == ["Sin"]
    assert len(table) == 1


@pytest.mark.parametrize(
    ("symbolic", "message"),
    [
        (lambda g, x: g.op("Erff", x), "no operator 'Erff'"),
        (lambda g, x: g.op("Erf", x, axis=1), "no attribute 'axis'"),
        (lambda g, x: g.op("Erf", x, x), "cannot take 2 inputs"),
        (lambda g, x: None, "must return values"),
    ],
)
def test_mistakes_in_a_symbolic(path: Path, symbolic: Any, message: str) -> None:
    onnxfix.register_symbolic("aten::erf", symbolic)
    with pytest.raises(onnxfix.ExportError, match=message):
        export(Apply(torch.erf), torch.randn(3), path, **TORCHSCRIPT)


@pytest.mark.parametrize(
    ("op", "fn", "min_opset"),
    [("erf", hypot, None), ("aten::erf", 3, None), ("aten::erf", hypot, 0)],
)
def test_bad_registration(op: str, fn: Any, min_opset: int | None) -> None:
    with pytest.raises(onnxfix.OptionError):
        onnxfix.register_symbolic(op, fn, min_opset=min_opset)


FLOAT, INT = torch.float32, torch.int64


@pytest.mark.parametrize(
    ("name", "dtypes", "attributes", "lowest"),
    [
        ("Shape", [FLOAT], {}, 9),
        ("Shape", [FLOAT], {"start": 1}, 15),
        ("Softmax", [FLOAT], {"axis": 1}, 13),
        ("Relu", [INT], {}, 14),
        ("Pow", [FLOAT, INT], {}, 12),
        ("Concat", [FLOAT], {"axis": -1}, 11),
        ("ReduceMean", [FLOAT, INT], {}, 18),
        ("Unsqueeze", [FLOAT, INT], {}, 13),
        ("Split", [FLOAT, INT], {}, 13),
        ("Split", [FLOAT], {"num_outputs": 1}, 18),
        ("Pad", [FLOAT, INT], {"mode": "wrap"}, 19),
        ("ScatterND", [FLOAT, INT, FLOAT], {"reduction": "max"}, 18),
        ("GridSample", [FLOAT, FLOAT], {}, 20),
    ],
)
def test_opsets_with_the_same_form(
    name: str, dtypes: list[torch.dtype], attributes: dict[str, Any], lowest: int
) -> None:
    schema, _ = _forms.resolve(name, None)
    same = [n for n in range(9, 21) if _forms.is_same_at(n, schema, dtypes, attributes, 1)]
    assert same == list(range(lowest, 21))


@pytest.mark.skipif(torch.__version__ < "2.1", reason="a correction is a whole number here")
def test_a_number_is_not_taken_for_another_overloads_flag(exports: Any) -> None:
    def model(x: torch.Tensor) -> Any:
        return x.var(1, correction=1.5), x.std(correction=2), x.var(1, False)

    exports(model, (torch.randn(3, 5),))
