"""The nodes of a model that depend on its inputs, and what flows between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from .._graph import Node
    from .._model import Model

_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
_MAKES_NO_TENSOR = {
    "Optional",
    "SequenceConstruct",
    "SequenceEmpty",
    "SequenceErase",
    "SequenceInsert",
    "SequenceMap",
    "SplitToSequence",
    "ZipMap",
}
# These change how numbers are stored, and not what they mean.
CARRIERS = {"Cast", "CastLike", "DequantizeLinear", "Identity", "QuantizeLinear"}
# Of their other operands, these read only the shape or the type.
_OPERANDS_WITH_ELEMENTS = {"CastLike": 1, "Shape": 0, "Size": 0}


@dataclass(frozen=True)
class Step:
    """A node. `inputs` vary and `constants` do not; `outputs` are those worth looking at."""

    index: int
    position: int
    node: Node
    op: str
    inputs: tuple[str, ...]
    constants: tuple[str, ...]
    outputs: tuple[str, ...]
    read: tuple[str, ...]  # the operands whose elements matter

    @property
    def label(self) -> str:
        return self.node.name

    def origin(self) -> dict[str, Any]:
        """The fields of a Row that say where it comes from."""
        node = self.node
        return {
            "node": node.name,
            "op": self.op,
            "module": node.module,
            "source": node.source,
            "position": self.position,
        }


class Region(NamedTuple):
    """Steps in graph order, and the values that they need from outside."""

    steps: list[Step]
    boundary: list[str]


def is_random(node: Node) -> bool:
    if node.op == "Dropout":
        training = node.inputs[2] if len(node.inputs) > 2 else None
        return training is not None and (not training.is_constant or bool(training.constant))
    inner = (inner for graph in node.subgraphs for inner in graph.nodes)
    return node.op in _RANDOM or any(map(is_random, inner))


def _names(values: Iterable[Any]) -> list[str]:
    return [value.name for value in values if value is not None]


class Flow:
    def __init__(self, model: Model, fed: Collection[str]) -> None:
        self.graph = model.graph
        self.outputs = _names(self.graph.outputs)
        self.steps: list[Step] = []
        self.producer: dict[str, Step] = {}
        self.users: dict[str, list[Step]] = defaultdict(list)
        self._folded: dict[str, tuple[str, list[str]]] = {}

        nodes = [(n, _names([*n.inputs, *n.captures]), _names(n.outputs)) for n in self.graph.nodes]
        results = set(self.outputs)
        used = results.union(*(reads for _, reads, _ in nodes))
        varying = set(fed)
        self._data = set(fed)  # what follows from the inputs' elements, and not only their types
        for position, (node, reads, writes) in enumerate(nodes):
            inputs = tuple(name for name in reads if name in varying)
            if not inputs and results.isdisjoint(writes) and not is_random(node):
                self._folded.update(dict.fromkeys(writes, (node.op, reads)))
                continue
            constants = tuple(name for name in reads if name not in varying)
            shown = [name for name in writes if name in used] or writes[:1]
            if node.op in _MAKES_NO_TENSOR:
                shown = [name for name in shown if name in results]
            read = tuple(reads[: _OPERANDS_WITH_ELEMENTS.get(node.op)])
            step = Step(
                len(self.steps), position, node, node.op, inputs, constants, tuple(shown), read
            )
            self.steps.append(step)
            varying.update(writes)
            if not self._data.isdisjoint(step.read):
                self._data.update(writes)
            self.producer.update(dict.fromkeys(writes, step))
            for name in inputs:
                self.users[name].append(step)

    def region(self, values: Iterable[str], is_given: Callable[[str], bool]) -> Region:
        """What computes `values` from the nearest values that are given, or from the inputs."""
        steps = {step.index: step for step in map(self.producer.get, values) if step}
        boundary: dict[str, None] = {}
        pending = list(steps.values())
        while pending:
            for name in pending.pop().inputs:
                step = self.producer.get(name)
                if step is None or is_given(name):
                    boundary[name] = None
                elif step.index not in steps:
                    steps[step.index] = step
                    pending.append(step)
        return Region([steps[index] for index in sorted(steps)], list(boundary))

    def weights(self, step: Step) -> tuple[list[str], set[str]]:
        """The stored constants behind a step's operands, and the operators that prepare them."""
        leaves, ops, seen = [], set(), set()
        pending = list(reversed(step.constants))
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            op, reads = self._folded.get(name, ("", []))
            ops.add(op)
            pending += reversed(reads)
            if not reads:
                leaves.append(name)
        return leaves, ops

    def uses(self, name: str) -> set[tuple[str, int]]:
        """What is done with a value, which tells it from another of the same name."""
        kinds, pending = set(), [name]
        while pending:
            name = pending.pop()
            if name in self.outputs:
                kinds.add(("", 0))
            for step in self.users.get(name, ()):
                if name not in step.read:
                    continue
                if step.op in CARRIERS:
                    pending += step.outputs
                else:
                    kinds.add((step.op, sum(operand in self._data for operand in step.inputs)))
        return kinds

    def essential(self, region: Region) -> list[Step]:
        """Its steps without carriers, nor what only works out sizes for the others."""
        steps = [step for step in region.steps if step.op not in CARRIERS]
        return [step for step in steps if not self._data.isdisjoint(step.read)] or steps

    def live_after(self, count: int) -> list[str]:
        """The values of the first `count` steps that something later needs."""
        return [
            name
            for step in self.steps[:count]
            for name in step.outputs
            if name in self.outputs or any(u.index >= count for u in self.users.get(name, ()))
        ]
