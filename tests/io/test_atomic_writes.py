"""A save that fails or is killed leaves the old files whole."""

import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest

import onnxfix
from files import assert_same_weights, dense, names, python, snapshot, write, write_external
from graphs import parse

# Past the limit a write fails, as on a full disk, or the signal kills the process in mid-write.
LIMITED = """
import resource, signal, sys, onnxfix
path, layout, limit, action = sys.argv[1:]
model = onnxfix.load(path)
model.fix()
signal.signal(signal.SIGXFSZ, getattr(signal, action))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
model.save(path, external_data=layout == "external")
"""


@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"])
@pytest.mark.parametrize(
    ("layout", "limit"), [("inline", 0), ("inline", 5000), ("external", 5000), ("external", 9000)]
)
def test_a_write_that_stops_halfway(layout, limit, action, tmp_path):
    model = dense()
    model.doc_string = "longer than the data, so that 9000 bytes stop the second file " * 200
    path = write_external(model, tmp_path / "m.onnx", "m.onnx.data")
    before = snapshot(tmp_path)
    result = python("-c", LIMITED, path, layout, limit, action)
    if action == "SIG_DFL":
        assert result.returncode == -signal.SIGXFSZ
        assert snapshot(tmp_path).items() >= before.items()
    else:
        assert f"SaveError: cannot write {path}" in result.stderr
        assert snapshot(tmp_path) == before


def test_ctrl_c_during_a_long_write(tmp_path):
    def interrupt(stage, done, total):
        assert (stage, 0 < done <= total) == ("writing", True)
        raise KeyboardInterrupt

    path = write(dense(), tmp_path / "m.onnx")
    before = snapshot(tmp_path)
    large = dense()
    large.graph.initializer.add(name="c", data_type=2, dims=[70 << 20], raw_data=bytes(70 << 20))
    with onnxfix.load(large) as model:
        model._progress = interrupt
        with pytest.raises(KeyboardInterrupt):
            model.save(path)
    assert snapshot(tmp_path) == before


def test_a_reader_of_the_old_file_and_its_permissions_are_undisturbed(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    path.chmod(0o640)
    with path.open("rb") as reader, onnxfix.load(path) as model:
        model.fix()
        model.save(path)
        assert reader.read() == dense().SerializeToString() != path.read_bytes()
        assert model.to_bytes() == path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert names(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "it is a folder"), ("no/m.onnx", "No such file"), ("m" * 300, "too long")],
    ids=["folder", "no folder", "long"],
)
def test_a_destination_that_cannot_be(name, cause, tmp_path):
    with pytest.raises(onnxfix.SaveError, match=cause):
        onnxfix.load(dense()).save(tmp_path / name)
    assert names(tmp_path) == []


def test_a_link_as_destination_is_followed(tmp_path):
    (tmp_path / "real.onnx").write_bytes(b"old")
    (tmp_path / "link.onnx").symlink_to("real.onnx")
    onnxfix.load(dense()).save(tmp_path / "link.onnx")
    assert (tmp_path / "link.onnx").is_symlink()
    assert onnx.load(tmp_path / "real.onnx") == dense()


def test_a_pipe_as_destination_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    onnxfix.load(dense()).save(tmp_path / "pipe")
    assert os.read(reader, 1 << 16) == dense().SerializeToString()
    os.close(reader)
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("keep", [100, None], ids=["shrunk", "rewritten"])
def test_a_source_that_changes_after_the_load(keep, tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    os.utime(path, (0, 0))
    with onnxfix.load(path) as model:
        path.write_bytes(path.read_bytes()[::-1][:keep])
        for attempt in (model.fix, model.to_bytes, lambda: model.save(tmp_path / "out.onnx")):
            with pytest.raises(onnxfix.LoadError, match="changed while it was in use"):
                attempt()
    assert names(tmp_path) == ["m.onnx"]


def test_a_source_that_is_deleted_and_a_folder_that_is_left(tmp_path, monkeypatch):
    write_external(dense(), tmp_path / "in" / "m.onnx")
    monkeypatch.chdir(tmp_path / "in")
    with onnxfix.load("m.onnx") as model:
        for name in os.listdir():
            os.unlink(name)
        monkeypatch.chdir(tmp_path)
        model.save("m.onnx")
    assert_same_weights(tmp_path / "m.onnx", dense())


def test_two_writers(tmp_path):
    versions = [parse("() => () {}", w=(size,)).SerializeToString() for size in (30000, 50000)]
    path = tmp_path / "m.onnx"

    def save_often(data):
        for _ in range(20):
            onnxfix.load(data).save(path)
            assert path.read_bytes() in versions

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(save_often, versions))
    assert names(tmp_path) == ["m.onnx"]
