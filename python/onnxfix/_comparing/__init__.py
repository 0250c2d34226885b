"""Run two models, or one on two runtimes, and find the first value that differs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ._results import Comparison, Divergence, Row

__all__ = ["Comparison", "Divergence", "Row", "compare"]


def compare(
    a: Any,
    b: Any = None,
    *,
    runtime: Any = None,
    inputs: Any = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    input_ranges: Mapping[str, tuple[float, float]] | None = None,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    memory: float | None = None,
    trace: bool | None = None,
) -> Comparison:
    """Run `a` and `b` on the same inputs, and find where they part.

    Each is a Model or whatever `load` takes; without `b`, `a` runs on both runtimes. `runtime` is
    B's, or a pair for A and B. `inputs` are arrays by name or an .npz file, or a list of these;
    other inputs are generated. `memory` is in megabytes. Inner values are compared if the outputs
    differ; `trace=True` compares them in any case, and False never.

    Raises ValidationError if A cannot run, since nothing is then known.
    """
    from ._search import Request, search

    request = Request(inputs, input_shapes, input_ranges, seed, rtol, atol, memory, trace)
    return search(a, b, runtime, request)
