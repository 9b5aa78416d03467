"""These tests run on each interpreter that LEAKLAB_OLD_TENSORFLOWS lists, with the separator of PATH."""

import os

import pytest

PYTHONS = [python for python in os.environ.get("LEAKLAB_OLD_TENSORFLOWS", "").split(os.pathsep) if python]


@pytest.fixture(scope="session", params=PYTHONS)
def python(request):
    return request.param
