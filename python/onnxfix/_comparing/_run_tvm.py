"""TVM's Relax frontend, compiled for this machine's CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import OptionError
from .._validation import CannotRun
from ._runner import ModelFile, Run, Runner, Values


class Tvm(Runner):
    needs_static_shapes = True

    def __init__(self, name: str, settings: list[str]) -> None:
        if settings:
            raise OptionError(f"tvm takes no settings, such as '{settings[0]}'")
        self.name = name

    def _prepare(self, model: ModelFile) -> Run:
        latest: dict[str, Any] = {}

        def run(feeds: Values) -> Values:
            if any(not isinstance(value, (np.ndarray, np.generic)) for value in feeds.values()):
                raise CannotRun("tvm takes only tensors as inputs")
            shapes = {name: list(array.shape) for name, array in feeds.items()}
            if latest.get("shapes") != shapes:
                latest.clear()
                with self._loading():
                    latest.update(run=compile_model(model.path, shapes), shapes=shapes)
            return self._by_position(model, latest["run"](feeds))

        return run


def compile_model(
    path: str, shapes: dict[str, list[int]] | None, target: Any = "llvm"
) -> Callable[[Values], list[Any]]:
    import onnx
    import tvm
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name not in weights]
    module = relax.transform.DecomposeOpsForInference()(from_onnx(model, shapes))
    module = relax.transform.LegalizeOps()(module)
    # Both have other names in older releases.
    build = getattr(tvm, "compile", None) or relax.build
    to_tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    main = relax.VirtualMachine(build(module, tvm.target.Target(target)), tvm.cpu())["main"]
    return lambda feeds: _arrays_in(main(*(to_tensor(feeds[name]) for name in names)))


def _arrays_in(result: Any) -> list[Any]:
    """A model gives a tensor, a shape, a number or a tuple of these."""
    import tvm

    if hasattr(result, "numpy"):
        return [result.numpy()]
    if isinstance(result, tvm.runtime.ShapeTuple):
        return [np.array(result, np.int64)]
    if isinstance(result, (int, float)):
        return [np.array(result)]
    return [array for item in result for array in _arrays_in(item)]
