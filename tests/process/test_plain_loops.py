"""Steps are found in a loop that calls nothing known, and slices of time stand in where there is no loop."""

import pytest

from tests.support.running import run_program, side_by_side

COUNTED = """
    import time, recorded
    {head}
        time.sleep(0.006)
        if step == 299:
            recorded.wait_for_steps(300)
"""
# Each grows by the clock, and so catches up after it was held back.
PROGRAMS = {
    "no loop and no name": """
        import time
        began = time.monotonic()
        kept = list(map(lambda n: time.sleep(max(began + n / 100 - time.monotonic(), 0)) or b"x" * 300_000, range(500)))
    """,
    "no loop": """
        import sched
        import numpy as np
        replies = []

        def handle():
            replies.append(np.ones(40_000))  # <-

        server = sched.scheduler()
        list(map(server.enter, np.linspace(0, 7, 400), [1] * 400, [handle] * 400))
        server.run()
    """,
    "range": COUNTED.format(head="for step in range(300):"),
    "enumerate": COUNTED.format(head="for step, item in enumerate([None] * 300):"),
    "no counter": """
        import time
        for item in [None] * 400:
            time.sleep(0.006)
    """,
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return side_by_side(tmp_path_factory, lambda folder, name: run_program(folder, PROGRAMS[name]), PROGRAMS)


@pytest.mark.parametrize("name", ["range", "enumerate"])
def test_a_loop_with_a_counter_is_counted_exactly(runs, name):
    result = runs[name].result().result
    assert (result["step_clock"], result["steps"]) == ("the loop at train.py:2", 300)


def test_a_loop_without_a_counter_is_estimated(runs):
    """The estimate comes from the loop's pace, which other jobs on the machine change, so only its order is sure."""
    result = runs["no counter"].result().result
    assert result["step_clock"] == "the loop at train.py:2 (count estimated)"
    assert 40 < result["steps"] < 1600


def test_slices_of_time_stand_in_where_there_is_no_loop(runs):
    result = runs["no loop and no name"].result().result
    assert "no steps were found" in result["step_clock"]
    assert result["verdict"] == "leak"


def test_the_holder_is_named_where_there_are_no_steps(runs):
    run = runs["no loop"].result()
    assert "no steps were found" in run.result["step_clock"]
    assert (run.result["verdict"], run.top["kind"], run.top["holder"]) == ("leak", "python-container", "replies")
    assert run.top["line"] in run.marked_lines
