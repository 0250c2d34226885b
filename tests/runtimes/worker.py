"""Tries models in one runtime. It runs in that runtime's environment, which has little else.

Its argument names a module of `adapters`, which has two functions:
  version()                     the runtime's, as onnxfix's targets write it
  load(path, feeds, **options)  converts the file, and returns a function from feeds to outputs

Each line of its input is a job. A child process does it, since runtimes crash and hang.
"""

import importlib
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np

# A runtime that misreads a shape can return gigabytes.
MOST_ELEMENTS = 1 << 26


def attempt(adapter, job):
    def reach(stage, message=""):
        Path("progress.json").write_text(json.dumps([stage, message]))

    feeds = {name: np.load(f"input{i}.npy") for i, name in enumerate(job["inputs"])}
    stage = "loading"
    try:
        reach(stage)
        run = adapter.load("model.onnx", feeds, **job["options"])
        stage = "running"
        reach(stage)
        for i, output in enumerate(run(feeds) if job["run"] else ()):
            if np.size(output) > MOST_ELEMENTS:
                raise ValueError(f"output {i} has the shape {np.shape(output)}")
            np.save(f"output{i}.npy", np.asarray(output), allow_pickle=False)
        reach("done")
    except BaseException as error:
        reach(stage, f"{type(error).__name__}: {error}")


def in_child(adapter, job):
    """Return the signal that ended it, or 0."""
    child = os.fork()
    if not child:
        try:
            os.chdir(job["folder"])
            log = os.open("log", os.O_WRONLY | os.O_CREAT)
            os.dup2(log, 1)
            os.dup2(log, 2)
            signal.alarm(job["seconds"])
            attempt(adapter, job)
            sys.stdout.flush()
        finally:
            os._exit(0)
    status = os.waitpid(child, 0)[1]
    return os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0


def main():
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    adapter = importlib.import_module(f"adapters.{sys.argv[1]}")
    print(adapter.version(), file=replies)
    for line in sys.stdin:
        print(in_child(adapter, json.loads(line)), file=replies)


if __name__ == "__main__":
    main()
