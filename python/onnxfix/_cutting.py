"""Extracting the part of a model between some of its values."""

from __future__ import annotations

from . import _core
from ._model import Model, _encode_path
from ._words import pack_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Optional, Union

    from ._model import _Path

    _Shape = Optional[Sequence[Union[int, str, None]]]


def _words(names: Iterable[str] | None) -> bytes | None:
    return None if names is None else pack_words(names)


def _seen_type(name: str, dtype: object, shape: _Shape) -> tuple[str, str, str]:
    # numpy holds strings as objects, or as text of a fixed width.
    is_text = str(dtype) == "object" or getattr(dtype, "kind", None) in ("U", "S")
    sizes = "*" if shape is None else ",".join("?" if n is None else str(n) for n in shape)
    return name, "string" if is_text else str(dtype), sizes


def cut(model: Model, inputs: Iterable[str] | None, outputs: Iterable[str] | None) -> list[str]:
    """Reduce the model in place. Return what a user should know about the result."""
    return model._call(_core.cut, model._handle, _words(inputs), _words(outputs), model._progress)


def save_part(
    model: Model,
    path: _Path,
    inputs: Iterable[str] | None,
    outputs: Iterable[str] | None,
    *,
    types: Mapping[str, tuple[object, _Shape]] | None = None,
    prune_inputs: bool = False,
) -> list[str]:
    """Write a part without changing `model`, and return the inputs that it must be fed.

    `types` gives tensors among the inputs the `(dtype, shape)` seen at run time. With
    `prune_inputs`, only those of `inputs` that are needed become inputs. Weights are inline if they
    fit. Prefer a new `path`, because replacing a file waits for the disk.
    """
    seen = [word for name, kind in (types or {}).items() for word in _seen_type(name, *kind)]
    return model._call(
        _core.save_part,
        model._handle,
        _words(inputs),
        _words(outputs),
        pack_words(seen),
        prune_inputs,
        _encode_path(path),
    )
