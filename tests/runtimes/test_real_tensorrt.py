"""Engines that TensorRT builds and runs. Without TensorRT and a GPU these tests are skipped.

The last two need neither, and check the same models with onnxruntime.
"""

import importlib
import importlib.util
import subprocess
import sys

import pytest

from graphs import fix, fix_and_compare, run
from remote import ENVIRONMENTS, FAILURES, assert_repaired, runtime
from target_support import obstacles
from tensorrt_cases import CASES, RELEASES

# Functions of torch_samples.py. No release takes the first kind as it is exported.
FAULTY = [
    *("renderer", "spatial_transformer", "volume_registration", "overlapping_patches"),
    *("dilated_pooling", "pooling_with_indices", "squeezed_scores", "bilinear_form"),
]
ORDINARY = ["small_cnn", "transformer_block", "lstm"]
OLDEST_WITH_THIS_API = (8, 5)


def exported(name, *arguments):
    """It imports torch, which a skipped test should not wait for."""
    return importlib.import_module("torch_samples").build(name, *arguments)


def errors(model, target):
    return [f for f in obstacles(model, target) if f.severity == "error"]


def release_of(real):
    return ".".join(real.version.split(".")[:2])


@pytest.fixture(scope="module")
def real():
    own = ENVIRONMENTS / "tensorrt"
    if not own.exists() and not importlib.util.find_spec("tensorrt"):
        pytest.skip("TensorRT is not installed")
    python = own / "bin/python" if own.exists() else sys.executable
    question = "import torch; assert torch.cuda.is_available()"
    if subprocess.run([python, "-c", question], capture_output=True, check=False).returncode:
        pytest.skip("TensorRT needs a GPU, and a build of torch that sees it")
    found = runtime("tensorrt")
    if tuple(map(int, release_of(found).split("."))) < OLDEST_WITH_THIS_API:
        pytest.skip("the adapter needs TensorRT 8.5 or later")
    return found


@pytest.mark.parametrize("name", CASES)
def test_check_predicts_the_engine(real, name):
    if release_of(real) not in RELEASES:
        pytest.skip(f"onnxfix does not describe TensorRT {real.version}")
    case = CASES[name]
    verdict, words = real.verdict(case.model, case.feeds(), case.expected())
    assert (verdict in FAILURES) == bool(errors(case.model, real.target)), words


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.cured_from])
def test_the_engine_is_right_after_fix(real, name):
    case = CASES[name]
    fixed = fix(case.model, target=real.target).model
    assert real.verdict(fixed, case.feeds(), case.expected()) == ("right", "")


@pytest.mark.usefixtures("real")
@pytest.mark.parametrize("name", FAULTY)
def test_an_export_is_repaired(name):
    assert_repaired("tensorrt", *exported(name))


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_export_is_right(real, name, batched):
    model, feeds = exported(name, batched)
    assert real.verdict(model, feeds, run(model, feeds)) == ("right", "")


@pytest.mark.real_runtime
@pytest.mark.parametrize("target", ["tensorrt:8.2", "tensorrt:8.6", "tensorrt"])
@pytest.mark.parametrize("name", FAULTY)
def test_an_export_is_cured_as_far_as_onnxruntime_shows(name, target):
    model, feeds = exported(name)
    assert errors(model, target)
    fixed = fix_and_compare(model, feeds=feeds, target=target, rtol=1e-3, atol=1e-4)
    assert obstacles(fixed.model, target) == []


@pytest.mark.real_runtime
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_export_raises_no_alarm(name, batched):
    model, _ = exported(name, batched)
    assert {r: found for r in RELEASES[2:] if (found := errors(model, f"tensorrt:{r}"))} == {}
