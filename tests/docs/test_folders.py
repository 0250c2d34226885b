"""The layout table of docs/development.md is complete, and in the order of the includes."""

import re

from pages import ROOT

LISTED = re.findall(r"(?m)^\| `([\w/]+)` \|", (ROOT / "docs" / "development.md").read_text("utf-8"))


def test_every_folder_and_package_is_listed():
    files = [*ROOT.glob("csrc/*/*.c"), *ROOT.glob("python/**/__init__.py")]
    folders = {file.parent.relative_to(ROOT).as_posix() for file in files}
    assert folders == {path for path in LISTED if path.startswith(("csrc/", "python/"))}


def test_a_folder_includes_only_those_above_it():
    for file in ROOT.glob("csrc/*/*.[ch]"):
        allowed = LISTED[: LISTED.index(f"csrc/{file.parent.name}") + 1]
        included = re.findall(r'#include "(\w+)/', file.read_text("utf-8"))
        assert {f"csrc/{folder}" for folder in included} <= set(allowed), file
