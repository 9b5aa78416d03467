"""Fixtures that leave no process behind."""

import functools

import pytest

from tests.support.jobs import Started, Watched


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
    return functools.partial(_launch, Started)


@pytest.fixture
def watch(_launch):
    return functools.partial(_launch, Watched)
