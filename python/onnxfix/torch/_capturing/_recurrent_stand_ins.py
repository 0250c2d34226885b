"""Recurrent layers in forms that ONNX's operators compute, for the length of an export."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import _VF

from onnxfix.torch._capturing._window_arguments import standing_in


@contextlib.contextmanager
def in_place() -> Iterator[None]:
    table: dict[str, Any] = {"lstm": _lstm, "_pad_packed_sequence": _pad_packed}
    with contextlib.ExitStack() as stack:
        # The module looks its functions up elsewhere, so putting one back leaves an attribute.
        for name in table.keys() - vars(_VF).keys():
            stack.callback(delattr, _VF, name)
        rows = [(_VF, name, functools.partial(f, getattr(_VF, name))) for name, f in table.items()]
        stock = torch._C._nn.pad_sequence
        # torch.export looks this one up in its module, and reads its name.
        pad = functools.wraps(stock)(functools.partial(_pad, stock))
        with standing_in([*rows, (torch._C._nn, "pad_sequence", pad)]):
            yield


def _pad(stock: Any, sequences: Any, batch_first: bool, fill: float, *side: str) -> Any:
    """Both exporters would record which of the sequences is the longest."""
    lengths: list[Any] = [x.size(0) for x in sequences]
    if all(isinstance(length, int) for length in lengths):
        return stock(sequences, batch_first, fill, *side)
    is_traced = isinstance(lengths[0], torch.Tensor)
    longest = torch.stack(lengths).max() if is_traced else functools.reduce(torch.sym_max, lengths)
    padded = []
    for x, length in zip(sequences, lengths):
        amounts = (longest - length, 0) if side == ("left",) else (0, longest - length)
        padded.append(F.pad(x, (0, 0) * (x.dim() - 1) + amounts, value=fill))
    return torch.stack(padded, 0 if batch_first else 1)


def _pad_packed(
    stock: Any, data: Any, batch_sizes: Any, batch_first: bool, fill: float, total: Any
) -> Any:
    """TorchScript's export has the length that was packed, and zeros, whatever was asked for."""
    padded, lengths = stock(data, batch_sizes, batch_first, fill, total)
    if not torch._C._get_tracing_state():
        return padded, lengths
    lengths = lengths.int().long()  # The graph has them as int32, unknown to the tracer.
    if _is_size_of(total, batch_sizes):
        total = lengths.max()
    axis = int(batch_first)
    steps = torch.arange(total, device=padded.device)
    padded = padded.index_select(axis, steps * (steps < lengths.max()).long())
    is_padding = steps.unsqueeze(1 - axis) >= lengths.to(padded.device).unsqueeze(axis)
    return padded.masked_fill(is_padding[(..., *[None] * (padded.dim() - 2))], fill), lengths


def _is_size_of(size: Any, tensor: torch.Tensor) -> bool:
    if not isinstance(size, torch.Tensor):
        return False
    node = torch._C._get_value_trace(size).node()
    if node.kind() != "prim::NumToTensor" or node.input().node().kind() != "aten::size":
        return False
    source = next(node.input().node().inputs())
    return bool(source.unique() == torch._C._get_value_trace(tensor).unique())


def _lstm(stock: Any, x: torch.Tensor, *rest: Any) -> Any:
    """ONNX's LSTM has no projection. dynamo drops it, and TorchScript refuses it."""
    is_packed = isinstance(rest[0], torch.Tensor)
    if is_packed:
        return stock(x, *rest)
    (hidden, cell), weights, has_bias, layers, dropout, training, both_ways, batch_first = rest
    directions = 1 + both_ways
    each = len(weights) // (layers * directions)
    if each == 2 + 2 * has_bias:
        return stock(x, *rest)

    x = x.transpose(0, 1) if batch_first else x
    hiddens, cells = [], []
    for layer in range(layers):
        x = F.dropout(x, dropout) if layer and training else x
        outputs = []
        for is_reverse in range(directions):
            i = layer * directions + is_reverse
            own = weights[i * each : (i + 1) * each]
            y, last = _projected(stock, x.flip(0) if is_reverse else x, hidden[i], cell[i], own)
            outputs.append(y.flip(0) if is_reverse else y)
            hiddens.append(y[-1])
            cells.append(last)
        x = torch.cat(outputs, 2)
    return x.transpose(0, 1) if batch_first else x, torch.stack(hiddens), torch.cat(cells)


def _projected(
    stock: Any, x: torch.Tensor, hidden: torch.Tensor, cell: torch.Tensor, weights: Sequence[Any]
) -> tuple[torch.Tensor, torch.Tensor]:
    """Fold the projection into the recurrent weights, and apply it to the outputs afterwards.

    The first state is projected already, so it enters as further features of the first step.
    """
    of_input, of_state, *biases, projection = weights
    is_first = torch.arange(x.size(0), device=x.device) == 0
    features = torch.cat([x, is_first.to(x.dtype)[:, None, None] * hidden], 2)
    plain = [torch.cat([of_input, of_state], 1), of_state @ projection, *biases]
    start = (torch.zeros_like(cell)[None], cell[None])
    y, _, last = stock(features, start, plain, bool(biases), 1, 0.0, False, False, False)
    return F.linear(y, projection), last
