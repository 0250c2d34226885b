"""Find protobuf-c for the build, or fetch the system's package of it without installing that.

As a program, it prints the compiler's flags (--cflags) or the linker's (--libs).
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

DOWNLOADED = Path(__file__).resolve().parent.parent / "build" / "protobuf-c"
_HEADER = "protobuf-c/protobuf-c.h"
_PREFIXES = ("/usr/local", "/usr", "/opt/homebrew")
# The archive comes first, so that a wheel needs nothing at run time.
_LIBRARIES = ("libprotobuf-c.a", "libprotobuf-c.so", "libprotobuf-c.dylib", "protobuf-c.lib")
# A static library for the C runtime that Python uses.
_TRIPLET = f"{'arm64' if sysconfig.get_platform() == 'win-arm64' else 'x64'}-windows-static-md"
_PACKAGE = "libprotobuf-c-dev"
_INSTALL_COMMANDS = {
    "apt-get": f"sudo apt-get install {_PACKAGE}",
    "dnf": "sudo dnf install protobuf-c-devel",
    "yum": "sudo yum install protobuf-c-devel",
    "zypper": "sudo zypper install libprotobuf-c-devel",
    "pacman": "sudo pacman -S protobuf-c",
    "apk": "apk add protobuf-c-dev",
    "brew": "brew install protobuf-c",
    "vcpkg": f"vcpkg install protobuf-c:{_TRIPLET}",
}


class ProtobufC(NamedTuple):
    include: Path
    library: Path

    @property
    def header(self) -> Path:
        return self.include / _HEADER

    def notice(self) -> str:
        """Its BSD notice, from the top of the header, since slim systems drop /usr/share/doc."""
        comment = self.header.read_text(encoding="utf-8").partition("*/")[0]
        if "Redistribution" not in comment:
            raise SystemExit(f"onnxfix: found no licence at the top of {self.header}")
        text = re.sub(r"(?m)^(/\*| \*) ?", "", comment).strip()
        return f"onnxfix's core is linked with protobuf-c, which has this notice:\n\n{text}\n"


def _look_in(prefix: Path) -> ProtobufC | None:
    folders = [f"lib/{sysconfig.get_config_var('MULTIARCH') or ''}", "lib64", "lib"]
    libraries = (prefix / folder / name for name in _LIBRARIES for folder in folders)
    library = next((path for path in libraries if path.is_file()), None)
    if library and (prefix / "include" / _HEADER).is_file():
        return ProtobufC(prefix / "include", library)
    return None


def _usual_prefixes() -> list[Path]:
    if sys.platform != "win32":
        return [*map(Path, _PREFIXES), DOWNLOADED]
    program = shutil.which("vcpkg")
    roots = [os.environ.get("VCPKG_ROOT"), program and os.path.dirname(program)]
    return [Path(root, "installed", _TRIPLET) for root in roots if root]


def _download() -> None:
    """With lists and a cache of its own, apt needs no root and leaves the system alone."""
    DOWNLOADED.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DOWNLOADED.parent) as folder:
        work = Path(folder)
        for name in ("lists/partial", "cache/archives/partial"):
            (work / name).mkdir(parents=True)
        private = ["-o", f"Dir::State::lists={work}/lists", "-o", f"Dir::Cache={work}/cache"]

        def run(*command: str, check: bool = True) -> None:
            subprocess.run(command, cwd=work, stdout=sys.stderr, check=check, timeout=600)

        # A broken third-party source fails the update, but not the download.
        run("apt-get", "-qq", *private, "update", check=False)
        run("apt-get", "-qq", *private, "download", _PACKAGE)
        for archive in work.glob("*.deb"):
            run("dpkg", "-x", archive.name, "unpacked")
        shutil.rmtree(DOWNLOADED, ignore_errors=True)
        (work / "unpacked" / "usr").rename(DOWNLOADED)


def _missing(reason: str) -> SystemExit:
    known = (command for tool, command in _INSTALL_COMMANDS.items() if shutil.which(tool))
    advice = next(known, "install it, and set ONNXFIX_PROTOBUF_C to its prefix")
    return SystemExit(f"onnxfix needs protobuf-c to build, {reason}. To get it: {advice}")


def find() -> ProtobufC:
    chosen = os.environ.get("ONNXFIX_PROTOBUF_C")
    for prefix in [Path(chosen)] if chosen else _usual_prefixes():
        if found := _look_in(prefix.resolve()):
            return found
    if chosen:
        raise _missing(f"and ONNXFIX_PROTOBUF_C={chosen} lacks include/{_HEADER} or the library")
    if os.environ.get("ONNXFIX_NO_DOWNLOAD", "0") not in ("", "0"):
        raise _missing("and ONNXFIX_NO_DOWNLOAD forbids fetching it")
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise _missing("and it is not installed")
    print(
        f"onnxfix: protobuf-c is not installed; unpacking {_PACKAGE} from apt into {DOWNLOADED}"
        " (ONNXFIX_NO_DOWNLOAD=1 forbids this)",
        file=sys.stderr,
    )
    try:
        _download()
    except (OSError, subprocess.SubprocessError) as error:
        raise _missing(f"and fetching it failed: {error}") from error
    if found := _look_in(DOWNLOADED):
        return found
    raise _missing("and the package from apt does not suit this Python")


if __name__ == "__main__":
    _found = find()
    print({"--cflags": f"-I{_found.include}", "--libs": _found.library}[sys.argv[1]])
