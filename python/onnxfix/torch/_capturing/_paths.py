"""One way through the model's branches on sizes, and the graph that torch.export made of it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.node import map_aggregate

from onnxfix.torch._capturing._decisions import Decision

# The size of each dynamic axis of the inputs, in their order.
Sizes = tuple[int, ...]

_SYMBOLIC = ("SymInt", "SymFloat", "SymBool")
_COPIES = ("alias", "clone", "contiguous")
_SLICES = ("slice", "narrow")
_PADS = ("pad", "constant_pad_nd")


@dataclasses.dataclass(eq=False)
class Path:
    program: Any
    decisions: Sequence[Decision]

    def __post_init__(self) -> None:
        self._values: dict[tuple[Any, ...], Any] = {}

    @functools.cached_property
    def axes(self) -> dict[tuple[int, int], Any]:
        """Return the symbolic sizes, by the tensor's position among the inputs and by axis."""
        names = set(self.program.graph_signature.user_inputs)
        nodes = [n for n in self.program.graph.nodes if n.op == "placeholder" and n.name in names]
        tensors = [n.meta["val"] for n in nodes if isinstance(n.meta.get("val"), torch.Tensor)]
        return {
            (position, axis): size.node
            for position, tensor in enumerate(tensors)
            for axis, size in enumerate(tensor.shape)
            if not isinstance(size, int)
        }

    @functools.cached_property
    def symbols(self) -> list[Any]:
        return [size._expr for size in self.axes.values()]

    @functools.cached_property
    def example(self) -> Sizes:
        return tuple(int(size.hint) for size in self.axes.values())

    @functools.cached_property
    def _results(self) -> list[Any]:
        outputs = list(self.program.graph.nodes)[-1].args[0]
        return [node.meta.get("val") if hasattr(node, "meta") else node for node in outputs]

    def has_interface_of(self, other: Path) -> bool:
        ours, theirs = (
            [(x.dtype, x.dim()) if torch.is_tensor(x) else type(x) for x in path._results]
            for path in (self, other)
        )
        return list(self.axes) == list(other.axes) and ours == theirs

    def broken_guards(self, sizes: Sizes) -> list[Any]:
        """Return the assumptions of torch's operators that these sizes go against."""
        environment = next(iter(self.axes.values())).shape_env
        checks = [*environment.guards, *environment.deferred_runtime_asserts.get(None, ())]
        return [c.expr for c in checks if self.evaluate(c.expr, sizes) == False]  # noqa: E712

    def evaluate(self, expression: Any, sizes: Sizes) -> Any:
        import sympy

        free = expression.free_symbols
        given = tuple((symbol, size) for symbol, size in zip(self.symbols, sizes) if symbol in free)
        if (expression, given) not in self._values:
            try:
                value = expression.xreplace({symbol: sympy.Integer(n) for symbol, n in given})
            except (ArithmeticError, AssertionError, TypeError):  # Torch checks the operands.
                value = None
            self._values[expression, given] = value
        return self._values[expression, given]

    def outcome(self, decision: Decision, sizes: Sizes) -> bool:
        return bool(self.evaluate(decision.condition, sizes) == True)  # noqa: E712 (sympy's own)

    def is_taken(self, sizes: Sizes) -> bool:
        return all(self.outcome(item, sizes) == item.outcome for item in self.decisions)

    def steps(self, sizes: Sizes) -> list[Any]:
        """Return what the graph does at these sizes, less the steps that then change nothing."""
        steps: list[Any] = []
        names: dict[Any, Any] = {}

        def concrete(item: Any) -> Any:
            if isinstance(item, torch.fx.Node):
                return names.get(item) or concrete(item.meta.get("val"))
            is_symbolic = type(item).__name__ in _SYMBOLIC
            return self.evaluate(item.node.expr, sizes) if is_symbolic else item

        for node in self.program.graph.nodes:
            result = node.meta.get("val")
            if node.op in ("placeholder", "get_attr"):
                if type(result).__name__ not in _SYMBOLIC:
                    names[node] = self._source(node)
            elif node.op == "output" or isinstance(result, (torch.Tensor, list, tuple)):
                arguments = map_aggregate((node.args, node.kwargs), concrete)
                if _changes_nothing(node, arguments[0], concrete):
                    names[node] = names[node.args[0]]
                else:
                    names[node] = f"%{len(steps)}"
                    steps.append((node.target, arguments))
        return steps

    @functools.cached_property
    def outline(self) -> list[Any]:
        """Return the operators that no size makes needless."""
        nodes = (n for n in self.program.graph.nodes if n.op == "call_function")
        on_tensors = (n for n in nodes if isinstance(n.meta.get("val"), torch.Tensor))
        return [node.target for node in on_tensors if not _may_change_nothing(node)]

    def needed_steps(self, sizes: Sizes) -> int:
        """Count the paddings, resizes and slices that change a shape at these sizes."""
        return sum(
            any(self.evaluate(before - after, sizes) != 0 for before, after in changes)
            for changes in self._changes_of_shape
        )

    @functools.cached_property
    def _changes_of_shape(self) -> list[list[tuple[Any, Any]]]:
        import sympy

        def shape(node: Any) -> list[Any]:
            sizes = node.meta["val"].shape
            return [sympy.Integer(n) if isinstance(n, int) else n.node.expr for n in sizes]

        nodes = filter(_may_change_nothing, self.program.graph.nodes)
        return [list(zip(shape(node.args[0]), shape(node))) for node in nodes]

    def _source(self, node: Any) -> Any:
        if node.op == "get_attr":
            return getattr(self.program.graph_module, node.target).code
        target = self.program.graph_signature.inputs_to_lifted_tensor_constants.get(node.name)
        constant = self.program.constants.get(target)
        if constant is None:
            return node.name
        contents = constant.detach().cpu().reshape(-1).contiguous().view(torch.uint8)
        return constant.dtype, constant.shape, contents.numpy().tobytes()


def _name(node: Any) -> str:
    return getattr(getattr(node.target, "overloadpacket", None), "__name__", "")


def _may_change_nothing(node: Any) -> bool:
    return _name(node) in (*_COPIES, *_PADS, *_SLICES) or "upsample_" in _name(node)


def _changes_nothing(node: Any, arguments: Sequence[Any], concrete: Any) -> bool:
    name = _name(node)
    if name in _COPIES:
        return True
    if name in _PADS:
        return all(amount == 0 for amount in arguments[1])
    # With a scale factor, a resize to the same size can still move the samples.
    is_resize = "upsample_" in name and arguments[1] is not None and arguments[-1] is None
    if not is_resize and name not in _SLICES:
        return False
    before, after = (list(map(concrete, n.meta["val"].shape)) for n in (node.args[0], node))
    return before == after
