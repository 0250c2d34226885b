"""Write the table and the sections of docs/findings.md from the rules in csrc/rules."""

import re
import textwrap
from pathlib import Path

from onnxfix._codes import descriptions

PAGE = Path(__file__).parent.parent / "docs" / "findings.md"
MARKER = "<!-- The rest is written by tools/generate_findings.py. -->\n"

SECTIONS = {
    "error": "## Errors",
    "warning": "## Warnings",
    "note": "## Notes",
    "target": "## With a target\n\n"
    "These appear only with a [target](targets/README.md). Where a newer release has no such"
    " objection,\nthe message names the first one.",
}


def _wrap(text: str) -> str:
    """No line ends inside code or a link."""
    whole = re.sub(r"`[^`]*`|\[[^]]*\]\(", lambda match: match[0].replace(" ", "\0"), text)
    lines = textwrap.fill(whole, 100, break_on_hyphens=False, break_long_words=False)
    return lines.replace("\0", " ")


def _parts() -> list[str]:
    table = ["| Code | Severity | `fix` cures it |", "|---|---|---|"]
    sections = []
    for section, heading in SECTIONS.items():
        sections.append(heading)
        for code, (severity, cured, text) in descriptions().items():
            if section == ("target" if code.startswith("target-") else severity.split()[0]):
                table.append(f"| [`{code}`](#{code}) | {severity} | {cured} |")
                sections += [f"### `{code}`", _wrap(text)]
    return ["\n".join(table), *sections]


def page() -> str:
    """The page as it should be."""
    written = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return f"{written}{MARKER}\n" + "\n\n".join(_parts()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
