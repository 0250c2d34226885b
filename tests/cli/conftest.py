from typing import NamedTuple

import pytest

from onnxfix.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return Result(main([str(word) for word in words]), *capsys.readouterr())

    return run
