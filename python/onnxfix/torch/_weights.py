"""Hand dynamo's graph and its weights to the core."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from onnxfix._model import Model, load


def hand_over(program: Any, path: Path) -> Callable[[], Model]:
    """Return a function that opens the program's model. ``path`` is for scratch files."""
    program.save(path, external_data=True)
    return functools.partial(load, path)
