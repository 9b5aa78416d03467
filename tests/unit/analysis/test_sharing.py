"""How the growth is shared among claims."""

import pytest

from leaklab.analysis.cause import Release
from leaklab.analysis.claim import Basis, Claim, share
from leaklab.analysis.evidence import Evidence
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.timeline import Timeline
from leaklab.model.units import MB
from tests.support import made_up

STEPS = 100


@pytest.fixture(scope="module")
def evidence():
    """A run that gains 1 MB a step."""
    recording = made_up.recording(*(made_up.sample(step, step * MB) for step in range(1, STEPS + 1)))
    return Evidence(recording, Timeline.of(recording))


def claim(part, basis, **fields):
    """Return a claim that by its own measure holds this part of the growth."""
    held = Series([(0, 0), (STEPS, part * STEPS * MB)])
    return Claim(cause=None, owner="arrays", held=held, basis=basis, **fields)


def parts(claims, evidence):
    """Return the part of the growth that each claim gets, and then the part that is left."""
    left = share(claims, evidence)
    return [gain / evidence.gain for gain in (*(claim.gain for claim in claims), left)]


def test_what_was_sized_is_served_before_an_estimate_and_that_before_a_guess(evidence):
    claims = [claim(0.5, Basis.GUESSED), claim(0.5, Basis.ESTIMATED), claim(0.7, Basis.SIZED)]
    assert parts(claims, evidence) == pytest.approx([0, 0.3, 0.7, 0])


def test_like_claims_share_in_proportion(evidence):
    assert parts([claim(3, Basis.ESTIMATED), claim(1, Basis.ESTIMATED)], evidence) == pytest.approx([0.75, 0.25, 0])


def test_a_claim_is_stretched_only_up_to_its_bound(evidence):
    assert parts([claim(0.1, Basis.ESTIMATED, stretch=3)], evidence) == pytest.approx([0.3, 0.7])


def test_an_experiment_that_gives_back_more_lets_a_claim_take_more(evidence):
    weighed = claim(0.1, Basis.SIZED, release=Release("release", STEPS * MB))
    assert parts([weighed], evidence) == pytest.approx([1, 0])


def test_what_filled_before_the_first_step_takes_none_of_the_growth(evidence):
    assert parts([claim(0.5, Basis.SIZED, from_the_start=True)], evidence) == pytest.approx([0, 1])
