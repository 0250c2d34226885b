"""Sets of inputs that two models both take."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._validation import RunFailed
from ..cli._inputs import candidates, common_inputs
from ._arrays import read_npz


def input_sets(
    a: Any, b: Any, runs: Any, *, given=None, shapes=None, ranges=None, seed=0, count=3
) -> Iterator[dict[str, Any]]:
    if given is not None:
        for item in given if isinstance(given, (list, tuple)) else [given]:
            yield dict(item) if hasattr(item, "keys") else read_npz(item)
        return
    failure = None
    for feeds in candidates(common_inputs(a.inputs, b.inputs)):
        try:
            runs(feeds)
        except RunFailed as error:
            failure = failure or error
            continue
        yield feeds
        return
    raise failure
