"""Whether a node means the same at two opsets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import onnx.defs
import torch
from onnx.defs import OpSchema

from onnxfix.torch import _dtypes

DEFAULT_OPSET = 20
_NEGATIVE_AXES_SINCE = 11
_SPLIT_NEEDS_A_COUNT_SINCE = 18

# Changes that comparing two schemas does not reveal, with the opsets that made them.
_MEANING_CHANGED = {
    "AveragePool": (22,),
    "DFT": (20,),
    "Dropout": (12,),
    "GridSample": (20,),
    "GroupNormalization": (21,),
    "Hardmax": (13,),
    "LogSoftmax": (13,),
    "MaxPool": (22,),
    "Resize": (11, 13),
    "RoiAlign": (16,),
    "Softmax": (13,),
}
_WORD_ADDED = {
    ("Pad", "wrap"): 19,
    ("Resize", "half_pixel_symmetric"): 19,
    ("ScatterElements", "max"): 18,
    ("ScatterElements", "min"): 18,
    ("ScatterND", "max"): 18,
    ("ScatterND", "min"): 18,
}


def schema_at(name: str, opset: int) -> OpSchema | None:
    try:
        schema = onnx.defs.get_schema(name, opset, "")
    except onnx.defs.SchemaError:
        return None
    return schema


def resolve(name: str, opset: int | None) -> tuple[OpSchema, int]:
    """Return the form that a symbolic means by a name, and the opset that it is read at."""
    newest = onnx.defs.onnx_opset_version()
    candidates = range(DEFAULT_OPSET, max(newest, DEFAULT_OPSET) + 1) if opset is None else [opset]
    for candidate in candidates:
        schema = schema_at(name, candidate)
        if schema is not None:
            return schema, candidate
    where = "" if opset is None else f" at opset {opset}"
    raise ValueError(f"ONNX has no operator {name!r}{where}; write a custom one as 'domain::Name'")


def parameter(schema: OpSchema, position: int) -> Any:
    """Return the formal input at a position. The last one may be variadic."""
    return schema.inputs[min(position, len(schema.inputs) - 1)]


def is_same_at(
    opset: int,
    schema: OpSchema,
    dtypes: Sequence[torch.dtype | None],
    attributes: Mapping[str, Any],
    outputs: int,
) -> bool:
    """Say whether a node written for ``schema`` is valid, with the same meaning, at ``opset``."""
    other = schema_at(schema.name, opset)
    if other is None or other.deprecated:
        return False
    if other.since_version == schema.since_version:
        return True
    older, newer = sorted((other.since_version, schema.since_version))
    words = [value for value in attributes.values() if isinstance(value, str)]
    changes = [
        *_MEANING_CHANGED.get(schema.name, ()),
        *(_WORD_ADDED.get((schema.name, word), 0) for word in words),
    ]
    if any(_is_negative(attributes.get(name)) for name in ("axis", "axes")):
        changes.append(_NEGATIVE_AXES_SINCE)
    if schema.name == "Split" and len(dtypes) == 1:
        changes.append(_SPLIT_NEEDS_A_COUNT_SINCE)
    required = {name for name, attribute in other.attributes.items() if attribute.required}
    return (
        not any(older < change <= newer for change in changes)
        and required <= set(attributes) <= set(other.attributes)
        and other.min_input <= len(dtypes) <= other.max_input
        and other.min_output <= outputs <= other.max_output
        and _takes(other, dtypes)
    )


def _is_negative(axes: Any) -> bool:
    return any(axis < 0 for axis in (axes if isinstance(axes, list) else [axes or 0]))


def _takes(schema: OpSchema, dtypes: Sequence[torch.dtype | None]) -> bool:
    bound: dict[str, torch.dtype] = {}
    for position, dtype in enumerate(dtypes):
        if dtype is None:
            continue
        formal = parameter(schema, position)
        if _dtypes.SCHEMA_NAME[dtype] not in formal.types:
            return False
        if bound.setdefault(formal.type_str, dtype) != dtype:
            return False
    return True
