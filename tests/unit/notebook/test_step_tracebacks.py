"""The text that a Lab shows of a step's exception."""

import pytest

from leaklab.model.units import parse_size
from leaklab.notebook import tracebacks


def descend(depth):
    if depth:
        descend(depth - 1)
    raise KeyError("deep")


def lines_shown(step):
    with pytest.raises(Exception) as raised:
        step()
    return tracebacks.text(raised.value).splitlines()


def test_a_long_traceback_keeps_its_outer_frames_and_the_one_that_raised():
    *frames, error = lines_shown(lambda: descend(30))
    assert len(frames) == 8
    assert frames[0].endswith("   step()") and frames[-1].endswith('   raise KeyError("deep")')
    assert error == "KeyError: 'deep'"


def test_leaklabs_own_frames_are_left_out():
    *frames, _ = lines_shown(lambda: parse_size("lots"))
    assert {frame.partition(":")[0] for frame in frames} == {"test_step_tracebacks.py"}
