"""Each check of the benchmark must catch the fault that it is there for."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.parser import parse_model

from . import graphs, layout, results, run, shapes, tools
from .dimensions import evaluate

_HEADER = '<ir_version: 8, opset_import: ["": 17, "local": 1]>'


def _model(stated: str = "2 * n", last: str = "y = Sin(both)") -> onnx.ModelProto:
    return parse_model(f"""{_HEADER} g (float[n] x) => (float[?] y) <float["{stated}"] both> {{
        both = Concat<axis = 0>(x, x)
        {last}
    }}""")


def _faults(folder: Path, monkeypatch: pytest.MonkeyPatch, written: onnx.ModelProto) -> list[str]:
    """The verdict on a tool that answers `_model()` with `written`."""
    corpus = layout.Corpus(str(folder))
    onnx.save(_model(), corpus.model("m"))
    for path, size in zip(corpus.inputs("m").values(), (2, 5)):
        np.savez(path, x=np.arange(size, dtype=np.float32))
    onnx.save(written, folder / "answer")
    copy = (*tools.TOOLS["floor"].arguments[:2], str(folder / "answer"), "OUT")
    monkeypatch.setitem(tools.TOOLS, "onnxsim", tools.Tool(copy))
    monkeypatch.setattr("sys.argv", ["run", "--corpus", str(folder), "--tools", "onnxsim"])
    run.main()
    return results.Results(corpus, "m").faults("onnxsim")


def _padded() -> onnx.ModelProto:
    model = _model()
    model.doc_string = " " * 2**21
    return model


@pytest.mark.parametrize(
    ("written", "faults"),
    [
        (_model(), []),
        (_model(stated="n + 2"), ["untrue shapes"]),  # true at the first size only
        (_model(last="y = Cos(both)"), ["outputs differ"]),
        (_model(last="y = Sin(x)"), ["outputs differ"]),
        (_model(last="y = Nonsense(both)"), ["does not run"]),
        (_padded(), ["file grows"]),
    ],
)
def test_verdicts(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, written: onnx.ModelProto, faults: list[str]
) -> None:
    assert _faults(tmp_path, monkeypatch, written) == faults


@pytest.mark.parametrize(
    ("text", "size"),
    [("(h + 1) // 2", 4), ("floor(h/2 - 1/2) + 1", 4), ("Max(1, h % 4)", 3), ("unk__1", None)],
)
def test_dimensions(text: str, size: int | None) -> None:
    assert evaluate(text, {"h": 7}) == size


def test_one_name_for_two_sizes_is_untrue() -> None:
    graph = parse_model(f"""{_HEADER} g (float[n] x) => (float[u] a, float[u] b) {{
        a = Sin(x)
        b = Concat<axis = 0>(x, x)
    }}""").graph
    assert list(shapes.untrue(graph, {"n": 3}, {"a": [3], "b": [6]})) == ["b"]


def test_only_data_excuses_a_missing_shape() -> None:
    graph = parse_model(f"""{_HEADER} g (float[n] x) => (float[n] y) {{
        found = NonZero(x)
        later = Abs(found)
        size = Shape(x)
        same = Reshape(x, size)
        y = Sin(same)
    }}""").graph
    coverage = shapes.coverage(graph, {"n": 3})
    assert (coverage["resolved"], coverage["depend_on_data"]) == (1, 2)
    assert coverage["first_missed"] == ["size", "same"]


def test_subgraphs_and_calls_count() -> None:
    model = parse_model(f"""{_HEADER} g (bool c, float x) => (float y) {{
        y = If<then_branch = a () => (float t) {{ t = local.twice(x) }},
               else_branch = b () => (float e) {{ e = Constant<value_float = 1.0>() }}>(c)
    }}
    <domain: "local", opset_import: ["": 17]> twice (v) => (w) {{
        u = Sin(v)
        w = Sin(u)
    }}""")
    assert graphs.count_operators(model) == {"If": 1, "Sin": 2}


def test_measures_the_child_alone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def measure(code: str, timeout: float = 60) -> layout.Record:
        monkeypatch.setitem(tools.TOOLS, "probe", tools.Tool(("-c", code)))
        return tools.measure("probe", tmp_path, tmp_path, timeout)

    ballast = np.ones(100_000_000, np.uint8)
    assert measure("pass")["peak"] < ballast.nbytes / 2
    assert measure("b'x' * 100_000_000")["peak"] > ballast.nbytes
    assert "no result" in measure("import time; time.sleep(60)", 0.2)["error"]
    assert "exit status 3" in measure("raise SystemExit(3)")["error"]
