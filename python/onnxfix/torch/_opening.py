"""Let an exporter see the tensors in objects that it would refuse, or take for constants."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import _pytree

from onnxfix.torch import _objects, _trees


@contextlib.contextmanager
def objects_opened(model: object, arguments: Any) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # Without this function, a type could not be taken out of torch's registry again.
        if hasattr(_pytree, "_deregister_pytree_node"):
            for kind in {type(value) for value in _trees.objects(arguments)}:
                _register(kind)
                stack.callback(_pytree._deregister_pytree_node, kind)
        if isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule):
            stack.callback(model.register_forward_hook(_as_tensors).remove)
        yield


def _as_tensors(_module: object, _inputs: object, result: Any) -> Any:
    compiler = getattr(torch, "compiler", None)
    if hasattr(compiler, "is_dynamo_compiling") and torch.compiler.is_dynamo_compiling():
        return None  # Strict mode would have to follow this code too.
    return tuple(_trees.tensors(result)) if _trees.objects(result) else None


@dataclasses.dataclass(frozen=True)
class _Template:
    paths: tuple[str, ...]
    value: Any = dataclasses.field(compare=False, repr=False)

    def __deepcopy__(self, _memo: object) -> _Template:
        return self  # torch copies its description of the arguments, where no real tensor may be.


def _register(kind: type) -> None:
    def flatten_with_keys(value: Any) -> tuple[list[Any], _Template]:
        fields = _objects.fields(value) or []
        keyed = [(_pytree.GetAttrKey(path), tensor) for path, tensor in fields]
        return keyed, _Template(tuple(path for path, _ in fields), value)

    def flatten(value: Any) -> tuple[list[Any], _Template]:
        keyed, template = flatten_with_keys(value)
        return [tensor for _, tensor in keyed], template

    _pytree._private_register_pytree_node(
        kind,
        flatten,
        lambda tensors, template: _objects.rebuilt(template.value, list(tensors)),
        serialized_type_name=f"{kind.__module__}.{kind.__qualname__}",
        flatten_with_keys_fn=flatten_with_keys,
    )
