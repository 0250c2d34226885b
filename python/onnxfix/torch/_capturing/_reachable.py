"""The Python functions that a model's forward may run, found without running it."""

from __future__ import annotations

import functools
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

# They either know about symbolic sizes or never meet one.
_INFRASTRUCTURE = frozenset(
    ("builtins", "torch", "functorch", "onnxfix", "numpy", "sympy", "onnx", "onnxscript", "onnx_ir")
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# Python or torch calls these without the model's code naming them.
_IMPLICIT_NAMES = ("forward", "_forward_hooks", "_forward_pre_hooks", "_modules")
_LARGEST_CONTAINER = 4096
_WRAPPED = {
    MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    functools.partial: ("func", "args", "keywords"),
}


def is_model_code(namespace: Mapping[str, Any]) -> bool:
    """Say whether the module with these globals is the user's or a model library's."""
    if str(namespace.get("__name__")).partition(".")[0] in _INFRASTRUCTURE:
        return False
    path = str(namespace.get("__file__"))
    return not path.startswith(_STANDARD_LIBRARY) or "-packages" in path


def functions(model: object) -> list[FunctionType]:
    """Return what can be reached from the model by the names that its code mentions."""
    search = _Search()
    search.run(model)
    return search.found


class _Search:
    def __init__(self) -> None:
        self.found: list[FunctionType] = []
        self._seen: dict[int, object] = {}
        self._pending: list[object] = []
        self._names = set(_IMPLICIT_NAMES)
        self._awaiting_name: dict[str, list[object]] = defaultdict(list)

    def run(self, start: object) -> None:
        self._pending.append(start)
        while self._pending:
            item = self._pending.pop()
            if id(item) not in self._seen:
                self._seen[id(item)] = item
                self._visit(item)

    def _visit(self, item: Any) -> None:
        # type() and not isinstance, which would run the __class__ of a lazy proxy.
        kind = type(item)
        if kind is FunctionType:
            self._visit_function(item)
        elif kind in _WRAPPED:
            self._pending += [getattr(item, name) for name in _WRAPPED[kind]]
        elif issubclass(kind, (list, tuple, dict)):
            base = next(base for base in (list, tuple, dict) if issubclass(kind, base))
            if base.__len__(item) <= _LARGEST_CONTAINER:
                self._pending += dict.values(item) if base is dict else base.__iter__(item)
        elif issubclass(kind, ModuleType):
            if is_model_code(_attributes(item)):
                self._offer(_attributes(item))
        elif issubclass(kind, type):
            for ancestor in filter(_is_model_class, item.__mro__):
                self._offer(vars(ancestor))
        elif issubclass(kind, torch.nn.Module) or _is_model_class(kind):
            self._pending.append(kind)
            self._offer(_attributes(item))

    def _visit_function(self, function: FunctionType) -> None:
        for cell in function.__closure__ or ():
            try:
                self._pending.append(cell.cell_contents)
            except ValueError:  # The variable has no value yet.
                continue
        if not is_model_code(function.__globals__):
            return
        self.found.append(function)
        self._pending += [function.__defaults__, function.__kwdefaults__]
        for name in set(_mentioned(function.__code__)):
            self._names.add(name)
            self._pending += self._awaiting_name.pop(name, ())
            self._pending.append(function.__globals__.get(name, sys.modules.get(name)))

    def _offer(self, attributes: Mapping[str, object]) -> None:
        for name, value in list(attributes.items()):
            is_operator = type(value) is FunctionType and name.startswith("__")
            if name in self._names or (is_operator and name != "__init__"):
                self._pending.append(value)
            else:
                self._awaiting_name[name].append(value)


def _attributes(item: object) -> Mapping[str, Any]:
    try:
        attributes: Mapping[str, Any] = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return {}
    return attributes


def _is_model_class(kind: type) -> bool:
    name = str(getattr(kind, "__module__", "builtins"))
    return is_model_code(_attributes(sys.modules.get(name)) or {"__name__": name})


def _mentioned(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _mentioned(constant)
