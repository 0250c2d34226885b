"""Builds the C core. docs/development.md lists the environment variables that steer it."""

from __future__ import annotations

import os
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path().glob(pattern))


def is_on(switch: str) -> bool:
    return os.environ.get(switch, "0") not in ("", "0")


# Folded constants must not depend on whether the processor fuses a multiply with an add.
COMPILE = ["-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-ffp-contract=off"]
# Debian's archive links into a shared object only with its symbols hidden.
LINK = ["-Wl,--exclude-libs,ALL"] if sys.platform == "linux" else []
# dlopen has a library of its own before glibc 2.34.
LIBRARIES = ["m", "dl"] if sys.platform == "linux" else ["m"]
if is_on("ONNXFIX_WERROR"):
    COMPILE += ["-Werror"]
if is_on("ONNXFIX_SANITIZE"):
    SANITIZE = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    # Python's own -fwrapv would hide signed overflow.
    COMPILE += [*SANITIZE, "-O1", "-g", "-fno-omit-frame-pointer", "-fno-wrapv", "-UNDEBUG"]
    LINK += SANITIZE


class BuildCore(build_ext):
    """Compiles what has changed, in parallel, and links it with protobuf-c."""

    def build_extension(self, ext: Extension) -> None:
        protobuf_c = runpy.run_path("tools/protobuf_c.py")["find"]()
        flags = [*COMPILE, "-Icsrc", "-Iinclude", f"-I{protobuf_c.include}"]
        stamp = Path(self.build_temp, "command")
        command = " ".join([*self.compiler.compiler_so, *flags])
        if self.force or not stamp.exists() or stamp.read_text() != command:
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.write_text(command)
        headers_changed = max(map(os.path.getmtime, [stamp, *ext.depends]))

        def compile_one(source: str) -> str:
            [target] = self.compiler.object_filenames([source], output_dir=self.build_temp)
            changed = max(headers_changed, os.path.getmtime(source))
            if not os.path.exists(target) or os.path.getmtime(target) <= changed:
                self.compiler.compile([source], self.build_temp, extra_postargs=flags)
            return target

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(compile_one, ext.sources))
        output = Path(self.get_ext_fullpath(ext.name))
        output.unlink(missing_ok=True)
        self.compiler.link_shared_object(
            [*objects, str(protobuf_c.library)],
            str(output),
            libraries=LIBRARIES,
            extra_postargs=LINK,
        )
        output.with_name("NOTICE-protobuf-c.txt").write_text(protobuf_c.notice(), encoding="utf-8")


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
