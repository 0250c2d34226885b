"""What each finding means. The texts are in the rules, in csrc/rules."""

from __future__ import annotations

from . import _core
from ._errors import OptionError
from ._model import _SEVERITIES

# Not a finding's code: `--select` and `--ignore` cannot hide a file that was not checked.
UNREADABLE_FILE = "unreadable-file"
_UNREADABLE_FILE_TEXT = (
    "The file could not be checked. It is missing, damaged or not an ONNX model; the message "
    "names the cause."
)


def descriptions() -> dict[str, tuple[str, str, str]]:
    """For each code: its severity, whether `fix` cures it, and its explanation in Markdown."""
    return {
        code: (
            severities or _SEVERITIES[severity],
            when or ("yes" if fixable else "no"),
            text or "",
        )
        for code, severity, severities, fixable, when, text in _core.list_rules()
    }


def reported_descriptions() -> dict[str, tuple[str, str, str]]:
    """Also for the code that annotations and SARIF give a file that cannot be read."""
    return {**descriptions(), UNREADABLE_FILE: ("error", "no", _UNREADABLE_FILE_TEXT)}


def explain(code: str) -> str:
    """Describe a finding's code: what it means, why it matters, and the cure."""
    import re
    from difflib import get_close_matches
    from textwrap import fill

    known = reported_descriptions()
    # A code may be pasted as `check` prints it: error[shape-conflict]:
    word = code.rpartition("[")[2].strip("]: ").lower().replace("_", "-")
    if word not in known:
        close = get_close_matches(word, known, n=1) or [c for c in known if word and word in c]
        hint = f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"
        raise OptionError(f"no finding has the code '{code}'; {hint}")
    severity, cured, text = known[word]
    plain = re.sub(r"\[([^]]+)\]\(([^)]+)\)", r"\1 (docs/\2)", text)
    body = fill(plain, 88, break_on_hyphens=False, break_long_words=False)
    return f"{word} ({severity})\n\n{body}\n\n`fix` cures it: {cured}."
