"""The values of options that several commands take."""

from __future__ import annotations

from ._arguments import UsageError


def is_count(text: str) -> bool:
    """Whether `text` is a decimal number without a sign."""
    return text.isascii() and text.isdigit() and len(text) < 20


def parse_count(option: str, text: str | None) -> int | None:
    """The number given to `option`, or None where the option is absent."""
    if text is not None and not is_count(text):
        raise UsageError(f"{option} takes a number, not '{text}'")
    return None if text is None else int(text)


def parse_shapes(values: list[str]) -> dict[str, list[str]]:
    """Each --input-shape's sizes, as text, by the name of its input."""
    shapes = {}
    for value in values:
        # TensorFlow's names end in ":0".
        name, _, sizes = value.rpartition(":")
        if not name:
            raise UsageError(f"--input-shape takes NAME:DIMS, as in x:1,3,224,224, not '{value}'")
        if name in shapes:
            raise UsageError(f"--input-shape names '{name}' twice")
        shapes[name] = [size.strip() for size in sizes.split(",")] if sizes else []
    return shapes
