"""Which of the sizes seen while tracing hold for every input."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch

from onnxfix.torch import _dtypes
from onnxfix.torch._translating._builder import Shape

# Operators whose output sizes depend on the contents of a tensor.
_SIZED_BY_DATA = {
    "aten::_ctc_loss",
    "aten::_embedding_bag",
    "aten::_pack_padded_sequence",
    "aten::_pad_packed_sequence",
    "aten::_reshape_from_tensor",
    "aten::_unique",
    "aten::_unique2",
    "aten::argwhere",
    "aten::bincount",
    "aten::embedding_bag",
    "aten::linalg_lstsq",
    "aten::masked_select",
    "aten::nonzero",
    "aten::nonzero_numpy",
    "aten::one_hot",
    "aten::repeat_interleave",
    "aten::tensor_split",
    "aten::unique_consecutive",
    "aten::unique_dim",
    "aten::unique_dim_consecutive",
}
_READS_SIZES_ONLY = frozenset(("aten::size", "aten::numel", "aten::dim", "aten::_shape_as_tensor"))
_PLUMBING = frozenset(
    ("prim::Constant", "prim::ConstantChunk", "prim::ListConstruct", "prim::ListUnpack")
)
# Their single-element operands are data, never sizes.
_ARITHMETIC = frozenset(f"aten::{name}" for name in ("add", "sub", "mul", "div", "pow"))
_RANDOM = re.compile("rand|bernoulli|dropout|exponential|multinomial|normal|poisson|uniform")
_MASK_TYPES = (torch.bool, torch.uint8)


def tensor_type(value: Any) -> tuple[torch.dtype | None, Shape | None]:
    """Return the element type and the sizes that a TorchScript value is annotated with."""
    annotation = value.type()
    if annotation.kind() != "TensorType":
        return None, None
    shape = None if annotation.dim() is None else tuple(annotation.varyingSizes())
    return _dtypes.FROM_JIT_NAME.get(annotation.scalarType()), shape


def annotate(value: Any, dtype: torch.dtype, shape: Shape) -> None:
    # Parsing is the one way to make a type that every torch offers.
    fields = ", ".join([*("*" if size is None else str(size) for size in shape), "device=cpu"])
    graph = torch._C.parse_ir(f"graph(%x : {_dtypes.JIT_NAME[dtype]}({fields})):\n  return (%x)")
    value.setType(next(graph.inputs()).type())


class TracedShapes:
    """Follows the traced graph node by node. Whatever it has not seen counts as varying."""

    def __init__(self) -> None:
        self._fixed_shape: set[int] = set()
        self._fixed_value: set[int] = set()
        self._block_inputs: set[int] = set()

    def visit(self, node: Any) -> None:
        for block in node.blocks():
            self._block_inputs.update(value.unique() for value in block.inputs())
        kind = node.kind()
        inputs = list(node.inputs())
        is_understood = kind.startswith("aten::") or kind in _PLUMBING
        if not is_understood or not all(map(self.is_fixed, inputs)):
            return
        outputs = [output.unique() for output in node.outputs()]
        varying = [value for value in inputs if value.unique() not in self._fixed_value]
        if (not varying and not _is_random(node)) or kind in _READS_SIZES_ONLY:
            self._fixed_value.update(outputs)
        elif _is_sized_by_data(kind.rstrip("_"), inputs, varying):
            return
        self._fixed_shape.update(outputs)

    def is_fixed(self, value: Any) -> bool:
        if value.node().kind() == "prim::Param":
            # Dynamic axes have been erased from the types of the graph's inputs.
            return value.unique() not in self._block_inputs and _is_complete(value)
        return value.unique() in self._fixed_shape

    def certain_type(self, value: Any) -> tuple[torch.dtype | None, Shape | None]:
        """Return the traced type and rank, with the sizes only if nothing can change them."""
        dtype, shape = tensor_type(value)
        if shape is None or self.is_fixed(value):
            return dtype, shape
        return dtype, (None,) * len(shape)


class Dependence:
    """Which values of a trace that is being recorded can differ from one input to the next."""

    def __init__(self, dynamic: Sequence[Collection[int]]) -> None:
        self._dynamic = dynamic
        # Keyed by the value, and by whether only its shape is asked about.
        self._known: dict[tuple[int, bool], bool] = {}

    def varies(self, start: Any) -> bool:
        pending, seen = [(start, False)], set()
        while pending:
            value, shape_only = pending.pop()
            key = (value.unique(), shape_only)
            if key in seen or self._known.get(key) is False:
                continue
            seen.add(key)
            if self._known.get(key) or self._is_source(value, shape_only):
                self._known[start.unique(), False] = self._known[key] = True
                return True
            pending += self._operands(value.node(), shape_only)
        self._known.update(dict.fromkeys(seen, False))
        return False

    def _axes(self, value: Any) -> Collection[int] | None:
        is_input = value.node().kind() == "prim::Param" and value.offset() < len(self._dynamic)
        return self._dynamic[value.offset()] if is_input else None

    def _is_source(self, value: Any, shape_only: bool) -> bool:
        axes = self._axes(value)
        return axes is not None and (bool(axes) or not shape_only)

    def _operands(self, node: Any, shape_only: bool) -> Iterator[tuple[Any, bool]]:
        kind, inputs = node.kind(), list(node.inputs())
        if kind == "aten::size" and len(inputs) == 2:
            axes, axis = self._axes(inputs[0]), inputs[1].toIValue()
            if axes is not None and axis is not None:
                rank = inputs[0].type().dim()
                if axis % rank not in [dynamic % rank for dynamic in axes]:
                    return
        if shape_only and kind not in _PLUMBING:
            is_opaque = not kind.startswith("aten::")
            shape_only = not is_opaque and not _is_sized_by_data(kind.rstrip("_"), inputs, [])
        for value in inputs:
            is_tensor = "Tensor" in value.type().annotation_str
            yield value, kind in _READS_SIZES_ONLY or (shape_only and is_tensor)


def _is_complete(value: Any) -> bool:
    shape = tensor_type(value)[1]
    return shape is not None and None not in shape


def _is_random(node: Any) -> bool:
    return bool(_RANDOM.search(node.kind()))


def _is_sized_by_data(kind: str, inputs: list[Any], varying: list[Any]) -> bool:
    if kind in _SIZED_BY_DATA or (kind == "aten::where" and len(inputs) < 3):
        return True
    if kind == "aten::index":
        return any(tensor_type(index)[0] in _MASK_TYPES for index in inputs[1].node().inputs())
    return kind not in _ARITHMETIC and any(map(_may_be_a_size, varying))


def _may_be_a_size(value: Any) -> bool:
    """By now numbers have become tensors, so any single element may be one."""
    if value.type().kind() == "ListType":
        return bool(value.type().getElementType().kind() != "TensorType")
    shape = tensor_type(value)[1]
    return shape is None or all(size == 1 for size in shape)
