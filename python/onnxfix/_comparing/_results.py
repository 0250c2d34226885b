"""What a comparison found."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._errors import Error, SaveError
from ._replacing import replace_file


@dataclass(frozen=True)
class Row:
    """One of A's values, and how far its counterpart in B is from it.

    `position` is the index of its node in A's sorted graph. `rel_error` is `abs_error` over the
    value's largest magnitude. `excess` is the largest error as a multiple of its allowance.
    `problem` describes what no number can, such as a wrong shape. Errors may be infinite.
    """

    name: str
    node: str | None = None
    op: str | None = None
    module: str | None = None
    source: str | None = None
    position: int = 0
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    abs_error: float = 0.0
    rel_error: float = 0.0
    excess: float = 0.0
    problem: str | None = None
    name_in_b: str | None = None

    @property
    def differs(self) -> bool:
        return self.excess > 1


@dataclass(frozen=True)
class Divergence(Row):
    """The first value that diverges.

    A "break" differs even when B computes it from A's values; its errors are those of that rerun.
    A "drift" is where small errors have added up to more than the tolerance, and `contributors`
    are the values whose nodes add most. In a "failure", B cannot load or run the node.

    The fault lies in `nodes`, which are B's, after the values `after`, which are A's. `weights`
    are the constants of those nodes that differ. `run` is an index into `input_shapes`.
    """

    kind: str = "break"
    run: int = 0
    nodes: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()
    contributors: tuple[str, ...] = ()


@dataclass
class Comparison:
    """The result of `onnxfix.compare`. `summary` tells it in sentences, and `notes` qualify it."""

    a: str
    b: str
    matches: bool
    max_error: float
    input_shapes: list[dict[str, tuple[int, ...]]] = field(default_factory=list)
    outputs: list[Row] = field(default_factory=list)
    values: list[Row] = field(default_factory=list, repr=False)
    first: Divergence | None = None
    notes: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    runtimes: tuple[str, str] = ("onnxruntime", "onnxruntime")
    rtol: float | None = None
    atol: float | None = None
    _feeds: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    _random: list[str] = field(default_factory=list, repr=False, compare=False)
    _blank: list[str] = field(default_factory=list, repr=False, compare=False)
    _save_repro: Callable[[str], None] | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return "\n".join([*self.summary, *(f"Note: {note}" for note in self.notes)])

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained page, atomically. Models that match need `trace=True`."""
        from ._html import render

        page = render(self).encode("utf-8", "backslashreplace")
        try:
            replace_file(path, page)
        except OSError as error:
            raise SaveError(f"cannot write {os.fspath(path)}: {error.strerror}") from None

    def save_repro(self, folder: str | os.PathLike[str]) -> None:
        """Write the smallest part of each model that still fails, with its inputs and outputs."""
        if self._save_repro is None:
            raise Error("there is nothing to reproduce, since no value was found to diverge")
        self._save_repro(os.fspath(folder))
