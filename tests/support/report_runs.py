"""The recordings that the views are tested on, as fixtures. Each holds the source of its program."""

import json

import pytest

import leaklab
from tests.support.recordings import lines_of, stored, write_recording

__all__ = ["awkward", "leaking", "leaking_less", "report", "retracing", "short", "steady"]

SECRET = "hunter2-do-not-show"
GROWING_LINE = 13

AWKWARD_KEY = "<img src=x onerror=alert(1)>'$履歴$"
AWKWARD_REMARK = "</pre></textarea><script>alert(2)</script> ``` {{ 7 * 7 }} данные"
AWKWARD_FILE = "<i>обучение & 'co'.py"
AWKWARD_FOLDER = "my <b>secret 計画"


def _as_if_recorded(tmp_path_factory, name, folder="job"):
    """Copy a recording of the corpus to a run.leaklab, as if its program lay in the same folder."""
    home = tmp_path_factory.mktemp("views") / folder
    home.mkdir()
    text = json.dumps(lines_of(stored(name)), ensure_ascii=False).replace('"/job/', f'"{home}/')
    return write_recording(home / "run.leaklab", json.loads(text))


@pytest.fixture(scope="session")
def leaking(tmp_path_factory):
    """Of worker 1, with a secret in its command."""
    return _as_if_recorded(tmp_path_factory, "python-container--leak--history-of-a-worker")


@pytest.fixture(scope="session")
def leaking_less(tmp_path_factory):
    return _as_if_recorded(tmp_path_factory, "python-container--leak--smaller-history")


@pytest.fixture(scope="session")
def steady(tmp_path_factory):
    """Of worker 0."""
    return _as_if_recorded(tmp_path_factory, "healthy--steady--empty-history-of-a-worker")


@pytest.fixture(scope="session")
def short(tmp_path_factory):
    return _as_if_recorded(tmp_path_factory, "no-finding--inconclusive--three-steps")


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    return _as_if_recorded(tmp_path_factory, "python-container--leak--markup-in-names", AWKWARD_FOLDER)


@pytest.fixture(scope="session")
def retracing(tmp_path_factory):
    return _as_if_recorded(tmp_path_factory, "retrace--leak--behind-a-shuffle")


@pytest.fixture
def report(tmp_path):
    """Saves the page of a recording, and returns its path."""

    def report(recording, **options):
        leaklab.load(recording).save_html(tmp_path / "report.html", **options)
        return tmp_path / "report.html"

    return report
