"""These modules import torch, which a deselected test should not wait for."""

import importlib

import pytest


@pytest.fixture(scope="module")
def networks():
    return importlib.import_module("networks")


@pytest.fixture(scope="module")
def renderer():
    return importlib.import_module("exported").exported_renderer
