"""A user's command, which runs a model somewhere else, such as on a board."""

from __future__ import annotations

import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from .._errors import OptionError
from .._validation import CannotRun, RunFailed
from ._arrays import BadArrays, read_array, read_npz, restored, write_array, write_npz
from ._runner import ModelFile, Run, Runner, Values, output_mismatch, quoted

# A command needs one placeholder of each group.
_GROUPS = (("model",), ("inputs", "input_folder"), ("outputs", "output_folder"))
_PLACEHOLDER = re.compile(r"\{(" + "|".join(name for group in _GROUPS for name in group) + r")\}")
_SHELL_WORDS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_TAIL_BYTES, _TAIL_LINES = 4000, 10
_SECONDS_TO_END = 2


class Command(Runner):
    """The text is split into words before the paths are put in, and no shell sees it."""

    needs_static_shapes = True

    def __init__(self, text: str) -> None:
        try:
            self._words = shlex.split(text)
        except ValueError as error:
            raise OptionError(f"the command cannot be split into words: {error}") from None
        self._used = set(_PLACEHOLDER.findall(text))
        missing = [f"{{{group[0]}}}" for group in _GROUPS if self._used.isdisjoint(group)]
        if missing:
            raise OptionError(f"the command lacks {' and '.join(missing)}")
        operators = [word for word in self._words if word in _SHELL_WORDS]
        if operators:
            raise OptionError(
                f"no shell runs the command, so '{operators[0]}' has no meaning; use a script"
            )
        self.name = "the command"

    def _prepare(self, model: ModelFile) -> Run:
        return lambda feeds: self._run(model, feeds)

    def _run(self, model: ModelFile, feeds: Values) -> Values:
        # A file, and not a pipe, which a child that the command leaves behind would hold open.
        with tempfile.TemporaryDirectory(prefix="onnxfix-") as top, tempfile.TemporaryFile() as log:
            paths = {
                "model": Path(model.path),
                "inputs": Path(top, "inputs.npz"),
                "outputs": Path(top, "outputs.npz"),
                "input_folder": Path(top, "inputs"),
                "output_folder": Path(top, "outputs"),
            }
            paths["output_folder"].mkdir()
            if "inputs" in self._used:
                write_npz(paths["inputs"], feeds)
            if "input_folder" in self._used:
                _write_folder(paths["input_folder"], feeds)

            words = [_PLACEHOLDER.sub(lambda m: str(paths[m[1]]), word) for word in self._words]
            status = _execute(words, log)
            if status:
                raise RunFailed(f"the command {ending(status)}{last_words(log)}")
            try:
                if "outputs" in self._used:
                    return _checked(model, _read_archive(paths["outputs"], model))
                return _checked(model, _read_folder(paths["output_folder"], model))
            except BadArrays as error:
                raise CannotRun(f"the command {error}{last_words(log)}") from None


def _execute(words: list[str], log: IO[bytes]) -> int:
    try:
        # It stays in our process group, so that it hears Ctrl-C and ssh can ask for a password.
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CannotRun(f"cannot start '{words[0]}': {reason}") from None
    try:
        return process.wait()
    except BaseException:
        process.terminate()
        try:
            process.wait(_SECONDS_TO_END)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            process.kill()
            process.wait()
        raise


def ending(status: int) -> str:
    if status > 0:
        return f"failed with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was ended by {names.get(-status, f'signal {-status}')}"


def last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
    lines = log.read().decode(errors="replace").strip().splitlines()[-_TAIL_LINES:]
    return "; its last words:" + "".join(f"\n  {line}" for line in lines) if lines else ""


def _write_folder(folder: Path, feeds: Values) -> None:
    folder.mkdir()
    for position, (name, value) in enumerate(feeds.items()):
        if value is None or isinstance(value, list):
            raise CannotRun(f"'{name}' is not a tensor, so it needs {{inputs}}, not a folder")
        with open(folder / f"{position}.npy", "wb") as file:
            write_array(file, value)


def _read_archive(path: Path, model: ModelFile) -> Values:
    if not path.exists():
        raise BadArrays("succeeded, but did not write {outputs}")
    try:
        return read_npz(path, [output.name for output in model.outputs if output.dtype is None])
    except BadArrays as error:
        raise BadArrays(f"wrote {{outputs}} that cannot be read: {error}") from None


def _read_folder(folder: Path, model: ModelFile) -> Values:
    names = {f"{position}.npy": name for position, name in enumerate(model.output_names)}
    found = sorted(path.name for path in folder.glob("*.npy"))
    if set(found) != set(names):
        wrote = quoted(found) or "no .npy file"
        raise BadArrays(f"wrote {wrote} in {{output_folder}}, and not {quoted(list(names))}")
    results = {}
    for file_name, name in names.items():
        with open(folder / file_name, "rb") as file:
            results[name] = read_array(file, f"wrote {file_name}, which")
    return results


def _checked(model: ModelFile, results: Values) -> Values:
    problem = output_mismatch(model, results)
    if problem:
        raise BadArrays(problem)
    return {o.name: restored(results[o.name], o.dtype, o.name) for o in model.outputs}
