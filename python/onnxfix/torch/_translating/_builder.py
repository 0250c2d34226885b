"""The ``g`` that symbolics build with, the same on both exporters."""

from __future__ import annotations

import abc
import contextvars
import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Optional, TypeVar, overload

import onnx
import torch
from onnx.defs import OpSchema

from onnxfix.torch import _dtypes
from onnxfix.torch._translating import _forms

Shape = tuple[Optional[int], ...]
_Item = TypeVar("_Item")

# The core reads a node in this domain, followed by a number, as standard at that opset.
PINNED_DOMAIN = "onnxfix.opset"

_MOST_SIZES = 64
_SUFFIXED = re.compile(r"(.+)_([ifst])")
_KINDS: dict[int, str] = {
    onnx.AttributeProto.INT: "i",
    onnx.AttributeProto.INTS: "i",
    onnx.AttributeProto.FLOAT: "f",
    onnx.AttributeProto.FLOATS: "f",
    onnx.AttributeProto.STRING: "s",
    onnx.AttributeProto.STRINGS: "s",
    onnx.AttributeProto.TENSOR: "t",
}
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "i": int,
    "f": float,
    "s": str,
    "t": torch.as_tensor,
}


# The builder of the symbolic that is running.
ACTIVE: contextvars.ContextVar[Builder] = contextvars.ContextVar("builder")


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(value: Value, other: Any) -> Value:
        return ACTIVE.get().op(name, *((other, value) if reflected else (value, other)))

    return apply


@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    """A tensor in the graph. Its type, its shape and each size are None where not certain.

    Python's operators add ONNX's: nothing is promoted, and ``/`` truncates integers.
    """

    _handle: Any
    dtype: torch.dtype | None = None
    shape: Shape | None = None
    # The contents of a constant that may hold sizes or axes, for shape inference.
    _integers: list[int] | None = None
    # An operand's sizes in the example, where TorchScript has them. Other inputs may give others.
    example_shape: Shape | None = None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    def known_as(self, shape: Shape | None) -> Value:
        return dataclasses.replace(self, shape=shape)

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")

    def __neg__(self) -> Value:
        return ACTIVE.get().op("Neg", self)

    def __invert__(self) -> Value:
        return ACTIVE.get().op("Not", self)


@dataclasses.dataclass(frozen=True)
class Node:
    """What an exporter is asked to add. ``kinds`` gives each attribute as i, f, s or t."""

    domain: str
    name: str
    inputs: Sequence[Value | None]
    attributes: Mapping[str, Any]
    kinds: Mapping[str, str]
    results: Sequence[tuple[torch.dtype | None, Shape | None]]


@dataclasses.dataclass(frozen=True)
class Example:
    """What PyTorch made of the operator on the example. Other inputs may give other sizes."""

    result_dtypes: Sequence[torch.dtype | None] = ()
    result_shapes: Sequence[Shape | None] = ()
    operand_strides: Sequence[Shape | None] = ()
    unused_results: Sequence[int] = ()


class Builder(abc.ABC):
    """Adds ONNX nodes to the graph being exported."""

    # For complex rules: translates the operator at hand with other arguments, which are all real.
    on_reals: Callable[..., Any]

    def __init__(self, opset: int, exporter_opset: int, example: Example) -> None:
        # The opset that the file will have.
        self.opset = opset
        self._exporter_opset = exporter_opset
        self._example = example

    def result_dtype(self, position: int = 0) -> torch.dtype | None:
        """Return the element type of one of the operator's results, where it is known."""
        return _at(self._example.result_dtypes, position)

    def result_shape(self, position: int = 0) -> Shape | None:
        """Return the shape that a result had in the example, where it is known."""
        return _at(self._example.result_shapes, position)

    def result_count(self) -> int | None:
        """Return how many tensors the operator gave in the example, where that is known."""
        return len(self._example.result_dtypes) or None

    def is_used(self, position: int) -> bool:
        """Say whether anything reads a result. A symbolic may give None for one that is not."""
        return position not in self._example.unused_results

    def operand_strides(self, position: int = 0) -> Shape | None:
        """Return the strides that an operand had in the example, where they are known."""
        return _at(self._example.operand_strides, position)

    @abc.abstractmethod
    def _add(self, node: Node) -> Sequence[Any]:
        """Add the node to the exporter's graph, and return the handles of its outputs."""

    @overload
    def op(self, name: str, /, *inputs: Any, outputs: None = None, **attributes: Any) -> Value: ...
    @overload
    def op(self, name: str, /, *inputs: Any, outputs: int, **attributes: Any) -> Any: ...
    def op(
        self,
        name: str,
        /,
        *inputs: Any,
        outputs: int | None = None,
        opset: int | None = None,
        **attributes: Any,
    ) -> Any:
        """Add a node, and return its output, or a tuple where ``outputs`` is more than 1.

        A plain name is the standard operator as of opset 20, or its first version if that is
        later; ``opset`` chooses another. ``"domain::Name"`` is a custom operator. Numbers, lists
        and tensors among the inputs become constants, and None leaves an input out.
        """
        domain, _, name = name.rpartition("::")
        given = list(inputs)
        while given and given[-1] is None:
            given.pop()
        if domain in ("", "onnx", "ai.onnx"):
            node = self._standard_node(name, opset, given, attributes, outputs or 1)
        else:
            values = [None if item is None else self._as_value(item) for item in given]
            results = [(None, None)] * (outputs or 1)
            node = Node(domain, name, values, *_read_attributes(attributes, None), results)
        made = tuple(Value(handle, *kind) for handle, kind in zip(self._add(node), node.results))
        return made[0] if len(made) == 1 else made

    def constant(self, value: Any, dtype: torch.dtype | None = None) -> Value:
        """Add a constant. Python numbers are bool, int64 or float32 unless ``dtype`` is given."""
        tensor = torch.as_tensor(value, dtype=dtype or _literal_dtype(value)).detach().cpu()
        result = (tensor.dtype, tuple(tensor.shape))
        attributes = {"value": tensor.contiguous()}
        (handle,) = self._add(Node("", "Constant", [], attributes, {"value": "t"}, [result]))
        may_be_sizes = tensor.dtype == torch.int64 and tensor.numel() <= _MOST_SIZES
        return Value(handle, *result, tensor.flatten().tolist() if may_be_sizes else None)

    def cast_like(self, value: Value, like: Value) -> Value:
        """Give ``value`` the element type of ``like``."""
        if like.dtype is None:
            return self.op("CastLike", value, like)
        return value if value.dtype == like.dtype else self.op("Cast", value, to=like.dtype)

    def _standard_node(
        self, name: str, opset: int | None, inputs: list[Any], given: dict[str, Any], outputs: int
    ) -> Node:
        schema, opset = _forms.resolve(name, opset)
        if not schema.min_input <= len(inputs) <= schema.max_input:
            raise ValueError(f"{name} at opset {opset} cannot take {len(inputs)} inputs")
        values = [self._standard_input(schema, inputs, i) for i in range(len(inputs))]
        attributes, kinds = _read_attributes(given, schema)
        dtypes = [None if value is None else value.dtype for value in values]
        is_plain = _forms.is_same_at(self._exporter_opset, schema, dtypes, attributes, outputs)
        results = _infer(schema, values, attributes, outputs)
        domain = "" if is_plain else f"{PINNED_DOMAIN}{opset}"
        return Node(domain, name, values, attributes, kinds, results)

    def _standard_input(self, schema: OpSchema, inputs: list[Any], position: int) -> Value | None:
        """Give a literal the type that the operator demands, or that of its fellow inputs."""
        item = inputs[position]
        if item is None or isinstance(item, Value):
            return item
        formal = _forms.parameter(schema, position)
        for index, other in enumerate(inputs):
            if (
                isinstance(other, Value)
                and _forms.parameter(schema, index).type_str == formal.type_str
            ):
                return self.cast_like(self._as_value(item, other.dtype), other)
        allowed = [dtype for dtype, name in _dtypes.SCHEMA_NAME.items() if name in formal.types]
        return self._as_value(item, allowed[0] if len(allowed) == 1 else None)

    def _as_value(self, item: Any, dtype: torch.dtype | None = None) -> Value:
        if isinstance(item, Value):
            return item
        if not isinstance(item, (list, tuple)) or not any(isinstance(x, Value) for x in item):
            return self.constant(item, dtype)
        dtype = dtype or next(x.dtype for x in item if isinstance(x, Value)) or torch.int64
        return self.op("Concat", *(self._as_vector(x, dtype) for x in item), axis=0)

    def _as_vector(self, item: Any, dtype: torch.dtype) -> Value:
        if not isinstance(item, Value):
            return self.constant([item], dtype)
        vector = item if item.rank == 1 else self.op("Reshape", item, [1])
        return vector if vector.dtype == dtype else self.op("Cast", vector, to=dtype)


def _at(items: Sequence[_Item], position: int) -> _Item | None:
    return items[position] if position < len(items) else None


def _literal_dtype(value: Any) -> torch.dtype | None:
    """Keep Python floats float32 whatever torch's default type is."""
    if hasattr(value, "dtype"):
        return None
    probe = torch.as_tensor(value)
    if probe.numel() == 0:
        return torch.int64
    return torch.float32 if probe.is_floating_point() else None


def _read_attributes(
    given: Mapping[str, Any], schema: OpSchema | None
) -> tuple[dict[str, Any], dict[str, str]]:
    attributes, kinds = {}, {}
    for keyword, argument in given.items():
        if argument is None:
            continue
        value: Any = _dtypes.TO_ONNX[argument] if isinstance(argument, torch.dtype) else argument
        suffixed = _SUFFIXED.fullmatch(keyword)
        name, kind = suffixed.groups() if suffixed else (keyword, _kind_of(value))
        if schema is not None:
            if name not in schema.attributes:
                raise ValueError(f"{schema.name}-{schema.since_version} has no attribute {name!r}")
            kind = _KINDS.get(int(schema.attributes[name].type), "")
        if kind not in _CONVERSIONS:
            raise ValueError(f"attribute {name!r} must hold numbers, strings or a tensor")
        convert = _CONVERSIONS[kind]
        is_list = isinstance(value, (list, tuple)) and kind != "t"
        attributes[name] = [convert(item) for item in value] if is_list else convert(value)
        kinds[name] = kind
    return attributes, kinds


def _kind_of(value: Any) -> str:
    items = value if isinstance(value, (list, tuple)) else [value]
    for python_type, kind in ((torch.Tensor, "t"), (str, "s"), (float, "f")):
        if any(isinstance(item, python_type) for item in items):
            return kind
    return "i"


def _infer(
    schema: OpSchema, inputs: Sequence[Value | None], attributes: Mapping[str, Any], outputs: int
) -> list[tuple[torch.dtype | None, Shape | None]]:
    """Return each output's type and shape, as far as ONNX's own rule for the operator knows."""
    if schema.name in ("LessOrEqual", "GreaterOrEqual"):  # onnx 1.19 has no rule for these.
        schema = _forms.resolve("Less", None)[0]
    unknown: list[tuple[torch.dtype | None, Shape | None]] = [(None, None)] * outputs
    types, contents = {}, {}
    for index, value in enumerate(inputs):
        if value is None:
            continue
        if value.dtype is None:
            return unknown
        element = _dtypes.TO_ONNX[value.dtype]
        types[f"in{index}"] = onnx.helper.make_tensor_type_proto(element, value.shape)
        if value._integers is not None:
            contents[f"in{index}"] = onnx.TensorProto(
                data_type=element, dims=value.shape, int64_data=value._integers
            )
    names = [f"out{index}" for index in range(outputs)]
    try:
        node = onnx.helper.make_node(
            schema.name,
            ["" if value is None else f"in{index}" for index, value in enumerate(inputs)],
            names,
            **{name: _attribute_proto(value) for name, value in attributes.items()},
        )
        inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, contents)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError):
        return unknown
    return [_read_type(inferred.get(name, onnx.TypeProto()).tensor_type) for name in names]


def _attribute_proto(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    # Inference reads the type and the shape only.
    return onnx.TensorProto(data_type=_dtypes.TO_ONNX[value.dtype], dims=value.shape)


def _read_type(tensor: Any) -> tuple[torch.dtype | None, Shape | None]:
    sizes = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return _dtypes.FROM_ONNX.get(tensor.elem_type), sizes if tensor.HasField("shape") else None
