"""Carry writes in a trace over to the other tensors that share the memory.

The tracer records ``y[0].add_(1)`` as a change of ``y[0]`` alone, and the exporter then drops it as
unused. Here each write is copied back into the tensor that owns the memory, and a view that is read
after a write is taken afresh.
"""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Any

import torch

from onnxfix.torch import _dtypes
from onnxfix.torch._capturing._editing import insert_before
from onnxfix.torch._translating._traced_shapes import annotate, tensor_type


def _kinds(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


# These return their operand where they have nothing to do.
_CONVERSIONS = _kinds("contiguous to type_as resolve_conj resolve_neg")
_DROPOUTS = _kinds("dropout feature_dropout alpha_dropout feature_alpha_dropout")
_RESHAPES_IF_POSSIBLE = _kinds("reshape reshape_as flatten ravel")
# All of the operand's elements, in the same order.
_RESHAPES = _kinds("view view_as unflatten squeeze unsqueeze alias detach")
_RESHAPES |= _CONVERSIONS | _DROPOUTS | _RESHAPES_IF_POSSIBLE
_SWAPS = _kinds("t transpose swapaxes swapdims numpy_T mT")
_SLICES = _kinds("slice select")
_LISTS = _kinds("chunk split split_with_sizes unbind tensor_split hsplit vsplit dsplit")
# Between a complex tensor and real numbers.
_PARTS = _kinds("real imag view_as_real view_as_complex")
_VIEWS = _RESHAPES | _SWAPS | _SLICES | _LISTS | _PARTS
_VIEWS |= _kinds("permute movedim moveaxis narrow diagonal unfold expand expand_as")
# In place, but no element changes.
_LAYOUT_CHANGES = _kinds("squeeze_ unsqueeze_ t_ transpose_ swapaxes_ swapdims_ detach_")
_NOT_WRITES = _LAYOUT_CHANGES | _kinds("requires_grad_ resize_ resize_as_ set_ as_strided_")
_END = 2**63 - 1
_ASSIGNMENTS = _kinds("copy_ fill_ index_put_")


@dataclasses.dataclass(eq=False)
class _Tensor:
    """A tensor of the model's, which each write gives a new value in the trace."""

    value: Any
    base: _Tensor | None = None
    # The value that it was first, as a view of the base.
    origin: Any = None
    # How many of the writes to its memory ``value`` has seen.
    version: int = 0

    def chain(self) -> Iterator[_Tensor]:
        """Yield the views that lead to the owner of the memory, starting with this one."""
        tensor = self
        while tensor.base is not None:
            yield tensor
            tensor = tensor.base

    @property
    def owner(self) -> _Tensor:
        return self if self.base is None else self.base.owner


def propagate_writes(graph: Any, renames_index_put: bool) -> None:
    if any(_written(node) is not None for node in graph.nodes()):
        mishandled = _Survey(renames_index_put).run(graph)
        if mishandled:
            _Rewrite(graph, mishandled).run(graph)


class _Walk:
    """Goes through a trace, knowing which tensor each value stands for."""

    def __init__(self) -> None:
        self._tensors: dict[int, _Tensor] = {}
        self._following: Any = None

    def run(self, graph: Any) -> Any:
        nodes = [*graph.nodes(), graph.return_node()]
        for node, self._following in zip(nodes, [*nodes[1:], None]):
            operands = [self._tensors.get(value.unique()) for value in node.inputs()]
            viewed = _viewed(node)
            position = _written(node)
            base = None if viewed is None else self._tensor(viewed)
            target = None if position is None else self._tensor(node.inputsAt(position))
            if not node.kind().endswith(("::size", "::numel")):
                for index, tensor in enumerate(operands):
                    if tensor is not None:
                        self._read(node, index, tensor)
            if target is not None:
                self._tensors[node.output().unique()] = target
                self._write(node, target)
            elif base is not None and node.kind() not in _LISTS:
                for value in node.outputs():
                    self._tensors[value.unique()] = _Tensor(value, base, value, base.owner.version)

    def _tensor(self, value: Any) -> _Tensor:
        return self._tensors.setdefault(value.unique(), _Tensor(value))

    def _read(self, node: Any, index: int, tensor: _Tensor) -> None:
        raise NotImplementedError

    def _write(self, node: Any, target: _Tensor) -> None:
        raise NotImplementedError


class _Survey(_Walk):
    """Finds the owners whose writes torch gets wrong. It does handle plain slice assignment."""

    def __init__(self, renames_index_put: bool) -> None:
        super().__init__()
        self._renames_index_put = renames_index_put
        self._mishandled: set[int] = set()
        # Written through a view, in a way that nothing but a later read can notice.
        self._behind: set[_Tensor] = set()

    def run(self, graph: Any) -> set[int]:
        super().run(graph)
        return self._mishandled

    def _read(self, node: Any, index: int, tensor: _Tensor) -> None:
        if tensor.version != tensor.owner.version or tensor in self._behind:
            self._mishandled.add(tensor.owner.value.unique())

    def _write(self, node: Any, target: _Tensor) -> None:
        owner = target.owner
        if self._renames_index_put and node.kind() == "aten::index_put_":
            self._mishandled.add(owner.value.unique())
        if _is_assigned_back(node, target):
            return
        owner.version += 1
        target.version = owner.version
        if target is not owner and not _is_plain_assignment(node, target):
            self._behind.add(owner)


class _Rewrite(_Walk):
    def __init__(self, graph: Any, owners: set[int]) -> None:
        super().__init__()
        self._graph = graph
        self._owners = owners
        self._chosen: set[_Tensor] = set()
        self._before: Any = None

    def _tensor(self, value: Any) -> _Tensor:
        tensor = super()._tensor(value)
        if value.unique() in self._owners:
            self._chosen.add(tensor)
        return tensor

    def _read(self, node: Any, index: int, tensor: _Tensor) -> None:
        if tensor.owner in self._chosen:
            self._before = node
            current = self._current(tensor)
            self._tensors.setdefault(current.unique(), tensor)
            node.replaceInput(index, current)

    def _current(self, tensor: _Tensor) -> Any:
        if tensor.base is not None and tensor.version != tensor.owner.version:
            tensor.value = self._take_view(tensor, self._current(tensor.base))
            tensor.version = tensor.owner.version
        return tensor.value

    def _write(self, node: Any, target: _Tensor) -> None:
        if target.owner not in self._chosen:
            return
        self._before = node
        for view in target.chain():
            assert view.base is not None
            self._current(view.base)
        result = self._out_of_place(node, self._current(target))
        self._before = self._following
        views = list(target.chain())
        target.owner.version += 1
        while True:
            target.value, target.version = result, target.owner.version
            if not views:
                return
            count = _steps_to_scatter(views)
            step, views = views[:count], views[count:]
            assert step[-1].base is not None
            target = step[-1].base
            result = self._write_back(step, result, target.value)

    def _out_of_place(self, node: Any, old: Any) -> Any:
        """Keep the write, on a copy that torch's own handling of writes can trace to no view."""
        position = _written(node)
        if position:  # out=
            node.removeInput(position)
            return node.output()
        if node.kind() == "aten::copy_":
            sizes = self._add("size", torch._C.ListType.ofInts(), old)
            return self._add("expand", old, self._converted(node.inputsAt(1), old), sizes, False)
        node.replaceInput(0, self._add("clone", old, old, None))
        return node.output()

    def _write_back(self, views: list[_Tensor], new: Any, old: Any) -> Any:
        """Return the value ``old`` with ``new`` in the place that the views select."""
        first = views[0].origin.node()
        if _is_identity(first):
            return new
        if first.kind() in _RESHAPES:
            return self._add("reshape_as", old, new, old)
        if first.kind() in _PARTS:
            return self._with_part(first.kind().removeprefix("aten::"), new, old)
        if first.kind() in _SWAPS:
            return self._repeat(first, new, old.type()).output()
        dtype, shape = tensor_type(old)
        assert dtype is not None
        count, written = (_numel(value) for value in (old, new))
        total = self._add("numel", torch._C.IntType.get(), old)
        long = _dtypes.TO_JIT_NUMBER[torch.int64]
        places = self._add("arange", (torch.int64, (count,)), total, long, None, None, None)
        places = self._add("reshape_as", (torch.int64, shape), places, old)
        for view in reversed(views):
            places = self._take_view(view, places, torch.int64)
        places = self._add("reshape", (torch.int64, (written,)), places, [-1])
        flat = self._add("reshape", (dtype, (count,)), old, [-1])
        values = self._add("reshape", (dtype, (written,)), new, [-1])
        return self._add(
            "reshape_as", old, self._add("scatter", flat, flat, 0, places, values), old
        )

    def _with_part(self, view: str, new: Any, old: Any) -> Any:
        if view.startswith("view_as"):
            return self._add(
                "view_as_complex" if view == "view_as_real" else "view_as_real", old, new
            )
        if tensor_type(old)[0] == tensor_type(new)[0]:  # The real part of real numbers.
            return new
        parts = (new if part == view else self._add(part, new, old) for part in ("real", "imag"))
        return self._add("complex", old, *parts)

    def _take_view(self, view: _Tensor, base: Any, dtype: torch.dtype | None = None) -> Any:
        def retyped(value: Any) -> Any:
            return value if dtype is None else (dtype, tensor_type(value)[1])

        node = view.origin.node()
        if _is_identity(node):
            return base
        if node.kind() != "prim::ListUnpack":
            return self._repeat(node, base, retyped(view.origin)).output()
        pieces = self._repeat(node.input().node(), base, node.input().type()).output()
        unpacked = self._repeat(node, pieces, *map(retyped, node.outputs()))
        return unpacked.outputsAt(view.origin.offset())

    def _converted(self, value: Any, like: Any) -> Any:
        (dtype, shape), wanted = tensor_type(value), tensor_type(like)[0]
        return value if dtype == wanted else self._add("type_as", (wanted, shape), value, like)

    def _repeat(self, node: Any, first: Any, *types: Any) -> Any:
        kind = node.kind().removesuffix("_")
        copy = self._graph.create(kind, [first, *list(node.inputs())[1:]], len(types))
        copy.insertBefore(self._before)
        for output, annotation in zip(copy.outputs(), types):
            _set_type(output, annotation)
        return copy

    def _add(self, name: str, like: Any, *operands: Any) -> Any:
        result = insert_before(self._graph, self._before, f"aten::{name}", *operands)
        _set_type(result, like)
        return result


def _set_type(value: Any, like: Any) -> None:
    """Give the value this type, this value's type, or this dtype and shape."""
    if isinstance(like, tuple):
        annotate(value, *like)
    else:
        value.setType(like.type() if isinstance(like, torch._C.Value) else like)


def _device(annotation: Any) -> list[str]:
    return re.findall(r"device=([\w:]+)", annotation.str())  # Torch 1.10 has no accessor.


def _numel(value: Any) -> int:
    return torch.Size(value.type().sizes()).numel()


def _is_identity(node: Any) -> bool:
    if node.kind() == "aten::slice":
        return [value.toIValue() for value in node.inputs()][2:] == [0, _END, 1]
    return node.kind() in _CONVERSIONS | _DROPOUTS | _kinds("alias detach")


def _is_invertible(node: Any) -> bool:
    return node.kind() in _RESHAPES | _SWAPS | _PARTS or _is_identity(node)


def _steps_to_scatter(views: list[_Tensor]) -> int:
    """Say how many views to undo at once. One scatter serves all up to the last that needs it."""
    views = (
        list(itertools.takewhile(lambda v: v.origin.node().kind() not in _PARTS, views))
        or views[:1]
    )
    needs_scatter = [not _is_invertible(view.origin.node()) for view in views]
    return len(views) - needs_scatter[::-1].index(True) if needs_scatter[0] else 1


def _written(node: Any) -> int | None:
    """Return the position of the operand whose elements the node overwrites."""
    kind = node.kind()
    if not kind.startswith("aten::") or kind in _NOT_WRITES or node.outputsSize() != 1:
        return None
    if node.output().type().kind() != "TensorType":
        return None
    if kind.startswith("aten::__i") or (kind.endswith("_") and not kind.endswith("__")):
        return 0
    return node.inputsSize() - 1 if "Tensor(a!) out)" in node.schema() else None


def _viewed(node: Any) -> Any:
    """Return the value whose memory the node's results share, if there is one."""
    if node.kind() == "prim::ListUnpack":
        node = node.input().node()
        return node.inputsAt(0) if node.kind() in _LISTS else None
    kind = node.kind()
    if kind not in _VIEWS and kind not in _LAYOUT_CHANGES:
        return None
    source = node.inputsAt(0)
    if kind in _LISTS | _PARTS:
        return source
    before, after = source.type(), node.output().type()
    if before.kind() != "TensorType" or None in (before.strides(), after.strides()):
        return None
    if before.scalarType() != after.scalarType():
        return None
    if kind in _DROPOUTS:
        return None if node.inputsAt(2).toIValue() and node.inputsAt(1).toIValue() else source
    if kind in _CONVERSIONS:
        is_forced = kind == "aten::to" and list(node.inputs())[-2].toIValue()
        is_same = before.strides() == after.strides() and _device(before) == _device(after)
        return source if is_same and not is_forced else None
    if kind in _RESHAPES_IF_POSSIBLE:
        try:
            torch.empty_strided(before.sizes(), before.strides(), device="meta").view(after.sizes())
        except RuntimeError:
            return None
    return source


def _is_plain_assignment(node: Any, target: _Tensor) -> bool:
    """Say whether this is ``y[a:b, i] = ...``, with one index for each axis."""
    if node.kind() not in _ASSIGNMENTS or not _is_indexed_once(target):
        return False
    readers = [use.user.kind() for view in target.chain() for use in view.origin.uses()]
    return len(readers) - readers.count("aten::size") == len(list(target.chain()))


def _is_indexed_once(target: _Tensor) -> bool:
    lowest = 0
    for view in reversed(list(target.chain())):
        node = view.origin.node()
        axis = node.inputsAt(1).toIValue() if node.kind() in _SLICES else None
        if axis is None or axis < lowest:
            return False
        lowest = axis + (node.kind() == "aten::slice")
    return True


def _is_assigned_back(node: Any, target: _Tensor) -> bool:
    """Say whether this is the first half of ``y[i] += ...``, which ends with ``y[i] = ...``."""
    uses = node.output().uses()
    if target.base is None or len(uses) != 1 or uses[0].user.kind() != "aten::copy_":
        return False
    return uses[0].offset == 1 and _is_same(target.origin, uses[0].user.inputsAt(0))


def _is_same(a: Any, b: Any) -> bool:
    if a.unique() == b.unique():
        return True
    first, second = a.node(), b.node()
    if first.kind() != second.kind():
        return False
    if first.kind() == "prim::Constant":
        return isinstance(a.toIValue(), int) and a.toIValue() == b.toIValue()
    is_pure = first.kind() in _SLICES or first.kind() == "aten::Int"
    return is_pure and all(map(_is_same, first.inputs(), second.inputs()))
