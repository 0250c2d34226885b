"""The core reads weights from live tensors, through libtorch's stable ABI or through DLPack."""

from __future__ import annotations

import ctypes
import gc
import io
import os
import sys
import tempfile
import weakref

import onnx
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.dlpack import to_dlpack

import onnxfix
from export_support import assert_matches, export, needs_dynamo
from onnxfix._model import BorrowingModel, Model
from onnxfix.torch import _weights

TORCH = tuple(int(part) for part in torch.__version__.split(".")[:2])
TYPES = {
    getattr(torch, name): getattr(onnx.TensorProto, element)
    for name, element in {
        "float32": "FLOAT",
        "float64": "DOUBLE",
        "float16": "FLOAT16",
        "bfloat16": "BFLOAT16",
        "bool": "BOOL",
        "uint8": "UINT8",
        "int8": "INT8",
        "int16": "INT16",
        "int32": "INT32",
        "int64": "INT64",
        "uint16": "UINT16",
        "float8_e4m3fn": "FLOAT8E4M3FN",
    }.items()
    if hasattr(torch, name)
}
LAYOUTS = {
    "contiguous": lambda t: t,
    "transposed": lambda t: t.permute(2, 0, 1),
    "stepped": lambda t: t[::2, 1:, ::3],
    "offset": lambda t: t[3:],
    "expanded": lambda t: t[:, :1].expand(2, -1, 9, -1),
    "overlapping": lambda t: t.flatten().unfold(0, 5, 2),
    "0-d": lambda t: t[1, 2, 3],
    "empty": lambda t: t[:, :0],
}

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["stable ABI", "DLPack"])
def interface(request, monkeypatch):
    if request.param == "DLPack":
        monkeypatch.setattr(_weights, "has_stable_abi", lambda: False)
    elif not _weights.has_stable_abi():
        pytest.skip("the stable ABI takes Python tensors since torch 2.14")
    return request.param


@pytest.fixture(params=["in place", "in pieces"])
def reading(request, monkeypatch):
    """In pieces is how a tensor on a GPU is read."""
    if request.param == "in pieces":
        monkeypatch.setattr(_weights, "_is_readable_in_place", lambda tensor: False)
        monkeypatch.setattr(_weights, "_PIECE_BYTES", 100)
        monkeypatch.setattr(_weights, "_SAMPLE_BYTES", 64)


def graph_of(tensors, numbers):
    """A model that returns each tensor, which it borrows by that number."""
    graph = onnx.GraphProto(name="weights")
    for i, (tensor, number) in enumerate(zip(tensors, numbers)):
        element = TYPES[tensor.dtype]
        weight = graph.initializer.add(name=f"w{i}", data_type=element, dims=tensor.shape)
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=str(number))
        graph.output.append(onnx.helper.make_tensor_value_info(f"w{i}", element, tensor.shape))
    return onnx.helper.make_model(graph).SerializeToString()


def borrowing(*tensors):
    loans = _weights.Loans()
    return loans.open(graph_of(tensors, [loans.add(tensor, "w") for tensor in tensors]))


def written(model):
    return [weight.raw_data for weight in onnx.load_from_string(model.to_bytes()).graph.initializer]


def bytes_of(tensor):
    packed = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)
    return ctypes.string_at(packed.data_ptr(), packed.numel() * packed.element_size())


def storage_of(tensor):
    return tensor.untyped_storage() if hasattr(tensor, "untyped_storage") else tensor.storage()


def test_stable_abi_is_found_where_torch_has_it():
    assert _weights.has_stable_abi() == (TORCH >= (2, 14))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_layouts(interface, reading, dtype):
    base = torch.randint(2 if dtype == torch.bool else 100, (6, 7, 8)).to(dtype)
    tensors = [view(base) for view in LAYOUTS.values()]
    assert written(borrowing(*tensors)) == [bytes_of(tensor) for tensor in tensors]


@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 30)), max_size=5), st.integers(0, 9))
def test_any_strides(interface, reading, axes, offset):
    sizes, strides = [size for size, _ in axes], [stride for _, stride in axes]
    tensor = torch.arange(700, dtype=torch.int16).as_strided(sizes, strides, offset)
    assert written(borrowing(tensor)) == [bytes_of(tensor)]


def test_runs_are_cut_where_the_write_buffer_ends(interface, path):
    tensors = torch.arange(7, dtype=torch.uint8), torch.randn(1100, 300)[:, 1:252]
    borrowing(*tensors).save(path)
    stored = [weight.raw_data for weight in onnx.load(path).graph.initializer]
    assert stored == [bytes_of(tensor) for tensor in tensors]


def test_negated_view_and_sparse_tensor(interface):
    dense = torch.randn(20, 20)
    negated = torch.complex(dense, dense).conj().imag
    assert negated.is_neg()
    assert written(borrowing(negated, dense.to_sparse())) == [bytes_of(-dense), bytes_of(dense)]


def test_tied_weights_are_written_once(interface, path):
    weight = torch.randn(32, 32)
    borrowing(weight, weight.view(32, 32), weight.t()).save(path, external_data=True)
    assert os.path.getsize(f"{path}.data") == 2 * len(bytes_of(weight))
    stored = [tensor.raw_data for tensor in onnx.load(path).graph.initializer]
    assert stored == [bytes_of(weight), bytes_of(weight), bytes_of(weight.t())]


def test_tensors_live_as_long_as_the_model_and_no_longer(interface, reading):
    tensor = torch.randn(40, 40)
    expected, storage = bytes_of(tensor), StorageWeakRef(storage_of(tensor))
    model = borrowing(tensor)
    del tensor
    assert written(model) == written(model) == [expected]
    assert not storage.expired()
    model.close()
    assert storage.expired()


def test_no_reference_is_leaked(interface):
    tensor, wrong = torch.randn(40), torch.randn(41)
    given_out = []

    def lend(number, offset, size):
        given_out.append(tensor.detach() if interface == "stable ABI" else to_dlpack(tensor))
        return given_out[-1], 0, 160

    before, storage = sys.getrefcount(lend), StorageWeakRef(storage_of(tensor))
    with BorrowingModel(graph_of([tensor] * 3, range(3)), lend, 3) as model:
        written(model)
    with BorrowingModel(graph_of([wrong], [0]), lend, 1) as model, pytest.raises(onnxfix.LoadError):
        written(model)
    assert len(given_out) > 3
    assert {sys.getrefcount(given_out[i]) for i in range(len(given_out))} == {2}
    given_out.clear()
    tensor = None
    assert sys.getrefcount(lend) == before
    assert storage.expired()


def test_storage_that_moves_is_followed(interface):
    tensor = torch.randn(1000)
    model = borrowing(tensor)
    written(model)
    tensor.share_memory_().add_(1)
    assert written(model) == [bytes_of(tensor)]


def test_storage_that_shrinks_is_refused(interface, path):
    tensor = torch.randn(1000)
    model = borrowing(tensor)
    storage_of(tensor).resize_(999)
    with pytest.raises(onnxfix.LoadError, match=r"'w0'.*past the end of its storage"):
        model.save(path)
    assert not os.listdir(path.parent)


@pytest.mark.parametrize(
    ("lent", "start", "cause"),
    [
        (torch.zeros(9), 0, "size is not the one"),
        (torch.zeros(7), 0, "size is not the one"),
        (torch.zeros(8), 4, "size is not the one"),
        (torch.zeros(8), -4, "size is not the one"),
        (torch.zeros(0), 0, "size is not the one"),
        (torch.zeros(8, dtype=torch.int32), 0, "element type is not the one"),
        (torch.zeros(4, dtype=torch.complex64), 0, "not one that can be lent"),
        (torch.zeros(1).expand(2**31, 2**31), 0, "too large"),
    ],
)
def test_tensor_that_is_not_as_declared(interface, lent, start, cause):
    def lend(number, offset, size):
        return lent if interface == "stable ABI" else to_dlpack(lent), start, 64

    with pytest.raises(onnxfix.LoadError, match=cause):
        BorrowingModel(graph_of([torch.zeros(8)], [0]), lend, 1).to_bytes()


def test_what_is_no_dense_tensor_in_memory_is_refused():
    used = to_dlpack(torch.zeros(8))
    torch.utils.dlpack.from_dlpack(used)
    cases = [(used, "has been used")]
    if _weights.has_stable_abi():
        cases += [
            ("text", "not a tensor"),
            (torch.zeros(8, device="meta"), "not in main memory"),
            (torch.zeros(8).to_sparse(), "not a dense tensor"),
        ]
    else:
        cases += [(torch.zeros(8), "no stable ABI")]
    for lent, cause in cases:
        model = BorrowingModel(graph_of([torch.zeros(8)], [0]), lambda *_, x=lent: (x, 0, 32), 1)
        with pytest.raises(onnxfix.LoadError, match=cause):
            model.to_bytes()


def test_failure_of_the_lender_is_raised():
    model = BorrowingModel(graph_of([torch.zeros(8)], [0]), lambda *_: 1 / 0, 1)
    with pytest.raises(ZeroDivisionError):
        model.to_bytes()


@pytest.mark.parametrize("location", ["1", "-1", "model.onnx.data"])
def test_location_that_names_no_loan(location):
    with pytest.raises(onnxfix.LoadError, match="no tensor is lent"):
        BorrowingModel(graph_of([torch.zeros(8)], [location]), print, 1)


class Varied(nn.Module):
    """Tied, strided, transposed, fused, boolean and bfloat16 weights."""

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(8, 16, 3).to(memory_format=torch.channels_last)
        self.norm = nn.BatchNorm2d(16)
        self.norm.running_var.uniform_(1, 2)
        self.first, self.second = nn.Linear(24, 24), nn.Linear(24, 24)
        self.second.weight = self.first.weight
        self.gain = nn.Parameter(torch.randn(40, 50)[3:19, 2::2])
        self.register_buffer("shift", torch.randn(24).expand(16, 24))
        self.register_buffer("mask", torch.rand(16, 24) > 0.5)
        self.register_buffer("coarse", torch.randn(24, 16).bfloat16().t())
        self.eval()

    def forward(self, x):
        x = self.second(self.first(self.norm(self.conv(x)).flatten(2)))
        return torch.where(self.mask, x * self.gain + self.shift, self.coarse.float())


@needs_dynamo
@pytest.mark.parametrize("simplify", [True, False])
def test_export_writes_the_weights_once(interface, path, monkeypatch, simplify):
    saved, save = [], Model.save
    monkeypatch.setattr(Model, "save", lambda m, to, **how: (saved.append(to), save(m, to, **how)))
    scratch = path.parent / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    fix = Model.fix

    def fix_without_files(*args, **kwargs):
        assert not [file for file in scratch.rglob("*") if file.is_file()]
        return fix(*args, **kwargs)

    monkeypatch.setattr(Model, "fix", fix_without_files)
    model, x = Varied(), torch.randn(2, 8, 6, 8)
    program = onnxfix.export(model, (x,), path, validate="off", simplify=simplify)
    assert saved == [path]
    assert_matches(path, model, [x])
    assert program.model_proto.graph.initializer == _loaded_initializers(path)


def _loaded_initializers(path):
    initializers = onnx.load(path).graph.initializer
    for tensor in initializers:
        tensor.ClearField("data_location")
    return initializers


@needs_dynamo
def test_program_keeps_its_weights_and_then_lets_go(reading, path):
    model, x = Varied(), torch.randn(2, 8, 6, 8)
    expected = model(x).detach()
    program = onnxfix.export(model, (x,), validate="off")
    program.exported_program = None
    model.share_memory().half()
    torch.testing.assert_close(program(x)[0], expected, rtol=1e-3, atol=1e-4)
    repaired = [weakref.ref(o) for o in gc.get_objects() if type(o) is BorrowingModel]
    del program
    gc.collect()
    assert any(reference() is None for reference in repaired)


@needs_dynamo
def test_weights_without_values(path):
    real, x = nn.Linear(20, 30).eval(), torch.randn(2, 20)
    model, args = nn.Linear(20, 30, device="meta").eval(), (x.to("meta"),)
    with pytest.raises(onnxfix.Error, match="'weight' is a meta or fake tensor"):
        onnxfix.export(model, args, io.BytesIO(), dynamo=True)
    program = onnxfix.export(model, args, validate="off")
    program.apply_weights(real.state_dict())
    program.save(path)
    assert_matches(path, real, [x])


def test_large_weights_are_transposed_without_a_temporary_file(interface, monkeypatch, path):
    weight = torch.arange(2048 * 4096, dtype=torch.int32).view(2048, 4096)
    loans = _weights.Loans()
    proto = onnx.load_from_string(graph_of([weight], [loans.add(weight, "w")]))
    proto.graph.node.append(onnx.helper.make_node("Transpose", ["w0"], ["y"]))
    proto.graph.output[0].CopyFrom(
        onnx.helper.make_tensor_value_info("y", TYPES[weight.dtype], None)
    )
    monkeypatch.setenv("TMPDIR", str(path.parent / "missing"))
    with loans.open(proto.SerializeToString()) as model:
        model.fix()
        (constant,) = onnx.load_from_string(model.to_bytes()).graph.node
    is_right = constant.attribute[0].t.raw_data == bytes_of(weight.t())  # Too long for a diff.
    assert is_right


@needs_gpu
def test_layouts_on_a_gpu(interface):
    tensors = [view(torch.randn(6, 7, 8, device="cuda")) for view in LAYOUTS.values()]
    assert written(borrowing(*tensors)) == [bytes_of(tensor) for tensor in tensors]


@needs_gpu
def test_model_on_a_gpu(path, exporter, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model, x = Varied().cuda(), torch.randn(2, 8, 6, 8)
    model.coarse = model.coarse.float()
    assert export(model, (x.cuda(),), path, **exporter).max_error < 1e-3
    assert all(weight.is_cuda for weight in model.parameters())
    assert_matches(path, model.cpu(), [x])
