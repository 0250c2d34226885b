"""Hand dynamo's graph to the core, and lend it the weights where they are."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from onnxfix import _core
from onnxfix._errors import LoadError
from onnxfix._model import BorrowingModel, Model

# Smaller tensors are part of the graph. Torch draws the line of its data file here too.
_LARGEST_INLINE_BYTES = 256
# A tensor that the core cannot read in place is brought over in pieces. It reads ahead unless it
# only takes a sample, as it does to tell tensors apart.
_PIECE_BYTES = 16 << 20
_SAMPLE_BYTES = 1024
# Other types are lent as integers of the same width: older DLPack has neither bool nor float8.
_NAMED_TYPES = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def hand_over(program: Any) -> Callable[[], Model]:
    """Return a function that opens the program's model."""
    from onnxscript import ir

    loans = Loans()
    originals = {}
    try:
        for graph in program.model.graphs():
            for value in graph.initializers.values():
                weight = value.const_value
                tensor = _as_torch_tensor(weight)
                if tensor is not None:
                    number = loans.add(tensor, value.name)
                    originals[value] = weight
                    value.const_value = ir.ExternalTensor(
                        str(number), None, None, weight.dtype, shape=weight.shape, name=value.name
                    )
        graph_bytes = ir.serde.serialize_model(program.model).SerializeToString()
    finally:
        for value, weight in originals.items():
            value.const_value = weight
    return functools.partial(loans.open, graph_bytes)


@functools.cache
def has_stable_abi() -> bool:
    return _core.find_stable_abi(os.fsencode(torch._C.__file__))


def has_values(tensor: torch.Tensor) -> bool:
    return not tensor.is_meta and not hasattr(tensor, "fake_mode")


class Loans:
    """Tensors that the core reads by number, for as long as its model lives."""

    def __init__(self) -> None:
        self._tensors: list[torch.Tensor] = []
        self._numbers: dict[object, int] = {}

    def add(self, tensor: torch.Tensor, name: str) -> int:
        """Return the tensor's number. Tied weights get the same one, and are written once."""
        if not has_values(tensor):
            raise LoadError(
                f"the weight '{name}' is a meta or fake tensor, which has no values; "
                "load the weights first, or pass export_params=False"
            )
        # An alias keeps the storage, whatever is assigned to a parameter's .data later.
        tensor = tensor.detach() if tensor.layout == torch.strided else tensor.detach().to_dense()
        key: object = id(tensor)
        if _is_dense(tensor):
            key = (tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
        if key not in self._numbers:
            self._numbers[key] = len(self._tensors)
            self._tensors.append(tensor)
        return self._numbers[key]

    def open(self, graph: bytes) -> BorrowingModel:
        return BorrowingModel(graph, self.lend, len(self._tensors))

    def lend(self, number: int, offset: int, size: int) -> tuple[object, int, int]:
        piece, start = self._tensors[number], 0
        if not _is_readable_in_place(piece):
            width = piece.element_size()
            wanted = size if size <= _SAMPLE_BYTES else _PIECE_BYTES
            first = offset // width
            piece = _bring_over(piece, first, min(-(-(offset + wanted) // width), piece.numel()))
            start = first * width
        if piece.dtype not in _NAMED_TYPES:
            piece = piece.view(_INTEGERS[piece.element_size()])
        if has_stable_abi():
            return piece, start, 0
        room = _storage_bytes(piece) - piece.storage_offset() * piece.element_size()
        last = sum((length - 1) * step for length, step in zip(piece.shape, piece.stride()))
        if piece.numel() and room <= last * piece.element_size():
            # The core refuses this with the weight's name. Some versions of to_dlpack raise first.
            piece, room = torch.empty_like(piece), 0
        return to_dlpack(piece), start, room


def _as_torch_tensor(weight: Any) -> torch.Tensor | None:
    """Return the elements of one of onnxscript's tensors, unless they belong in the graph."""
    if weight is None or weight.dtype.name in ("STRING", "COMPLEX64", "COMPLEX128"):
        return None
    raw = getattr(weight, "raw", None)
    is_small = weight.nbytes <= _LARGEST_INLINE_BYTES
    if isinstance(raw, torch.Tensor):
        can_be_inline = has_values(raw) and _is_dense(raw)  # Torch would write the others wrong.
        return None if is_small and can_be_inline else raw
    if is_small or weight.dtype.itemsize < 1:
        return None
    # A constant, or a weight that torch's optimizer has folded.
    array = weight.numpy()
    array = array.copy() if min(array.strides, default=0) < 0 else array
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The array may be read-only, and it is only read.
        integers = torch.from_numpy(array.view(f"i{array.itemsize}"))
    dtype = getattr(torch, array.dtype.name, None)
    return integers.view(dtype) if dtype in _NAMED_TYPES else integers


def _is_dense(tensor: torch.Tensor) -> bool:
    """Say whether the tensor's storage holds its values, as its strides describe them."""
    # A subclass with a dispatch of its own may keep them anywhere.
    dispatch = getattr(type(tensor), "__torch_dispatch__", None)
    is_plain = dispatch is getattr(torch.Tensor, "__torch_dispatch__", None)
    return is_plain and tensor.layout == torch.strided and not tensor.is_neg()


def _is_readable_in_place(tensor: torch.Tensor) -> bool:
    return tensor.device.type == "cpu" and _is_dense(tensor)


def _bring_over(tensor: torch.Tensor, first: int, stop: int) -> torch.Tensor:
    """Copy a range of elements, counted in row-major order, into main memory."""
    # Only the rows that hold the range are flattened, since that copies them if they are strided.
    while tensor.dim() > 1:
        row = tensor[0].numel()
        low, high = first // row, -(-stop // row)
        first, stop = first - low * row, stop - low * row
        tensor = tensor[low] if high - low == 1 else tensor[low:high].reshape(-1)
    piece = tensor.reshape(-1)[first:stop].cpu().resolve_neg()
    if not _is_dense(piece):
        raise LoadError(f"the values of a {type(piece).__name__} cannot be read; use plain tensors")
    return piece


def _storage_bytes(tensor: torch.Tensor) -> int:
    if hasattr(tensor, "untyped_storage"):
        return int(tensor.untyped_storage().nbytes())
    return int(tensor.storage().size() * tensor.element_size())
