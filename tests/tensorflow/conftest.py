import contextlib
import importlib.util

import pytest

from tests.support.preloaded import Preloaded


@pytest.fixture(scope="session", autouse=True)
def _needs_tensorflow():
    if importlib.util.find_spec("tensorflow") is None:
        pytest.skip("TensorFlow is not installed")


@pytest.fixture(scope="session")
def preloaded():
    with contextlib.closing(Preloaded()) as server:
        yield server


@pytest.fixture(scope="session")
def preloaded_with_onednn():
    with contextlib.closing(Preloaded({"TF_ENABLE_ONEDNN_OPTS": "1"})) as server:
        yield server
