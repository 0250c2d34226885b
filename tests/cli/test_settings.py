"""`[tool.onnxfix]`: what it may hold, where it is found, and which value counts."""

import json
import re
from pathlib import Path

import onnx
import pytest

from cli_models import activations, incurable, sound, unshaped
from files import python, snapshot, write
from graphs import parse
from onnxfix.cli._patterns import Pattern

BOTH = ["unknown-operator", "unknown-shape"]
OVERRIDE = "\n[[tool.onnxfix.overrides]]\n"


def configure(text, path="pyproject.toml", heading="[tool.onnxfix]\n"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(heading + text, encoding="utf-8")


@pytest.fixture
def codes(cli):
    """What `check` finds in a model, which is written first."""

    def find(*flags, path="m.onnx", model=None):
        write(model or incurable(), Path(path))
        _, out, err = cli("check", "--format=json", path, *flags)
        assert err == ""
        return sorted(row["code"] for row in json.loads(out))

    return find


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("", "", BOTH),
        ('ignore = ["unknown-shape"]', "", BOTH[:1]),
        ('select = ["unknown-shape"]', "", BOTH[1:]),
        ("select = []", "", []),
        ('select = ["ALL"]', "", BOTH),
        ('select = "unknown_shape"\nextend_select = "Unknown-Operator"', "", BOTH),
        ('ignore = "unknown-shape, unknown-operator"', "", []),
        ('select = "unknown-shape"\nextend-ignore = "unknown-shape"', "", []),
        ('select = "unknown-shape"', "--select unknown-operator", BOTH[:1]),
        ('ignore = "unknown-shape"', "--select unknown-shape", BOTH[1:]),
        ('ignore = "unknown-shape"', "--extend-select unknown-shape", BOTH),
        ('ignore = "unknown-shape"', "--ignore unknown-operator", []),
        ("select = []", "--no-config", BOTH),
        ("selct = 1", "--no-config", BOTH),
        (f'select = []{OVERRIDE}paths = "m.onnx"\nextend-select = "unknown-shape"', "", BOTH[1:]),
        (f'ignore = "unknown-shape"{OVERRIDE}files = "m.*"\nignore = "unknown-operator"', "", []),
        ('[tool.onnxfix.per-file-ignores]\n"m.*" = ["unknown-shape"]\nn = "all"', "", BOTH[:1]),
        ('[tool.onnxfix.overrides."*.onnx"]\nselect = ["unknown-shape"]', "", BOTH[1:]),
        ('[tool.onnxfix.overrides."other/*"]\nselect = []', "", BOTH),
        (f'per-file-ignores."*" = "all"{OVERRIDE}paths = "*"\nselect = "all"', "", []),
        (f'{OVERRIDE}paths = ["other.onnx"]\nselect = []', "", BOTH),
        (f'{OVERRIDE}paths = "*"\nselect = []{OVERRIDE}path = "m*"\nselect = "all"', "", BOTH),
        (f'{OVERRIDE}paths = "*"\nselect = []', "--select unknown-shape", BOTH[1:]),
    ],
)
def test_codes(text, flags, expected, codes):
    configure(text)
    assert codes(*flags.split()) == expected


def test_a_code_on_request(codes, cli):
    model = parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=[1.0, float("nan")])
    assert codes(model=model) == []
    configure('extend-select = ["non-finite-weight"]\ntargets = ["onnxruntime", "openvino"]')
    assert codes(model=model) == ["non-finite-weight"]
    for flags in ([], ["--hook"], ["--target=onnxruntime"]):
        assert cli("fix", "m.onnx", *flags).out.count("[non-finite-weight]") == 1


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("opset = 17", "", []),
        ("opset = 13", "", ["wrong-opset"]),
        ('opset = "18"', "", ["wrong-opset"]),
        ("opset = 13", "--opset 17", []),
        (f'opset = 13{OVERRIDE}paths = "m.onnx"\nopset = "any"', "", []),
        ('target = "tensorrt:8.2"', "", ["target-opset"]),
        ('targets = "tensorrt:8.0, tensorrt:8.2"', "", ["target-opset"] * 2),
        ('targets = ["tensorrt:8.2"]', "--target onnxruntime", []),
        (f'targets = ["tensorrt:8.2"]{OVERRIDE}paths = "m.onnx"\ntargets = []', "", []),
    ],
)
def test_opset_and_targets(text, flags, expected, codes):
    configure(text)
    assert codes(*flags.split(), model=sound()) == expected


def test_a_model_without_standard_operators_has_no_wrong_opset(codes):
    text = "(float[2] x) => (float[2] y) { y = ai.onnx.ml.Binarizer(x) }"
    model = parse(text, domains=["ai.onnx.ml"])
    del model.opset_import[0]
    assert "wrong-opset" not in codes("--opset=13", model=model)


def test_what_targets_share_is_told_once(codes):
    found = codes("--target=onnxruntime", "--target=openvino", "--target=onnxruntime")
    assert [code for code in found if code in BOTH] == BOTH


def test_each_code_of_a_target_can_be_selected_alone(codes):
    configure(
        'operators = "Softsign"\neffect = "cpu"',
        "t.toml",
        'unsupported = "HardSwish"\n[[limits]]\n',
    )
    for code in ("target-refuses", "target-cpu-fallback"):
        assert codes("--target=t.toml", f"--select={code}", model=activations()) == [code]


def test_a_target_file_is_found_from_the_settings(codes, monkeypatch):
    configure('targets = ["boards/a.toml"]', "project/pyproject.toml")
    configure('unsupported = ["Softsign"]', "project/boards/a.toml", "")
    assert codes(path="project/deep/m.onnx", model=activations()) == ["target-refuses"]
    monkeypatch.chdir("project/deep")
    assert codes(model=activations()) == ["target-refuses"]


def test_the_nearest_file_with_the_table_counts(cli):
    configure("select = []")
    configure('select = "unknown-shape"', "a/pyproject.toml")
    configure('dependencies = ["onnxfix"]\n# [tool.onnxfix]\nbroken', "a/b/pyproject.toml", "")
    configure("black = {}\n[project]\nname = 'onnxfix-user'", "a/b/c/pyproject.toml", "[tool]\n")
    configure("", "d/pyproject.toml")
    Path("e/pyproject.toml").mkdir(parents=True)
    counts = {"a/b/c/m.onnx": 1, "m.onnx": 0, "a/b/m.onnx": 1, "d/m.onnx": 2, "e/m.onnx": 0}
    paths = [write(incurable(), Path(name)) for name in counts]
    found = [row["path"] for row in json.loads(cli("check", "--format=json", *paths).out)]
    assert {name: found.count(name) for name in counts} == counts


@pytest.mark.parametrize(
    "text",
    [
        '[ tool . "onnxfix" ]\nselect = []',
        "tool.onnxfix.select = []",
        "[tool]\nonnxfix.select = []",
        "[tool]\nonnxfix = { select = [] }",
        "tool = { onnxfix = { select = [] } }",
        f"{OVERRIDE}paths = '*'\nselect = []",
        "[tool.onnxfix.overrides]\npaths = '*'\nselect = []",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_spellings_of_the_table(text, encoding, codes):
    Path("pyproject.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert codes() == []


@pytest.mark.parametrize("heading", ["", "[tool.onnxfix]\n"])
def test_a_named_file(heading, codes, tmp_path):
    configure("select = []")
    text = 'overrides = [{ paths = "../models", ignore = "unknown-shape" }]'
    configure(text, "ci/onnx.toml", heading)
    assert codes("--config=ci/onnx.toml") == BOTH
    assert codes("--config=ci/onnx.toml", path="models/m.onnx") == BOTH[:1]
    Path("alias").symlink_to(tmp_path)
    assert codes("--config=alias/ci/onnx.toml", path="models/m.onnx") == BOTH[:1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("ingore = []", "unknown key 'ingore'; did you mean 'ignore'?"),
        ('ignore = ["unknown-shapes"]', "did you mean 'unknown-shape'?"),
        ('targets = ["tensorr:8.6"]', "did you mean 'tensorrt"),
        ('targets = ["gone.toml"]', "gone.toml: cannot read it"),
        ('target = "tvm"\ntargets = "tvm"', "'target' and 'targets' are the same key"),
        ("targets = [8.6]", "'targets' must be a list of names in quotes, not [8.6]"),
        ("select = true", "'select' must be a list of names in quotes, not true"),
        ("opset = 13.5", "'opset' must be a whole number"),
        ("opset = true", "'opset' must be a whole number"),
        ("opset = [11, 13]", "'opset' must be a whole number"),
        ("opset = 99", "the opset must be from"),
        ('simplify = "false"', "'simplify' must be true or false"),
        ('grid-sample = "mine"', "unknown GridSample spelling"),
        ("grid-sample = 1", "'grid-sample' must be a name"),
        ('paths = "a"', "belongs under a heading [[tool.onnxfix.overrides]]"),
        ("opset_version = 13", "did you mean 'opset'?"),
        ("disable = []", "did you mean 'ignore'?"),
        ('[tool.onnxfix."a/*"]\nopset = 13', "go under [[tool.onnxfix.overrides]]"),
        ('[tool.onnxfix.overides."a/*"]\nopset = 13', "did you mean 'overrides'?"),
        ('per-file-ignores = ["a"]', "must be a table of paths and their codes"),
        ('per-file-ignores = { a = "nan" }', "per-file-ignores 'a': unknown code 'nan'"),
        ('[tool.onnxfix.overrides."a/*"]\nopst = 13', "override 'a/*': unknown key 'opst'"),
        ('[tool.onnxfix.overrides.edge]\npaths = "a"', "its heading is its path"),
        ('overrides = ["a"]', "write each override under"),
        (f"{OVERRIDE}include = 'a'", "did you mean 'paths'?"),
        (f"{OVERRIDE}opset = 13", "override 1: 'paths' must say"),
        (f"{OVERRIDE}paths = 'a'{OVERRIDE}paths = 'b'\nopst = 1", "override 2: unknown key 'opst'"),
        (f"{OVERRIDE}paths = '!a'", "cannot be negated"),
        (f"{OVERRIDE}paths = '{{a,b}}/*'", "braces are not expanded"),
        ("opset = ", "it is not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_stops_all_work(text, complaint, cli, tmp_path):
    configure(text, "sub/pyproject.toml")
    paths = [write(unshaped(), Path(name)) for name in ("m.onnx", "sub/m.onnx")]
    before = snapshot(tmp_path)
    status, out, err = cli("fix", *paths)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("onnxfix: sub/pyproject.toml: ")
    assert complaint in err
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "heading", ["onnxfix", "tools.onnxfix", "tool.onnx-fix", "tool.OnnxFix", "tool.onxfix"]
)
def test_a_heading_that_is_nearly_right(heading, cli):
    configure("select = []", heading=f"[{heading}]\n")
    assert f"[{heading}]; did you mean [tool.onnxfix]?" in cli("check", "m.onnx").err


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--config gone.toml", "gone.toml: cannot read it"),
        ("--config pyproject.toml", "pyproject.toml: it has no table [tool.onnxfix]"),
        ("--config pyproject.toml --no-config", "exclude each other"),
        ("--select ,", "--select needs a value"),
    ],
)
def test_wrong_flags(flags, complaint, cli):
    configure("[project]", heading="")
    status, _, err = cli("check", "m.onnx", *flags.split())
    assert status == 2
    assert complaint in err


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("*_int8.onnx", "a_int8.onnx b/c/A_INT8.ONNX", "a_int8.onnx2 a.onnx"),
        ("edge/", "edge/m.onnx a/edge/b/m.onnx", "edges/m.onnx edge.onnx"),
        ("models/edge", "models/edge/a/m.onnx", "a/models/edge/m.onnx"),
        ("models\\edge\\**", "models/edge/m.onnx models/edge/a/m.onnx", "models/m.onnx"),
        ("models/*.onnx", "models/m.onnx", "models/a/m.onnx m.onnx"),
        ("a/**/v[12].onnx", "a/v1.onnx a/b/c/v2.onnx", "a/v3.onnx b/v1.onnx"),
        ("./m.onnx", "m.onnx", "a/m.onnx"),
        ("/m.onnx", "m.onnx", "a/m.onnx"),
        ("m[1].onnx", "m[1].onnx m1.onnx", "m2.onnx"),
        ("caf\u00e9/*", "cafe\u0301/m.onnx", "cafe/m.onnx"),
        ("**/a/" * 30 + "b", "a/" * 40 + "b", "a/" * 60 + "c"),
    ],
)
def test_patterns(pattern, matched, missed):
    paths = [*matched.split(), *missed.split()]
    assert [path for path in paths if Pattern(pattern).matches(path)] == matched.split()


@pytest.mark.parametrize(
    ("text", "flags", "simplifies"),
    [
        ("", "", True),
        ("simplify = false", "", False),
        ("simplify = false", "--simplify", True),
        ("simplify = true", "--hook", True),
        ("simplify = true", "--hook --no-simplify", False),
        ("", "--simplify --no-simplify --simplify", True),
        ("", "--simplify --no-simplify", False),
    ],
)
def test_simplify(text, flags, simplifies, cli):
    configure(text)
    cli("fix", write(sound(), Path("m.onnx")), *flags.split())
    assert len(onnx.load("m.onnx").graph.node) == (1 if simplifies else 2)


def test_fix_and_check_agree_on_a_plugin(cli):
    configure('targets = "tensorrt:8.2"\nopset = 13\ngrid_sample = "mmdeploy"')
    text = """(float[1, 1, 4, 4] x, float[1, 2, 2, 2] g) => (float[1, 1, 2, 2] y) {
        y = GridSample(x, g) }"""
    path = write(parse(text, opset=16), Path("m.onnx"))
    assert "  settings: pyproject.toml\n" in cli("fix", path).out
    assert [node.domain for node in onnx.load(path).graph.node] == ["mmdeploy"]
    assert cli("check", path).status == 0


def test_fix_leaves_out_ignored_findings(cli):
    configure('ignore = ["unknown-operator"]')
    status, out, _ = cli("fix", write(incurable(), Path("m.onnx")))
    assert (status, re.findall(r"\[(unknown-\w+)\]", out)) == (0, ["unknown-shape"])


def test_only_our_own_table_is_worth_a_parser(cli):
    script = "import sys, onnxfix.cli as c; c.main(['check', 'm.onnx']); print(*sys.modules)"
    write(sound(), Path("m.onnx"))
    configure('dependencies = [\n  "onnxfix"\n]\nx = [\n["onnxfix"]]', heading="[project]\n")
    assert "onnxfix._toml" not in python("-c", script).stdout.split()
    configure("")
    assert "onnxfix._toml" in python("-c", script).stdout.split()


def test_the_example_in_the_docs(codes):
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    configure(page.split("```toml\n")[1].split("```")[0], heading="")
    assert codes(model=sound()) == []
    assert codes(path="models/edge/m.onnx", model=sound()) == ["wrong-opset"]
    assert codes(path="tests/data/m.onnx") == []
