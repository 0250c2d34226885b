"""Time onnxfix, the floor and each model's fastest peer by the clock. Use an idle machine."""

from __future__ import annotations

import os
import statistics
import tempfile
from pathlib import Path

from . import layout, machine, tools
from .layout import Corpus, Record

_MOST_RUNS = 5


def repeated(tool: str, source: Path, budget: float, timeout: float) -> Record:
    """The median of up to five runs. No further run starts once `budget` seconds are spent."""
    runs: list[Record] = []
    while not runs or (len(runs) < _MOST_RUNS and sum(run["wall"] for run in runs) < budget):
        with tempfile.TemporaryDirectory(dir=source.parent) as folder:
            runs.append(tools.measure(tool, source, Path(folder) / source.name, timeout))
        if "error" in runs[-1]:
            return runs[-1]
    return {
        "wall": statistics.median(run["wall"] for run in runs),
        "cpu": statistics.median(run["cpu"] for run in runs),
        "peak": max(run["peak"] for run in runs),
        "repeats": len(runs),
    }


def _fastest_peer(corpus: Corpus, name: str) -> list[str]:
    """The peer that finished on the least CPU time, which other load hardly changes."""
    records = {peer: layout.read(corpus.result(name, peer)) for peer in tools.PEERS}
    finished = [peer for peer, record in records.items() if record and "error" not in record]
    return sorted(finished, key=lambda peer: records[peer]["cpu"])[:1]


def _warm(path: Path) -> None:
    """Read a file into the page cache, so that the first tool does not pay for the disk."""
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument(
        "--tools",
        nargs="+",
        choices=[*tools.TOOLS, "fastest"],
        default=["floor", "onnxfix", "fastest"],
        help="the other tools keep their old times",
    )
    parser.add_argument("--budget", type=float, default=1, help="seconds for a tool's repeats")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each tool's run")
    options = parser.parse_args()
    corpus = options.corpus
    for name in layout.select(corpus.names(), options.models):
        for path in corpus.files(name):
            _warm(path)
        times = layout.read(corpus.result(name, "timing"))
        for choice in options.tools:
            for tool in _fastest_peer(corpus, name) if choice == "fastest" else [choice]:
                record = repeated(tool, corpus.model(name), options.budget, options.timeout)
                times[tool] = {**record, "machine": machine.describe(), "load": os.getloadavg()[0]}
                print(f"{name} {tool}:", record.get("error", f"{record['wall']:.3f} s"), flush=True)
        layout.write(corpus.result(name, "timing"), times)


if __name__ == "__main__":
    main()
