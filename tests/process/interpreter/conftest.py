import pytest

from tests.support.running import REAL_PROCESSOR_TIME


@pytest.fixture(autouse=True)
def _a_slow_allocator_looks_slow(request, monkeypatch):
    if request.path.name == "test_slow_allocator.py":
        for name, value in REAL_PROCESSOR_TIME.items():
            monkeypatch.setenv(name, value)
