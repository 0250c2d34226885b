import io
import os
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

import onnxfix
from files import dense, linux_only, python, write
from graphs import parse


def read_from_offset(path):
    path.write_bytes(b"junk" + path.read_bytes())
    file = path.open("rb")
    file.seek(4)
    return file


SOURCES = {
    "path": lambda path: path,
    "str": str,
    "bytes": Path.read_bytes,
    "bytearray": lambda path: bytearray(path.read_bytes()),
    "memoryview": lambda path: memoryview(path.read_bytes()),
    "BytesIO": lambda path: io.BytesIO(path.read_bytes()),
    "file": lambda path: path.open("rb"),
    "file at an offset": read_from_offset,
    "ModelProto": onnx.load,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_sources(kind, tmp_path):
    source = SOURCES[kind](write(dense(), tmp_path / "a modèle 模型.ONNX"))
    model = onnxfix.load(source)
    if isinstance(source, io.IOBase):
        source.close()
    if isinstance(source, bytearray):
        source.clear()
    del source
    assert model.to_bytes() == dense().SerializeToString()


@linux_only
def test_a_path_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"\xff.onnx")
    onnxfix.load(dense()).save(path)
    assert onnxfix.load(path).opset == 17


@pytest.mark.parametrize("source", [None, 3, io.StringIO("text")])
def test_what_is_no_source(source):
    with pytest.raises(TypeError, match="a path, bytes"):
        onnxfix.load(source)


def test_the_interface():
    model = onnxfix.load(
        parse(
            "(float[n, ?, 3] x, int64 k, float[3] w, seq(float[2]) s) => (bool[] y)"
            " { y = IsNaN(x) }",
            w=(3,),
        )
    )
    assert model.inputs == [("x", "float32", ("n", None, 3)), ("k", "int64", ()), ("s", None, None)]
    [output] = model.outputs
    assert (output.name, output.dtype, output.shape) == ("y", "bool", None)
    assert repr(output) == "ValueInfo(name='y', dtype='bool', shape=None)"
    assert pickle.loads(pickle.dumps(output)).dtype == "bool"


def test_the_report():
    model = onnxfix.load(dense())
    report = model.fix()
    assert onnxfix.Change("fold-constant", 1) in report.changes
    assert report.operators["Transpose"] == (1, 0)
    assert report.operators["Relu"] == (1, 1)
    assert (report.findings, report.max_error, report.exporter) == ([], None, None)
    assert pickle.loads(pickle.dumps(report)) == report
    fixed = model.to_bytes()
    assert model.fix().changes == []
    assert model.to_bytes() == fixed


def test_check_changes_nothing():
    model = onnxfix.load(dense())
    assert model.check() == []
    assert model.to_bytes() == dense().SerializeToString()


def test_input_shapes():
    model = onnxfix.load(dense())
    model.fix(input_shapes={"x": ["batch", 32]})
    assert model.inputs[0].shape == model.outputs[0].shape == ("batch", 32)
    model.fix(input_shapes={"x": (4, 32)})
    assert model.inputs[0].shape == model.outputs[0].shape == (4, 32)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"opset": 99}, "the opset must be from"),
        ({"opset": "new"}, "the opset must be from"),
        ({"target": "toaster"}, "unknown target 'toaster'"),
        ({"grid_sample": "mine"}, "choose from com.microsoft"),
        ({"grid_sample": "a\0b"}, "NUL"),
        ({"input_shapes": {"z": [1]}}, "there is no input 'z'; the inputs are 'x'"),
        ({"input_shapes": {"x": [1]}}, "has 2 dimensions, not 1"),
        ({"input_shapes": {"x": [1, 31]}}, "node 'p' (MatMul) cannot run"),
        ({"input_shapes": {"x": "1,32"}}, "must be a sequence"),
        ({"input_shapes": {"x": 32}}, "must be a sequence"),
    ],
)
def test_a_refused_fix_leaves_the_model_as_it_was(options, cause):
    model = onnxfix.load(dense())
    with pytest.raises(onnxfix.OptionError, match=re.escape(cause)):
        model.fix(**options)
    assert model.to_bytes() == dense().SerializeToString()
    assert model.fix().changes


def test_errors_name_the_file(tmp_path):
    path = write(parse("(float x) => (float y) { y = Add(x, ghost) }"), tmp_path / "m.onnx")
    with pytest.raises(onnxfix.InvalidGraphError, match=r"m\.onnx: node 'y' \(Add\) reads 'ghost'"):
        onnxfix.load(path).fix()
    path = write(parse("(float[4] x) => (complex64[] y) { y = DFT(x) }"), tmp_path / "m.onnx")
    with pytest.raises(onnxfix.OpsetError, match=r"(?s)m\.onnx: .*DFT"):
        onnxfix.load(path).fix(opset=7)


def test_a_closed_model():
    with onnxfix.load(dense()) as model:
        pass
    model.close()
    for method in (model.fix, model.check, model.to_bytes, lambda: model.opset):
        with pytest.raises(ValueError, match="closed"):
            method()


@linux_only
def test_files_are_closed_with_the_model_and_after_a_failed_load(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    (tmp_path / "bad.onnx").write_bytes(b"bad")
    before = len(os.listdir("/proc/self/fd"))
    errors = []
    for _ in range(20):
        onnxfix.load(path).check()
        with pytest.raises(onnxfix.LoadError) as caught:
            onnxfix.load(tmp_path / "bad.onnx")
        errors.append(caught)  # Its traceback keeps the model alive.
    assert len(os.listdir("/proc/self/fd")) <= before


def long_chain(count=20000):
    nodes = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(count))
    return parse(f"(float[2] v0) => (float[2] v{count}) {{ {nodes} }}")


def test_an_interrupted_fix_changes_nothing_and_cannot_be_entered():
    chain = long_chain()
    model = onnxfix.load(chain)

    def interrupt(*_):
        with pytest.raises(ValueError, match="in use"):
            model.close()
        raise KeyboardInterrupt

    model._progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        model.fix()
    assert model.to_bytes() == chain.SerializeToString()


@pytest.mark.parametrize("is_shared", [False, True])
def test_threads(is_shared, tmp_path):
    path = write(long_chain(2000), tmp_path / "m.onnx")
    shared, alone = onnxfix.load(path), onnxfix.load(path)
    alone.fix()
    start = threading.Barrier(8)

    def work(number):
        start.wait()
        model = shared if is_shared else onnxfix.load(path)
        report = model.fix()
        assert model.check() == []
        model.save(tmp_path / f"{number}.onnx")
        assert (tmp_path / f"{number}.onnx").read_bytes() == model.to_bytes() == alone.to_bytes()
        return bool(report.changes)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(work, range(8))) == (1 if is_shared else 8)


def test_public_names():
    for name in onnxfix.__all__:
        value = getattr(onnxfix, name)
        if name.endswith(("Error", "Warning")):
            assert issubclass(value, onnxfix.Error if "Error" in name else onnxfix.OnnxfixWarning)
    with pytest.raises(AttributeError, match="no attribute 'exprot'"):
        onnxfix.exprot  # noqa: B018


def test_export_without_torch_names_the_extra():
    result = python("-S", "-c", "import onnxfix; onnxfix.export")
    assert re.search(r"ImportError: onnxfix.export needs PyTorch.*\[torch\]", result.stderr)
