"""A failure lists all that blocks the export, in the user's terms."""

from __future__ import annotations

import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import Tensor, nn

import onnxfix
from export_support import HAS_DYNAMO, STOCK_PARAMETERS, TORCHSCRIPT, Apply, export, needs_dynamo
from onnxfix.torch._diagnosing import _collecting, _places, _wording
from onnxfix.torch._symbolics._common import Unsupported

pytestmark = pytest.mark.skipif(not hasattr(torch, "library"), reason="needs torch.library")

if hasattr(torch, "library"):
    LIBRARY = torch.library.Library("diagnosed", "DEF")
    for name in ("warp", "blur", "scripted_only", "shapeless"):
        LIBRARY.define(f"{name}(Tensor x) -> Tensor")
        LIBRARY.impl(name, lambda x: x * 2, "CPU")
        if name != "shapeless":
            LIBRARY.impl(name, torch.empty_like, "Meta")
OPS = torch.ops.diagnosed


def line(marker: str) -> str:
    lines = Path(__file__).read_text().splitlines()
    (number,) = (i for i, text in enumerate(lines, 1) if text.endswith(f"  # {marker}"))
    return f"{__file__}:{number}"


def failure(model: Any, path: Path, **options: Any) -> Any:
    with pytest.raises(onnxfix.Error) as caught:
        onnxfix.export(model, (torch.eye(3),), path, **options)
    assert not path.exists()
    return caught.value


def spectrum(x: Tensor) -> Tensor:
    shifted = x + 1
    return torch.linalg.eig(shifted)[0].real  # eig


class Whiten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * spectrum(x)


class Flow(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # torch's own scopes call each of these just "norm".
        self.spades = nn.ModuleDict({k: nn.ModuleDict({"norm": Whiten()}) for k in "abcde"})
        self.gate, self.volume = nn.Sigmoid(), nn.Tanh()

    def forward(self, x: Tensor) -> Tensor:
        for spade in self.spades.values():
            x = spade["norm"](x)
        x = OPS.warp(x)  # warp
        x = self.gate(x)  # gate
        x = x * self.volume(x)  # volume
        return OPS.blur(x)  # blur


def refuse(g: Any, x: Any) -> Any:
    raise Unsupported("the gate is shut; opening it")


def broken(g: Any, x: Any) -> Any:
    raise KeyError("typo")  # broken


@pytest.mark.parametrize("chosen", [True, False], ids=["torchscript", "default"])
def test_all_blockers_at_once(path: Path, chosen: bool, capfd: Any) -> None:
    onnxfix.register_symbolic("aten::sigmoid", refuse)
    onnxfix.register_symbolic("aten::tanh", lambda g, x: g.op("Det", x))
    onnxfix.register_symbolic("diagnosed::blur", broken)
    model = nn.Sequential()
    model.add_module("flow", Flow())
    error = failure(model.eval(), path, opset_version=9, **(TORCHSCRIPT if chosen else {}))

    assert [(b.operator, b.modules, b.source) for b in error.blockers] == [
        ("aten::linalg_eig", tuple(f"flow.spades.{k}.norm" for k in "abcde"), line("eig")),
        ("diagnosed::warp", ("flow",), line("warp")),
        ("aten::sigmoid", ("flow.gate",), line("gate")),
        ("diagnosed::blur", ("flow",), line("blur")),
        ("Det", ("flow.volume",), line("volume")),
    ]
    exporters = {"torchscript"} if chosen or not HAS_DYNAMO else {"torchscript", "dynamo"}
    assert all(set(blocker.exporters) == exporters for blocker in error.blockers)
    eig, warp, gate, blur, volume = error.blockers
    assert "outside the model" in eig.remedy
    assert warp.remedy.endswith("onnxfix.register_symbolic('diagnosed::warp', fn)")
    assert (gate.reason, gate.remedy) == ("cannot be translated: the gate is shut", "opening it")
    assert f"{line('broken')}: KeyError: 'typo'" in blur.reason
    assert volume.remedy == "opset_version=11"

    message = str(error)
    assert "flow.spades.c.norm (Whiten) and 2 more" in message
    assert f"at {line('gate')}: x = self.gate(x)" in message
    assert len(message.splitlines()) <= 26
    assert "\x1b" not in message
    assert "site-packages" not in message
    assert "shape inference" not in capfd.readouterr().err
    assert isinstance(error, RuntimeError)
    assert error.__cause__ is not None
    copy = pickle.loads(pickle.dumps(error))
    assert (str(copy), copy.blockers) == (message, error.blockers)


def test_each_node_that_the_opset_lacks(path: Path, exporter: dict[str, Any]) -> None:
    def function(x: Tensor, first: nn.Module, second: nn.Module) -> Tensor:
        y = first(x) + second(x * 2)  # two layers
        return y + x.erf()  # erf

    onnxfix.register_symbolic("aten::tanh", lambda g, x: g.op("Det", x))
    onnxfix.register_symbolic("aten::erf", lambda g, x: g.op("Det", g.op("Neg", x)))
    model = Apply(function, nn.Tanh(), nn.Tanh())
    error = failure(model, path, **{**exporter, "opset_version": 9})
    assert isinstance(error, onnxfix.OpsetError)
    assert [(b.operator, b.modules, b.source, b.remedy) for b in error.blockers] == [
        ("Det", ("layers.0", "layers.1"), line("two layers"), "opset_version=11"),
        ("Det", ("",), line("erf"), "opset_version=11"),
    ]


@needs_dynamo
def test_symbolic_of_a_later_opset_is_no_blocker(path: Path) -> None:
    """The export gets round that by itself."""

    def from_13_on(g: Any, x: Any) -> Any:
        if g.opset < 13:
            raise RuntimeError("not supported at this opset. Please try opset version 13")
        return g.op("Add", x, x)

    torch.onnx.register_custom_op_symbolic("diagnosed::blur", from_13_on, 9)
    try:
        error = failure(
            Apply(lambda x: OPS.warp(OPS.blur(x))), path, opset_version=11, dynamo=False
        )
    finally:
        torch.onnx.unregister_custom_op_symbolic("diagnosed::blur", 9)
    assert [blocker.operator for blocker in error.blockers] == ["diagnosed::warp"]


class Plain(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return x * 2


class Mistyped(Plain):
    symbolic = staticmethod(broken)


def test_autograd_functions(path: Path) -> None:
    def function(x: Tensor) -> Tensor:
        x = Mistyped.apply(x)  # first call
        x = Plain.apply(x)  # plain
        return Mistyped.apply(x)  # second call

    options = (
        {"autograd_inlining": False, **TORCHSCRIPT}
        if "autograd_inlining" in STOCK_PARAMETERS
        else {}
    )
    error = failure(Apply(function), path, **options)
    assert {(blocker.operator, blocker.source) for blocker in error.blockers} == {
        ("Mistyped", line("first call")),
        ("Plain", line("plain")),
        ("Mistyped", line("second call")),
    }
    assert "Plain.symbolic" in str(error)
    assert ("dynamo=True" in str(error)) == HAS_DYNAMO


@needs_dynamo
def test_other_exporter_is_offered_only_where_it_works(path: Path) -> None:
    def function(x: Tensor) -> Tensor:
        x = OPS.scripted_only(x)
        return OPS.warp(x)

    op = "diagnosed::scripted_only"
    torch.onnx.register_custom_op_symbolic(op, lambda g, x: g.op("Add", x, x), 9)
    try:
        error = failure(Apply(function), path, dynamo=True)
    finally:
        torch.onnx.unregister_custom_op_symbolic(op, 9)
    assert ["dynamo=False" in blocker.remedy for blocker in error.blockers] == [True, False]


class Branching(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        if x.det() > -1e9:  # branch
            return x
        return -x


class Numerical(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.from_numpy(np.frombuffer(x.numpy().tobytes(), "f").copy())  # numpy


class Shapeless(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return OPS.shapeless(x)  # shapeless


@needs_dynamo
@pytest.mark.parametrize(
    ("kind", "marker", "remedy"),
    [
        (Branching, "branch", "torch.cond"),
        (Numerical, "numpy", "torch's own functions"),
        (Shapeless, "shapeless", "register_fake"),
    ],
)
def test_capture_failure(path: Path, kind: Any, marker: str, remedy: str, capfd: Any) -> None:
    error = failure(nn.Sequential(nn.Tanh(), nn.Sequential(kind())).eval(), path, dynamo=True)
    (blocker,) = error.blockers
    assert (blocker.operator, blocker.modules, blocker.source) == (None, ("1.0",), line(marker))
    assert remedy in blocker.remedy
    assert len(str(error).splitlines()) == 6
    assert "def forward" not in capfd.readouterr().err
    assert "print" not in vars(sys.modules["torch.export._trace"])


@needs_dynamo
def test_fallback_warning_is_one_line(path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delattr(_collecting, "collect")  # A success pays for no second export.
    op = "diagnosed::scripted_only"
    torch.onnx.register_custom_op_symbolic(op, lambda g, x: g.op("Add", x, x), 9)

    class Doubling(nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            return OPS.scripted_only(x)  # doubling

    try:
        with pytest.warns(onnxfix.FallbackWarning) as caught:
            export(nn.Sequential(Doubling()).eval(), (torch.eye(3),), path)
    finally:
        torch.onnx.unregister_custom_op_symbolic(op, 9)
    assert str(caught.pop(onnxfix.FallbackWarning).message) == (
        "Exported with the torchscript exporter instead. The dynamo exporter failed:"
        f" {op} has no translation, in 0 (Doubling) at {line('doubling')}"
    )


def test_model_that_fails_in_pytorch(path: Path) -> None:
    def function(x: Tensor, layer: nn.Module) -> Tensor:
        return layer(x)  # too wide

    (blocker,) = failure(Apply(function, nn.Linear(4, 4)), path).blockers
    assert blocker.reason.startswith("the model fails in PyTorch too")
    assert (blocker.modules, blocker.source) == (("layers.0",), line("too wide"))


class Scriptable(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.diagnosed.warp(x)  # scripted


def test_script_module(path: Path) -> None:
    model = torch.jit.script(nn.Sequential(nn.Tanh(), Scriptable()))
    (blocker,) = failure(model, path, **TORCHSCRIPT).blockers
    assert (blocker.operator, blocker.source) == ("diagnosed::warp", line("scripted"))


def test_no_noise_about_onnxfixs_own_nodes(path: Path, capfd: Any) -> None:
    def talkative(g: Any, x: Any) -> Any:
        os.write(2, b"the user's own words\n")
        return g.op("Gelu", x)

    onnxfix.register_symbolic("aten::erf", talkative)
    export(
        Apply(torch.erf), (torch.ones(3),), path, validate="off", opset_version=13, **TORCHSCRIPT
    )
    assert capfd.readouterr().err == "the user's own words\n"


def test_users_text_stays_text(path: Path) -> None:
    def hostile(g: Any, x: Any) -> Any:
        raise Unsupported("\x1b]0;title\x07; \r\x9b2J")

    onnxfix.register_symbolic("aten::tanh", hostile)
    model = nn.Sequential()
    model.add_module("\x1b[2J\nschön", nn.Tanh())
    error = failure(model, path, **TORCHSCRIPT)
    assert error.blockers[0].modules == ("\x1b[2J\nschön",)
    assert "in \\x1b[2J\\nschön (Tanh)" in str(error)
    assert all(text.isprintable() for text in str(error).split("\n"))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text())
def test_any_text_becomes_printable(text: str) -> None:
    shown = _wording.printable(text)
    assert shown.isprintable()
    assert (shown == text) == text.isprintable()


def test_own_line_is_preferred_to_a_librarys() -> None:
    library = _places.Frame("/venv/lib/site-packages/kornia/warp.py", 7)
    own = _places.Frame("/project/model.py", 3)
    inside_torch = _places.Frame(torch.nn.functional.__file__, 1)
    locator = _places.Locator(None)
    place = locator.place(None, [inside_torch, library, own])
    assert (place.source, str(place.library_source)) == (own, "kornia/warp.py:7")
    assert locator.place(None, [inside_torch, library]).source == library
