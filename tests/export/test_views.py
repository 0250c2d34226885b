"""A write through a view reaches every tensor that shares its memory."""

import functools

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from export_support import TORCHSCRIPT, assert_exports, needs_dynamo, operators

MASK = torch.tensor([False, True])


def assign(y):
    y[:, 1:3] = y[:, :2] * 2
    y[0] += 1
    y[..., 0] = 0
    y[1:, ::2] = y[0, :2] + 1
    y[:, 3] = y[None, :, 1] * 2


def assign_through_views(y):
    y.view(-1, 2)[:, 0] = 5
    y.t()[1] += 1
    y[1:][:1] = 7
    y.view(-1)[y.view(-1) < 1] = 0


def read_an_older_view(y):
    column, flat = y[:, 0], y.view(-1)
    y.mul_(2)
    y[:, :2] = 3
    flat[:1].add_(1)
    return column + flat[:1]


def write_to_pieces(y):
    left, right = y.chunk(2, 1)
    left.sigmoid_()
    right *= left
    y.split([1, 3], 1)[1].neg_()
    y.unbind(1)[2].zero_()
    return left


WRITES = [
    lambda y: y.view(-1, 2).masked_fill_(MASK, 0.0),
    lambda y: y.view(-1).add_(1),
    lambda y: y[:, 0].mul_(2),
    lambda y: y[:, ::2].clamp_(min=1).sqrt_(),
    lambda y: y[-1].fill_(3),
    lambda y: y.transpose(0, 1).copy_(torch.arange(4)[:, None]),
    lambda y: y.permute(1, 0)[1:].zero_(),
    lambda y: y.narrow(1, 1, 2).relu_(),
    lambda y: y.data.mul_(2),
    lambda y: y.detach()[0].neg_(),
    lambda y: y.reshape(-1).add_(1),
    lambda y: y.t().reshape(-1).add_(1),  # A copy.
    lambda y: y.t().contiguous().add_(1),  # A copy.
    lambda y: y.unsqueeze(0).flatten(1)[:, 1:].mul_(3),
    lambda y: y[:, 1:].contiguous().float().add_(1),  # A copy.
    lambda y: y[:, 1].unsqueeze_(0).add_(1),
    lambda y: torch.add(y[:, 0], 1, out=y[:, 1]),
    assign,
    assign_through_views,
    read_an_older_view,
    write_to_pieces,
]


def after(writes, x):
    results = []
    for write in writes:
        y = x + 1
        returned = write(y)
        results += [y * 1] if returned is None else [y * 1, returned * 1]
    return results


def inputs(*sizes):
    return [(torch.randn(size, 4),) for size in sizes]


def test_writes_on_torchscript(path):
    assert_exports(functools.partial(after, WRITES), *inputs(3, 5), path=path, **TORCHSCRIPT)


@needs_dynamo
def test_writes_that_dynamo_gets_wrong(path):
    writes = [WRITES[5], WRITES[8]]  # A source that is broadcast, and .data.
    assert_exports(functools.partial(after, writes), *inputs(3, 5), path=path, dynamo=True)


def test_plain_slice_assignment_keeps_torchs_translation(path):
    assert_exports(functools.partial(after, [assign]), *inputs(3, 5), path=path, **TORCHSCRIPT)
    assert "ScatterElements" not in operators(path)


def test_write_through_a_reshape_needs_no_scatter(path):
    assert_exports(functools.partial(after, WRITES[:2]), *inputs(3, 5), path=path, **TORCHSCRIPT)
    assert not [name for name in operators(path) if "Scatter" in name]


VIEWS = [
    lambda v: v,
    lambda v: v[1:] if v.dim() else v,
    lambda v: v[..., ::2],
    lambda v: v[:, None][:, 0],
    lambda v: v.transpose(0, -1),
    lambda v: v.detach(),
    lambda v: v.narrow(-1, 0, 1),
]
CHANGES = [
    lambda v: v.add_(1),
    lambda v: v.copy_(v * 2),
    lambda v: v.__setitem__(slice(0, 1), 3.0),
    lambda v: v.zero_(),
]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.lists(st.tuples(*[st.integers(0, 100)] * 3), min_size=2, max_size=5))
def test_any_sequence_of_views_and_writes(tmp_path_factory, steps):
    def model(x):
        tensors = [x + 1]
        for source, view, target in steps:
            tensors.append(VIEWS[view % len(VIEWS)](tensors[source % len(tensors)]))
            CHANGES[view % len(CHANGES)](tensors[target % len(tensors)])
        return [tensor * 1 for tensor in tensors]

    path = tmp_path_factory.mktemp("views") / "model.onnx"
    assert_exports(model, (torch.randn(6, 7),), (torch.randn(8, 7),), path=path, **TORCHSCRIPT)


def test_writes_to_the_parts_of_complex_numbers(path):
    def model(x):
        z = torch.fft.rfft(x)
        z.imag = z.imag * 0.5
        z.real[:, 0] = 1
        z[:, 1:].imag[0] += 2
        torch.view_as_real(z)[1, 2].mul_(3)
        return torch.fft.irfft(z)

    assert_exports(model, *inputs(3, 5), path=path, **TORCHSCRIPT)
