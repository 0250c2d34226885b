"""onnxfix.export: run an exporter, repair its graph, validate it and write it."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onnxfix._errors import OptionError, TargetWarning
from onnxfix._model import Model, check_options, export_opset
from onnxfix._report import Report
from onnxfix.torch import _failures, _output
from onnxfix.torch._attempts import Attempts
from onnxfix.torch._request import Request
from onnxfix.torch._validating._checks import Checks

# Torch's exporters keep their state in globals, and so do the hooks into them.
_exporting = threading.RLock()
_OBSTACLES_SHOWN = 10


def export(
    *args: Any,
    target: str | os.PathLike[str] | None = None,
    grid_sample: str | None = None,
    simplify: bool | None = None,
    validate: str = "warn",
    rtol: float | None = None,
    atol: float | None = None,
    on_report: Callable[[Report], object] | None = None,
    **kwargs: Any,
) -> Any:
    """Export a model like ``torch.onnx.export(model, args, f, ...)``, and repair the result.

    Every argument of the installed ``torch.onnx.export`` is taken, and its return value is
    returned. The file has the opset that was asked for, or nothing is written.

    Args:
        target: The runtime that the file is meant for, such as "tensorrt:8.2", or a .toml file
            that describes one. It chooses the opset and GridSample's form unless they are given.
        grid_sample: How GridSample is written below opset 16: "com.microsoft" (the default),
            "mmdeploy", "mmcv" or "decompose".
        simplify: Whether to simplify the graph. By default yes, unless ``optimize=False``,
            ``do_constant_folding=False`` or ``training`` asks for the graph as it is.
        validate: What to do when onnxruntime and eager PyTorch disagree, on the example inputs,
            on other values or at other sizes of the dynamic axes: "warn", "error" (nothing is
            written) or "off" (they are not compared).
        rtol: Relative tolerance of the comparison; by default chosen by each output's type.
        atol: Absolute tolerance, likewise.
        on_report: Called with the Report once the model is written.
    """
    request = Request(args, kwargs, simplify)
    checks = Checks(validate, rtol, atol)
    check_options(request.asked_opset, target, grid_sample)
    if target is not None and request.asked_opset is None:
        request.opset = request.asked_opset = export_opset(target, request.opset)
    if on_report is not None and not callable(on_report):
        raise OptionError(f"on_report must be callable, not {on_report!r}")
    _output.check_destination(request)

    fix = functools.partial(
        Model.fix,
        opset=request.asked_opset,
        target=target,
        grid_sample=grid_sample,
        simplify=request.simplify,
    )

    with _exporting, contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onnxfix-")))
        best = Attempts(request, checks, fix, folder, stack).best()
        _warn_of_obstacles(best.report)
        program = _output.deliver(request, best.raw, best.model, folder)
    if on_report is not None:
        on_report(best.report)
    return program


def _warn_of_obstacles(report: Report) -> None:
    found = [f for f in report.findings if f.code.startswith("target-")]
    lines = [str(f) for f in found if f.code != "target-cpu-fallback"]
    if len(lines) > _OBSTACLES_SHOWN:
        lines[_OBSTACLES_SHOWN:] = [f"and {len(lines) - _OBSTACLES_SHOWN} more, in the report"]
    if lines:
        _failures.warn("\n  ".join(["The target may not run the model:", *lines]), TargetWarning)
