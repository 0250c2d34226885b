"""A model's main graph, or a subgraph."""

from __future__ import annotations

from . import _nodes, _tensors, _values
from ._handle import Handle, Transaction, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from contextlib import AbstractContextManager
    from typing import Any

    from ._nodes import Node
    from ._values import Value


def _matches(text: str, pattern: str | None) -> bool:
    if pattern is None or text == pattern:
        return True
    if not any(sign in pattern for sign in "*?["):
        return False
    from fnmatch import fnmatchcase

    return fnmatchcase(text, pattern)


def _turn(operand: Any) -> int:
    """Operands that settle a type go first: arrays, then numbers that are not whole."""
    if _tensors.is_array(operand):
        return 0
    return 1 if _tensors.natural_dtype(_tensors.flatten(operand)[1]) == "float32" else 2


def _boundary(nodes: Sequence[Node]) -> tuple[list[Value | None], list[Value]]:
    """What a group of nodes reads from outside, and what the outside reads from it."""
    if len(nodes) == 1:
        return [*nodes[0].inputs, *nodes[0].captures], [v for v in nodes[0].outputs if v]
    inside = {*nodes, *(n for node in nodes for body in node.subgraphs for n in body.find())}
    read = (value for node in nodes for value in (*node.inputs, *node.captures) if value)
    made = [value for node in nodes for value in node.outputs if value]
    return (
        [value for value in dict.fromkeys(read) if value.producer not in inside],
        [v for v in made if v in v.graph.outputs or not inside.issuperset(v.users)],
    )


class Graph(Handle):
    """Sorted nodes with their inputs and outputs. `Model.graph` is the main one."""

    __slots__ = ()

    def _values(self, request: str) -> tuple[Value, ...]:
        return tuple(_values.Value(self._model, number) for number in self._ask(request))

    @property
    def owner(self) -> Node | None:
        """The node that holds this subgraph. None for the main graph."""
        number = self._ask("graph")[1]
        return _nodes.Node(self._model, number) if number else None

    @property
    def nodes(self) -> tuple[Node, ...]:
        """Each comes after those that it reads from. The nodes of subgraphs are left out."""
        return tuple(_nodes.Node(self._model, number) for number in self._ask("nodes", False))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The inputs that a caller must supply, which leaves out those with an initializer."""
        return self._values("graph_inputs")

    @property
    def initializers(self) -> tuple[Value, ...]:
        return self._values("initializers")

    @property
    def outputs(self) -> tuple[Value, ...]:
        return self._values("graph_outputs")

    @outputs.setter
    def outputs(self, values: Iterable[Value]) -> None:
        self._ask("set_outputs", [self._number_of(value, _values.Value) for value in values])

    def node(self, name: str) -> Node:
        """The node of this name, here or else in another graph of the model."""
        return _nodes.Node(self._model, self._ask("node_named", encode(name)))

    def value(self, name: str) -> Value:
        """The value of this name, here or else in another graph of the model."""
        return _values.Value(self._model, self._ask("value_named", encode(name)))

    def find(self, op: str | None = None, name: str | None = None) -> list[Node]:
        """The matching nodes in order, with those of subgraphs. Both arguments may be globs.

        `op` is an operator's name, alone or as "domain::Name".
        """
        found = []
        with self._model._lock:
            for number in self._ask("nodes", True):
                label, kind, domain, _ = self._request("node", number)
                if op is not None and "::" in op:
                    kind = f"{domain}::{kind}"
                if _matches(kind, op) and _matches(label, name):
                    found.append(_nodes.Node(self._model, number))
        return found

    def transaction(self) -> AbstractContextManager[None]:
        """A `with` block whose edits are checked at its end, and all undone if anything fails."""
        self._ask("graph")
        return Transaction(self)

    def add_node(
        self,
        op: str,
        inputs: Sequence[Any] = (),
        attributes: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        outputs: int | Sequence[str] = 1,
        types: Sequence[tuple[object, Any] | None] = (),
        version: int | None = None,
    ) -> Node:
        """Add a node. `op` is a standard operator, or "domain::Name".

        Each input is what `Node.set_input` takes. `outputs` is their number or their names, and
        `types` gives them each a `(dtype, shape)`. A new domain is imported at `version`, or 1.
        """
        domain, _, kind = encode(op).rpartition(b"::")
        if isinstance(outputs, str):
            outputs = [outputs]
        names = [None] * outputs if isinstance(outputs, int) else [encode(n) for n in outputs]
        if len(types) > len(names) or (version is not None and version < 1):
            raise self._error(f"{op} needs a version above 0, and no more types than outputs")
        numbers = [
            self._number_of(v, _values.Value) if isinstance(v, Handle) else None for v in inputs
        ]
        data = [i for i, v in enumerate(inputs) if v is not None and numbers[i] is None]
        label = None if name is None else encode(name)
        with Transaction(self):
            number = self._ask("add_node", domain, kind, label, version or 0, numbers, names)
            node = _nodes.Node(self._model, number)
            for key, content in (attributes or {}).items():
                node.attributes[key] = content
            for index in sorted(data, key=lambda index: _turn(inputs[index])):
                node.set_input(index, inputs[index])
            for output, stated in zip(node.outputs, types):
                if output and stated:
                    output.declare(*stated)
        return node

    def insert_after(
        self,
        value: Value,
        op: str,
        inputs: Sequence[Any] = (),
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Node:
        """Put a node between `value` and all its users. `inputs` are the node's further inputs."""
        with Transaction(self):
            self._number_of(value, _values.Value)
            node = value.graph.add_node(op, [value, *inputs], attributes, **options)
            if not node.outputs or not node.outputs[0]:
                raise self._error(f"{op} needs an output to stand in for {value.name!r}")
            value.replace_uses(node.outputs[0])
        return node

    def replace(
        self,
        nodes: Node | Iterable[Node],
        op: str,
        inputs: Sequence[Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Node:
        """Put one new node in the place of a node or several.

        By default it reads what they read from outside, in the order of `nodes`. Its outputs take
        over those that are used outside, with their names, and their types if it infers none.
        """
        old = [nodes] if isinstance(nodes, Handle) else list(dict.fromkeys(nodes))
        with Transaction(self):
            numbers = [self._number_of(node, _nodes.Node) for node in old]
            if len({node.graph for node in old}) != 1:
                raise self._error("replace needs one or more nodes of a single graph")
            read, made = _boundary(old)
            facts = [(value.name, value.dtype, value.shape) for value in made]
            name = options.pop("name", None)
            options.setdefault("outputs", len(made) or 1)
            inputs = read if inputs is None else inputs
            node = old[0].graph.add_node(op, inputs, attributes, **options)
            pairs = [row for row in zip(made, node.outputs, facts) if row[1]]
            for before, after, (_, dtype, shape) in pairs:
                if after.dtype is None and dtype and node.domain:
                    after.declare(dtype, shape)
                before.replace_uses(after)
            self._request("remove", numbers)
            if isinstance(options["outputs"], int):
                for _, after, (label, _, _) in pairs:
                    after._take_name(label)
            if name is not None:
                node.name = name
        return node

    def bypass(self, node: Node, index: int = 0) -> None:
        """Remove a node, and make the users of its first output read its input `index`."""
        with Transaction(self):
            self._number_of(node, _nodes.Node)
            source = dict(enumerate(node.inputs)).get(index)
            if source is None:
                raise self._error(f"node {node.name!r} ({node.op}) has no input {index}")
            if node.outputs and node.outputs[0]:
                node.outputs[0].replace_uses(source)
            self.remove(node)

    def remove(self, *nodes: Node) -> None:
        """Remove nodes whose outputs nothing else uses."""
        self._request("remove", [self._number_of(node, _nodes.Node) for node in nodes])

    def remove_unused(self) -> None:
        """Remove the nodes and constants that no output depends on. Inputs stay."""
        self._ask("remove_unused")

    def add_constant(self, data: Any, dtype: object = None, *, name: str | None = None) -> Value:
        """Add an initializer. Python's numbers become float32 or int64 unless `dtype` is given."""
        label = None if name is None else encode(name)
        number = self._ask("add_constant", label, *_tensors.from_python(data, dtype))
        return _values.Value(self._model, number)

    def add_input(self, name: str, dtype: object, shape: Sequence[int | str | None]) -> Value:
        number = self._ask("add_input", encode(name), *_tensors.describe_type(dtype, shape))
        return _values.Value(self._model, number)

    def remove_input(self, value: Value) -> None:
        """Remove an input that nothing uses."""
        self._request("remove_input", self._number_of(value, _values.Value))

    def _describe(self) -> str:
        return f"{self._ask('graph')[0]!r}: {len(self._ask('nodes', False))} nodes"
