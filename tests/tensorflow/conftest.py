import importlib.util

import pytest

from tests.support.preloaded import Preloaded


@pytest.fixture(scope="session", autouse=True)
def _needs_tensorflow():
    if importlib.util.find_spec("tensorflow") is None:
        pytest.skip("TensorFlow is not installed")


@pytest.fixture(scope="session")
def preloaded():
    server = Preloaded()
    yield server
    server.close()
