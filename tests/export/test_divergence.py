"""A mismatch names the first module that diverges. The faults are planted."""

from __future__ import annotations

import random
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import torch
from torch import Tensor, nn

import onnxfix
from export_support import TORCHSCRIPT, Apply, needs_dynamo
from onnxfix.torch._diagnosing import _divergence, _stepwise, _watching

pytestmark = pytest.mark.skipif(not _watching.CAN_WATCH, reason="needs torch 1.12")

FAULTS = {
    "another function": lambda g, x: g.op("Tanh", x),
    "right value inside": lambda g, x: g.op("Mul", g.op("Erf", x), 1.2),
    "large values only": lambda g, x: g.op("Min", g.op("Erf", x), 0.2),
}


class Site(nn.Module):
    """Uses erf, whose translation is wrong, in the call that is chosen."""

    def __init__(self, in_place: bool = False) -> None:
        super().__init__()
        self.in_place, self.faulty_call, self.calls = in_place, 0, 0

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        if self.calls != self.faulty_call:
            return x.tanh_() if self.in_place else x.tanh()
        return x.erf_() if self.in_place else x.erf()  # site


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.acts = nn.Sequential(Site(in_place=True), Site(), nn.ReLU(inplace=True))
        self.twice = Site()
        self.faulty_call = 0
        nn.init.uniform_(self.norm.running_var, 0.1, 0.3)

    def forward(self, x: Tensor) -> Tensor:
        y = self.twice(self.acts(self.norm(self.conv(x))))
        y = torch.erf(y) if self.faulty_call else torch.sin(y)  # between
        y += x
        return self.twice(y)


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = {name: nn.ModuleList([Block(), Block()]) for name in ("down", "up")}
        self.stages = nn.ModuleDict(stages)
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        for stage in self.stages.values():
            for block in stage:
                x = block(x)
        return x


def line(marker: str) -> str:
    lines = Path(__file__).read_text().splitlines()
    (number,) = (i for i, text in enumerate(lines, 1) if text.endswith(f"  # {marker}"))
    return f"{__file__}:{number}"


def mismatch(model: Any, x: Any, path: Path, **options: Any) -> str:
    with pytest.raises(onnxfix.MismatchError) as caught:
        onnxfix.export(model, (x,), path, validate="error", **options)
    return str(caught.value)


SITES = [(".acts.0", 1), (".acts.1", 1), (".twice", 1), (".twice", 2), ("", 1)]


@pytest.mark.parametrize("seed", range(len(SITES)))
def test_planted_fault(path: Path, exporter: dict[str, Any], seed: int) -> None:
    choose = random.Random(f"{seed}{exporter}").choice
    site, call = SITES[seed % len(SITES)]
    name = f"stages.{choose(['down', 'up'])}.{choose([0, 1])}{site}"
    onnxfix.register_symbolic("aten::erf", FAULTS[choose(list(FAULTS))])
    model = Net()
    model.get_submodule(name).faulty_call = call
    message = mismatch(model, torch.randn(1, 4, 6, 6), path, **exporter)
    kind, marker = ("Site", "site") if site else ("Block", "between")
    assert f"first differs in {name} ({kind}) at {line(marker)}" in message
    assert (f"call {call} of 2" in message) == (site == ".twice")
    assert "simplify=False" not in message
    assert {site.calls for site in model.modules() if isinstance(site, Site)} == {0}


def test_layer_of_torchs_is_placed_at_its_call(path: Path, exporter: dict[str, Any]) -> None:
    def function(x: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
        return second(first(x)).exp()  # layers

    onnxfix.register_symbolic("aten::sigmoid", lambda g, x: g.op("Tanh", x))
    model = Apply(function, nn.Linear(3, 3), nn.Sigmoid())
    message = mismatch(model, torch.randn(2, 3), path, **exporter)
    assert f"in layers.1 (Sigmoid) at {line('layers')}: `return second(first(x))" in message


def test_only_a_fault_that_reaches_the_output_counts(path: Path, exporter: dict[str, Any]) -> None:
    def function(x: Tensor) -> Tensor:
        harmless = x.erf().sign()
        y = x * 2
        y[:, :1].erf_()  # view
        return y + harmless

    onnxfix.register_symbolic("aten::erf", FAULTS["another function"])
    if exporter.get("dynamo"):
        assert line("view") in mismatch(Apply(function), torch.randn(8, 3), path, **exporter)

    def without_view(x: Tensor) -> Tensor:
        harmless = x.erf().sign()
        y = (x * 2).erf()  # harmful
        return y + harmless

    assert line("harmful") in mismatch(Apply(without_view), torch.randn(8, 3), path, **exporter)


def test_one_wrong_element_of_many(path: Path) -> None:
    def function(x: Tensor) -> Tensor:
        y = x.erf()  # sparse
        return y.exp()

    x = torch.rand(300, 1000)
    x[123, 457] = 3
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Min", g.op("Erf", x), 0.9))
    assert line("sparse") in mismatch(Apply(function), x, path, **TORCHSCRIPT)


def test_fault_in_a_weights_preparation(path: Path, exporter: dict[str, Any]) -> None:
    def function(x: Tensor, layer: Any) -> Tensor:
        innocent = layer.weight.t().unsqueeze(0) * 2
        weight = layer.weight.erf()  # weight
        return x @ weight @ innocent

    onnxfix.register_symbolic("aten::erf", FAULTS["another function"])
    model = Apply(function, nn.Linear(3, 3))
    assert line("weight") in mismatch(model, torch.randn(2, 3), path, **exporter)


class Frozen(nn.Module):
    def __init__(self, fails: bool) -> None:
        super().__init__()
        self.fails = fails

    def forward(self, x: Tensor) -> Tensor:
        rows = x.shape[0] if not torch.jit.is_tracing() else 2
        x = x.cos()
        return x.reshape(rows, 3) if self.fails else x / rows  # frozen


@pytest.mark.parametrize("fails", [False, True], ids=["other numbers", "runtime fails"])
def test_fault_at_another_size(path: Path, fails: bool) -> None:
    model = nn.Sequential(nn.Linear(3, 3), Frozen(fails), nn.Linear(3, 3))
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
    message = mismatch(model, torch.randn(2, 3), path, **axes, **TORCHSCRIPT)
    assert f"in 1 (Frozen) at {line('frozen')}" in message


def test_fault_of_the_simplification(
    path: Path, exporter: dict[str, Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    fix = onnxfix.Model.fix

    def spoil_third_convolution(model: Any, **options: Any) -> Any:
        report = fix(model, **options)
        proto = onnx.load_from_string(model.to_bytes())
        convolutions = [node for node in proto.graph.node if node.op_type == "Conv"]
        if convolutions and options.get("simplify", True):
            assert "BatchNormalization" not in [node.op_type for node in proto.graph.node]
            (weight,) = (t for t in proto.graph.initializer if t.name == convolutions[2].input[1])
            weight.raw_data = (onnx.numpy_helper.to_array(weight) * 1.5).tobytes()
            model.__class__ = onnxfix.Model
            model.__init__(proto)
        return report

    monkeypatch.setattr(onnxfix.Model, "fix", spoil_third_convolution)
    message = mismatch(Net(), torch.randn(1, 4, 6, 6), path, **exporter)
    assert "in stages.up.0.norm (BatchNorm2d)" in message
    assert "merged with stages.up.0.conv (Conv2d)" in message
    assert "simplify=False" in message


def test_norm_that_the_exporter_has_merged(path: Path) -> None:
    def wrong_epsilon(g: Any, x: Any, weight: Any, bias: Any, mean: Any, var: Any, *_: Any) -> Any:
        return g.op("BatchNormalization", x, weight, bias, mean, var, epsilon=0.5, opset=13)

    onnxfix.register_symbolic("aten::batch_norm", wrong_epsilon)
    message = mismatch(Net(), torch.randn(1, 4, 6, 6), path, opset_version=13, **TORCHSCRIPT)
    assert "stages.down.0.norm (BatchNorm2d)" in message


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16], ids=str)
def test_type_that_onnxruntime_has_no_kernels_for(path: Path, dtype: torch.dtype) -> None:
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Neg", g.op("Erf", x)))
    model = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8), Site(), nn.Linear(8, 8)).to(dtype)
    model[2].faulty_call = 1
    x = (torch.randn(4, 8) * 5).to(dtype)
    assert "in 2 (Site)" in mismatch(model, x, path, opset_version=14, **TORCHSCRIPT)


def test_scripted_function(path: Path) -> None:
    scripted = torch.jit.CompilationUnit("def f(x):\n    return x.sigmoid() * 2\n").f

    def function(x: Tensor) -> Tensor:
        y = x.erf()  # before the script
        return scripted(y).exp()  # script

    for op, marker in [("aten::sigmoid", "script"), ("aten::erf", "before the script")]:
        onnxfix.register_symbolic(op, FAULTS["another function"])
        assert line(marker) in mismatch(Apply(function), torch.randn(9), path, **TORCHSCRIPT)


@needs_dynamo
def test_exported_program(path: Path) -> None:
    onnxfix.register_symbolic("aten::erf", FAULTS["another function"])
    model, x = nn.Sequential(nn.Linear(3, 3), Site(), nn.Linear(3, 3)), torch.randn(2, 3)
    model[1].faulty_call = 1
    program = torch.export.export(model, (x,))
    assert f"in 1 (Site) at {line('site')}" in mismatch(program, x, path)


def test_mismatch_is_reported_when_the_search_fails(
    path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(_divergence, "_SECONDS", -1)
    onnxfix.register_symbolic("aten::erf", FAULTS["another function"])
    message = mismatch(Apply(torch.erf), torch.randn(9), path, **TORCHSCRIPT)
    assert "first differs" not in message


def test_values_are_not_all_held(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    x = np.ones(1 << 16, np.float32)
    monkeypatch.setattr(_stepwise, "_BYTES_AT_ONCE", 4 * x.nbytes)
    nodes = [onnx.helper.make_node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(41)]
    graph = onnx.helper.make_graph(nodes, "chain", [], [])
    opsets = [onnx.helper.make_opsetid("", 13)]
    model = onnx.helper.make_model(graph, ir_version=7, opset_imports=opsets)
    seen, most_alive = [], 0
    for _, value in _stepwise.values(model, tmp_path, {"v0": x}):
        assert value[0] == (-1) ** len(seen)
        seen.append(weakref.ref(value))
        most_alive = max(most_alive, sum(reference() is not None for reference in seen))
    assert len(seen) == 42
    assert most_alive <= 7
