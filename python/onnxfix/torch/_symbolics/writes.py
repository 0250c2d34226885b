"""What torch.export turns writes into."""

from __future__ import annotations

from typing import Any

from onnxfix.torch._symbolics._common import cast, expand, sizes
from onnxfix.torch._symbolics._table import symbolic
from onnxfix.torch._translating._builder import Builder, Value
from onnxfix.torch._versions import DYNAMO


@symbolic("copy", only=DYNAMO)
def copy(g: Builder, x: Value, source: Any, _non_blocking: bool = False) -> Value:
    """Torch's own translation forgets that the source is broadcast."""
    converted = cast(g, source, x.dtype)
    if converted.shape == x.shape and x.shape is not None and None not in x.shape:
        return converted
    return expand(g, converted, sizes(g, x))
