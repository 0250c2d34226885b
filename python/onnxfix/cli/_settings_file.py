"""`[tool.onnxfix]`, read and checked. docs/settings.md describes the format."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .._errors import OptionError
from .._toml import load
from ._arguments import UsageError, check_usage, unknown
from ._patterns import Pattern
from ._settings import PYPROJECT, is_like_our_name, parse_codes, parse_targets
from ._values import is_count

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._settings import Layer

_OVERRIDE_HEADING = "[[tool.onnxfix.overrides]]"
_ALIASES = {
    "target": "targets",
    "extend-ignore": "ignore",
    "override": "overrides",
    "path": "paths",
    "files": "paths",
    "extend-per-file-ignores": "per-file-ignores",
}
# For keys that are right elsewhere, or in other tools.
_ADVICE = {
    "paths": f"it belongs under a heading {_OVERRIDE_HEADING}",
    "overrides": "one override cannot hold another",
    "per-file-ignores": "an override takes 'ignore'",
    "exclude": "use the hook's own 'exclude', or an override with select = []",
    "no-simplify": "write simplify = false",
    "format": "it is only a flag: --format",
    "validate": "it is only a flag: --validate",
    "lint": "its keys go directly under [tool.onnxfix]",
}
# What other tools call our keys. The spellings are too far apart for a suggestion by likeness.
_SYNONYMS = {
    "opset": ("opset-version", "target-opset", "opsets"),
    "targets": ("runtime", "runtimes", "backend", "backends"),
    "select": ("enable", "rules", "codes"),
    "ignore": ("disable", "skip"),
    "paths": ("include", "glob", "globs", "pattern", "patterns", "match"),
}


class SettingsFile:
    def __init__(self, path: str, table: dict[str, Any]) -> None:
        self.path = path
        self._folder = os.path.dirname(path)
        values = _by_key(table, "overrides", "per-file-ignores")
        overrides = _overrides(values.pop("overrides", []))
        overrides += _per_file_ignores(values.pop("per-file-ignores", {}))
        self._base = self._layer(values)
        self._overrides: list[tuple[list[Pattern], Layer]] = []
        for label, override in overrides:
            try:
                self._overrides.append(self._override(override))
            except UsageError as error:
                raise UsageError(f"{label}: {error}") from None

    def layers_for(self, model: str) -> list[Layer]:
        if not self._overrides:
            return [self._base]
        routes = _routes(self._folder or os.curdir, model)
        return [self._base] + [
            layer
            for patterns, layer in self._overrides
            if any(pattern.matches(route) for pattern in patterns for route in routes)
        ]

    def _override(self, table: dict[str, Any]) -> tuple[list[Pattern], Layer]:
        values = _by_key(table, "paths")
        paths = _texts("paths", values.pop("paths", []))
        if not paths:
            raise UsageError("'paths' must say which models it is for, as in [\"edge/**\"]")
        return [Pattern(text) for text in paths], self._layer(values)

    def _layer(self, values: dict[str, Any]) -> Layer:
        layer = {key: _READERS[key](key, value) for key, value in values.items()}
        if "targets" in layer:
            layer["targets"] = parse_targets(layer["targets"], self._folder)
        return layer


def read(path: str, is_named: bool) -> SettingsFile | None:
    """A file that the user did not name may well hold no settings."""
    shown = path if is_named else _shortest(path)
    try:
        document = load(path, "a settings file")
        table = _our_table(document)
        if table is None and is_named:
            if os.path.basename(path) == PYPROJECT:
                raise UsageError("it has no table [tool.onnxfix]")
            table = document
        return None if table is None else SettingsFile(shown, table)
    except (OptionError, UsageError) as error:
        raise UsageError(f"{shown}: {error}") from None


def _our_table(document: dict[str, Any]) -> dict[str, Any] | None:
    """Settings under a heading that is nearly right would otherwise be ignored in silence."""
    places = {"tool.": document.get("tool"), "tools.": document.get("tools"), "": document}
    ours = None
    for prefix, place in places.items():
        for name, table in place.items() if isinstance(place, dict) else ():
            if prefix + name == "tool.onnxfix":
                if not isinstance(table, dict):
                    raise UsageError("the settings belong under the heading [tool.onnxfix]")
                ours = table
            elif is_like_our_name(name):
                raise UsageError(f"unknown table [{prefix}{name}]; did you mean [tool.onnxfix]?")
    return ours


def _by_key(table: dict[str, Any], *own_keys: str) -> dict[str, Any]:
    """The values, by the proper spelling of their keys."""
    known = [*_READERS, *own_keys]
    values = {}
    spellings: dict[str, str] = {}
    for word, value in table.items():
        key = word.lower().replace("_", "-")
        key = _ALIASES.get(key, key)
        if key in spellings:
            raise UsageError(f"'{spellings[key]}' and '{word}' are the same key; keep one")
        if key not in known:
            raise _unknown_key(word, key, value, known)
        values[key], spellings[key] = value, word
    return values


def _unknown_key(word: str, key: str, value: Any, known: list[str]) -> UsageError:
    from difflib import get_close_matches

    advice = _ADVICE.get(key)
    for meant in known:
        if key in _SYNONYMS.get(meant, ()):
            advice = f"did you mean '{meant}'?"
    if not advice and isinstance(value, dict) and not get_close_matches(key, known):
        advice = f"settings for some paths go under {_OVERRIDE_HEADING}, with a key 'paths'"
    return UsageError(f"unknown key '{word}'; {advice}") if advice else unknown("key", word, known)


def _overrides(value: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each with its label for messages. They are a list, or a table whose keys are the paths."""
    if isinstance(value, dict) and all(isinstance(table, dict) for table in value.values()):
        for path, table in value.items():
            if "paths" in table:
                raise UsageError(f"override '{path}': its heading is its path, so drop 'paths'")
        return [(f"override '{path}'", {"paths": path, **table}) for path, table in value.items()]
    tables = value if isinstance(value, list) else [value]
    for table in tables:
        if not isinstance(table, dict) or any(isinstance(v, dict) for v in table.values()):
            raise UsageError(f"write each override under {_OVERRIDE_HEADING}, with a key 'paths'")
    return [(f"override {number}", table) for number, table in enumerate(tables, 1)]


def _per_file_ignores(value: Any) -> list[tuple[str, dict[str, Any]]]:
    if not isinstance(value, dict):
        raise _wrong_type("per-file-ignores", "a table of paths and their codes", value)
    return [
        (f"per-file-ignores '{path}'", {"paths": path, "ignore": codes})
        for path, codes in value.items()
    ]


def _wrong_type(key: str, wanted: str, value: Any) -> UsageError:
    shown = str(value).lower() if isinstance(value, bool) else repr(value)
    return UsageError(f"'{key}' must be {wanted}, not {shown}")


def _texts(key: str, value: Any) -> list[str]:
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise _wrong_type(key, "a list of names in quotes", value)
    return [text.strip() for text in texts]


def _codes(key: str, value: Any) -> set[str]:
    return parse_codes(_texts(key, value))


def _opset(key: str, value: Any) -> int | None:
    text = str(value).strip().lower()
    if text == "any":
        return None
    if not is_count(text):
        raise _wrong_type(key, 'a whole number or "any"', value)
    check_usage(int(text), None, None)
    return int(text)


def _grid_sample(key: str, value: Any) -> str | None:
    if not isinstance(value, str):
        raise _wrong_type(key, "a name in quotes", value)
    name = value.strip().lower()
    form = None if name == "any" else name
    check_usage(None, None, form)
    return form


def _switch(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _wrong_type(key, "true or false, without quotes", value)
    return value


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "targets": _texts,
    "opset": _opset,
    "grid-sample": _grid_sample,
    "simplify": _switch,
    "select": _codes,
    "extend-select": _codes,
    "ignore": _codes,
}


def _routes(folder: str, model: str) -> list[str]:
    """The model's path from the folder. Only one of the two may have been named through a link."""
    parent, name = os.path.split(model)
    try:
        direct = os.path.relpath(model, folder)
        if direct.split(os.sep)[0] != os.pardir:
            return [direct]
        resolved = os.path.join(os.path.realpath(parent), name)
        return [direct, os.path.relpath(resolved, os.path.realpath(folder))]
    except (ValueError, OSError):  # On Windows, they are on different drives.
        return [name]


def _shortest(path: str) -> str:
    """For messages."""
    try:
        return min(path, os.path.relpath(path), key=len)
    except (ValueError, OSError):
        return path
