"""Makes the shared helpers importable from every test, and adds --real-runtimes."""

import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parent / folder) for folder in ("", "targets")]
pytest.register_assert_rewrite("files", "graphs", "rewrite_cases", "target_support", "remote")


def pytest_addoption(parser):
    parser.addoption("--real-runtimes", action="store_true", help="also run TVM, RKNN and others")


def pytest_collection_modifyitems(config, items):
    real = [item for item in items if item.get_closest_marker("real_runtime")]
    if real and not config.getoption("--real-runtimes"):
        config.hook.pytest_deselected(items=real)
        items[:] = [item for item in items if not item.get_closest_marker("real_runtime")]
