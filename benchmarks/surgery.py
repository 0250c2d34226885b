"""Time `cut` against onnx.utils.extract_model on ViT, and chain random parts of each model."""

from __future__ import annotations

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx.utils

import onnxfix

from . import layout, machine, runtime
from .layout import Corpus, Record

_TIMED = ["vit-static-*"]
_BLOCKS = {"half the encoder": (6, 12), "one block": (6, 7)}
_SPEEDUP = 10

_Tool = Callable[[str, str, list[str], list[str]], None]


def _cut(source: str, part: str, inputs: list[str], outputs: list[str]) -> None:
    with onnxfix.load(source) as model:
        model.cut(inputs, outputs).save(part)


def _clock(tool: _Tool, source: Path, first: str, last: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        part = Path(folder) / "part.onnx"
        wall, cpu = time.perf_counter(), time.process_time()
        tool(str(source), str(part), [first], [last])
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return {
            "wall": wall,
            "cpu": cpu,
            "bytes": sum(f.stat().st_size for f in part.parent.iterdir()),
        }


def _time(corpus: Corpus, name: str, repeats: int) -> bool:
    source = corpus.model(name)
    # This load also brings the weights into the page cache. Each block has two normalizations.
    norms = [n.input[0] for n in onnx.load(source).graph.node if n.op_type == "LayerNormalization"]
    tools: dict[str, _Tool] = {"cut": _cut, "extract_model": onnx.utils.extract_model}
    record: Record = {"machine": machine.describe(), "onnx": onnx.__version__, "repeats": repeats}
    is_fast = True
    for label, (first, last) in _BLOCKS.items():
        rounds = [
            {
                key: _clock(tool, source, norms[2 * first], norms[2 * last])
                for key, tool in tools.items()
            }
            for _ in range(repeats)
        ]
        record[label] = {
            key: {what: statistics.median(r[key][what] for r in rounds) for what in rounds[0][key]}
            for key in tools
        }
        ours, theirs = record[label].values()
        cells = [
            f"{clock} {ours[clock]:.3f} s against {theirs[clock]:.3f} s "
            f"({theirs[clock] / ours[clock]:.1f}x)"
            for clock in ("wall", "cpu")
        ]
        sizes = f"{ours['bytes'] / 1e6:.0f} and {theirs['bytes'] / 1e6:.0f} MB"
        print(f"{name}, {label}:", *cells, sizes, sep="  ", flush=True)
        is_fast &= theirs["wall"] >= _SPEEDUP * ours["wall"]
    layout.write(corpus.result(name, "cut-timing"), {**record, "load": os.getloadavg()[0]})
    return is_fast


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _reads(inner)


def _borders(source: Path, rng: random.Random, count: int) -> list[list[str]]:
    """For each of some random nodes, the values that exist before it and are read from it on."""
    graph = onnx.load(source, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    born = {value.name: -1 for value in graph.input if value.name not in weights}
    born |= {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    last = {name: i for i, node in enumerate(graph.node) for name in _reads(node)}
    last |= {value.name: len(graph.node) for value in graph.output}
    places = [0, *sorted(rng.sample(range(1, len(graph.node)), count))]
    alive = [[name for name in born if born[name] < at <= last.get(name, -1)] for at in places]
    return [*alive, [value.name for value in graph.output]]


def _run(model: onnxfix.Model, runs: list[runtime.Arrays]) -> list[runtime.Arrays]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        model.save(path)
        session = runtime.Session(path, [])
        return [session.run(feeds)[0] for feeds in runs]


def _chain(corpus: Corpus, name: str, cuts: int, seed: int) -> bool:
    source = corpus.model(name)
    runs = [dict(np.load(path)) for path in corpus.inputs(name).values() if path.exists()]
    with onnxfix.load(source) as model:
        expected = _run(model, runs)
    borders = _borders(source, random.Random(f"{name} {seed}"), cuts)
    lean = 0
    for inputs, outputs in zip(borders, borders[1:]):
        with onnxfix.load(source) as part:
            # Where it can, a part must do without the shapes that were computed before it.
            data = [v for v in inputs if runs[0][v].dtype != np.int64 or runs[0][v].ndim > 1]
            try:
                part.cut(data, outputs)
                lean += data != inputs
            except onnxfix.OptionError:
                part.cut(inputs, outputs)
            runs = _run(part, runs)
    error = max(map(runtime.difference, expected, runs))
    record = {"parts": cuts + 1, "sizes": len(runs), "without_shapes": lean, "error": error}
    layout.write(corpus.result(name, "cut-chain"), {**record, "seed": seed})
    print(f"{name}:", ", ".join(f"{key} {value:g}" for key, value in record.items()), flush=True)
    return error <= runtime.TOLERANCE


def main() -> None:
    parser = layout.parser(__doc__)
    parser.add_argument("--only", choices=["speed", "chain"])
    parser.add_argument("--repeats", type=int, default=5, help="of each timing")
    parser.add_argument("--cuts", type=int, default=4, help="places in each model")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    corpus = options.corpus
    names = layout.select(corpus.names(), options.models)
    timed = layout.select(names, _TIMED) if options.only != "chain" else []
    chained = names if options.only != "speed" else []
    problems = [f"{n} is cut too slowly" for n in timed if not _time(corpus, n, options.repeats)]
    problems += [
        f"{n} differs" for n in chained if not _chain(corpus, n, options.cuts, options.seed)
    ]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
