"""Seeded properties of the choice among shapes, where a leak and a harmless curve look most alike."""

import numpy as np
import pytest

from leaklab.analysis.series import trend
from leaklab.analysis.series.curve import Series
from leaklab.analysis.series.envelope import lower_envelope
from leaklab.model.units import MB
from tests.support.curves import fits_of


def knee(along, at, height):
    return np.maximum(along - at, 0) / (1 - at) * height


def teeth(along, count):
    return along * count % 1


def late_knee(along, random):
    return knee(along, random.uniform(0.7, 0.9), random.uniform(60, 500))


def knee_after_a_plateau(along, random):
    return np.minimum(along / random.uniform(0.2, 0.5), 1) * random.uniform(50, 900) + late_knee(along, random)


def slower_after_a_large_ramp(along, random):
    return np.minimum(along / random.uniform(0.2, 0.7), 1) * random.uniform(300, 2000) + along * 150


def line_beside_a_large_jump(along, random):
    return (along > random.uniform(0.2, 0.85)) * random.uniform(100, 2000) + along * 150


def few_stairs_cut_anywhere(along, random):
    return np.floor(along * random.uniform(3.5, 6)) * random.uniform(10, 50)


@pytest.mark.parametrize(
    "curve",
    [late_knee, knee_after_a_plateau, slower_after_a_large_ramp, line_beside_a_large_jump, few_stairs_cut_anywhere],
)
def test_a_tail_that_climbs_is_growth(curve):
    assert all(found.growing for found in fits_of(curve))


@pytest.mark.parametrize("curve", [slower_after_a_large_ramp, line_beside_a_large_jump])
def test_what_happened_once_is_no_part_of_the_rate(curve):
    steps = np.arange(1.0, 1001, 10)
    for seed in range(10):
        values = curve(steps / 1000, np.random.default_rng(seed)) * MB
        assert trend.fit(list(zip(steps, values, strict=True))).rate == pytest.approx(0.15 * MB, rel=0.05)


def knee_in_the_last_readings(along, random):
    return knee(along, random.uniform(0.9, 0.99), random.uniform(60, 500))


def teeth_that_get_higher(along, random):
    return teeth(along, random.uniform(3, 10)) * along * random.uniform(100, 500)


def teeth_that_get_longer(along, random):
    count = random.uniform(5, 9)
    return (along - (np.floor(np.sqrt(along) * count) / count) ** 2) * 1000


@pytest.mark.parametrize("curve", [knee_in_the_last_readings, teeth_that_get_higher, teeth_that_get_longer])
def test_growth_that_is_hard_to_see_is_never_cleared(curve):
    found = fits_of(curve)
    assert all(each.growing or each.undecided for each in found)
    assert any(each.growing for each in found)


def even_saw_cut_anywhere(along, random):
    return teeth(along, random.uniform(1.2, 12)) * random.uniform(10, 300)


def buffer_that_drains(along, random):
    return -even_saw_cut_anywhere(along, random)


def ramp_that_has_just_ended(along, random):
    return np.minimum(along / random.uniform(0.75, 0.92), 1) * random.uniform(100, 500)


def noise_that_comes_in_runs(along, random):
    return np.convolve(random.normal(0, 2, len(along) + 7), np.ones(8), "valid")


@pytest.mark.parametrize(
    "curve", [even_saw_cut_anywhere, buffer_that_drains, ramp_that_has_just_ended, noise_that_comes_in_runs]
)
def test_a_harmless_shape_is_neither_growth_nor_in_doubt(curve):
    assert not any(found.growing or found.undecided for found in fits_of(curve))


def late_warm_up_jumps(along, random):
    return sum((along > random.uniform(0.6, 1)) * random.uniform(3, 100) for _ in range(2))


def teeth_of_random_lengths(along, random):
    falls = np.cumsum([0, *random.uniform(0.3, 1.7, 60)]) / random.uniform(3, 20)
    return (along - falls[np.searchsorted(falls, along) - 1]) * random.uniform(100, 1500)


def refilling(along, random):
    return np.abs(along - random.uniform(0.7, 0.9)) * 300


@pytest.mark.parametrize("curve", [late_warm_up_jumps, teeth_of_random_lengths, refilling])
def test_a_harmless_shape_that_ends_rising_is_no_growth(curve):
    assert not any(found.growing for found in fits_of(curve))


@pytest.mark.parametrize("gap", [10, 20, 24])
def test_a_leak_in_the_last_twentieth_is_found_through_the_envelope_wherever_the_samples_fall(gap):
    for first in range(1, gap + 1, 2):
        readings = [(step, max(step - 1900, 0) * 2 * MB) for step in range(first, 2001, gap)]
        found = trend.fit(lower_envelope(readings))
        assert found.growing, first
        assert found.rate == pytest.approx(2 * MB, rel=0.05)
        assert found.onset == pytest.approx(1900, abs=gap)


@pytest.mark.parametrize(("held_before", "gain"), [(0, 160), (60, 120)])
def test_a_holder_that_was_last_seen_long_before_a_knee_gains_at_its_later_pace(held_before, gain):
    held = Series([(800, held_before), (1950, 100), (2000, 200)])
    assert held.gain_from_a_knee(1910, 1990) == pytest.approx(gain)
