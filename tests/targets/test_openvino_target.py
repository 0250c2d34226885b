"""What `check` says of OpenVINO's releases, and the cure for Det."""

import pytest

from graphs import parse
from target_support import cured, declined, verdicts

RELEASES = ("2022.3", "2023.3", "2024.6", "2025.4", "2026.5")
OPERANDS = {
    "pads": [0, 0, 1, 1] * 2,
    "axis": [1],
    "up": [1.0, 1.0, 2.0, 2.0],
    "down": [1.0, 1.0, 0.5, 0.5],
    "grid": (1, 3, 3, 2),
}
POOL = "kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1"


@pytest.mark.parametrize(
    ("node", "opset", "last"),
    [
        ("Relu(x)", 17, None),
        ("Attention<left_window_size=1>(x, x, x)", 25, "2026.5"),
        ("Attention(x, x, x)", 25, "2025.4"),
        ("Gelu(x)", 20, "2023.3"),
        ("ReduceMean(x, axis)", 18, "2023.3"),
        ("ReduceSum(x, axis)", 18, None),
        ("Softmax<axis=1>(x)", 11, "2025.4"),
        ("Softmax<axis=1>(x)", 13, None),
        ("Softmax<axis=3>(x)", 11, None),
        ('GridSample<mode="linear">(x, grid)', 20, "2025.4"),
        ('GridSample<mode="bilinear">(x, grid)', 16, None),
        ('Pad<mode="wrap">(x, pads)', 19, "2026.5"),
        ('Pad<mode="reflect">(x, pads)', 19, None),
        ('Resize<mode="linear", antialias=1>(x, , down)', 18, "2026.5"),
        ('Resize<mode="linear", antialias=1>(x, , up)', 18, None),
        (f"MaxPool<{POOL}, pads=[1, 1, 1, 1]>(x)", 22, "2026.5"),
        (f"AveragePool<{POOL}, pads=[1, 1, 1, 1]>(x)", 22, "2025.4"),
        (f"MaxPool<{POOL}, pads=[1, 1, 1, 1]>(x)", 12, "2026.5"),
        (f"MaxPool<{POOL}>(x)", 12, None),
        (
            "MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1>(x)",
            12,
            None,
        ),
    ],
)
def test_releases_that_fail(node, opset, last):
    used = {name: value for name, value in OPERANDS.items() if f" {name}" in node}
    model = parse(f"(float[1, 4, 7, 7] x) => (float[a, b, c, d] y) {{ y = {node} }}", opset, **used)
    failing = [each for each in RELEASES if set(verdicts(model, f"openvino:{each}")) - {"opset"}]
    assert failing == list(RELEASES[: RELEASES.index(last) + 1] if last else [])


@pytest.mark.parametrize("opset", [11, 13, 22])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_small_determinant_is_expanded(size, opset):
    model = parse(f"(float[n, {size}, {size}] x) => (float[n] y) {{ y = Det(x) }}", opset)
    cured(model, "openvino", "expand-determinant")


@pytest.mark.parametrize("size", [4, "m"])
def test_other_determinant_stays(size):
    declined(parse(f"(float[{size}, {size}] x) => (float y) {{ y = Det(x) }}"), "openvino", "Det")
