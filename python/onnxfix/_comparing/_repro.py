"""The smallest part of each model that still fails, as a folder for a bug report."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._errors import Error, SaveError
from .._model import Model
from ._arrays import write_npz
from ._flow import Region
from ._locating import Locator, last_where
from ._measuring import judge
from ._run_command import Command
from ._run_function import Function
from ._side import FAILURES, Values

if TYPE_CHECKING:
    from ._results import Comparison

_TITLE = "A reproduction written by onnxfix compare"
_NOTE = "README.txt"


class Repro:
    def __init__(self, locator: Locator, result: Comparison, owner: object) -> None:
        assert locator.target is not None
        assert result.first is not None
        self._locator = locator
        self._target = locator.target
        self._first = result.first
        self._labels = result.a, result.b
        self._owner = owner  # It keeps the models open.

    def save(self, folder: str) -> None:
        try:
            with tempfile.TemporaryDirectory(dir=self._locator.b.side.folder) as scratch:
                staged = self._build(scratch)
                _publish(staged, folder)
        except OSError as error:
            raise SaveError(f"cannot write {folder}: {error.strerror}") from None

    def _build(self, scratch: str) -> str:
        """Return a folder with the first candidate that is seen to fail."""
        for number, feeds in enumerate(self._candidates()):
            folder = os.path.join(scratch, str(number))
            os.mkdir(folder)
            write = self._write_failure if self._first.kind == "failure" else self._write_difference
            try:
                note = write(folder, feeds)
            except FAILURES:
                continue
            if note:
                heading = [_TITLE, "", f"A: {self._labels[0]}", f"B: {self._labels[1]}", ""]
                with open(os.path.join(folder, _NOTE), "wb") as file:
                    file.write("\n".join([*heading, *note, ""]).encode("utf-8", "backslashreplace"))
                return folder
        raise Error("no part of the models fails again, so no reproduction was written")

    def _candidates(self) -> Iterator[Values]:
        """Feeds for B, from the smallest part to the largest."""
        locator, target = self._locator, self._target
        if self._first.kind == "failure":
            yield locator.b.inputs_of([target], locator.start or 0)
        elif locator.start is not None:
            yield self._from(locator.start)
        elif self._first.kind == "break":
            yield self._from(locator.b.flow.producer[target].index)
        else:
            end = locator.b.flow.producer[target].index + 1
            yield self._from(last_where(0, end, self._drifts_from))
        yield locator.b.inputs_of([target], 0)

    def _from(self, start: int) -> Values:
        reruns = self._locator.reruns
        later = {name for step in reruns.b.flow.steps[start:] for name in step.outputs}
        return reruns.feeds(reruns.region([self._target], later).boundary)

    def _drifts_from(self, start: int) -> bool:
        pairing, target = self._locator.pairing, self._target
        try:
            got = pairing.b.side.run_part(self._from(start), [target])[target]
        except FAILURES:
            return False
        return pairing.gap(got, pairing.counterpart[target]).excess > 1

    def _runtimes(self) -> tuple[list[str], list[str]]:
        """The words that choose the runtimes, and advice if a command line cannot."""
        words, advice = [], []
        for letter, trace in zip("AB", (self._locator.a, self._locator.b)):
            runner = trace.side.runner
            spec = shlex.join(runner._words) if isinstance(runner, Command) else runner.name
            if isinstance(runner, Function):
                advice.append(f"{letter} ran in the Python function {spec}; put a command for it.")
            words += ["--runtime", spec]
        return [] if words[1::2] == ["onnxruntime"] * 2 else words, advice

    def _write_failure(self, folder: str, feeds: Values) -> list[str] | None:
        b, path = self._locator.b.side, os.path.join(folder, "b.onnx")
        b.write_part(path, feeds, [self._target])
        try:
            b.runner.load(path).run(feeds)
        except FAILURES as error:
            write_npz(os.path.join(folder, "inputs.npz"), feeds)
            words, advice = self._runtimes()
            command = ["onnxfix", "compare", "b.onnx", "b.onnx", "--inputs", "inputs.npz", *words]
            return [f"b.onnx fails on inputs.npz: {error}", *advice, "", shlex.join(command)]
        return None

    def _write_difference(self, folder: str, b_feeds: Values) -> list[str] | None:
        pairing, target = self._locator.pairing, self._target
        a, b = pairing.a, pairing.b
        paths = [os.path.join(folder, name) for name in ("a.onnx", "b.onnx")]
        b.side.write_part(paths[1], b_feeds, [target])
        if target in pairing.counterpart:
            other = pairing.counterpart[target]
            given = {pairing.counterpart.get(name) for name in b_feeds}
            region = a.flow.region([other], given.__contains__)
            if other in given:  # B has a node more, so A's part only passes the value on.
                region = Region([], [other])
            if not given.issuperset(region.boundary):  # B has no use for one of A's operands.
                start = min(
                    (a.flow.producer[n].index for n in given if n in a.flow.producer), default=-1
                )
                region = a.flow.region([other], lambda n: n in given or a.has_before(n, start + 1))
            feeds = {name: a.values[name] for name in region.boundary}
            a.side.write_part(paths[0], feeds, [other])
            b_feeds = self._align(paths[1], b_feeds, feeds)
        else:  # A has no such value, so B's nodes on A's runtime stand in.
            other, feeds = target, b_feeds
            b.side.write_part(paths[0], feeds, [target])

        (want,) = a.side.runner.load(paths[0]).run(feeds).values()
        (got,) = b.side.runner.load(paths[1]).run(b_feeds).values()
        limits = self._failing_tolerances(got, want)
        if limits is None:
            return None
        write_npz(os.path.join(folder, "inputs.npz"), {**b_feeds, **feeds})
        write_npz(os.path.join(folder, "expected.npz"), {other: want})
        write_npz(os.path.join(folder, "actual.npz"), {other: got})
        words, advice = self._runtimes()
        words += [word for flag, value in limits.items() for word in (f"--{flag}", repr(value))]
        command = ["onnxfix", "compare", "a.onnx", "b.onnx", "--inputs", "inputs.npz", *words]
        return [
            f"a.onnx and b.onnx are the parts that compute '{other}'. On inputs.npz, A gives",
            "expected.npz and B gives actual.npz.",
            *advice,
            "",
            shlex.join(command),
        ]

    def _align(self, path: str, b_feeds: Values, a_feeds: Values) -> Values:
        """Give the inputs of B's part the names of A's, so that one file can feed both."""
        names: dict[str, str] = {}
        with Model(path) as part:
            graph = part.graph
            used = {value.name for node in graph.nodes for value in node.outputs if value}
            used.update(b_feeds, (value.name for value in graph.initializers))
            for name in b_feeds:
                twin = self._locator.pairing.counterpart.get(name)
                if twin is not None and (twin == name or twin not in used):
                    names[name] = twin
                else:
                    names[name] = f"{name} in B" if name in a_feeds else name
                used.add(names[name])
                if names[name] != name:
                    graph.value(name).name = names[name]
            if list(names) != list(names.values()):
                part.save(path)
        return {names[name]: value for name, value in b_feeds.items()}

    def _failing_tolerances(self, got: Any, want: Any) -> dict[str, float] | None:
        """The user's tolerances, or tighter ones for a fault that later nodes amplify."""
        rtol, atol, _ = self._locator.pairing.tolerance
        (row,) = judge({"": got}, {"": want}, rtol, atol)
        if row.differs:
            return {k: v for k, v in (("rtol", rtol), ("atol", atol)) if v is not None}
        is_there = row.abs_error > 0 and row.abs_error >= self._first.abs_error / 2
        return {"rtol": 0.0, "atol": float(f"{row.abs_error / 4:.1g}")} if is_there else None


def _is_ours(folder: str) -> bool:
    try:
        with open(os.path.join(folder, _NOTE), "rb") as file:
            return file.readline().strip() == _TITLE.encode()
    except OSError:
        return False


def _publish(staged: str, folder: str) -> None:
    """Replace an earlier reproduction, and no other file."""
    names = sorted(os.listdir(staged), key=_NOTE.__ne__)
    usual = ["a.onnx", "b.onnx", "inputs.npz", "expected.npz", "actual.npz"]
    present = [n for n in dict.fromkeys(names + usual) if os.path.lexists(os.path.join(folder, n))]
    is_ours = _is_ours(folder)
    if present and not is_ours:
        raise SaveError(f"{os.path.join(folder, present[0])} exists already; choose another folder")
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as near:
        for name in names:
            shutil.move(os.path.join(staged, name), near)
        for name in names:
            os.replace(os.path.join(near, name), os.path.join(folder, name))
    for name in set(present) - set(names):
        os.remove(os.path.join(folder, name))
