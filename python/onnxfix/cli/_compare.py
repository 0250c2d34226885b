"""`onnxfix compare`"""

from __future__ import annotations

import sys
from dataclasses import asdict
from importlib import util
from typing import TYPE_CHECKING, Any

from .._errors import Error
from ._arguments import Arguments, UsageError
from ._json import say_json, wants_json
from ._output import CANNOT_RUN, CLEAN, FINDINGS_REMAIN, complain, say
from ._progress import Progress
from ._values import parse_count, parse_shapes

if TYPE_CHECKING:
    from .._comparing import Comparison, Row


def _number(option: str, text: str | None) -> float | None:
    try:
        return None if text is None else int(text) if text.lstrip("-").isdigit() else float(text)
    except ValueError:
        raise UsageError(f"{option} takes a number, not '{text}'") from None


def _ranges(values: list[str]) -> dict[str, tuple[float | None, ...]]:
    ranges = {}
    for value in values:
        name, _, bounds = value.rpartition(":")
        if not name or bounds.count(",") != 1:
            raise UsageError(f"--input-range takes NAME:LOW,HIGH, as in ids:0,999, not '{value}'")
        ranges[name] = tuple(_number("--input-range", bound) for bound in bounds.split(","))
    return ranges


def _runtimes(arguments: Arguments) -> list[Any]:
    from .._comparing._runners import Command

    command = arguments.only("--command")
    specs: list[Any] = [*arguments.all("--runtime"), *([Command(command)] if command else [])]
    if len(specs) > 2:
        raise UsageError("there are two runtimes, A's and B's, and --command is B's")
    return [None, None, *specs][-2:]


def _row(row: Row) -> dict[str, Any]:
    return {**asdict(row), "differs": row.differs}


def _document(result: Comparison) -> dict[str, Any]:
    keys = ("a", "b", "runtimes", "matches", "max_error", "input_shapes", "summary", "notes")
    return {
        **{key: getattr(result, key) for key in keys},
        "first": result.first and _row(result.first),
        "outputs": [_row(row) for row in result.outputs],
        "values": [_row(row) for row in result.values],
    }


def _compare(arguments: Arguments, progress: Progress) -> Comparison:
    from .._comparing._search import Request, search

    shapes = {
        name: [parse_count("--input-shape", size) for size in sizes]
        for name, sizes in parse_shapes(arguments.all("--input-shape")).items()
    }
    request = Request(
        arguments.all("--inputs") or None,
        shapes or None,
        _ranges(arguments.all("--input-range")) or None,
        parse_count("--seed", arguments.last("--seed")) or 0,
        _number("--rtol", arguments.last("--rtol")),
        _number("--atol", arguments.last("--atol")),
        _number("--memory", arguments.last("--memory")),
        arguments.has("--html") or None,
        progress.show,
    )
    a, b = [*arguments.files, None][:2]
    return search(a, b, _runtimes(arguments), request)


def _is_an_operand(path: str, arguments: Arguments) -> bool:
    from os.path import exists, samefile

    operands = [*arguments.files, *arguments.all("--inputs")]
    return exists(path) and any(exists(other) and samefile(path, other) for other in operands)


def run(arguments: Arguments) -> int:
    as_json = wants_json(arguments)
    page, folder = arguments.only("--html"), arguments.only("--repro")
    if page and _is_an_operand(page, arguments):
        raise UsageError(f"--html would overwrite {page}")
    if util.find_spec("numpy") is None:
        raise UsageError("compare needs two packages: pip install numpy onnxruntime")
    tell = complain if as_json else say
    try:
        with Progress(sys.stderr) as progress:
            result = _compare(arguments, progress)
        if as_json:
            say_json(_document(result))
        else:
            say(result.summary[0], *(f"  {sentence}" for sentence in result.summary[1:]))
            say(*(f"  Note: {note}" for note in result.notes))
        if page:
            result.to_html(page)
            tell(f"Wrote {page}")
        if folder and result.first:
            result.save_repro(folder)
            tell(f"Wrote the smallest failing part to {folder}")
        elif folder:
            tell(f"No value was found to diverge, so {folder} was not written")
    except (Error, MemoryError) as error:
        if sys.stdout:
            sys.stdout.flush()
        complain(str(error) or "out of memory")
        return CANNOT_RUN
    return CLEAN if result.matches else FINDINGS_REMAIN
