"""What each wheel must do on its own system. It needs only pytest."""

import contextlib
import json
import os
import stat
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import onnxfix
from onnxfix.cli import main
from plain_models import TRANSPOSED, WEIGHT, model

PACKAGE = Path(onnxfix.__file__).parent
installed = pytest.mark.skipif(PACKAGE.parent.name != "site-packages", reason="not installed")
windows = pytest.mark.skipif(sys.platform != "win32", reason="Windows' paths")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def fix_in_place(path):
    with onnxfix.load(path) as loaded:
        loaded.fix()
        loaded.save(path)


def inlined(path):
    with onnxfix.load(path) as loaded:
        return loaded.to_bytes()


@installed
def test_the_command_is_installed(tmp_path):
    command = Path(sysconfig.get_path("scripts"), "onnxfix")
    path = write(tmp_path / "m.onnx", model())
    assert subprocess.run([command, "fix", path], check=False).returncode == 0
    assert TRANSPOSED in path.read_bytes()
    assert subprocess.run([command, "check", tmp_path / "no.onnx"], check=False).returncode == 2


@installed
def test_the_package_holds_its_notice_and_types():
    assert "Redistribution" in (PACKAGE / "NOTICE-protobuf-c.txt").read_text(encoding="utf-8")
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "_core.pyi").exists()


@pytest.mark.parametrize("name", ["m.onnx", "a b/猫 ñ 🐈.ONNX", ".hidden/m.onnx"])
def test_a_model_that_is_held_open_is_replaced(tmp_path, name):
    path = write(tmp_path / name, model())
    with onnxfix.load(path) as earlier:
        fix_in_place(path)
        assert WEIGHT in earlier.to_bytes()
    assert TRANSPOSED in path.read_bytes()
    assert os.listdir(path.parent) == [path.name]


def test_a_path_of_more_than_260_characters(tmp_path):
    plain = tmp_path.joinpath(*["f" * 100] * 4, "m.onnx")
    # Python itself needs the prefix, unless Windows has been told otherwise.
    path = Path(f"\\\\?\\{plain}") if sys.platform == "win32" else plain
    write(path, model("w.bin"))
    write(path.with_name("w.bin"), WEIGHT)
    fix_in_place(plain)
    assert TRANSPOSED in inlined(path)


def test_relative_paths(tmp_path, monkeypatch):
    write(tmp_path / "a" / "m.onnx", model("data/w.bin"))
    write(tmp_path / "a" / "data" / "w.bin", WEIGHT)
    monkeypatch.chdir(tmp_path / "a" / "data")
    with onnxfix.load(os.path.join(os.pardir, "m.onnx")) as loaded:
        loaded.save("out.onnx")
    assert sorted(os.listdir()) == ["out.onnx", "out.onnx.data", "w.bin"]
    assert WEIGHT in inlined("out.onnx")


def test_a_model_and_its_data_are_replaced_together(tmp_path):
    path = tmp_path / "m.onnx"
    onnxfix.load(model()).save(path, external_data=True)
    with onnxfix.load(path) as loaded:
        loaded.fix()
        loaded.save(path, external_data=True)
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]
    assert (tmp_path / "m.onnx.data").read_bytes() == TRANSPOSED
    assert b"m.onnx.data" in path.read_bytes()
    assert os.fsencode(tmp_path.name) not in path.read_bytes()


def test_writers_take_turns(tmp_path):
    path = tmp_path / "m.onnx"
    plain, fixed = onnxfix.load(model()), onnxfix.load(model())
    fixed.fix()

    def save_often(loaded):
        for _ in range(5):
            loaded.save(path, external_data=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(save_often, [plain, fixed]))
    assert sorted(os.listdir(tmp_path)) == ["m.onnx", "m.onnx.data"]
    result = inlined(path)
    assert (WEIGHT if b"Transpose" in result else TRANSPOSED) in result


def test_links(tmp_path):
    target = write(tmp_path / "store" / "m.onnx", model("w.bin"))
    write(tmp_path / "secret.bin", WEIGHT)
    link = tmp_path / "other" / "link.onnx"
    link.parent.mkdir()
    with contextlib.suppress(OSError):
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("this user cannot make links")
    target.with_name("w.bin").symlink_to(tmp_path / "secret.bin")
    with pytest.raises(onnxfix.LoadError, match="cannot be used"):
        inlined(link)
    target.with_name("w.bin").unlink()
    write(target.with_name("w.bin"), WEIGHT)
    assert WEIGHT in inlined(link)
    with pytest.raises(onnxfix.SaveError, match="symbolic link"):
        fix_in_place(link)


def test_the_commands_report_on_every_file(tmp_path, capsys):
    good = [write(tmp_path / f"{i}.onnx", model()) for i in range(3)]
    paths = [*map(str, good), str(write(tmp_path / "odd.onnx", model(last="Magic")))]
    assert main(["check", "--format", "json", *paths]) == 1
    findings = json.loads(capsys.readouterr().out)
    assert (paths[-1], "unknown-operator") in [(f["path"], f["code"]) for f in findings]
    assert main(["fix", str(write(tmp_path / "empty.onnx", b"")), *paths]) == 2
    assert all(TRANSPOSED in path.read_bytes() for path in good)


def test_weights_beyond_4_gib(tmp_path):
    offset = 2**32 + 4096
    with open(tmp_path / "w.bin", "wb") as file:
        file.seek(offset)
        file.write(WEIGHT)
    assert WEIGHT in inlined(write(tmp_path / "m.onnx", model("w.bin", offset)))


@pytest.mark.parametrize(
    "location",
    [
        "../inner.bin",
        "{root}/inner.bin",
        pytest.param("..\\inner.bin", marks=windows),
        pytest.param("{root}\\inner.bin", marks=windows),
        pytest.param(".. \\inner.bin", marks=windows),
        pytest.param("NUL", marks=windows),
    ],
)
def test_data_outside_the_folder_is_refused(tmp_path, location):
    write(tmp_path / "inner.bin", WEIGHT)
    path = write(tmp_path / "inner" / "m.onnx", model(location.format(root=tmp_path)))
    with pytest.raises(onnxfix.LoadError, match="cannot be used"):
        inlined(path)


def test_a_file_that_shrinks_is_an_error(tmp_path):
    path = write(tmp_path / "m.onnx", model())
    with onnxfix.load(path) as loaded:
        os.truncate(path, 100)
        with pytest.raises(onnxfix.LoadError, match="changed"):
            loaded.to_bytes()


@pytest.mark.skipif(sys.platform != "win32" and os.geteuid() == 0, reason="root may write")
def test_a_read_only_model_is_left_alone(tmp_path):
    path = write(tmp_path / "m.onnx", model())
    path.chmod(stat.S_IREAD)
    with pytest.raises(onnxfix.SaveError, match="denied"):
        fix_in_place(path)
    assert path.read_bytes() == model()
    assert os.listdir(tmp_path) == ["m.onnx"]


def test_errors_name_the_cause(tmp_path):
    with pytest.raises(onnxfix.LoadError, match="No such file"):
        onnxfix.load(tmp_path / "no.onnx")
    with pytest.raises(onnxfix.LoadError, match="folder"):
        onnxfix.load(tmp_path)
    with pytest.raises(onnxfix.SaveError, match="folder"):
        onnxfix.load(model()).save(tmp_path)


def test_the_null_device_takes_a_model():
    onnxfix.load(model()).save(os.devnull)
    assert not os.path.isfile(os.devnull)


@windows
def test_a_model_that_another_program_holds_is_left_alone(tmp_path):
    path = write(tmp_path / "m.onnx", model())
    with open(path, "rb"), pytest.raises(onnxfix.SaveError, match="another program"):
        fix_in_place(path)
    assert path.read_bytes() == model()
    assert os.listdir(tmp_path) == ["m.onnx"]


@windows
def test_a_path_that_is_relative_to_a_drive(tmp_path, monkeypatch):
    path = write(tmp_path / "m.onnx", model("w.bin"))
    write(tmp_path / "w.bin", WEIGHT)
    monkeypatch.chdir(tmp_path)
    fix_in_place(f"{tmp_path.drive}m.onnx")
    assert TRANSPOSED in inlined(path)
