"""What differs between versions of TensorFlow, and can be shown without it."""

import functools

import pytest

from leaklab.watcher.tensorflow import functions, native


def test_a_function_is_found_under_a_wrapper_for_each_trace():
    def train_step():
        pass

    wrapped = train_step
    for _ in range(500):
        wrapped = functools.wraps(wrapped)(lambda: None)
    assert functions.code_of(wrapped) is train_step.__code__


@pytest.mark.parametrize("version", ["2.11.0", "2.23.0", "2.22.0-dev20260101", "2.22.0-rc1", "2.17.0+nv24.8"])
def test_only_a_release_that_was_run_is_known(version):
    assert not native.is_known(version)
    assert native.is_known("2.16.2")
