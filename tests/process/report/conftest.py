"""Real recordings of small programs, made once."""

import json
import os
import subprocess
import sys

import pytest

from tests.process.report.programs import AWKWARD, AWKWARD_FILE, AWKWARD_FOLDER, GROWING, SECRET, TENSORFLOW
from tests.support.browser import chromium


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    def record(source, *arguments, folder="job", file="train.py", **variables):
        script = tmp_path_factory.mktemp("views") / folder / file
        script.parent.mkdir()
        script.write_text(source, encoding="utf-8")
        path = script.parent / "run.leaklab"
        command = [sys.executable, "-m", "leaklab", "run", "-o", path, script, *arguments]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return path

    return record


@pytest.fixture(scope="session")
def leaking(record):
    return record(GROWING, "1000000", "--api-key", SECRET, SERVICE_TOKEN=SECRET, TF_CONFIG=_worker(1))


@pytest.fixture(scope="session")
def leaking_less(record):
    return record(GROWING, "300000")


@pytest.fixture(scope="session")
def steady(record):
    return record(GROWING, "0", TF_CONFIG=_worker(0))


@pytest.fixture(scope="session")
def short(record):
    return record(GROWING.replace("range(150)", "range(3)"), "0")


@pytest.fixture(scope="session")
def awkward(record):
    return record(AWKWARD, "</textarea><script>alert(1)</script>", folder=AWKWARD_FOLDER, file=AWKWARD_FILE)


@pytest.fixture(scope="session")
def retracing(record):
    return record(TENSORFLOW, TF_CPU_ALLOCATOR_USE_BFC="true")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def _worker(index):
    return json.dumps({"task": {"type": "worker", "index": index}})
