"""Reading a TOML file as editors save it."""

from __future__ import annotations

import sys
from typing import Any

from ._errors import OptionError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST_FILE = 1 << 20


def load(path: str, kind: str) -> dict[str, Any]:
    """`kind` is what the file is to be, as in "a target file". An error does not name the file."""
    try:
        with open(path, "rb") as file:
            data = file.read(_LARGEST_FILE + 1)
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot read it: {getattr(error, 'strerror', error)}") from None
    if len(data) > _LARGEST_FILE:
        raise OptionError(f"{kind} may have at most 1 MiB")
    try:
        # Windows editors and shells write a byte-order mark.
        is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        return tomllib.loads(data.decode("utf-16" if is_wide else "utf-8-sig"))
    except UnicodeDecodeError:
        raise OptionError("it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise OptionError(f"it is not valid TOML: {error}") from None
