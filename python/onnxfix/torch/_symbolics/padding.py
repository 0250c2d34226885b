"""F.pad in every mode, with amounts that may be dynamic or negative."""

from __future__ import annotations

import functools
from typing import Any

import torch

from onnxfix.torch._symbolics._common import Size, cast
from onnxfix.torch._symbolics._spatial import crop_last, pad_last, per_axis
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value

_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@symbolic("pad")
def pad(g: Builder, x: Value, amounts: Any, mode: str = "constant", value: Any = None) -> Any:
    if x.rank is None or not isinstance(amounts, list):  # Only in a script.
        return NotImplemented
    listed = per_axis(g, amounts, len(amounts))
    sides = listed[-2::-2], listed[::-2]
    if mode == "constant":
        is_zero = value is None or repr(value) in ("0", "0.0", "False")
        return pad_last(g, x, *sides, fill=None if is_zero else _fill(g, value, x))
    cuts = [[_cut(amount) for amount in side] for side in sides]
    before, after = ([0 if cut else n for n, cut in zip(*pair)] for pair in zip(sides, cuts))
    # What is cut off still shows in a reflection or a replica, but it does not wrap around.
    if mode == "circular":
        return pad_last(g, crop_last(g, x, *cuts), before, after, _MODES[mode])
    return crop_last(g, pad_last(g, x, before, after, _MODES[mode]), *cuts)


def _fill(g: Builder, value: Any, x: Value) -> Value:
    """The operator's schema makes a float of it, whatever the type of ``x``."""
    if isinstance(value, float) and x.dtype is not None and not x.dtype.is_floating_point:
        value = bool(value) if x.dtype == torch.bool else int(value)
    return g.cast_like(cast(g, value, x.dtype), x)


def _cut(amount: Size) -> int:
    return max(-amount, 0) if isinstance(amount, int) else 0


@symbolic("constant_pad_nd")
def constant_pad(g: Builder, x: Value, amounts: Any, value: Any) -> Any:
    return pad(g, x, amounts, "constant", value)


for _name, _mode in (("reflection", "reflect"), ("replication", "replicate")):
    symbolic(*(f"{_name}_pad{count}d" for count in (1, 2, 3)))(functools.partial(pad, mode=_mode))
symbolic("_pad_circular")(functools.partial(pad, mode="circular"))
