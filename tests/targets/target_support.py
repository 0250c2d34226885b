"""Small targets that object to one thing, and the assertions that every cure shares."""

import atexit
import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import onnxfix
from graphs import fix, fix_and_compare

_FOLDER = Path(tempfile.mkdtemp(prefix="onnxfix-targets-"))
atexit.register(shutil.rmtree, _FOLDER, ignore_errors=True)


def _lines(table):
    return [f"{key} = {json.dumps(value)}" for key, value in table.items()]


def target_file(*limits, **keys):
    """The path of a target file with these keys. Each limit is a dict, as `limit` makes."""
    lines = _lines({"name": "mine", **keys})
    text = "\n".join(lines + [line for each in limits for line in ("[[limits]]", *_lines(each))])
    path = _FOLDER / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.toml"
    path.write_text(text, encoding="utf-8")
    return path


def limit(operators, when=None, effect="refused"):
    return {"operators": operators.split(), "effect": effect, **({"when": when} if when else {})}


def without(operators, *limits):
    """A target that has every standard operator but these, which are separated by spaces."""
    return target_file(*limits, unsupported=operators.split())


def only(operators, *limits):
    """A target that has these operators and Constant."""
    return target_file(*limits, operators=["Constant", *operators.split()])


def refusing(operators, when):
    return target_file(limit(operators, when))


def _of_target(findings):
    return [f for f in findings if f.code.startswith("target-") and f.code != "target-version"]


def obstacles(model, target):
    with onnxfix.load(model) as loaded:
        return _of_target(loaded.check(target))


def verdicts(model, target):
    """Such as ["refuses Slice", "wrong-result Resize", "cpu-fallback Erf", "opset"]."""
    found = obstacles(model, target)
    return [f"{f.code.removeprefix('target-')} {f.op or ''}".strip() for f in found]


def cured(model, target, change, **options):
    """Assert that `check` promises a cure, `change` fires, the outputs stay and `check` is clean.

    The options are those of `fix_and_compare`.
    """
    before = obstacles(model, target)
    assert before
    assert [f for f in before if not f.fixable] == []
    fixed = fix_and_compare(model, target=target, **options)
    assert fixed.fired[change], fixed.fired
    assert obstacles(fixed.model, target) == []
    return fixed


def declined(model, target, op, **options):
    """Assert that `op` stays in the way, and that `check` said that it would."""
    assert [f for f in obstacles(model, target) if f.op == op and not f.fixable]
    fixed = fix(model, target=target, **options)
    assert op in [f.op for f in _of_target(fixed.report.findings)]
    return fixed
