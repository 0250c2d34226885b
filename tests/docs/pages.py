"""The manual's pages, and as much of Markdown as the tests read."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
_SPAN = re.compile(r"(`+)(.+?)\1", re.DOTALL)


def blocks(text):
    """Each code block's language and text."""
    return _BLOCK.findall(text)


def prose(text):
    return _BLOCK.sub("", text)


def spans(text):
    return [" ".join(code.split()) for _, code in _SPAN.findall(prose(text))]


def links(text):
    plain = _SPAN.sub("code", prose(text))
    return re.findall(r"\]\(([^)\s]+)\)", plain) + re.findall(r"(?m)^\[[^]]+\]: +(\S+)", plain)


def anchors(text):
    """As GitHub makes them from headings."""
    found = set()
    for heading in re.findall(r"(?m)^#+ +(.*)", prose(text)):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        anchor = first = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def rows_of_errors(section):
    """The quoted messages and the cure of each row in a section of docs/errors.md."""
    text = (ROOT / "docs" / "errors.md").read_text("utf-8")
    body = text.split(f"# {section}\n")[1].split("\n#")[0]
    cells = [line.split(" | ") for line in body.splitlines() if line.startswith("| `")]
    return [(spans(messages), cure) for messages, _, cure in cells]
