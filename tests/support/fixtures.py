"""The fixtures that more than one folder uses. They leave no process behind.

Each imports its own libraries, since the tests of the interpreter run where only pytest is installed.
"""

import functools

import pytest

from tests.support.jobs import Started, Watched

__all__ = ["_launch", "_shared_kernel", "browser", "fresh_kernel", "kernel", "start", "watch"]

_FIRST_CELL = "import time\nimport numpy as np\nimport leaklab\n%reload_ext leaklab"


@pytest.fixture
def _launch(tmp_path):
    launched = []

    def launch(kind, *arguments, **settings):
        launched.append(kind(tmp_path, *arguments, **settings))
        return launched[-1]

    yield launch
    for each in launched:
        each.kill_group()


@pytest.fixture
def start(_launch):
    """Starts a command, and returns it as `Started`."""
    return functools.partial(_launch, Started)


@pytest.fixture
def watch(_launch):
    """Starts a program under `leaklab run`, and returns it as `Watched`."""
    return functools.partial(_launch, Watched)


@pytest.fixture(scope="module")
def browser():
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def fresh_kernel(tmp_path):
    """A kernel for one test, which has run one cell of imports."""
    from tests.support.front_end import new_kernel

    with new_kernel(tmp_path) as kernel:
        kernel.run(_FIRST_CELL)
        yield kernel


@pytest.fixture(scope="module")
def _shared_kernel(tmp_path_factory):
    from tests.support.front_end import new_kernel

    with new_kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        yield kernel


@pytest.fixture
def kernel(_shared_kernel, tmp_path):
    """The module's kernel, made to look like a fresh one."""
    _shared_kernel.start_over(tmp_path)
    _shared_kernel.run(_FIRST_CELL)
    return _shared_kernel
