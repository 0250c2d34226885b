"""Builds the C core. docs/development.md lists the environment variables that steer it."""

from __future__ import annotations

import hashlib
import os
import runpy
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path().glob(pattern))


def is_on(switch: str) -> bool:
    return os.environ.get(switch, "0") not in ("", "0")


def digest(texts: Iterable[str] = (), paths: Iterable[str | Path] = ()) -> str:
    parts = [*map(os.fsencode, texts), *(Path(path).read_bytes() for path in paths)]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[
        :20
    ]


def gnu_flags() -> tuple[list[str], list[str]]:
    """Return the flags of gcc or clang, for compiling and for linking."""
    compiling = ["-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden"]
    # Folded constants must not depend on whether the processor fuses a multiply with an add.
    compiling += ["-ffp-contract=off"]
    linking = ["-lm"]
    if sys.platform == "linux":
        # Debian's archive links into a shared object only with its symbols hidden, and dlopen has
        # a library of its own before glibc 2.34.
        linking += ["-Wl,--exclude-libs,ALL", "-ldl"]
    if is_on("ONNXFIX_WERROR"):
        compiling += ["-Werror"]
    if is_on("ONNXFIX_SANITIZE"):
        sanitize = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        # Python's own -fwrapv would hide signed overflow.
        compiling += [*sanitize, "-O1", "-g", "-fno-omit-frame-pointer", "-fno-wrapv", "-UNDEBUG"]
        linking += sanitize
    return compiling, linking


def msvc_flags() -> tuple[list[str], list[str]]:
    # Since Visual Studio 2022, /fp:precise fuses no multiply with an add.
    compiling = ["/std:c11", "/utf-8", "/fp:precise", "/D_CRT_SECURE_NO_WARNINGS"]
    # In Windows SDK 10.0.26100, NAN is otherwise no constant, and cannot stand in a table.
    return [*compiling, "/D_UCRT_NOISY_NAN"], []


class BuildCore(build_ext):
    """Compiles what has changed, in parallel, and links it with protobuf-c."""

    def build_extension(self, ext: Extension) -> None:
        protobuf_c = runpy.run_path("tools/protobuf_c.py")["find"]()
        is_msvc = self.compiler.compiler_type == "msvc"
        if is_msvc and not self.compiler.initialized:
            self.compiler.initialize()  # Otherwise each thread would.
        compiling, linking = msvc_flags() if is_msvc else gnu_flags()
        compiler = [self.compiler.cc] if is_msvc else self.compiler.compiler_so
        # Objects are named by what they are made of, so that builds in other folders can use them.
        cache = Path(
            os.environ.get("ONNXFIX_OBJECT_CACHE") or Path(self.build_temp, "cache"),
            digest([*compiler, *compiling, sysconfig.get_path("include")]),
        )
        headers = digest(ext.depends, [*ext.depends, protobuf_c.header])
        # Its own folder may hold the headers of another C library than the compiler's.
        borrowed = Path(self.build_temp, "include", "protobuf-c")
        borrowed.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(protobuf_c.header, borrowed / protobuf_c.header.name)
        includes = ["csrc", "include", str(borrowed.parent)]

        def compile_one(source: str) -> str:
            [target] = self.compiler.object_filenames([source], output_dir=self.build_temp)
            kept = cache / source / digest([headers], [source])
            Path(target).parent.mkdir(parents=True, exist_ok=True)
            if kept.exists() and not self.force:
                shutil.copyfile(kept, target)
            else:
                self.compiler.compile(
                    [source], self.build_temp, include_dirs=includes, extra_postargs=compiling
                )
                keep(target, kept)
            return target

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_one, ext.sources))
        output = Path(self.get_ext_fullpath(ext.name))
        output.unlink(missing_ok=True)
        self.compiler.link_shared_object(
            [*objects, str(protobuf_c.library)],
            str(output),
            libraries=self.get_libraries(ext),
            extra_postargs=linking,
            build_temp=self.build_temp,
        )
        output.with_name("NOTICE-protobuf-c.txt").write_text(protobuf_c.notice(), encoding="utf-8")


def keep(built: str, kept: Path) -> None:
    """Put an object in the cache, whole or not at all, in place of the one for the older source."""
    kept.parent.mkdir(parents=True, exist_ok=True)
    for outdated in kept.parent.glob("[0-9a-f]*"):
        outdated.unlink(missing_ok=True)
    with tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as partial:
        partial.write(Path(built).read_bytes())
    os.replace(partial.name, kept)


setup(
    ext_modules=[
        Extension(
            "onnxfix._core",
            files("csrc/*/*.c"),
            depends=files("csrc/*/*.h", "csrc/*/*.def", "include/*.h"),
            py_limited_api=True,
        )
    ],
    cmdclass={"build_ext": BuildCore},
    options={"bdist_wheel": {"py_limited_api": "cp39"}},
)
