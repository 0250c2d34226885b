"""How each system splits a path. Windows' rules are plain C, so they are tried on any system."""

import ntpath
import os
import posixpath
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = r"""
#include <stdio.h>
#include "base/system.h"

int64_t sys_write_some(int file, const void *data, size_t size) { return -1; }

int main(int argc, char **argv) {
    Trap trap = {0};
    Arena arena = {&trap};
    for (int i = 1; i < argc; i++) {
        const char *folder = path_folder(&arena, argv[i]), *name = path_name(argv[i]);
        printf("%s|%s|%s|%d\n", folder, name, path_join(&arena, folder, name),
               path_is_inside(argv[i], argv[1]));
    }
}
"""
# Each list starts with a folder, and then has the paths inside it.
POSIX = (["/a", "/a/m", "/a/b/m"], ["/ab/m", "/m", "m", "a/m", "C:m", "a\\m"])
WINDOWS = (
    [r"C:\a", r"C:\a\m", r"C:\a\b\m"],
    [r"C:\ab\m", r"C:\m", "C:m", r"C:a\m", "m", r"\m", "a/m", r"\\host\share\m", r"\\?\C:\m"],
)

pytestmark = pytest.mark.skipif(
    not (ROOT / "csrc").is_dir() or not shutil.which("cc"), reason="needs the sources"
)


@pytest.mark.parametrize(
    ("rules", "flags", "paths"), [(posixpath, [], POSIX), (ntpath, ["-D_WIN32"], WINDOWS)]
)
def test_paths_split_as_in_python(tmp_path, rules, flags, paths):
    inner, outer = paths
    (tmp_path / "main.c").write_text(PROGRAM)
    sources = [ROOT / f"csrc/base/{name}.c" for name in ("system", "arena", "trap")]
    options = {"cwd": tmp_path, "text": True, "env": {**os.environ, "LD_PRELOAD": ""}}
    includes = [f"-I{ROOT}/csrc", f"-I{ROOT}/include"]
    subprocess.check_call(["cc", *flags, *includes, "main.c", *sources], **options)
    printed = subprocess.check_output(["./a.out", *inner, *outer], **options)
    expected = []
    for path in inner + outer:
        folder, name = rules.split(path)
        joined = rules.join(folder or ".", name)
        expected.append(f"{folder or '.'}|{name}|{joined}|{int(path in inner[1:])}")
    assert printed.splitlines() == expected
