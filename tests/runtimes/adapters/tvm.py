import tvm
import tvm.relax.frontend.onnx  # once, and not in each child

from onnxfix._comparing._run_tvm import compile_model


def version():
    return tvm.__version__


def load(path, feeds):
    """Dynamic axes stay dynamic. LLVM does not optimise, which saves time."""
    return compile_model(path, None, {"kind": "llvm", "opt-level": 0})
