"""A runtime in a process of its own, since the models worth comparing are those that crash it.

Both ends of the pipes are this module, so they may exchange pickles.
"""

from __future__ import annotations

import itertools
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import weakref
from contextlib import ExitStack, suppress
from typing import IO, Any

from .._errors import OptionError
from .._validation import CannotRun, RunFailed
from ._run_command import ending, last_words
from ._runner import ModelFile, Run, Runner, Values

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Isolated(Runner):
    """Stands for `make(name, settings)`. After a crash, the next request starts it again."""

    def __init__(self, make: Any, name: str, settings: list[str]) -> None:
        self.name = name
        self.needs_static_shapes = make.needs_static_shapes
        self._recipe = (make, name, settings)
        self._worker: _Worker | None = None
        self._keys = itertools.count()
        self._in_use: weakref.WeakValueDictionary[int, Run] = weakref.WeakValueDictionary()
        self._ask(CannotRun, None, None, None)

    def _prepare(self, model: ModelFile) -> Run:
        key = next(self._keys)

        def run(feeds: Values) -> Values:
            return self._ask(RunFailed, key, model, feeds)

        self._in_use[key] = run
        self._ask(CannotRun, key, model, None)
        return run

    def _ask(self, if_it_crashes: type[Exception], *job: Any) -> Any:
        worker, self._worker = self._worker or _Worker(), None
        try:
            failure, result = worker.exchange((self._recipe, set(self._in_use), *job))
        except (EOFError, OSError, pickle.UnpicklingError):
            report = worker.cause_of_death()
            worker.close()
            raise if_it_crashes(f"{self.name} {report}") from None
        except BaseException:
            worker.close()
            raise
        self._worker = worker
        if failure:
            raise failure(result)
        return result


class _Worker:
    def __init__(self) -> None:
        with ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            self._process: Any = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            stack.callback(_stop, self._process)
            self.close = weakref.finalize(self, stack.pop_all().close)

    def exchange(self, request: Any) -> Any:
        _send(self._process.stdin, request)
        return pickle.load(self._process.stdout)

    def cause_of_death(self) -> str:
        return ending(self._process.wait()) + last_words(self._log)


def _stop(process: Any) -> None:
    process.kill()
    with suppress(OSError), process:  # This closes the pipes, and waits.
        pass


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Runtimes print.
    runner = None
    loaded: dict[int, Run] = {}
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        (make, *arguments), in_use, key, model, feeds = pickle.load(sys.stdin.buffer)
        loaded = {key: run for key, run in loaded.items() if key in in_use}
        try:
            runner = runner or make(*arguments)
            if model and key not in loaded:
                loaded[key] = runner._prepare(model)
            _send(replies, (None, None if feeds is None else loaded[key](feeds)))
        except (CannotRun, RunFailed, OptionError) as error:
            _send(replies, (type(error), str(error)))
        except Exception as error:
            words = str(error).strip() or type(error).__name__
            problem = (RuntimeError, words) if runner else (CannotRun, f"{arguments[0]}: {words}")
            _send(replies, problem)
