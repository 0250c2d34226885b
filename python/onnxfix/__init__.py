"""Get a PyTorch model into ONNX at the opset you need, and show that the numbers still match."""

from __future__ import annotations

from ._blocker import Blocker
from ._errors import (
    DynamicAxisWarning,
    Error,
    ExportError,
    FallbackWarning,
    InvalidGraphError,
    LoadError,
    MismatchError,
    MismatchWarning,
    OnnxfixWarning,
    OpsetError,
    OptionError,
    SaveError,
    TargetWarning,
    ValidationError,
    ValidationSkippedWarning,
)
from ._model import Model, load
from ._report import Change, Finding, Report, ValueInfo

__version__ = "0.1.0"

# Importing `typing` would take longer than checking most files.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from .torch import export as export
    from .torch import patch as patch
    from .torch import register_symbolic as register_symbolic
else:

    def __getattr__(name: str) -> object:
        """Import torch only for the functions that need it."""
        if name not in ("export", "patch", "register_symbolic"):
            raise AttributeError(f"module 'onnxfix' has no attribute {name!r}")
        from importlib import import_module, util

        if util.find_spec("torch") is None:
            raise ImportError(f"onnxfix.{name} needs PyTorch, which the extra [torch] installs")
        return getattr(import_module(".torch", __name__), name)


__all__ = [
    "Blocker",
    "Change",
    "DynamicAxisWarning",
    "Error",
    "ExportError",
    "FallbackWarning",
    "Finding",
    "InvalidGraphError",
    "LoadError",
    "MismatchError",
    "MismatchWarning",
    "Model",
    "OnnxfixWarning",
    "OpsetError",
    "OptionError",
    "Report",
    "SaveError",
    "TargetWarning",
    "ValidationError",
    "ValidationSkippedWarning",
    "ValueInfo",
    "load",
]
