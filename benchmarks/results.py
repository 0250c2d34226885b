"""The stored results of one model, and the verdicts that follow from them."""

from __future__ import annotations

from . import layout
from .layout import Corpus, Record
from .runtime import TOLERANCE
from .tools import PEERS, TOOLS


class Results:
    def __init__(self, corpus: Corpus, name: str) -> None:
        self.name = name
        self.original = layout.read(corpus.result(name, "original"))
        self.records = {tool: layout.read(corpus.result(name, tool)) for tool in TOOLS}
        timing = layout.read(corpus.result(name, "timing"))
        self.timing = {tool: record for tool, record in timing.items() if "error" not in record}

    def finished(self, tool: str) -> Record:
        """The tool's record, or an empty one if it failed or was not run."""
        return {} if "error" in self.records[tool] else self.records[tool]

    def keeps_outputs(self, tool: str) -> bool:
        runs = self.finished(tool).get("runs", {}).values()
        return bool(runs) and all("error" not in r and r["difference"] <= TOLERANCE for r in runs)

    def keeps_size(self, tool: str) -> bool:
        before = self.original["bytes"]
        return self.records[tool]["bytes"] - before <= max(0.05 * before, 2**20)

    def untrue_shapes(self, tool: str) -> int:
        runs = self.finished(tool).get("runs", {}).values()
        return max((run.get("untrue", 0) for run in runs), default=0)

    def best_peer(self) -> str | None:
        """The peer with the fewest nodes among those that keep the outputs and the size limit."""
        admissible = [p for p in PEERS if self.keeps_outputs(p) and self.keeps_size(p)]
        return min(admissible, key=lambda peer: self.records[peer]["nodes"], default=None)

    def fastest_peer(self) -> str | None:
        timed = [peer for peer in PEERS if peer in self.timing]
        return min(timed, key=lambda peer: self.timing[peer]["wall"], default=None)

    def faults(self, tool: str) -> list[str]:
        """What is wrong with the file that a tool wrote."""
        record = self.records[tool]
        if not self.finished(tool):
            return ["failed"] if record else []
        runs = record["runs"].values()
        crashes = any("error" in run for run in runs)
        checks = {
            "not compared": not runs,
            "does not run": crashes,
            "outputs differ": bool(runs) and not crashes and not self.keeps_outputs(tool),
            "file grows": not self.keeps_size(tool),
            "untrue shapes": self.untrue_shapes(tool) > 0,
            "changes again": record.get("stable") is False,
        }
        return [fault for fault, found in checks.items() if found]


def load(corpus: Corpus, patterns: list[str]) -> list[Results]:
    names = sorted(path.parent.name for path in corpus.results.glob("*/original.json"))
    return [Results(corpus, name) for name in layout.select(names, patterns)]
