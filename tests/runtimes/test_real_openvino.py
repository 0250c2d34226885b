"""Networks in OpenVINO, before and after `fix`."""

import pytest

from graphs import fix, parse, run
from remote import assert_repaired, runtime
from target_support import obstacles

pytestmark = pytest.mark.real_runtime


@pytest.mark.parametrize(
    ("name", "opset"),
    [("volume_warp", 20), ("folding_penalty", 17), ("text_reader", 17), ("old_pyramid", 9)],
)
def test_network_is_repaired(networks, name, opset):
    assert_repaired("openvino", *networks.exported(getattr(networks, name), opset))


@pytest.mark.parametrize(
    "first",
    [
        'Resize<mode="linear", antialias=1>(x, , , sizes)',
        'Resize<mode="linear", axes=[2, 3], keep_aspect_ratio_policy="not_larger">(x, , , square)',
        'Pad<mode="wrap">(x, pads)',
    ],
    ids=["antialias", "letterbox", "panorama"],
)
def test_preprocessing_is_repaired(first):
    text = f"(float[1, 3, 24, 32] x) => (float[1, 4, h, w] y) {{ p = {first} y = Conv(p, k) }}"
    operands = {"sizes": [1, 3, 8, 8], "square": [16, 16], "pads": [0, 0, 0, 1] * 2}
    assert_repaired("openvino", parse(text, 19, k=(4, 3, 3, 3), **operands))


def test_lstm_with_the_old_gates_of_keras_is_repaired():
    model = parse(
        """(float[5, 2, 4] x) => (float[5, 1, 2, 3] y) {
            y = LSTM<hidden_size=3, activations=["HardSigmoid", "Tanh", "Tanh"],
                     activation_alpha=[0.2], activation_beta=[0.5]>(x, w, r, b) }""",
        w=(1, 12, 4),
        r=(1, 12, 3),
        b=(1, 24),
    )
    assert_repaired("openvino", model)


def test_renderer_in_the_spelling_of_onnxruntime_is_repaired(renderer):
    model, feeds = renderer()
    assert_repaired("openvino", fix(model, opset=13, grid_sample="com.microsoft").model, feeds)


def assert_no_alarm(model, feeds):
    real = runtime("openvino")
    assert real.verdict(model, feeds, run(model, feeds)) == ("right", "")
    assert obstacles(model, real.target) == []


@pytest.mark.parametrize("opset", [16, 20])
def test_it_takes_the_renderer_as_exported(renderer, opset):
    assert_no_alarm(*renderer(opset))


@pytest.mark.parametrize("open_batch", [False, True])
@pytest.mark.parametrize("name", ["cnn", "transformer", "lstm", "detector"])
def test_ordinary_network_raises_no_alarm(networks, name, open_batch):
    assert_no_alarm(*networks.exported(getattr(networks, name), 17, open_batch))
