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


def _listed(items: Any) -> list[Any]:
    """One handle or name stands for a list of one."""
    return [items] if isinstance(items, (str, Handle)) else list(items)


def _matches(text: str, pattern: str) -> bool:
    if text == pattern:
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


def _boundary(nodes: Sequence[Node]) -> tuple[list[Value | None], list[Value | None]]:
    """What a group of nodes reads from outside, and what the outside reads from it."""
    if len(nodes) == 1:
        return [*nodes[0].inputs, *nodes[0].captures], [*nodes[0].outputs]
    inside = {*nodes, *(n for node in nodes for body in node.subgraphs for n in body.find())}
    read = (value for node in nodes for value in (*node.inputs, *node.captures) if value)
    made = [value for node in nodes for value in node.outputs if value]
    return (
        [value for value in dict.fromkeys(read) if value.producer not in inside],
        [v for v in made if v in v.graph.outputs or not inside.issuperset(v.users)],
    )


def _is_used(value: Value | None) -> bool:
    return value is not None and (bool(value.users) or value in value.graph.outputs)


def _output_names(outputs: int | Sequence[str | None]) -> list[str | None]:
    return [None] * outputs if isinstance(outputs, int) else _listed(outputs)


class Graph(Handle):
    """Sorted nodes with their inputs and outputs. `Model.graph` is the main one."""

    __slots__ = ()

    def _values(self, request: str) -> tuple[Value, ...]:
        return tuple(_values.Value(self._model, number) for number in self._ask(request))

    def _as_value(self, value: Value | str) -> Value:
        if isinstance(value, str):
            return self.value(value)
        self._number_of(value, _values.Value)
        return value

    def _as_node(self, node: Node | str) -> Node:
        if isinstance(node, str):
            return self.node(node)
        self._number_of(node, _nodes.Node)
        return node

    def _as_operand(self, operand: Any) -> Any:
        """A Value, None for an omitted one, or else the data of a constant."""
        is_reference = isinstance(operand, (str, Handle))
        return (self._as_value(operand) if operand else None) if is_reference else operand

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
    def outputs(self, values: Iterable[Value | str]) -> None:
        self._ask("set_outputs", [self._as_value(value)._number for value in _listed(values)])

    def node(self, name: str) -> Node:
        """The node of this name, here or else in another graph of the model."""
        return _nodes.Node(self._model, self._ask("node_named", encode(name)))

    def value(self, name: str) -> Value:
        """The value of this name, here or else in another graph of the model."""
        return _values.Value(self._model, self._ask("value_named", encode(name)))

    def find(
        self, op: str | Iterable[str] | None = None, name: str | Iterable[str] | None = None
    ) -> list[Node]:
        """The matching nodes in order, with those of subgraphs. Each argument is a glob or several.

        `op` is an operator's name, alone or as "domain::Name".
        """
        ops, names = (None if given is None else _listed(given) for given in (op, name))
        found = []
        with self._model._lock:
            for number in self._ask("nodes", True):
                label, kind, domain, _ = self._request("node", number)
                has_op = ops is None or any(
                    _matches(f"{domain}::{kind}" if "::" in glob else kind, glob) for glob in ops
                )
                if has_op and (names is None or any(_matches(label, glob) for glob in names)):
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
        outputs: int | Sequence[str | None] = 1,
        types: Sequence[tuple[object, Any] | None] = (),
        version: int | None = None,
    ) -> Node:
        """Add a node. `op` is a standard operator, or "domain::Name".

        Each input is what `Node.set_input` takes. `outputs` is their number or their names, and
        `types` gives them each a `(dtype, shape)`. A new domain is imported at `version`, or 1.
        """
        domain, _, kind = encode(op).rpartition(b"::")
        names = [None if each is None else encode(each) for each in _output_names(outputs)]
        if len(types) > len(names) or (version is not None and version < 1):
            raise self._error(f"{op} needs a version above 0, and no more types than outputs")
        inputs = [self._as_operand(operand) for operand in _listed(inputs)]
        numbers = [value._number if isinstance(value, Handle) else None for value in inputs]
        data = [i for i, v in enumerate(inputs) if v is not None and numbers[i] is None]
        label = None if name is None else encode(name)
        with Transaction(self):
            number = self._ask("add_node", domain, kind, label, version or 0, numbers, names)
            node = _nodes.Node(self._model, number)
            node.attributes.update(attributes or {})
            for index in sorted(data, key=lambda index: _turn(inputs[index])):
                node.set_input(index, inputs[index])
            for output, stated in zip(node.outputs, types):
                if output and stated:
                    output.declare(*stated)
        return node

    def insert_after(
        self,
        value: Value | str,
        op: str,
        inputs: Sequence[Any] = (),
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Node:
        """Put a node between `value` and all its users. `inputs` are the node's further inputs."""
        with Transaction(self):
            value = self._as_value(value)
            node = value.graph.add_node(op, [value, *_listed(inputs)], attributes, **options)
            result = node.outputs[0] if node.outputs else None
            if result is None:
                raise self._error(f"{op} needs an output to stand in for {value.name!r}")
            old_name, new_name = value.name, result.name
            value.replace_uses(result)
            if _output_names(options.get("outputs", 1))[0] and result.name != new_name:
                result.name = new_name
                value.name = old_name
        return node

    def replace(
        self,
        nodes: Node | str | Iterable[Node | str],
        op: str,
        inputs: Sequence[Any] | None = None,
        attributes: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Node:
        """Put one new node in the place of a node or several.

        By default it reads what they read from outside, in the order of `nodes`. Its outputs take
        over those that are used outside, with their names, and their types if it infers none.
        """
        with Transaction(self):
            old = list(dict.fromkeys(map(self._as_node, _listed(nodes))))
            if len({node.graph for node in old}) != 1:
                raise self._error("replace needs one or more nodes of a single graph")
            read, made = _boundary(old)
            # Such as the mask of a Dropout, which another standard operator has no place for.
            while "::" not in op and op != old[0].op and len(made) > 1 and not _is_used(made[-1]):
                made.pop()
            names = _output_names(options.pop("outputs", [None if v else "" for v in made] or 1))
            name = options.pop("name", None)
            # The new names may be the old ones, which are free only at the end.
            slots = ["" if each == "" else None for each in names]
            node = old[0].graph.add_node(
                op, read if inputs is None else inputs, attributes, outputs=slots, **options
            )
            inherited = {}
            for before, after in zip(made, node.outputs):
                if before and after:
                    inherited[after] = before.name
                    if after.dtype is None and before.dtype and node.domain:
                        after.declare(before.dtype, before.shape)
            for before, after in zip(made, node.outputs):
                if before and after:
                    before.replace_uses(after)
            self.remove(*old)
            for after, given in zip(node.outputs, names):
                if after and given:
                    after.name = given
                elif after and after in inherited:
                    after._take_name(inherited[after])
            if name is not None:
                node.name = name
        return node

    def bypass(self, node: Node | str, index: int = 0) -> None:
        """Remove a node, and make the users of its first output read its input `index`."""
        with Transaction(self):
            node = self._as_node(node)
            inputs = node.inputs
            source = inputs[index] if -len(inputs) <= index < len(inputs) else None
            if source is None:
                raise self._error(f"node {node.name!r} ({node.op}) has no input {index}")
            if node.outputs and node.outputs[0]:
                node.outputs[0].replace_uses(source)
            self.remove(node)

    def remove(self, *nodes: Node | str) -> None:
        """Remove nodes whose outputs nothing else uses."""
        self._request("remove", [self._as_node(node)._number for node in nodes])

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

    def remove_input(self, value: Value | str) -> None:
        """Remove an input that nothing uses."""
        self._request("remove_input", self._as_value(value)._number)

    def _describe(self) -> str:
        return f"{self._ask('graph')[0]!r}: {len(self._ask('nodes', False))} nodes"
