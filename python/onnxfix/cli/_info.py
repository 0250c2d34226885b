"""`onnxfix info`."""

from __future__ import annotations

from ._files import for_each_model
from ._output import CLEAN, say, say_table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._model import Model
    from .._report import ValueInfo
    from ._arguments import Arguments
    from ._progress import Progress


def _describe(value: ValueInfo) -> tuple[str, str]:
    if value.shape is None:
        return value.name, f"{value.dtype}, rank unknown" if value.dtype else "no tensor type"
    sizes = ", ".join("?" if size is None else str(size) for size in value.shape)
    return value.name, f"{value.dtype or '?'}[{sizes}]"


def _show(path: str, model: Model, progress: Progress) -> int:
    summary = model._summary()
    operators = model._operator_counts()
    producer = f"{summary['producer'] or ''} {summary['producer_version'] or ''}".strip()
    opsets = [f"{domain or 'ai.onnx'} {version}" for domain, version in summary["opsets"]]
    say(path)
    say_table(
        [
            ("producer", producer or "not stated"),
            ("IR version", str(summary["ir_version"])),
            ("opsets", ", ".join(opsets) or "not stated"),
            ("nodes", f"{sum(operators.values()):,}"),
            ("parameters", f"{summary['parameters']:,}"),
        ]
    )
    for heading, values in (("inputs", model.inputs), ("outputs", model.outputs)):
        say(heading)
        say_table([_describe(value) for value in values])
    say("operators")
    commonest_first = sorted(operators.items(), key=lambda item: (-item[1], item[0]))
    say_table([(op, f"{count:,}") for op, count in commonest_first], numbers=True)
    return CLEAN


def run(arguments: Arguments) -> int:
    return for_each_model(arguments.files, _show)
