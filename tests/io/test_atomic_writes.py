"""A save that fails or is killed leaves the old files whole."""

import errno
import os
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest

import onnxfix
from files import (
    assert_same_weights,
    child_environment,
    dense,
    linux_only,
    locations,
    names,
    point_at,
    python,
    snapshot,
    write,
    write_external,
)
from graphs import parse
from kills import campaign, version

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


def test_real_kills(tmp_path):
    counts = campaign(tmp_path, 6, 1, ["file in place", "pair over pair"])
    assert [count["old"] + count["new"] for count in counts.values()] == [3, 3]


@linux_only
def test_ctrl_c_while_the_command_waits_on_a_full_pipe(tmp_path):
    path = write(version("a", 1 << 19), tmp_path / "m.onnx")
    os.mkfifo(tmp_path / "pipe")
    # A background job starts with SIGINT ignored.
    code = "import signal, onnxfix.cli; signal.signal(2, signal.default_int_handler)"
    code += "; exit(onnxfix.cli.main())"
    command = [sys.executable, "-c", code, "fix", path, "-o", tmp_path / "pipe"]
    with subprocess.Popen(command, env=child_environment(), stderr=subprocess.PIPE) as child:
        with open(tmp_path / "pipe", "rb", buffering=0) as pipe:
            assert pipe.read(1)
            while Path(f"/proc/{child.pid}/stat").read_text().rpartition(") ")[2][0] != "S":
                time.sleep(0.001)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 130
        assert b"interrupted" in child.stderr.read()


def replace_with(model, path):
    write(model, path.with_name("newer")).replace(path)


@pytest.mark.parametrize("name", ["m.onnx", "link.onnx"])
def test_a_newer_model_is_not_overwritten_by_the_fix_of_an_older(name, tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    (tmp_path / "link.onnx").symlink_to("m.onnx")
    with onnxfix.load(path) as model:
        model.fix()
        replace_with(version("b", 8), path)
        before = snapshot(tmp_path)
        with pytest.raises(onnxfix.SaveError, match="another program has changed it"):
            model.save(tmp_path / name)
        assert snapshot(tmp_path) == before
        model.save(tmp_path / "other.onnx")
        path.unlink()
        model.save(path)
        model.save(path)
        replace_with(version("c", 8), path)
        with pytest.raises(onnxfix.SaveError, match="another program has changed it"):
            model.save(path)


def test_newer_weights_whose_model_is_yet_to_come_are_not_overwritten(tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx", "m.onnx.data")
    with onnxfix.load(path) as model:
        replace_with(dense(), tmp_path / "m.onnx.data")
        before = snapshot(tmp_path)
        with pytest.raises(onnxfix.SaveError, match="another program has changed it"):
            model.save(path, external_data=True)
    assert snapshot(tmp_path) == before


def test_a_renamed_model_keeps_the_data_file_of_its_old_name(tmp_path):
    path = write_external(dense(), tmp_path / "m.onnx", "m.onnx.data")
    backup = path.rename(tmp_path / "backup.onnx")
    with onnxfix.load(backup) as model:
        model.fix()
        model.save(path, external_data=True)
        assert onnxfix.load(path).to_bytes() == model.to_bytes()
    assert_same_weights(backup, dense())


def test_a_model_that_is_its_own_data_file(tmp_path):
    model = dense()
    point_at(model.graph.initializer[1], location="m.onnx", offset=7)
    path = write(model, tmp_path / "m.onnx")
    with onnxfix.load(path) as loaded:
        loaded.fix()
        loaded.save(path)
        assert onnxfix.load(path).to_bytes() == loaded.to_bytes()


def test_other_bytes_under_the_name_of_our_content_are_neither_used_nor_replaced(tmp_path):
    source = write_external(dense(), tmp_path / "in" / "m.onnx")
    path = write(dense(), tmp_path / "m.onnx")
    onnxfix.load(source).save(path)
    data = tmp_path / locations(path)["a"]
    data.write_bytes(other := data.read_bytes()[:-1] + b"?")
    onnxfix.load(source).save(path)
    assert data.read_bytes() == other
    assert_same_weights(path, dense())


@pytest.mark.parametrize("stem", ["m" * 250, "重" * 83, "m" + "重" * 80], ids=len)
def test_the_longest_names(stem, tmp_path):
    path = tmp_path / f"{stem}.onnx"
    for name in "ab":
        onnxfix.load(version(name, 8)).save(path, external_data=True)
        assert_same_weights(path, version(name, 8))


def test_another_hard_link_keeps_the_old_model(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    os.link(path, tmp_path / "cached")
    with onnxfix.load(path) as model:
        model.fix()
        model.save(path)
    assert onnx.load(tmp_path / "cached") == dense() != onnx.load(path)


def test_a_folder_in_the_place_of_the_data_file(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    (tmp_path / "m.onnx.data").mkdir()
    before = snapshot(tmp_path)
    with pytest.raises(onnxfix.SaveError, match=r"m\.onnx\.data: it is a folder"):
        onnxfix.load(path).save(path, external_data=True)
    assert snapshot(tmp_path) == before


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_data_file_has_the_mode_of_the_model_and_an_old_one_its_own(tmp_path):
    path, data = write(dense(), tmp_path / "m.onnx"), tmp_path / "m.onnx.data"
    path.chmod(0o660)
    onnxfix.load(version("a", 8)).save(path, external_data=True)
    assert (mode(path), mode(data)) == (0o660, 0o660)
    data.chmod(0o600)
    onnxfix.load(version("b", 8)).save(path, external_data=True)
    assert (mode(path), mode(data)) == (0o660, 0o600)


def access_list(user):
    """Linux's form of user::rw- user:`user`:r-- group::--- mask::r-- other::---."""
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def attributes(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


@linux_only
@pytest.mark.parametrize(
    "own", [{}, {"user.run": b"42", "system.posix_acl_access": access_list(1234)}], ids=len
)
def test_attributes_and_the_access_list_stay_and_the_folder_adds_none(own, tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    try:
        os.setxattr(tmp_path, "system.posix_acl_default", access_list(4321))
        for name, value in own.items():
            os.setxattr(path, name, value)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.EINVAL):
            raise
        pytest.skip("the file system has no attributes")
    before = attributes(path), mode(path)
    onnxfix.load(version("a", 8)).save(path)
    assert (attributes(path), mode(path)) == before


NOBODY = 65534
# Root may write anywhere, so the child gives that up, once it has imported all that it needs.
AS_A_USER = f"""
import os, onnxfix
model = onnxfix.load("m.onnx")
model.fix()
if not os.getuid():
    os.setgroups([])
    os.setgid({NOBODY})
    os.setuid({NOBODY})
try:
    model.save("./m.onnx", external_data=True)
except onnxfix.SaveError as error:
    print(error)
"""
as_root = pytest.mark.skipif(os.getuid() != 0, reason="gives files to another user")


@pytest.fixture
def shared_folder():
    """Another user cannot reach pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        write_external(dense(), Path(folder, "m.onnx"), "m.onnx.data")
        for path in (Path(folder), *Path(folder).iterdir()):
            path.chmod(0o777)
        yield Path(folder)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "m.onnx.data: Permission denied: its folder is read-only"),
        ("m.onnx", "m.onnx: Permission denied"),
        ("m.onnx.data", "m.onnx.data: Permission denied"),
    ],
)
def test_what_is_read_only_stays(name, message, shared_folder):
    (shared_folder / name).chmod(0o555)
    before = snapshot(shared_folder)
    assert python("-c", AS_A_USER, cwd=shared_folder).stdout == f"cannot write ./{message}\n"
    assert snapshot(shared_folder) == before


@as_root
def test_root_leaves_a_model_with_its_owner(tmp_path):
    path = write(dense(), tmp_path / "m.onnx")
    os.chown(path, 1234, 4321)
    onnxfix.load(path).save(path, external_data=True)
    assert [(p.stat().st_uid, p.stat().st_gid) for p in tmp_path.iterdir()] == [(1234, 4321)] * 2


@as_root
def test_a_group_that_cannot_be_kept_does_not_pass_its_rights_on(shared_folder):
    path = shared_folder / "m.onnx"
    os.chown(path, NOBODY, 4321)
    path.chmod(0o664)
    result = python("-c", AS_A_USER, cwd=shared_folder)
    assert (result.stdout, result.stderr) == ("", "")
    assert (path.stat().st_gid, mode(path)) == (NOBODY, 0o644)


def test_a_comparison_page_is_replaced_like_a_model(tmp_path):
    page = tmp_path / f"{'p' * 250}.html"
    page.write_text("old")
    page.chmod(0o640)
    (tmp_path / "link").symlink_to(page)
    result = onnxfix.compare(dense(), dense(), trace=True)
    with page.open() as reader:
        result.to_html(tmp_path / "link")
        assert reader.read() == "old"
    assert "</html>" in page.read_text()
    assert (mode(page), names(tmp_path)) == (0o640, ["link", page.name])
