"""Networks in three releases of OpenCV, before and after `fix`."""

import pytest

from graphs import run
from remote import assert_repaired, runtime
from target_support import obstacles

pytestmark = pytest.mark.real_runtime

OLD, CLASSIC, NEW = "opencv-4.6", "opencv-4", "opencv"


@pytest.mark.parametrize(
    ("environment", "name", "opset"),
    [
        *((OLD, name, 17) for name in ("mobile_block", "detector", "lstm", "segmenter")),
        *((OLD, name, 17) for name in ("transformer", "vocoder", "styliser")),
        *((CLASSIC, name, 17) for name in ("best_boxes", "segmenter", "upscaler", "vocoder")),
        *((CLASSIC, name, 17) for name in ("global_norm", "flip_averaging")),
        *((CLASSIC, name, 20) for name in ("causal_attention", "volume_warp", "patch_folding")),
        *((NEW, name, 20) for name in ("patch_folding", "volume_decoder", "class_centres")),
        (NEW, "old_segmenter", 9),
        (NEW, "signal_decoder", 17),
    ],
)
def test_network_is_repaired(networks, environment, name, opset):
    assert_repaired(environment, *networks.exported(getattr(networks, name), opset))


@pytest.mark.parametrize("name", ["transformer", "detector", "vocoder"])
def test_open_batch_size_is_repaired(networks, name):
    assert_repaired(CLASSIC, *networks.exported(getattr(networks, name), 17, open_batch=True))


@pytest.mark.parametrize("opset", [16, 20])
def test_renderer_is_repaired(renderer, opset):
    assert_repaired(CLASSIC, *renderer(opset))


def assert_no_alarm(environment, model, feeds):
    real = runtime(environment)
    assert real.verdict(model, feeds, run(model, feeds)) == ("right", "")
    assert [f for f in obstacles(model, real.target) if f.severity == "error"] == []


def test_opencv_5_takes_the_renderer(renderer):
    assert_no_alarm(NEW, *renderer())


@pytest.mark.parametrize(
    ("environment", "name", "open_batch"),
    [
        *((each, "cnn", batch) for each in (OLD, CLASSIC, NEW) for batch in (False, True)),
        *((CLASSIC, name, False) for name in ("transformer", "lstm", "two_way_gru", "detector")),
        *((NEW, name, True) for name in ("transformer", "lstm", "two_way_gru", "detector")),
    ],
)
def test_ordinary_network_raises_no_alarm(networks, environment, name, open_batch):
    assert_no_alarm(environment, *networks.exported(getattr(networks, name), 17, open_batch))
