"""The sections of the report, in Markdown. A section with nothing measured is empty."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Callable

from . import layout
from .layout import Corpus, Record
from .results import Results
from .tools import PEERS

SIMPLIFIERS = ("onnxfix", *PEERS)
_MARKS = {
    "not compared": "?",
    "does not run": "✗",
    "outputs differ": "≠",
    "file grows": "↑",
}


def section(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    body = [" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in rows]
    lines = [" | ".join(header), " | ".join("---" for _ in header), *body]
    table = "\n".join(f"| {line} |" for line in lines)
    return "\n\n".join(filter(None, (f"### {title}", note, table))) if body else ""


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.1f}"


def _megabytes(value: float) -> str:
    return f"{value / 1e6:,.0f}"


def _mean(ratios: Iterable[float]) -> str:
    mean = statistics.geometric_mean(ratios)
    return f"{mean:.3g}" if mean < 100 else f"{mean:,.0f}"


def _share(record: Record) -> float:
    return record["shapes"]["resolved"] / record["shapes"]["values"]


def _percent(share: float) -> str:
    # Rounded down, so that 100% means all.
    return f"{int(share * 1000 + 1e-9) / 10:g}%"


def _by_tool(models: list[Results], cell: Callable[[Results, str], str]) -> list[list[object]]:
    def text(model: Results, tool: str) -> str:
        if model.finished(tool):
            return cell(model, tool)
        return "failed" if model.records[tool] else "-"

    return [[model.name, *(text(model, tool) for tool in SIMPLIFIERS)] for model in models]


def summary(models: list[Results]) -> str:
    ran = [tool for tool in SIMPLIFIERS if any(model.records[tool] for model in models)]
    common = [m for m in models if all("shapes" in m.finished(tool) for tool in ran)]
    if not common or not ran:
        return ""
    dynamic = [model for model in common if "-dynamic-" in model.name]

    def count(*faults: str) -> list[object]:
        return [sum(bool(set(faults) & set(m.faults(tool))) for m in models) for tool in ran]

    def mean(key: str, unit: Callable[[Results], float]) -> list[object]:
        return [_mean(m.records[tool][key] / unit(m) for m in common) for tool in ran]

    rows = [
        ["Nodes left, as a share of the original's", *mean("nodes", lambda m: m.original["nodes"])],
        ["CPU time, s", *mean("cpu", lambda _: 1)],
        ["Peak memory, MB", *mean("peak", lambda _: 1e6)],
        ["Models run", *(sum(bool(m.records[tool]) for m in models) for tool in ran)],
        ["Models on which the tool fails", *count("failed")],
        ["Models that no longer run, or differ", *count("does not run", "outputs differ")],
        ["Models past the growth limit", *count("file grows")],
        ["Models with an untrue shape", *count("untrue shapes")],
    ]
    if dynamic:
        shares = (statistics.mean(_share(m.records[tool]) for m in dynamic) for tool in ran)
        rows.insert(1, ["Shapes stated, mean of the dynamic models", *map(_percent, shares)])
    versions = (sorted({str(m.records[t].get("version") or "") for m in common}) for t in ran)
    note = (
        f"Nodes, time and memory are geometric means over the {len(common)} models that every "
        "tool finished."
    )
    header = ["", *(f"{tool} {', '.join(v)}".strip() for tool, v in zip(ran, versions))]
    return section("Summary", note, header, rows)


def wall_time(models: list[Results]) -> str:
    rows, over_floor, under_peer, records = [], [], [], []
    for model in models:
        peer = model.fastest_peer()
        if peer is None or not {"floor", "onnxfix"} <= model.timing.keys():
            continue
        floor, ours, theirs = (model.timing[tool]["wall"] for tool in ("floor", "onnxfix", peer))
        over_floor.append(ours / floor)
        under_peer.append(theirs / ours)
        records += model.timing.values()
        times = map(_seconds, (floor, ours, theirs))
        rows.append([model.name, *times, peer, f"{theirs / ours:.1f}"])
    if not rows:
        return ""
    note = (
        f"onnxfix is **{_mean(under_peer)} times as fast** as the fastest peer and takes "
        f"{_mean(over_floor)} times as long as the floor (geometric means of {len(rows)} models). "
        f"Machine: {'; '.join(sorted({record['machine'] for record in records}))}. "
        f"Median load average: {statistics.median(record['load'] for record in records):.1f}."
    )
    header = ["Model", "Floor, s", "onnxfix, s", "Fastest peer, s", "Peer", "Speed-up"]
    return section("Wall time", note, header, rows)


def nodes(models: list[Results]) -> str:
    def cell(model: Results, tool: str) -> str:
        marks = (_MARKS[fault] for fault in model.faults(tool) if fault in _MARKS)
        return " ".join((f"{model.records[tool]['nodes']:,}", *marks))

    rows = [
        [name, f"{model.original['bytes'] / 1e6:,.1f}", f"{model.original['nodes']:,}", *cells]
        for model, (name, *cells) in zip(models, _by_tool(models, cell))
    ]
    note = "Marks: " + ", ".join(f"{mark} {fault}" for fault, mark in _MARKS.items()) + "."
    return section("Nodes", note, ["Model", "File, MB", "Original", *SIMPLIFIERS], rows)


def shapes(models: list[Results]) -> str:
    def cell(model: Results, tool: str) -> str:
        record, untrue = model.records[tool], model.untrue_shapes(tool)
        if "shapes" not in record:
            return "-"
        return _percent(_share(record)) + (f" ({untrue} untrue)" if untrue else "")

    rows = _by_tool(models, cell)
    for model, row in zip(models, rows):
        ours = model.finished("onnxfix").get("shapes", {})
        row[2:2] = [ours.get("depend_on_data", "-"), ours.get("missed", "-")]
    note = "The two counts divide the values that onnxfix leaves without such a shape."
    header = ["Model", "onnxfix", "Depend on data", "Missed", *PEERS]
    return section("Shapes stated in terms of the input dimensions", note, header, rows)


def resources(models: list[Results]) -> str:
    def cell(model: Results, tool: str) -> str:
        record = model.records[tool]
        return f"{_seconds(record['cpu'])} s, {_megabytes(record['peak'])} MB"

    machines = {r["machine"] for m in models for r in m.records.values() if "machine" in r}
    note = f"Machine: {'; '.join(sorted(machines))}." if machines else ""
    header = ["Model", *SIMPLIFIERS]
    return section("CPU time and peak memory", note, header, _by_tool(models, cell))


def _surplus(model: Results, peer: str) -> str:
    operators = Counter(model.records["onnxfix"]["operators"])
    operators.subtract(model.records[peer]["operators"])
    return ", ".join(f"{op} {count:+}" for op, count in operators.most_common() if count)


def losses(models: list[Results]) -> str:
    rows = []
    for model in models:
        peer, ours = model.best_peer(), model.finished("onnxfix")
        if peer and ours and ours["nodes"] > (theirs := model.records[peer]["nodes"]):
            rows.append([model.name, ours["nodes"], f"{theirs} ({peer})", _surplus(model, peer)])
    header = ["Model", "onnxfix", "Best peer", "Difference by operator"]
    return section("Where onnxfix leaves more nodes than a peer", "", header, rows)


def faults(models: list[Results]) -> str:
    rows = [[m.name, ", ".join(m.faults("onnxfix"))] for m in models if m.faults("onnxfix")]
    return section("Where onnxfix fails a check", "", ["Model", "Fault"], rows)


def gaps(corpus: Corpus, models: list[Results]) -> str:
    exports = {p.parent.name: layout.read(p) for p in sorted(corpus.results.glob("*/export.json"))}
    rows = [[name, "export", f"`{r['error']}`"] for name, r in exports.items() if "error" in r]
    for model in models:
        for size, run in model.original["runs"].items():
            if "error" in run:
                cause = " ".join(run["error"].split())[:160]
                rows.append([model.name, f"run at the {size} size", f"`{cause}`"])
    note = "These fail before any of the tools has touched the model."
    return section("Gaps in the corpus", note, ["Model", "Step", "Error"], rows)


def _cost(run: Record, clock: str) -> str:
    return run.get("error") or f"{_seconds(run[clock])} s, {_megabytes(run['peak'])} MB"


def many_nodes(corpus: Corpus) -> str:
    rows, machines = [], set()
    for path in sorted(corpus.results.glob("scale/*-*.json")):
        record = layout.read(path)
        small, large = record["runs"]
        machines.add(record["machine"])
        rows.append([path.stem, _cost(small, "cpu"), _cost(large, "cpu")])
        if "error" in small or "error" in large:
            rows[-1] += ["-"] * 3
        else:
            rows[-1] += [f"{large[key] / small[key]:.1f}" for key in ("cpu", "peak")]
            rows[-1].append(f"{large['nodes']:,}")
    note = f"CPU time and peak memory of `onnxfix fix`. Machine: {'; '.join(sorted(machines))}."
    header = ["Graph", "50,000 nodes", "500,000 nodes", "Time ratio", "Memory ratio", "Nodes left"]
    return section("Many nodes", note, header, rows)


def many_bytes(corpus: Corpus) -> str:
    record = layout.read(corpus.result("scale", "large"))
    if not record:
        return ""
    rows = [
        [tool, _cost(run, "wall"), _seconds(run["cpu"]), _megabytes(run.get("bytes", 0))]
        for tool, run in ((tool, record[tool]) for tool in ("floor", "onnxfix"))
    ]
    note = f"One run each on a model with external data. Machine: {record['machine']}."
    header = ["Tool", "Wall time and peak memory", "CPU time, s", "Written, MB"]
    return section("A large model", note, header, rows)
