"""The hooks as the real pre-commit installs and runs them. `make test-hook` runs this file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from files import dense, snapshot, write

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from cli_models import POINTER, sound, unshaped

ROOT = Path(__file__).parents[2]
PRE_COMMIT = os.environ["PRE_COMMIT_PROGRAM"]


class Repository:
    def __init__(self, folder, home):
        self.folder = folder
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PYTHONPATH"))
        }
        self.environment = {
            **inherited,
            "PRE_COMMIT_HOME": str(home),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        self.succeed("git", "init")
        self.succeed("git", "config", "user.name", "Test")
        self.succeed("git", "config", "user.email", "test@example.com")

    def run(self, *words):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(words, cwd=self.folder, env=self.environment, check=False, **options)

    def succeed(self, *words):
        result = self.run(*words)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def commit(self):
        self.succeed("git", "add", "--all")
        return self.run("git", "commit", "-m", "Change")

    def models(self):
        return {k: v for k, v in snapshot(self.folder).items() if k.lower().endswith(".onnx")}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def source(tmp_path_factory, home):
    """The working tree as a commit, since that is what pre-commit installs."""
    folder = tmp_path_factory.mktemp("source")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    repository = Repository(folder, home)
    assert repository.commit().returncode == 0
    repository.succeed("git", "tag", "v0")
    return folder


@pytest.fixture
def project(tmp_path, source, home):
    """Makes a new repository that uses one hook."""

    def make(hook):
        config = f"repos:\n- repo: {source}\n  rev: v0\n  hooks:\n  - id: {hook}\n"
        (tmp_path / ".pre-commit-config.yaml").write_text(config)
        repository = Repository(tmp_path, home)
        repository.succeed(PRE_COMMIT, "install")
        return repository

    return make


def test_the_fix_hook_fails_once_and_then_passes(project, tmp_path, home):
    repository = project("onnxfix-fix")
    broken = {"broken.onnx", "-dash.onnx", "модели/with space.ONNX", "old/converted.onnx"}
    for name in broken:
        write(sound() if "old" in name else unshaped(), tmp_path / name)
    write(dense(), tmp_path / "could be simpler.onnx")
    (tmp_path / "pointer.onnx").write_text(POINTER)
    (tmp_path / "link.onnx").symlink_to("pointer.onnx")
    settings = '[[tool.onnxfix.overrides]]\npaths = ["old"]\nopset = 11\n'
    (tmp_path / "pyproject.toml").write_text(settings)
    before = repository.models()

    first = repository.commit()
    assert first.returncode == 1, first.stdout
    assert "files were modified by this hook" in first.stdout, first.stdout
    after = repository.models()
    assert {name for name in after if after[name] != before[name]} == broken

    second = repository.commit()
    assert (second.returncode, "Passed" in second.stdout) == (0, True), second.stdout
    assert "Passed" in repository.succeed(PRE_COMMIT, "run", "--all-files")
    assert repository.models() == after

    installed = {path.name.split("-")[0] for path in home.glob("*/py_env*/**/*.dist-info")}
    assert "onnxfix" in installed
    assert not installed & {"torch", "onnx", "numpy"}


def test_the_check_hook_reports_on_every_file_and_changes_none(project, tmp_path):
    repository = project("onnxfix-check")
    (tmp_path / "a.onnx").write_bytes(b"")
    write(unshaped(), tmp_path / "b.onnx")
    write(sound(), tmp_path / "c.onnx")
    before = repository.models()
    result = repository.commit()
    assert result.returncode == 1
    for words in ("cannot read a.onnx", "b.onnx: warning[resize-without-shape]", "c.onnx: ok"):
        assert words in result.stdout
    assert repository.models() == before

    (tmp_path / "a.onnx").unlink()
    (tmp_path / "pyproject.toml").write_text('[tool.onnxfix]\nignore = "resize-without-shape"\n')
    assert repository.commit().returncode == 0
