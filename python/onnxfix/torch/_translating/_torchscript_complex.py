"""Which values of a TorchScript graph are complex, and its complex inputs and outputs as pairs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from onnxfix.torch import _dtypes, _versions
from onnxfix.torch._state import replaced
from onnxfix.torch._symbolics._common import Unsupported
from onnxfix.torch._translating._complex import Complex, is_complex_type
from onnxfix.torch._translating._traced_shapes import tensor_type

# A placeholder stands for a write into a slice.
_HAND_ON = ("prim::ListUnpack", "onnx::Placeholder", "prim::unchecked_cast")
# A script's nodes that would take pairs for what they look like.
_BLIND_TO_PAIRS = ("prim::dtype", "prim::shape", "prim::Loop", "prim::tolist", "prim::abs")


class ComplexValues:
    """Follows the translation. A script has no types, so what the rules gave comes first."""

    def __init__(self) -> None:
        self._is_complex: dict[int, bool] = {}
        self._parts: dict[int, Complex] = {}

    def __contains__(self, traced: Any) -> bool:
        if traced.unique() in self._is_complex:
            return self._is_complex[traced.unique()]
        if traced.node().kind() == "prim::ListConstruct":
            return any(item in self for item in traced.node().inputs())
        return is_complex_type(tensor_type(traced)[0])

    def are_in(self, node: Any) -> bool:
        return any(value in self for value in (*node.inputs(), *node.outputs()))

    def refuse_unless_carrier(self, op: str, opset: int) -> None:
        computes = op.startswith("aten::") or op in _BLIND_TO_PAIRS
        if computes and not _versions.has_custom_symbolic(op, opset):
            raise Unsupported(
                f"{op} has no translation for complex tensors; write it with .real and .imag"
            )

    def follow(self, node: Any) -> None:
        """Mark the outputs of a node that hands values on, in case they have no type."""
        if node.kind() in _HAND_ON and node.inputsSize() and node.inputsAt(0) in self:
            for output in node.outputs():
                if tensor_type(output)[0] is None:
                    self.mark(output)
        if node.kind() not in ("prim::If", "prim::Loop"):
            return
        results = [value for block in node.blocks() for value in block.outputs()]
        if any(value in self for value in results):
            raise Unsupported(
                "a complex tensor leaves a scripted branch or loop; pass view_as_real of it"
            )

    def mark(self, traced: Any, is_complex: bool = True) -> None:
        self._is_complex[traced.unique()] = is_complex

    def remember(self, traced: Any, parts: Complex) -> None:
        self.mark(traced)
        self._parts[traced.unique()] = parts

    def parts(self, traced: Any) -> Complex | None:
        return self._parts.get(traced.unique())


def constant_of(node: Any) -> torch.Tensor | None:
    """Return the contents of a complex constant, and None for any other node."""
    if node.kind() != "prim::Constant" or not node.hasAttribute("value"):
        return None
    if node.kindOf("value") != "t" or not node.t("value").is_complex():
        return None
    tensor: torch.Tensor = node.t("value").detach().resolve_conj()
    return tensor


def asks_for_complex(node: Any) -> bool:
    """Say whether a script's node, which has no type to show it, is given a complex ``dtype``."""
    if node.outputsSize() != 1 or tensor_type(node.output())[0] is not None:
        return False
    for schema in torch._C._jit_get_schemas_for_operator(node.kind()):
        if len(schema.arguments) == node.inputsSize():
            for formal, value in zip(schema.arguments, node.inputs()):
                if formal.name == "dtype" and is_complex_type(_dtype_in(value.node())):
                    return True
    return False


def _dtype_in(node: Any) -> torch.dtype | None:
    if node.kind() != "prim::Constant" or not node.hasAttribute("value"):
        return None
    number = node.t("value") if node.kindOf("value") == "t" else None
    if number is None or number.dim() != 0 or number.dtype != torch.int64:
        return None
    return _dtypes.FROM_JIT_NUMBER.get(int(number))


@contextlib.contextmanager
def pairs_at_the_interface() -> Iterator[None]:
    """Give complex inputs, weights and outputs the form that dynamo gives them."""
    utils = _versions.torchscript_utils()
    stock_create = utils._create_jit_graph
    stock_assign = torch._C._jit_pass_onnx_assign_output_shape
    stock_erase = torch._C._jit_pass_erase_number_types

    def create(*args: Any, **kwargs: Any) -> Any:
        graph, weights, *rest = stock_create(*args, **kwargs)
        for value in graph.inputs():
            if is_complex_type(tensor_type(value)[0]):
                _take_as_pairs(graph, value)
        return (graph, [_as_pairs(weight) for weight in weights], *rest)

    def assign(graph: Any, outputs: Any, *rest: Any) -> None:
        stock_assign(graph, [_as_pairs(output) for output in outputs], *rest)

    def erase_number_types(graph: Any) -> None:
        _complex_numbers_to_tensors(graph)
        stock_erase(graph)

    with (
        replaced(torch._C, "_jit_pass_erase_number_types", erase_number_types),
        replaced(utils, "_create_jit_graph", create),
        replaced(torch._C, "_jit_pass_onnx_assign_output_shape", assign),
    ):
        yield


def _complex_numbers_to_tensors(graph: Any) -> None:
    """Torch does this for every other kind of number, and fails at these."""
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type().kind() == "ComplexType":
            number = torch.tensor(node.output().toIValue(), dtype=torch.complex128)
            tensor = graph.insertConstant(number)
            tensor.node().moveBefore(node)
            node.output().replaceAllUsesWith(tensor)
            node.destroy()


def _as_pairs(item: Any) -> Any:
    if isinstance(item, torch.Tensor) and item.is_complex():
        return torch.view_as_real(item.detach().resolve_conj())
    return item


def _take_as_pairs(graph: Any, value: Any) -> None:
    dtype, shape = tensor_type(value)
    view = graph.prependNode(graph.create("aten::view_as_complex"))
    view.output().setType(value.type())
    value.replaceAllUsesWith(view.output())
    view.addInput(value)
    value.inferTypeFrom(_as_pairs(torch.empty([size or 0 for size in shape or ()], dtype=dtype)))
