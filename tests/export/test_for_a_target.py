"""export(target=...)."""

import onnx
import pytest
import torch

import onnxfix
import renderer
from graphs import all_nodes
from target_support import obstacles, target_file


def export_renderer(path, **options):
    reports = []
    inputs = renderer.example_inputs(1, 16, 16)
    onnxfix.export(
        renderer.build(), inputs, path, validate="error", on_report=reports.append, **options
    )
    assert reports[0].max_error is not None
    model = onnx.load(path)
    warps = [f"{n.domain}:{n.op_type}" for n in all_nodes(model.graph) if "rid" in n.op_type]
    assert obstacles(model, options["target"]) == []
    return next(i.version for i in model.opset_import if not i.domain), warps


@pytest.mark.parametrize(
    ("options", "opsets", "warps"),
    [
        ({"target": "tensorrt:8.5"}, [16, 17], [":GridSample"]),
        ({"target": "tensorrt:8.5", "opset_version": 11}, [11], []),
        ({"target": "tensorrt:7.2"}, [11, 12, 13], []),
        (
            {"target": target_file(opsets=11, plugins=["mmdeploy::grid_sampler"])},
            [11],
            ["mmdeploy:grid_sampler"],
        ),
    ],
)
def test_the_target_chooses_what_the_user_does_not(path, options, opsets, warps):
    chosen = export_renderer(path, dynamo=False, **options)
    assert chosen[0] in opsets
    assert chosen[1] == warps


class Finder(torch.nn.Module):
    def forward(self, x):
        return torch.nonzero(x.abs() > 1)


def test_what_remains_is_a_warning_that_names_the_node(path, exporter):
    target = target_file(unsupported=["NonZero", "Abs"])
    options = {"target": target, "validate": "off", **exporter}
    with pytest.warns(onnxfix.TargetWarning, match=r"\(NonZero\): mine refuses it") as caught:
        onnxfix.export(Finder(), (torch.randn(8),), path, **options)
    assert not any("(Abs)" in str(warning.message) for warning in caught)
    assert [f.op for f in obstacles(onnx.load(path), target)] == ["NonZero"]
