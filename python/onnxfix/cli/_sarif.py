"""`--format sarif`: one SARIF 2.1.0 log, within what GitHub code scanning accepts."""

from __future__ import annotations

import os
import re
from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .. import __version__
from .._codes import UNREADABLE_FILE, reported_descriptions
from .._report import Finding
from ._formats import Output
from ._github import describe, repository_path
from ._json import say_json
from ._output import plural, printable

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = ("error", "warning", "note")
# GitHub's limits.
_MOST_RESULTS = 25_000
_LONGEST_DESCRIPTION = 1024
# A model has no lines, but GitHub shows no result without a region.
_REGION = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `{0}` is a placeholder and `[text](address)` a link."""
    return {"text": printable(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _rule(code: str, severities: str, cured: str, explanation: str) -> dict[str, Any]:
    # The links lead to pages that the reader's repository does not have.
    text = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", explanation)
    first_sentence = re.split(r"(?<=\.) ", text, maxsplit=1)[0]
    advice = f"{text}\n\n`onnxfix fix` cures it: {cured}."
    return {
        "id": code,
        "name": code.title().replace("-", ""),
        "shortDescription": {"text": code.replace("-", " ").capitalize()},
        "fullDescription": {"text": text if len(text) < _LONGEST_DESCRIPTION else first_sentence},
        "help": {"text": advice, "markdown": advice},
        "defaultConfiguration": {"level": next(one for one in _LEVELS if one in severities)},
    }


def _artifact(path: str) -> dict[str, str]:
    inside = repository_path(path)
    if inside is not None:
        return {"uri": quote(os.fsencode(inside)), "uriBaseId": "%SRCROOT%"}
    return {"uri": Path(path).as_uri() if os.path.isabs(path) else quote(os.fsencode(path))}


def _location(artifact: dict[str, str], finding: Finding) -> dict[str, Any]:
    location: dict[str, Any] = {
        "physicalLocation": {"artifactLocation": artifact, "region": _REGION}
    }
    if finding.node:
        location["logicalLocations"] = [{"name": finding.node, "kind": "element"}]
    return location


def _identity(finding: Finding) -> str:
    """What stays when the model is exported again: sizes and source lines may not."""
    subject = (finding.node, finding.op) if finding.node else re.sub(r"\d+", "", finding.message)
    return sha256(ascii((finding.code, subject)).encode()).hexdigest()[:16]


class Sarif(Output):
    def __init__(self) -> None:
        self._results: list[dict[str, Any]] = []
        self._notifications: list[dict[str, Any]] = []

    def add(self, path: str, findings: list[Finding]) -> None:
        artifact = _artifact(path)
        seen: Counter[str] = Counter()
        for finding in findings:
            identity = _identity(finding)
            seen[identity] += 1
            result = {
                "ruleId": finding.code,
                "level": finding.severity,
                "message": _message(describe(finding)),
                "locations": [_location(artifact, finding)],
                "partialFingerprints": {"primaryLocationLineHash": f"{identity}:{seen[identity]}"},
                "properties": {key: getattr(finding, key) for key in ("op", "source", "fixable")},
            }
            self._results.append(result)

    def fail(self, path: str, message: str) -> None:
        # Only a result becomes an alert. The run still counts as successful, so that the results
        # of the other files stand.
        self.add(path, [Finding(UNREADABLE_FILE, "error", message)])
        self._notify(message, locations=self._results[-1]["locations"])

    def _notify(self, message: str, **more: object) -> None:
        self._notifications.append({"level": "warning", "message": _message(message), **more})

    def _gravest_results(self) -> list[dict[str, Any]]:
        excess = len(self._results) - _MOST_RESULTS
        if excess <= 0:
            return self._results
        self._notify(f"left out: {plural(excess, 'result')}; `--format json` lists them all")
        return sorted(self._results, key=lambda one: _LEVELS.index(one["level"]))[:_MOST_RESULTS]

    def finish(self) -> None:
        known = reported_descriptions()
        rules = [_rule(code, *description) for code, description in known.items()]
        indices = {code: index for index, code in enumerate(known)}
        results = [{**one, "ruleIndex": indices[one["ruleId"]]} for one in self._gravest_results()]
        run = {
            "tool": {"driver": {"name": "onnxfix", "version": __version__, "rules": rules}},
            "invocations": [
                {"executionSuccessful": True, "toolExecutionNotifications": self._notifications}
            ],
            "results": results,
        }
        say_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})
