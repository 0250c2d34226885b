"""Runs the trials of interception.py, which disturb a save at each of its system calls."""

import os
import platform
import subprocess
import tempfile
from pathlib import Path

import pytest

from files import child_environment, python
from kills import write_sources

HERE = Path(__file__).parent
pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="wraps glibc's functions")

# Each with the fewest cases that show that the calls were intercepted.
TRIALS = {
    "killed": 1000,
    "power_cut": 30,
    "failing": 300,
    "disk_fills": 50,
    "no_room_for_a_second_copy": 1,
    "short_and_interrupted_calls": 20,
    "ctrl_c": 50,
    "command_is_terminated": 3,
    "source_changes": 50,
    "two_writers": 150,
    "two_identical_fixes": 50,
    "a_fix_and_a_newer_checkpoint": 50,
    "folder_stays_locked": 10,
}


@pytest.fixture
def folder(tmp_path):
    """In memory if possible: a disk flushes on thousands of renames."""
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else tmp_path
    ) as path:
        write_sources(Path(path, "sources"), 1 << 14)  # Enough for a copy inside the kernel.
        yield path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("intercept") / "intercept.so"
    source = HERE.parent / "c" / "intercept.c"
    command = ["cc", "-shared", "-fPIC", "-o", path, source, "-ldl"]
    subprocess.run(command, check=True, env=child_environment(LD_PRELOAD=""))
    return path


@pytest.mark.parametrize("trial", TRIALS)
def test_nothing_is_lost(trial, library, folder):
    environment = child_environment(LD_PRELOAD=f"{os.environ.get('LD_PRELOAD', '')} {library}")
    result = python(HERE / "interception.py", trial, cwd=folder, env=environment)
    assert result.returncode == 0, result.stdout[-300:] + result.stderr
    print(trial, cases := int(result.stdout.split()[-1]))
    assert cases >= TRIALS[trial]
