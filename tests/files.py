"""Model files, the wire format and child processes, for the tests of I/O, the API and the CLI."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnxfix
from graphs import parse

PACKAGE_FOLDER = str(Path(onnxfix.__file__).parents[1])
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 8192\n" % (
    b"0" * 64
)
not_under_asan = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""), reason="ASan changes the use of memory"
)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def dense():
    """`fix` folds the Transpose of `a`, removes the Identity, and leaves `b` as it is."""
    return parse(
        """(float[n, 32] x) => (float[n, 32] y) {
            t = Transpose(a)
            p = MatMul(x, t)
            q = Identity(p)
            r = Relu(q)
            y = MatMul(r, b)
        }""",
        a=(32, 32),
        b=(32, 32),
    )


def write(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def write_external(model, path, location="weights.bin", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    copy = onnx.load_from_string(model.SerializeToString())
    onnx.save(copy, path, save_as_external_data=True, location=location, **options)
    return path


def hugging_face_cache(source, cache, shared):
    """Each file is a link into the repository's blobs; those in `shared` link on to the cache's."""
    folder = cache / "models--a--b" / "snapshots" / "0123" / "onnx"
    blobs = cache / "models--a--b" / "blobs"
    for each in (folder, blobs, cache / "blobs"):
        each.mkdir(parents=True)
    (cache / "blobs" / ".huggingface-shared-blobs").write_text("1\n")
    for i, file in enumerate(source.parent.iterdir()):
        (folder / file.name).symlink_to(f"../../../blobs/etag{i}")
        if file.name in shared:
            (cache / "blobs" / f"0{i}").mkdir()
            (blobs / f"etag{i}").symlink_to(f"../../blobs/0{i}/hash")
        (blobs / f"etag{i}").write_bytes(file.read_bytes())
    return folder / source.name


def point_at(tensor, **entries):
    """Make a tensor external, without writing anything."""
    tensor.ClearField("raw_data")
    tensor.ClearField("external_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def weights(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def assert_same_weights(path, model):
    np.testing.assert_equal(weights(onnx.load(path)), weights(model))


def locations(path):
    """The data file of each external initializer."""
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: e.value for t in tensors for e in t.external_data if e.key == "location"}


def snapshot(folder):
    """Enough to tell that no file was added, replaced or written to."""
    return {
        str(path.relative_to(folder)): (
            path.stat().st_ino,
            path.stat().st_mtime_ns,
            path.read_bytes(),
        )
        for path in folder.rglob("*")
        if path.is_file()
    }


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, payload):
    """A length-delimited field."""
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def child_environment(**extra):
    return {**os.environ, "PYTHONPATH": PACKAGE_FOLDER, **extra}


def python(*arguments, **options):
    options = {"capture_output": True, "text": True, "env": child_environment(), **options}
    return subprocess.run([sys.executable, *map(str, arguments)], check=False, **options)


def close_terminal(screen, terminal):
    """All that a pty has shown, and then b"end", which tells that nothing is still on its way."""
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    return shown
