"""Each format says the same, and a model's names stay text in all of them."""

import json
import pty
import random
import re
import subprocess
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

import onnxfix
from files import child_environment, close_terminal, dense, python, write
from graphs import parse
from onnxfix.cli import _sarif

HOSTILE = "a\n::error::x\r##[group]y %0A,:{0}[z](http://e)\x1b[2J\u202e猫"


def write_faulty(path="m.onnx", name="act", count=1):
    """It has a warning for each node."""
    nodes = " ".join(f"y{i} = HardSwish(x)" for i in range(count))
    outputs = ", ".join(f"float[2] y{i}" for i in range(count))
    model = parse(f"(float[2] x) => ({outputs}) {{ {nodes} }}", opset=13)
    for node in model.graph.node:
        node.name = name
    return write(model, Path(path))


def unescape(text, codes):
    for code in codes:
        text = text.replace(f"%{ord(code):02X}", code)
    return text


def commands_in(log):
    """What a runner would obey, in its present syntax or its old one."""
    found = []
    for line in re.split(r"[\r\n]", log):
        if match := re.match(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = [pair.split("=", 1) for pair in (match[2] or "").split(",") if pair]
            properties = {key: unescape(value, "\r\n:,%") for key, value in pairs}
            found.append((match[1], properties, unescape(match[3], "\r\n%")))
        elif "##[" in line.replace("\ufe0f", "") or "##vso[" in line:
            found.append((line, {}, ""))
    return found


def sarif(cli, *words):
    [run] = json.loads(cli("check", "--format=sarif", *words).out)["runs"]
    return run


def place_of(result):
    return result["locations"][0]["physicalLocation"]["artifactLocation"]


def test_annotations(cli):
    status, out, _ = cli("check", "--format=github", write_faulty(), write(dense(), Path("ok")))
    assert status == 1
    assert out == (
        "::warning file=m.onnx,line=1,title=onnxfix (unknown-operator)::m.onnx: node 'act'"
        " (HardSwish): it is not in opset 13; it first appears in opset 14\n"
    )


def test_an_annotation_for_a_file_that_cannot_be_read(cli):
    status, out, err = cli("check", "--format=github", "gone.onnx", write_faulty())
    assert [(c, p["file"]) for c, p, _ in commands_in(out)] == [
        ("error", "gone.onnx"),
        ("warning", "m.onnx"),
    ]
    assert (status, err) == (2, f"onnxfix: {commands_in(out)[0][2]}\n")


@pytest.mark.parametrize("path", ["a,b=c::d %2C.onnx", "two\nlines\r.onnx", "モデル\u3000ب.onnx"])
def test_the_runner_gets_the_path_and_the_name_back(path, cli):
    name = "100%0A\r\n::set-output name=x::y"
    out = cli("check", "--format=github", write_faulty(path, name)).out
    [(_, properties, data)] = commands_in(out)
    assert properties == {"file": path, "line": "1", "title": "onnxfix (unknown-operator)"}
    assert name in data


def test_no_name_or_path_starts_a_command(cli):
    rng = random.Random(0)
    pieces = ["::", "::error::", "##[", "#\ufe0f#[", "##vso[", "#", " ", "\n", "\u3000", "\\", "]"]
    for _ in range(12):
        name = "".join(rng.choices(pieces, k=4)) + HOSTILE
        path = write_faulty(name.replace("/", ""), name)
        for words in ("check", "check --format=json", "check --format=sarif", "fix --dry-run"):
            _, out, err = cli(*words.split(), path, f"{path}.gone")
            assert commands_in(out + err) == []
            assert all(line.isprintable() for line in (out + err).split("\n"))
        assert len(commands_in(cli("check", "--format=github", path).out)) == 1
        assert json.loads(cli("check", "--format=json", path).out)[0]["node"] == name


def test_text_shows_what_a_name_holds(cli):
    path = write_faulty(name="a\u202e\x9bXb")
    path.write_bytes(path.read_bytes().replace(b"Xb", b"\xffb"))
    assert r"node 'a\u202e\x9b\xffb'" in cli("check", path).out


def test_sarif(cli):
    log = json.loads(cli("check", "--format=sarif", write_faulty("a b/猫#1.onnx")).out)
    assert log["version"] == "2.1.0"
    [run] = log["runs"]
    [result] = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert rule["id"] == result["ruleId"] == "unknown-operator"
    assert result["level"] == "warning"
    assert result["message"]["text"].startswith("node 'act' (HardSwish): it is not in opset 13")
    [location] = result["locations"]
    assert place_of(result)["uri"] == "a%20b/%E7%8C%AB%231.onnx"
    assert location["physicalLocation"]["region"]["startLine"] == 1
    assert location["logicalLocations"][0]["name"] == "act"


def test_every_rule_is_described_within_githubs_limits(cli):
    run = sarif(cli, write(dense(), Path("ok.onnx")))
    assert run["results"] == []
    rules = run["tool"]["driver"]["rules"]
    assert {rule["id"] for rule in rules} == {*onnxfix._core.finding_codes(), "unreadable-file"}
    for rule in rules:
        assert 0 < len(rule["fullDescription"]["text"]) <= 1024
        assert "](" not in rule["help"]["markdown"]


def test_sarif_makes_no_link_or_placeholder_of_a_name(cli):
    [result] = sarif(cli, write_faulty(name=HOSTILE))["results"]
    assert "{{0}}[z] (http://e)" in result["message"]["text"]


def test_sarif_keeps_a_file_that_cannot_be_read(cli):
    run = sarif(cli, b"c:\xff.onnx".decode(errors="surrogateescape"))
    [result], [invocation] = run["results"], run["invocations"]
    assert (result["ruleId"], result["level"]) == ("unreadable-file", "error")
    assert place_of(result)["uri"] == "c%3A%FF.onnx"
    assert invocation["toolExecutionNotifications"][0]["message"] == result["message"]
    assert "could not be checked" in cli("explain", result["ruleId"]).out


def test_fingerprints_are_distinct_and_outlive_other_changes(cli):
    def fingerprints(**options):
        run = sarif(cli, "--select=unknown-operator", write_faulty(**options))
        return [one["partialFingerprints"]["primaryLocationLineHash"] for one in run["results"]]

    three = fingerprints(count=3)
    assert len(set(three)) == 3
    assert fingerprints(count=2) == three[:2]
    assert fingerprints(name="other")[0] not in three


def test_past_githubs_limit_the_gravest_results_stay(cli, monkeypatch):
    monkeypatch.setattr(_sarif, "_MOST_RESULTS", 2)
    run = sarif(cli, write_faulty(name="", count=3), "gone.onnx")
    assert [result["level"] for result in run["results"]] == ["error", "warning"]
    assert "2 results" in run["invocations"][0]["toolExecutionNotifications"][-1]["message"]["text"]


def test_paths_start_at_the_top_of_the_repository(cli, tmp_path, monkeypatch):
    inside, outside = write_faulty(tmp_path / "repo/a/m.onnx"), write_faulty(tmp_path / "m.onnx")
    (tmp_path / "repo/.git").mkdir()
    monkeypatch.chdir(inside.parent)
    paths = ["m.onnx", "./../a/m.onnx", inside, outside]
    uris = [place_of(result)["uri"] for result in sarif(cli, *paths)["results"]]
    assert [unquote_to_bytes(uri).decode() for uri in uris] == [
        *["a/m.onnx"] * 3,
        f"file://{outside}",
    ]
    files = [p["file"] for _, p, _ in commands_in(cli("check", "--format=github", *paths).out)]
    assert files == [*["a/m.onnx"] * 3, str(outside)]


def on_a_terminal(*words, **variables):
    screen, terminal = pty.openpty()
    environment = child_environment(**{"TERM": "xterm", "NO_COLOR": "", **variables})
    streams = {"capture_output": False, "stdout": terminal, "stderr": subprocess.DEVNULL}
    python("-m", "onnxfix", *words, env=environment, **streams)
    shown = close_terminal(screen, terminal)
    return shown.decode().removesuffix("end").replace("\r\n", "\n")


def test_colour_is_for_terminals_alone(tmp_path):
    words = "check", write_faulty(tmp_path / "m.onnx", HOSTILE), write(dense(), tmp_path / "ok")
    plain = python("-m", "onnxfix", *words, env=child_environment(TERM="xterm")).stdout
    assert "\x1b" not in plain
    coloured = on_a_terminal(*words)
    assert "\x1b[1;33mwarning[unknown-operator]\x1b[0m: " in coloured
    assert coloured.endswith("ok: \x1b[32mok\x1b[0m\n")
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain
    assert on_a_terminal(*words, NO_COLOR="1") == plain
    assert on_a_terminal(*words, TERM="dumb") == plain
    assert "\x1b" not in on_a_terminal(*words, "--format=json")
