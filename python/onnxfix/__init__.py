"""Get a PyTorch model into ONNX at the opset you need, and show that the numbers still match."""

from __future__ import annotations

from ._blocker import Blocker
from ._errors import (
    DynamicAxisWarning,
    EditError,
    Error,
    ExportError,
    FallbackWarning,
    InvalidGraphError,
    LimitError,
    LoadError,
    MismatchError,
    MismatchWarning,
    OnnxfixWarning,
    OpsetError,
    OptionError,
    SaveError,
    StaleHandleError,
    TargetWarning,
    ValidationError,
    ValidationSkippedWarning,
)
from ._model import Model, load
from ._report import Change, Finding, Report, ValueInfo

__version__ = "0.1.0"

# Each of these modules is imported on first use, since start-up is most of a typical run.
_LAZY = {
    "._comparing": ("Comparison", "Divergence", "compare"),
    "._explaining": ("Cause", "Explanation", "explain"),
    "._graph": ("Graph", "Node", "Value"),
    "._info": ("Info",),
    ".torch": ("export", "patch", "register_symbolic"),
}

# Importing `typing` would take longer than checking most files.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._comparing import Comparison as Comparison
    from ._comparing import Divergence as Divergence
    from ._comparing import compare as compare
    from ._explaining import Cause as Cause
    from ._explaining import Explanation as Explanation
    from ._explaining import explain as explain
    from ._graph import Graph as Graph
    from ._graph import Node as Node
    from ._graph import Value as Value
    from ._info import Info as Info
    from .torch import export as export
    from .torch import patch as patch
    from .torch import register_symbolic as register_symbolic
else:

    def __getattr__(name: str) -> object:
        module = next((module for module, names in _LAZY.items() if name in names), None)
        if module is None:
            raise AttributeError(f"module 'onnxfix' has no attribute {name!r}")
        from importlib import import_module, util

        if module == ".torch" and util.find_spec("torch") is None:
            raise ImportError(f"onnxfix.{name} needs PyTorch, which the extra [torch] installs")
        return getattr(import_module(module, __name__), name)


__all__ = [
    "Blocker",
    "Change",
    "DynamicAxisWarning",
    "EditError",
    "Error",
    "ExportError",
    "FallbackWarning",
    "Finding",
    "InvalidGraphError",
    "LimitError",
    "LoadError",
    "MismatchError",
    "MismatchWarning",
    "Model",
    "OnnxfixWarning",
    "OpsetError",
    "OptionError",
    "Report",
    "SaveError",
    "StaleHandleError",
    "TargetWarning",
    "ValidationError",
    "ValidationSkippedWarning",
    "ValueInfo",
    "load",
]
