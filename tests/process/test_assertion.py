"""`assert_no_leak`, each time in a process of its own, whose heap does not depend on the tests before it."""

import pytest

from tests.support.running import marked_lines, printed_by

START = """
        import functools, gc
        import numpy as np
        import leaklab

        def failure_of(step, **settings):
            try:
                leaklab.assert_no_leak(step, **settings)
            except AssertionError as error:
                return error
"""


@pytest.fixture
def printed(tmp_path):
    return lambda source: printed_by(tmp_path, START + source)


def test_a_healthy_step_passes_and_tells_its_floor(printed):
    source = """
        def main():
            losses = []
            def train():
                losses.append(float(np.ones(50_000).sum()))
            result = leaklab.assert_no_leak(train).result
            print(result.verdict, result.steps, len(losses), result.floor_bytes_per_step, result.step_clock, sep="|")
        main()
    """
    verdict, steps, calls, floor, clock = printed(source).split("|")
    assert (verdict, steps, calls) == ("steady", "200", "205")
    assert 0 < float(floor) < 100_000
    assert clock.startswith("train at train.py:")


def test_a_failure_shows_the_finding(printed, tmp_path):
    source = """
        def main():
            history = []
            def train():
                history.append(np.ones(25_000))  # <-
            print(failure_of(train))
        main()
    """
    text = printed(source)
    (line,) = marked_lines((tmp_path / "train.py").read_text())
    assert text.startswith("Leak: +20")
    assert f"train.py:{line}   history.append(np.ones(25_000))" in text


def test_a_leak_too_small_to_show_in_the_process_fails_by_its_holder(printed):
    source = """
        def main():
            predictions = []
            def predict():
                predictions.append(np.ones((128, 10), "float32"))
            print(failure_of(predict, steps=120))
        main()
    """
    text = printed(source)
    assert text.startswith("Leak: +5.")
    assert "in 100,000 steps" in text


def test_garbage_of_earlier_tests_does_not_hide_a_leak(printed):
    source = """
        garbage = [[np.ones(25_000)] for _ in range(200)]
        garbage.append(garbage)
        gc.collect()  # Makes it old, so that only a full collection finds it.
        del garbage
        history = []

        def train():
            history.append(np.ones(25_000))
            if len(history) == 190:
                gc.collect()

        print(failure_of(train))
    """
    assert printed(source).startswith("Leak")


def test_a_memo_passes_if_it_fills_and_stops_and_fails_if_it_has_no_limit(printed):
    source = """
        for most in (20, None):
            decode = functools.lru_cache(most)(lambda _: np.ones(25_000))
            keys = iter(range(1000))
            print(str(failure_of(lambda: decode(next(keys))))[:4])
    """
    assert printed(source).split() == ["None", "Leak"]


def test_too_few_steps_never_pass(printed):
    assert printed("        print(failure_of(lambda: None, steps=5))").startswith("Inconclusive: 5 steps")


def test_the_steps_own_error_passes_through_and_ends_the_watching(printed):
    source = """
        divisors = iter([1] * 10 + [0])  # It fails after the warm-up, while it is watched.
        try:
            leaklab.assert_no_leak(lambda: 1 / next(divisors))
        except ZeroDivisionError:
            with leaklab.watch():
                print("watching anew")
    """
    assert printed(source) == "watching anew\n"
