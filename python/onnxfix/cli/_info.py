"""`onnxfix info`."""

from __future__ import annotations

from ._files import for_each_model
from ._json import say_json, wants_json
from ._output import CLEAN, plural, say, say_table
from ._phrases import name_and_type
from ._values import parse_shapes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._info import Info
    from .._model import Model
    from ._arguments import Arguments
    from ._progress import Progress

_NAMES_SHOWN = 3


def _rounded(number: int, unit: str = "") -> str:
    """Three digits and a decimal prefix, as in 4.09 G."""
    for power, prefix in enumerate(["", "k", "M", "G", "T", "P", "E"]):
        if 2 * number < 1999 * 1000**power:
            return f"{number / 1000**power:.3g} {prefix}{unit}".rstrip()
    return f"over 999 E{unit}"


def _exact_and_rounded(number: int) -> str:
    return f"{number:,} ({_rounded(number)})" if number >= 100_000 else f"{number:,}"


def _overview(info: Info) -> list[tuple[str, str]]:
    producer = f"{info.producer or ''} {info.producer_version or ''}".strip()
    opsets = ", ".join(f"{domain} {version}" for domain, version in info.opsets.items())
    size = _rounded(info.file_bytes or 0, "B")
    if info.external_bytes:
        size += f", and {_rounded(info.external_bytes, 'B')} of external data"
    rows = [
        ("producer", producer or "not stated"),
        ("IR version", str(info.ir_version)),
        ("opsets", opsets or "not stated"),
        ("nodes", f"{info.nodes:,}"),
        ("parameters", _exact_and_rounded(info.parameters)),
        ("size", size),
    ]
    if info.macs is None:
        return [*rows, ("MACs", "unknown")]
    macs = ("at least " if info.uncounted else "") + _exact_and_rounded(info.macs)
    sizes = ", ".join(f"{name}={size}" for name, size in info.assumed_sizes.items())
    rows.append(("MACs", f"{macs} at {sizes}; --input-shape sets other sizes" if sizes else macs))
    if info.macs_formula:
        rows.append(("", f"= {info.macs_formula}"))
    return rows


def _say_section(heading: str, rows: list[tuple[str, ...]]) -> None:
    if rows:
        say(heading)
        say_table(rows, numbers=True)


def _say_uncounted(info: Info) -> None:
    groups: dict[tuple[str | None, str | None], list[str | None]] = {}
    for row in info.uncounted:
        groups.setdefault((row["op"], row["reason"]), []).append(row["node"])
    say("not counted in MACs")
    for (op, reason), nodes in groups.items():
        names = ", ".join(f"'{node}'" for node in nodes[:_NAMES_SHOWN])
        if len(nodes) > _NAMES_SHOWN:
            names += f" and {plural(len(nodes) - _NAMES_SHOWN, 'other')}"
        say(f"  {reason}" if op is None else f"  {op} {names}: {reason}")


def _say_text(path: str, info: Info) -> None:
    say(path)
    say_table(_overview(info))
    for heading, values in (("inputs", info.inputs), ("outputs", info.outputs)):
        say(heading)
        say_table([name_and_type(value) for value in values])
    _say_section("operators", [(op, f"{count:,}") for op, count in info.operators.items()])
    weights = info.weights.items()
    _say_section(
        "parameters by type",
        [(dtype, f"{w['parameters']:,}", _rounded(w["bytes"], "B")) for dtype, w in weights],
    )
    costs, total = info.macs_by_operator.items(), info.macs or 1
    _say_section("MACs by operator", [(op, f"{n:,}", f"{n / total:.1%}") for op, n in costs])
    if info.uncounted:
        _say_uncounted(info)


def _say_json(path: str, info: Info) -> None:
    fields = {"path": path, **info._fields()}
    for key, values in (("inputs", info.inputs), ("outputs", info.outputs)):
        fields[key] = [{"name": v.name, "dtype": v.dtype, "shape": v.shape} for v in values]
    say_json(fields)


def run(arguments: Arguments) -> int:
    write = _say_json if wants_json(arguments) else _say_text
    shapes = parse_shapes(arguments.all("--input-shape"))

    def show(path: str, model: Model, progress: Progress) -> int:
        write(path, model.info(shapes))
        return CLEAN

    return for_each_model(arguments.files, show)
