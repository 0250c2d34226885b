"""What `check` says of real exports, by stock PyTorch and by onnxfix."""

from pathlib import Path

import pytest
import torch

import onnxfix
from export_support import HAS_DYNAMO, Apply, export

FOLDERS = [str(Path(__file__).parents[2]).encode(), str(Path(torch.__file__).parents[1]).encode()]
STOCK_TRACER = {"dynamo": False} if HAS_DYNAMO else {}


class Hits(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.spare = torch.nn.Linear(3, 2), torch.nn.Linear(30, 30)

    def forward(self, x):
        return self.layer(x).nonzero()


LINE = Hits.forward.__code__.co_firstlineno + 1


def findings(path, code):
    with onnxfix.load(path) as model:
        return [finding for finding in model.check() if finding.code == code]


def holds_folders(path):
    return any(folder in path.read_bytes() for folder in FOLDERS)


@pytest.mark.parametrize("simplify", [False, True])
def test_an_export_passes_check(path, exporter, simplify):
    report = export(Hits().eval(), (torch.ones(1, 3),), path, simplify=simplify, **exporter)
    with onnxfix.load(path) as written:
        assert [(f.code, f.severity) for f in written.check()] == [("unknown-shape", "note")]
    assert not holds_folders(path)
    if report.exporter == "dynamo":
        assert [finding.source for finding in report.findings] == [f"{__file__}:{LINE}"]
        assert findings(path, "unknown-shape")[0].source == f"test_clean_files.py:{LINE}"


def test_the_stack_traces_of_the_stock_tracer(path):
    torch.onnx.export(Hits(), (torch.ones(1, 3),), str(path), verbose=True, **STOCK_TRACER)
    assert holds_folders(path)
    assert len(findings(path, "local-path")) == 1
    with onnxfix.load(path) as loaded:
        loaded.fix(simplify=False)
        loaded.save(path)
    assert not holds_folders(path)
    assert findings(path, "unknown-shape")[0].source.endswith(f"test_clean_files.py:{LINE}")


@pytest.mark.parametrize(
    ("function", "is_frozen"),
    [
        (lambda x: x.view(len(x), -1), True),
        (lambda x: x.view(len(x), 3, 4), True),
        (lambda x: x.view(x.shape[0], -1), False),
    ],
)
def test_a_batch_size_that_the_stock_tracer_froze(path, function, is_frozen):
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, **STOCK_TRACER}
    torch.onnx.export(Apply(function), (torch.ones(2, 4, 3),), str(path), **options)
    assert len(findings(path, "frozen-axis")) == is_frozen


def test_a_stock_export_in_training_mode(path):
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout(0.5))
    options = {"opset_version": 13, "do_constant_folding": False, **STOCK_TRACER}
    training = torch.onnx.TrainingMode.TRAINING
    torch.onnx.export(model, (torch.ones(2, 3),), str(path), training=training, **options)
    assert [f.op for f in findings(path, "training-mode")] == ["Dropout", "BatchNormalization"]
    torch.onnx.export(model.eval(), (torch.ones(2, 3),), str(path), **options)
    assert findings(path, "training-mode") == []
