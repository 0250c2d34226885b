"""Complex arithmetic inside a model."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn

import onnxfix
from complex_support import real, static_on_dynamo
from export_support import BEFORE_TORCH_1_12, TORCHSCRIPT, Apply, assert_exports, run


def examples():
    return [(randn(n, 4), randn(n, 4)) for n in (3, 5)]


def test_arithmetic(exports):
    def model(x, y):
        z, w = torch.complex(x, y), torch.polar(y[0].abs() + 1, x[0])
        return real(
            *(z + w, z - x, w + x, 2 - z, z + (1 - 2j), torch.add(z, w, alpha=2), -z),
            *(z * w, x * z, z * 0.5, x * 1j, z * z.conj(), z.conj().imag * 2),
            *(z / w, z / (x * x + 1), 1 / w, x / w, z / x.shape[0]),
            *(z**3, w**-2, z**0.3, w**z, z.exp(), z.log(), z.sqrt(), z.sin(), z.cos()),
            *(z.abs(), z.angle(), z.sgn(), z.real, z == z.conj(), z.isnan(), x.angle()),
            *(z.tanh(), z.std(-1), torch.linalg.norm(z, dim=-1), torch.vdot(z[0], w), z.diff()),
            *(x.to(torch.complex64), z.to(torch.complex128) * z, torch.exp(2j * x)),
        )

    static_on_dynamo(exports, model, *examples())


def test_angle_on_the_axes(path):
    parts = torch.tensor([-1.0, -0.0, 0.0, 2.0])
    x, y = parts.repeat(4), parts.repeat_interleave(4)
    assert_exports(lambda x, y: torch.complex(x, y).angle(), (x, y), path=path, **TORCHSCRIPT)


def test_moving_elements(exports):
    def model(x, y):
        z = torch.complex(x, y)
        written = torch.zeros(x.shape[0], 6, dtype=torch.complex64)
        written[:, 1:3] = z[:, :2]
        written[0] = z[0, :1].expand(6) if BEFORE_TORCH_1_12 else 1j  # It has no aten::fill.
        return real(
            *(z[1], z[:, -1], z[..., ::2], z[None], z[:, [2, 0]], z[x > 0], written),
            *(z.reshape(-1, 2), z.t(), z.flatten(), z.flip(-1), z.roll(1, -1), z.repeat(2, 1)),
            *(torch.cat([z, z * 2], -1), torch.stack([z, z], -1), *z.chunk(2, -1), *z.unbind(1)),
            *(F.pad(z, (1, 2)), torch.where(x > y, z, z * z), z.masked_fill(x > 0, 2)),
            *(z.sum(), z.sum(-1), z.mean(1, keepdim=True), z.cumsum(-1), torch.ones_like(z)),
        )

    static_on_dynamo(exports, model, *examples())


class Spectral(nn.Module):
    """A Fourier neural operator's layer, followed by a rotary embedding."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(randn(2, 3, 4, dtype=torch.complex64))
        self.register_buffer("turns", torch.polar(torch.ones(32), randn(32)))
        self.plain = randn(3, 3, dtype=torch.complex64)
        self.linear = nn.Linear(4, 2, dtype=torch.complex64)

    def forward(self, x):
        spectrum = torch.fft.rfft(x)
        mixed = torch.zeros(x.shape[0], 3, x.shape[-1] // 2 + 1, dtype=torch.complex64)
        mixed[:, :, :4] = torch.einsum("bix,iox->box", spectrum[:, :, :4], self.weight)
        turned = self.plain @ mixed * self.turns[: mixed.shape[-1]]
        return real(torch.fft.irfft(turned, n=x.shape[-1]), self.linear(mixed[..., :4]))


def test_complex_weights(exports):
    exports(Spectral().eval(), (randn(2, 2, 10),), (randn(3, 2, 15),))


def test_complex_inputs_and_outputs_are_pairs(exporter, path):
    model = Apply(lambda z: (z * z, z.abs()))
    z = randn(3, 4, dtype=torch.complex64)
    onnxfix.export(model, (z,), path, validate="error", **exporter)
    for got, want in zip(run(path, real(z * 2)), real(*model(z * 2))):
        np.testing.assert_allclose(got, want.numpy(), rtol=1e-5, atol=1e-5)


def test_a_script_has_no_types_to_go_by(path):
    class Filter(nn.Module):
        def forward(self, x):
            z = torch.fft.rfft(x) * torch.ones(1, dtype=torch.complex64)
            return torch.fft.irfft(z[:, :3] * z[:, 1:4]), (z + 1).abs()

    script = torch.jit.script(Filter())
    assert_exports(script, (randn(2, 8),), (randn(3, 8),), path=path, **TORCHSCRIPT)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (torch.atan, "no translation for complex tensors"),
        (lambda z: torch.addmm(z, z, z, alpha=2j), "a complex factor"),
        (lambda z: z.scatter(0, torch.tensor([[1]]), z, reduce="multiply"), "cannot multiply"),
    ],
)
def test_what_has_no_complex_form_is_refused(path, function, cause):
    model = Apply(lambda x: function(torch.complex(x, x)).abs())
    with pytest.raises(onnxfix.ExportError, match=cause):
        onnxfix.export(model, (randn(3, 3),), path, **TORCHSCRIPT)


def test_a_users_symbolic_for_real_operands_serves_each_part(exports):
    calls = []

    def flip(g, x, dims):
        calls.append((x.dtype, x.rank))
        return g.op("Slice", x, [-1], [-99], dims, [-1])

    onnxfix.register_symbolic("aten::flip", flip)
    exports(lambda x, y: real(torch.complex(x, y).flip(-1)), examples()[0])
    assert calls == [(torch.float32, 2)] * 2


def test_a_users_transform_gives_pairs(exports):
    def fft(g, x, n, dim, norm):
        return g.op("DFT", g.op("Unsqueeze", x, [2]), None, 1)

    onnxfix.register_symbolic("aten::fft_fft", fft)
    exports(lambda x: torch.fft.fft(x).abs(), (randn(3, 4),))
