"""Several files at once: in threads, and yet as if one by one."""

import signal
import threading
from pathlib import Path

import pytest

import onnxfix
from cli_models import incurable, sound, unshaped
from files import names, python, write
from graphs import parse
from onnxfix.cli import _threads


@pytest.fixture(autouse=True)
def four_processors(monkeypatch):
    monkeypatch.setattr(_threads, "_processors", lambda: 4)


def write_mixed():
    models = [sound(), unshaped(), incurable()] * 4
    paths = [write(model, Path(f"{number}.onnx")) for number, model in enumerate(models)]
    paths[4].write_bytes(b"")
    return [*paths, "gone.onnx"]


@pytest.mark.parametrize("command", ["check", "fix", "fix --hook"])
def test_the_report_is_that_of_one_by_one(command, cli):
    singly = [cli(*command.split(), path) for path in write_mixed()]
    expected = 2, "".join(each.out for each in singly), "".join(each.err for each in singly)
    assert cli(*command.split(), *write_mixed()) == expected


def test_files_are_worked_on_at_once_and_told_in_order(cli):
    second_is_done = threading.Event()
    told = []

    def work(path, progress):
        if path == "first":
            assert second_is_done.wait(60)
        second_is_done.set()
        return lambda: told.append(path) or len(path)

    assert _threads.run_in_threads(["first", "second"], work) == [5, 6]
    assert told == ["first", "second"]


def test_a_file_that_is_named_twice(cli, tmp_path):
    write(unshaped(), Path("m.onnx"))
    Path("here").symlink_to(tmp_path)
    status, out, err = cli("fix", *["m.onnx", "./m.onnx", "here/m.onnx"] * 4)
    assert (status, err, out.count(": fixed"), out.count(": unchanged")) == (0, "", 1, 11)
    assert out.startswith("m.onnx: fixed")


def test_a_system_that_grants_no_thread(cli, monkeypatch):
    expected = cli("check", *write_mixed())

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert cli("check", *write_mixed()) == expected


def test_a_bug_in_a_thread_is_not_swallowed():
    with pytest.raises(ZeroDivisionError):
        _threads.run_in_threads(["a", "b"], lambda path, progress: 1 / 0)


# The signal comes while the core works on the first file, once the second has been written.
INTERRUPTED = """
import os, signal, sys, time
from onnxfix.cli import _threads, main

signal.signal(signal.SIGINT, signal.default_int_handler)
_threads._processors = lambda: 2
show, size = _threads._Stop.show, os.path.getsize("short.onnx")

def interrupt(stop, stage, done=0, total=0):
    if done > 10000 and not stop.is_requested:
        while os.path.getsize("short.onnx") == size:
            time.sleep(0.01)
        os.kill(os.getpid(), int(sys.argv[1]))
        while not stop.is_requested:
            time.sleep(0.01)
    show(stop, stage, done, total)

_threads._Stop.show = interrupt
sys.exit(main(["fix", "long.onnx", "short.onnx"]))
"""


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_stops_the_threads(number, status, cli, tmp_path):
    nodes = " ".join(f"v{i + 1} = Identity(v{i})" for i in range(20000))
    long = write(parse(f"(float v0) => (float v20000) {{ {nodes} }}"), Path("long.onnx"))
    before = long.read_bytes()
    write(unshaped(), Path("short.onnx"))
    result = python("-c", INTERRUPTED, int(number), timeout=300)
    assert result.returncode == status
    assert result.stdout.startswith("short.onnx: fixed\n")
    assert long.read_bytes() == before
    assert onnxfix.load("short.onnx").check() == []
    assert names(tmp_path) == ["long.onnx", "short.onnx"]
