import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from formula_support import Case, normal
from graphs import assert_close, fix, run

KINDS = [(1, 0, 0), (2, 0, 0), (1, 0, 1), (1, 1, 0), (2, 1, 0), (2, 1, 1)]


def dft(kind, *runs, opset=20, **options):
    _, inverse, onesided = kind
    return Case("DFT", opset, *runs, inverse=inverse, onesided=onesided, **options)


def noise(length, parts, dtype=np.float32):
    """Scaled so that its spectrum is of the order of 1."""
    return normal(2, length, parts, dtype=dtype) / dtype(length**0.5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [2, 7, 400, 2 * 131, 521, 2 * 523])
def test_fixed_length(kind, length):
    dft(kind, [noise(length, kind[0])]).check(11, atol=5e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_dynamic_length(kind):
    dft(kind, *([noise(n, kind[0])] for n in (2, 3, 16, 1001))).check(11, atol=5e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_length_cuts_or_completes_the_signal(kind, axis):
    x = normal(5, 6, 7, kind[0])
    runs = [[x, np.int32(n), axis] for n in (1, 4, 15, 200)]
    dft(kind, *runs, constant=[2]).check(13, atol=2e-5)
    for inputs in runs[1:]:
        dft(kind, inputs, constant=[1, 2]).check(9)


def test_nothing_known_but_the_rank():
    dft(KINDS[0], [normal(9, 1)], [normal(4, 2)], opaque=True).check()


@pytest.mark.parametrize("length", [1 << 16, 10007])
def test_long_signal_needs_no_square_matrix(length):
    fixed = dft(KINDS[1], [noise(length, 2)]).check(13, atol=1e-5)
    sizes = [onnx.numpy_helper.to_array(t).size for t in fixed.model.graph.initializer]
    assert max(sizes) < 3 * length


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float64, 1e-13)])
def test_other_precisions(dtype, tolerance):
    dft(KINDS[2], [noise(300, 1, dtype)]).check(13, rtol=tolerance, atol=tolerance)


def test_axis_moves_between_attribute_and_input():
    x = normal(2, 4, 8, 2)
    dft(KINDS[1], [x]).check(17, kept=True)
    dft(KINDS[1], [x], opset=17).check(20, kept=True)
    dft(KINDS[1], [x], opset=17, axis=2).check(20, kept=True)


def test_dft_refusals():
    x = normal(2, 4, 2)
    dft(KINDS[1], [x, None, 1]).refuses("axis must be constant", goal=17)
    dft(KINDS[1], [x]).without_rank().refuses("rank")
    dft(KINDS[1], [x, 2**40], constant=[1]).refuses("length")
    dft(KINDS[1], [x], opset=17, axis=2).refuses("axis")


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("windowed", [False, True])
@pytest.mark.parametrize("constant", [(), (1, 3), (1, 2, 3)])
def test_stft(parts, onesided, windowed, constant):
    window = normal(15) if windowed else None
    runs = [[normal(batch, n, parts), 4, window, 15] for batch, n in [(2, 40), (1, 15)]]
    fixed = Case("STFT", 17, *runs, constant=constant, onesided=onesided).check(11)
    assert ("Conv" in fixed.ops) == bool(constant)


def test_stft_with_long_frames():
    runs = [[noise(n, 1), 512, np.hanning(2048).astype("f4")] for n in (3000, 5000)]
    assert "Conv" not in Case("STFT", 17, *runs, constant=[1, 2]).check(11).ops


def test_stft_step_must_be_positive():
    Case("STFT", 17, [normal(1, 9, 1), 0, None, 4], constant=[1, 3]).refuses("positive")


@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize(
    ("op", "opset"),
    [("HannWindow", 17), ("BlackmanWindow", 17), ("HammingWindow", 17), ("HammingWindow", 29)],
)
def test_window(op, opset, periodic):
    Case(op, opset, [np.int32(10)], [np.int32(401)], periodic=periodic).check(atol=1e-6)
    Case(op, opset, [9], constant=[0], periodic=periodic, output_datatype=11).check(9, atol=1e-6)


def test_hamming_coefficients():
    Case("HammingWindow", 29, [9], alpha=25 / 46, beta=21 / 46).check(17, kept=True)
    Case("HammingWindow", 29, [9], alpha=0.6, beta=0.3).check(17)


def test_hamming_window_keeps_its_coefficients_at_opset_29():
    case = Case("HammingWindow", 17, [9])
    raised = ReferenceEvaluator(fix(case.model, opset=29).model)
    assert_close(raised.run(None, case.feeds[0]), run(case.model, case.feeds[0]))


@pytest.mark.parametrize("sizes", [(8, 16, 8192, 0, 4096), (80, 400, 16000, 20, 7600)])
def test_mel_weights(sizes):
    inputs = [*map(np.int32, sizes[:3]), *map(np.float32, sizes[3:])]
    Case("MelWeightMatrix", 17, inputs).check()
    Case("MelWeightMatrix", 17, inputs, constant=range(5)).check(9, 13)
