"""Stock exports in an old onnxruntime, before and after `fix`."""

import importlib

import pytest

from graphs import run
from remote import assert_repaired, runtime
from target_support import obstacles

pytestmark = pytest.mark.real_runtime

OLD = "onnxruntime-1.15"


def exported(name, *arguments):
    """It imports torch, which a deselected test should not wait for."""
    return importlib.import_module("torch_samples").build(name, *arguments)


@pytest.mark.parametrize(
    "name",
    [
        *("renderer", "spatial_transformer", "volume_registration", "causal_mask"),
        *("majority_vote", "reflecting_convolution"),
    ],
)
def test_an_export_is_repaired(name):
    assert_repaired(OLD, *exported(name))


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", ["small_cnn", "transformer_block", "lstm"])
def test_an_ordinary_export_raises_no_alarm(name, batched):
    model, feeds = exported(name, batched)
    assert obstacles(model, runtime(OLD).target) == obstacles(model, "onnxruntime") == []
    assert runtime(OLD).verdict(model, feeds, run(model, feeds)) == ("right", "")
