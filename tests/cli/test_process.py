"""What only a real process shows: imports, signals, pipes and terminals."""

import pty
import signal
import subprocess
import sys

import pytest

from files import child_environment, close_terminal, dense, linux_only, python, write
from graphs import parse

LIGHT = """
import os, sys
before = set(sys.modules)
from onnxfix.cli import main
assert main(sys.argv[1:]) == 0
print(*(name for name in set(sys.modules) - before if not name.startswith("onnxfix")))
"""
EAGER_PROGRESS = """
import sys
from onnxfix.cli import _progress, main
_progress._QUIET_SECONDS = 0
sys.exit(main())
"""


def start(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([sys.executable, *map(str, words)], env=child_environment(), **options)


@pytest.fixture
def path(tmp_path):
    return write(dense(), tmp_path / "m.onnx")


@pytest.fixture
def talkative(tmp_path):
    """Its findings overfill a pipe, and it is long enough to report progress."""
    nodes = " ".join(f"v{i} = Magic(x)" for i in range(20000))
    return write(parse(f"(float x) => (float v0) {{ {nodes} }}"), tmp_path / "long.onnx")


@pytest.mark.parametrize("command", ["check", "fix", "info"])
def test_commands_import_next_to_nothing(command, path):
    result = python("-S", "-c", LIGHT, command, path)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.splitlines()[-1].split()) <= {"__future__", "time"}


def test_the_api_leaves_the_heavy_packages_alone(path):
    script = f"""
import sys, onnxfix
model = onnxfix.load({str(path)!r})
model.check(), model.fix(), model.save({str(path)!r}), model.to_bytes(), model.inputs
print(sorted({{"torch", "onnx", "numpy", "onnxruntime"}} & set(sys.modules)))
"""
    assert python("-c", script).stdout == "[]\n"


def test_python_m_returns_the_status(path):
    assert python("-m", "onnxfix", "check", path).returncode == 0
    assert python("-m", "onnxfix", "check", path.parent).returncode == 2


def test_a_terminal_that_lacks_a_script(tmp_path):
    path = write(dense(), tmp_path / "猫.onnx")
    result = python("-m", "onnxfix", "check", path, env=child_environment(PYTHONIOENCODING="ascii"))
    assert result.stdout.endswith("\\u732b.onnx: ok\n")


def test_a_closed_pipe(talkative):
    with start("-m", "onnxfix", "check", talkative) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@linux_only
def test_output_to_a_full_disk(path):
    with (
        open("/dev/full", "wb") as full,
        start("-m", "onnxfix", "info", path, stdout=full) as process,
    ):
        assert (
            process.stderr.read() == b"onnxfix: cannot write the output: No space left on device\n"
        )
        assert process.wait() == 2


def test_ctrl_c(talkative):
    # A background job inherits an ignored SIGINT.
    script = """
import signal, sys
from onnxfix.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main())
"""
    with start("-c", script, "check", talkative) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"onnxfix: interrupted\n", 130)


def test_progress_shows_on_a_terminal_alone(talkative, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert python("-c", EAGER_PROGRESS, "check", talkative).stderr == ""
    screen, terminal = pty.openpty()
    with start("-c", EAGER_PROGRESS, "check", talkative, stderr=terminal) as process:
        assert b"\x1b" not in process.communicate()[0]
    shown = close_terminal(screen, terminal)
    assert b"..." in shown
    assert shown.endswith(b"\r\x1b[Kend")
