"""Where the corpus and the results lie, and how a part of them is selected."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Record = dict[str, Any]


class Corpus:
    """A folder of `NAME.onnx`, with inputs in `NAME.npz` and, if dynamic, `NAME.second.npz`."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).resolve()
        self.results = self.folder / "results"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.onnx"))

    def model(self, name: str) -> Path:
        return self.folder / f"{name}.onnx"

    def files(self, name: str) -> list[Path]:
        """The model and its external data."""
        return sorted(self.folder.glob(f"{name}.onnx*"))

    def inputs(self, name: str) -> dict[str, Path]:
        return {"first": self.folder / f"{name}.npz", "second": self.folder / f"{name}.second.npz"}

    def result(self, name: str, part: str, suffix: str = "json") -> Path:
        return self.results / name / f"{part}.{suffix}"


def parser(description: str | None) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--corpus", type=Corpus, default="build/corpus", metavar="FOLDER")
    result.add_argument(
        "--models", nargs="+", default=["*"], metavar="GLOB", help="such as 'swin-dynamic-*'"
    )
    return result


def select(names: Iterable[str], patterns: list[str]) -> list[str]:
    """The names that match, in the order of the patterns. `bert` stands for `bert-*` too."""
    names = list(names)
    matches = (n for p in patterns for n in names if fnmatchcase(n, p) or n.startswith(f"{p}-"))
    return list(dict.fromkeys(matches))


def read(path: Path) -> Record:
    """The record in a file, or an empty one where there is no file."""
    return json.loads(path.read_text()) if path.exists() else {}


def write(path: Path, record: Record) -> None:
    # An interrupted run must not leave half a result for the next one to trust.
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(record, indent=1) + "\n")
    partial.replace(path)
