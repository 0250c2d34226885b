"""A file that is no model is told by its cause, and a model is never taken for one."""

import bz2
import contextlib
import gzip
import io
import lzma
import pickle
import random
import tarfile
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest

import onnxfix
from files import LFS_POINTER, dense, field, write

MODEL = dense().SerializeToString()
TORCH_MAGIC = 0x1950A86A20F9469CFC6C


def written(writer):
    buffer = io.BytesIO()
    writer(buffer)
    return buffer.getvalue()


def zipped(*names, content=b"x"):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def tarred(form):
    return tarfile.TarInfo("m.onnx").tobuf(form) + MODEL


def as_text(form):
    return written(lambda file: onnx.save(dense(), file, format=form))


TENSORFLOW_GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder")) + field(4, b"\x08\x1b")
TORCHSCRIPT = zipped("m/data/0", "m/data.pkl", "m/code/__torch__.py", "m/constants.pkl")
PAGE = "<!DOCTYPE html>\n<html><title>404</title>ir_version</html>"

# Words of the message, and the files that must get them.
IMPOSTORS = {
    "it is empty": [b""],
    "a run of zeros": [bytes(1), bytes(100_000)],
    "holds zeros in place of data": [MODEL[:cut].ljust(len(MODEL), b"\0") for cut in (2, 30, 5000)],
    "a Git LFS pointer": [
        LFS_POINTER,
        LFS_POINTER.replace(b"\n", b"\r\n"),
        *(LFS_POINTER.decode().encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
    ],
    "merge conflict": [LFS_POINTER.replace(b"oid", b"<<<<<<< HEAD\noid")],
    "git-annex": [b"/annex/objects/SHA256E-s5--00.onnx\n", b"../.git/annex/objects/a/b/K/K"],
    "a DVC pointer": [b"outs:\n- md5: 00\n  path: m.onnx\n"],
    "a Xet pointer": [b"# xet version 0\nfilesize = 5\nhash = '00'\n"],
    "symbolic link": [b"../../blobs/0a1b", b"Model v2.ONNX", b"models/best", b"IntxLNK\1m\0"],
    "a web page": [
        *(PAGE.encode(encoding) for encoding in ("ascii", "utf-8-sig", "utf-16")),
        b"\n" * 7 + PAGE.encode(),
        b"<!-- proxy --><HEAD>",
        b'<?xml version="1.0"?><html>',
    ],
    "a server's error message": [
        b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
        b'{"error":"Invalid credentials"}',
        b"404: Not Found",
        b"Invalid username or password.",
    ],
    "an OpenVINO model": [b'<?xml version="1.0"?>\n<net name="m" version="11">'],
    "JSON text,": [b'{"hidden_size": 768}'],
    "a text file": [b"just some words\n", "重み".encode(), b" \n"],
    "protobuf's text format": [as_text("textproto")],
    "JSON text format": [as_text("json")],
    "its own text format": [onnx.printer.to_text(dense()).encode(), b"g (float x) => (float y) {}"],
    "a PyTorch checkpoint, not": [zipped("a/data.pkl", "a/data/0"), zipped("a/data.pkl")[:60]],
    "TorchScript": [TORCHSCRIPT],
    "(.pt2)": [zipped("m/data/weights/data.pkl", "m/archive_format")],
    "old pickle format": [pickle.dumps(TORCH_MAGIC, protocol) for protocol in (2, 4)],
    "a Python pickle": [pickle.dumps({"a": TORCH_MAGIC}, protocol) for protocol in (2, 3, 4, 5)],
    "unpack the .onnx file": [zipped("README", "m.onnx")],
    "a zip archive, not": [zipped(), zipped("metadata.pkl"), zipped("m.pt", content=TORCHSCRIPT)],
    "a zip archive or a PyTorch checkpoint": [b"PK\x03\x04" + bytes(100)],
    "a Keras archive": [zipped("config.json", "model.weights.h5")],
    "a tar archive": [tarred(tarfile.GNU_FORMAT), tarred(tarfile.PAX_FORMAT)],
    "gzip": [gzip.compress(MODEL, mtime=0)],
    "bzip2": [bz2.compress(MODEL)],
    "an xz archive": [lzma.compress(MODEL, preset=0)],
    "zstd": [b"\x28\xb5\x2f\xfd\x20\x00"],
    "7z": [b"7z\xbc\xaf\x27\x1c\x00\x04"],
    "(.npy)": [written(lambda file: np.save(file, np.ones(3)))],
    "(.npz)": [written(lambda file: np.savez(file, x=np.ones(3)))],
    "safetensors": [size.to_bytes(8, "little") + b"{}".ljust(size) for size in (8, 128, 640)],
    "GGUF": [b"GGUF\3\0\0\0"],
    "HDF5": [b"\x89HDF\r\n\x1a\n\0"],
    "TensorFlow Lite": [b"\x1c\0\0\0TFL3"],
    "a TensorRT engine": [b"ftrt\0", b"ptrt\0", b"\2\0\0\0{}ftrt\0"],
    "RKNN": [b"RKNN\0\0\0\0\6"],
    "macOS": [b"\0\5\x16\7\0\2\0\0Mac OS X"],
    "(GraphDef)": [TENSORFLOW_GRAPH],
    "SavedModel": [b"\x08\x01" + field(2, field(2, TENSORFLOW_GRAPH))],
    "(GraphProto)": [dense().graph.SerializeToString()],
    "(TensorProto)": [
        dense().graph.initializer[0].SerializeToString(),
        onnx.helper.make_tensor("t", onnx.TensorProto.INT64, [], [5]).SerializeToString(),
    ],
    "line ends to CRLF": [MODEL.replace(b"\n", b"\r\n")],
    "as UTF-8 text": [MODEL.decode(errors="replace").encode()],
    "as UTF-16": [MODEL.decode("latin-1").encode("utf-16")],
    "if it holds external data": [dense().graph.initializer[0].raw_data],
}
FILES = [data for files in IMPOSTORS.values() for data in files]


def refusal(source):
    with pytest.raises(onnxfix.LoadError) as caught:
        onnxfix.load(source)
    return str(caught.value)


@pytest.mark.parametrize("cause", IMPOSTORS)
def test_the_message_names_the_file_the_cause_and_a_cure(cause, tmp_path):
    path = tmp_path / "m.onnx"
    for data in IMPOSTORS[cause]:
        path.write_bytes(data)
        start, _, rest = refusal(path).partition(f"{path}: ")
        assert start == "cannot read "
        assert cause in rest
        assert "; " in rest
        assert refusal(data).endswith(rest)


def test_onnxruntimes_own_format(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "m.ort")
    onnxruntime.InferenceSession(MODEL, options)
    assert "onnxruntime's .ort format" in refusal((tmp_path / "m.ort").read_bytes())


@pytest.mark.parametrize("cause", ["protobuf's text format", "JSON text format"])
def test_the_cure_for_text_works(cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.onnx").write_bytes(IMPOSTORS[cause][0])
    exec(refusal("m.onnx").partition("convert it with ")[2], {"onnx": onnx, "PATH": "m.onnx"})
    assert onnxfix.load("binary.onnx").to_bytes() == MODEL


def test_text_is_never_quoted():
    for text in (b"token=SECRET", b"../SECRET", b'{"error": "SECRET"}', b"<html>SECRET"):
        assert "secret" not in refusal(text).lower()


def test_a_model_may_hold_any_of_them(tmp_path):
    unknown_field = 15
    for data in FILES:
        assert onnxfix.load(MODEL[:2] + field(unknown_field, data) + MODEL[2:]).opset
    model = dense()
    model.producer_name = "ORTM"
    assert model.SerializeToString()[4:8] == b"ORTM"
    assert onnxfix.load(write(model, tmp_path / "m.zip")).check() == []


def test_a_cut_in_a_licence_with_crlf_is_a_truncation():
    model = dense()
    model.doc_string = "Licence\r\n\r\n\tTerms\r\n" * 400
    assert "truncated" in refusal(model.SerializeToString()[:5000])


def test_damaged_impostors():
    rng = random.Random(0)
    for data in FILES:
        for _ in range(40):
            damaged = bytearray(data[: rng.choice([len(data), rng.randint(0, len(data))])][:9000])
            for _ in range(rng.randrange(3) if damaged else 0):
                damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 0x7F, 0xFF])
            with contextlib.suppress(onnxfix.LoadError):
                assert onnxfix.load(bytes(damaged)).to_bytes()
