"""Fourier transforms, whole and short-time, and windows."""

import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from torch import fft, randn

from complex_support import real
from export_support import TORCHSCRIPT, assert_exports, needs_dynamo

# From opset 17 ONNX has transforms of its own.
at_both_opsets = pytest.mark.parametrize(
    "options",
    [
        pytest.param({**TORCHSCRIPT, "opset_version": 11}, id="torchscript-11"),
        pytest.param({**TORCHSCRIPT, "opset_version": 17}, id="torchscript-17"),
        pytest.param({"dynamo": True, "opset_version": 17}, id="dynamo-17", marks=needs_dynamo),
    ],
)


@pytest.mark.parametrize("opset", [11, 17])
def test_transforms_along_one_axis_of_any_length(path, opset):
    def model(x, y):
        z = torch.complex(x, y)
        return real(
            fft.fft(x),
            fft.ifft(z, n=6, norm="ortho"),
            fft.rfft(x, dim=0, norm="forward"),
            fft.irfft(z),
            fft.irfft(fft.rfft(x), n=x.shape[1]),
            fft.hfft(z, n=9),
            fft.ihfft(x, n=10),
        )

    sizes = ((3, 7), (3, 4), (3, 12))
    examples = [(randn(s), randn(s)) for s in sizes]
    assert_exports(model, *examples, path=path, opset_version=opset, **TORCHSCRIPT)


def test_transforms_of_images_of_any_size(exports):
    def model(x):
        spectrum = fft.rfftn(x, dim=(-2, -1), norm="ortho")
        z = fft.fft2(x)
        return real(
            spectrum,
            fft.irfftn(spectrum * spectrum, s=x.shape[-2:], dim=(-2, -1), norm="ortho"),
            fft.ifft2(fft.ifftshift(fft.fftshift(z, dim=(1, 2)) * x, dim=(1, 2))),
            fft.fftn(z, s=(3, 4), dim=(2, 0)),
            fft.ifftn(x),
            fft.fftshift(x),
            fft.fftfreq(x.shape[1], 0.5),
            fft.rfftfreq(x.shape[2]),
        )

    exports(model, (randn(2, 6, 7),), (randn(2, 5, 8),))


@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    name=st.sampled_from(["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]),
    shape=st.lists(st.integers(2, 7), min_size=2, max_size=3),
    lengths=st.none() | st.lists(st.integers(2, 9), min_size=2, max_size=2),
    dims=st.sampled_from([(0, 1), (-1, 0), (-2, -1)]),
    norm=st.sampled_from([None, "ortho", "forward"]),
    opset=st.sampled_from([11, 17]),
)
def test_any_arguments(path, name, shape, lengths, dims, norm, opset):
    assume(hasattr(fft, name + "n"))

    def model(x, y):
        z = x + y if name in ("rfft", "ihfft") else torch.complex(x, y)
        return real(
            getattr(fft, name)(z, lengths and lengths[0], dims[0], norm),
            getattr(fft, name + "n")(z, lengths, dims, norm),
        )

    assert_exports(
        model, (randn(shape), randn(shape)), path=path, opset_version=opset, **TORCHSCRIPT
    )


@at_both_opsets
def test_stft_and_its_inverse_at_any_length(path, options):
    def model(x):
        hann, short = torch.hann_window(16), torch.hamming_window(11)
        plain = torch.stft(x, 16, 4, window=hann, return_complex=True)
        options = {"hop_length": 5, "win_length": 11, "window": short, "normalized": True}
        both_sides = torch.stft(x[0], 15, onesided=False, return_complex=True, **options)
        return real(
            plain,
            both_sides,
            torch.stft(x, 12, center=False, return_complex=False),
            torch.stft(torch.complex(x, x * x), 8, pad_mode="constant", return_complex=True),
            torch.istft(plain * plain.abs(), 16, 4, window=hann),
            torch.istft(plain, 16, 4, window=hann, length=x.shape[1]),
            torch.istft(both_sides * 1j, 15, onesided=False, return_complex=True, **options),
        )

    assert_exports(model, (randn(2, 64),), (randn(2, 101),), path=path, **options)


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("n_fft", [400, 2048])
def test_stft_is_accurate_at_real_sizes(path, n_fft, opset):
    def model(x):
        window = torch.hann_window(n_fft)
        spectrum = torch.stft(x, n_fft, 160, window=window, return_complex=True)
        return real(spectrum, torch.istft(spectrum, n_fft, 160, window=window))

    examples = (randn(1, 3000),), (randn(1, 4001),)
    assert_exports(model, *examples, path=path, opset_version=opset, **TORCHSCRIPT)


def test_windows_of_fixed_and_computed_length(exports):
    def model(x):
        return [
            window
            for n in (x.shape[0], 6)
            for window in (
                torch.hann_window(n),
                torch.hann_window(n, periodic=False),
                torch.hamming_window(n, True, 0.6, 0.4),
                torch.blackman_window(n),
                torch.bartlett_window(n, periodic=False),
                torch.kaiser_window(n, True, 3.0),
            )
        ] + [x + 1]

    exports(model, (randn(5),), (randn(8),))
