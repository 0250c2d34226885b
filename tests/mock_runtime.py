"""A runtime that a child process can import."""

import os
import signal

from onnxfix._comparing._runner import Runner


class Fragile(Runner):
    """It negates x, raises if that has one element, and dies if it has none."""

    def __init__(self, name, settings):
        self.name = name

    def _prepare(self, model):
        def run(feeds):
            if len(feeds["x"]) == 1:
                raise ValueError("too short")
            if len(feeds["x"]) == 0:
                print("going down", flush=True)
                os.kill(os.getpid(), signal.SIGKILL)
            return {"y": -feeds["x"]}

        return run
