"""Measure onnxfix on graphs of 50,000 and 500,000 nodes and on a 5 GB model, then delete them."""

from __future__ import annotations

import tempfile
from pathlib import Path

import onnx

from . import layout, machine, synthetic, timing, tools
from .layout import Record

NODE_COUNTS = (50_000, 500_000)
GRAPHS = [f"{form}-{block}" for form in synthetic.FORMS for block in synthetic.BLOCKS]


def _nodes(path: Path) -> int:
    nodes = onnx.load(path, load_external_data=False).graph.node
    return sum(node.op_type != "Constant" for node in nodes)


def _once(tool: str, source: Path, timeout: float) -> Record:
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        target = Path(folder) / source.name
        record = tools.measure(tool, source, target, timeout)
        if "error" not in record:
            record["nodes"] = _nodes(target)
            record["bytes"] = sum(path.stat().st_size for path in target.parent.iterdir())
        return record


def _graph(name: str, source: Path, timeout: float) -> Record:
    form, block = name.split("-")
    runs = []
    for nodes in NODE_COUNTS:
        onnx.save(synthetic.FORMS[form](synthetic.BLOCKS[block], nodes), source)
        run = _once("onnxfix", source, timeout)
        if "error" not in run:
            run.update(timing.repeated("onnxfix", source, 3, timeout))
        runs.append({"nodes_before": _nodes(source), **run})
    return {"runs": runs}


def _large(source: Path, size: float, timeout: float) -> Record:
    synthetic.write_large(source, size)
    return {tool: _once(tool, source, timeout) for tool in ("floor", "onnxfix")}


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--gigabytes", type=float, default=5, help="the size of the model 'large'")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each run")
    options = parser.parse_args()
    corpus = options.corpus
    names = layout.select([*GRAPHS, "large"], options.models)
    if not names:
        parser.error(f"the models are {', '.join(GRAPHS)} and large")
    corpus.folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        with tempfile.TemporaryDirectory(dir=corpus.folder) as folder:
            source = Path(folder) / "model.onnx"
            if name == "large":
                record = _large(source, options.gigabytes * 1e9, options.timeout)
            else:
                record = _graph(name, source, options.timeout)
        print(f"{name}: {record}", flush=True)
        layout.write(corpus.result("scale", name), {**record, "machine": machine.describe()})


if __name__ == "__main__":
    main()
