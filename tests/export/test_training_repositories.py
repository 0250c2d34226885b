"""Models as a training script holds them: wrapped, compiled, scripted or checkpointed."""

from __future__ import annotations

import copy
import io
import os
from typing import Optional

import onnx
import pytest
import torch
from torch import Tensor, nn
from torch.nn.parallel import DataParallel, DistributedDataParallel
from torch.nn.utils import parametrizations, parametrize
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

import onnxfix
from export_support import (
    BEFORE_TORCH_1_12,
    TORCHSCRIPT,
    Apply,
    assert_matches,
    export,
    input_shapes,
    needs_dynamo,
    operators,
)
from onnxfix.torch import _versions, _wrappers

needs_compile = pytest.mark.skipif(not hasattr(torch, "compile"), reason="no torch.compile here")


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.dropout = nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout()
        self.norm.running_mean.normal_()
        self.eval()

    def forward(self, image, gain=None):
        features = self.dropout(self.norm(self.linear(image)))
        return features if gain is None else features * gain


def batch(size=3):
    return torch.randn(size, 4)


def refuse_to_compile(graph, inputs):
    raise AssertionError("an export compiled the model")


def compiled(function):
    return torch.compile(function, backend=refuse_to_compile)


def interface(path):
    return input_shapes(path), [output.name for output in onnx.load(path).graph.output]


@pytest.fixture(scope="module")
def distributed(tmp_path_factory):
    """DistributedDataParallel, in a group of one process."""
    if not (torch.distributed.is_available() and torch.distributed.is_gloo_available()):
        pytest.skip("this torch has no gloo")
    store = torch.distributed.FileStore(str(tmp_path_factory.mktemp("group") / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    yield DistributedDataParallel
    torch.distributed.destroy_process_group()


@pytest.fixture(params=["DataParallel", "DistributedDataParallel", "compile"])
def wrap(request):
    if request.param == "DistributedDataParallel":
        return request.getfixturevalue("distributed")
    if request.param == "compile" and not hasattr(torch, "compile"):
        pytest.skip("no torch.compile here")
    return compiled if request.param == "compile" else DataParallel


def test_wrapper_with_keywords_and_dynamic_axes(path, exporter, wrap):
    model = Net()
    wrapped = wrap(model).eval()
    options = {"input_names": ["x", "gain"], "dynamic_axes": {"x": {0: "n"}}, **exporter}
    report = export(wrapped, (batch(), {"gain": torch.randn(4)}), path, **options)
    assert report.max_error < 1e-5
    assert input_shapes(path) == {"x": ["n", 4], "gain": [4]}
    assert_matches(path, model.cpu(), [batch(5), torch.randn(4)])


@needs_dynamo
@pytest.mark.parametrize("wrap", [DataParallel, compiled])
def test_wrapper_that_torch_exports_keeps_its_names(tmp_path, wrap):
    model, ours, stock = wrap(Net().cpu()).eval(), tmp_path / "ours.onnx", tmp_path / "stock.onnx"
    if getattr(model, "device_ids", None):
        pytest.skip("torch exports a DataParallel only where there is no GPU")
    shapes = (({0: torch.export.Dim("n")},),)
    torch.onnx.export(model, (batch(),), stock, dynamic_shapes=shapes)
    export(model, (batch(),), ours, dynamic_shapes=shapes)
    assert interface(ours) == interface(stock)


@needs_dynamo
@pytest.mark.parametrize("shapes", [{"image": {0: "n"}}, (("n", None),)], ids=["dict", "tuple"])
def test_dynamic_shapes_of_the_wrapped_model(path, shapes):
    export(compiled(DataParallel(Net())).eval(), (batch(),), path, dynamic_shapes=shapes)
    assert input_shapes(path) == {"image": ["n", 4]}


@needs_dynamo
def test_fallback_through_wrappers(path):
    model = Net()
    model.register_forward_hook(lambda *call: 1 / 0 if torch.compiler.is_compiling() else None)
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}, "opset_version": 11}
    with pytest.warns(onnxfix.FallbackWarning):
        export(DataParallel(compiled(model)).eval(), (batch(),), path, **options)
    assert_matches(path, model.cpu(), [batch(5)])


def test_wrappers_inside_a_model(path, exporter, distributed):
    parts = [Net().cpu() for _ in range(6)]
    reference = nn.Sequential(*copy.deepcopy(parts), nn.Tanh())
    layers = [distributed(parts[0]), DataParallel(parts[1]), *parts[2:], nn.Tanh()]
    if layers[1].device_ids:
        layers[1] = parts[1].cpu()
    if hasattr(nn.Module, "compile"):
        layers[2] = compiled(parts[2])
        parts[3].compile(backend=refuse_to_compile)
        parts[4].forward = compiled(parts[4].forward)
        layers[6] = Apply(compiled(lambda x: x.tanh()))
    model = nn.Sequential(*layers).eval()
    forwards = DataParallel.forward, DistributedDataParallel.forward
    assert export(model, batch(), path, **exporter).max_error < 1e-5
    assert_matches(path, reference, [batch()])
    assert (DataParallel.forward, DistributedDataParallel.forward) == forwards


@needs_compile
def test_compiled_model_still_compiles_afterwards(path):
    graphs = []
    model = torch.compile(Net(), backend=lambda graph, _: graphs.append(graph) or graph)
    export(model, batch(), path, **TORCHSCRIPT)
    assert not graphs
    model(batch())
    assert graphs


def test_training_goes_on_after_an_export(path, distributed):
    model = distributed(Net().train())
    loss = model(batch()).sum()
    export(model, batch(), path, **TORCHSCRIPT)
    loss.backward()
    model(batch()).sum().backward()
    assert model.module.linear.weight.grad is not None


def test_wrapper_with_code_of_its_own_is_kept(path):
    class Doubling(DataParallel):
        def forward(self, *inputs, **kwargs):
            return super().forward(*inputs, **kwargs) * 2

    model = Net()
    wrapped = Doubling(model).eval()
    wrapped.register_forward_hook(lambda module, inputs, output: output + 1)
    export(wrapped, batch(), path, **TORCHSCRIPT)
    assert_matches(path, lambda x: model.cpu()(x) * 2 + 1, [batch()])
    with pytest.raises(onnxfix.OptionError, match="by position"):
        export(wrapped, (batch(), {"gain": torch.ones(4)}), path, **TORCHSCRIPT)


def test_mixed_modes_and_statistics_come_back(path, exporter):
    model = nn.Sequential(Net().train(), nn.utils.spectral_norm(nn.Linear(4, 4)), Net())
    modes, state = [m.training for m in model.modules()], copy.deepcopy(model.state_dict())
    export(model, batch(), path, training=torch.onnx.TrainingMode.EVAL, **exporter)
    assert [m.training for m in model.modules()] == modes
    assert all(torch.equal(value, state[name]) for name, value in model.state_dict().items())
    assert_matches(path, model.eval(), [batch()])


@needs_dynamo
def test_forgotten_eval_is_exported_as_it_is_with_a_warning(path):
    model = Net().train()
    with pytest.warns(UserWarning, match="training mode"):
        export(model, (batch(),), path, validate="off")
    assert "Dropout" in operators(path)
    assert model.training
    assert model.norm.num_batches_tracked == 0


class CheckpointFunction(torch.autograd.Function):
    """As diffusion repositories have one."""

    @staticmethod
    def forward(ctx, function, count, *tensors):
        ctx.function = function
        with torch.no_grad():
            return function(*tensors[:count])


def test_checkpoints(path, exporter):
    choice = "use_reentrant" in checkpoint.__doc__

    def forward(x, a, b, c, d):
        x = checkpoint(a, x, **({"use_reentrant": True} if choice else {}))
        x = checkpoint(b, x, **({"use_reentrant": False} if choice else {}))
        takes_choice = "use_reentrant" in checkpoint_sequential.__doc__
        x = checkpoint_sequential(c, 2, x, **({"use_reentrant": True} if takes_choice else {}))
        return CheckpointFunction.apply(d, 1, x)

    model = Apply(forward, Net(), Net(), nn.Sequential(Net(), Net()), Net())
    export(model, batch(), path, input_names=["x"], dynamic_axes={"x": {0: "n"}}, **exporter)
    assert_matches(path, model, [batch(5)])
    assert "apply" not in vars(CheckpointFunction)


class Symmetric(nn.Module):
    def forward(self, weight):
        return weight + weight.t()


def test_reparametrized_weights(path, exporter):
    constraints = [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        getattr(parametrizations, "weight_norm", nn.utils.weight_norm),
        parametrizations.spectral_norm,
        parametrizations.orthogonal,
        lambda layer: parametrize.register_parametrization(layer, "weight", Symmetric()),
    ]
    model = nn.Sequential(*[constrain(nn.Linear(4, 4)) for constrain in constraints]).eval()
    export(model, batch(), path, **exporter)
    assert_matches(path, model, [batch()])
    assert set(operators(path)) <= {"Gemm", "MatMul", "Add"}
    model(batch()).sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


def test_autocast_region_is_exported_with_its_casts(path, exporter):
    def forward(x, layer):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return layer(x).float()

    export(Apply(forward, nn.Linear(4, 4)), batch(), path, validate="off", **exporter)
    graph = onnx.load(path).graph
    assert {weight.data_type for weight in graph.initializer} == {onnx.TensorProto.BFLOAT16}
    assert graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    assert not torch.is_autocast_cpu_enabled()


class Optionals(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4), nn.Dropout())

    def forward(
        self,
        x,
        mask: Optional[Tensor] = None,  # noqa: UP045
        shift: Optional[Tensor] = None,  # noqa: UP045
        gain: float = 2.0,
    ):
        x = self.net(x if shift is None else x + shift) * gain
        return x if mask is None else x * mask


def scaled(x, gain: float = 2.0, flip: bool = True):
    return -x * gain if flip else x * gain


def reloaded(script):
    file = io.BytesIO()
    torch.jit.save(script, file)
    file.seek(0)
    return torch.jit.load(file)


@pytest.mark.parametrize("load", [lambda script: script, reloaded], ids=["scripted", "loaded"])
def test_script_module_with_defaults(path, load):
    model = Optionals()
    script = load(torch.jit.script(model))
    for args in ([batch()], [batch(), batch()]):
        assert export(script, tuple(args), path, **TORCHSCRIPT).max_error < 1e-5
        assert script.training
        assert_matches(path, model.eval(), [batch() for _ in args])
    export(script, (batch(), {"mask": batch()}), path, **TORCHSCRIPT)
    assert_matches(path, model, [batch(), batch()])


def test_script_function_with_defaults(path):
    export(torch.jit.script(scaled), batch(), path, **TORCHSCRIPT)
    assert_matches(path, scaled, [batch()])


@pytest.mark.skipif(BEFORE_TORCH_1_12, reason="this torch's exporter takes no script with defaults")
def test_defaults_that_torch_makes_inputs_stay_inputs(tmp_path):
    class Gain(nn.Module):
        def forward(self, x, gain: float = 2.0):
            return x * gain

    ours, stock = tmp_path / "ours.onnx", tmp_path / "stock.onnx"
    torch.onnx.export(torch.jit.script(Gain()), batch(), str(stock), **TORCHSCRIPT)
    export(torch.jit.script(Gain()), batch(), ours, validate="off", **TORCHSCRIPT)
    assert interface(ours) == interface(stock)


@needs_dynamo
def test_script_with_defaults_where_dynamo_is_first(path):
    model = Optionals().eval()
    with pytest.warns(onnxfix.FallbackWarning):
        export(torch.jit.script(model), (batch(),), path, dynamic_shapes={"x": {0: "n"}})
    assert input_shapes(path) == {"x": ["n", 4]}
    assert_matches(path, model, [batch(5)])


def test_scripts_inside_an_eager_model(path):
    scripted, traced = torch.jit.script(Optionals()), torch.jit.trace(Net(), batch())
    model = Apply(lambda x, a, b: a(b(a(x)), mask=x, gain=3.0), scripted, traced).train()
    export(model, batch(), path, input_names=["x"], dynamic_axes={"x": {0: "n"}}, **TORCHSCRIPT)
    assert scripted.training
    assert isinstance(scripted.forward, torch._C.ScriptMethod)
    assert_matches(path, model.eval(), [batch(5)])


@needs_dynamo
def test_loaded_exported_program_and_its_module(path):
    model, file = Net(), io.BytesIO()
    shapes = {"image": {0: torch.export.Dim("n")}}
    torch.export.save(torch.export.export(model, (batch(),), dynamic_shapes=shapes), file)
    file.seek(0)
    program = torch.export.load(file)
    assert export(program, f=path, opset_version=11).max_error < 1e-5
    assert_matches(path, model, [batch(5)])
    export(program.module(), batch(), path, **TORCHSCRIPT)
    assert_matches(path, model, [batch()])


def test_dynamo_on_a_torch_without_it(path, monkeypatch):
    monkeypatch.setattr(_versions, "HAS_DYNAMO", False)
    with pytest.raises(onnxfix.OptionError, match=r"dynamo=True needs torch 2\.6"):
        onnxfix.export(Net(), (batch(),), path, dynamo=True)
    assert not os.listdir(path.parent)
    assert export(Net(), (batch(),), path, dynamo=False).exporter == "torchscript"


def test_constants_of_a_model_on_an_accelerator_are_folded_by_the_core(path, monkeypatch):
    def mixes_devices(*_):
        raise RuntimeError("Expected all tensors to be on the same device")

    monkeypatch.setattr(torch._C, "_jit_pass_onnx_constant_fold", mixes_devices)
    assert _wrappers.is_on_accelerator(Net().to("meta"))
    assert not _wrappers.is_on_accelerator(Net())
    monkeypatch.setattr(_wrappers, "is_on_accelerator", lambda model: True)
    model = Apply(lambda x, layer: x @ (layer.weight * 2).t(), nn.Linear(4, 5))
    export(model, batch(), path, **TORCHSCRIPT)
    assert operators(path) == ["MatMul"]
    assert_matches(path, model, [batch()])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_data_parallel_on_a_gpu_takes_an_example_on_the_cpu(path, exporter):
    model = Net().cuda()
    assert export(DataParallel(model).eval(), batch(), path, **exporter).max_error < 1e-3
    assert_matches(path, model.cpu(), [batch()])
