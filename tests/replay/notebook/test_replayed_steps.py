"""A Lab on a saved recording."""

import math

import pytest

import leaklab
from leaklab.notebook.replayed_steps import ReplayedSteps
from tests.support.recordings import stored

RECORDING = stored("retrace--leak--new-length")


def test_a_replay_opens_at_the_end():
    assert leaklab.Lab(RECORDING).result == leaklab.load(RECORDING).result


def test_a_replay_knows_only_the_steps_so_far():
    lab = leaklab.Lab(RECORDING)
    lab.reset()
    lab.run(3)
    assert (lab.result.steps, lab.result.verdict, lab.result.ending.how) == (3, "inconclusive", "running")


def test_playing_reaches_the_end_in_fifty_moves_or_so_and_then_starts_over():
    steps = ReplayedSteps(leaklab.load(RECORDING))
    moves = 1
    while steps.advance(math.inf, lambda: True) is None:
        moves += 1
    assert 10 < moves < 100 and steps.count == steps.total
    steps.advance(1, lambda: True)
    assert steps.count == 1


def test_a_replay_has_no_experiments():
    with pytest.raises(leaklab.LeaklabError, match="this Lab replays a recording"):
        leaklab.Lab(RECORDING).experiment()
