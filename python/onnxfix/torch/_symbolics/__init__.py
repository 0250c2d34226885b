"""onnxfix's own translations of PyTorch operators, a module for each family."""

import importlib
import pkgutil

from onnxfix.torch._symbolics._table import BUILT_IN

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")

__all__ = ["BUILT_IN"]
