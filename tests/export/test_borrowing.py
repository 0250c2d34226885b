"""An operator that TorchScript lacks gets dynamo's translation."""

import pytest
import torch

import onnxfix
from export_support import Apply, assert_exports, needs_dynamo
from onnxfix.torch import _registry
from onnxfix.torch._translating import _borrowing

pytestmark = needs_dynamo


@pytest.fixture
def borrowed(monkeypatch):
    """Leave both exporters without onnxfix's rows, and count the graphs that are borrowed."""
    calls, stock = [], _borrowing._export
    monkeypatch.setattr(_registry, "BUILT_IN", [])
    monkeypatch.setattr(_borrowing, "_export", lambda *args: calls.append(args) or stock(*args))
    return calls


def test_decomposition_keeps_sizes_dynamic_and_is_made_once(path, borrowed):
    def model(x):
        return torch.nn.functional.huber_loss(x, x * x), torch.nn.functional.huber_loss(x * 3, x)

    assert_exports(model, (torch.randn(3, 4),), (torch.randn(5, 2),), path=path, dynamo=False)
    assert len(borrowed) == 1


def test_torchscripts_own_error_stands_where_dynamo_fails_too(path, borrowed):
    model = Apply(lambda x: torch.geqrf(x)[0])
    with pytest.raises(torch.onnx.errors.UnsupportedOperatorError, match="geqrf"):
        onnxfix.export(model, (torch.randn(3, 3),), path, dynamo=False)
    assert borrowed
