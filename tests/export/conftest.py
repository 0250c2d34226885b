from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest
import torch

from export_support import EXPORTERS, HAS_DYNAMO, assert_exports, limit_of_old_release
from onnxfix.torch import _registry

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Torch warns of much. A warning of onnxfix's that a test does not expect is a failure."""
    filters = ["ignore", "error::onnxfix._errors.OnnxfixWarning"]
    for item in items:
        if Path(__file__).parent in item.path.parents:
            for position, spec in enumerate(filters):
                item.own_markers.insert(position, pytest.mark.filterwarnings(spec).mark)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    try:
        return (yield)
    except Exception as error:
        reason = limit_of_old_release(error)
        if reason is None:
            raise
    pytest.skip(reason)


@pytest.fixture(autouse=True, scope="session")
def no_repeated_setup() -> Iterator[None]:
    """Spare each export two costs that are larger than a small model's translation."""
    with pytest.MonkeyPatch.context() as patch:
        if HAS_DYNAMO:
            # dynamo has onnxscript parse the source of its whole library for every export.
            from torch.onnx._internal.exporter._registration import onnxscript_apis as apis

            patch.setattr(apis, "get_torchlib_ops", functools.cache(apis.get_torchlib_ops))
        gc.freeze()  # A full collection would walk all of torch's modules.
        yield
        gc.unfreeze()


@pytest.fixture(autouse=True)
def isolated(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.setattr(_registry, "_registered", {})
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "model.onnx"


@pytest.fixture(params=EXPORTERS)
def exporter(request: pytest.FixtureRequest) -> dict[str, Any]:
    """The options that choose each exporter. dynamo's graph has to be converted to the opset."""
    return dict(EXPORTERS[request.param])


@pytest.fixture(params=EXPORTERS)
def exports(request: pytest.FixtureRequest, path: Path) -> Callable[..., None]:
    """``assert_exports`` on each exporter."""
    chosen = {"dynamo": request.param == "dynamo"} if HAS_DYNAMO else {}
    return functools.partial(assert_exports, path=path, **chosen)
