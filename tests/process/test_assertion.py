import functools
import gc
import inspect

import numpy as np
import pytest

import leaklab
from leaklab.watcher.session.session import Session


def test_a_healthy_step_passes_and_tells_its_floor():
    losses = []

    def train():
        losses.append(float(np.ones(50_000).sum()))

    result = leaklab.assert_no_leak(train).result
    assert (result.verdict, result.steps, len(losses)) == ("steady", 200, 205)
    assert result.step_clock.startswith("train at test_assertion.py:")
    assert 0 < result.floor_bytes_per_step < 100_000


def test_a_failure_shows_the_finding():
    history = []

    def train():
        history.append(np.ones(25_000))

    with pytest.raises(AssertionError) as failure:
        leaklab.assert_no_leak(train)
    text = str(failure.value)
    assert text.startswith("Leak: +20")
    assert f"test_assertion.py:{inspect.getsourcelines(train)[1] + 1}   history.append(np.ones(25_000))" in text


def test_garbage_of_earlier_tests_does_not_hide_a_leak():
    garbage = [[np.ones(25_000)] for _ in range(200)]
    garbage.append(garbage)
    gc.collect()  # Makes it old, so that only a full collection finds it.
    del garbage
    history = []

    def train():
        history.append(np.ones(25_000))
        if len(history) == 190:
            gc.collect()

    with pytest.raises(AssertionError, match=r"^Leak"):
        leaklab.assert_no_leak(train)


def test_a_memo_that_fills_and_stops_passes():
    decode = functools.lru_cache(20)(lambda _: np.ones(25_000))
    keys = iter(range(1000))
    assert leaklab.assert_no_leak(lambda: decode(next(keys))).result.verdict in ("steady", "bounded")


def test_too_few_steps_never_pass():
    with pytest.raises(AssertionError, match=r"^Inconclusive: 5 steps"):
        leaklab.assert_no_leak(lambda: None, steps=5)


def test_the_steps_own_error_passes_through_and_ends_the_watching():
    with pytest.raises(ZeroDivisionError):
        leaklab.assert_no_leak(lambda: 1 / 0)
    assert Session.active is None


def _generator():
    yield


async def _coroutine():
    pass


@pytest.mark.parametrize(
    ("step", "settings", "message"),
    [
        (0.5, {}, "got float"),
        (_generator, {}, "runs none of it"),
        (_coroutine, {}, "runs none of it"),
        (print, {"steps": 0}, "1 or more as steps"),
        (print, {"steps": "200"}, "as steps, not '200'"),
        (print, {"warm_up": -1}, "0 or more as warm_up"),
    ],
)
def test_a_wrong_call_names_its_cause(step, settings, message):
    with pytest.raises(leaklab.LeaklabError, match=message):
        leaklab.assert_no_leak(step, **settings)
