"""What holds for all tests. Their folders say what they may do.

unit/            in this process, with no sleep and no TensorFlow
replay/          the same, on the recordings in corpus/
process/         real processes, kernels and browsers, without TensorFlow
tensorflow/      the same with it
old_tensorflow/  jobs on other interpreters, which have an old TensorFlow
"""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.fixtures import *  # noqa: E402, F403
from tests.support.quick import kept_quick  # noqa: E402
from tests.support.running import on_the_path  # noqa: E402

TESTS = Path(__file__).parent
QUICK_FOLDERS = (TESTS / "unit", TESTS / "replay")

# A machine that is this many times slower still affords the watcher what the usual one does.
PROCESSOR_SPEED = 3

# These tests are long and share no fixture of their module, so any of xdist's processes may take each.
SPREAD = ("/interpreter/", "/test_lessons.py", "/test_public_reports.py::test_under", "/test_whole_runs.py")


def pytest_configure():
    """Give every process that a test starts what is in support/site-packages."""
    os.environ.update(on_the_path(TESTS / "support" / "site-packages"))
    os.environ.setdefault("PROCESSOR_SPEED", str(PROCESSOR_SPEED))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if not any(item.path.is_relative_to(folder) for folder in QUICK_FOLDERS):
        return (yield)
    with kept_quick():
        return (yield)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Keep a file's tests together, so that its fixtures are made once."""
    from xdist.scheduler import LoadFileScheduling

    class ByFileUnlessSpread(LoadFileScheduling):
        def _split_scope(self, nodeid):
            if any(part in nodeid for part in SPREAD):
                return nodeid
            return super()._split_scope(nodeid)

    return ByFileUnlessSpread(config, log)
