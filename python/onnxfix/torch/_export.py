"""onnxfix.export: run an exporter, repair its graph, validate it and write it."""

from __future__ import annotations

import contextlib
import functools
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onnxfix._errors import Error, FallbackWarning, OptionError
from onnxfix._model import Model, check_options
from onnxfix._report import Report
from onnxfix.torch import _diagnosis, _dynamo, _failures, _output, _torchscript
from onnxfix.torch._checks import Checks
from onnxfix.torch._request import RawExport, Request
from onnxfix.torch._versions import DYNAMO, TORCHSCRIPT

_EXPORTERS = {DYNAMO: _dynamo.export, TORCHSCRIPT: _torchscript.export}
# onnxruntime runs these spellings of GridSample only with a library of theirs.
_PLUGIN_SPELLINGS = ("mmdeploy", "mmcv")

# Torch's exporters keep their state in globals, and so do the hooks into them.
_exporting = threading.RLock()


def export(
    *args: Any,
    target: str | None = None,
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
        target: The runtime that the file is meant for.
        grid_sample: How GridSample is written below opset 16: "com.microsoft" (the default),
            "mmdeploy", "mmcv" or "decompose".
        simplify: Whether to simplify the graph. By default yes, unless ``optimize=False``,
            ``do_constant_folding=False`` or ``training`` asks for the graph as it is.
        validate: What to do when onnxruntime and eager PyTorch disagree on the example inputs:
            "warn", "error" (nothing is written) or "off" (they are not compared).
        rtol: Relative tolerance of the comparison; by default chosen by each output's type.
        atol: Absolute tolerance, likewise.
        on_report: Called with the Report once the model is written.
    """
    request = Request(args, kwargs, simplify)
    checks = Checks(validate, rtol, atol)
    check_options(request.asked_opset, target, grid_sample)
    if on_report is not None and not callable(on_report):
        raise OptionError(f"on_report must be callable, not {on_report!r}")
    _output.check_destination(request)

    runs_model = checks.will_run_the_model()
    fix = functools.partial(
        Model.fix,
        opset=request.asked_opset,
        target=target,
        grid_sample=grid_sample,
        simplify=request.simplify,
    )

    with _exporting, contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onnxfix-")))
        raw, model, report = _first_that_works(request, folder, fix)
        stack.enter_context(model)
        checks.check_dynamic_axes(request, raw, model)

        copy = folder / "repaired.onnx"
        runnable = model
        if runs_model:
            if grid_sample in _PLUGIN_SPELLINGS:
                runnable = stack.enter_context(raw.open())
                fix(runnable, grid_sample="com.microsoft")
            runnable.save(copy, external_data=True)
            report.max_error = checks.check_outputs(request, raw, runnable, copy)

        program = _output.deliver(request, raw, model, folder)
    if on_report is not None:
        on_report(report)
    return program


def _first_that_works(
    request: Request, folder: Path, fix: Callable[[Model], Report]
) -> tuple[RawExport, Model, Report]:
    failures: dict[str, Exception] = {}
    earlier = None
    for exporter in request.exporters:
        path = folder / exporter / "raw.onnx"
        path.parent.mkdir()
        with contextlib.ExitStack() as on_failure:
            raw = None
            try:
                with request.preserving_state(), _diagnosis.explaining(request, exporter):
                    raw = _EXPORTERS[exporter](request, path, earlier)
                model = on_failure.enter_context(raw.open())
                report = fix(model)
            except Exception as error:
                if isinstance(error, Error):  # The scratch file's name would only confuse.
                    error.args = (str(error).removeprefix(f"{path}: "),)
                failures[exporter], earlier = error, raw
                continue
            for failed, reason in failures.items():
                message = f"Exported with the {exporter} exporter instead. "
                _failures.warn(message + _failures.describe(failed, reason), FallbackWarning)
            on_failure.pop_all()
        report.exporter = exporter
        if earlier is not None and raw.exported_program is None:
            raw.exported_program = earlier.exported_program
        return raw, model, report
    raise _failures.from_attempts(failures) from failures[request.first_choice]
