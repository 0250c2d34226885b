"""onnxfix.patch sends a library's own export through onnxfix."""

from __future__ import annotations

import inspect
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest
import torch
from torch.onnx import export as imported_export
from torch.onnx.utils import export as utils_export

import onnxfix
from export_support import TORCHSCRIPT, Apply, assert_matches, needs_dynamo, opset_of


def model():
    """Torch cannot export it at opset 11."""
    return Apply(lambda x: torch.nn.functional.grid_sample(x, x, align_corners=False))


def example():
    return (torch.randn(1, 2, 3, 2),)


def library_export():
    torch.onnx.export(Apply(torch.relu), example(), io.BytesIO(), **TORCHSCRIPT)


@pytest.mark.parametrize(
    ("function", "options"), [(imported_export, TORCHSCRIPT), (utils_export, {})]
)
def test_name_that_was_bound_earlier(path, function, options):
    signature, attributes = inspect.signature(function), dict(vars(function))
    with onnxfix.patch():
        assert inspect.signature(function) == signature
        assert function(model(), example(), str(path), opset_version=11, **options) is None
    assert_matches(path, model(), example())
    assert vars(function) == attributes
    with pytest.raises(RuntimeError, match="grid_sampler"):
        function(model(), example(), str(path), opset_version=11, **options)


def test_name_that_was_bound_inside_is_stock_afterwards():
    reports = []
    with onnxfix.patch(on_report=reports.append):
        bound = torch.onnx.export
    bound(Apply(torch.relu), example(), io.BytesIO(), **TORCHSCRIPT)
    assert not reports


def test_options_and_nesting():
    outer, inner = [], []
    with onnxfix.patch(on_report=outer.append):
        with onnxfix.patch(validate="off"):
            library_export()
        with onnxfix.patch(on_report=inner.append):
            library_export()
        library_export()
    library_export()
    assert [report.max_error for report in outer] == [None, 0]
    assert len(inner) == 1


def test_unknown_option():
    with pytest.raises(TypeError, match=r"'opset_version'.*validate"):
        onnxfix.patch(opset_version=11).__enter__()
    assert torch.onnx.export is imported_export


def test_direct_export_takes_no_options_from_the_patch(path):
    reports = []
    with onnxfix.patch(on_report=reports.append):
        onnxfix.export(model(), example(), path, opset_version=11, **TORCHSCRIPT)
    assert not reports


def test_another_wrapper_is_kept(monkeypatch):
    calls, reports = [], []
    monkeypatch.setattr(
        torch.onnx, "export", lambda *a, **k: (calls.append(a), imported_export(*a, **k))
    )
    with onnxfix.patch(on_report=reports.append):
        library_export()
    assert len(calls) == len(reports) == 1


def test_threads_keep_their_options_and_leave_in_any_order():
    mine, theirs = [], []
    entered, may_go_on = threading.Event(), threading.Event()

    def other():
        with onnxfix.patch(on_report=theirs.append):
            entered.set()
            may_go_on.wait(60)
            library_export()

    with ThreadPoolExecutor(2) as pool:
        with onnxfix.patch(on_report=mine.append):
            pool.submit(library_export).result()  # A worker without a block of its own.
            running = pool.submit(other)
            entered.wait(60)
            library_export()
        may_go_on.set()
        running.result()
    library_export()
    assert (len(mine), len(theirs)) == (2, 1)
    assert torch.onnx.export is imported_export


@needs_dynamo
def test_library_that_uses_the_program_and_a_buffer(path):
    buffer = io.BytesIO()
    with onnxfix.patch(validate="error", grid_sample="decompose"):
        imported_export(model(), example(), buffer, opset_version=11).save(path)
    assert opset_of(path) == 11
    assert onnx.load_from_string(buffer.getvalue()).graph.node == onnx.load(path).graph.node
    assert_matches(path, model(), example())
