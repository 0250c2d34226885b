"""Files from strangers end in a result or a clear refusal, under a cap on memory and time.

The caps are far above what any case needs, and far below what it would take without its limit.
"""

import os
import re
import resource
from pathlib import Path

import pytest

import demanding
import onnxfix
from files import linux_only, not_under_asan, python
from graphs import fix, fix_and_compare, parse

MEMORY_CAP, SECONDS_CAP, FILE_CAP = 1500 << 20, 60, 1 << 30
ROOT = Path(__file__).parents[2]

CHECK = ("check",)
FIX = ("fix", "-o", "out.onnx")
CONVERT = (*FIX, "--opset", "11")
ADAPT = (*FIX, "--target", "rknn")
TOO_DEEP = "nested too deeply"
NOT_INLINED = "recursive, nested too deeply or too large to inline"
TOO_MUCH_MEMORY = r"demands over \d+ MB of memory"

# The command that each model is hardest on, and its complaint. Other models must get through FIX.
OUTCOMES = {
    "branches_past_the_limit": (CHECK, TOO_DEEP),
    "nested_types": (CHECK, TOO_DEEP),
    "branches_at_the_limit": (ADAPT, None),
    "loops_whose_shapes_never_settle": (ADAPT, None),
    "loops_of_many_trips": (ADAPT, None),
    "calls_that_double": (CONVERT, NOT_INLINED),
    "calls_of_a_long_list": (CONVERT, NOT_INLINED),
    "recursive_calls": (CONVERT, NOT_INLINED),
    "calls_of_a_wide_node": (ADAPT, TOO_MUCH_MEMORY),
    "a_long_line_of_calls": (CONVERT, None),
    "a_long_recurrence": (ADAPT, None),
    "a_wide_window": (CONVERT, "too large"),
    "many_large_triangles": (CONVERT, None),
    "many_transforms": (CONVERT, "gave up converting: the model demands far more work"),
    "many_long_loops": (ADAPT, TOO_MUCH_MEMORY),
    "many_empty_nodes": (CHECK, "out of memory"),
}

# These take seconds to use up a budget that another case uses up too.
SLOW = {"many_long_loops", "many_products", "many_fusions_with_a_weight", "calls_of_a_wide_node"}
CASES = [name for name in demanding.MODELS if name not in SLOW or os.getenv("ONNXFIX_EVERY_CASE")]


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_CAP, FILE_CAP))


@linux_only
@not_under_asan
@pytest.mark.parametrize("name", CASES)
def test_a_demanding_model(name, tmp_path):
    path = demanding.write(name, tmp_path)
    command, complaint = OUTCOMES.get(name, (FIX, None))
    done = python("-m", "onnxfix", *command, path.name, cwd=tmp_path, preexec_fn=capped)
    if complaint:
        assert done.returncode == 2, done.stderr[:500]
        assert path.name in done.stderr
        assert re.search(complaint, done.stderr)
        assert list(tmp_path.iterdir()) == [path]
    else:
        assert (done.returncode in (0, 1), done.stderr[:500]) == (True, "")
        onnxfix.load(tmp_path / "out.onnx").close()


@not_under_asan
def test_a_refusal_leaves_the_model_usable():
    with onnxfix.load(demanding.calls_of_a_wide_node()) as model:
        before = model.to_bytes()
        with pytest.raises(onnxfix.LimitError, match=TOO_MUCH_MEMORY):
            model.fix(target="rknn")
        assert model.to_bytes() == before


@not_under_asan
def test_folding_stops_at_its_budget_with_a_whole_model():
    model = demanding.many_products()
    fixed = fix(model)
    folded = fixed.fired["fold-constant"]
    assert folded > 5
    assert fixed.ops.count("MatMul") == len(model.graph.node) - 1 - folded > 0
    assert fixed.report.findings == []


def test_a_function_with_thousands_of_calls_is_inlined():
    body = " ".join(f"t{i + 1} = Sin(t{i})" for i in range(20))
    calls = " ".join(f"v{i + 1} = f.F(v{i})" for i in range(1000))
    text = f"""(float[2] v0) => (float[2] v1000) {{ {calls} }}
    <domain: "f", opset_import: ["" : 17]> F (t0) => (t20) {{ {body} }}"""
    assert fix(parse(text, domains=["f"]), opset=11).ops == ["Sin"] * 20_000


def test_a_function_may_be_called_again_after_it_returns():
    text = """(float[2] x) => (float[2] y) { y = f.Twice(x) }
    <domain: "f", opset_import: ["" : 17, "f" : 1]> Twice (a) => (b) { t = f.F(a) b = f.F(t) }
    <domain: "f", opset_import: ["" : 17]> F (a) => (b) { b = Sin(a) }"""
    assert fix_and_compare(parse(text, domains=["f"]), opset=11).ops == ["Sin", "Sin"]


def test_every_limit_is_documented():
    header = (ROOT / "csrc/base/limits.h").read_text()
    page = (ROOT / "docs/limits.md").read_text()
    assert set(re.findall(r"(\w+) = ", header)) == set(re.findall(r"`([A-Z]+_[A-Z_]+)`", page))
