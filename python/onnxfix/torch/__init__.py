"""Export from PyTorch."""

from onnxfix.torch._export import export
from onnxfix.torch._patch import patch
from onnxfix.torch._registry import register_symbolic

__all__ = ["export", "patch", "register_symbolic"]
