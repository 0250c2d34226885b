"""Validation of a fix: compare the model before and after, and find the step that parts them."""

from __future__ import annotations

from .._errors import ValidationError
from .._model import Model, runs_without_plugins
from .._validation import CannotRun, RunFailed, has_runtime
from ._job import Job, Phrases, Request, WrongFixError, saved

__all__ = ["Job", "Phrases", "Request", "WrongFixError", "validate_file", "validate_model"]

_PYTHON = Phrases(
    no_simplify="pass simplify=False",
    no_validate="pass validate=False",
    compare="fix a copy without validate, and call onnxfix.compare(original, copy, inputs=...)",
    repro="fix a copy without validate, and call onnxfix.compare(original, copy).save_repro(...)",
)


def validate_file(job: Job, fixed: Model) -> str:
    """Say what was compared. Raises WrongFixError, or ValidationError if nothing is known."""
    try:
        if not has_runtime():
            raise CannotRun("validation needs onnxruntime: pip install onnxruntime")
        from ._inquiry import judge_fix

        if runs_without_plugins(fixed):
            return judge_fix(job, fixed)
        request = job.request._replace(grid_sample="com.microsoft")
        with Model(job.path) as runnable:
            runnable.fix(*request)
            return judge_fix(job._replace(request=request), runnable)
    except (CannotRun, RunFailed, ValidationError, OSError) as problem:
        cause = " ".join(str(problem).replace(f"{job.path}: ", "").split())
        message = f"{job.label}cannot validate, so {job.consequence}: {cause}"
        raise ValidationError(message) from None


def validate_model(model: Model, request: Request) -> None:
    """Try the fix on a copy. The same fix of the model itself then gives the same result."""
    label = f"{model._path}: " if model._path else ""
    with saved(model) as path, Model(path) as copy:
        copy._path = model._path
        if copy.fix(*request).changes:
            job = Job(path, request, label, "the model was left as it was", _PYTHON, lambda _: None)
            validate_file(job, copy)
