import numpy as np
import onnx
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx


def version():
    return tvm.__version__


def arrays_in(result):
    """A model gives a tensor, a shape, a number or a tuple of these."""
    if hasattr(result, "numpy"):
        return [result.numpy()]
    if isinstance(result, (int, float, tvm.runtime.ShapeTuple)):
        return [np.array(result)]
    return [array for item in result for array in arrays_in(item)]


def load(path, feeds):
    """Dynamic axes stay dynamic. LLVM does not optimise, which saves time."""
    model = onnx.load(path)
    module = relax.transform.DecomposeOpsForInference()(from_onnx(model))
    module = relax.transform.LegalizeOps()(module)
    target = tvm.target.Target({"kind": "llvm", "opt-level": 0})
    machine = relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())
    names = [info.name for info in model.graph.input if info.name in feeds]
    return lambda feeds: arrays_in(machine["main"](*(tvm.runtime.tensor(feeds[n]) for n in names)))
