"""What onnxfix raises and warns of."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._blocker import Blocker
    from ._report import Finding


class Error(Exception):
    """The base of every error of onnxfix's own."""

    # What stops an export, where that is what the error is about.
    blockers: tuple[Blocker, ...] = ()


class LoadError(Error):
    """A model or its data is missing, damaged, or not ONNX."""


class LfsPointerError(LoadError):
    """Git LFS has not fetched the model. Only the commands tell this case apart."""

    def findings(self) -> list[Finding]:
        from ._report import Finding

        message = "it is a Git LFS pointer, so the model was not checked; `git lfs pull` fetches it"
        return [Finding("lfs-pointer", "note", message)]


class NoOpsetError(LoadError):
    """The file ends after its graph. Only `check` tells this case apart."""

    def findings(self) -> list[Finding]:
        from ._report import Finding

        message = "the model imports no opset: it was built without `opset_import`, or is truncated"
        return [Finding("missing-opset", "error", message)]


class SaveError(Error):
    """The destination cannot be written. What was there is untouched."""


class InvalidGraphError(Error):
    """The graph has a cycle, or a value that is undefined or defined twice."""


class OptionError(Error, ValueError):
    """An argument has a value that cannot be used."""


class OpsetError(Error):
    """The opset that was asked for cannot express the model."""


class LimitError(Error):
    """The model demands far more work or memory than its size explains."""


class EditError(Error, ValueError):
    """An edit would make the graph invalid, so it was not made."""


class StaleHandleError(EditError):
    """The node or value was removed, or its model was rewritten or closed."""


class ExportError(Error):
    """PyTorch could not export the model."""


class MismatchError(Error):
    """The ONNX model's results differ from those it should have."""


class ValidationError(Error):
    """Validation could not run, or a dynamic axis could not be honoured."""


class OnnxfixWarning(UserWarning):
    """The base of every warning of onnxfix's own."""


class MismatchWarning(OnnxfixWarning):
    """The ONNX model's results differ from eager PyTorch's."""


class ValidationSkippedWarning(OnnxfixWarning):
    """The results could not be compared."""


class DynamicAxisWarning(OnnxfixWarning):
    """An axis that should be dynamic is fixed in the file."""


class TargetWarning(OnnxfixWarning):
    """The target objects to something that has no exact rewrite, or its version is unknown."""


class FallbackWarning(OnnxfixWarning):
    """The first-choice exporter failed, and the other one was used."""
