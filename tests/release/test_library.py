"""The C library of `make lib`, as a program that has only its header sees it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import onnxfix
from plain_models import TRANSPOSED, model

ROOT = Path(__file__).parents[2]
INCLUDE, LIB = ROOT / "build/c/include", ROOT / "build/c/lib"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}"]
LINKS = {
    "static": [LIB / "libonnxfix.a", "-lm"],
    "shared": [f"-L{LIB}", "-lonnxfix", f"-Wl,-rpath,{LIB}"],
}

pytestmark = [
    pytest.mark.skipif(not LIB.is_dir(), reason="needs `make lib`"),
    pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="not built with ASan"),
]


def run(*words, status=0):
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module", params=LINKS)
def example(request, tmp_path_factory):
    program = tmp_path_factory.mktemp("example") / "fix"
    # Without an archive of protobuf-c, ours does not hold it.
    needs_protobuf_c = "U protobuf_c_" in run("nm", "-u", LIB / "libonnxfix.a")
    links = LINKS[request.param] + ["-lprotobuf-c"] * needs_protobuf_c
    run("cc", "-std=c99", *STRICT, ROOT / "examples/fix.c", *links, "-o", program)
    return program


def test_the_example_fixes_a_model_as_python_does(example, tmp_path):
    source, output = tmp_path / "m.onnx", tmp_path / "out.onnx"
    source.write_bytes(model())
    printed = run(example, source, output, "opset=11")
    expected = onnxfix.load(source)
    changes = expected.fix(opset=11).changes
    assert printed.splitlines() == [f"{change.name}: {change.count}" for change in changes]
    assert output.read_bytes() == expected.to_bytes()
    assert TRANSPOSED in output.read_bytes()


def test_the_example_reports_findings_and_failures(example, tmp_path):
    source, output = tmp_path / "m.onnx", tmp_path / "out.onnx"
    assert "usage" in run(example, status=2)
    assert "No such file" in run(example, source, output, status=2)
    source.write_bytes(model(last="Magic"))
    assert "colour" in run(example, source, output, "colour=red", status=2)
    assert not output.exists()
    assert "[unknown-operator]" in run(example, source, output, status=1)


@pytest.mark.parametrize(("name", "table"), [("libonnxfix.a", "-g"), ("libonnxfix.so", "-D")])
def test_only_the_headers_functions_are_exported(name, table):
    declared = re.findall(r"(?m)^ONNXFIX_API .*?(\w+)\(", (INCLUDE / "onnxfix.h").read_text())
    exported = re.findall(r"(?m)^\w+ \w (\S+)$", run("nm", table, "--defined-only", LIB / name))
    assert "onnxfix_load" in declared
    assert sorted(exported) == sorted(declared)


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_header_serves_cpp(tmp_path):
    source, program = tmp_path / "main.cpp", tmp_path / "main"
    source.write_text('#include "onnxfix.h"\nint main() { onnxfix_free(onnxfix_new()); }\n')
    run("c++", "-std=c++11", *STRICT, source, *LINKS["shared"], "-o", program)
    run(program)
