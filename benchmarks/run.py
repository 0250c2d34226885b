"""Run each tool on each model of the corpus and check what it wrote. Old results are kept."""

from __future__ import annotations

import filecmp
import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx

from . import graphs, layout, machine, runtime, shapes, tools
from .layout import Corpus, Record


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


def _is_stable(written: Path, timeout: float) -> bool:
    """Whether a second `onnxfix fix` writes the same files, byte for byte."""
    with tempfile.TemporaryDirectory(dir=written.parent.parent) as folder:
        again = Path(folder)
        if "error" in tools.measure("onnxfix", written, again / written.name, timeout):
            return False
        names = {path.name for path in (*again.iterdir(), *written.parent.iterdir())}
        same, _, _ = filecmp.cmpfiles(written.parent, again, names, shallow=False)
        return len(same) == len(names)


def _read_graph(path: Path) -> onnx.ModelProto:
    model = onnx.load(path, load_external_data=False)
    graphs.drop_weights(model.graph)
    # A copy, because protobuf frees memory only with the whole message.
    return onnx.ModelProto.FromString(model.SerializeToString())


def _examine(corpus: Corpus, name: str, tool: str, scratch: Path) -> Record:
    """Count and run a scratch copy of a model. The outputs of "original" become the reference."""
    model = _read_graph(scratch)
    corpus.result(name, tool, "graph.onnx").write_bytes(model.SerializeToString())
    operators = graphs.count_operators(model)
    record: Record = {
        "nodes": sum(operators.values()),
        "operators": operators,
        "bytes": _bytes_in(scratch.parent),
        "runs": {},
    }
    session = None
    for size, path in corpus.inputs(name).items():
        reference = corpus.result(name, f"expected.{size}", "npz")
        if not (path if tool == "original" else reference).exists():
            continue
        feeds = dict(np.load(path))
        sizes = shapes.input_sizes(model.graph, {key: a.shape for key, a in feeds.items()})
        if "shapes" not in record:
            record["shapes"] = shapes.coverage(model.graph, sizes)
        try:
            session = session or runtime.Session(scratch, shapes.stated(model.graph))
            outputs, observed = session.run(feeds)
        except Exception as error:  # onnxruntime's errors share no narrower class
            record["runs"][size] = {"error": str(error).replace(str(scratch), name)[:400]}
            continue
        untrue = shapes.untrue(model.graph, sizes, observed)
        run = {"untrue": len(untrue), "first_untrue": dict(list(untrue.items())[:5])}
        if tool != "original":
            run["difference"] = runtime.difference(dict(np.load(reference)), outputs)
        elif useless := runtime.uninformative(outputs):
            run["error"] = f"empty, uniform or not finite: {', '.join(useless)}"
        else:
            np.savez(reference, **outputs)
        record["runs"][size] = run
    return record


def _trial(corpus: Corpus, name: str, tool: str, timeout: float) -> Record:
    with tempfile.TemporaryDirectory(dir=corpus.folder) as folder:
        target = Path(folder) / corpus.model(name).name
        if tool == "original":
            for path in corpus.files(name):
                shutil.copy(path, folder)
            return _examine(corpus, name, tool, target)
        record = tools.measure(tool, corpus.model(name), target, timeout)
        if tool == "floor" or "error" in record:
            return record
        record.update(version=tools.version(tool), machine=machine.describe())
        if tool == "onnxfix":
            record["stable"] = _is_stable(target, timeout)
        return {**record, **_examine(corpus, name, tool, target)}


def _summary(record: Record) -> str:
    if "error" in record:
        return record["error"]
    parts = []
    if "cpu" in record:
        parts.append(f"{record['cpu']:.2f} s CPU, {record['peak'] / 1e6:.0f} MB")
    if "nodes" in record:
        parts.append(f"{record['nodes']} nodes")
    if "shapes" in record:
        parts.append("{resolved}/{values} shapes, {missed} missed".format(**record["shapes"]))
    for size, run in record.get("runs", {}).items():
        outcome = run.get("error") or f"{run['untrue']} untrue, off {run.get('difference', 0):.0e}"
        parts.append(f"{size}: {outcome}")
    if record.get("stable") is False:
        parts.append("a second fix changes it")
    return "; ".join(parts)


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--tools", nargs="+", choices=list(tools.TOOLS), default=list(tools.TOOLS))
    parser.add_argument("--redo", action="store_true", help="replace these tools' old results")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each tool's run")
    options = parser.parse_args()
    corpus = options.corpus
    names = layout.select(corpus.names(), options.models)
    if not names:
        parser.error(f"no such model in {corpus.folder}; build it with benchmarks.corpus")
    for name in names:
        for tool in ("original", *options.tools):
            path = corpus.result(name, tool)
            if path.exists() and (tool == "original" or not options.redo):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            record = _trial(corpus, name, tool, options.timeout)
            layout.write(path, record)
            print(f"{name} {tool}: {_summary(record)}", flush=True)


if __name__ == "__main__":
    main()
