"""A target of the user's own, read from TOML and turned into the core's options."""

from __future__ import annotations

import os
import re
from difflib import get_close_matches
from typing import Any

from ._errors import OptionError
from ._toml import load

_KEYS = ("name", "base", "opsets", "ir_version", "operators", "unsupported", "plugins", "limits")
_LIMIT_KEYS = ("operators", "when", "effect", "message")
# These follow the enum in csrc/targets/description.h.
_EFFECTS = {"risk": 1, "cpu": 2, "wrong": 3, "refused": 4}


def read(path: str) -> list[str]:
    """Return the options. An OptionError does not name the file."""
    table = load(path, "a target file")
    _check_keys(table, _KEYS)
    if not table:
        raise OptionError("it is empty, so every model would pass")
    name = _text(table, "name") or os.path.splitext(os.path.basename(path))[0]
    options = [f"target.name={name}"]
    if "base" in table:
        options.append(f"target={_text(table, 'base')}")
    if "opsets" in table:
        options.append("target.opsets={} {}".format(*_opsets(table["opsets"])))
    if "ir_version" in table:
        if type(table["ir_version"]) is not int:
            raise OptionError(f"'ir_version' must be a whole number, not {table['ir_version']!r}")
        options.append(f"target.ir_version={table['ir_version']}")
    if table.get("operators") == [] and "base" not in table:
        raise OptionError("'operators' is empty; leave it out to allow every standard operator")
    for key in ("operators", "unsupported", "plugins"):
        options += [f"target.{key}={name}" for name in _names(table, key)]
    limits = table.get("limits", [])
    if not isinstance(limits, list) or not all(isinstance(limit, dict) for limit in limits):
        raise OptionError("write each limit under a heading [[limits]]")
    for number, limit in enumerate(limits, 1):
        try:
            options.append(f"target.limit={_limit(limit)}")
        except OptionError as error:
            raise OptionError(f"limit {number}: {error}") from None
    return options


def _unknown(kind: str, word: str, known: tuple[str, ...]) -> OptionError:
    close = get_close_matches(word.lower(), known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
    return OptionError(f"unknown {kind} {word!r}; {hint}")


def _check_keys(table: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in table:
        if key not in known and key in _KEYS:
            raise OptionError(f"'{key}' belongs above the first [[limits]]")
        if key not in known:
            raise _unknown("key", key, known)


def _text(table: dict[str, Any], key: str) -> str:
    """On one line, since the core's option for a limit has a line for each field."""
    text = table.get(key, "")
    if not isinstance(text, str):
        raise OptionError(f"'{key}' must be text in quotes, not {text!r}")
    if key in table and not text.strip():
        raise OptionError(f"'{key}' is empty")
    return " ".join(text.split())


def _names(table: dict[str, Any], key: str) -> list[str]:
    names = table.get(key, [])
    names = [names] if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise OptionError(f"'{key}' must be a list of names in quotes, not {names!r}")
    for name in names:
        if not re.fullmatch(r"[^\s,]+", name.strip()):
            raise OptionError(f"{name!r} in '{key}' is not one name; give each its own quotes")
    return [name.strip() for name in names]


def _opsets(value: Any) -> list[int]:
    bounds = value if isinstance(value, list) else [value, value]
    if len(bounds) != 2 or any(type(bound) is not int for bound in bounds):
        raise OptionError(f"'opsets' must be one number or [lowest, highest], not {value!r}")
    return bounds


def _limit(table: dict[str, Any]) -> str:
    _check_keys(table, _LIMIT_KEYS)
    operators, when = _names(table, "operators"), _text(table, "when")
    if not operators:
        raise OptionError("'operators' must name what it applies to")
    effect = _text(table, "effect") or "refused"
    if effect not in _EFFECTS:
        raise _unknown("effect", effect, tuple(_EFFECTS))
    message = _text(table, "message") or (f"`{when}` holds" if when else "its target file says so")
    return "\n".join([str(_EFFECTS[effect]), " ".join(operators), message, when])
