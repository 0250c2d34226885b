"""Keep off the terminal what torch prints that would bury the diagnosis, or that is not true."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from onnxfix.torch import _versions
from onnxfix.torch._state import replaced

# Torch prints this for each node that it has no rule for. The core infers those shapes.
_NO_INFERENCE = re.compile(
    rb"^.*The shape inference of (?:onnxfix\.|blocked::|prim::)\S* type is missing.*\n",
    re.MULTILINE,
)
# What torch.export logs about its own attempts to explain an error.
_OF_NO_USE = re.compile("always_classified is unsupported|Unable to find user code")


def reduced(exporter: str) -> contextlib.AbstractContextManager[None]:
    """Surround an export."""
    if exporter == _versions.DYNAMO:
        return _without_partial_graph()
    return _without_inference_warnings()


@contextlib.contextmanager
def silenced(exporter: str) -> Iterator[None]:
    """Surround an export that repeats an earlier one, which has logged all there is to say."""
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with reduced(exporter):
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def _without_partial_graph() -> Iterator[None]:
    """torch.export prints the whole graph so far when it meets a branch on data."""
    import torch.export._trace as module

    if "print" in vars(module):  # An export inside an export.
        yield
        return

    def print_unless_graph(*items: Any, **options: Any) -> None:
        if not (items and "def forward(" in str(items[0])):
            print(*items, **options)

    def is_of_use(record: logging.LogRecord) -> bool:
        return not _OF_NO_USE.search(str(record.msg))

    with contextlib.ExitStack() as stack:
        vars(module)["print"] = print_unless_graph
        stack.callback(vars(module).pop, "print")
        for name in (module.__name__, "torch.fx.experimental.symbolic_shapes"):
            logging.getLogger(name).addFilter(is_of_use)
            stack.callback(logging.getLogger(name).removeFilter, is_of_use)
        yield


@contextlib.contextmanager
def _without_inference_warnings() -> Iterator[None]:
    utils = _versions.torchscript_utils()
    stock = utils._model_to_graph

    def to_graph(*args: Any, **kwargs: Any) -> Any:
        with contextlib.ExitStack() as stack:
            stock_optimize = utils._optimize_graph

            def optimize(*args: Any, **kwargs: Any) -> Any:
                stack.enter_context(_filtered_stderr())  # Only now that the user's code has run.
                return stock_optimize(*args, **kwargs)

            with replaced(utils, "_optimize_graph", optimize):
                return stock(*args, **kwargs)

    with replaced(utils, "_model_to_graph", to_graph):
        yield


@contextlib.contextmanager
def _filtered_stderr() -> Iterator[None]:
    """The text comes from C++, so it is caught at the file descriptor. The rest is passed on."""
    try:
        original = os.dup(2)
    except OSError:
        yield
        return
    with open(original, "wb") as terminal, tempfile.TemporaryFile() as caught:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            caught.seek(0)
            terminal.write(_NO_INFERENCE.sub(b"", caught.read()))
