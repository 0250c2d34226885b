import numpy as np
import onnxruntime
import pytest
import torch

import onnxfix
from export_support import Apply, export, needs_dynamo

torchvision = pytest.importorskip("torchvision")


def detections(count):
    corners = 20 * torch.rand(count, 2)
    boxes = torch.cat([corners, corners + 10 + 5 * torch.rand(count, 2)], 1)
    return boxes, torch.rand(count), torch.randint(3, (count,))


def suppress(boxes, scores, classes):
    likely = torch.where(scores > 0.3)[0]
    return torchvision.ops.batched_nms(boxes[likely], scores[likely], classes[likely], 0.3)


@needs_dynamo
def test_batched_nms_exports_for_any_number_of_boxes(path):
    original = torchvision.ops.batched_nms
    names = ["boxes", "scores", "classes"]
    axes = {name: {0: "count"} for name in names}
    options = {"dynamo": True, "opset_version": 11, "input_names": names, "dynamic_axes": axes}
    export(Apply(suppress), detections(30), path, **options)
    assert torchvision.ops.batched_nms is torchvision.ops.boxes.batched_nms is original

    session = onnxruntime.InferenceSession(path)
    for count in (80, 1, 0):
        inputs = detections(count)
        (kept,) = session.run(None, {name: x.numpy() for name, x in zip(names, inputs)})
        np.testing.assert_array_equal(kept, suppress(*inputs).numpy())


@needs_dynamo
def test_torchvision_is_restored_after_a_failure(path):
    original = torchvision.ops.batched_nms
    with pytest.raises(onnxfix.ExportError):
        export(Apply(lambda x: x if x.sum() > 0 else -x), (torch.ones(2),), path, dynamo=True)
    assert torchvision.ops.batched_nms is original
