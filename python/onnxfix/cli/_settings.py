"""What `check` and `fix` are to do with each file: its settings, and then the flags."""

from __future__ import annotations

import os

from .. import _core
from ._arguments import Arguments, UsageError, check_usage, unknown
from ._values import parse_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ._settings_file import SettingsFile

    # What one table or the command line says, by the keys of the settings. Its values are valid.
    Layer = dict[str, Any]

PYPROJECT = "pyproject.toml"
_CODE_KEYS = ("select", "extend-select", "ignore")


class Settings:
    """For one model. `source` is the file that had a part in them."""

    def __init__(self, layers: list[Layer], source: str | None) -> None:
        values = {key: value for layer in layers for key, value in layer.items()}
        self.source = source
        self.targets: list[str | None] = values.get("targets") or [None]  # as Model takes them
        self.opset: int | None = values.get("opset")
        self.grid_sample: str | None = values.get("grid-sample")
        self.simplify: bool | None = values.get("simplify")
        known, optional = set(_core.finding_codes()), set(_core.optional_codes())
        self.codes = known - optional
        for layer in layers:
            selected = layer.get("select", self.codes) | layer.get("extend-select", set())
            self.codes = selected - layer.get("ignore", set())
        self.extra = self.codes & optional
        self.ignored = known - self.codes
        self.enforced_opset = self.opset if "wrong-opset" in self.codes else None


def settings_by_file(arguments: Arguments) -> dict[str, Settings]:
    """All are read at once, so that a mistake in them shows before any model is changed."""
    flags = _flags(arguments)
    if arguments.has("--no-config"):
        if arguments.has("--config"):
            raise UsageError("--config and --no-config exclude each other")
        return dict.fromkeys(arguments.files, Settings([flags], None))
    named = arguments.only("--config")
    given = _read(named, is_named=True) if named else None
    nearest: dict[str, SettingsFile | None] = {}
    settings = {}
    for path in arguments.files:
        file = given or _nearest_above(_absolute(path), nearest)
        layers = file.layers_for(path) if file else []
        settings[path] = Settings([*layers, flags], file.path if file else None)
    return settings


def parse_codes(values: Iterable[str]) -> set[str]:
    """Each value may list several, with commas."""
    known = _core.finding_codes()
    codes = set()
    for word in (word for value in values for word in value.replace(",", " ").split()):
        code = word.lower().replace("_", "-")
        if code != "all" and code not in known:
            raise unknown("code", word, sorted(known))
        codes |= set(known) if code == "all" else {code}
    return codes


def parse_targets(values: Iterable[str], folder: str = "") -> list[str]:
    """Each value is the path of a file from `folder`, or lists runtimes with commas."""
    targets = []
    for value in values:
        if value.lower().endswith(".toml"):
            targets.append(os.path.join(folder, os.path.expanduser(value)))
        else:
            targets += [name.strip() for name in value.split(",")]
    for target in targets:
        check_usage(None, target, None)
    return list(dict.fromkeys(targets))


def _flags(arguments: Arguments) -> Layer:
    layer: Layer = {}
    for key in _CODE_KEYS:
        if arguments.has(f"--{key}"):
            layer[key] = parse_codes(arguments.all(f"--{key}"))
            if not layer[key]:
                raise UsageError(f"--{key} needs a value: --{key} CODE")
    if arguments.has("--target"):
        layer["targets"] = parse_targets(arguments.all("--target"))
    if arguments.has("--opset"):
        layer["opset"] = parse_count("--opset", arguments.last("--opset"))
    if arguments.has("--grid-sample"):
        layer["grid-sample"] = arguments.last("--grid-sample")
    if "opset" in layer or "grid-sample" in layer:
        check_usage(layer.get("opset"), None, layer.get("grid-sample"))
    if flag := arguments.latest_of("--simplify", "--no-simplify"):
        layer["simplify"] = flag == "--simplify"
    return layer


def _absolute(path: str) -> str:
    try:
        return os.path.abspath(path)
    except OSError:  # The working directory is gone, which loading the model will tell.
        return os.sep


def _nearest_above(path: str, nearest: dict[str, SettingsFile | None]) -> SettingsFile | None:
    """`nearest` remembers the answer for each folder."""
    passed = []
    folder, found = os.path.dirname(path), None
    while not found and folder not in nearest:
        nearest[folder] = None
        passed.append(folder)
        candidate = os.path.join(folder, PYPROJECT)
        found = _read(candidate, is_named=False) if _may_hold_settings(candidate) else None
        folder = os.path.dirname(folder)
    found = found or nearest[folder]
    nearest.update(dict.fromkeys(passed, found))
    return found


def _may_hold_settings(path: str) -> bool:
    """Parsing TOML takes as long as a check, and a file that is not ours may well be broken.

    Naming onnxfix as a dependency does not count. A misspelt heading does, so that it is reported.
    """
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return False
    # Without zeros, byte-order marks and no-break spaces, any encoding reads like ASCII.
    bare = data.lower().translate(None, b" \t-_\0\xc2\xa0\xef\xbb\xbf\xfe\xff")
    for line in bare.decode("latin-1").splitlines():
        unquoted = line.replace('"', "").replace("'", "").lstrip("[")
        if line.startswith("[onnxfix"):
            return True
        if unquoted.startswith(("tool]", "tool={")) and b"onnxfix" in bare:
            return True
        table, _, rest = unquoted.replace("]", ".").replace("=", ".").partition(".")
        if table in ("tool", "tools") and is_like_our_name(rest.partition(".")[0]):
            return True
    return False


def is_like_our_name(name: str) -> bool:
    """Also with letters that are swapped, doubled or not doubled."""
    return set(name.lower()) - set("-_") == set("onnxfix")


def _read(path: str, is_named: bool) -> SettingsFile | None:
    from ._settings_file import read

    return read(path, is_named)
