"""`--format json`, in a form that the strictest parser takes."""

from __future__ import annotations

from ._arguments import Arguments, unknown
from ._output import say

_FORMATS = ["text", "json"]


def wants_json(arguments: Arguments) -> bool:
    name = arguments.last("--format") or "text"
    if name not in _FORMATS:
        raise unknown("format", name, _FORMATS)
    return name == "json"


def _well_formed(value: object) -> object:
    """JSON has no infinity and no NaN, and bytes that are not UTF-8 reach us as lone surrogates."""
    if isinstance(value, str):
        return "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in value)
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, dict):
        return {_well_formed(key): _well_formed(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_well_formed(item) for item in value]
    return value


def say_json(value: object) -> None:
    """Print one document. A float that is not finite becomes null."""
    import json

    say(*json.dumps(_well_formed(value), indent=2).split("\n"))
