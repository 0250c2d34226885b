"""Models whose dynamic sizes torch.export would take too long to follow."""

import pytest
import torch
import torch.nn.functional as F

import onnxfix
from export_support import Apply, assert_matches, export, needs_dynamo
from onnxfix.torch._capturing import _effort

pytestmark = needs_dynamo
DYNAMIC = {"opset_version": 11, "input_names": ["x"], "dynamic_axes": {"x": {2: "length"}}}


def halved(x):
    return F.max_pool1d(F.pad(x, (0, x.shape[2] % 2)), 2)


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(_effort, "_MOST_TERMS", 3)


def test_the_tracer_goes_first(path):
    with pytest.warns(onnxfix.FallbackWarning, match="dynamo=True waits"):
        report = export(Apply(halved), (torch.randn(1, 2, 9),), path, **DYNAMIC)
    assert report.exporter == "torchscript"
    assert_matches(path, halved, [torch.randn(1, 2, 14)])


def test_dynamo_is_waited_for_where_the_tracer_is_wrong(path):
    def model(x):
        return halved(x) + 1 if x.shape[2] % 2 else halved(x)

    assert export(Apply(model), (torch.randn(1, 2, 9),), path, **DYNAMIC).exporter == "dynamo"
    assert_matches(path, model, [torch.randn(1, 2, 14)])


@pytest.mark.parametrize("options", [{"validate": "off"}, {"dynamo": True}])
def test_dynamo_is_waited_for_where_the_tracer_is_unchecked_or_unwanted(path, options):
    report = export(Apply(halved), (torch.randn(1, 2, 9),), path, **DYNAMIC, **options)
    assert report.exporter == "dynamo"
